"""The affine-invariant geometry of symmetric positive definite matrices, on stacks `(…, d, d)` that broadcast.

`packed_distances` is the same distance for many matrices at once, in single precision and without eigenvalues.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from .. import lanes
from ..jit import Floats, Singles, Singles2, inlined, kernel

_MAX_STEPS = 100
_LEAST_DISTANCE = 1e-9
_SMALLEST = np.finfo(np.float64).tiny

# ln² λ = 2 ∫ u [t/(1 + t) − t/(λ + t)] du with t = eᵘ. The trapezoid rule makes that a rational function of λ.
_NODE_SPACING = 1.5
_NODES = _NODE_SPACING * np.arange(-14, 15)
_QUADRATURE = np.c_[1 / (1 + np.exp(_NODES)), 1 / (1 + np.exp(-_NODES)), 2 * _NODE_SPACING * _NODES].astype(np.float32)


def whitener(matrices: Floats) -> Floats:
    """Give the inverse Cholesky factor W, so that W C Wᵀ = I."""
    return np.tril(np.linalg.inv(np.linalg.cholesky(matrices)))


def distance(a: Floats, b: Floats) -> Floats:
    """ρ(A, B) = √Σ ln² λᵢ, over the generalised eigenvalues."""
    # They are squared singular values, which keep twice the digits when a matrix is nearly singular.
    roots = np.linalg.svd(whitener(a) @ np.linalg.cholesky(b), compute_uv=False)
    return 2 * np.linalg.norm(np.log(roots), axis=-1)


def log_map(base: Floats, matrices: Floats) -> Floats:
    """Give the symmetric matrices that point from `base` to `matrices`, in the tangent space at `base`."""
    return _through_identity(base, matrices, _log)


def exp_map(base: Floats, tangents: Floats) -> Floats:
    """Follow the geodesics that leave `base` along `tangents`. It undoes `log_map`."""
    return _through_identity(base, tangents, np.exp)


def karcher_mean(matrices: Floats, weights: Floats | None = None, tolerance: float = 1e-8) -> Floats:
    """Minimise Σ wᵢ ρ²(mean, Cᵢ) over the first axis of `(n, …, d, d)` matrices. `weights` is `(n, …)`."""
    weights = np.ones(matrices.shape[:-2]) if weights is None else weights
    shares = (weights / weights.sum(axis=0))[..., None, None]
    # The midpoint of the arithmetic and harmonic means is exact for two matrices, and close for more.
    arithmetic, harmonic = (shares * matrices).sum(axis=0), np.linalg.inv((shares * np.linalg.inv(matrices)).sum(0))
    mean = _through_identity(arithmetic, harmonic, lambda values: np.exp(_log(values) / 2))
    for _ in range(_MAX_STEPS):
        values, vectors = np.linalg.eigh(_congruent(whitener(mean), matrices))
        logs = _log(values)
        gradient = (shares * _composed(logs, vectors)).sum(axis=0)
        # A full step diverges on widely spread matrices; x coth x bounds each one's curvature.
        spread = np.maximum(np.ptp(logs, axis=-1), _LEAST_DISTANCE)[..., None, None] / 2
        step = 2 / (1 + (shares * spread / np.tanh(spread)).sum(axis=0))
        mean = _congruent(np.linalg.cholesky(mean), _mapped(step * gradient, np.exp))
        if np.linalg.norm(gradient, axis=(-2, -1)).max() < tolerance:
            break
    return mean


def weighted_mean(matrices: Floats, current: Floats) -> Floats:
    """Average `(n, …, d, d)` matrices in the tangent space at `current`, each weighing 1/ρ, so outliers count less."""
    values, vectors = np.linalg.eigh(_congruent(whitener(current), matrices))
    logs = _log(values)
    shares = inverse_distance_shares(np.linalg.norm(logs, axis=-1))
    tangent = _composed(shares[..., None] * logs, vectors).sum(axis=0)
    return _congruent(np.linalg.cholesky(current), _mapped(tangent, np.exp))


def inverse_distance_shares(distances: Floats) -> Floats:
    """Give weights in proportion to 1/ρ that sum to 1 over the first axis."""
    weights = 1 / np.maximum(distances, _LEAST_DISTANCE)
    return weights / weights.sum(axis=0)


def _log(values: Floats) -> Floats:
    """Rounding can push an eigenvalue of a nearly singular matrix below zero."""
    return np.log(np.maximum(values, 1e-17 * values[..., -1:] + _SMALLEST))


def _congruent(transform: np.ndarray, matrices: Floats) -> Floats:
    return transform @ matrices @ transform.mT


def _composed(values: Floats, vectors: Floats) -> Floats:
    return (vectors * values[..., None, :]) @ vectors.mT


def _mapped(matrices: Floats, function: Callable[[Floats], Floats]) -> Floats:
    values, vectors = np.linalg.eigh(matrices)
    return _composed(function(values), vectors)


def _through_identity(base: Floats, matrices: Floats, function: Callable[[Floats], Floats]) -> Floats:
    """Apply a matrix function in the coordinates in which `base` is the identity."""
    return _congruent(np.linalg.cholesky(base), _mapped(_congruent(whitener(base), matrices), function))


def unpack(packed: np.ndarray) -> Floats:
    """Turn lower triangles, stored row by row on the last axis, into symmetric matrices."""
    rows, columns = np.indices((int(np.sqrt(2 * packed.shape[-1])),) * 2)
    high, low = np.maximum(rows, columns), np.minimum(rows, columns)
    return packed[..., high * (high + 1) // 2 + low].astype(np.float64)


@inlined
def packed_index(row: int, column: int) -> int:
    """The place of a symmetric matrix's entry in its packed lower triangle."""
    return max(row, column) * (max(row, column) + 1) // 2 + min(row, column)


