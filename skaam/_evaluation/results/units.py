"""The result for faces that show any number of action units each."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np

from ..._core.jit import Floats, Ints
from ..scores import Estimate, bootstrap_test, estimate, roc_areas
from .base import Table, percent
from .classes import Classification


class UnitEvaluation(Classification):
    @property
    def predictions(self) -> Floats:
        """0 or 1 for each face and unit; NaN for a face that was set aside or not tested."""
        return np.array(self._in_order(self.trial.predicted, np.full(len(self.classes), np.nan)), dtype=float)

    @property
    def auc(self) -> dict[Any, float]:
        """Each unit's area under the ROC curve; NaN for one that all the faces show, or none."""
        return dict(zip(self.classes, self._areas[0, :-1].tolist(), strict=True))

    @property
    def mean_auc(self) -> float:
        """The mean of `auc`, in which a unit weighs its number of faces."""
        return float(self._areas[0, -1])

    @property
    def intervals(self) -> dict[Any, Estimate]:
        """`mean_auc` and each unit's area, as the value and the ends of its 95% confidence interval."""
        return dict(zip([*self.classes, "mean_auc"], map(estimate, self._areas.T), strict=True))

    @property
    def headline(self) -> Estimate:
        return self.intervals["mean_auc"]

    @property
    def headline_name(self) -> str:
        return "weighted mean AUC"

    def score_table(self) -> Table:
        table = [["Model", "Weighted mean AUC (95% CI)", "Mean F1", "Set aside"]]
        for result in self.each:
            figures = [_area(result.intervals["mean_auc"]), percent(result.mean_f1), str(result.n_set_aside)]
            table.append([result.trial.name, *figures])
        return [row if any(result.n_set_aside for result in self.each) else row[:3] for row in table]

    def unit_table(self) -> Table:
        columns = self.classes, self.counts, self.intervals.values(), self.recall, self.precision, self.f1
        rows = zip(*columns, strict=False)  # the mean's interval is left over
        lines = [[str(name), str(count), _area(area), *map(percent, shares)] for name, count, area, *shares in rows]
        return [["Unit", "Faces", "AUC (95% CI)", "recall", "precision", "F1"], *lines]

    def details(self) -> list[tuple[str, Table]]:
        return [("Area under the ROC curve (AUC) by unit", self.unit_table())]

    @cached_property
    def _areas(self) -> Floats:
        return self._areas_of(self.rows)

    def _areas_of(self, rows: Ints) -> Floats:
        assert self.study.target is not None
        scores = np.array([self.trial.scores[row] for row in rows])
        return roc_areas(self.study.target[rows], scores, self.study.subjects[rows])

    def _paired_test(self, other: Self) -> tuple[str, float]:
        rows = np.intersect1d(self.rows, other.rows)
        differences = other._areas_of(rows)[:, -1] - self._areas_of(rows)[:, -1]
        return f"{differences[0]:+.3f} in mean AUC", bootstrap_test(differences)

    def _extent(self) -> str:
        return f" with {len(self.classes)} action units"

    def _csv_columns(self) -> list[str]:
        return [f"{kind}_{name}" for kind in ("true", "predicted", "score") for name in self.classes]

    def _csv_rows(self, row: int) -> Iterable[Sequence[Any]]:
        assert self.study.target is not None
        missing = np.full(len(self.classes), np.nan)
        parts = self.study.target[row], self.trial.predicted.get(row, missing), self.trial.scores.get(row, missing)
        yield [value for part in parts for value in part.tolist()]


def _area(area: Estimate) -> str:
    return "–" if np.isnan(area.value) else f"{area.value:.3f} ({area.low:.3f}–{area.high:.3f})"
