"""One level of the AAM search: Gauss–Newton steps on the cost rᵀΣ⁻¹r + τ bᵀΛ⁻¹b.

r = f − μ − M b is what the warped image's features f differ by from those that the model expects for the shape b.
Σ = U diag(λ) Uᵀ + σ² I is the appearance model, so the appearance parameters are minimised over in closed form.
A step has 4 + m numbers: growth and turn, shift in x and y, and the change in b.
"""

from typing import Annotated, NamedTuple, TypeAlias, TypedDict

import numpy as np
from numpy.typing import NDArray

from .. import lanes
from ..geometry.pdm import decompose, generate
from ..geometry.procrustes import apply_pose, as_complex, as_points
from ..image.sampling import Pyramid, clamp
from ..jit import Floats, Floats1, Floats2, Singles, Singles1, Singles2, inlined, kernel, reads
from ..learning.subspace import Subspace
from .template import Packed, Template, observe, pack

N_POSE = 4  # the numbers of a step that change the pose
MODE_UNIT = 1 / 32767  # the modes are most of a saved model, and of a step's time, so they are kept in 16 bits

_Shorts2: TypeAlias = Annotated[NDArray[np.int16], reads(np.int16, 2)]
_MAX_POSE_STEP = 0.4  # in object sizes, so that one step cannot collapse the shape
_MAX_DEVIATIONS = 4.0  # standard deviations along a shape mode
_STEP_LENGTH = 0.8  # J is an average over displacements, and too shallow for the small ones


class AppearanceLevel(TypedDict):
    """The appearance model at one resolution, and the steps that follow from it."""

    template: Template
    n_iterations: int
    mean: Singles  # μ, (d,)
    coupling: Singles  # M, (leading shape modes, d)
    modes: NDArray[np.int16]  # U, (modes, d), in MODE_UNIT
    shares: Floats  # λ / (λ + σ²): how much of the residual along each mode the model explains
    noise: float  # σ²
    stiffness: Floats  # τ / Λ, (m,)
    directions: Singles  # JᵀΣ⁻¹, (4 + m, d)
    inverse_hessian: Floats  # (JᵀΣ⁻¹J + τ Λ⁻¹)⁻¹


class Descent(NamedTuple):
    """The search at one level."""

    path: Floats  # (n, k, 2), from the start on
    costs: Floats  # (n,)
    appearance: Floats  # the last shape's appearance parameters


def step_motions(shape_model: Subspace) -> Floats:
    """Give how each number of a step moves the mean shape, `(4 + m, k, 2)`."""
    mean = as_complex(shape_model["mean"].reshape(-1, 2))
    similarity = as_points(np.array([mean, 1j * mean, np.ones_like(mean), np.full_like(mean, 1j)]))
    return np.r_[similarity, shape_model["modes"].reshape(-1, len(mean), 2)]


@kernel
def take_step(mean: Floats1, modes: Floats2, points: Floats2, step: Floats1) -> Floats:
    """Give the model's shape that lies one `step` from `points`."""
    scale, shift, b = decompose(mean, modes, points)
    for mode in range(len(b)):
        b[mode] += step[N_POSE + mode]
    growth, offset = complex(1 + step[0], step[1]), complex(step[2], step[3])
    return apply_pose(generate(mean, modes, b), scale * growth, shift + scale * offset)


@inlined
def _dot(rows: np.ndarray, row: int, vector: Singles) -> float:
    length, width = len(vector), lanes.WIDTH
    whole, first = length - length % (2 * width), row * length
    even = odd = lanes.splat(0)
    for i in range(0, whole, 2 * width):
        even += lanes.load(rows, first + i) * lanes.load(vector, i)
        odd += lanes.load(rows, first + i + width) * lanes.load(vector, i + width)
    total = lanes.total(even + odd)
    for i in range(whole, length):
        total += rows[row, i] * vector[i]
    return total


