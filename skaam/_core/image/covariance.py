"""Region covariances: the seven features of a pixel, and their covariance in every square patch of a frame.

Patches are the last axes, so that loops vectorise across them. A covariance is its packed lower triangle.
"""

from typing import Any

import numpy as np

from ..jit import Floats2, OutFloats2, Singles, Singles2, Singles3, inlined, kernel
from ..learning.spd import packed_index
from .sampling import clamp

N_FEATURES = 7
N_ENTRIES = N_FEATURES * (N_FEATURES + 1) // 2
_N_CONSTANT = 3  # the covariances among x and y are the same in every patch
N_COORDINATES = N_ENTRIES - _N_CONSTANT
_ONE = np.uint64(1)
_FAINTEST = 1.0  # grey levels a pixel: a frame with less mean gradient is noise, and is not amplified
_RIDGE = 1e-3  # of each variance, which bounds the condition number
_FLOOR = 0.01  # added to each variance, as a flat patch has none


@kernel
def pixel_features(frame: Singles2) -> Singles:
    """Give x, y, Ix, Iy, the gradient's size, arctan(Iy / Ix) and Ixx + Iyy inside the frame's one-pixel rim.

    Derivatives are in units of the frame's mean gradient, so its contrast does not matter.
    """
    height, width = frame.shape[0] - 2, frame.shape[1] - 2
    features = np.empty((N_FEATURES, height, width), np.float32)
    total = 0.0
    for y in range(height):
        above, here, below = frame[y], frame[y + 1], frame[y + 2]
        xs, ys, across, down = features[0, y], features[1, y], features[2, y], features[3, y]
        sizes, angles, laplacians = features[4, y], features[5, y], features[6, y]
        for x in range(width):
            across[x], down[x] = here[x + 2] - here[x], below[x + 1] - above[x + 1]
        for x in range(width):
            laplacians[x] = here[x] + here[x + 2] + above[x + 1] + below[x + 1] - np.float32(4) * here[x + 1]
        for x in range(width):
            sizes[x], angles[x] = np.sqrt(across[x] * across[x] + down[x] * down[x]), _arctan(down[x], across[x])
        row_total = np.float32(0)
        for x in range(width):
            xs[x], ys[x] = x, y
            row_total += sizes[x]
        total += float(row_total)
    gain = np.float32(1 / max(total / (height * width), _FAINTEST))
    for feature in (2, 3, 4, 6):
        plane = features[feature].reshape(-1)
        for i in range(len(plane)):
            plane[i] *= gain
    return features


@inlined
def _arctan(y: Any, x: Any) -> Any:
    """arctan(y / x) to within 0.001, in a form that vectorises."""
    t = (abs(y) - abs(x)) / (abs(y) + abs(x) + np.float32(1e-20))  # tan(angle − π/4)
    series = np.float32(0.99535) + t * t * (np.float32(0.07933) * t * t - np.float32(0.28868))
    angle = np.float32(np.pi / 4) + t * series if y != 0 else np.float32(0)
    return -angle if x * y < 0 else angle


@kernel
def patch_covariances(features: Singles3, size: int) -> Singles:
    """Give the regularised covariance of each `size` × `size` patch, by the patch's top left pixel: `(28, h, w)`."""
    height, width, n = features.shape[1] - size + 1, features.shape[2] - size + 1, size * size
    covariances = np.empty((N_ENTRIES, height, width), np.float32)
    sums, table = np.empty((N_FEATURES, height, width)), np.empty((features.shape[1] + 1, features.shape[2] + 1))
    ones, products = np.empty(features.shape[1:], np.float32), np.empty((height, width))
    ones[:], table[0], table[:, 0] = 1, 0, 0
    for row in range(N_FEATURES):
        _patch_sums(features[row], ones, table, sums[row])
        for column in range(row + 1):
            _patch_sums(features[row], features[column], table, products)
            gain, floor = ((1 + _RIDGE) / (n - 1), _FLOOR) if row == column else (1 / (n - 1), 0.0)
            both, first, second = products.reshape(-1), sums[row].reshape(-1), sums[column].reshape(-1)
            out = covariances[packed_index(row, column)].reshape(-1)
            for i in range(len(out)):
                out[i] = (both[i] - first[i] * second[i] * (1 / n)) * gain + floor
    return covariances


