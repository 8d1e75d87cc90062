"""Stochastic gradient descent on float32 arrays, which it changes in place.

Give each array a rule, and call `step` with their gradients::

    optimizer = Optimizer([Muon(weights, 0.01, decay=0.1), Adam(biases, 0.01)], n_steps)
    optimizer.step([weights_gradient, biases_gradient])

Neither rule depends on the gradient's scale, so a loss may be a sum or a mean. Under both, `rate` is about the size
of an entry's step while the gradient is steady, and `decay` shrinks the array by `rate * decay` of itself each step.
"""

from collections.abc import Sequence

import numpy as np

from ..jit import OutSingles1, Singles, Singles1, kernel

_MOMENTUM = 0.9
_SQUARES_MOMENTUM = 0.99
_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)  # Jordan's quintic, which brings singular values to between 0.7 and 1.2
_NEWTON_SCHULZ_STEPS = 5
_ADAM_STEP_SIZE = 0.3  # of the rate: the root mean square of Adam's steps on noisy gradients, which Muon's are given


class Rule:
    """How one array follows its gradient."""

    def __init__(self, array: Singles, rate: float, *, decay: float = 0.0) -> None:
        if array.dtype != np.float32 or not array.flags.c_contiguous:
            raise ValueError("An array must be float32 and C-ordered to be changed in place.")
        self.array, self.rate, self.decay = array, rate, decay
        self.momentum = np.zeros_like(array)

    def update(self, gradient: Singles, pace: float) -> None:
        """Take one step, at `pace` times the rate."""
        raise NotImplementedError


class Adam(Rule):
    """Adam (Kingma and Ba 2015) with decoupled weight decay. The warm-up stands in for its bias correction."""

    def __init__(self, array: Singles, rate: float, *, decay: float = 0.0) -> None:
        super().__init__(array, rate, decay=decay)
        self.squares = np.zeros(array.size, np.float32)

    def update(self, gradient: Singles, pace: float) -> None:
        flat = gradient.reshape(self.array.shape).ravel()
        _adam(self.array.ravel(), flat, self.momentum.ravel(), self.squares, pace * self.rate, self.decay)


class Muon(Rule):
    """Orthogonalised Nesterov momentum (Jordan et al. 2024), for a matrix or a stack of them in the last two axes.

    For a convolution's filters, pass a view such as `filters.reshape(-1, n_outputs)`. Gradients are reshaped to match.
    """

    def update(self, gradient: Singles, pace: float) -> None:
        gradient, rate = gradient.reshape(self.array.shape), pace * self.rate
        self.momentum *= _MOMENTUM
        self.momentum += gradient
        size = _ADAM_STEP_SIZE * max(self.array.shape[-2:]) ** 0.5
        self.array *= 1 - rate * self.decay
        self.array -= orthogonalised(gradient + _MOMENTUM * self.momentum, rate * size)


class Optimizer:
    """Applies the rules at a pace that rises over `warm_up` steps and falls in a straight line to 0 at `n_steps`."""

    def __init__(self, rules: Sequence[Rule], n_steps: int, *, warm_up: int = 20) -> None:
        self.rules, self.n_steps, self.warm_up = rules, n_steps, warm_up
        self.steps_taken = 0

    def step(self, gradients: Sequence[Singles]) -> None:
        """Move each rule's array against its gradient."""
        pace = min((self.steps_taken + 1) / self.warm_up, 1) * max(1 - self.steps_taken / self.n_steps, 0)
        for rule, gradient in zip(self.rules, gradients, strict=True):
            rule.update(gradient, pace)
        self.steps_taken += 1


def orthogonalised(matrices: Singles, gain: float = 1.0) -> Singles:
    """Keep each matrix's singular vectors, and bring all but its faintest singular values near to `gain`.

    The Newton-Schulz steps work on the Gram matrix of the shorter side, so the longer side costs two products in all.
    """
    is_wide = matrices.shape[-2] < matrices.shape[-1]
    gram = matrices @ matrices.mT if is_wide else matrices.mT @ matrices
    bound = np.abs(gram).sum(axis=-1).max(axis=-1)[..., None, None] + np.float32(1e-30)  # of its eigenvalues
    gram /= bound
    identity, (a, b, c) = np.eye(gram.shape[-1], dtype=gram.dtype), _NEWTON_SCHULZ
    factor = product = a * identity + b * gram + c * (gram @ gram)
    for _ in range(_NEWTON_SCHULZ_STEPS - 1):
        gram = factor @ gram @ factor
        factor = a * identity + b * gram + c * (gram @ gram)
        product = product @ factor
    product *= gain / np.sqrt(bound)
    return product @ matrices if is_wide else matrices @ product


@kernel
def _adam(
    array: OutSingles1, gradient: Singles1, momentum: OutSingles1, squares: OutSingles1, rate: float, decay: float
) -> None:
    step, keep = np.float32(rate), np.float32(1 - rate * decay)
    for i in range(len(array)):
        momentum[i] += np.float32(1 - _MOMENTUM) * (gradient[i] - momentum[i])
        squares[i] += np.float32(1 - _SQUARES_MOMENTUM) * (gradient[i] * gradient[i] - squares[i])
        array[i] = keep * array[i] - step * momentum[i] / (np.sqrt(squares[i]) + np.float32(1e-8))
