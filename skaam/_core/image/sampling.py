"""Reading grey levels anywhere in an image, at any scale, without aliasing and without leaving it."""

from typing import Annotated, Any, TypeAlias

import numpy as np
from numba import types
from numpy.typing import NDArray

from .. import lanes
from ..jit import Floats, Floats2, Grey, Ints, Singles, inlined, kernel, reads, writes
from ..views import view

Pyramid: TypeAlias = Annotated[
    tuple[NDArray[np.uint8], Ints, Floats], types.Tuple((reads(np.uint8, 1), reads(np.int64, 2), reads(np.float64, 2)))
]
"""The part of an image around one object, halved again and again. Callers use the image's own coordinates.

It holds all levels' pixels; each level's `(offset, height, width)`; and the 2×3 affine map to the finest level.
"""

_OutBytes: TypeAlias = Annotated[NDArray[np.uint8], writes(np.uint8, 1)]
_LONGEST_STEP = 1.5  # pixels of a level between two samples; beyond it, the next level aliases less
_SMALLEST_SIDE = 4
_BLOCK = lanes.PIXEL_BLOCK
_RAMP = np.arange(lanes.WIDTH, dtype=np.float32)


@kernel
def build_pyramid(image: Grey, centre: complex, radius: float, finest_step: float) -> Pyramid:
    """Keep the square of `radius` around `centre`, with no more detail than samples `finest_step` apart can use."""
    if min(image.shape) < 2:
        raise ValueError("An image needs at least 2×2 pixels.")
    factor = 1
    while finest_step > _LONGEST_STEP * factor and 4 * factor <= min(image.shape):
        factor *= 2
    left, width = _span(centre.real, radius, image.shape[1], factor)
    top, height = _span(centre.imag, radius, image.shape[0], factor)
    n_levels = 1
    while min(width, height) >> n_levels >= _SMALLEST_SIDE:
        n_levels += 1
    levels = np.empty((n_levels, 3), np.int64)
    size = 0
    for level in range(n_levels):
        levels[level, 0], levels[level, 1], levels[level, 2] = size, height >> level, width >> level
        size += (height >> level) * (width >> level)
    pixels = np.empty(size, np.uint8)
    _shrink(image, top, left, factor, height, width, pixels)
    for level in range(1, n_levels):
        start, end = levels[level - 1, 0], levels[level, 0]
        finer = view(pixels, start, (levels[level - 1, 1], levels[level - 1, 2]))
        _shrink(finer, 0, 0, 2, levels[level, 1], levels[level, 2], view(pixels, end, (size - end,)))
    to_finest = np.empty((2, 3))
    to_finest[0, 0], to_finest[0, 1], to_finest[0, 2] = 1 / factor, 0.0, (0.5 - left) / factor - 0.5
    to_finest[1, 0], to_finest[1, 1], to_finest[1, 2] = 0.0, 1 / factor, (0.5 - top) / factor - 0.5
    return pixels, levels, to_finest


@inlined
def clamp(value: float, low: float, high: float) -> float:
    """Limit a value. NaN becomes `low`, so the result is always safe as an index."""
    return (value if value < high else high) if value > low else low


@inlined
def _span(centre: float, radius: float, length: int, factor: int) -> tuple[int, int]:
    """The first pixel, and the number (at least 2) of whole blocks of `factor` pixels, of a range inside the image."""
    first = int(clamp(centre - radius, 0.0, float(length - 2 * factor)))
    end = int(clamp(centre + radius + 1, float(first + 2 * factor), float(length)))
    return first, (end - first) // factor


@kernel
def _shrink(image: Grey, top: int, left: int, factor: int, height: int, width: int, out: _OutBytes) -> None:
    """Average `height` × `width` blocks of `factor` × `factor` pixels."""
    pixels, stride = view(image, 0, (image.size,)), image.shape[1]
    sums = np.empty(width * factor, np.uint32)
    for y in range(height):
        first, start = (top + y * factor) * stride + left, y * width
        if factor <= 2 and width >= _BLOCK:
            for block in range(0, width, _BLOCK):
                x = min(block, width - _BLOCK)  # the last block overlaps the one before
                if factor == 1:
                    lanes.copy_pixels(pixels, first + x, out, start + x)
                else:
                    lanes.halve_pixels(pixels, first + 2 * x, stride, out, start + x)
        else:
            for x in range(len(sums)):
                sums[x] = 0
            for line in range(factor):
                source = view(pixels, first + line * stride, sums.shape)
                for x in range(len(sums)):
                    sums[x] += source[x]
            for x in range(width):
                total = 0
                for column in range(factor):
                    total += sums[np.uint64(x * factor + column)]
                out[start + x] = int(total / (factor * factor) + 0.5)


