"""The bases of steps that give a table of numbers."""

from abc import ABC, abstractmethod
from collections.abc import Iterable

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._core.geometry.pdm import complete_shapes, fill_shapes, fit_shape_model, reference_shape
from .._core.jit import Floats
from .._estimator import Estimator, check_count
from .._faces import FittedFace, as_fitted_faces, shapes_of
from .._parallel import single_threaded_blas

_RESOLUTIONS = (8, 1024)
_FILLING_VARIANCE = 0.99


class FeatureStep(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):
    """A transformer with numbered output columns. A subclass gives their count as `_n_features_out`."""

    def get_feature_names_out(self, input_features: object = None) -> np.ndarray:
        """Name the output columns after the class.

        Parameters
        ----------
        input_features : array of str, optional
            The input's names. They are only checked.

        Returns
        -------
        array of str
            The class's name in lower case, with each column's number.
        """
        return super().get_feature_names_out(input_features if hasattr(self, "n_features_in_") else None)


class ImageStep(FeatureStep, ABC):
    """A step that reads each face's pixels, in a frame that the mean shape sets."""

    resolution: int
    n_jobs: int | None
    _n_features_out: int

    def _fit_shapes(self, X: Iterable[FittedFace]) -> tuple[list[FittedFace], Floats]:
        """Learn the mean shape, and give the faces and their complete shapes."""
        check_count("resolution", self.resolution, *_RESOLUTIONS)
        faces = as_fitted_faces(X, type(self).__name__)
        if not faces:
            raise ValueError(f"{type(self).__name__} needs at least one face to learn from, but got none.")
        shapes = shapes_of(faces)
        reference = reference_shape(shapes)
        self.__dict__.pop("_n_features_out", None)  # a failed refit must not pass for a model
        self.mean_shape_ = reference
        self.shape_model_ = fit_shape_model(complete_shapes(shapes, reference), reference, _FILLING_VARIANCE)
        return faces, fill_shapes(self.shape_model_, shapes)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_n_features_out")

    def transform(self, X: Iterable[FittedFace]) -> np.ndarray:
        """Give a row of features for each face.

        Parameters
        ----------
        X : list of FittedFace
            The found faces.

        Returns
        -------
        array of shape (n, n_features)
            The features.
        """
        check_is_fitted(self)
        faces = as_fitted_faces(X, type(self).__name__)
        shapes = fill_shapes(self.shape_model_, shapes_of(faces, len(self.mean_shape_)))
        with single_threaded_blas():
            return self._rows(faces, shapes).reshape(len(faces), self._n_features_out)

    @abstractmethod
    def _rows(self, faces: list[FittedFace], shapes: Floats) -> np.ndarray:
        """Give the features of faces whose missing points are filled in."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        return tags
