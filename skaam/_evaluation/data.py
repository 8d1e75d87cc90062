"""Choose the faces of a data set and the fitter for them, and set aside the faces that cannot be used."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.utils import Bunch

import skaam

from .._faces import Face, FittedFace, name_of
from .._features.neutral import neutral_fault
from .._files import check_output
from .._fitters.registry import FITTERS, fitter_class
from .._images import ImageError, load_grey
from .._parallel import Workers
from .._pretrained import load_pretrained
from .._recipes import CHANGE, DEFAULT_FEATURES
from ..datasets._listing import list_files

TRAINED_FITTERS = tuple(FITTERS)

_RESULT_SUFFIXES = (".joblib", ".pkl", ".html", ".htm")


@dataclass(frozen=True)
class Fault:
    """Why a file, or a face in it, has no result."""

    name: str
    cause: str


def check_result_path(path: Path, folder: Path, labels: Path | bool | None) -> None:
    """Refuse to write over any file of a data set. An earlier model or report in its folder is none."""
    inputs = [file for file in list_files(folder) if file.suffix.lower() not in _RESULT_SUFFIXES]
    check_output(path, [*inputs, labels] if isinstance(labels, Path) else inputs)


def select_classes(dataset: Bunch, names: Sequence[str]) -> Bunch:
    """Keep the faces of some classes."""
    known = list(dataset.target_names or ())
    for name in names:
        if name not in known:
            raise ValueError(f"The data has no class {name!r}. Its classes are: {', '.join(known) or 'none'}.")
    kept = [number for number, name in enumerate(known) if name in names]
    rows = np.flatnonzero(np.isin(dataset.target, kept))
    chosen = {
        "data": [dataset.data[row] for row in rows],
        "target": np.searchsorted(kept, dataset.target[rows]),
        "groups": None if dataset.groups is None else dataset.groups[rows],
        "target_names": [known[number] for number in kept],
    }
    return Bunch(**(dataset | chosen))


def make_fitter(name: str, n_jobs: int | None = None, verbose: bool | None = False) -> Any:
    """Make the fitter that the commands call `name`. It gives NaN points to a face that it cannot find."""
    if name == "given":
        return skaam.GivenLandmarks()
    settings = {"on_failure": "nan", "n_jobs": n_jobs, "verbose": verbose}
    if name == "ready":
        return load_pretrained("landmarks", **settings)
    return fitter_class(name)(**settings)


def are_bare_shapes(faces: Sequence[Face]) -> bool:
    return all(face.image is None for face in faces)


def suitable_features(faces: Sequence[Face]) -> str:
    return "shape" if are_bare_shapes(faces) else DEFAULT_FEATURES


def is_mostly_annotated(faces: Sequence[Face]) -> bool:
    return 2 * sum(face.landmarks is not None for face in faces) > len(faces)


def without_unused_neutrals(faces: Sequence[Face], feature_sets: Sequence[str]) -> list[Face]:
    """Spare the searches of neutral faces that no feature reads."""
    if not any(CHANGE in features for features in feature_sets):
        return [replace(face, neutral=None) for face in faces]
    if not any(face.neutral for face in faces):
        raise ValueError(f"Features with {CHANGE!r} subtract each face's neutral, but the data has no neutral faces.")
    return list(faces)


def find_input_faults(faces: Sequence[Face], fitter: str, workers: Workers) -> list[str | None]:
    """Say of each face why the fitter or its training would stop at it. The ready fitter stops at none."""
    if fitter == "ready":
        return [None] * len(faces)
    if all(face.landmarks is None for face in faces):
        raise ValueError(f"The fitter {fitter!r} needs landmarks, but the data has none. Use the fitter 'ready'.")
    return list(workers.map(partial(_input_fault, fitter), faces, "Checking", len(faces)))


def _input_fault(fitter: str, face: Face) -> str | None:
    if fitter == "given" and face.landmarks is None:
        return "it has no landmarks"
    try:
        if face.image is not None or fitter != "given":
            load_grey(face.image)
    except ImageError as error:
        return str(error)
    return None


def search(fitter: Any, faces: Sequence[Face], workers: Workers) -> list[FittedFace]:
    """Search each face once."""
    return list(workers.map(partial(_search_one, fitter), faces, "Searching", len(faces)))


def _search_one(fitter: Any, face: Face) -> FittedFace:
    return fitter.transform([face])[0]


def search_fault(face: FittedFace, features: str) -> str | None:
    """Say why `features` cannot be taken from what was found, if they cannot."""
    if face.failure or CHANGE not in features:
        return face.failure
    if face.neutral and np.array_equal(face.neutral.landmarks, face.landmarks, equal_nan=True):
        return "it is its own neutral face, so a change of zero would give its class away"
    return neutral_fault(face)


def list_faults(faces: Sequence[Face], causes: Sequence[str | None]) -> list[Fault]:
    return [
        Fault(name_of(face, row), cause) for row, (face, cause) in enumerate(zip(faces, causes, strict=True)) if cause
    ]


def check_classes_left(labels: np.ndarray, faults: Sequence[Fault], where: str) -> None:
    """Refuse to train a classifier on fewer than two classes."""
    if len(set(labels)) < 2:
        hint = f" {len(faults)} faces were set aside, such as {faults[0].name}: {faults[0].cause}." if faults else ""
        raise ValueError(f"A classifier needs faces of 2 classes or more, but {where} has {len(set(labels))}.{hint}")
