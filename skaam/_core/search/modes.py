"""From a response map to where its landmark should go: mean-shift, Figueiredo–Jain clustering and a choice.

Places are `(x, y)` in a map's own pixels.
"""

from typing import Any

import numpy as np

from ..image.sampling import bilinear, clamp
from ..jit import Floats, Floats1, Floats2, Floats3, OutFloats2, Singles2, Singles3, inlined, kernel

MAX_CLUSTERS = 5  # the Gaussians that a mixture begins with
_SEED_SHARE, _MOST_SEEDS = 0.25, 48  # the best offsets of a map that seed the mean-shift
_BANDWIDTH = 2.5  # the radius of the mean-shift kernel
_MAX_SHIFTS, _SETTLED = 30, 0.02  # mean-shift ends after this many steps, or a step of this many pixels
_PARAMETERS = 5  # of one Gaussian in the plane
_LEAST_VARIANCE = 0.25  # seeds that reach one mode have none
_MAX_SWEEPS, _CONVERGED = 30, 0.01  # EM ends after this many sweeps, or this change in message length
_LEAST_SPREAD = 0.15  # squared pixels: a place is never known better than the map's grid allows


@kernel
def find_modes(response: Singles2) -> tuple[Floats, Floats]:
    """Take the best quarter of the offsets as seeds weighing 1/ρ. Give where mean-shift takes each, and the weights."""
    flat = response.reshape(-1)
    n = min(max(int(_SEED_SHARE * len(flat)), 1), _MOST_SEEDS)
    seeds, weights, left = np.empty((n, 2)), np.empty(n), flat.copy()
    for seed in range(n):
        best = 0
        for i in range(len(left)):
            best = i if left[i] < left[best] else best
        seeds[seed, 1], seeds[seed, 0] = divmod(best, response.shape[1])
        weights[seed], left[best] = 1 / max(flat[best], 1e-6), np.inf
    return mean_shift(seeds, weights, _BANDWIDTH), weights


@kernel
def mean_shift(seeds: Floats2, weights: Floats1, bandwidth: float) -> Floats:
    """Move each seed up the weighted density of all, by x ← Σ wᵢ g xᵢ / Σ wᵢ g with g = (1 − |x − xᵢ|² / h²)₊."""
    modes = np.empty(seeds.shape)
    for seed in range(len(seeds)):
        x, y = seeds[seed, 0], seeds[seed, 1]
        for _ in range(_MAX_SHIFTS):
            total, across, down = 1e-300, 0.0, 0.0
            for i in range(len(seeds)):
                dx, dy = seeds[i, 0] - x, seeds[i, 1] - y
                pull = weights[i] * max(1 - (dx * dx + dy * dy) / bandwidth**2, 0.0)
                total, across, down = total + pull, across + pull * dx, down + pull * dy
            x, y = x + across / total, y + down / total
            if abs(across) + abs(down) < _SETTLED * total:
                break
        modes[seed, 0], modes[seed, 1] = x, y
    return modes


@kernel
def fit_mixture(points: Floats2, weights: Floats1) -> Floats:
    """Fit Figueiredo and Jain's Gaussian mixture, whose number of components gives the shortest message.

    Components are updated one at a time, and one that too few points support dies. After each convergence the weakest
    is removed. A row of the result is `share, x, y, xx, xy, yy`; components that are gone have a share of 0.
    """
    n, total = len(points), 0.0
    for i in range(n):
        total += weights[i]
    counts, densities = np.empty(n), np.empty((MAX_CLUSTERS, n))
    for i in range(n):
        counts[i] = weights[i] * n / total
    mixture = _spread_components(points)
    for component in range(MAX_CLUSTERS):
        _fill_densities(mixture[component], points, densities[component])
    best, shortest = mixture.copy(), np.inf
    for _ in range(MAX_CLUSTERS):
        length = np.inf
        for _ in range(_MAX_SWEEPS):
            for component in range(MAX_CLUSTERS):
                if mixture[component, 0] > 0:
                    _update(component, points, counts, mixture, densities)
            before, length = length, _message_length(counts, mixture, densities)
            if abs(before - length) < _CONVERGED:
                break
        if length < shortest:
            best, shortest = mixture.copy(), length
        weakest = -1
        for component in range(MAX_CLUSTERS):
            if mixture[component, 0] > 0 and (weakest < 0 or mixture[component, 0] < mixture[weakest, 0]):
                weakest = component
        if not _set_share(mixture, weakest, 0.0):
            break
    return best


