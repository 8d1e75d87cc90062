"""The one gradient descriptor: eight orientation channels, blurred, sampled on a grid, normalised and square-rooted."""

from typing import Any

import numpy as np

from .. import lanes
from ..geometry.procrustes import undo_pose
from ..jit import Floats2, OutSingles2, Singles, Singles2, Singles3, inlined, kernel
from .sampling import Pyramid, clamp, sample_frame

N_ORIENTATIONS = lanes.WIDTH
_ANGLES = np.arange(N_ORIENTATIONS) * 2 * np.pi / N_ORIENTATIONS
_DIRECTIONS = np.array([np.cos(_ANGLES), np.sin(_ANGLES)], dtype=np.float32)
_NEIGHBOUR_COSINE = np.float32(np.cos(_ANGLES[1]))
_NOISE_FLOOR = 0.5  # of a cell's summed channels, so that a flat patch gives zeros and not amplified noise
_MIN_FRAME, _MAX_FRAME = lanes.WIDTH + 2, 2048
_RADIUS, _WIDEST_SIGMA = 3, 1.6  # of one pass of the blur, in entries of the maps
_ACROSS = tuple(range(0, (2 * _RADIUS + 1) * N_ORIENTATIONS, N_ORIENTATIONS))
_RING = 8  # rows kept for the blur down the columns: the power of two above 2 × _RADIUS + 1


@kernel
def orientation_maps(frame: Singles2, sigma: float) -> Singles:
    """Share each pixel's gradient between its two nearest orientations, and blur by `sigma` pixels.

    The result is `(h, w, 8)` at half the resolution: entry (i, j) is centred on the frame's (2i + 1.5, 2j + 1.5).
    """
    if min(frame.shape) < _MIN_FRAME:
        raise ValueError("A frame needs at least 10×10 pixels.")
    height, width = (frame.shape[0] - 2) // 2, (frame.shape[1] - 2) // 2
    maps = np.empty((height, width, N_ORIENTATIONS), np.float32)
    length, edge = width * N_ORIENTATIONS, _RADIUS * N_ORIENTATIONS
    n_passes, taps = _blur_taps(sigma / 2)
    # Each row goes through every step at once, so that the work stays in the fastest cache. Zeros lie beyond the edge.
    gradients = np.empty((2, 3, 2 * width), np.float32)
    line, ring = np.empty(length + 2 * edge, np.float32), np.empty(_RING * length, np.float32)
    for blur_pass in range(n_passes):
        ring[(_RING - _RADIUS) * length :] = 0
        line[:] = 0
        for i in range(height + _RADIUS):
            if i >= height:
                line[:] = 0
            elif blur_pass:
                for j in range(0, length, N_ORIENTATIONS):
                    lanes.store(line, edge + j, lanes.load(maps, i * length + j))
            else:
                _bin_row(frame, i, gradients, line, edge)
            _convolve(line, _ACROSS, taps, ring, i % _RING * length, length)
            if i >= _RADIUS:
                _convolve(ring, _ring_rows(i, length), taps, maps, (i - _RADIUS) * length, length)
    return maps


