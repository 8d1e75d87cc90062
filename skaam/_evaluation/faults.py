"""Find the faces that a model cannot use, so that each costs only its own result."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._faces import Face, FittedFace, name_of
from .._features.neutral import neutral_fault
from .._fitters.given import GivenLandmarks
from .._images import ImageError, load_grey
from .._locate.annotations import find_bad_annotations, rows_to_drop
from .._parallel import Workers
from .._pipeline import not_found_cause
from .models import learns, needs_neutrals, thawed


@dataclass(frozen=True)
class Fault:
    """Why a file, or a face in it, has no result."""

    name: str
    cause: str


def list_faults(faces: Sequence[Face], causes: Mapping[int, str]) -> list[Fault]:
    return [Fault(full_name(faces[row], row), causes[row]) for row in sorted(causes)]


def full_name(face: Face, row: int) -> str:
    """Name a face by its image, and by its ID too, since an image may hold several specimens."""
    name = name_of(face, row)
    return f"{name} ({face.name})" if face.name and str(face.name) not in name else name


def input_faults(fitter: Any, faces: Mapping[int, Face], workers: Workers) -> dict[int, str]:
    """Say at which faces training, or `GivenLandmarks`, would stop. A search stops at none."""
    is_given = isinstance(thawed(fitter), GivenLandmarks)
    if not (is_given or learns(fitter)):
        return {}
    annotated = {row: face for row, face in faces.items() if face.landmarks is not None}
    if not annotated:
        raise ValueError(
            f"{type(thawed(fitter)).__name__} needs landmarks, but the data has none. "
            "Use the ready model: --fitter ready, or load_pretrained('landmarks')."
        )
    read = {row: face for row, face in annotated.items() if face.image is not None or not is_given}
    checked = zip(read, workers.map(_image_fault, list(read.values()), "Checking"), strict=True)
    causes = {row: cause for row, cause in checked if cause}
    if is_given:
        return causes | dict.fromkeys(faces.keys() - annotated.keys(), "it has no landmarks")
    return causes | _annotation_faults({row: annotated[row] for row in annotated if row not in causes}, fitter, workers)


def _annotation_faults(faces: Mapping[int, Face], fitter: Any, workers: Workers) -> dict[int, str]:
    """Check the whole set once, so that all the offenders are listed, and none that is left out is tested."""
    rows, listed = list(faces), list(faces.values())
    if fitter.on_bad_annotation == "drop":
        return {rows[bad.row]: f"its annotation {bad.cause}" for bad in find_bad_annotations(listed, workers.n_jobs)}
    rows_to_drop(listed, fitter.on_bad_annotation, workers.n_jobs)
    return {}


def _image_fault(face: Face) -> str | None:
    try:
        load_grey(face.image)
    except ImageError as error:
        return str(error)
    return None


def search_faults(rest: Any, found: Mapping[int, Any]) -> dict[int, str]:
    """Say which of the searched faces the steps after the fitter cannot read."""
    subtracts = rest is not None and needs_neutrals(rest)
    faces = {row: face for row, face in found.items() if isinstance(face, FittedFace)}
    floor = getattr(rest, "min_confidence", 0.0)
    causes = {
        row: not_found_cause(face, floor) or (_neutral_fault(face, floor) if subtracts else None)
        for row, face in faces.items()
    }
    return {row: cause for row, cause in causes.items() if cause}


def _neutral_fault(face: FittedFace, floor: float) -> str | None:
    if face.neutral and np.array_equal(face.neutral.landmarks, face.landmarks, equal_nan=True):
        return "it is its own neutral face, so a change of zero would give its class away"
    hopeless = not_found_cause(face.neutral, floor) if face.neutral else None
    return neutral_fault(face) or (hopeless and f"in its neutral, {hopeless}")


def check_classes_left(labels: np.ndarray, faults: Sequence[Fault], where: str) -> None:
    """Refuse to train a classifier on fewer than two classes."""
    if (count := len(np.unique(labels))) < 2:
        hint = f" {len(faults)} faces were set aside, such as {faults[0].name}: {faults[0].cause}." if faults else ""
        raise ValueError(f"A classifier needs faces of 2 classes or more, but {where} has {count}.{hint}")
