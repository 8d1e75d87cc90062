"""Where the object sits in a box: in the user's boxes, and in what the detector finds."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from typing import Any, TypeAlias, TypedDict

import numpy as np

from .._cache import remembered_grey
from .._core.geometry.procrustes import Pose
from .._core.jit import Floats, Grey
from .._estimator import check_choice
from .._faces import Box, as_box
from .detection import Candidate, Sweep, sweep_for_faces
from .training import TrainingSet

Detector: TypeAlias = str | Callable[[Grey], Any] | None

_SOURCES = {"face": "face", "cropped": "image", None: "image"}  # "auto" keeps the source that training chose
_DETECTED_IMAGES = 50
_FIRST_IMAGES = 10  # if the face detector finds none of these, the objects are no faces


class Placement(TypedDict):
    """Each array is a typical pose in a box: the scale's two parts in box sizes, and the centre in box fractions."""

    given: Floats
    detected: Floats
    source: str  # of boxes, where a face has none: "face", "callable" or "image"


def check_detector(detector: Any) -> None:
    """Refuse a bad value of the `detector` parameter."""
    if not callable(detector):
        check_choice("detector", detector, "auto", *_SOURCES)


def place(relative: Floats, candidate: Candidate) -> Pose:
    """Give the typical pose of the object in a box."""
    (x0, y0, x1, y1), (real, imaginary, across, down) = candidate.box, relative.tolist()
    turn = complex(np.exp(1j * candidate.tilt)) if candidate.tilt else 1.0
    offset = complex(across * (x1 - x0), down * (y1 - y0))
    return complex(real, imaginary) * max(x1 - x0, y1 - y0) * turn, complex(x0 + x1, y0 + y1) / 2 + offset * turn


def detection(placement: Placement, detector: Detector) -> tuple[str, Floats]:
    """Give the source of boxes, and the pose in them. A detector that was set after training gives a user's boxes."""
    check_detector(detector)
    source = "callable" if callable(detector) else _SOURCES.get(detector, placement["source"])
    return source, placement["detected"] if source == placement["source"] else placement["given"]


def box_around(relative: Floats, pose: Pose) -> Box:
    """Give the square box in which `pose` has the typical size and place."""
    side = abs(pose[0]) / float(np.hypot(*relative[:2]))
    centre = pose[1] - complex(*relative[2:]) * side
    return centre.real - side / 2, centre.imag - side / 2, centre.real + side / 2, centre.imag + side / 2


def find_candidates(
    image: Grey, source: str, detector: Detector, sweeps: tuple[Sweep, ...]
) -> Iterator[Iterable[Candidate]]:
    """Yield lists of boxes to try, until the caller is content."""
    if source == "face":
        yield from sweep_for_faces(image, sweeps)
    elif source == "image":
        yield [_whole_image(image.shape[1], image.shape[0])]
    elif callable(detector):
        boxes = detector(image)
        boxes = [] if boxes is None else [boxes] if np.shape(boxes) == (4,) else boxes
        yield [Candidate(as_box(box, "The detector's result")) for box in boxes]
    else:
        raise ValueError(f"The fitter was trained with a callable detector, but now has {detector!r}. Fit it again.")


def learn_placement(training: TrainingSet, poses: Sequence[Pose], detector: Detector) -> tuple[Placement, np.ndarray]:
    """Learn it from the faces' true `poses`. Also give the placed poses as seen from the true ones, `(n, 2)`."""
    source, detected = _detect(training, poses, detector)
    given = {row: Candidate(face.box) for row, face in enumerate(training.faces) if face.box is not None}
    boxes = given or {row: _square_around(shape) for row, shape in enumerate(training.shapes[: len(poses)])}
    given_pose, given_errors = _typical_pose(boxes, poses)
    detected_pose, errors = _typical_pose(detected, poses)
    if 2 * len(given) >= len(poses):
        errors = given_errors if source == "image" else np.r_[given_errors, errors]
    return Placement(given=given_pose, detected=detected_pose, source=source), errors


def _typical_pose(boxes: dict[int, Candidate], poses: Sequence[Pose]) -> tuple[Floats, np.ndarray]:
    corners = np.array([candidate.box for candidate in boxes.values()])
    scales, centres = np.array([poses[row] for row in boxes]).T
    sides = corners[:, 2:] - corners[:, :2]
    offsets = (np.c_[centres.real, centres.imag] - corners[:, :2]) / sides - 0.5
    scale = np.median(np.abs(scales) / sides.max(axis=1)) * np.exp(1j * np.angle((scales / np.abs(scales)).sum()))
    relative = np.array([scale.real, scale.imag, *np.median(offsets, axis=0)])
    placed_scales, placed_centres = np.array([place(relative, candidate) for candidate in boxes.values()]).T
    return relative, np.c_[placed_scales / scales, (placed_centres - centres) / scales]


def _detect(training: TrainingSet, poses: Sequence[Pose], detector: Detector) -> tuple[str, dict[int, Candidate]]:
    source = "callable" if callable(detector) else "face"

    def match(row: int) -> Candidate | None:
        scale, centre = poses[row]
        image = remembered_grey(training.faces[row].image)
        share = abs(scale) / min(image.shape)  # only sizes near the annotated one need be searched
        sweeps = tuple(Sweep(min(2 * share, 1.05), 0.8 * share, stride) for stride in (2, 1))
        candidates = chain.from_iterable(find_candidates(image, source, detector, sweeps))
        if source == "callable":
            return min(candidates, key=lambda candidate: _mismatch(candidate.box, abs(scale), centre), default=None)
        return next((candidate for candidate in candidates if _mismatch(candidate.box, abs(scale), centre) < 0.6), None)

    if detector not in (None, "cropped"):
        rows = training.rng.permutation(len(poses))[:_DETECTED_IMAGES].tolist()
        matches = training.map(match, rows[:_FIRST_IMAGES], "Detecting")
        if any(matches) or detector != "auto":
            matches += training.map(match, rows[_FIRST_IMAGES:], "Detecting")
        found = {row: candidate for row, candidate in zip(rows, matches, strict=False) if candidate}
        if len(found) > (len(rows) / 2 if detector == "auto" else 0):
            return source, found
        if detector != "auto":
            raise ValueError(
                f"detector={detector!r} found the annotated object in none of {len(rows)} training images."
            )
    return "image", {row: _whole_image(*size) for row, size in enumerate(training.image_sizes)}


def _mismatch(box: Box, size: float, centre: complex) -> float:
    side = max(box[2] - box[0], box[3] - box[1])
    return abs(complex(box[0] + box[2], box[1] + box[3]) / 2 - centre) / side + abs(np.log(side / size)) / 2


def _whole_image(width: int, height: int) -> Candidate:
    return Candidate((-0.5, -0.5, width - 0.5, height - 0.5))


def _square_around(shape: Floats) -> Candidate:
    x, y = (shape.min(axis=0) + shape.max(axis=0)) / 2
    half = np.ptp(shape, axis=0).max() / 2
    return Candidate((x - half, y - half, x + half, y + half))
