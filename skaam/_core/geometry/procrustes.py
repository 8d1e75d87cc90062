"""Similarity alignment of shapes. NaN marks a missing point, which never counts.

A pose is two complex numbers `(scale, shift)`, and maps the point x + iy to `scale * (x + iy) + shift`.
In the plane this is the SVD solution with reflections forbidden.
"""

from typing import TypeAlias

import numpy as np

from ..jit import Floats, Floats1, Floats2, Floats3, Ints1, OutFloats3, brief_kernel, kernel

Pose: TypeAlias = tuple[complex, complex]

_MAX_ROUNDS = 100
_TOLERANCE = 1e-10
_BLOCK = 256
_LEAST_COSINE = 0.1  # a shape at right angles to the mean has no place on the tangent plane


@brief_kernel
def weighted_pose(source: Floats2, target: Floats2, weights: Floats1, symmetric: bool) -> Pose:
    """Find the pose that takes `source` closest to `target`. `symmetric` scales by the ratio of their sizes."""
    total, source_centre, target_centre = 0.0, 0j, 0j
    for i in range(len(source)):
        if not np.isnan(source[i, 0] + target[i, 0]):
            total += weights[i]
            source_centre += weights[i] * complex(source[i, 0], source[i, 1])
            target_centre += weights[i] * complex(target[i, 0], target[i, 1])
    source_centre *= 1 / total
    target_centre *= 1 / total
    cross, source_size, target_size = 0j, 0.0, 0.0
    for i in range(len(source)):
        if not np.isnan(source[i, 0] + target[i, 0]):
            s = complex(source[i, 0], source[i, 1]) - source_centre
            t = complex(target[i, 0], target[i, 1]) - target_centre
            cross += weights[i] * s.conjugate() * t
            source_size += weights[i] * (s.real**2 + s.imag**2)
            target_size += weights[i] * (t.real**2 + t.imag**2)
    if not abs(cross) > 0:  # no rotation is better than another, and a pose must stay invertible
        scale = complex(np.sqrt(target_size / source_size) if source_size * target_size > 0 else 1.0)
    elif symmetric:
        scale = cross * (np.sqrt(target_size / source_size) / abs(cross))
    else:
        scale = cross * (1 / source_size)
    return scale, target_centre - scale * source_centre


@brief_kernel
def find_pose(source: Floats2, target: Floats2) -> Pose:
    """Find the pose that takes `source` closest to `target`, in plain least squares."""
    weights = np.empty(len(source))
    weights[:] = 1.0
    return weighted_pose(source, target, weights, False)


@kernel
def find_poses(source: Floats2, targets: Floats3) -> np.ndarray:
    """Give the pose that takes `source` to each of `(n, k, 2)` targets, as a row of a complex array."""
    poses = np.empty((len(targets), 2), np.complex128)
    for n in range(len(targets)):
        poses[n, 0], poses[n, 1] = find_pose(source, targets[n])
    return poses


@brief_kernel
def apply_pose(points: Floats2, scale: complex, shift: complex) -> Floats:
    """Map points by a pose."""
    moved = np.empty(points.shape)
    for i in range(len(points)):
        point = scale * complex(points[i, 0], points[i, 1]) + shift
        moved[i, 0], moved[i, 1] = point.real, point.imag
    return moved


@brief_kernel
def undo_pose(points: Floats2, scale: complex, shift: complex) -> Floats:
    """Map points by the inverse of a pose."""
    inverse = scale.conjugate() * (1 / (scale.real**2 + scale.imag**2))
    return apply_pose(points, inverse, -shift * inverse)


@kernel
def take_points(points: Floats2, chosen: Ints1) -> Floats:
    """`points[chosen]`, which numba compiles slowly."""
    taken = np.empty((len(chosen), 2))
    for i in range(len(chosen)):
        taken[i, 0], taken[i, 1] = points[chosen[i], 0], points[chosen[i], 1]
    return taken


@kernel
def align_shapes(shapes: Floats3, target: Floats2, weights: Floats1, symmetric: bool) -> Floats:
    """Align each of `(n, k, 2)` shapes to `target`."""
    aligned = np.empty(shapes.shape)
    for n in range(len(shapes)):
        scale, shift = weighted_pose(shapes[n], target, weights, symmetric)
        moved = apply_pose(shapes[n], scale, shift)
        for i in range(len(moved)):
            aligned[n, i, 0], aligned[n, i, 1] = moved[i, 0], moved[i, 1]
    return aligned


