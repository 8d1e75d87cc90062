"""Decide which faces train a model and which test it."""

import os
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from sklearn.model_selection import GroupKFold, KFold, LeaveOneGroupOut, StratifiedKFold, check_cv
from sklearn.utils import Bunch

from .._core.jit import Ints
from .._faces import Face
from .data import has_fixed_split, match_names, part_of, rows_of_part
from .models import takes_groups

NO_SUBJECTS = (
    "No subjects are known, so one person may be in both training and test folds, and the figures may be inflated. "
    "Name the subjects in a CSV file of file, label and subject, or with --subject-pattern."
)
FITTER_FOLDS = 5

_MOST_SINGLE_SUBJECTS = 200
_USUAL_FOLDS = 10


class Split(NamedTuple):
    train: Ints
    test: Ints


@dataclass(frozen=True)
class Study:
    """The faces of an evaluation, with their answers and their splits. A separate test set follows the data."""

    faces: list[Face]
    target: np.ndarray | None  # numbers of `classes`, or `(n, units)` of 0 and 1; None if points are evaluated
    classes: list[Any]
    groups: np.ndarray | None
    splits: list[Split]
    protocol: str
    notes: list[str]
    first_tested: int = 0  # where the set that is tested starts

    @cached_property
    def tested(self) -> Ints:
        return np.sort(np.concatenate([split.test for split in self.splits]))

    @cached_property
    def subjects(self) -> np.ndarray:
        """The units that are independent of each other: subjects, or else images."""
        return _image_numbers(self.faces) if self.groups is None else self.groups

    def numbers_of(self, names: Sequence[Any]) -> Ints:
        """Give the numbers of a model's classes, or -1. A model that learned from `target` has no names."""
        numbers = match_names(names, self.classes)
        is_numbered = (numbers < 0).all() and list(names) == list(range(len(self.classes)))
        return np.arange(len(names)) if is_numbered else numbers


def plan_study(data: Bunch, test: Bunch | None, cv: Any) -> Study:
    """Split a data set, or test on another. Without a `target`, only annotated faces are tested."""
    if isinstance(cv, Integral) and int(cv) < 2:
        raise ValueError(f"cv must be 2 folds or more, but is {cv}.")
    if test is not None:
        if cv is not None:
            raise ValueError("Give either a test set or folds: with a test set, all the data is used for training.")
        return _on_test_set(part_of(data, "train"), test)
    rows = np.flatnonzero(rows_of_part(data, "train") & _can_be_tested(data))
    if has_fixed_split(data) and cv is None:
        splits, protocol = [Split(rows, _test_rows(data))], f"trained on its training part of {len(rows):,}"
    elif cv is None or isinstance(cv, Integral):
        splits, protocol = _folds(data, rows, cv)
        protocol += ", within the training part" * has_fixed_split(data)
    else:
        splits, protocol = _given_folds(data, cv)
    study = _whole(data, splits, protocol)
    if data.groups is None:
        is_guess = data.target is not None and not (has_fixed_split(data) and cv is None)
        return replace(study, notes=[NO_SUBJECTS] * is_guess)
    if shared := set().union(*(set(data.groups[train]) & set(data.groups[test]) for train, test in splits)):
        study.notes.append(f"{len(shared):,} subjects are on both sides of a split, so the figures may be inflated.")
    return study


def plan_scoring(data: Bunch) -> Study:
    """Test on a whole set, or on its test part, for models that are trained already."""
    study = _whole(data, [Split(np.empty(0, np.intp), _test_rows(data))], "scored as trained")
    return replace(study, notes=["The figures are fair only if the model was trained without these subjects."])


def for_trained_classes(study: Study, names: Sequence[Any]) -> Study:
    """Add a trained model's other classes, and test it only on the classes that it knows."""
    assert study.target is not None
    numbers = study.numbers_of(names)
    _check_some_match(numbers, names, "The model", study.classes)
    others = [name for name, number in zip(names, numbers, strict=True) if number < 0]
    return _testing_only(replace(study, classes=study.classes + others), numbers, "the model")


def for_trained_units(study: Study, names: Sequence[Any]) -> Study:
    """Keep the action units that a trained model knows."""
    assert study.target is not None
    numbers = match_names(names, study.classes)
    _check_some_match(numbers, names, "The model", study.classes)
    shared = np.sort(numbers[numbers >= 0])
    return replace(study, target=study.target[:, shared], classes=[study.classes[number] for number in shared])


def _whole(data: Bunch, splits: list[Split], protocol: str) -> Study:
    return Study(data.data, data.target, data.target_names or [], data.groups, splits, protocol, [])


def _can_be_tested(data: Bunch) -> np.ndarray:
    return np.array([data.target is not None or face.landmarks is not None for face in data.data])


def _test_rows(data: Bunch) -> Ints:
    return np.flatnonzero(rows_of_part(data, "test") & _can_be_tested(data))


