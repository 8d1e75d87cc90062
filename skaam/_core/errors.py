"""The distance between found and true shapes."""

import numpy as np

from .jit import Floats

FAILURE = 0.08


def object_sizes(shapes: Floats, pair: list[int] | None) -> Floats:
    """Measure `(n, k, 2)` shapes by the distance between a pair of points, or else by their box's diagonal."""
    if pair is None:
        return np.linalg.norm(np.nanmax(shapes, axis=1) - np.nanmin(shapes, axis=1), axis=-1)
    return np.linalg.norm(shapes[:, pair[0]] - shapes[:, pair[1]], axis=-1)


def mean_distances(true: Floats, found: Floats) -> Floats:
    """Average the distances over each shape's annotated points. One that was not found is infinitely far."""
    distances = np.linalg.norm(found - true, axis=-1)
    return np.where(np.isnan(distances), np.inf, distances).mean(axis=-1, where=~np.isnan(true[..., 0]))
