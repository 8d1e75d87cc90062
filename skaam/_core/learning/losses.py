"""What a network can minimise. A loss takes the outputs for some rows, and gives its sum and its gradient."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..jit import Ints, Singles


class Loss(NamedTuple):
    n_outputs: int
    evaluate: Callable[[Singles, Ints], tuple[float, Singles]]


def distance_loss(targets: np.ndarray, weights: np.ndarray, smoothing: float) -> Loss:
    """The distances to `(n, k, d)` targets, weighted by `(n, k)`. Within `smoothing` of 0 they are rounded off.

    With d = 1 this is a robust regression. A target with weight 0 is ignored, but must be finite.
    """
    wanted, counted = targets.astype(np.float32), weights[..., None].astype(np.float32)

    def evaluate(outputs: Singles, rows: Ints) -> tuple[float, Singles]:
        misses = outputs.reshape(len(rows), *wanted.shape[1:]) - wanted[rows]
        distances = np.sqrt(sum(misses[..., axis, None] ** 2 for axis in range(wanted.shape[2])) + smoothing**2)
        shares = counted[rows]
        return float(np.vdot(shares, distances)), (misses * (shares / distances)).reshape(outputs.shape)

    return Loss(wanted[0].size, evaluate)


def cross_entropy(targets: np.ndarray, weights: np.ndarray) -> Loss:
    """The cross-entropy from `(n, k, classes)` probabilities to the softmax of the outputs, weighted by `(n, k)`.

    Each of the k questions has a softmax of its own.
    """
    wanted, counted = targets.astype(np.float32), weights[..., None].astype(np.float32)

    def evaluate(outputs: Singles, rows: Ints) -> tuple[float, Singles]:
        scores = outputs.reshape(len(rows), *wanted.shape[1:])
        scores = scores - scores.max(axis=2, keepdims=True)
        logs = scores - np.log(np.exp(scores).sum(axis=2, keepdims=True))
        truth, shares = wanted[rows], counted[rows]
        return -float(np.vdot(shares * truth, logs)), (shares * (np.exp(logs) - truth)).reshape(outputs.shape)

    return Loss(wanted[0].size, evaluate)