def _folds(data: Bunch, rows: Ints, n_folds: Any) -> tuple[list[Split], str]:
    """Never shuffle: neighbouring photos are often alike, and must not be tested on each other."""
    target = None if data.target is None else data.target[rows]
    if data.groups is None and target is not None:
        groups = None
        if target.ndim == 1:
            splitter = StratifiedKFold(n_folds or min(_USUAL_FOLDS, max(np.bincount(target).min(), 2)))
        else:
            splitter = KFold(n_folds or min(_USUAL_FOLDS, len(rows)))
        protocol = f"{splitter.n_splits} folds, not by subject"
    else:
        unit, groups = ("image", _image_numbers(data.data)) if data.groups is None else ("subject", data.groups)
        groups = np.unique(groups[rows], return_inverse=True)[1]
        count = groups.max() + 1
        if count < (n_folds or 2):
            raise ValueError(f"{n_folds or 2} folds by {unit} need as many {unit}s, but the data has {count}.")
        if n_folds is None and target is not None and count <= _MOST_SINGLE_SUBJECTS:
            splitter, protocol = LeaveOneGroupOut(), "leave-one-subject-out"
        else:
            splitter = GroupKFold(n_folds or (min(FITTER_FOLDS, count) if target is None else _USUAL_FOLDS))
            protocol = f"{splitter.n_splits} folds by {unit}"
            groups = groups * splitter.n_splits // count if unit == "image" else groups
    return [Split(rows[train], rows[test]) for train, test in splitter.split(rows, target, groups)], protocol


def _given_folds(data: Bunch, cv: Any) -> tuple[list[Split], str]:
    splitter, rows, testable = check_cv(cv), np.arange(len(data.data)), _can_be_tested(data)
    pairs = splitter.split(rows, data.target, data.groups if takes_groups(splitter) else None)
    splits = [Split(rows[train], rows[test][testable[test]]) for train, test in pairs]
    tested = np.concatenate([rows[:0], *(split.test for split in splits)])
    if not 0 < len(tested) == len(set(tested)) or any(len(np.intersect1d(*split)) for split in splits):
        raise ValueError("cv must test some faces, each in one split only, and never one that trains in that split.")
    source = f"from {type(cv).__name__}" if splitter is cv else "as given"
    return splits, f"{len(splits)} split{'s' * (len(splits) > 1)} {source}"


def _on_test_set(data: Bunch, test: Bunch) -> Study:
    first, tested = len(data.data), _test_rows(test)
    test_images = {_image_key(test.data[row]) for row in tested}
    train = np.flatnonzero([_image_key(face) not in test_images for face in data.data])
    if not len(train):
        raise ValueError("All the images of the data are in the test set too, so none is left for training.")
    notes = [f"{first - len(train):,} faces are in the test set too, and were left out of training."]
    notes *= len(train) < first
    groups = None
    if test.groups is not None:
        own = _image_numbers(data.data) if data.groups is None else data.groups
        groups = np.r_[own.astype(str), test.groups.astype(str)]
        if data.groups is not None and (shared := set(groups[train]) & set(groups[first + tested])):
            notes.append(
                f"{len(shared):,} subjects' names are in both sets. "
                "If they are the same people, the figures may be inflated."
            )
    protocol = f"trained on another set of {len(train):,}"
    study = Study(data.data + test.data, None, [], groups, [Split(train, first + tested)], protocol, notes, first)
    return study if data.target is None else _with_matched_classes(study, data, test)


def _with_matched_classes(study: Study, data: Bunch, test: Bunch) -> Study:
    if test.target is None or test.target.ndim != data.target.ndim:
        raise ValueError(f"The test set has no {'labels' if data.target.ndim == 1 else 'action units'}.")
    numbers = match_names(test.target_names, data.target_names)
    _check_some_match(numbers, test.target_names, "The test set", data.target_names)
    if data.target.ndim == 2:
        shared = numbers[numbers >= 0]
        target = np.r_[data.target[:, shared], test.target[:, numbers >= 0]]
        return replace(study, target=target, classes=[data.target_names[number] for number in shared])
    classes = data.target_names + [test.target_names[number] for number in np.flatnonzero(numbers < 0)]
    numbers[numbers < 0] = np.arange(len(data.target_names), len(classes))
    study = replace(study, target=np.r_[data.target, numbers[test.target]], classes=classes)
    return _testing_only(study, data.target[study.splits[0].train], "the training set")


def _check_some_match(numbers: Ints, names: Sequence[Any], owner: str, known: Sequence[Any]) -> None:
    if (numbers < 0).all():
        theirs, ours = (", ".join(map(str, each)) for each in (names, known))
        raise ValueError(f"{owner} has the classes {theirs}, but the data has {ours}. Classes are matched by name.")


def _testing_only(study: Study, known: Ints, owner: str) -> Study:
    assert study.target is not None
    unknown = study.target[study.tested][~np.isin(study.target[study.tested], known)]
    if not len(unknown):
        return study
    names = ", ".join(str(study.classes[number]) for number in np.unique(unknown))
    if len(unknown) == len(study.tested):
        raise ValueError(f"The faces to test are all of classes that {owner} lacks: {names}.")
    splits = [Split(train, test[np.isin(study.target[test], known)]) for train, test in study.splits]
    note = f"{len(unknown):,} faces were not tested, as {owner} lacks their classes: {names}."
    return replace(study, splits=splits, notes=[*study.notes, note])


def _image_key(face: Face) -> Hashable:
    if isinstance(face.image, (str, os.PathLike)):
        return os.path.realpath(face.image)
    return id(face if face.image is None else face.image)


def _image_numbers(faces: Sequence[Face]) -> Ints:
    """Number the images in their order. Objects in one image share a number."""
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(_image_key(face), len(numbers)) for face in faces])
