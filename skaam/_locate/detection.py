"""Candidate boxes from scikit-image's Viola-Jones cascade, cheapest search first.

The cascade runs at its own window size on shrunken copies of the image, one scale a call. Large faces then cost
little, the caller can stop at the first good one, and the result does not depend on the cascade's threads.
"""

from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from .._core.image.sampling import Pyramid, build_pyramid, sample_frame
from .._core.jit import Grey
from .._faces import Box

_WINDOW = 24
_LARGE = 0.2  # of the shorter side
_SMALLEST = 0.04
_MARGIN = 0.12  # of the shorter side, so that the window can cover a face that fills the image
_TILE_SIDES, _MOST_TILES = (0.9, 0.65, 0.47, 0.33), 20
_MAX_PIXELS = 1_000_000  # of a searched copy, which bounds the time on a panorama


class Candidate(NamedTuple):
    box: Box
    tilt: float = 0.0  # radians, about the box's centre


class Sweep(NamedTuple):
    largest: float  # faces from this share of the image's shorter side
    smallest: float
    stride: int  # pixels of the window
    tilt: float = 0.0
    scale_factor: float = 1.2


ALL_SWEEPS = (
    Sweep(1.05, _LARGE, 2),
    Sweep(1.0, _LARGE, 1),
    Sweep(1.0, _LARGE, 1, 0.45),
    Sweep(1.0, _LARGE, 1, -0.45),
    Sweep(0.19, 0.1, 1),
    Sweep(0.09, _SMALLEST, 2),
)


def sweeps_for_everyone(image: Grey, min_size: float) -> tuple[Sweep, ...]:
    """Cover all sizes of upright face, down to `min_size` pixels, once."""
    smallest = max(min_size / min(image.shape), _SMALLEST)
    return Sweep(1.05, max(smallest, 0.12), 1, scale_factor=1.27), Sweep(0.11, smallest, 2)


@cache
def _cascade() -> Any:
    """It cannot be pickled, so each process builds its own."""
    from skimage import data, feature

    return feature.Cascade(data.lbp_frontal_face_cascade_filename())


def sweep_for_faces(image: Grey, sweeps: tuple[Sweep, ...]) -> Iterator[Iterator[Candidate]]:
    """Yield each sweep's candidates, largest first. Nothing is searched before it is asked for."""
    for sweep in sweeps:
        yield _sweep(image, sweep)


def _sweep(image: Grey, sweep: Sweep) -> Iterator[Candidate]:
    height, width = image.shape
    side, centre = min(height, width), complex(width - 1, height - 1) / 2
    extent = complex(width + _MARGIN * side, height + _MARGIN * side)
    finest = max(sweep.smallest * side / _WINDOW, np.sqrt(extent.real * extent.imag / _MAX_PIXELS), 0.8)
    step = sweep.largest * side / _WINDOW
    pyramid = build_pyramid(image, centre, np.inf, finest)
    while step >= finest:
        yield from (Candidate(box, sweep.tilt) for box in _scan(pyramid, centre, extent, step, sweep))
        step /= sweep.scale_factor


def _scan(pyramid: Pyramid, centre: complex, extent: complex, step: float, sweep: Sweep) -> Iterator[Box]:
    rows, columns = round(extent.imag / step), round(extent.real / step)
    scale = step * np.exp(1j * sweep.tilt)
    shift = centre - scale * complex(columns - 1, rows - 1) / 2
    frame = sample_frame(pyramid, scale, shift, rows, columns)
    sizes = (_WINDOW, _WINDOW), (_WINDOW + 1, _WINDOW + 1)
    for window in _cascade().detect_multi_scale(frame, 2, sweep.stride, *sizes, min_neighbor_number=1):
        middle, half = shift + scale * complex(window["c"] + _WINDOW / 2, window["r"] + _WINDOW / 2), step * _WINDOW / 2
        yield middle.real - half, middle.imag - half, middle.real + half, middle.imag + half


def tiles(image: Grey) -> Iterator[Candidate]:
    """Cover the image with large, overlapping boxes."""
    height, width = image.shape
    for side in min(height, width) * np.array(_TILE_SIDES):
        xs, ys = (
            np.linspace(0, end - side, min(int(4 * (end / side - 1)) + 2, _MOST_TILES)) for end in (width, height)
        )
        yield from (Candidate((x, y, x + side, y + side)) for x in xs for y in ys)
