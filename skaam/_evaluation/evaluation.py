"""Cross-validate fitters and feature sets by subject, searching each photo once for each fitter that is trained."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from sklearn import clone, config_context
from sklearn.compose import ColumnTransformer
from sklearn.model_selection import GridSearchCV, GroupKFold, LeaveOneGroupOut, StratifiedKFold
from sklearn.pipeline import Pipeline
from sklearn.utils import Bunch

from .._core.geometry.schemes import known_scheme
from .._core.jit import Floats, Ints, Singles
from .._faces import Face, FittedFace
from .._parallel import Workers
from .._recipes import make_features
from ..classification import CalibratedSVC
from .data import (
    TRAINED_FITTERS,
    are_bare_shapes,
    check_classes_left,
    find_input_faults,
    list_faults,
    make_fitter,
    search,
    search_fault,
    suitable_features,
    without_unused_neutrals,
)
from .results import Evaluation, Result

PAPER_ROWS = [("given", features) for features in ("shape_change", "texture_change", "shape_change+texture_change")]
C_GRID = (3.0, 1.0, 10.0, 0.3, 100.0)  # the default first, which wins a tie

_MOST_SINGLE_SUBJECTS = 200
_USUAL_FOLDS, _INNER_FOLDS = 10, 3


class Split(NamedTuple):
    train: Ints
    test: Ints


class Outcome(NamedTuple):
    """What became of some test faces."""

    rows: Ints
    found: list[FittedFace]
    margins: dict[str, Floats]  # by feature set; NaN for a face that was set aside


def evaluate(
    dataset: Bunch,
    workers: Workers,
    rows: Sequence[tuple[str | None, str | None]] = ((None, None),),
    *,
    n_folds: int | None = None,
    tune: bool = False,
    shuffle_labels: bool = False,
) -> Evaluation:
    """Cross-validate each of `rows`: a fitter's name and a feature set, with `None` for what suits the data."""
    if dataset.target is None:
        raise ValueError("The data has no labels. Use one folder a class, or a CSV file of file, label and subject.")
    check_classes_left(dataset.target, [], "the data")
    if shuffle_labels:
        dataset = Bunch(**(dataset | {"target": np.random.default_rng(0).permutation(dataset.target)}))
    usual_fitter, usual_features = _suitable_fitter(dataset.data), suitable_features(dataset.data)
    named = list(dict.fromkeys((fitter or usual_fitter, features or usual_features) for fitter, features in rows))
    splits, protocol = _make_splits(dataset.target, dataset.groups, n_folds)
    jobs = {}
    for fitter in dict(named):  # check every row before the first is run
        feature_sets = [features for name, features in named if name == fitter]
        for features in feature_sets:
            make_features(features, None)
        faces = without_unused_neutrals(dataset.data, feature_sets)
        faults = find_input_faults(faces, fitter, workers)
        jobs[fitter] = _Job(fitter, feature_sets, faces, faults, dataset.target, dataset.groups, tune)
    results = {(row.fitter, row.features): row for job in jobs.values() for row in job.run(splits, workers)}
    return Evaluation(
        dataset, protocol + ", with shuffled labels" * shuffle_labels, tune, [results[row] for row in named]
    )


def _suitable_fitter(faces: Sequence[Face]) -> str:
    """Take the ready model, unless the data is bare shapes, or annotated throughout as something else than faces."""
    if are_bare_shapes(faces):
        return "given"
    shapes = [face.landmarks for face in faces if face.landmarks is not None]
    is_other_object = len(shapes) > 0.9 * len(faces) and not any(map(known_scheme, shapes))
    return "cascade" if is_other_object else "ready"


def _make_splits(target: Ints, groups: np.ndarray | None, n_folds: int | None) -> tuple[list[Split], str]:
    if groups is None:
        n_folds = n_folds or min(_USUAL_FOLDS, max(np.bincount(target).min(), 2))
        splitter, protocol = StratifiedKFold(n_folds), f"{n_folds} folds, not by subject"
    else:
        n_subjects = len(set(groups))
        if n_subjects < (n_folds or 2):
            raise ValueError(f"{n_folds or 2} folds by subject need as many subjects, but the data has {n_subjects}.")
        if n_folds is None and n_subjects <= _MOST_SINGLE_SUBJECTS:
            splitter, protocol = LeaveOneGroupOut(), "leave-one-subject-out"
        else:
            splitter, protocol = GroupKFold(n_folds or _USUAL_FOLDS), f"{n_folds or _USUAL_FOLDS} folds by subject"
    return [Split(*split) for split in splitter.split(target, target, groups)], protocol


