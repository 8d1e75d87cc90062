"""The point distribution model that fitters search with: a pose, and x = mean + P b.

Its unit is the object's size: the longer side of the upright mean shape is 1, so `abs(scale)` is a size in pixels.
"""

import numpy as np

from ..jit import Floats, Floats1, Floats2, OutFloats1, OutFloats2, kernel
from ..learning.subspace import Subspace, fill_missing, fit_subspace
from .procrustes import align_shapes, apply_pose, find_pose, generalized_mean, to_tangent_plane, undo_pose

_FILLING_ROUNDS = 2
_FILLING_VARIANCE = 0.95
_MAX_POSE_STEP = 0.5
_DAMPING = 1e-9


def reference_shape(shapes: Floats) -> Floats:
    """Give the Procrustes mean of `(n, k, 2)` shapes, centred and of size 1."""
    mean = generalized_mean(shapes)
    return mean / np.ptp(mean, axis=0).max()


def to_model_frame(shapes: Floats, reference: Floats) -> Floats:
    """Remove the pose of `(n, k, 2)` shapes, and project them to the tangent plane at `reference`."""
    norm = np.linalg.norm(reference)
    aligned = align_shapes(shapes, reference / norm, np.ones(len(reference)), False)
    return to_tangent_plane(aligned, reference / norm) * norm


def fit_shape_model(shapes: Floats, reference: Floats, f_v: float, max_modes: int | None = None) -> Subspace:
    """Learn the model from complete `(n, k, 2)` shapes."""
    return fit_subspace(to_model_frame(shapes, reference).reshape(len(shapes), -1), f_v, max_modes)


def complete_shapes(shapes: Floats, reference: Floats) -> Floats:
    """Put each missing point where the shape's other points, and the other shapes, make it most probable."""
    if not np.isnan(shapes).any():
        return shapes
    complete = np.where(np.isnan(shapes), [apply_pose(reference, *find_pose(reference, s)) for s in shapes], shapes)
    for _ in range(_FILLING_ROUNDS):
        complete = fill_shapes(fit_shape_model(complete, reference, _FILLING_VARIANCE), shapes)
    return complete


def fill_shapes(model: Subspace, shapes: Floats) -> Floats:
    """Put each missing point where a fitted model, and the shape's other points, make it most probable."""
    complete, mean = shapes.copy(), model["mean"].reshape(-1, 2)
    for index in np.flatnonzero(np.isnan(shapes).any(axis=(1, 2))):
        given = shapes[index]
        for _ in range(_FILLING_ROUNDS):  # the filled points change the pose
            pose = find_pose(mean, complete[index])
            filled = fill_missing(model, undo_pose(given, *pose).reshape(1, -1))
            complete[index] = np.where(np.isnan(given), apply_pose(filled.reshape(-1, 2), *pose), given)
    return complete


@kernel
def generate(mean: Floats1, modes: Floats2, b: Floats1) -> Floats:
    """x = mean + P b, as `(k, 2)`."""
    flat = np.empty(len(mean))
    for i in range(len(mean)):
        flat[i] = mean[i]
    for mode in range(len(b)):
        for i in range(len(mean)):
            flat[i] += b[mode] * modes[mode, i]
    return flat.reshape(-1, 2)


@kernel
def decompose(mean: Floats1, modes: Floats2, points: Floats2) -> tuple[complex, complex, Floats]:
    """Find the `(scale, shift, b)` that come closest to `points`."""
    scale, shift = find_pose(mean.reshape(-1, 2), points)  # undoing this pose lands on the tangent plane
    flat = undo_pose(points, scale, shift).reshape(-1)
    b = np.empty(len(modes))
    for mode in range(len(modes)):
        total = 0.0
        for i in range(len(mean)):
            total += modes[mode, i] * (flat[i] - mean[i])
        b[mode] = total
    return scale, shift, b


