"""Choose the faces of a data set, and match its classes with those of another set or of a model."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.utils import Bunch

from .._core.jit import Ints
from .._faces import as_faces
from .._files import check_output
from ..datasets._classes import class_key
from ..datasets._listing import list_files

_RESULT_SUFFIXES = (".joblib", ".pkl", ".html", ".htm", ".svg")
_COLUMNS = ("labels", "target", "groups", "split")


def as_dataset(data: Any) -> Bunch:
    """Complete a `Bunch` that a user may have made by hand. `target` then numbers the `target_names`."""
    if not isinstance(data, Mapping) or "data" not in data:
        raise TypeError(
            f"Expected a loader's Bunch, but got a {type(data).__name__}. "
            "For a list of faces, pass sklearn.utils.Bunch(data=faces, target=labels, groups=subjects)."
        )
    faces, names = as_faces(data["data"]), data.get("target_names")
    if not faces:
        raise ValueError("The data has no faces.")
    columns = {key: None if data.get(key) is None else np.asarray(data[key]) for key in _COLUMNS}
    for key, column in columns.items():
        if column is not None and len(column) != len(faces):
            raise ValueError(f"The data has {len(faces):,} faces, but {len(column):,} entries in {key!r}.")
    target = columns["labels"] if columns["target"] is None else columns["target"]
    if target is not None and target.ndim == 2:
        names = range(target.shape[1]) if names is None else names
    elif target is not None and (names is None or target.dtype.kind not in "iu"):
        names, target = np.unique(target, return_inverse=True)
    names = None if target is None else np.asarray(names).tolist()
    if names and columns["labels"] is not None and np.array(names)[target].tolist() != columns["labels"].tolist():
        warnings.warn("The data's `labels` differ from its `target` and `target_names`, which are used.", stacklevel=3)
    if (groups := columns["groups"]) is not None:  # a fitter and a classifier split by the faces' subjects
        pairs = zip(faces, groups.tolist(), strict=True)
        faces = [face if face.subject == group else replace(face, subject=group) for face, group in pairs]
    elif all(face.subject is not None for face in faces):
        groups = np.array([str(face.subject) for face in faces])
    return Bunch(**{**data, **columns, "data": faces, "target": target, "target_names": names, "groups": groups})


def take(dataset: Bunch, rows: Ints) -> Bunch:
    """Keep some faces."""
    columns = {key: dataset[key][rows] for key in _COLUMNS if dataset.get(key) is not None}
    return Bunch(**{**dataset, **columns, "data": [dataset.data[row] for row in rows]})


def part_of(dataset: Bunch, part: str) -> Bunch:
    """Give the "train" or the "test" part of a set with a fixed split, and any other set whole."""
    return take(dataset, np.flatnonzero(rows_of_part(dataset, part)))


def rows_of_part(dataset: Bunch, part: str) -> np.ndarray:
    """Mark the faces of a part. A validation part tests if there is no test part, and is otherwise not used."""
    present = set() if dataset.get("split") is None else set(dataset.split.tolist())
    held_out = next((name for name in ("test", "val") if name in present), None)
    if "train" not in present or held_out is None:
        return np.ones(len(dataset.data), bool)
    return dataset.split == (part if part == "train" else held_out)


def has_fixed_split(dataset: Bunch) -> bool:
    return not rows_of_part(dataset, "train").all()


def match_names(names: Sequence[Any], known: Sequence[Any]) -> Ints:
    """Give each name's place among the `known` ones, under any usual spelling, or -1."""
    exact = {str(name): number for number, name in enumerate(known)}
    taken = set(map(str, names))
    spelled = {class_key(name): number for name, number in exact.items() if name not in taken}
    return np.array([exact.get(str(name), spelled.get(class_key(name), -1)) for name in names], dtype=np.intp)


def select_classes(dataset: Bunch, names: Sequence[str]) -> Bunch:
    """Keep the faces of some classes, or the columns of some action units."""
    known = list(dataset.target_names or ())
    numbers = match_names(names, known)
    for missing in np.flatnonzero(numbers < 0).tolist():
        listed = ", ".join(known) or "none"
        raise ValueError(f"The data has no class {names[missing]!r}. Its classes are: {listed}.")
    kept = np.unique(numbers)
    if dataset.target.ndim == 2:
        target = dataset.target[:, kept]
    else:
        dataset = take(dataset, np.flatnonzero(np.isin(dataset.target, kept)))
        target = np.searchsorted(kept, dataset.target)
    return Bunch(**{**dataset, "target": target, "target_names": [known[number] for number in kept]})


def with_shuffled_labels(dataset: Bunch) -> Bunch:
    if dataset.target is None:
        raise ValueError("The data has no labels to shuffle.")
    shuffled = take(dataset, np.random.default_rng(0).permutation(len(dataset.data)))
    return Bunch(**{**dataset, "target": shuffled.target, "labels": shuffled.get("labels")})


def with_scale(dataset: Bunch, scale: float) -> Bunch:
    """Give the length of a pixel to the faces that have none."""
    return Bunch(**{**dataset, "data": [replace(face, scale=face.scale or scale) for face in dataset.data]})


def check_result_paths(paths: Sequence[Path], sources: Sequence[Path]) -> None:
    """Refuse to write over a source, or over a file of a source folder other than an earlier model or report."""
    inputs = list(sources)
    if any(path.exists() for path in paths):
        for folder in filter(Path.is_dir, sources):
            inputs += [file for file in list_files(folder) if file.suffix.lower() not in _RESULT_SUFFIXES]
    for path in paths:
        check_output(path, inputs)