@kernel
def packed_distances(model_whitener: Singles2, packed: Singles2) -> Singles:
    """Give ρ from a model to each column of `packed`. Their number must be a multiple of eight."""
    d, n = len(model_whitener), packed.shape[1]
    distances = np.empty(n, np.float32)
    half, matrix = np.empty((d, d, lanes.WIDTH), np.float32), np.empty((d, d, lanes.WIDTH), np.float32)
    for first in range(0, n, lanes.WIDTH):
        for row in range(d):
            for column in range(row + 1):
                total = lanes.splat(0)
                for i in range(row + 1):
                    total += lanes.load(packed, packed_index(i, column) * n + first) * model_whitener[row, i]
                _set(half, row, column, total)
                total = lanes.splat(0)
                for i in range(column + 1):
                    total += _get(half, row, i) * model_whitener[column, i]
                _set(matrix, row, column, total)
        _tridiagonalise(matrix)
        lanes.store(distances, first, lanes.sqrt(lanes.maximum(_squared_logs(matrix), 0)))
    return distances


@inlined
def _get(matrix: Singles, row: int, column: int) -> Any:
    return lanes.load(matrix, (max(row, column) * len(matrix) + min(row, column)) * lanes.WIDTH)


@inlined
def _set(matrix: Singles, row: int, column: int, values: Any) -> None:
    lanes.store(matrix, (max(row, column) * len(matrix) + min(row, column)) * lanes.WIDTH, values)


@inlined
def _tridiagonalise(matrix: Singles) -> None:
    """Zero all below the subdiagonal with Givens rotations, which need no branch."""
    d = len(matrix)
    for column in range(d - 2):
        p = column + 1
        for q in range(p + 1, d):
            kept, removed = _get(matrix, p, column) + 1e-15, _get(matrix, q, column)
            length = lanes.sqrt(kept * kept + removed * removed)
            c, s = kept / length, removed / length
            _set(matrix, p, column, length)
            for i in range(p + 1, d):
                if i != q:
                    x, y = _get(matrix, i, p), _get(matrix, i, q)
                    _set(matrix, i, p, c * x + s * y)
                    _set(matrix, i, q, c * y - s * x)
            pp, pq, qq = _get(matrix, p, p), _get(matrix, q, p), _get(matrix, q, q)
            _set(matrix, p, p, c * c * pp + 2 * c * s * pq + s * s * qq)
            _set(matrix, q, q, s * s * pp - 2 * c * s * pq + c * c * qq)
            _set(matrix, q, p, c * s * (qq - pp) + (c * c - s * s) * pq)


@inlined
def _squared_logs(matrix: Singles) -> Any:
    """Σ ln² λ of a tridiagonal T. Each node needs Σ β/(αλ + β), which is β f′/f for f(β) = det(αT + βI)."""
    d, total = len(matrix), lanes.splat(0)
    for node in range(len(_QUADRATURE)):
        alpha, beta, weight = _QUADRATURE[node, 0], _QUADRATURE[node, 1], _QUADRATURE[node, 2]
        before, minor = lanes.splat(1), _get(matrix, 0, 0) * alpha + beta
        slope_before, slope = lanes.splat(0), lanes.splat(1)
        for i in range(1, d):
            diagonal, beside = _get(matrix, i, i) * alpha + beta, _get(matrix, i, i - 1) * alpha
            slope_before, slope = slope, diagonal * slope + minor - beside * beside * slope_before
            before, minor = minor, diagonal * minor - beside * beside * before
        total += (d - slope / minor) * (beta * weight)
    return total
