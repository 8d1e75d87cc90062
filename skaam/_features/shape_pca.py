"""The principal modes of aligned shapes."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from .._core.jit import Floats
from .._core.learning.subspace import Subspace, clip_to_plausible, fit_subspace, project, reconstruct
from .._estimator import check_choice, check_fraction, check_positive
from .._faces import public
from .base import FeatureStep
from .shape import flattened, is_list_of_records


@public
class ShapePCA(FeatureStep):
    """The shape model x = mean + P b: give the parameters b of aligned shapes.

    Parameters
    ----------
    f_v : float, default=0.98
        Keep the fewest modes that hold this fraction of the variance. 1.0 keeps all that vary.
    whiten : bool, default=False
        Give b in standard deviations of each mode.
    limit : float or None, default=3.0
        Keep each parameter within this many standard deviations, in both directions, so that shapes stay plausible.

    Attributes
    ----------
    n_components_ : int
        The number of modes, m.
    components_ : array of shape (m, 2k)
        The modes, which are the columns of P.
    explained_variance_, explained_variance_ratio_ : arrays of shape (m,)
        The variance of each mode, and its share of the whole.
    mean_ : array of shape (2k,)
        The mean shape.
    n_features_in_ : int
        2k.
    feature_names_in_ : array of shape (2k,)
        The columns' names, if the table had any.

    See Also
    --------
    ProcrustesAligner : The step that comes first.
    AppearancePCA : Shape and texture in one set of parameters.
    skaam.plot.shape_modes : Draw the modes.

    References
    ----------
    .. [1] T. F. Cootes, C. J. Taylor, D. H. Cooper and J. Graham, "Active shape models: their training and
       application", Computer Vision and Image Understanding 61(1), 1995.

    Examples
    --------
    >>> import numpy as np
    >>> from skaam import ShapePCA
    >>> shapes = np.array([[0, 0, 4, 0, 2, height] for height in (2.0, 3.0, 4.0)])
    >>> ShapePCA().fit_transform(shapes).round(6).ravel().tolist()
    [-1.0, 0.0, 1.0]
    """

    def __init__(self, f_v: float = 0.98, *, whiten: bool = False, limit: float | None = 3.0) -> None:
        self.f_v = f_v
        self.whiten = whiten
        self.limit = limit

    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        """Learn the modes.

        Parameters
        ----------
        X : array of shape (n, 2k) or (n, k, 2)
            Aligned shapes.
        y : None
            Ignored.

        Returns
        -------
        self
            The fitted step.
        """
        check_fraction("f_v", self.f_v)
        check_choice("whiten", self.whiten, True, False)
        if self.limit is not None:
            check_positive("limit", self.limit)
        model = fit_subspace(self._rows(X, ensure_min_samples=2), self.f_v)
        self.mean_, self.components_, self.explained_variance_ = model["mean"], model["modes"], model["variances"]
        self.explained_variance_ratio_ = model["variances"] / (model["total_variance"] or 1.0)
        self.n_components_ = self._n_features_out = len(self.components_)
        return self

    def transform(self, X: ArrayLike) -> Floats:
        """Give each shape's parameters.

        Parameters
        ----------
        X : array of shape (n, 2k) or (n, k, 2)
            Aligned shapes.

        Returns
        -------
        array of shape (n, m)
            The parameters b.
        """
        check_is_fitted(self)
        return self._limited(project(self._model(), self._rows(X, reset=False))) / self._units()

    def inverse_transform(self, X: ArrayLike) -> Floats:
        """Give the shapes that have the given parameters.

        Parameters
        ----------
        X : array of shape (n, m)
            The parameters b.

        Returns
        -------
        array of shape (n, 2k)
            The shapes.
        """
        check_is_fitted(self)
        b = check_array(X, dtype=np.float64)
        if b.shape[1] != self.n_components_:
            raise ValueError(f"Expected {self.n_components_} parameters a shape, but got {b.shape[1]}.")
        return reconstruct(self._model(), self._limited(b * self._units()))

    def _rows(self, X: Any, **checks: Any) -> Floats:
        if is_list_of_records(X):
            raise TypeError(
                "ShapePCA takes aligned shapes, not faces. Put a fitter first, and then ProcrustesAligner()."
            )
        return validate_data(self, flattened(X), dtype=np.float64, order="C", **checks)

    def _model(self) -> Subspace:
        variances = self.explained_variance_
        return Subspace(mean=self.mean_, modes=self.components_, variances=variances, total_variance=variances.sum())

    def _limited(self, b: Floats) -> Floats:
        return b if self.limit is None else clip_to_plausible(b, self.explained_variance_, self.limit)

    def _units(self) -> Floats | float:
        return np.sqrt(self.explained_variance_) if self.whiten and self.explained_variance_.all() else 1.0
