"""The last step of training: can the fitter find its own training objects without their boxes?"""

import warnings
from collections import Counter

import numpy as np

from .._cache import remembered_grey
from .._core.geometry.errors import mean_distances, object_sizes
from .annotations import photo_of
from .locator import Locator
from .training import TrainingSet

_N_IMAGES = 20
_LOST = 0.2  # the error, as a share of the shape's diagonal
_MOST_LOST = 0.2  # of the images


def warn_if_lost(locator: Locator, training: TrainingSet) -> None:
    """Warn if it loses many. Placement has already tried the face detector and a callable on the images."""
    if locator.placement["source"] not in ("image", "object"):
        return
    counts = Counter(map(photo_of, training.faces))
    rows = [row for row, face in enumerate(training.faces) if face.box is None and counts[photo_of(face)] == 1]

    def is_lost(row: int) -> bool:
        fit, truth = locator.main_fit(remembered_grey(training.faces[row].image)), training.shapes[row : row + 1]
        return fit is None or bool(mean_distances(truth, fit.points[None]) > _LOST * object_sizes(truth, None))

    lost = training.map(is_lost, rows[:: len(rows) // _N_IMAGES + 1], "Checking")
    if lost and np.mean(lost) > _MOST_LOST:
        advice = "annotate more images" if locator.detector == "auto" else "use detector='auto'"
        warnings.warn(
            f"The fitter does not find the object in {sum(lost)} of {len(lost)} of its own training images. "
            f"Give each image a box, or {advice}.",
            stacklevel=3,
        )
