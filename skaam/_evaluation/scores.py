"""Accuracy and mean recall, with confidence intervals that allow for several photos of one person."""

from typing import NamedTuple

import numpy as np
from scipy.stats import binomtest

from .._core.jit import Floats, Ints

_N_RESAMPLES = 2000


class Estimate(NamedTuple):
    """A share, and its 95% confidence interval."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.1%} ({100 * self.low:.1f}–{100 * self.high:.1f})"


def accuracy(true: Ints, predicted: Ints, subjects: np.ndarray) -> Estimate:
    return _mean_of_shares(true == predicted, np.zeros_like(true), subjects)


def mean_recall(true: Ints, predicted: Ints, subjects: np.ndarray) -> Estimate:
    return _mean_of_shares(true == predicted, true, subjects)


def _mean_of_shares(right: np.ndarray, classes: Ints, subjects: np.ndarray) -> Estimate:
    """Average the classes' shares of right answers.

    The interval spans a bootstrap over subjects and Wilson's interval. The bootstrap alone would claim certainty
    when there is no error, and Wilson's alone would take one person's photos as independent.
    """
    cells = tuple(np.unique(keys, return_inverse=True)[1] for keys in (subjects, classes))
    hits, counts = np.zeros((2, cells[0].max() + 1, cells[1].max() + 1))
    np.add.at(hits, cells, right)
    np.add.at(counts, cells, 1)

    def share(rows: Ints) -> Floats:
        totals = counts[rows].sum(axis=0)
        return np.mean(hits[rows].sum(axis=0)[totals > 0] / totals[totals > 0])

    rng, value = np.random.default_rng(0), float(share(np.arange(len(counts))))
    resampled = [share(rng.integers(len(counts), size=len(counts))) for _ in range(_N_RESAMPLES)]
    low, high = np.percentile(resampled, [2.5, 97.5])
    n_effective = round(counts.shape[1] ** 2 / (1 / counts.sum(axis=0)).sum())
    wilson = binomtest(round(value * n_effective), n_effective).proportion_ci(method="wilson")
    return Estimate(value, float(min(low, wilson.low)), float(max(high, wilson.high)))
