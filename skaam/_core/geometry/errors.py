"""The distance between found and true shapes."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]  # not from `jit`, so that reading a file need not import numba

FAILURE = 0.08
HOPELESS = 0.01
"""The confidence below which a fit counts as a face that was not found."""
_BLOCK = 256


def bounds(shapes: Floats) -> tuple[Floats, Floats]:
    """Give the least and the greatest known x and y of `(n, k, 2)` shapes, each as `(2, n)`."""
    low, high = (np.stack([f.reduce(shapes[..., axis], axis=1) for axis in (0, 1)]) for f in (np.fmin, np.fmax))
    return low, high


def object_sizes(shapes: Floats, pair: list[int] | None) -> Floats:
    """Measure `(n, k, 2)` shapes by the distance between a pair of points, or else by their box's diagonal."""
    if pair is None:
        low, high = bounds(shapes)
        return np.hypot(*(high - low))
    return np.linalg.norm(shapes[:, pair[0]] - shapes[:, pair[1]], axis=-1)


def mean_distances(true: Floats, found: Floats) -> Floats:
    """Average the distances over each shape's annotated points. One that was not found is infinitely far."""
    means = np.empty(len(true))
    for start in range(0, len(true), _BLOCK):  # blocks stay in the cache
        wanted, offsets = true[start : start + _BLOCK], found[start : start + _BLOCK] - true[start : start + _BLOCK]
        distances = np.sqrt(offsets[..., 0] ** 2 + offsets[..., 1] ** 2)
        means[start : start + _BLOCK] = distances.mean(axis=-1, where=~np.isnan(wanted[..., 0] + wanted[..., 1]))
    return np.where(np.isnan(means), np.inf, means)