@kernel
def _residual(features: Singles1, mean: Singles1, coupling: Singles2, b: Floats1) -> Singles:
    residual = np.empty(len(mean), np.float32)
    for i in range(len(mean)):
        residual[i] = features[i] - mean[i]
    for mode in range(len(coupling)):
        amount = np.float32(b[mode])
        for i in range(len(mean)):
            residual[i] -= amount * coupling[mode, i]
    return residual


@kernel
def _explain(
    residual: Singles1, b: Floats1, modes: _Shorts2, shares: Floats1, noise: float, stiffness: Floats1
) -> tuple[float, Floats]:
    """Give the cost, and the appearance parameters that make it least."""
    squares = prior = 0.0
    for i in range(len(residual)):
        squares += residual[i] ** 2
    parameters = np.empty(len(modes))
    for mode in range(len(modes)):
        along = _dot(modes, mode, residual) * MODE_UNIT
        parameters[mode] = shares[mode] * along
        squares -= parameters[mode] * along
    for mode in range(len(b)):
        prior += stiffness[mode] * b[mode] ** 2
    return squares / noise + prior, parameters


@kernel
def _step(
    residual: Singles1,
    b: Floats1,
    stiffness: Floats1,
    directions: Singles2,
    inverse_hessian: Floats2,
    variances: Floats1,
) -> Floats:
    """Solve for the step, and keep it within what a plausible object can be."""
    gradient, step = np.empty(len(directions)), np.empty(len(directions))
    for row in range(len(directions)):
        gradient[row] = _dot(directions, row, residual)
    for mode in range(len(b)):
        gradient[N_POSE + mode] += stiffness[mode] * b[mode]
    for row in range(len(step)):
        total = 0.0
        for column in range(len(step)):
            total -= inverse_hessian[row, column] * gradient[column] * _STEP_LENGTH
        if row < N_POSE:
            step[row] = clamp(total, -_MAX_POSE_STEP, _MAX_POSE_STEP)
        else:
            limit, now = _MAX_DEVIATIONS * np.sqrt(variances[row - N_POSE]), b[row - N_POSE]
            step[row] = clamp(now + total, -limit, limit) - now
    return step


@kernel
def _descend(
    pyramid: Pyramid,
    start: Floats2,
    shape_mean: Floats1,
    shape_modes: Floats2,
    variances: Floats1,
    template: Packed,
    n_iterations: int,
    mean: Singles1,
    coupling: Singles2,
    modes: _Shorts2,
    shares: Floats1,
    noise: float,
    stiffness: Floats1,
    directions: Singles2,
    inverse_hessian: Floats2,
) -> tuple[Floats, Floats, Floats]:
    path, costs = np.empty((n_iterations + 1, len(start), 2)), np.empty(n_iterations + 1)
    points, kept, count = start.copy(), np.empty(0), 0
    while True:
        b = decompose(shape_mean, shape_modes, points)[2]
        residual = _residual(observe(pyramid, template, points), mean, coupling, b)
        cost, appearance = _explain(residual, b, modes, shares, noise, stiffness)
        if count and not cost < costs[count - 1]:
            break
        for i in range(len(points)):
            path[count, i, 0], path[count, i, 1] = points[i, 0], points[i, 1]
        costs[count], kept = cost, appearance
        count += 1
        if count > n_iterations:
            break
        step = _step(residual, b, stiffness, directions, inverse_hessian, variances)
        points = take_step(shape_mean, shape_modes, points, step)
    return path[:count], costs[:count], kept


def descend(level: AppearanceLevel, shape_model: Subspace, pyramid: Pyramid, start: Floats) -> Descent:
    """Step from `start` while the cost falls."""
    return Descent(*_descend(
        pyramid, start, shape_model["mean"], shape_model["modes"], shape_model["variances"], pack(level["template"]),
        level["n_iterations"], level["mean"], level["coupling"], level["modes"], level["shares"], level["noise"],
        level["stiffness"], level["directions"], level["inverse_hessian"],
    ))  # fmt: skip