def distorted(pyramid: Pyramid, matrix: Floats) -> Pyramid:
    """View the image as if a 2×2 `matrix` had moved every point p of it to `matrix @ p`. No pixel is copied."""
    pixels, levels, to_finest = pyramid
    return pixels, levels, distorted_map(to_finest, matrix)


def distorted_map(to_finest: Floats, matrix: Floats) -> Floats:
    """Give the map of a `distorted` pyramid. Both arguments may be stacks."""
    return np.concatenate([to_finest[..., :2] @ np.linalg.inv(matrix), to_finest[..., 2:]], axis=-1)


@inlined
def choose_level(pyramid: Pyramid, step: float) -> Any:
    """Pick the level for samples `step` apart. Give its pixels, and the map to them as `locate` takes it."""
    pixels, levels, m = pyramid
    step *= np.sqrt(abs(m[0, 0] * m[1, 1] - m[0, 1] * m[1, 0]))
    level, zoom = 0, 1.0
    while step * zoom > _LONGEST_STEP and level + 1 < len(levels):
        level, zoom = level + 1, zoom / 2
    start, height, width = levels[level, 0], levels[level, 1], levels[level, 2]
    origin = complex(m[0, 2] + 0.5, m[1, 2] + 0.5) * zoom - (0.5 + 0.5j)
    mapping = complex(m[0, 0], m[1, 0]) * zoom, complex(m[0, 1], m[1, 1]) * zoom, origin
    return view(pixels, start, (height, width)), mapping


@inlined
def locate(mapping: tuple[complex, complex, complex], point: complex) -> complex:
    """Map a point of the image to a level."""
    across, down, origin = mapping
    return origin + complex(
        across.real * point.real + down.real * point.imag, across.imag * point.real + down.imag * point.imag
    )


@inlined
def bilinear(image: Any, point: complex) -> Any:
    """Interpolate any 2-D array at x + iy. Outside it, the nearest edge continues."""
    height, width = image.shape
    x, y = clamp(point.real, 0.0, width - 1.0), clamp(point.imag, 0.0, height - 1.0)
    left, top = np.uint64(x), np.uint64(y)  # unsigned, which spares numba's test for negative indices
    right, bottom = np.uint64(min(int(x) + 1, width - 1)), np.uint64(min(int(y) + 1, height - 1))
    across, down = np.float32(x - int(x)), np.float32(y - int(y))
    a, b = np.float32(image[top, left]), np.float32(image[top, right])
    c, d = np.float32(image[bottom, left]), np.float32(image[bottom, right])
    upper, lower = a + across * (b - a), c + across * (d - c)
    return upper + down * (lower - upper)


@inlined
def sample_line(image: Any, start: complex, step: complex, out: Singles, first: int, count: int) -> None:
    """Write `count` samples of a level, `step` apart, from the flat index `first` of `out`. `count` is at least 8."""
    ramp = lanes.load(_RAMP, 0)
    for block in range(0, count, lanes.WIDTH):
        i = min(block, count - lanes.WIDTH)  # the last block overlaps the one before
        along = ramp + i
        levels = lanes.interpolate(image, along * step.real + start.real, along * step.imag + start.imag)
        lanes.store(out, first + i, levels)


@kernel
def sample_frame(pyramid: Pyramid, scale: complex, shift: complex, height: int, width: int) -> Singles:
    """Resample a frame whose pixel x + iy lies at `scale * (x + iy) + shift` in the image."""
    image, mapping = choose_level(pyramid, abs(scale))
    padded = max(width, lanes.WIDTH)
    frame = np.empty((height, padded), np.float32)
    step = locate(mapping, scale) - locate(mapping, 0j)
    for y in range(height):
        sample_line(image, locate(mapping, shift + scale * complex(0, y)), step, frame, y * padded, padded)
    if padded > width:  # close the gaps between the rows
        flat = view(frame, 0, (frame.size,))
        for i in range(height * width):
            flat[i] = flat[i // width * padded + i % width]
    return view(frame, 0, (height, width))


@kernel
def sample_points(pyramid: Pyramid, points: Floats2, step: float) -> Singles:
    """Read the grey levels at `(n, 2)` points that lie about `step` apart."""
    image, mapping = choose_level(pyramid, step)
    count = -(-len(points) // lanes.WIDTH) * lanes.WIDTH
    xs, ys = np.empty(count, np.float32), np.empty(count, np.float32)
    xs[len(points) :] = ys[len(points) :] = 0
    for i in range(len(points)):
        point = locate(mapping, complex(points[i, 0], points[i, 1]))
        xs[i], ys[i] = point.real, point.imag
    for i in range(0, count, lanes.WIDTH):
        lanes.store(xs, i, lanes.interpolate(image, lanes.load(xs, i), lanes.load(ys, i)))
    return xs[: len(points)]
