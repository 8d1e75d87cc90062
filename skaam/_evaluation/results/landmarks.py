"""The result for a fitter: how far its points lie from the annotations."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from ..._core.geometry.schemes import Scheme
from ..._core.jit import Floats, Ints
from ..._estimator import check_positive
from ...metrics import landmark_error, variance_kept
from ..scores import Estimate, mean_of, sign_flip_test
from .base import Evaluation, Table, percent

_N_WORST_PRINTED = 5


@dataclass(frozen=True, repr=False, eq=False)
class LandmarkEvaluation(Evaluation):
    """Errors are in pixels, or in the unit of `Face.scale` if every tested face has one.

    An object that was not found has no error. It counts in `share_within` only, as lying beyond any tolerance.
    """

    tolerances: tuple[float, ...] = ()

    def with_tolerance(self, *tolerances: float) -> Self:
        """Give this result with further columns, in its text and its report, for the shares of points within these.

        Parameters
        ----------
        *tolerances : float
            Distances, in the errors' unit.

        Returns
        -------
        result
            A copy.
        """
        for tolerance in tolerances:
            check_positive("A tolerance", tolerance)
        return replace(self, tolerances=tolerances)

    def share_within(self, tolerance: float) -> float:
        """Give the share of the annotated points that were found within a distance.

        Parameters
        ----------
        tolerance : float
            The distance, in the errors' unit.

        Returns
        -------
        float
            From 0 to 1.
        """
        return _share_within(self.distances, tolerance)

    @property
    def predictions(self) -> Floats:
        """The found points, `(n, k, 2)`; NaN for an object that was not found or not tested."""
        found = {row: self.trial.found[row].landmarks for row in self.rows.tolist()}
        return np.array(self._in_order(found, np.full((len(self.point_names), 2), np.nan)))

    @property
    def errors(self) -> Floats:
        """Each point's error, `(n, k)`: infinite where it was not found, and NaN where not annotated or tested."""
        by_row = dict(zip(self.study.tested.tolist(), self.distances, strict=True))
        return np.array(self._in_order(by_row, np.full(len(self.point_names), np.nan)))

    @property
    def mean_error(self) -> float:
        """The mean over the found objects of their points' mean error."""
        return float(self.object_errors.mean())

    @property
    def point_errors(self) -> Floats:
        """Each point's mean error."""
        return np.ma.masked_invalid(self.distances).mean(axis=0).filled(np.nan)

    @cached_property
    def intervals(self) -> dict[str, Estimate]:
        """`mean_error`, as its value and the ends of its 95% confidence interval."""
        return {"mean_error": mean_of(self.object_errors, self.study.subjects[self.rows])}

    @property
    def variance_kept(self) -> float:
        """The variance of the found shapes over that of the annotated ones, both aligned."""
        return variance_kept(*self._shapes(self.rows)) if len(self.rows) > 2 else np.nan

    @property
    def worst(self) -> list[tuple[str, float]]:
        """The found objects' names and mean errors, from the largest error down."""
        order = np.argsort(-self.object_errors)
        return [(self.name_of(self.rows[place]), float(self.object_errors[place])) for place in order]

    @property
    def unit(self) -> str:
        return "pixels" if self._scales is None else "units of the scale"

    @cached_property
    def rows(self) -> Ints:
        """The objects that were found."""
        return np.array(sorted(self.trial.found.keys() - self.trial.causes.keys()), dtype=np.intp)

    @property
    def scheme(self) -> Scheme | None:
        return self.trial.found[self.rows[0]].scheme

    @cached_property
    def point_names(self) -> list[str]:
        n_points = len(self.trial.found[self.rows[0]].landmarks)
        return list((self.scheme and self.scheme.point_names) or map(str, range(n_points)))

    @cached_property
    def distances(self) -> Floats:
        """`errors` for the tested objects."""
        distances = np.full((len(self.study.faces), len(self.point_names)), np.nan)
        for row, found in self.trial.found.items():
            true = np.asarray(self.study.faces[row].landmarks)
            distances[row] = np.abs(true[:, 0]) + np.inf if found.failure else np.hypot(*(found.landmarks - true).T)
        return self._scaled(distances[self.study.tested])

    @cached_property
    def uncertainties(self) -> Floats | None:
        """The errors that the fitter expected, as `distances`, if it expects any."""
        expected = np.full((len(self.study.faces), len(self.point_names)), np.nan)
        for row in self.rows:
            if (own := self.trial.found[row].uncertainty) is not None:
                expected[row] = own
        return None if np.isnan(expected).all() else self._scaled(expected[self.study.tested])

    @cached_property
    def object_errors(self) -> Floats:
        """The mean error of each of `rows`."""
        return np.nanmean(self.distances[np.isin(self.study.tested, self.rows)], axis=1)

    @property
    def relative_errors(self) -> Floats:
        """`landmark_error` of each of `rows`."""
        pair = self.scheme and self.scheme.normalizer
        return landmark_error(*self._shapes(self.rows), normalizer=tuple(pair) if pair else "auto")

    def score_table(self) -> Table:
        header = ["Model", "Mean error (95% CI)", "Median", *self._within_header(), "Relative to size", "Variance kept"]
        table = [[*header, "Set aside"]]
        for result in self.each:
            mean, low, high = map(length, result.intervals["mean_error"])
            shares = [*map(result.share_within, self.tolerances)]
            figures = [f"{mean} ({low}–{high})", length(np.median(result.object_errors)), *map(percent, shares)]
            figures += [f"{result.relative_errors.mean():.2%}", percent(result.variance_kept), str(result.n_set_aside)]
            table.append([result.trial.name, *figures])
        return [row if any(result.n_set_aside for result in self.each) else row[:-1] for row in table]

    def point_table(self) -> Table:
        expected = self.uncertainties
        table = [["Point", "Mean", "SD", "Median", "Largest", *self._within_header(), "Expected"]]
        for point, (name, errors) in enumerate(zip(self.point_names, self.distances.T, strict=True)):
            found = errors[np.isfinite(errors)]
            figures = [length(f(found) if len(found) else np.nan) for f in (np.mean, np.std, np.median, np.max)]
            figures += [percent(_share_within(errors, tolerance)) for tolerance in self.tolerances]
            table.append([name, *figures, "" if expected is None else length(np.nanmean(expected[:, point]))])
        return [row[:-1] if expected is None else row for row in table]

    def worst_table(self, count: int) -> Table:
        table: Table = [["Image", "Mean error", "Worst point", "Its error"]]
        for place in np.argsort(-self.object_errors)[:count]:
            row = self.rows[place]
            errors = self.distances[np.searchsorted(self.study.tested, row)]
            worst = [self.point_names[np.nanargmax(errors)], length(np.nanmax(errors))]
            table.append([self.name_of(row), length(self.object_errors[place]), *worst])
        return table

    def details(self) -> list[tuple[str, Table]]:
        return [("Errors by point", self.point_table()), ("Worst images", self.worst_table(_N_WORST_PRINTED))]

    @property
    def headline(self) -> Estimate:
        return self.intervals["mean_error"]

    @property
    def headline_name(self) -> str:
        return f"mean error, {self.unit}"

    def _figure_of(self, chosen: np.ndarray) -> float:
        errors = self.distances[chosen][np.isfinite(self.distances[chosen])]
        return float(errors.mean()) if len(errors) else np.nan

    def _as_text(self, figure: float) -> str:
        return length(figure)

    def description(self) -> str:
        return f"{super().description()}; errors in {self.unit}"

    @cached_property
    def _scales(self) -> Floats | None:
        scales = [self.study.faces[row].scale for row in self.study.tested]
        return None if None in scales else np.array(scales)

    def _scaled(self, pixels: Floats) -> Floats:
        return pixels if self._scales is None else pixels * self._scales[:, None]

    def _shapes(self, rows: Ints) -> tuple[Floats, Floats]:
        true, found = [self.study.faces[row] for row in rows], [self.trial.found[row] for row in rows]
        return np.array([face.landmarks for face in true]), np.array([face.landmarks for face in found])

    def _within_header(self) -> list[str]:
        return [f"Within {tolerance:g}" for tolerance in self.tolerances]

    def _paired_test(self, other: Self) -> tuple[str, float]:
        rows, ours, theirs = np.intersect1d(self.rows, other.rows, return_indices=True)
        differences = other.object_errors[theirs] - self.object_errors[ours]
        return f"{differences.mean():+.3g} in mean error", sign_flip_test(differences, self.study.subjects[rows])

    def _noun(self) -> str:
        return "objects"

    def _extent(self) -> str:
        return f" with {len(self.point_names)} points"

    def _csv_columns(self) -> list[str]:
        return ["point", "true_x", "true_y", "found_x", "found_y", "error", "expected_error"]

    def _csv_rows(self, row: int) -> Iterable[Sequence[Any]]:
        place, missing = np.searchsorted(self.study.tested, row), np.full((len(self.point_names), 2), np.nan)
        found = self.trial.found.get(row)
        true = missing if found is None else np.asarray(self.study.faces[row].landmarks)
        expected = missing[:, 0] if self.uncertainties is None else self.uncertainties[place]
        table = np.c_[true, missing if found is None else found.landmarks, self.distances[place], expected]
        return ([name, *cells] for name, cells in zip(self.point_names, table.tolist(), strict=True))


def length(value: float | np.floating) -> str:
    """Give three significant digits, whatever the unit."""
    if np.isnan(value):
        return "–"
    return f"{value:.{max(0, 2 - int(np.floor(np.log10(value)))) if value > 0 else 0}f}"


def _share_within(distances: Floats, tolerance: float) -> float:
    known = distances[~np.isnan(distances)]
    return float(np.mean(known <= tolerance)) if len(known) else np.nan