@inlined
def _spread_components(points: Floats) -> Floats:
    """Start on points far from each other, which needs no random numbers."""
    mixture, gaps, chosen = np.empty((MAX_CLUSTERS, 6)), np.empty(len(points)), 0
    gaps[:] = np.inf
    for row in mixture:
        row[0], row[1], row[2] = 1 / MAX_CLUSTERS, points[chosen, 0], points[chosen, 1]
        row[3], row[4], row[5] = 1.0, 0.0, 1.0
        for i in range(len(points)):
            gaps[i] = min(gaps[i], (points[i, 0] - row[1]) ** 2 + (points[i, 1] - row[2]) ** 2)
        for i in range(len(points)):
            chosen = i if gaps[i] > gaps[chosen] else chosen
    return mixture


@inlined
def _mahalanobis(x: float, y: float, xx: float, xy: float, yy: float) -> float:
    """The squared length of (x, y) under a covariance."""
    return (yy * x * x - 2 * xy * x * y + xx * y * y) / (xx * yy - xy * xy)


@inlined
def _fill_densities(component: Floats, points: Floats, out: Floats) -> None:
    _, x, y, xx, xy, yy = component
    peak = 1 / (2 * np.pi * np.sqrt(xx * yy - xy * xy))
    for i in range(len(points)):
        out[i] = peak * np.exp(-min(_mahalanobis(points[i, 0] - x, points[i, 1] - y, xx, xy, yy) / 2, 200.0))


@inlined
def _density(mixture: Floats, densities: Floats, i: int) -> float:
    total = 0.0
    for component in range(MAX_CLUSTERS):
        total += mixture[component, 0] * densities[component, i]
    return total


@inlined
def _set_share(mixture: Floats, component: int, share: float) -> bool:
    """Set it and renormalise, unless it is the last component."""
    others = 0.0
    for other in range(MAX_CLUSTERS):
        others += mixture[other, 0] if other != component else 0.0
    if others > 0:
        mixture[component, 0] = share
        for other in range(MAX_CLUSTERS):
            mixture[other, 0] /= others + share
    return others > 0


@inlined
def _add(sums: Any, weight: float, x: float, y: float) -> Any:
    n, sx, sy, xx, xy, yy = sums
    return n + weight, sx + weight * x, sy + weight * y, xx + weight * x * x, xy + weight * x * y, yy + weight * y * y


@inlined
def _moments(sums: Any, floor: float) -> Any:
    """Turn what `_add` summed into `x, y, xx, xy, yy`, with `floor` added to the variances."""
    n, sx, sy, xx, xy, yy = sums
    x, y = sx / n, sy / n
    return x, y, xx / n - x * x + floor, xy / n - x * y, yy / n - y * y + floor


@kernel
def _update(component: int, points: Floats2, counts: Floats1, mixture: OutFloats2, densities: OutFloats2) -> None:
    """Take an EM step for one component. It pays half its parameters out of its support."""
    sums, row = (1e-300, 0.0, 0.0, 0.0, 0.0, 0.0), mixture[component]
    for i in range(len(points)):
        support = counts[i] * row[0] * densities[component, i] / _density(mixture, densities, i)
        sums = _add(sums, support, points[i, 0], points[i, 1])
    _set_share(mixture, component, max(sums[0] - _PARAMETERS / 2, 0.0) / len(points))
    row[1], row[2], row[3], row[4], row[5] = _moments(sums, _LEAST_VARIANCE)
    _fill_densities(row, points, densities[component])


