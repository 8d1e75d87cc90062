"""Grey-level profiles across and along an outline: the ASM's model of what each point looks like.

Line 2i runs along point i's normal, and line 2i + 1 along its outline. Lines are the last axis, so loops vectorise.
"""

import numpy as np

from . import lanes
from .jit import Floats, Floats1, Floats2, Ints2, Singles, Singles2, Singles3, kernel
from .procrustes import find_pose
from .sampling import Pyramid, choose_level, locate, sample_line

_FLAT = 0.25  # grey levels a sample: a fainter profile is noise, and fades to zeros
_SHRINKAGE = 0.3
_WIDTH = 3  # parallel lines that are averaged into one


@kernel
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
    levels = np.empty((_WIDTH, count), np.float32)
    for line in range(len(steps)):
        point, step = complex(points[line // 2, 0], points[line // 2, 1]), complex(steps[line, 0], steps[line, 1])
        along = locate(mapping, step) - locate(mapping, 0j)
        for row in range(_WIDTH):
            first = locate(mapping, point + step * complex(-half, row - _WIDTH // 2))
            sample_line(image, first, along, levels, row * count, count)
        for j in range(2 * half):
            total = np.float32(0)
            for row in range(_WIDTH):
                total += levels[row, j + 1] - levels[row, j]
            derivatives[j, line] = total / _WIDTH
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
    profiles = np.array([[profiles_at(lines, offset, length) for lines in derivatives] for offset in offsets])
    profiles = np.ascontiguousarray(profiles.transpose(3, 0, 1, 2))
    forms = []
    for line, rows in enumerate(profiles):
        rows = rows[:, known[:, line // 2]]
        form = _mahalanobis_form(rows[0], len(rows[0]))
        if against_others:
            form -= _mahalanobis_form(rows[1:].reshape(-1, length), len(rows[0]))
        forms.append(np.tril(form) + np.tril(form, -1))
    return np.stack(forms, axis=-1, dtype=np.float32)


def _mahalanobis_form(rows: Singles, n_faces: int) -> Floats:
    length, mean = rows.shape[1], rows.mean(axis=0, dtype=np.float64)
    covariance = (rows - mean).T @ (rows - mean) / len(rows)
    share = _SHRINKAGE + (1 - _SHRINKAGE) * length / (n_faces + length)
    covariance = (1 - share) * covariance + (share * np.trace(covariance) / length + 1e-6) * np.eye(length)
    centring = np.c_[np.eye(length), -mean]
    return centring.T @ np.linalg.solve(covariance, centring)


@kernel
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


@kernel
def posterior_offsets(costs: Singles2, temperature: float, prior_variances: Floats1) -> tuple[Floats, Floats]:
    """Give the mean and variance of each line's offset, in samples.

    Its likelihood is exp(−cost / 2 temperature), and its prior a Gaussian around 0.
    """
    n_offsets, n_lines = costs.shape
    means, variances, energies = np.empty(n_lines), np.empty(n_lines), np.empty(n_offsets)
    for line in range(n_lines):
        least = np.inf
        for j in range(n_offsets):
            energies[j] = (costs[j, line] / temperature + (j - n_offsets // 2) ** 2 / prior_variances[line]) / 2
            least = min(least, energies[j])
        total = first = second = 0.0
        for j in range(n_offsets):
            p, offset = np.exp(np.float32(least - energies[j])), j - n_offsets // 2
            total, first, second = total + p, first + p * offset, second + p * offset**2
        means[line], variances[line] = first / total, second / total - (first / total) ** 2
    return means, variances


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


@kernel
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
