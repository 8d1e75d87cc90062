"""Temperature scaling (Guo et al., 2017), and the inner folds that it learns from."""

from collections.abc import Hashable, Iterable

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

from .._core.jit import Floats, Ints

N_FOLDS = 5
_LOG_TEMPERATURES = (-7.0, 7.0)


def inner_folds(targets: Ints, groups: Iterable[Hashable] | None = None) -> Ints:
    """Give each row a fold from 0 to 4, or −1 if it is never held out. All the rows of a subject share their fold.

    `targets` number the classes from 0. In `groups`, `None` and NaN stand for a subject that is not known.
    """
    folds = _folds_of_neighbours(targets)
    if groups is None:
        return folds
    subjects = subject_numbers(groups)
    known = subjects >= 0
    if not known.any():
        return folds
    # Dealing the subjects in the order of their rarest class spreads each small class over all the folds.
    rarity = np.argsort(np.argsort(np.bincount(targets), kind="stable"))
    rarest = np.full(subjects.max() + 1, len(rarity))
    np.minimum.at(rarest, subjects[known], rarity[targets[known]])
    dealt = np.argsort(np.argsort(rarest, kind="stable")) % N_FOLDS
    by_subject = np.where(known, dealt[subjects], folds)
    # With one subject, or one a class, no fold by subject could be tested.
    return by_subject if any(len(testable_rows(targets, by_subject, fold)) for fold in range(N_FOLDS)) else folds


def subject_numbers(groups: Iterable[Hashable]) -> Ints:
    """Number the subjects from 0, with −1 for one that is not known."""
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(group, len(numbers)) if _is_known(group) else -1 for group in groups])


def testable_rows(targets: Ints, folds: Ints, fold: int) -> Ints:
    """Give the rows of a fold whose class the other folds can teach."""
    taught = np.unique(targets[folds != fold])
    return np.flatnonzero((folds == fold) & np.isin(targets, taught) & (len(taught) > 1))


def _is_known(group: Hashable) -> bool:
    try:
        return group is not None and bool(group == group)
    except TypeError:  # pandas.NA
        return False


def _folds_of_neighbours(targets: Ints) -> Ints:
    """Cut each class into runs, since neighbouring rows often show one person. A class of one is never held out."""
    folds = np.full(len(targets), -1)
    for target in np.flatnonzero(np.bincount(targets) > 1):
        members = np.flatnonzero(targets == target)
        folds[members] = np.arange(len(members)) * N_FOLDS // len(members)
    return folds


def best_temperature(scores: Floats, targets: Ints) -> float:
    """Minimise the log loss of `(n, n_classes)` scores, in which −∞ marks a class that the row's model did not know.

    As in Platt's method the labels are softened, so that no data set gives certainty.
    """
    n_rows, n_classes = scores.shape
    doubt, possible = 1 / (n_rows + 2), scores > -np.inf
    wanted = np.where(np.arange(n_classes) == targets[:, None], 1 - doubt, doubt / (n_classes - 1))[possible]

    def loss(log_temperature: float) -> float:
        return -(wanted * log_softmax(scores / np.exp(log_temperature), axis=1)[possible]).sum()

    return float(np.exp(minimize_scalar(loss, bounds=_LOG_TEMPERATURES, options={"xatol": 1e-3}).x))
