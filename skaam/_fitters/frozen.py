"""A trained fitter that cross-validation leaves as it is."""

from collections.abc import Iterable
from typing import Any, Self

from sklearn.frozen import FrozenEstimator

from .._faces import FaceLike, FittedFace, public


@public
class FrozenFitter(FrozenEstimator):
    """A trained fitter that `fit` and `clone` leave as it is. Unlike other frozen estimators, it needs no `y`.

    Parameters
    ----------
    estimator : fitter
        The trained fitter, whose methods and attributes this one offers.

    See Also
    --------
    load_pretrained : Load a ready fitter, which is frozen.

    Examples
    --------
    >>> from skaam import load_pretrained
    >>> fitter = load_pretrained("landmarks")
    >>> fitter.fit(["photo.jpg"]) is fitter
    True
    """

    def fit(self, X: Iterable[FaceLike], y: Any = None) -> Self:
        """Learn nothing.

        Parameters
        ----------
        X : list of Face, paths, arrays or Pillow images
            Ignored.
        y : None
            Ignored.

        Returns
        -------
        self
            The fitter, unchanged.
        """
        return super().fit(X, y)

    def fit_transform(self, X: Iterable[FaceLike], y: Any = None) -> list[FittedFace]:
        """Learn nothing, and find the main face of each image.

        Parameters
        ----------
        X : list of Face, paths, arrays or Pillow images
            The faces.
        y : None
            Ignored.

        Returns
        -------
        list of FittedFace
            What `transform` gives.
        """
        return self.estimator.transform(X)
