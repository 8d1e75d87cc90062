"""Scale a block of features as a whole."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from .._estimator import Estimator, check_choice, check_positive

FLOATS = [np.float64, np.float32]


class BlockScaler(OneToOneFeatureMixin, TransformerMixin, Estimator):
    """Centre a block of features, and scale it as a whole, so that blocks of any unit and length can be joined.

    Parameters
    ----------
    weight : float, default=1.0
        The square root of the total variance that the block is given.
    dtype : {"float32", "float64"}, optional
        The type of the output. The default is that of the input. A union is float32 only if all its blocks are.

    Attributes
    ----------
    mean_ : array of shape (n_features,)
        The mean of each feature.
    scale_ : float
        The factor by which the centred block is multiplied.
    n_features_in_ : int
        The number of features.
    feature_names_in_ : array of shape (n_features,)
        Their names, if the table had any.

    See Also
    --------
    sklearn.preprocessing.StandardScaler : Scale each feature on its own.

    Examples
    --------
    >>> from skaam.classification import BlockScaler
    >>> BlockScaler().fit_transform([[0, 0], [6, 8]]).round(3).tolist()
    [[-0.6, -0.8], [0.6, 0.8]]
    """

    def __init__(self, weight: float = 1.0, *, dtype: str | None = None) -> None:
        self.weight = weight
        self.dtype = dtype

    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        """Learn the mean and the total variance.

        Parameters
        ----------
        X : array of shape (n, n_features)
            The block.
        y : None
            Ignored.

        Returns
        -------
        self
            The fitted scaler.
        """
        self._fit(X)
        return self

    def fit_transform(self, X: ArrayLike, y: Any = None) -> np.ndarray:
        """Learn the mean and the total variance, and centre and scale.

        Parameters
        ----------
        X : array of shape (n, n_features)
            The block.
        y : None
            Ignored.

        Returns
        -------
        array of shape (n, n_features)
            The scaled block.
        """
        return self._scaled(self._fit(X))

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Centre and scale.

        Parameters
        ----------
        X : array of shape (n, n_features)
            The block.

        Returns
        -------
        array of shape (n, n_features)
            The scaled block.
        """
        check_is_fitted(self)
        return self._scaled(validate_data(self, X, reset=False, dtype=FLOATS) - self.mean_)

    def _fit(self, X: ArrayLike) -> np.ndarray:
        """Learn from a block, and give it centred."""
        check_positive("weight", self.weight)
        check_choice("dtype", self.dtype, None, "float32", "float64")
        rows = validate_data(self, X, dtype=FLOATS)
        self.mean_ = rows.mean(axis=0)
        centred = rows - self.mean_
        spread = float(np.sqrt(np.einsum("nd,nd->d", centred, centred).sum() / len(rows)))
        is_constant = spread <= 100 * np.finfo(rows.dtype).eps * np.linalg.norm(self.mean_)
        self.scale_ = float(self.weight) / (1.0 if is_constant else spread)
        return centred

    def _scaled(self, centred: np.ndarray) -> np.ndarray:
        return np.multiply(centred, self.scale_, out=centred).astype(self.dtype or centred.dtype, copy=False)
