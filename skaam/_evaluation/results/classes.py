"""The result for faces that have one class each."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
from sklearn.metrics import precision_recall_fscore_support

from ..._core.jit import Floats, Ints
from ..scores import Estimate, accuracy, mean_recall, sign_flip_test
from .base import Evaluation, Table, percent


class Classification(Evaluation):
    """What classes and action units share. Faces that were set aside do not count, except in `accuracy_of_all`."""

    @property
    def classes(self) -> list[Any]:
        return self.study.classes

    @cached_property
    def rows(self) -> Ints:
        """The faces that got an answer."""
        return np.array(sorted(self.trial.predicted), dtype=np.intp)

    @property
    def true(self) -> np.ndarray:
        assert self.study.target is not None
        return self.study.target[self.rows]

    @cached_property
    def predicted(self) -> np.ndarray:
        return np.array([self.trial.predicted[row] for row in self.rows])

    @property
    def scores(self) -> Floats:
        """The model's `decision_function`, or else its probabilities, for each face and class; NaN where none."""
        return np.array(self._in_order(self.trial.scores, np.full(len(self.classes), np.nan)))

    @property
    def accuracy(self) -> float:
        return float(np.mean(self.true == self.predicted))

    @property
    def accuracy_of_all(self) -> float:
        return float(self._rightness.mean())

    @property
    def mean_recall(self) -> float:
        return float(np.nanmean(self.recall))

    @property
    def precision(self) -> Floats:
        return self._by_class[0]

    @property
    def recall(self) -> Floats:
        return self._by_class[1]

    @property
    def f1(self) -> Floats:
        return self._by_class[2]

    @property
    def counts(self) -> Ints:
        """The number of faces of each class that got an answer."""
        return self._by_class[3].astype(np.intp)

    @property
    def mean_f1(self) -> float:
        return float(self.f1[self.counts > 0].mean())

    def _figure_of(self, chosen: np.ndarray) -> float:
        return float(self._rightness[chosen].mean())

    def _as_text(self, figure: float) -> str:
        return percent(figure)

    @cached_property
    def _by_class(self) -> tuple[np.ndarray, ...]:
        labels = np.arange(len(self.classes))
        if self.true.shape[1:] == (1,):  # scikit-learn takes a single column for two classes
            labels += 1
        true, predicted = (each.squeeze(1) if each.shape[1:] == (1,) else each for each in (self.true, self.predicted))
        return precision_recall_fscore_support(true, predicted, labels=labels, zero_division=np.nan)

    @cached_property
    def _rightness(self) -> Floats:
        """The share of right answers for each tested face, which is 0 if it was set aside."""
        shares = np.zeros(len(self.study.faces))
        shares[self.rows] = (self.true == self.predicted).reshape(len(self.rows), -1).mean(axis=1)
        return shares[self.study.tested]


class ClassEvaluation(Classification):
    @property
    def predictions(self) -> np.ndarray:
        """Each face's predicted class by name; `None` for one that was set aside or not tested."""
        names = {row: self.classes[number] for row, number in self.trial.predicted.items()}
        return np.array(self._in_order(names), dtype=object)

    @property
    def confusion(self) -> Ints:
        """The faces by true class (rows) and predicted class (columns)."""
        counts = np.zeros((len(self.classes),) * 2, np.intp)
        np.add.at(counts, (self.true, self.predicted), 1)
        return counts

    @cached_property
    def intervals(self) -> dict[str, Estimate]:
        """`accuracy` and `mean_recall`, each as its value and the ends of its 95% confidence interval."""
        answers = self.true, self.predicted, self.study.subjects[self.rows]
        return {"accuracy": accuracy(*answers), "mean_recall": mean_recall(*answers)}

    @property
    def headline(self) -> Estimate:
        return self.intervals["accuracy"]

    @property
    def headline_name(self) -> str:
        return "accuracy"

    def score_table(self) -> Table:
        table = [["Model", "Accuracy (95% CI)", "Mean recall (95% CI)", "Mean F1", "Set aside", "Accuracy of all"]]
        for result in self.each:
            figures = [*map(str, result.intervals.values()), percent(result.mean_f1)]
            table.append([result.trial.name, *figures, str(result.n_set_aside), percent(result.accuracy_of_all)])
        return [row if any(result.n_set_aside for result in self.each) else row[:4] for row in table]

    def confusion_table(self) -> Table:
        names = list(map(str, self.classes))
        rows = zip(names, self.confusion, self.recall, self.precision, self.f1, strict=True)
        lines = [[name, *map(str, counts), *map(percent, shares)] for name, counts, *shares in rows]
        return [["", *names, "recall", "precision", "F1"], *lines]

    def details(self) -> list[tuple[str, Table]]:
        return [("True class (rows) against predicted", self.confusion_table())]

    def _paired_test(self, other: Self) -> tuple[str, float]:
        differences = other._rightness - self._rightness
        p = sign_flip_test(differences, self.study.subjects[self.study.tested])
        return f"{100 * differences.mean():+.1f} points of accuracy", p

    def _extent(self) -> str:
        assert self.study.target is not None
        return f" in {len(set(self.study.target[self.study.tested]))} classes"

    def _csv_columns(self) -> list[str]:
        return ["true", "predicted", *(f"score_{name}" for name in self.classes)]

    def _csv_rows(self, row: int) -> Iterable[Sequence[Any]]:
        assert self.study.target is not None
        number = self.trial.predicted.get(row)
        answer = None if number is None else self.classes[number]
        yield [self.classes[self.study.target[row]], answer, *self.trial.scores.get(row, [None] * len(self.classes))]
