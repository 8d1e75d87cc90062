"""Grey-level profiles across and along an outline: the ASM's model of what each point looks like.

Line 2i runs along point i's normal, and line 2i + 1 along its outline. Lines are the last axis, so loops vectorise.
"""

import numpy as np

from .jit import Floats, Floats1, Floats2, Ints2, Singles, Singles2, Singles3, kernel
from .sampling import Pyramid, choose_level, locate, sample_line

_FLAT = 0.25  # grey levels a sample: a fainter profile is noise, and fades to zeros
_SHRINKAGE = 0.1
_WIDTH = 3  # parallel lines that are averaged into one


@kernel
def line_steps(points: Floats2, neighbours: Ints2, step: float) -> Floats:
    """Give the vector between two samples of each line, `(2k, 2)`, of length `step`."""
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
    levels = np.empty((_WIDTH, 2 * half + 1), np.float32)
    for line in range(len(steps)):
        point, step = complex(points[line // 2, 0], points[line // 2, 1]), complex(steps[line, 0], steps[line, 1])
        along = locate(mapping, step) - locate(mapping, 0j)
        for row in range(_WIDTH):
            sample_line(image, locate(mapping, point + step * complex(-half, row - _WIDTH // 2)), along, levels[row])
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


def fit_profiles(profiles: Singles, known: np.ndarray) -> tuple[Singles, Singles]:
    """Give each line's mean profile, `(d, 2k)`, and the inverse Cholesky factor of its shrunk covariance, `(d, d, 2k)`.

    `profiles` is `(n, d, 2k)`, and `known`, `(n, k)`, says which of its points count.
    """
    length = profiles.shape[1]
    means, whiteners = [], []
    for line in range(profiles.shape[2]):
        rows = profiles[known[:, line // 2], :, line].astype(np.float64)
        covariance = np.cov(rows.T, bias=True)
        share = _SHRINKAGE + length / (len(rows) + length) * (1 - _SHRINKAGE)
        covariance = (1 - share) * covariance + (share * np.trace(covariance) / length + 1e-6) * np.eye(length)
        means.append(rows.mean(axis=0))
        whiteners.append(np.linalg.inv(np.linalg.cholesky(covariance)))
    return np.stack(means, axis=-1, dtype=np.float32), np.stack(whiteners, axis=-1, dtype=np.float32)


@kernel
def mahalanobis_distances(derivatives: Singles2, means: Singles2, whiteners: Singles3) -> Singles:
    """Give the squared distance to the model at each offset at which a profile fits on its line, `(offsets, 2k)`."""
    length, n_lines = means.shape
    distances = np.empty((len(derivatives) - length + 1, n_lines), np.float32)
    whitened = np.empty(n_lines, np.float32)
    for offset in range(len(distances)):
        profiles, total = profiles_at(derivatives, offset, length), distances[offset]
        total[:] = 0
        for row in range(length):
            for line in range(n_lines):
                profiles[row, line] -= means[row, line]
            whitened[:] = 0
            for column in range(row + 1):
                for line in range(n_lines):
                    whitened[line] += whiteners[row, column, line] * profiles[column, line]
            for line in range(n_lines):
                total[line] += whitened[line] ** 2
    return distances


@kernel
def posterior_offsets(distances: Singles2, temperature: float) -> tuple[Floats, Floats]:
    """Give the mean and variance of each line's offset, in samples, under p ∝ exp(−distance / 2 temperature)."""
    n_offsets, n_lines = distances.shape
    means, variances = np.empty(n_lines), np.empty(n_lines)
    for line in range(n_lines):
        least = distances[0, line]
        for j in range(n_offsets):
            least = min(least, distances[j, line])
        total = first = second = 0.0
        for j in range(n_offsets):
            p, offset = np.exp((least - distances[j, line]) * np.float32(0.5 / temperature)), j - n_offsets // 2
            total, first, second = total + p, first + p * offset, second + p * offset**2
        means[line], variances[line] = first / total, second / total - (first / total) ** 2
    return means, variances


@kernel
def damped_offsets(distances: Singles2, dead_zone: float, longest: float) -> Floats:
    """Give the published move to each line's best offset d: none up to `dead_zone`, then d/2, at most `longest`/2."""
    n_offsets, n_lines = distances.shape
    moves = np.empty(n_lines)
    for line in range(n_lines):
        best = n_offsets // 2
        for j in range(n_offsets):
            if distances[j, line] < distances[best, line]:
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