@dataclass(frozen=True)
class _Job:
    """One fitter, with the feature sets that share its searches."""

    fitter: str
    feature_sets: list[str]
    faces: list[Face]
    input_faults: list[str | None]
    target: Ints
    groups: np.ndarray | None
    tune: bool

    def run(self, splits: list[Split], workers: Workers) -> Iterator[Result]:
        if self.fitter not in TRAINED_FITTERS:
            outcomes = [self._test(make_fitter(self.fitter), splits, workers)]
        elif workers.client is not None:
            outcomes = list(workers.map(partial(self._train_and_test, Workers(1, False)), splits, "Folds", len(splits)))
        else:  # one fitter at a time has all the threads, so that memory does not grow with their number
            inner = Workers(workers.n_jobs, False)
            outcomes = [self._train_and_test(inner, split) for split in workers.counted(splits, "Folds")]
        found: list[FittedFace | None] = [None] * len(self.faces)
        for outcome in outcomes:
            for row, face in zip(outcome.rows, outcome.found, strict=True):
                found[row] = face
        for features in self.feature_sets:
            margins = self._no_margins()
            for outcome in outcomes:
                margins[outcome.rows] = outcome.margins[features]
            yield Result(self.fitter, features, found, margins, list_faults(self.faces, self._faults(found, features)))

    def _train_and_test(self, workers: Workers, split: Split) -> Outcome:
        training_faces = [self.faces[row] for row in split.train if not self.input_faults[row]]
        return self._test(make_fitter(self.fitter, workers.n_jobs).fit(training_faces), [split], workers)

    def _test(self, fitter: Any, splits: list[Split], workers: Workers) -> Outcome:
        """Search and describe every face once, and classify the test faces of `splits`."""
        readable = [row for row, fault in enumerate(self.input_faults) if not fault]
        found = dict(zip(readable, search(fitter, [self.faces[row] for row in readable], workers), strict=True))
        tested = np.intersect1d(np.concatenate([split.test for split in splits]), readable)
        margins = {}
        for features in self.feature_sets:
            faults = self._faults([found.get(row) for row in range(len(self.faces))], features)
            usable = np.flatnonzero([not fault for fault in faults])
            kept = [Split(*(np.flatnonzero(np.isin(usable, rows)) for rows in split)) for split in splits]
            for split in kept:
                check_classes_left(self.target[usable[split.train]], list_faults(self.faces, faults), "a training fold")
            table, model = _describe([found[row] for row in usable.tolist()], features, workers.n_jobs)
            kept, answers = [split for split in kept if len(split.test)], self._no_margins()
            classify = partial(self._classify, model, table, usable)
            # The first fold runs alone: scikit-learn imports pandas on first use, and threads can see it half loaded.
            others = replace(workers, shared_memory=True).map(classify, kept[1:], "Classifying", len(kept[1:]))
            results = chain(map(classify, kept[:1]), others)
            for split, result in zip(kept, results, strict=True):
                answers[usable[split.test]] = result
            margins[features] = answers[tested]
        return Outcome(tested, [found[row] for row in tested], margins)

    def _no_margins(self) -> Floats:
        return np.full((len(self.faces), self.target.max() + 1), np.nan)

    def _faults(self, found: Sequence[FittedFace | None], features: str) -> list[str | None]:
        pairs = zip(found, self.input_faults, strict=True)
        return [search_fault(face, features) if face else fault for face, fault in pairs]

    def _classify(self, model: Pipeline, table: Singles, rows: Ints, split: Split) -> Floats:
        """Train on a fold of `table`, which describes the faces `rows`, and give its test faces' margins."""
        learner, target = clone(model), self.target[rows[split.train]]
        if self.tune:
            inner, _ = _make_splits(
                target, None if self.groups is None else self.groups[rows[split.train]], _INNER_FOLDS
            )
            learner = GridSearchCV(learner, {"classifier__C": C_GRID}, cv=inner, error_score="raise")
        with config_context(assume_finite=True):
            scores = learner.fit(table[split.train], target).decision_function(table[split.test])
        margins = np.full((len(split.test), self.target.max() + 1), -np.inf)  # a fold may lack a class
        margins[:, learner.classes_] = np.c_[-scores, scores] if scores.ndim == 1 else scores
        return margins


def _describe(found: list[FittedFace], features: str, n_jobs: int | None) -> tuple[Singles, Pipeline]:
    """Give the faces' unscaled blocks side by side, and the rest of the expression pipeline, which a fold fits.

    The blocks learn only the mean shape and texture that they measure against, and see no label.
    """
    blocks, scalers, start = [], [], 0
    for name, steps in make_features(features, n_jobs).transformer_list:
        blocks.append(steps["extract"].fit_transform(found))
        scalers.append((name, steps["scale"], slice(start, start := start + blocks[-1].shape[1])))
    model = Pipeline([("features", ColumnTransformer(scalers)), ("classifier", CalibratedSVC(calibrate=False))])
    return np.hstack(blocks, dtype=np.float32), model
