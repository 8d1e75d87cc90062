"""Bring any table into the form that the small network learns from: blocks of int8."""

import numpy as np

from .. import lanes
from ..jit import Floats, Singles
from .network import Int8

_BLOCK = 128  # columns, as in one point's descriptor
_LEVELS = 20  # in a standard deviation, so that int8 holds six of them to each side
_CHUNK = 2**18  # entries that are converted at a time, so that no copy of a large table is made


def _chunks(n_rows: int, width: int) -> list[slice]:
    size = max(_CHUNK // width, 1)
    return [slice(first, first + size) for first in range(0, n_rows, size)]


def column_scales(rows: np.ndarray) -> tuple[Floats, Floats]:
    """Give each column's mean and standard deviation. A constant column gets an infinite one, and so is ignored."""
    mean = rows.mean(axis=0, dtype=np.float64)
    spread = np.sqrt(sum(((rows[chunk] - mean) ** 2).sum(axis=0) for chunk in _chunks(*rows.shape)) / len(rows))
    return mean, np.where(rows.min(axis=0) < rows.max(axis=0), np.maximum(spread, np.finfo(float).tiny), np.inf)


def in_blocks(rows: np.ndarray, mean: Floats, scale: Floats) -> Int8:
    """Standardise rows of one or more views, each as long as `mean`. Give `(n, views, blocks, length)`."""
    width = len(mean)
    length = min(-(-width // lanes.WIDTH) * lanes.WIDTH, _BLOCK)
    views, gain = rows.reshape(-1, width), _LEVELS / scale
    levels = np.zeros((len(views), -(-width // length) * length), np.int8)
    for chunk in _chunks(*views.shape):
        values = views[chunk] - mean
        values *= gain
        levels[chunk, :width] = np.rint(values.clip(-127, 127, out=values), out=values)
    return levels.reshape(len(rows), rows.shape[1] // width, -1, length)


def view_flags(n_rows: int, n_views: int) -> Singles:
    """Give the extra inputs that tell the network which view each sample is."""
    flags = np.eye(n_views, dtype=np.float32)[:, 1:] - np.float32(1 / n_views)
    return flags[np.arange(n_rows * n_views) % n_views]