@inlined
def _bin_row(frame: Singles, i: int, gradients: Singles, out: Singles, start: int) -> None:
    """Write row `i` of the maps, before the blur, from the flat index `start`."""
    cosines, sines = lanes.load(_DIRECTIONS, 0), lanes.load(_DIRECTIONS, N_ORIENTATIONS)
    stride, length = frame.shape[1], gradients.shape[2]
    for row in range(2):
        for block in range(0, length, lanes.WIDTH):
            x = min(block, length - lanes.WIDTH)  # the last block overlaps the one before
            centre = (2 * i + row + 1) * stride + x + 1
            dx = lanes.load(frame, centre + 1) - lanes.load(frame, centre - 1)
            dy = lanes.load(frame, centre + stride) - lanes.load(frame, centre - stride)
            lanes.store(gradients, 3 * row * length + x, dx)
            lanes.store(gradients, (3 * row + 1) * length + x, dy)
            lanes.store(gradients, (3 * row + 2) * length + x, lanes.sqrt(dx * dx + dy * dy) * -_NEIGHBOUR_COSINE)
    for j in range(length // 2):
        total = lanes.splat(0)
        for row in range(2):
            for column in range(2):
                at = np.uint64(2 * j + column)
                along = cosines * gradients[row, 0, at] + gradients[row, 2, at] + sines * gradients[row, 1, at]
                total += lanes.maximum(along, 0)
        lanes.store(out, start + j * N_ORIENTATIONS, total)


@inlined
def _blur_taps(sigma: float) -> Any:
    """Give the passes and their Gaussian weights. A fixed number of taps is fastest, so a wide blur takes several."""
    n_passes = int((sigma / _WIDEST_SIGMA) ** 2) + 1
    decay = np.exp(-0.5 * n_passes / sigma**2)
    middle = 1 / (1 + 2 * (decay + decay**4 + decay**9))
    first, second, third = lanes.splat(middle * decay), lanes.splat(middle * decay**4), lanes.splat(middle * decay**9)
    return n_passes, (lanes.splat(middle), first, second, third)


@inlined
def _ring_rows(last: int, length: int) -> Any:
    """Give the flat indices of the seven rows up to `last`."""
    a, b, c, d = (last - 6) % _RING, (last - 5) % _RING, (last - 4) % _RING, (last - 3) % _RING
    e, f, g = (last - 2) % _RING, (last - 1) % _RING, last % _RING
    return a * length, b * length, c * length, d * length, e * length, f * length, g * length


@inlined
def _convolve(source: Singles, starts: Any, taps: Any, out: Singles, start: int, length: int) -> None:
    """Sum the seven runs of `source` that begin at `starts`, with the first tap on the middle one."""
    a, b, c, d, e, f, g = starts
    for j in range(0, length, N_ORIENTATIONS):
        value = lanes.load(source, d + j) * taps[0]
        value += (lanes.load(source, c + j) + lanes.load(source, e + j)) * taps[1]
        value += (lanes.load(source, b + j) + lanes.load(source, f + j)) * taps[2]
        value += (lanes.load(source, a + j) + lanes.load(source, g + j)) * taps[3]
        lanes.store(out, start + j, value)


@kernel
def describe_points(maps: Singles3, points: Floats2, n_cells: int, spacing: float, out: OutSingles2) -> None:
    """Fill `out`, `(k, n_cells² × 8)`, from a grid of samples `spacing` apart around each of the frame's points."""
    height, width, n = maps.shape
    length = n_cells * n_cells * n
    columns, fractions = np.empty((n_cells, 2), np.int64), np.empty(n_cells, np.float32)
    for p in range(len(points)):
        corner = 1.5 + spacing * (n_cells - 1) / 2
        for j in range(n_cells):
            x = clamp((points[p, 0] - corner + j * spacing) / 2, 0.0, width - 1.0)
            columns[j, 0], columns[j, 1], fractions[j] = int(x) * n, min(int(x) + 1, width - 1) * n, x - int(x)
        sums = lanes.splat(0)
        for i in range(n_cells):
            y = clamp((points[p, 1] - corner + i * spacing) / 2, 0.0, height - 1.0)
            top, bottom, down = int(y) * width * n, min(int(y) + 1, height - 1) * width * n, y - int(y)
            for j in range(n_cells):
                left, right = columns[j, 0], columns[j, 1]
                a, b = lanes.load(maps, top + left), lanes.load(maps, top + right)
                c, d = lanes.load(maps, bottom + left), lanes.load(maps, bottom + right)
                upper, lower = a + (b - a) * fractions[j], c + (d - c) * fractions[j]
                cell = lanes.maximum(upper + (lower - upper) * down, 0)
                lanes.store(out, p * length + (i * n_cells + j) * n, cell)
                sums += cell
        gain = 1 / (lanes.total(sums) + _NOISE_FLOOR * n_cells * n_cells)
        for index in range(p * length, (p + 1) * length, n):
            lanes.store(out, index, lanes.sqrt(lanes.load(out, index) * gain))


@kernel
def upright_maps(
    pyramid: Pyramid, points: Floats2, step: complex, margin: float, sigma: float
) -> tuple[Singles, complex]:
    """Give the maps of a frame that holds the image's `points` and a `margin` of its own pixels, and its origin.

    The frame's pixel x + iy lies at `step * (x + iy) + origin`.
    """
    upright = undo_pose(points, step, 0j)
    left = top = np.inf
    right = bottom = -np.inf
    for p in range(len(points)):
        left, right = min(left, upright[p, 0]), max(right, upright[p, 0])
        top, bottom = min(top, upright[p, 1]), max(bottom, upright[p, 1])
    margin += sigma + 2
    width = int(clamp(right - left + 2 * margin + 2, _MIN_FRAME, _MAX_FRAME))
    height = int(clamp(bottom - top + 2 * margin + 2, _MIN_FRAME, _MAX_FRAME))
    origin = step * complex(left - margin, top - margin)
    return orientation_maps(sample_frame(pyramid, step, origin, height, width), sigma), origin


@kernel
def describe_upright(
    pyramid: Pyramid, points: Floats2, step: complex, n_cells: int, spacing: float, sigma: float, out: OutSingles2
) -> None:
    """Describe the image's `points` in a frame whose pixels lie `step` apart, so that its angle is upright there."""
    maps, origin = upright_maps(pyramid, points, step, spacing * (n_cells - 1) / 2, sigma)
    describe_points(maps, undo_pose(points, step, origin), n_cells, spacing, out)


def cell_names(n_cells: int) -> list[str]:
    """Name a descriptor's entries by their cell and their direction in degrees."""
    angles = range(0, 360, 360 // N_ORIENTATIONS)
    return [f"row{row}_column{column}_angle{angle}" for row, column in np.ndindex(n_cells, n_cells) for angle in angles]
