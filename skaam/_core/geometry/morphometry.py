"""Measures of sets of shapes, as geometric morphometrics uses them. NaN marks a missing point."""

import numpy as np

from ..jit import Floats
from .procrustes import as_complex, generalized_mean, normalize

_PAIRS_AT_ONCE, _FEWEST_ROWS = 50_000, 16  # the working arrays take about 100 bytes a pair
_MIRROR = np.array([-1.0, 1.0])
_LEAST_MIRROR_DISTANCE = 0.2  # a shape that is closer to the mean than this is never called mirrored
_MIRROR_GAIN = 4.0  # a mirrored shape is this many times as far from the mean as its mirror image, and as most shapes
_MOST_UNDECIDED = 0.1  # the share of shapes that may be about as close to the mean's mirror image as to the mean


def partial_distances(shapes: Floats, others: Floats) -> Floats:
    """Give the `(n, m)` distances between shapes of unit size after the best rotation, over the points both have."""
    (b, in_b), distances = _known_points(others), np.empty((len(shapes), len(others)))
    at_once = max(_PAIRS_AT_ONCE // max(len(others), 1), _FEWEST_ROWS)
    squares, conjugates = np.abs(b.T) ** 2, b.T.conj()
    for first in range(0, len(shapes), at_once):
        a, in_a = _known_points(shapes[first : first + at_once])
        with np.errstate(invalid="ignore", divide="ignore"):
            counts, sums_a, sums_b = in_a @ in_b.T, a @ in_b.T, in_a @ b.T
            sizes_a = np.abs(a) ** 2 @ in_b.T - np.abs(sums_a) ** 2 / counts
            sizes_b = in_a @ squares - np.abs(sums_b) ** 2 / counts
            cosines = np.abs(a @ conjugates - sums_a * sums_b.conj() / counts) / np.sqrt(sizes_a * sizes_b)
        distances[first : first + at_once] = np.where(counts >= 3, np.sqrt(2 * np.maximum(1 - cosines, 0)), np.nan)
    return distances


def _known_points(shapes: Floats) -> tuple[np.ndarray, Floats]:
    """Give the centred points as complex numbers, with 0 for a missing one, and 1 for each point that is known."""
    points = as_complex(shapes)
    known = ~np.isnan(points)
    points = np.where(known, points, 0)
    return (points - points.sum(axis=1, keepdims=True) / known.sum(axis=1, keepdims=True)) * known, known.astype(float)


def mirrored(shapes: Floats) -> Floats:
    """Turn shapes over from left to right. Each point keeps its number."""
    return shapes * _MIRROR


def find_handedness(shapes: Floats) -> tuple[Floats, float]:
    """Give the mean of the shapes, all turned the way that most are, and how far from it a mirrored shape must be.

    The distance is infinite if the shapes have no handedness, as when they are nearly straight and bend both ways.
    """
    mean = normalize(shapes[np.isnan(shapes[..., 0]).sum(axis=1).argmin()])
    plain, turned_over = _distances_both_ways(shapes, mean)
    flipped = turned_over < plain
    flipped = ~flipped if flipped.mean() > 0.5 else flipped
    mean = generalized_mean(np.where(flipped[:, None, None], mirrored(shapes), shapes))
    nearer, farther = np.sort(_distances_both_ways(shapes, mean), axis=0)
    if np.mean(farther < 2 * nearer) > _MOST_UNDECIDED:
        return mean, np.inf
    return mean, max(_LEAST_MIRROR_DISTANCE, _MIRROR_GAIN * float(np.median(nearer)))


def are_mirrored(shapes: Floats, mean: Floats, least_distance: float) -> np.ndarray:
    """Say which shapes are far from the mean, while their mirror images are close to it."""
    points, centred = as_complex(shapes), as_complex(mean - mean.mean(axis=0))
    # Two products clear nearly every shape. One with a missing point stays in doubt.
    doubtful = ~(np.abs(np.einsum("nk,k->n", points, centred)) <= np.abs(np.einsum("nk,k->n", points, centred.conj())))
    if doubtful.any():
        plain, turned_over = _distances_both_ways(shapes[doubtful], mean)
        doubtful[np.flatnonzero(doubtful)] = (plain > least_distance) & (plain > _MIRROR_GAIN * turned_over)
    return doubtful


def _distances_both_ways(shapes: Floats, mean: Floats) -> Floats:
    return partial_distances(shapes, np.array([mean, mirrored(mean)])).T
