"""The one PCA, for shapes, textures and appearance."""

from typing import Any, TypedDict

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import eigh

_FEW_MODES = 0.25  # up to this share of the eigenvectors, finding only those is quicker than finding all
_CACHED_BYTES = 2**18  # of modes, which stay in the processor's cache while all the rows go by


class Subspace(TypedDict):
    """x = mean + bᵀ modes. A plain dict, so that a saved model names no private class."""

    mean: NDArray[Any]  # (d,)
    modes: NDArray[Any]  # (m, d), orthonormal rows
    variances: NDArray[Any]  # (m,)
    total_variance: float  # over all modes, kept or not


def fit_subspace(rows: NDArray[Any], f_v: float, max_modes: int | None = None) -> Subspace:
    """Keep the fewest modes that hold the fraction `f_v` of the variance of `(n, d)` rows, in their precision.

    Memory grows with the square of the smaller of n and d only. Rows that do not vary give one mode of variance 0.
    """
    n, d = rows.shape
    mean = rows.mean(axis=0, dtype=np.float64).astype(rows.dtype)
    centred = rows - mean
    products = centred.T @ centred if d <= n else centred @ centred.T
    total, size = float(products.trace(dtype=np.float64)), len(products)
    is_few = max_modes is not None and max_modes < _FEW_MODES * size
    solver: dict[str, Any] = {"subset_by_index": (size - (max_modes or 0), size - 1)} if is_few else {"driver": "evd"}
    squares, vectors = eigh(products, overwrite_a=True, **solver)
    squares, vectors = np.maximum(squares[::-1], 0).astype(np.float64), vectors[:, ::-1]
    total = total if is_few else float(squares.sum())
    precision = np.finfo(rows.dtype).eps
    rounding = max(squares[0] * precision * np.sqrt(max(n, d)), n * (precision * 100) ** 2 * float(mean @ mean))
    rank = int((squares > rounding).sum())
    if rank == 0:
        return Subspace(mean=mean, modes=np.eye(1, d, dtype=rows.dtype), variances=np.zeros(1), total_variance=0.0)
    needed = rank if f_v == 1 else int(np.searchsorted(np.cumsum(squares), f_v * total)) + 1
    n_modes = min(needed, rank, max_modes or rank)
    modes = np.ascontiguousarray(vectors[:, :n_modes].T)
    if d > n:
        modes = modes @ centred
        modes /= np.linalg.norm(modes, axis=1, keepdims=True)
    modes *= np.sign(modes[np.arange(n_modes), np.abs(modes).argmax(axis=1)])[:, None]  # LAPACK's signs are arbitrary
    return Subspace(mean=mean, modes=modes, variances=squares[:n_modes] / (n - 1), total_variance=total / (n - 1))


def project(subspace: Subspace, rows: NDArray[Any]) -> NDArray[Any]:
    """b = P (x − mean), row by row, so that rounding does not depend on the other rows."""
    centred, modes = (rows - subspace["mean"])[..., None, :], subspace["modes"]
    at_once = max(_CACHED_BYTES // modes[0].nbytes, 1)
    parts = [np.matmul(centred, modes[first : first + at_once].T) for first in range(0, len(modes), at_once)]
    return np.concatenate(parts, axis=-1)[..., 0, :]


def reconstruct(subspace: Subspace, b: NDArray[Any]) -> NDArray[Any]:
    """x = mean + Pᵀ b."""
    return subspace["mean"] + b @ subspace["modes"]


def residual_variance(subspace: Subspace) -> float:
    """The variance that the kept modes leave unexplained, for one coordinate."""
    return max(subspace["total_variance"] - float(subspace["variances"].sum()), 0.0) / len(subspace["mean"])


def clip_to_plausible(b: NDArray[Any], variances: NDArray[Any], n_std: float = 3.0) -> NDArray[Any]:
    """Keep each parameter within `n_std` standard deviations of zero."""
    bound = n_std * np.sqrt(variances)
    return np.clip(b, -bound, bound)


def fill_missing(subspace: Subspace, rows: NDArray[Any]) -> NDArray[Any]:
    """Replace each NaN by its most probable value, given the rest of its row. Whole `rows` come back as they are."""
    holed = np.flatnonzero(np.isnan(rows.sum(axis=1)))
    filled = rows.copy() if len(holed) else rows
    loadings = subspace["modes"] * np.sqrt(subspace["variances"])[:, None]
    noise = max(residual_variance(subspace), 1e-6 * subspace["total_variance"] / rows.shape[1], 1e-30)
    for index in holed:
        known = ~np.isnan(rows[index])
        seen = loadings[:, known]
        b = np.linalg.solve(seen @ seen.T + noise * np.eye(len(seen)), seen @ (rows[index] - subspace["mean"])[known])
        filled[index, ~known] = (subspace["mean"] + b @ loadings)[~known]
    return filled
