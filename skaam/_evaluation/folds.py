"""Train and test models on the splits of a study.

A fold gives what `clone(model).fit(train).predict(test)` gives. It only runs the fitter and the later steps apart,
so that faces can be set aside between them, and so that a fitter which does not learn searches each face once.
"""

from collections.abc import Collection, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
from joblib import parallel_config
from sklearn import clone

from .._core.jit import Floats, Ints
from .._faces import Face, FittedFace
from .._parallel import Workers
from .answers import answers_of, labels_of
from .faults import check_classes_left, input_faults, list_faults, search_faults
from .models import (
    fit_by_subject,
    for_this_run,
    is_frozen,
    is_search,
    learns,
    may_read_neutrals,
    needs_neutrals,
    set_threads,
    split_model,
    thawed,
    uncalibrated_clone,
)
from .study import Split, Study

_MOST_FACES_SIDE_BY_SIDE = 2000  # folds of a larger set run one at a time, so that memory does not grow with threads


@dataclass
class Trial:
    """What one model made of a study's faces, by row. Each face's entries come from the fold that tested it."""

    name: str
    model: Any
    found: dict[int, FittedFace] = field(default_factory=dict)
    predicted: dict[int, Any] = field(default_factory=dict)  # a class's number, or a 0 or 1 for each action unit
    scores: dict[int, Floats] = field(default_factory=dict)  # for each class or unit, if the model gives any
    causes: dict[int, str] = field(default_factory=dict)  # why a face was set aside
    example: Any = None  # the steps after the fitter, as the first fold trained them

    def add(self, fold: "Trial") -> None:
        self.found |= fold.found
        self.predicted |= fold.predicted
        self.scores |= fold.scores
        self.causes |= fold.causes
        self.example = fold.example if self.example is None else self.example


def run_trials(models: Mapping[str, Any], study: Study, workers: Workers) -> list[Trial]:
    """Test each model. Those that start with one and the same fitter share its training and its searches."""
    sharing: dict[int, dict[str, Any]] = {}
    for name, model in models.items():
        fitter = split_model(model)[0]
        sharing.setdefault(id(thawed(fitter)), {})[name] = model
    jobs = [_Job.checked(group, study, workers) for group in sharing.values()]  # check all before the first is run
    trials = {name: Trial(name, model) for name, model in models.items()}
    for job in jobs:
        for name in job.models:
            trials[name].causes |= job.causes
        for fold in chain.from_iterable(job.run(workers)):
            trials[fold.name].add(fold)
    return list(trials.values())


def search(fitter: Any, faces: Mapping[int, Face], workers: Workers) -> dict[int, Any]:
    """Search faces with a trained fitter. Without one, the later steps get the faces as they are."""
    if fitter is None:
        return dict(faces)
    found = for_this_run(fitter, workers.n_jobs, workers.verbose).transform(list(faces.values()))
    return dict(zip(faces, found, strict=True))


def without_unused_neutrals(faces: Mapping[int, Face], models: Collection[Any]) -> dict[int, Face]:
    """Spare the searches of neutral faces that no step reads."""
    if any(map(needs_neutrals, models)) and not any(face.neutral for face in faces.values()):
        raise ValueError("Features with '_change' subtract each face's neutral, but the data has no neutral faces.")
    if any(map(may_read_neutrals, models)):
        return dict(faces)
    return {row: replace(face, neutral=None) if face.neutral else face for row, face in faces.items()}


def on_this_machine(workers: Workers) -> AbstractContextManager[Any]:
    """Keep the steps after the fitter off a cluster: sending their tables would take longer than their work."""
    return nullcontext() if workers.client is None else parallel_config(backend="threading")


