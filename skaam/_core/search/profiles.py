"""Grey-level profiles across and along an outline: the ASM's model of what each point looks like.

Line 2i runs along point i's normal, and line 2i + 1 along its outline. Lines are the last axis, so loops vectorise.
"""

import numpy as np

from .. import lanes
from ..geometry.procrustes import find_pose
from ..image.sampling import Pyramid, choose_level, locate, sample_line
from ..jit import Floats, Floats1, Floats2, Ints2, Singles, Singles2, Singles3, brief_kernel, inlined, kernel

_FLAT = 0.25  # grey levels a sample: a fainter profile is noise, and fades to zeros
_SHRINKAGE = 0.3  # the least share of a profile's covariance that is replaced by its mean variance
_HALF_WIDTH = 0.7  # samples from a line to each of the two beside it that are averaged


@brief_kernel
def line_steps(reference: Floats2, points: Floats2, neighbours: Ints2, size: float) -> Floats:
    """Give the vector between two samples of each line, `(2k, 2)`, such that the object is `size` samples long."""
    step = abs(find_pose(reference, points)[0]) / size
    steps = np.empty((2 * len(points), 2))
    for i in range(len(points)):
        before, after = neighbours[i, 0], neighbours[i, 1]
        x, y = points[after, 0] - points[before, 0], points[after, 1] - points[before, 1]
        length = np.sqrt(x * x + y * y)
        x, y = (x * step / length, y * step / length) if length > 0 else (step, 0.0)
        steps[2 * i, 0], steps[2 * i, 1], steps[2 * i + 1, 0], steps[2 * i + 1, 1] = -y, x, x, y
    return steps