@kernel
def match_model(
    mean: Floats1,
    modes: Floats2,
    variances: Floats1,
    current: Floats2,
    targets: Floats2,
    precisions: Floats2,
    prior: float,
) -> Floats:
    """Take one Gauss–Newton step, in pose and shape, from the `current` points towards `targets`.

    It lowers Σ rᵢᵀ Wᵢ rᵢ + prior × Σ bⱼ² / λⱼ, and then keeps each bⱼ within 3√λⱼ.
    A row of `precisions` is Wᵢ as `(xx, xy, yy)`, in the image's pixels.
    """
    scale, shift, b = decompose(mean, modes, current)
    shape = generate(mean, modes, b)
    n_points, n_unknowns = len(shape), len(modes) + 4
    jacobian = np.empty((n_unknowns, 2 * n_points))
    for i in range(n_points):
        x, y = shape[i, 0], shape[i, 1]
        jacobian[0, 2 * i], jacobian[1, 2 * i], jacobian[2, 2 * i], jacobian[3, 2 * i] = x, -y, 1.0, 0.0
        jacobian[0, 2 * i + 1], jacobian[1, 2 * i + 1], jacobian[2, 2 * i + 1], jacobian[3, 2 * i + 1] = y, x, 0.0, 1.0
    for mode in range(len(modes)):
        for i in range(2 * n_points):
            jacobian[4 + mode, i] = modes[mode, i]

    wanted = undo_pose(targets, scale, shift)
    own, cross, residuals = np.empty(2 * n_points), np.empty(2 * n_points), np.empty(2 * n_points)
    c, s = scale.real, scale.imag
    for i in range(n_points):  # Wᵢ and rᵢ in the model's frame
        xx, xy, yy = precisions[i, 0], precisions[i, 1], precisions[i, 2]
        own[2 * i] = c * c * xx + 2 * c * s * xy + s * s * yy
        own[2 * i + 1] = s * s * xx - 2 * c * s * xy + c * c * yy
        cross[2 * i] = cross[2 * i + 1] = c * s * (yy - xx) + (c * c - s * s) * xy
        residuals[2 * i], residuals[2 * i + 1] = wanted[i, 0] - shape[i, 0], wanted[i, 1] - shape[i, 1]
    weighted, gradient = np.empty(jacobian.shape), np.empty(n_unknowns)
    for row in range(n_unknowns):
        for i in range(n_points):
            x, y = jacobian[row, 2 * i], jacobian[row, 2 * i + 1]
            weighted[row, 2 * i] = own[2 * i] * x + cross[2 * i] * y
            weighted[row, 2 * i + 1] = own[2 * i + 1] * y + cross[2 * i + 1] * x
        total = 0.0
        for i in range(2 * n_points):
            total += weighted[row, i] * residuals[i]
        gradient[row] = total

    hessian = np.empty((n_unknowns, n_unknowns))
    for row in range(n_unknowns):
        for column in range(row + 1):
            total = 0.0
            for i in range(2 * n_points):
                total += weighted[row, i] * jacobian[column, i]
            hessian[row, column] = total
    for mode in range(len(modes)):
        stiffness = prior / max(variances[mode], 1e-30)
        hessian[4 + mode, 4 + mode] += stiffness
        gradient[4 + mode] -= stiffness * b[mode]
    solve_positive(hessian, gradient)

    for mode in range(len(modes)):
        limit = 3 * np.sqrt(variances[mode])
        b[mode] = min(max(b[mode] + gradient[4 + mode], -limit), limit)
    growth = complex(gradient[0], gradient[1])
    if not abs(growth) < _MAX_POSE_STEP:  # the shape must never collapse
        growth = 0j
    return apply_pose(generate(mean, modes, b), scale * (1 + growth), shift + scale * complex(gradient[2], gradient[3]))


@kernel
def solve_positive(matrix: OutFloats2, vector: OutFloats1) -> None:
    """Solve a small positive semi-definite system, given by its lower triangle, in place by Cholesky's method."""
    n = len(vector)
    for row in range(n):
        floor = _DAMPING * matrix[row, row] + 1e-300
        for column in range(row + 1):
            rest = matrix[row, column]
            for i in range(column):
                rest -= matrix[row, i] * matrix[column, i]
            if column < row:
                matrix[row, column] = rest / matrix[column, column]
            else:
                matrix[row, row] = np.sqrt(rest) if rest > floor else 1e150  # an undetermined unknown stays 0
        for i in range(row):
            vector[row] -= matrix[row, i] * vector[i]
        vector[row] /= matrix[row, row]
    for row in range(n - 1, -1, -1):
        vector[row] /= matrix[row, row]
        for i in range(row):
            vector[i] -= matrix[row, i] * vector[row]