@dataclass(frozen=True)
class _Job:
    """One fitter, with the models that start with it."""

    fitter: Any
    models: Mapping[str, Any]
    study: Study
    faces: dict[int, Face]  # those that the fitter can take
    causes: dict[int, str]  # why it cannot take the others

    @classmethod
    def checked(cls, models: Mapping[str, Any], study: Study, workers: Workers) -> "_Job":
        fitter = split_model(next(iter(models.values())))[0]
        rows = np.unique(np.concatenate([*chain.from_iterable(study.splits)])).tolist()
        faces = without_unused_neutrals({row: study.faces[row] for row in rows}, models.values())
        checked = faces
        if learns(fitter) and study.target is not None:  # the points of a face that is only classified play no part
            checked = {row: faces[row] for row in np.unique(np.concatenate([s.train for s in study.splits])).tolist()}
        causes = input_faults(fitter, checked, workers)
        return cls(fitter, models, study, {row: faces[row] for row in faces if row not in causes}, causes)

    def run(self, workers: Workers) -> Iterator[list[Trial]]:
        splits = [split for split in self.study.splits if self._faces_at(split.test)]
        if not splits:
            return
        if not learns(self.fitter):
            yield from self._run_on_one_search(splits, workers)
        elif workers.client is not None and len(splits) > 1:
            yield from workers.map(partial(self._train_and_test, None), splits, "Folds")
        else:  # one fitter at a time has all the threads, so that memory does not grow with their number
            inner = replace(workers, verbose=False) if len(splits) > 1 else workers
            yield from (self._train_and_test(inner, split) for split in workers.counted(splits, "Folds"))

    def _run_on_one_search(self, splits: list[Split], workers: Workers) -> Iterator[list[Trial]]:
        found = search(self.fitter, self.faces, workers)
        for name, model in self.models.items():
            causes = search_faults(split_model(model)[1], found)
            test = partial(self._test, name, found, causes)
            # The first fold runs alone: it fills the descriptors' cache, and threads could see pandas half imported.
            yield [test(workers, splits[0])]
            if len(found) > _MOST_FACES_SIDE_BY_SIDE or is_search(model):
                yield from ([test(workers, split)] for split in workers.counted(splits[1:], "Folds"))
            else:
                local = replace(workers, shared_memory=True)
                yield from ([fold] for fold in local.map(partial(test, Workers(1, False)), splits[1:], "Folds"))

    def _train_and_test(self, workers: Workers | None, split: Split) -> list[Trial]:
        """`workers` is None on a cluster's worker, which keeps to its own thread."""
        with nullcontext() if workers else parallel_config(backend="threading"):
            workers = workers or Workers(1, False)
            found: dict[int, Any] = self.faces
            if self.study.target is not None or not all(map(is_search, self.models.values())):
                fitter = for_this_run(clone(self.fitter), workers.n_jobs, workers.verbose)
                fitter.fit(list(self._faces_at(split.train).values()))
                searched = split.test if self.study.target is None else np.concatenate(split)
                found = search(fitter, self._faces_at(searched), workers)
            rests = {name: split_model(model)[1] for name, model in self.models.items()}
            return [self._test(name, found, search_faults(rest, found), workers, split) for name, rest in rests.items()]

    def _test(self, name: str, found: dict[int, Any], causes: dict[int, str], workers: Workers, split: Split) -> Trial:
        """Train the rest of a model on a fold, and test it."""
        model, target = self.models[name], self.study.target
        train = [row for row in split.train.tolist() if row in self.faces and row not in causes]
        rest, tested = split_model(model)[1], {row: found[row] for row in self._faces_at(split.test)}
        if target is not None and not is_frozen(model):
            faults = list_faults(self.study.faces, self.causes | causes)
            check_classes_left(target[train], faults, "a training fold")
        if is_search(model):  # it may tune the fitter too, so it gets the photos
            fitter, rest = split_model(thawed(self._fit(model, self.faces, train, workers)))
            tested = search(fitter, self._faces_at(split.test), replace(workers, verbose=False))
        elif rest is not None and not is_frozen(rest):
            with on_this_machine(workers):
                rest = self._fit(rest, found, train, workers)
        # The fold that tests a face answers for it. Any fold may name one that only trains.
        only_train = np.setdiff1d(list(causes), self.study.tested).astype(int).tolist()
        fold = Trial(name, None, causes={row: causes[row] for row in only_train} | search_faults(rest, tested))
        fold.found = {row: face for row, face in tested.items() if isinstance(face, FittedFace)}
        usable = {row: face for row, face in tested.items() if row not in fold.causes}
        if target is not None and usable:
            with on_this_machine(workers):
                fold.predicted, fold.scores = answers_of(thawed(rest), usable, self.study)
            fold.example = thawed(rest)
        return fold

    def _fit(self, model: Any, faces: Mapping[int, Any], rows: list[int], workers: Workers) -> Any:
        model, study = uncalibrated_clone(model), self.study
        if is_search(model) and not model.refit:
            raise ValueError(f"{type(model).__name__}(refit=False) gives no model to test. Leave refit on.")
        if workers.n_jobs is not None:
            set_threads(model, workers.n_jobs)
        X = [faces[row] for row in rows]
        subjects = [self.faces[row].subject for row in rows]
        groups = None if None in subjects else np.array(subjects)
        labels = None if study.target is None else labels_of(study.target[rows], study.classes)
        return fit_by_subject(model, X, labels, groups)

    def _faces_at(self, rows: Ints) -> dict[int, Face]:
        return {row: self.faces[row] for row in rows.tolist() if row in self.faces}