@kernel
def sample_derivatives(pyramid: Pyramid, points: Floats2, steps: Floats2, half: int) -> Singles:
    """Sample `half` grey levels each side of every point on both its lines, and give their `(2 × half, 2k)` steps."""
    image, mapping = choose_level(pyramid, np.sqrt(steps[0, 0] ** 2 + steps[0, 1] ** 2))
    derivatives = np.empty((2 * half, len(steps)), np.float32)
    count = max(2 * half + 1, lanes.WIDTH)
    levels = np.empty((2, count), np.float32)
    for line in range(len(steps)):
        point, step = complex(points[line // 2, 0], points[line // 2, 1]), complex(steps[line, 0], steps[line, 1])
        along = locate(mapping, step) - locate(mapping, 0j)
        for row in range(2):  # one line each side of the point, to average out noise
            first = locate(mapping, point + step * complex(-half, (2 * row - 1) * _HALF_WIDTH))
            sample_line(image, first, along, levels, row * count, count)
        for j in range(2 * half):
            derivatives[j, line] = (levels[0, j + 1] + levels[1, j + 1] - levels[0, j] - levels[1, j]) / np.float32(2)
    return derivatives


@kernel
def profiles_at(derivatives: Singles2, first: int, length: int) -> Singles:
    """Cut `length` derivatives g from each line, and divide them by Σ|g|."""
    n_lines = derivatives.shape[1]
    profiles, sums = np.empty((length, n_lines), np.float32), np.empty(n_lines, np.float32)
    sums[:] = _FLAT * length
    for j in range(length):
        row = derivatives[first + j]
        for line in range(n_lines):
            sums[line] += abs(row[line])
    for j in range(length):
        row = derivatives[first + j]
        for line in range(n_lines):
            profiles[j, line] = row[line] / sums[line]
    return profiles


def fit_profiles(derivatives: Singles, length: int, known: np.ndarray, against_others: bool) -> Singles:
    """Learn each line's cost of a profile g, as a lower triangle Q, `(d + 1, d + 1, 2k)`, with cost [g, 1] Q [g, 1]ᵀ.

    The cost is the squared Mahalanobis distance to the profiles in the middle of `derivatives`, `(n, samples, 2k)`.
    `against_others` subtracts the distance to the displaced profiles, which makes it a likelihood ratio.
    `known`, `(n, k)`, says which points count.
    """
    middle = (derivatives.shape[1] - length) // 2
    offsets = [middle, *(o for o in range(2 * middle + 1) if against_others and abs(o - middle) >= min(middle, 2))]
    by_line = np.ascontiguousarray(derivatives.transpose(1, 2, 0)).reshape(derivatives.shape[1], -1)
    counted = known.T.repeat(2, axis=0)[:, None].astype(np.float32)

    def moments(offset: int) -> Floats:
        profiles = np.empty((len(counted), length + 1, len(known)), np.float32)
        profiles[:, :-1] = profiles_at(by_line, offset, length).reshape(length, len(counted), -1).swapaxes(0, 1)
        profiles[:, -1] = 1
        profiles *= counted
        return (profiles @ profiles.mT).astype(np.float64)

    own, *others = map(moments, offsets)
    forms = _mahalanobis_forms(own, own[:, -1:, -1:])
    if against_others:
        forms -= _mahalanobis_forms(np.sum(others, axis=0), own[:, -1:, -1:])
    return np.ascontiguousarray((np.tril(forms) + np.tril(forms, -1)).transpose(1, 2, 0), np.float32)


def _mahalanobis_forms(moments: Floats, n_faces: Floats) -> Floats:
    """Give each line's form, from its sum of [g, 1]ᵀ [g, 1]."""
    length, averages = moments.shape[1] - 1, moments / moments[:, -1:, -1:]
    means, identity = averages[:, :-1, -1:], np.eye(length)
    covariances = averages[:, :-1, :-1] - means * means.mT
    share = _SHRINKAGE + (1 - _SHRINKAGE) * length / (n_faces + length)
    variances = np.linalg.trace(covariances)[:, None, None] / length
    covariances = (1 - share) * covariances + (share * variances + 1e-6) * identity
    centring = np.concatenate([np.broadcast_to(identity, covariances.shape), -means], axis=2)
    return centring.mT @ np.linalg.solve(covariances, centring)


@brief_kernel
def profile_costs(derivatives: Singles2, forms: Singles3) -> Singles:
    """Give the cost at each offset at which a profile fits on its line, `(offsets, 2k)`."""
    length, n_lines = len(forms) - 1, forms.shape[2]
    costs = np.empty((len(derivatives) - length + 1, n_lines), np.float32)
    for offset in range(len(costs)):
        profiles, total = profiles_at(derivatives, offset, length), costs[offset]
        for line in range(n_lines):
            total[line] = forms[length, length, line]
        for row in range(length):
            for line in range(n_lines):
                total[line] += forms[length, row, line] * profiles[row, line]
            for column in range(row + 1):
                for line in range(n_lines):
                    total[line] += forms[row, column, line] * profiles[row, line] * profiles[column, line]
    return costs


@brief_kernel
def posterior_offsets(costs: Singles2, temperature: float, prior_variances: Floats1) -> tuple[Floats, Floats]:
    """Give the mean and variance of each line's offset, in samples.

    Its likelihood is exp(−cost / 2 temperature), and its prior a Gaussian around 0.
    """
    n_offsets, n_lines = costs.shape
    energies, least, sums = np.empty(costs.shape), np.empty(n_lines), np.empty((3, n_lines))
    least[:], sums[:] = np.inf, 0.0
    for j in range(n_offsets):
        for line in range(n_lines):
            energy = (costs[j, line] / temperature + (j - n_offsets // 2) ** 2 / prior_variances[line]) / 2
            energies[j, line], least[line] = energy, energy if energy < least[line] else least[line]
    for j in range(n_offsets):
        offset = j - n_offsets // 2
        for line in range(n_lines):
            p = _decay(energies[j, line] - least[line])
            sums[0, line] += p
            sums[1, line] += p * offset
            sums[2, line] += p * offset * offset
    means, variances = np.empty(n_lines), np.empty(n_lines)
    for line in range(n_lines):
        means[line] = sums[1, line] / sums[0, line]
        variances[line] = sums[2, line] / sums[0, line] - means[line] ** 2
    return means, variances


@inlined
def _decay(x: float) -> float:
    """exp(−x) for x ≥ 0, to within 0.001, in a form that vectorises."""
    x /= 8
    return (1 / (1 + x * (1 + x * (1 / 2 + x / 6)))) ** 8


@kernel
def damped_offsets(costs: Singles2, dead_zone: float, longest: float) -> Floats:
    """Give the published move to each line's best offset d: none up to `dead_zone`, then d/2, at most `longest`/2."""
    n_offsets, n_lines = costs.shape
    moves = np.empty(n_lines)
    for line in range(n_lines):
        best = n_offsets // 2
        for j in range(n_offsets):
            if costs[j, line] < costs[best, line]:
                best = j
        offset = best - n_offsets // 2
        moves[line] = 0.0 if abs(offset) <= dead_zone else min(max(offset, -longest), longest) / 2
    return moves


@brief_kernel
def suggest_points(points: Floats2, steps: Floats2, offsets: Floats1, weights: Floats1) -> tuple[Floats, Floats]:
    """Turn each line's offset and weight, in samples, into targets and precisions for `match_model`."""
    targets, precisions = np.empty(points.shape), np.empty((len(points), 3))
    for i in range(len(points)):
        x, y, xx, xy, yy = points[i, 0], points[i, 1], 0.0, 0.0, 0.0
        for line in range(2 * i, 2 * i + 2):
            dx, dy = steps[line, 0], steps[line, 1]
            weight = weights[line] / (dx * dx + dy * dy) ** 2
            x, y = x + offsets[line] * dx, y + offsets[line] * dy
            xx, xy, yy = xx + weight * dx * dx, xy + weight * dx * dy, yy + weight * dy * dy
        targets[i, 0], targets[i, 1], precisions[i, 0], precisions[i, 1], precisions[i, 2] = x, y, xx, xy, yy
    return targets, precisions


@brief_kernel
def mean_move(before: Floats2, after: Floats2, steps: Floats2) -> float:
    """Give the mean distance that the points have moved, in samples."""
    total = 0.0
    for i in range(len(before)):
        total += np.sqrt((after[i, 0] - before[i, 0]) ** 2 + (after[i, 1] - before[i, 1]) ** 2)
    return total / (len(before) * np.sqrt(steps[0, 0] ** 2 + steps[0, 1] ** 2))
