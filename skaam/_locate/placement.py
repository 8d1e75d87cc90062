"""Where boxes come from, and where the object sits in them: in the user's boxes, and in what the detector finds."""

from collections.abc import Callable, Sequence
from typing import Any, NotRequired, TypeAlias, TypedDict

import numpy as np

from .._cache import remembered_grey
from .._core.geometry.procrustes import Pose
from .._core.jit import Floats, Grey
from .._core.search.windows import Stage, pack_stages
from .._estimator import check_choice
from .boxes import Candidate, square, typical_pose, whole_image
from .detection import BoxFinder, FaceFinder, Finder, ObjectFinder
from .object_search import learn_object_search, moves_about
from .training import TrainingSet

Detector: TypeAlias = str | Callable[[Grey], Any] | None

# "auto" keeps the source that training chose. Both face detectors give the same kind of box.
_SOURCES = {"face": "face", "viola-jones": "face", "cropped": "image", None: "image"}
_DETECTED_IMAGES = 50
_FIRST_IMAGES = 10  # if the face detector finds none of these, the objects are no faces
_MATCH = 0.6  # the largest `_mismatch` of a detection that counts as the annotated object
_BOX_SLACK = 0.25
_FORMAT_1_GROWTH, _FORMAT_1_DROP = 0.65, 0.14  # the face detector's box, as seen from the one that 0.1.0 found


class Placement(TypedDict):
    given: Floats  # the typical pose in a user's box, as `boxes.place` takes it
    detected: Floats  # the same for the source's boxes
    source: str  # of boxes, where a face has none: "face", "object", "callable" or "image"
    box_slack: float  # if the start moves more object sizes than this from a user's box, the fit is checked
    stages: NotRequired[list[Stage]]  # the detector that was learned for the source "object"
    sizes: NotRequired[list[float]]  # and the sizes that it scans for


def check_detector(detector: Any) -> None:
    """Refuse a bad value of the `detector` parameter."""
    if not callable(detector):
        check_choice("detector", detector, "auto", *_SOURCES)


def finder_of(placement: Placement, detector: Detector) -> tuple[Finder, Floats]:
    """Give the source of boxes, and the pose in them. A detector that was set after training gives a user's boxes."""
    check_detector(detector)
    source = "callable" if callable(detector) else _SOURCES.get(detector, placement["source"])
    relative = placement["detected"] if source == placement["source"] else placement["given"]
    if source == "object":
        return ObjectFinder(pack_stages(placement["stages"]), placement["sizes"]), relative
    if source == "callable" and not callable(detector):
        raise ValueError(f"The fitter was trained with a callable detector, but now has {detector!r}. Fit it again.")
    return BoxFinder() if source == "image" else _named_finder(detector), relative


def _named_finder(detector: Detector) -> Finder:
    return BoxFinder(detector) if callable(detector) else FaceFinder(is_learned=detector != "viola-jones")


def placement_from_format_1(placement: dict[str, Any]) -> None:
    """Convert the placement of skaam 0.1.0, which held the pose in Viola-Jones boxes and never doubted a user's box."""
    placement["box_slack"] = np.inf
    if placement["source"] == "face":
        placement["detected"] = (placement["detected"] - [0, 0, 0, _FORMAT_1_DROP]) / _FORMAT_1_GROWTH


def learn_placement(training: TrainingSet, poses: Sequence[Pose], detector: Detector) -> tuple[Placement, np.ndarray]:
    """Learn it from the faces' true `poses`. Also give the placed poses as seen from the true ones, `(n, 2)`."""

    def typical(boxes: dict[int, Candidate]) -> tuple[Floats, np.ndarray]:
        return typical_pose(list(boxes.values()), [poses[row] for row in boxes])

    given = {row: Candidate(face.box) for row, face in enumerate(training.faces) if face.box is not None}
    given_pose, given_errors = typical(given or dict(enumerate(map(_square_around, training.shapes[: len(poses)]))))
    pose, errors = typical({row: Candidate(whole_image(*size)) for row, size in enumerate(training.image_sizes)})
    placement = Placement(given=given_pose, detected=pose, source="image", box_slack=_BOX_SLACK)
    if detector not in (None, "cropped"):
        source = "callable" if callable(detector) else "face"
        found = _detect(training, poses, _named_finder(detector), must_find=detector != "auto")
        if not found and detector != "auto":
            raise ValueError(f"detector={detector!r} found the annotated object in none of the training images.")
        if not found and moves_about(errors):
            source, (stages, sizes) = "object", learn_object_search(training)
            if found := _detect(training, poses, ObjectFinder(pack_stages(stages), sizes), must_find=True):
                placement["stages"], placement["sizes"] = stages, sizes
        if found:
            placement["source"], (placement["detected"], errors) = source, typical(found)
    if placement["source"] == "object" and moves_about(given_errors):
        placement["box_slack"] = 0.0  # the start cannot learn to undo such boxes, so the detector looks inside them
    elif 2 * len(given) >= len(poses):
        errors = given_errors if placement["source"] == "image" else np.r_[given_errors, errors]
    return placement, errors


def _detect(training: TrainingSet, poses: Sequence[Pose], finder: Finder, must_find: bool) -> dict[int, Candidate]:
    """Match detections to some annotated objects. Unless it `must_find`, give none if it finds only half of them."""

    def match(row: int) -> Candidate | None:
        size, centre = abs(poses[row][0]), poses[row][1]
        candidates = finder.everything(remembered_grey(training.faces[row].image), 0.7 * size)
        best = min(candidates, key=lambda candidate: _mismatch(candidate, size, centre), default=None)
        return best if best and (not finder.detects or _mismatch(best, size, centre) < _MATCH) else None

    rows = training.rng.permutation(len(poses))[:_DETECTED_IMAGES].tolist()
    matches = training.map(match, rows[:_FIRST_IMAGES], "Detecting")
    if any(matches) or must_find:
        matches += training.map(match, rows[_FIRST_IMAGES:], "Detecting")
    found = {row: candidate for row, candidate in zip(rows, matches, strict=False) if candidate}
    return found if must_find or 2 * len(found) > len(rows) else {}


def _mismatch(candidate: Candidate, size: float, centre: complex) -> float:
    return abs(candidate.centre - centre) / candidate.size + abs(np.log(candidate.size / size)) / 2


def _square_around(shape: Floats) -> Candidate:
    return Candidate(square(np.ptp(shape, axis=0).max(), complex(*(shape.min(axis=0) + shape.max(axis=0)) / 2)))
