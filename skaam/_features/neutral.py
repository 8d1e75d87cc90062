"""Features relative to the same person's neutral face."""

from collections.abc import Iterable
from os import PathLike
from typing import Any, Self

import numpy as np
from sklearn.base import TransformerMixin, clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._estimator import Estimator
from .._faces import FittedFace, as_fitted_faces, has_no_points, name_of, public


@public
class NeutralDifference(TransformerMixin, Estimator):
    """Give a face's features minus its neutral's, which removes much of who the person is.

    Every face needs a `neutral`, also at prediction: pass `Face(photo, neutral=other_photo)`.

    Parameters
    ----------
    transformer : transformer
        A step, pipeline or union that turns `FittedFace` records into a table. A clone of it learns from the faces and
        their neutrals together.

    Attributes
    ----------
    transformer_ : transformer
        The fitted clone.

    See Also
    --------
    make_expression_pipeline : Its blocks that end in "_change" use this step.

    References
    ----------
    .. [1] P. Lucey, J. F. Cohn, T. Kanade, J. Saragih, Z. Ambadar and I. Matthews, "The extended Cohn-Kanade dataset
       (CK+)", CVPR Workshops, 2010.

    Examples
    --------
    >>> from skaam import GivenLandmarks, NeutralDifference, ProcrustesAligner
    >>> from skaam.datasets import make_faces
    >>> faces = GivenLandmarks().transform(make_faces(2).data)
    >>> NeutralDifference(ProcrustesAligner()).fit_transform(faces).shape
    (14, 136)
    """

    def __init__(self, transformer: Any) -> None:
        self.transformer = transformer

    def fit(self, X: Iterable[FittedFace], y: Any = None) -> Self:
        """Fit a clone of the transformer.

        Parameters
        ----------
        X : list of FittedFace
            The found faces, each with its neutral.
        y : None
            Ignored, as the neutrals have no labels.

        Returns
        -------
        self
            The fitted step.
        """
        self.transformer_ = clone(self.transformer).fit(_with_neutrals(X)[0])
        return self

    def transform(self, X: Iterable[FittedFace]) -> np.ndarray:
        """Give the differences. A neutral that several faces share is described once.

        Parameters
        ----------
        X : list of FittedFace
            The found faces, each with its neutral.

        Returns
        -------
        array of shape (n, n_features)
            Each face's features minus its neutral's.
        """
        check_is_fitted(self)
        faces, neutral_rows = _with_neutrals(X)
        features = np.asarray(self.transformer_.transform(faces))
        return features[: len(neutral_rows)] - features[neutral_rows]

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Name the columns as the transformer does.

        Parameters
        ----------
        input_features : None
            Ignored.

        Returns
        -------
        array of str
            The transformer's names.
        """
        check_is_fitted(self)
        return self.transformer_.get_feature_names_out()

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        return tags


def neutral_fault(face: FittedFace) -> str | None:
    """Say why a face's neutral cannot be subtracted, if it cannot."""
    if face.neutral is None:
        return "it has no neutral face"
    if has_no_points(face.neutral):
        where = f" {face.neutral.image}" if isinstance(face.neutral.image, (str, PathLike)) else ""
        return f"its neutral face{where} has no points, as {face.neutral.failure or 'no face was found'}"
    return None


def _with_neutrals(X: Iterable[FittedFace]) -> tuple[list[FittedFace], list[int]]:
    """List the faces and then their other neutrals, and give the place of each face's neutral in that list."""
    faces = as_fitted_faces(X, "NeutralDifference")
    for index, face in enumerate(faces):
        if fault := neutral_fault(face):
            raise ValueError(
                f"{name_of(face, index)}: {fault}. NeutralDifference needs Face(image, neutral=…) for every face; "
                "without neutrals, use the step that it wraps."
            )
    neutrals = [face.neutral for face in faces if face.neutral]
    known = set(faces)
    listed = faces + [neutral for neutral in dict.fromkeys(neutrals) if neutral not in known]
    rows = {face: row for row, face in enumerate(listed)}
    return listed, [rows[neutral] for neutral in neutrals]
