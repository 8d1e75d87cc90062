"""The lecture's face detector (Viola and Jones 2001), through scikit-image's cascade of local binary patterns."""

from functools import cache
from typing import Any

import numpy as np

from .._core.image.sampling import build_pyramid, sample_frame
from .._core.jit import Grey
from .boxes import Candidate, square

_WINDOW = 24
_SCALE_FACTOR = 1.2
_NEIGHBOURS = 3  # windows that must agree on a face
_GROWTH, _DROP = 0.88, 0.14  # the learned detector's box for the same face: its size, and how much lower it lies


@cache
def _cascade() -> Any:
    """It cannot be pickled, so each process builds its own."""
    from skimage import data, feature

    return feature.Cascade(data.lbp_frontal_face_cascade_filename())


def viola_jones(image: Grey, smallest: float, largest: float) -> list[Candidate]:
    """Find upright faces, and give them boxes like those of the learned detector."""
    step = max(smallest / _GROWTH / _WINDOW, 1.0)
    height, width = (int(side / step) for side in image.shape)
    limit = min(int(largest / _GROWTH / step), height, width)
    if limit <= _WINDOW:
        return []
    origin = complex(step - 1, step - 1) / 2
    frame = sample_frame(build_pyramid(image, 0j, np.inf, step), complex(step), origin, height, width)
    found = _cascade().detect_multi_scale(frame, _SCALE_FACTOR, 1, (_WINDOW, _WINDOW), (limit, limit), _NEIGHBOURS)
    windows = sorted((step * each["width"], step * each["c"], step * each["r"]) for each in found)
    return [
        Candidate(square(_GROWTH * size, complex(left + size / 2, top + size / 2 + _DROP * size)))
        for size, left, top in windows
    ]
