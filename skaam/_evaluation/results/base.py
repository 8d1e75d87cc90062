"""What all results of `evaluate` share: the models, the faces that were set aside, and the files that they write."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self, TypeAlias

import numpy as np

from ..._analysis.text import aligned, printable
from ..._faces import PATH_TYPES, FittedFace
from ..._files import PathLike, csv_line, whole_file
from ..faults import Fault, full_name, list_faults
from ..folds import Trial
from ..scores import Estimate, holm
from ..study import Study

Table: TypeAlias = list[Sequence[str]]
"""A header, and then the rows."""


@dataclass(frozen=True, repr=False, eq=False)
class Evaluation(ABC):
    """The result of `evaluate`. Its figures are those of the first model, and `result[name]` gives another's."""

    study: Study
    trials: list[Trial]

    @property
    def models(self) -> list[str]:
        """The models' names."""
        return [trial.name for trial in self.trials]

    def __getitem__(self, name: str) -> Self:
        return self._by_name[name]

    @cached_property
    def _by_name(self) -> dict[str, Self]:
        if len(self.trials) == 1:
            return {self.trial.name: self}
        return {trial.name: replace(self, trials=[trial]) for trial in self.trials}

    @property
    def each(self) -> list[Self]:
        """One result for each model."""
        return list(self._by_name.values())

    @property
    def trial(self) -> Trial:
        return self.trials[0]

    @property
    def found(self) -> list[FittedFace | None]:
        """What the fitter found in each face of the tested set; `None` for one that it did not search in a test."""
        return self._in_order(self.trial.found)

    @property
    def faults(self) -> list[Fault]:
        """The faces that any model set aside, each with a `name` and a `cause`."""
        causes = dict.fromkeys(item for trial in self.trials for item in sorted(trial.causes.items()))
        return [fault for row, cause in causes for fault in list_faults(self.study.faces, {row: cause})]

    @property
    def n_set_aside(self) -> int:
        """The number of test faces without a result."""
        return int(np.isin(self.study.tested, list(self.trial.causes)).sum())

    @property
    def p_values(self) -> dict[str, float]:
        """For each other model, the p-value of its difference from the first, with Holm's correction."""
        tests = [self._paired_test(other)[1] for other in self.each[1:]]
        return dict(zip(self.models[1:], holm(tests).tolist(), strict=True))

    @cached_property
    def by_subject(self) -> dict[str, float]:
        """Each subject's share of right answers, or for a fitter their mean error."""
        return {name: self._figure_of(own) for name, own in self._subjects()}

    def write_report(
        self, path: PathLike, *, photos: bool = True, title: str = "", settings: Mapping[str, object] | None = None
    ) -> None:
        """Write one self-contained HTML page, from which the predictions and the figures can be saved too.

        Parameters
        ----------
        path : path
            The page.
        photos : bool, default=True
            `False` leaves out every photo, for data that may not be passed on.
        title : str, optional
            The data set's name.
        settings : dict, optional
            Anything else to record on the page, by name.
        """
        from ..report.page import render_report

        page = render_report(self, title, settings or {}, photos)
        with whole_file(path, inputs=self._images()) as file:
            file.write(page)

    def write_predictions(self, path: PathLike) -> None:
        """Write every model's answers for the tested faces as a CSV file.

        Parameters
        ----------
        path : path
            The file.
        """
        with whole_file(path, inputs=self._images()) as file:
            file.writelines(self.csv_lines())

    def write_figures(self, folder: PathLike) -> list[Path]:
        """Write the report's figures as SVG files, which hold no photo.

        Parameters
        ----------
        folder : path
            It is made if it does not exist.

        Returns
        -------
        list of Path
            The files. Their names start with "skaam-".
        """
        Path(folder).mkdir(parents=True, exist_ok=True)
        paths = self.figure_paths(folder)
        for path, svg in zip(paths, self.figures.values(), strict=True):
            with whole_file(path, "wb", inputs=self._images()) as file:
                file.write(svg)
        return paths

    def figure_paths(self, folder: PathLike) -> list[Path]:
        return [Path(folder, f"skaam-{name}.svg") for name in self.figures]

    @cached_property
    def figures(self) -> dict[str, bytes]:
        """The figures as SVG, by name."""
        from ..report.figures import draw_figures

        return draw_figures(self)

    def description(self) -> str:
        study = self.study
        subjects = "" if study.groups is None else f" of {len(set(study.groups[study.tested])):,} subjects"
        return f"{len(study.tested):,} {self._noun()}{subjects}{self._extent()}; {study.protocol}"

    def comparison_table(self) -> Table:
        table: Table = [[f"Against {self.trial.name}", "Difference", "p"]]
        for other, p in zip(self.each[1:], self.p_values.values(), strict=True):
            table.append([other.trial.name, self._paired_test(other)[0], f"{p:.2g}" if p >= 0.001 else "< 0.001"])
        return table

    def subject_table(self) -> Table:
        table: Table = [["Subject", self._noun().capitalize(), *self.models]]
        for name, own in self._subjects():
            table.append([name, str(own.sum()), *(self._as_text(result.by_subject[name]) for result in self.each)])
        return table

    def csv_lines(self) -> Iterator[str]:
        yield csv_line(["model", "face", "subject", "fold", "confidence", *self._csv_columns(), "set_aside"])
        folds = {row: number for number, split in enumerate(self.study.splits) for row in split.test.tolist()}
        for result in self.each:
            for row in self.study.tested.tolist():
                face, found = self.study.faces[row], result.trial.found.get(row)
                subject = "" if face.subject is None else str(face.subject)
                start = [result.trial.name, self.name_of(row), subject, folds[row], found and found.confidence]
                for cells in result._csv_rows(row):
                    yield csv_line(map(_csv_cell, [*start, *cells, result.trial.causes.get(row)]))

    def name_of(self, row: int) -> str:
        return full_name(self.study.faces[row], row - self.study.first_tested)

    def __str__(self) -> str:
        parts = [self.description(), aligned(self.score_table())]
        parts += [aligned(self.comparison_table())] if len(self.trials) > 1 else []
        for result in self.each:
            parts += [f"{title}: {printable(result.trial.name)}\n{aligned(table)}" for title, table in result.details()]
        return "\n\n".join(parts + [printable(note) for note in self.study.notes])

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {self.description()}>"

    @abstractmethod
    def score_table(self) -> Table:
        """Give the main figures, with a row for each model."""

    @abstractmethod
    def details(self) -> list[tuple[str, Table]]:
        """Give the first model's further tables for a terminal, with their titles."""

    @property
    @abstractmethod
    def headline(self) -> Estimate:
        """The figure by which models are compared."""

    @property
    @abstractmethod
    def headline_name(self) -> str: ...

    @abstractmethod
    def _figure_of(self, chosen: np.ndarray) -> float:
        """Give the figure of some of the tested faces, for `by_subject`."""

    @abstractmethod
    def _as_text(self, figure: float) -> str: ...

    @abstractmethod
    def _paired_test(self, other: Self) -> tuple[str, float]:
        """Give another model's difference from the first, as text, and its p-value."""

    @abstractmethod
    def _extent(self) -> str:
        """Say how many classes, units or points the data has."""

    @abstractmethod
    def _csv_columns(self) -> list[str]: ...

    @abstractmethod
    def _csv_rows(self, row: int) -> Iterable[Sequence[Any]]: ...

    def _noun(self) -> str:
        return "faces"

    def _in_order(self, by_row: Mapping[int, Any], missing: Any = None) -> list[Any]:
        """Give an entry for each face of the tested set."""
        return [by_row.get(row, missing) for row in range(self.study.first_tested, len(self.study.faces))]

    def _subjects(self) -> Iterator[tuple[str, np.ndarray]]:
        """Yield each subject's name, and which of the tested faces show them."""
        if self.study.groups is not None:
            subjects = self.study.groups[self.study.tested]
            yield from ((str(subject), subjects == subject) for subject in np.unique(subjects))

    def _images(self) -> Iterator[PathLike]:
        return (face.image for face in self.study.faces if isinstance(face.image, PATH_TYPES))


def percent(share: float) -> str:
    return "–" if np.isnan(share) else f"{share:.1%}"


def _csv_cell(value: Any) -> Any:
    if isinstance(value, (float, np.floating)):
        return round(float(value), 6) if np.isfinite(value) else None
    return value
