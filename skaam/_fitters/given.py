"""The fitter that does not search."""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from sklearn.utils import Tags

from .._core.geometry.schemes import Scheme, as_scheme, check_point_count
from .._core.jit import Floats
from .._faces import Face, FaceLike, FittedFace, as_faces, found_in, name_of, public, shapes_of
from ..metrics import landmark_error
from .records import RecordStep


@public
class GivenLandmarks(RecordStep):
    """Pass each face's annotations on as if a fitter had found them.

    Use it for bare shapes, or to learn what a pipeline could do with perfect landmarks. Test faces then need
    annotations too.

    Parameters
    ----------
    scheme : Scheme, str or None, default=None
        What is known about the points, for the steps and plots that follow.

    See Also
    --------
    CascadeFitter : Find the points in the images.

    Examples
    --------
    >>> from skaam import Face, GivenLandmarks
    >>> GivenLandmarks().fit_transform([Face(None, [[0, 0], [4, 0], [2, 3]])])[0].confidence
    1.0
    """

    def __init__(self, *, scheme: Scheme | str | None = None) -> None:
        self.scheme = scheme

    def fit(self, X: Iterable[FaceLike], y: Any = None) -> Self:
        """Learn nothing.

        Parameters
        ----------
        X : list of Face
            Ignored.
        y : None
            Ignored.

        Returns
        -------
        GivenLandmarks
            This step.
        """
        return self

    def transform(self, X: Iterable[FaceLike]) -> list[FittedFace]:
        """Give each face's annotations, with confidence 1.

        Parameters
        ----------
        X : list of Face
            Each must have landmarks.

        Returns
        -------
        list of FittedFace
            One for each face.
        """
        faces, scheme = as_faces(X), as_scheme(self.scheme)
        for index, face in enumerate(faces):
            if face.landmarks is None:
                raise ValueError(f"{name_of(face, index)} has no landmarks. To find them, use a fitter in this step.")
            if scheme:
                check_point_count(scheme, len(face.landmarks))
        return self._like_input(X, [_as_found(face, scheme) for face in faces])

    def predict(self, X: Iterable[FaceLike]) -> Floats:
        """Give the annotations as an array.

        Parameters
        ----------
        X : list of Face
            Each must have landmarks.

        Returns
        -------
        array of shape (n, k, 2)
            The points `(x, y)`.
        """
        return shapes_of(list(self.transform(X)))

    def score(self, X: Iterable[FaceLike], y: Any = None) -> float:
        """Give minus the mean normalised error, which is 0.

        Parameters
        ----------
        X : list of Face
            Each must have landmarks.
        y : None
            Ignored.

        Returns
        -------
        float
            Always 0.
        """
        shapes = self.predict(X)
        return -float(landmark_error(shapes, shapes).mean())

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        return tags


def _as_found(face: Face, scheme: Scheme | None) -> FittedFace:
    if face.landmarks is None:  # only a neutral gets here, and only a step that needs it will object
        return found_in(face, np.empty((0, 2)), 0.0, failure="it has no landmarks")
    return found_in(face, face.landmarks, 1.0, neutral=face.neutral and _as_found(face.neutral, scheme), scheme=scheme)
