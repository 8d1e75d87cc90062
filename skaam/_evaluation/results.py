"""What a cross-validation found, and its summary as text."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.metrics import confusion_matrix
from sklearn.utils import Bunch

from .._analysis.text import aligned
from .._core.jit import Floats, Ints
from .._faces import FittedFace
from .data import Fault
from .scores import Estimate, accuracy, mean_recall

NO_SUBJECTS = (
    "No subjects are known, so one person may be in both training and test folds, and the figures may be inflated. "
    "Name the subjects in a CSV file of file, label and subject, or with --subject-pattern."
)


@dataclass(frozen=True)
class Result:
    """One fitter and feature set. Each face's entries come from the fold that tested it."""

    fitter: str
    features: str
    found: list[FittedFace | None]
    margins: Floats  # (n, classes), as `CalibratedSVC` scores them; NaN for a face that was set aside
    faults: list[Fault]

    @property
    def name(self) -> str:
        return f"{self.fitter}, {self.features}"

    @property
    def rows(self) -> Ints:
        """The faces that got a class."""
        return np.flatnonzero(~np.isnan(self.margins[:, 0]))

    @property
    def faces(self) -> dict[int, FittedFace]:
        """What was found of those faces, by row."""
        return {row: face for row in self.rows.tolist() if (face := self.found[row])}

    @property
    def predicted(self) -> Ints:
        return self.margins[self.rows].argmax(axis=1)


@dataclass(frozen=True)
class Evaluation:
    dataset: Bunch
    protocol: str
    tuned: bool
    results: list[Result]

    @property
    def faults(self) -> list[Fault]:
        return list(dict.fromkeys(fault for result in self.results for fault in result.faults))

    def scores(self, result: Result) -> tuple[Estimate, Estimate]:
        """Give the accuracy and the mean recall of the faces that got a class."""
        subjects = result.rows if self.dataset.groups is None else self.dataset.groups[result.rows]
        answers = self.dataset.target[result.rows], result.predicted, subjects
        return accuracy(*answers), mean_recall(*answers)

    def confusion(self, result: Result) -> Ints:
        """Count the faces by true class (rows) and predicted class (columns)."""
        classes = np.arange(len(self.dataset.target_names))
        return confusion_matrix(self.dataset.target[result.rows], result.predicted, labels=classes)

    def description(self) -> str:
        data = self.dataset
        subjects = "" if data.groups is None else f" of {len(set(data.groups)):,} subjects"
        tuning = ", with C tuned inside each fold" if self.tuned else ""
        return f"{len(data.data):,} faces{subjects} in {len(data.target_names)} classes; {self.protocol}{tuning}"

    def score_table(self) -> list[Sequence[str]]:
        """Give a header and a row a result. Where faces were set aside, it also counts them as wrong."""
        table = [["Fitter", "Features", "Accuracy (95% CI)", "Mean recall (95% CI)", "Set aside", "Accuracy of all"]]
        for result in self.results:
            of_all = np.trace(self.confusion(result)) / len(self.dataset.data)
            scores = map(str, self.scores(result))
            table.append([result.fitter, result.features, *scores, str(len(result.faults)), f"{of_all:.1%}"])
        return [row if self.faults else row[:4] for row in table]

    def confusion_table(self, result: Result) -> list[Sequence[str]]:
        names = self.dataset.target_names
        table: list[Sequence[str]] = [["", *names, "recall"]]
        for number, (name, counts) in enumerate(zip(names, self.confusion(result), strict=True)):
            table.append([name, *map(str, counts), f"{counts[number] / counts.sum():.1%}" if counts.any() else "–"])
        return table

    def __str__(self) -> str:
        parts = [self.description(), aligned(self.score_table(), n_left=2)]
        for result in self.results:
            parts.append(f"True class (rows) against predicted: {result.name}\n{aligned(self.confusion_table(result))}")
        return "\n\n".join(parts + [NO_SUBJECTS] * (self.dataset.groups is None))
