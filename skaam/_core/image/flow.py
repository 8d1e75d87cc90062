"""How points moved between two frames, by Lucas and Kanade's method on 8 × 8 patches, whatever the light did."""

from typing import Any

import numpy as np

from .. import lanes
from ..jit import Floats, Floats2, Singles, Singles2, inlined, kernel
from .sampling import Pyramid, clamp, sample_frame

_SIDE = lanes.WIDTH
_MARGIN = _SIDE  # a patch, and room for it to move
_N_STEPS = 4
_NOISE = 6.0  # squared grey levels a pixel: a patch with less texture stays where it is
_MAX_FRAME = 512


@kernel
def point_flow(
    before: Pyramid, after: Pyramid, points: Floats2, turn: complex, shift: complex, step: float
) -> tuple[Floats, Floats]:
    """Follow `points` with samples `step` apart, from the guess that each x + iy went to `turn * (x + iy) + shift`.

    Give their new places, and the correlation of each one's patches, from 0 to 1.
    """
    left = top = np.inf
    right = bottom = -np.inf
    for i in range(len(points)):
        left, right = min(left, points[i, 0]), max(right, points[i, 0])
        top, bottom = min(top, points[i, 1]), max(bottom, points[i, 1])
    corner = complex(left - _MARGIN * step, top - _MARGIN * step)
    width = int(clamp((right - left) / step, 0.0, _MAX_FRAME)) + 2 * _MARGIN + 2
    height = int(clamp((bottom - top) / step, 0.0, _MAX_FRAME)) + 2 * _MARGIN + 2
    first = sample_frame(before, complex(step), corner, height, width)
    second = sample_frame(after, turn * step, turn * corner + shift, height, width)
    moved, correlations = np.empty(points.shape), np.empty(len(points))
    for i in range(len(points)):
        x = int(clamp((points[i, 0] - corner.real) / step - _SIDE / 2 + 1, 1.0, width - _SIDE - 1.0))
        y = int(clamp((points[i, 1] - corner.imag) / step - _SIDE / 2 + 1, 1.0, height - _SIDE - 1.0))
        dx, dy, correlations[i] = _follow_patch(first, second, x, y)
        place = turn * complex(points[i, 0] + dx * step, points[i, 1] + dy * step) + shift
        moved[i, 0], moved[i, 1] = place.real, place.imag
    return moved, correlations


@kernel
def common_move(before: Pyramid, after: Pyramid, points: Floats2, guess: complex, step: float) -> complex:
    """Improve the `guess`: average the moves of the points that `point_flow` follows well."""
    moved, correlations = point_flow(before, after, points, 1 + 0j, guess, step)
    move, total = 0j, 0.0
    for i in range(len(points)):
        weight = correlations[i] ** 8 + 1e-12
        move, total = move + weight * complex(moved[i, 0] - points[i, 0], moved[i, 1] - points[i, 1]), total + weight
    return move * (1 / total)


@kernel
def _follow_patch(first: Singles2, second: Singles2, x: int, y: int) -> tuple[float, float, float]:
    height, width = first.shape
    patches = np.empty((4, _SIDE * _SIDE), np.float32)
    template, across, down, seen = patches[0], patches[1], patches[2], patches[3]
    for row in range(_SIDE):
        at = (y + row) * width + x
        lanes.store(template, row * _SIDE, lanes.load(first, at))
        lanes.store(across, row * _SIDE, (lanes.load(first, at + 1) - lanes.load(first, at - 1)) * 0.5)
        lanes.store(down, row * _SIDE, (lanes.load(first, at + width) - lanes.load(first, at - width)) * 0.5)
    for part in range(3):
        _centre(patches[part])
    floor = _NOISE * _SIDE * _SIDE
    energy = _dot(template, template) + floor
    xx, xy, yy = _dot(across, across) + floor, _dot(across, down), _dot(down, down) + floor
    own_x, own_y = _dot(across, template), _dot(down, template)
    dx = dy = correlation = 0.0
    for _ in range(_N_STEPS):
        _interpolate(second, clamp(x + dx, 0.0, width - _SIDE - 1.0), clamp(y + dy, 0.0, height - _SIDE - 1.0), seen)
        _centre(seen)
        gain = np.sqrt(energy / (_dot(seen, seen) + floor))
        correlation = (gain * _dot(seen, template) + floor) / energy
        pull_x = own_x - gain * _dot(across, seen) - floor * dx
        pull_y = own_y - gain * _dot(down, seen) - floor * dy
        dx = clamp(dx + (yy * pull_x - xy * pull_y) / (xx * yy - xy * xy), -_SIDE / 2, _SIDE / 2)
        dy = clamp(dy + (xx * pull_y - xy * pull_x) / (xx * yy - xy * xy), -_SIDE / 2, _SIDE / 2)
    return dx, dy, clamp(correlation, 0.0, 1.0)


@inlined
def _interpolate(frame: Singles, x: float, y: float, out: Singles) -> None:
    width, across, down = frame.shape[1], x - int(x), y - int(y)
    for row in range(_SIDE):
        at = (int(y) + row) * width + int(x)
        upper = lanes.load(frame, at) * (1 - across) + lanes.load(frame, at + 1) * across
        lower = lanes.load(frame, at + width) * (1 - across) + lanes.load(frame, at + width + 1) * across
        lanes.store(out, row * _SIDE, upper + (lower - upper) * down)


@inlined
def _centre(patch: Singles) -> None:
    sums = lanes.splat(0)
    for at in range(0, _SIDE * _SIDE, _SIDE):
        sums += lanes.load(patch, at)
    mean = lanes.total(sums) / (_SIDE * _SIDE)
    for at in range(0, _SIDE * _SIDE, _SIDE):
        lanes.store(patch, at, lanes.load(patch, at) - mean)


@inlined
def _dot(first: Singles, second: Singles) -> Any:
    sums = lanes.splat(0)
    for at in range(0, _SIDE * _SIDE, _SIDE):
        sums += lanes.load(first, at) * lanes.load(second, at)
    return np.float64(lanes.total(sums))
