"""Ridge regression, and its compiled application to one row."""

import numpy as np
from scipy.linalg import blas, cho_factor, cho_solve

from .jit import Singles, Singles1, Singles2, kernel


def fit_ridge(features: Singles, targets: np.ndarray, penalty: float) -> Singles:
    """Minimise the mean squared error plus `penalty` × the squared weights. `features` is centred in place.

    Each row of the result gives one target: its weights, and then its intercept.
    """
    n, d = features.shape
    feature_mean, target_mean = features.mean(axis=0, dtype=np.float64), targets.mean(axis=0)
    features -= feature_mean.astype(np.float32)
    centred = (targets - target_mean).astype(np.float32)
    gram = blas.ssyrk(1.0, features.T, trans=d > n)
    gram[np.diag_indices_from(gram)] += penalty * n
    factor = cho_factor(gram, overwrite_a=True, check_finite=False)
    if d > n:
        weights = features.T @ cho_solve(factor, centred, check_finite=False)
    else:
        weights = cho_solve(factor, features.T @ centred, check_finite=False)
    return np.ascontiguousarray(np.c_[weights.T, target_mean - feature_mean @ weights], dtype=np.float32)


@kernel
def apply_linear(weights: Singles2, features: Singles1) -> np.ndarray:
    """Apply what `fit_ridge` learned to one row of features."""
    out = np.empty(len(weights))
    for target in range(len(weights)):
        row, total = weights[target], np.float32(0)
        for i in range(len(features)):
            total += row[i] * features[i]
        out[target] = total + row[len(features)]
    return out
