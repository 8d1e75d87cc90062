"""Response maps: how unlike its model a landmark's patch is at each offset, by the published or a learned distance.

A map is a square window on the patches of a frame. `corners`, `(k, 2)`, are the windows' first offsets.
"""

from typing import Any

import numpy as np
from scipy.linalg import cho_factor, cho_solve, eigh

from .. import lanes
from ..jit import Floats, Ints2, Singles, Singles2, Singles3, inlined, kernel
from ..learning.spd import packed_distances

RANK = lanes.WIDTH
"""The number of directions in which the learned distance measures."""

_BLOCK = 6  # offsets whose sums are kept in registers together


@inlined
def _window(maps: Singles, corner: Any, side: int, margin: int, starts: Any) -> None:
    """List a window's flat indices, padded with its last. They stay `margin` inside the maps, whatever `corner` is."""
    _, height, width = maps.shape
    for i in range(len(starts)):
        row, column = divmod(min(i, side * side - 1), side)
        y = max(min(corner[1] + row, height - 1 - margin), margin)
        starts[i] = y * width + max(min(corner[0] + column, width - 1 - margin), margin)


@kernel
def riemann_responses(covariances: Singles3, corners: Ints2, side: int, whiteners: Singles3) -> Singles:
    """Give ρ from each model, by its whitener, to the packed covariances of its window: `(k, side, side)`."""
    n = side * side
    responses, starts = np.empty((len(corners), n), np.float32), np.empty(n + -n % lanes.WIDTH, np.int64)
    planes, packed = covariances.reshape(len(covariances), -1), np.empty((len(covariances), len(starts)), np.float32)
    for point in range(len(corners)):
        _window(covariances, corners[point], side, 0, starts)
        for entry in range(len(planes)):
            for i in range(len(starts)):
                packed[entry, i] = planes[entry, starts[i]]
        distances = packed_distances(whiteners[point], packed)
        for i in range(n):
            responses[point, i] = distances[i]
    return responses.reshape(-1, side, side)


@kernel
def learned_responses(
    coordinates: Singles3, corners: Ints2, side: int, cells: Ints2, means: Singles2, projections: Singles3
) -> Singles:
    """Give ‖Pᵀ(z − mean)‖, where z joins the coordinates of the patches at `cells` around an offset."""
    n_channels, height, width = coordinates.shape
    n, flat, margin = side * side, coordinates.reshape(-1), 0
    steps = np.empty(means.shape[1], np.int64)
    for cell in range(len(cells)):
        margin = max(margin, abs(cells[cell, 0]), abs(cells[cell, 1]))
        for channel in range(n_channels):
            steps[cell * n_channels + channel] = (channel * height + cells[cell, 1]) * width + cells[cell, 0]
    responses, starts = np.empty((len(corners), n), np.float32), np.empty(n + -n % _BLOCK, np.int64)
    for point in range(len(corners)):
        _window(coordinates, corners[point], side, margin, starts)
        projection, origin = projections[point], lanes.splat(0)
        for j in range(len(steps)):
            origin -= lanes.load(projection, j * RANK) * means[point, j]
        for first in range(0, n, _BLOCK):
            s0, s1, s2, s3, s4, s5 = starts[first : first + _BLOCK]
            a = b = c = d = e = f = origin
            for j in range(len(steps)):
                weights, step = lanes.load(projection, j * RANK), steps[j]
                a, b = a + weights * flat[np.uint64(s0 + step)], b + weights * flat[np.uint64(s1 + step)]
                c, d = c + weights * flat[np.uint64(s2 + step)], d + weights * flat[np.uint64(s3 + step)]
                e, f = e + weights * flat[np.uint64(s4 + step)], f + weights * flat[np.uint64(s5 + step)]
            for i, projected in enumerate((a, b, c, d, e, f)):
                responses[point, min(first + i, n - 1)] = np.sqrt(lanes.total(projected * projected))
    return responses.reshape(-1, side, side)


def fit_projection(true: Floats, displaced: Floats, by_offset: Floats, shrinkage: float) -> tuple[Floats, float]:
    """Learn one landmark's P, `(d, RANK)`, and give the root mean square of its distance on true patches.

    `true` and `displaced` are second moments about the true patches' mean. Each row of `by_offset` is the mean of the
    patches at one displacement, minus that mean, times the root of their share.
    """
    ridge = (shrinkage * np.trace(true) / len(true) + 1e-6) * np.eye(len(true))
    within = (true + displaced - by_offset.T @ by_offset) / 2 + ridge
    # Fisher's directions, which tell the displacements apart.
    solved = cho_solve(cho_factor(within, check_finite=False), by_offset.T, check_finite=False)
    directions = solved @ np.linalg.eigh(by_offset @ solved)[1][:, -RANK:]
    # In their span, ρ² becomes the log-likelihood ratio of two Gaussians: zᵀ(true⁻¹ − displaced⁻¹)z.
    small, large = (directions.T @ (moment + ridge) @ directions + 1e-12 * np.eye(RANK) for moment in (true, displaced))
    ratios, axes = eigh(large, small, check_finite=False)
    gains = np.maximum(1 - 1 / ratios, 0)
    return directions @ axes * np.sqrt(gains), float(np.sqrt(gains.sum()))