@kernel
def _patch_sums(first: Singles2, second: Singles2, table: OutFloats2, out: OutFloats2) -> None:
    """Sum the product of two planes over every patch, through its integral image, which needs double precision."""
    height, width = first.shape
    for y in range(height):
        for x in range(np.uint64(width)):  # unsigned indices spare numba's test for negative ones
            table[y + 1, x + _ONE] = table[y, x + _ONE] + np.float64(first[y, x]) * np.float64(second[y, x])
    for y in range(0, height - 1, 2):  # two running sums hide each other's latency
        upper = lower = 0.0
        for x in range(_ONE, np.uint64(width + 1)):
            upper, lower = upper + table[y + 1, x], lower + table[y + 2, x]
            table[y + 1, x], table[y + 2, x] = upper, lower
    for x in range(width if height % 2 else 0):
        table[height, x + 1] += table[height, x]
    size = height - len(out) + 1
    for y in range(len(out)):
        for x in range(np.uint64(out.shape[1])):
            right = x + np.uint64(size)
            out[y, x] = table[y + size, right] - table[y + size, x] - table[y, right] + table[y, x]


@kernel
def correlation_coordinates(covariances: Singles3) -> Singles:
    """Chart `(28, h, w)` covariances as `(25, h, w)` coordinates: their correlations and compressed deviations.

    The chart needs no eigenvalues, and it is convex: an average of coordinates is again a covariance.
    """
    n = covariances.shape[1] * covariances.shape[2]
    coordinates = np.empty((N_COORDINATES, covariances.shape[1], covariances.shape[2]), np.float32)
    gains, one = np.empty((N_FEATURES, n), np.float32), np.float32(1)
    for row in range(N_FEATURES):
        variances, gain = covariances[packed_index(row, row)].reshape(-1), gains[row]
        for i in range(n):
            gain[i] = one / np.sqrt(variances[i])
    for row in range(2, N_FEATURES):
        for column in range(row + 1):
            entry = packed_index(row, column)
            values, out = covariances[entry].reshape(-1), coordinates[entry - _N_CONSTANT].reshape(-1)
            first, second = gains[row], gains[column]
            if column < row:
                for i in range(n):
                    out[i] = values[i] * first[i] * second[i]
            else:
                for i in range(n):  # 4 tanh(ln σ / 8), which is nearly ½ ln σ
                    root = np.sqrt(np.sqrt(first[i]))
                    out[i] = np.float32(4) * (one - root) / (one + root)
    return coordinates


@kernel
def read_patches(maps: Singles3, places: Floats2) -> Singles:
    """Interpolate `(channels, h, w)` maps at `(n, 2)` places, as `(n, channels)`. Outside, the edge continues."""
    n_channels, height, width = maps.shape
    values, flat = np.empty((len(places), n_channels), np.float32), maps.reshape(-1)
    for i in range(len(places)):
        x, y = clamp(places[i, 0], 0.0, width - 1.001), clamp(places[i, 1], 0.0, height - 1.001)
        across, down = np.float32(x - int(x)), np.float32(y - int(y))
        for channel in range(n_channels):
            at = np.uint64((channel * height + int(y)) * width + int(x))
            if across == 0 and down == 0:
                values[i, channel] = flat[at]
            else:
                below = at + np.uint64(width)
                upper = flat[at] + across * (flat[at + _ONE] - flat[at])
                lower = flat[below] + across * (flat[below + _ONE] - flat[below])
                values[i, channel] = upper + down * (lower - upper)
    return values