def normalize(shapes: Floats) -> Floats:
    """Centre each shape and give it unit norm, counting a missing point as an average one."""
    centred = shapes - np.nanmean(shapes, axis=-2, keepdims=True)
    return centred / np.sqrt(np.nanmean(centred**2, axis=(-2, -1), keepdims=True) * 2 * shapes.shape[-2])


def generalized_mean(shapes: Floats, weights: Floats | None = None, symmetric: bool = False) -> Floats:
    """Find the centred, unit-norm mean of `(n, k, 2)` shapes, turned as they are on average."""
    missing = np.isnan(shapes[..., 0])
    for point in np.flatnonzero(missing.all(axis=0))[:1]:
        raise ValueError(f"Point {point} is missing in every shape, so it cannot be learned. Leave it out.")
    weights = np.ones(shapes.shape[1]) if weights is None else weights
    counts = len(shapes) - missing.sum(axis=0)[:, None]
    mean = normalize(shapes[missing.sum(axis=1).argmin()])
    for _ in range(_MAX_ROUNDS):
        previous = mean
        sums, turns = _sum_aligned(shapes, previous, weights, symmetric)
        mean = normalize(sums / counts)
        mean = turned(mean, find_pose(mean, previous)[0])
        if np.abs(mean - previous).max() < _TOLERANCE:
            break
    return turned(mean, turns.conjugate())  # the shape that the rounds began with must not decide the rotation


@kernel
def _sum_aligned(shapes: Floats3, target: Floats2, weights: Floats1, symmetric: bool) -> tuple[Floats, complex]:
    """Sum the aligned shapes' known points, and the unit rotations that aligned them."""
    sums, turns = np.empty(target.shape), 0j
    sums[:] = 0.0
    for n in range(len(shapes)):
        scale, shift = weighted_pose(shapes[n], target, weights, symmetric)
        turns += scale * (1 / abs(scale))
        moved = apply_pose(shapes[n], scale, shift)
        for i in range(len(moved)):
            if not np.isnan(moved[i, 0]):
                sums[i, 0] += moved[i, 0]
                sums[i, 1] += moved[i, 1]
    return sums, turns


def turned(shape: Floats, direction: complex) -> Floats:
    """Rotate a shape about the origin by the angle of `direction`."""
    return apply_pose(shape, np.exp(1j * np.angle(direction)), 0j)


def as_complex(points: Floats) -> np.ndarray:
    """View `(…, 2)` points as `(…)` complex numbers."""
    return np.ascontiguousarray(points).view(np.complex128)[..., 0]


def as_points(numbers: np.ndarray) -> Floats:
    """Undo `as_complex`."""
    return np.array(numbers, dtype=np.complex128, order="C")[..., None].view(np.float64)


def to_tangent_plane(aligned: Floats, mean: Floats) -> Floats:
    """Scale `(n, k, 2)` aligned shapes, in place, onto the plane that touches the unit `mean`: y / (y · mean)."""
    products = np.einsum("nkd,kd->n", aligned, mean)
    holed = np.isnan(products)
    products[holed] = np.einsum("nkd,kd->n", np.where(np.isnan(aligned[holed]), mean, aligned[holed]), mean)
    aligned /= np.maximum(products, _LEAST_COSINE**2)[:, None, None]
    return aligned


def distance_variance_weights(shapes: Floats) -> Floats:
    """Weigh point k by 1 / Σ_l Var(distance from k to l), over size-normalised shapes. The weights average 1."""
    moments = np.zeros((3, shapes.shape[1], shapes.shape[1]))
    for start in range(0, len(shapes), _BLOCK):
        _add_distance_moments(normalize(shapes[start : start + _BLOCK]), moments)
    means, squares = moments[1:] / np.maximum(moments[0], 1)
    weights = 1 / np.maximum((squares - means**2).sum(axis=1), 1e-12)
    return weights / weights.mean()


@kernel
def _add_distance_moments(shapes: Floats3, moments: OutFloats3) -> None:
    """Add the count, sum and sum of squares of each pair's known distances."""
    for shape in shapes:
        for k in range(len(shape)):
            x, y = shape[k, 0], shape[k, 1]
            for other in range(len(shape)):
                square = (shape[other, 0] - x) ** 2 + (shape[other, 1] - y) ** 2
                known = square >= 0
                moments[0, k, other] += known
                moments[1, k, other] += np.sqrt(square) if known else 0.0
                moments[2, k, other] += square if known else 0.0
