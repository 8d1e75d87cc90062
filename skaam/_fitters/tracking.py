"""Following one face through frames. All state lives in the iterator."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from .._core.procrustes import find_pose
from .._faces import FittedFace, as_faces, naming
from .._images import load_grey
from .confidence import CONFIDENT

if TYPE_CHECKING:
    from .base import Fitter


def track(fitter: "Fitter", frames: Any) -> Iterator[FittedFace]:
    """Start each frame from the last, and search afresh when the face is lost."""
    fit = None
    for index, frame in enumerate(frames):
        face = as_faces([frame])[0]
        with naming(face, index):
            image = load_grey(face.image)
        if fit is not None:
            fit = fitter._fit_from(image, find_pose(fitter.mean_shape_, fit.points))
        if fit is None or fit.confidence < CONFIDENT:
            fit = fitter._find(image, face.box)
        if fit is None or fit.confidence < CONFIDENT:
            fit = None
            yield FittedFace(face.image, np.full(fitter.mean_shape_.shape, np.nan), 0.0, failure="no face was in view")
        else:
            yield FittedFace(face.image, fit.points, fit.confidence)
