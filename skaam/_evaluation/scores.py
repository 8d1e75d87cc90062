"""Scores with confidence intervals, and paired tests, that allow for several photos of one person."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.stats import binomtest, permutation_test

from .._core.jit import Floats, Ints

_N_RESAMPLES = 2000
_N_PERMUTATIONS = 9999
_BATCH = 200  # resamples in memory at a time


class Estimate(NamedTuple):
    """A figure, and its 95% confidence interval. It prints as a share."""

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
    members = classes[:, None] == np.unique(classes)
    hits, counts = _sums_by_subject(members * right[:, None], subjects), _sums_by_subject(members, subjects)

    def share(draws: Floats) -> Floats:
        return np.nanmean(_ratio(draws @ hits, draws @ counts), axis=1)

    value, low, high = estimate(bootstrap(share, len(counts)))
    n_effective = round(counts.shape[1] ** 2 / (1 / counts.sum(axis=0)).sum())
    wilson = binomtest(round(value * n_effective), n_effective).proportion_ci(method="wilson")
    return Estimate(value, float(min(low, wilson.low)), float(max(high, wilson.high)))


def mean_of(values: Floats, subjects: np.ndarray) -> Estimate:
    totals, counts = _sums_by_subject(np.c_[values, np.ones(len(values))], subjects).T
    return estimate(bootstrap(lambda draws: draws @ totals / (draws @ counts), len(counts)))


def roc_areas(true: np.ndarray, scores: Floats, subjects: np.ndarray) -> Floats:
    """Give the bootstrap of each unit's area under the ROC curve, and in a last column of their weighted mean.

    A unit weighs its number of positive faces. One with no positive or no negative face has an area of NaN.
    """
    people = np.unique(subjects, return_inverse=True)[1]

    def areas(draws: Floats) -> Floats:
        table, weights = np.empty((2, len(draws), true.shape[1]))
        for unit, (present, score) in enumerate(zip(true.T, scores.T, strict=True)):
            order = np.argsort(score)
            ties, drawn = np.unique(score[order], return_index=True)[1], draws[:, people[order]]
            positives = np.add.reduceat(drawn * present[order], ties, axis=1)
            negatives = np.add.reduceat(drawn, ties, axis=1) - positives
            wins = (positives * (negatives.cumsum(axis=1) - negatives / 2)).sum(axis=1)
            table[:, unit] = _ratio(wins, positives.sum(axis=1) * negatives.sum(axis=1))
            weights[:, unit] = positives.sum(axis=1) * np.isfinite(table[:, unit])
        return np.c_[table, _ratio(np.nansum(table * weights, axis=1), weights.sum(axis=1))]

    return bootstrap(areas, people.max() + 1)


def bootstrap(statistic: Callable[[Floats], Floats], n_subjects: int) -> Floats:
    """Give a statistic of the subjects as they are, and then of each resample. It takes `(n, subjects)` counts."""

    def draws() -> Iterator[Floats]:
        yield np.ones((1, n_subjects))
        rng = np.random.default_rng(0)
        for _ in range(_N_RESAMPLES // _BATCH):
            yield rng.multinomial(n_subjects, np.full(n_subjects, 1 / n_subjects), _BATCH).astype(float)

    return np.concatenate([statistic(batch) for batch in draws()])


def estimate(resampled: Floats) -> Estimate:
    """Sum up what `bootstrap` gives."""
    known = resampled[~np.isnan(resampled)]
    return Estimate(float(resampled[0]), *(np.percentile(known, [2.5, 97.5]).tolist() if len(known) else [np.nan] * 2))


def sign_flip_test(differences: Floats, subjects: np.ndarray) -> float:
    """Give the two-sided p-value of two models' differences, by swapping the models within each subject at random.

    With one right-or-wrong answer a subject, it is McNemar's exact test.
    """
    totals = _sums_by_subject(differences[:, None], subjects)[:, 0]
    totals = totals[totals != 0]
    if len(totals) < 2:
        return 1.0
    settings = {"permutation_type": "samples", "n_resamples": _N_PERMUTATIONS, "batch": _BATCH}
    return float(permutation_test([totals], np.sum, random_state=np.random.default_rng(0), **settings).pvalue)


def bootstrap_test(differences: Floats) -> float:
    """Give the two-sided p-value of a difference from its `bootstrap`."""
    resampled = differences[1:][~np.isnan(differences[1:])]
    return min(1.0, 2 * (min(np.sum(resampled <= 0), np.sum(resampled >= 0)) + 1) / (len(resampled) + 1))


def holm(p_values: list[float]) -> Floats:
    """Correct p-values for their number."""
    order, corrected = np.argsort(p_values), np.empty(len(p_values))
    corrected[order] = np.maximum.accumulate(np.sort(p_values) * np.arange(len(order), 0, -1))
    return np.minimum(corrected, 1)


def _sums_by_subject(columns: np.ndarray, subjects: np.ndarray) -> Floats:
    people = np.unique(subjects, return_inverse=True)[1]
    return np.transpose([np.bincount(people, column) for column in columns.T])


def _ratio(parts: Floats, wholes: Floats) -> Floats:
    return np.divide(parts, wholes, out=np.full(parts.shape, np.nan), where=wholes > 0)
