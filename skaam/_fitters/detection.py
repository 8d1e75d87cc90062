"""Candidate boxes from scikit-image's Viola-Jones cascade, cheapest search first."""

from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from .._core.jit import Grey
from .._core.sampling import build_pyramid, sample_frame
from .._faces import Box

_WINDOW = 24
_MAX_SIDE = 1600  # pixels of a searched copy, which bounds the time on a panorama


class Candidate(NamedTuple):
    box: Box
    tilt: float = 0.0  # radians, about the box's centre


class Sweep(NamedTuple):
    smallest: float  # faces from this share of the image's shorter side
    largest: float
    scale_factor: float
    votes: int
    tilt: float = 0.0


LARGE = Sweep(smallest=0.25, largest=1.2, scale_factor=1.2, votes=2)
MEDIUM = Sweep(smallest=0.1, largest=1.2, scale_factor=1.15, votes=2)
SMALL = Sweep(smallest=0.03, largest=0.12, scale_factor=1.2, votes=3)
TILTED = tuple(Sweep(0.15, 1.2, 1.15, 2, np.radians(degrees)) for degrees in (25, -25))
ALL_SWEEPS = (LARGE, MEDIUM, *TILTED, SMALL)


@cache
def _cascade() -> Any:
    """It cannot be pickled, so each process builds its own."""
    from skimage import data, feature

    return feature.Cascade(data.lbp_frontal_face_cascade_filename())


def sweep_for_faces(image: Grey, sweeps: tuple[Sweep, ...] = ALL_SWEEPS) -> Iterator[list[Candidate]]:
    """Yield each sweep's candidates, largest first. Stop iterating to spare the slower sweeps."""
    height, width = image.shape
    centre, side = complex(width - 1, height - 1) / 2, min(height, width)
    for sweep in sweeps:
        step = max(sweep.smallest * side / _WINDOW, max(height, width) / _MAX_SIDE, 0.75)
        # A margin lets the window cover a face that fills the image.
        rows, columns = int((height + 0.1 * side) / step), int((width + 0.1 * side) / step)
        largest = min(int(sweep.largest * side / step), rows, columns)
        if largest <= _WINDOW:
            continue
        scale = step * np.exp(1j * sweep.tilt)
        shift = centre - scale * complex(columns - 1, rows - 1) / 2
        frame = sample_frame(build_pyramid(image, centre, np.inf, step), scale, shift, rows, columns)
        found = _cascade().detect_multi_scale(
            frame, sweep.scale_factor, 1, (_WINDOW, _WINDOW), (largest, largest), min_neighbor_number=sweep.votes
        )
        candidates = []
        for window in sorted(found, key=lambda window: -window["width"]):
            middle = shift + scale * complex(window["c"] + window["width"] / 2, window["r"] + window["height"] / 2)
            half = step * window["width"] / 2
            box = (middle.real - half, middle.imag - half, middle.real + half, middle.imag + half)
            candidates.append(Candidate(box, sweep.tilt))
        yield candidates