@inlined
def _message_length(counts: Floats, mixture: Floats, densities: Floats) -> float:
    n, length = len(counts), 0.0
    for component in range(MAX_CLUSTERS):
        if mixture[component, 0] > 0:
            length += (_PARAMETERS * np.log(n * mixture[component, 0] / 12) + np.log(n / 12) + _PARAMETERS + 1) / 2
    for i in range(n):
        length -= counts[i] * np.log(_density(mixture, densities, i))
    return length


@kernel
def cluster_responses(responses: Singles3) -> Floats:
    """Give the mixture of each map's modes, `(k, MAX_CLUSTERS, 6)`."""
    mixtures = np.empty((len(responses), MAX_CLUSTERS, 6))
    for point in range(len(responses)):
        mixture = fit_mixture(*find_modes(responses[point]))
        for component in range(MAX_CLUSTERS):
            for i in range(6):
                mixtures[point, component, i] = mixture[component, i]
    return mixtures


@kernel
def nearest_clusters(mixtures: Floats3, places: Floats2, covariances: Floats2) -> Floats:
    """Give the centre that is nearest to each place, in the Mahalanobis distance of its `(xx, xy, yy)`."""
    centres = places.copy()
    for point in range(len(places)):
        (xx, xy, yy), least = covariances[point], np.inf
        for row in mixtures[point]:
            distance = _mahalanobis(row[1] - places[point, 0], row[2] - places[point, 1], xx, xy, yy)
            if row[0] > 0 and distance < least:
                least, centres[point, 0], centres[point, 1] = distance, row[1], row[2]
    return centres


@kernel
def likelihoods(responses: Singles3, sharpness: Floats1) -> np.ndarray:
    """Give exp(−sharpness × ρ² / 2), scaled to a peak of 1 in each map and never quite 0."""
    out = np.empty(responses.shape, np.float32)
    for point in range(len(responses)):
        distances, values, least = responses[point].reshape(-1), out[point].reshape(-1), np.float32(np.inf)
        for distance in distances:
            least = min(least, distance)
        for i in range(len(values)):
            values[i] = np.exp(max(np.float32(sharpness[point] / 2) * (least**2 - distances[i] ** 2), np.float32(-60)))
    return out


@kernel
def shift_once(weights: Singles3, places: Floats2, bandwidth: float) -> tuple[Floats, Floats]:
    """Take one Gaussian mean-shift step from each place, over all the weighted offsets of its map.

    Also give the precision `(xx, xy, yy)` of the offsets that pulled it, which is low along an edge.
    """
    n_points, side, _ = weights.shape
    targets, precisions, window = np.empty((n_points, 2)), np.empty((n_points, 3)), np.empty((2, side))
    for point in range(n_points):
        for axis in range(2):
            centre = clamp(places[point, axis], -1.0, float(side))
            for i in range(side):
                window[axis, i] = np.exp(-0.5 * ((i - centre) / bandwidth) ** 2)
        sums = (0.0, 0.0, 0.0, 0.0, 0.0, 0.0)
        for row in range(side):
            for column in range(side):
                sums = _add(sums, weights[point, row, column] * window[0, column] * window[1, row], column, row)
        targets[point, 0], targets[point, 1], xx, xy, yy = _moments(sums, _LEAST_SPREAD)
        gain = 1 / (xx * yy - xy * xy)
        precisions[point, 0], precisions[point, 1], precisions[point, 2] = yy * gain, -xy * gain, xx * gain
    return targets, precisions


@kernel
def read_responses(responses: Singles3, places: Floats2) -> Floats:
    """Interpolate each map at its place."""
    values = np.empty(len(places))
    for point in range(len(places)):
        values[point] = bilinear(responses[point], complex(places[point, 0], places[point, 1]))
    return values
