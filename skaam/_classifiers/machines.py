"""Linear support vector machines, one for each pair of classes, on features that are weighed by their relevance."""

from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.svm import SVC

from .._core.jit import Floats, Ints, Singles
from .calibration import N_FOLDS, best_temperature, testable_rows

_MOST_GRAM_ROWS = 12_000  # their products take 1.7 GB, with libsvm's copy in double precision
# No further fold is run once so many rows are scored. One number learned from n rows costs about 1 / 2n in log loss.
_ENOUGH_HELD_OUT, _ENOUGH_OF_A_CLASS = 150, 5


@dataclass(frozen=True)
class Machines:
    """Trains on any part of one table, which is centred and, like libsvm's own kernel, in single precision."""

    rows: Singles
    C: float
    class_weight: str | dict[int, float] | None
    weigh_features: bool

    def solve(self, targets: Ints, chosen: Ints) -> tuple[Singles, Floats]:
        """Give the weights and the intercept of each pair of the classes that the `chosen` rows have."""
        rows = self.rows[chosen]
        classes, targets = np.unique(targets[chosen], return_inverse=True)
        gains = _relevance(rows, targets) if self.weigh_features else np.float32(1)
        rows *= gains
        weights: Any = self.class_weight
        if isinstance(weights, dict):
            weights = {place: weights.get(target, 1.0) for place, target in enumerate(classes.tolist())}
        # With thousands of features, one product of all rows is far faster than libsvm's own.
        use_gram = len(rows) <= _MOST_GRAM_ROWS
        svc = SVC(C=self.C, kernel="precomputed" if use_gram else "linear", class_weight=weights)
        with config_context(skip_parameter_validation=True):
            svc.fit(rows @ rows.T if use_gram else rows, targets)
        duals = np.zeros((len(svc.intercept_), len(rows)), rows.dtype)
        for pair, (first, second) in enumerate(combinations(range(len(classes)), 2)):
            for own, line in ((first, second - 1), (second, first)):  # libsvm's layout
                members = targets[svc.support_] == own
                duals[pair, svc.support_[members]] = svc.dual_coef_[line, members]
        sign = -1 if len(classes) == 2 else 1  # scikit-learn turns a lone machine round
        return sign * (duals @ rows * gains), sign * svc.intercept_

    def temperature(self, targets: Ints, folds: Ints, whole: tuple[Singles, Floats]) -> float:
        """Learn it from held-out scores. The machines of the `whole` table score the rows that are in no fold."""
        scores = np.full((len(targets), targets.max() + 1), -np.inf)
        scored = folds < 0
        scores[scored] = class_scores(self.rows[scored] @ whole[0].T + whole[1], scores.shape[1])
        for fold in range(N_FOLDS):
            tested, chosen = testable_rows(targets, folds, fold), np.flatnonzero(folds != fold)
            counts = np.bincount(targets[scored & (folds >= 0)], minlength=scores.shape[1])
            if len(tested) and (counts.sum() < _ENOUGH_HELD_OUT or counts.min() < _ENOUGH_OF_A_CLASS):
                coef, intercept = self.solve(targets, chosen)
                classes = np.unique(targets[chosen])
                scores[np.ix_(tested, classes)] = class_scores(self.rows[tested] @ coef.T + intercept, len(classes))
                scored[tested] = True
        return best_temperature(scores[scored], targets[scored])


def class_scores(margins: Floats, n_classes: int) -> Floats:
    """Give each class the margin of its worst pair."""
    first, second = np.triu_indices(n_classes, 1)
    table = np.full((len(margins), n_classes, n_classes), np.inf)
    table[:, first, second], table[:, second, first] = margins, -margins
    return table.min(axis=2)


def _relevance(rows: Singles, targets: Ints) -> Singles:
    """Give each feature the spread of its class means over its whole spread, scaled to keep the total variance."""
    members = (targets == np.unique(targets)[:, None]).astype(rows.dtype)
    sums, squares = members @ rows, np.einsum("nd,nd->d", rows, rows) / len(rows)
    between = (sums / members.sum(axis=1, keepdims=True)).var(axis=0)
    total = squares - (sums.sum(axis=0) / len(rows)) ** 2
    varies = total > 1e-4 * squares  # less is the rounding of a feature that is constant in these rows
    if not between[varies].sum() > 0:
        return np.ones_like(total)
    ratios = np.divide(between, total, out=np.zeros_like(total), where=varies)
    return np.sqrt(ratios * (total[varies].sum() / between[varies].sum()))
