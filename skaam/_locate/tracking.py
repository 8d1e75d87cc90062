"""Following one face through frames. All state lives in the iterator.

Optical flow says how the points moved, and the fitter's search says where they are. The flow is smooth but would
drift, and the search is steady over time but jitters, so each frame's result is a blend of the two.
"""

import os
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

import numpy as np

from .._core.geometry.procrustes import Pose, apply_pose, find_pose
from .._core.image.flow import common_move, point_flow
from .._core.image.sampling import Pyramid
from .._core.jit import Floats, Floats1, Floats2, Grey, kernel
from .._faces import Box, Face, FittedFace, as_faces, name_of
from .._images import IMAGE_TYPES, ImageError, load_grey
from .._video import read_frames
from .confidence import CONFIDENT
from .detection import ALL_SWEEPS
from .selection import Fit, main_fit

Fitter = Any

_COARSE_SIZES, _FINE_SIZE = (12.0, 28.0), 56.0  # of the object in the flow's frames, in pixels
_LEAST_GAIN = 0.3  # the search's share in the blend, where it agrees with the flow
_TOLERANCE = 0.04  # object sizes between the two, at which the flow's share is halved
_DISAGREEMENT = 0.015  # mean distance between two shapes, in object sizes
_LONGEST_WAIT = 32  # frames between full searches, which free a track that is stuck
_LEAST_CONFIDENCE, _LEAST_CORRELATION, _MOST_DOUBTFUL_FRAMES = 0.01, 0.6, 30
_CHEAP_ROUNDS = 2  # of the detector's; they run in every frame without a face, and the others take turns
_OTHER_ROUNDS = len(ALL_SWEEPS) + 1 - _CHEAP_ROUNDS


def track(fitter: "Fitter", frames: Any) -> Iterator[FittedFace]:
    """Start each frame from the last, and search afresh while the face is lost."""
    if isinstance(frames, (str, os.PathLike)):
        frames = read_frames(frames)
    elif isinstance(frames, (np.ndarray, dict)) or not isinstance(frames, Iterable):
        frames = as_faces(frames)  # which refuses a single image, whose rows would pass for frames
    return _tracked(fitter, frames)


def _tracked(fitter: "Fitter", frames: Iterable[Any]) -> Iterator[FittedFace]:
    current, last_pose = None, None
    for index, frame in enumerate(frames):
        if not isinstance(frame, (Face, *IMAGE_TYPES)):
            raise TypeError(
                f"Frame {index} is a {type(frame).__name__}; expected an array, a path, an image or a Face."
            )
        face = frame if isinstance(frame, Face) else Face(frame)
        try:
            image = load_grey(face.image)
        except ImageError as error:
            if fitter.on_failure != "nan":
                raise ValueError(f"{name_of(face, index)}: {error}. on_failure='nan' gives it NaN points.") from error
            yield _nothing(fitter, face, str(error))
            continue
        if current is None or not current.advance(image):
            fit = main_fit(_rounds(fitter, image, face.box, last_pose, index), must_be_likely=True)
            current = _Track(fitter, fit) if fit else None
        if current is None:
            yield _nothing(fitter, face, "no face was in view")
        else:
            last_pose = current.pose
            yield FittedFace(face.image, current.points, current.confidence)


def _nothing(fitter: "Fitter", face: Face, reason: str) -> FittedFace:
    return FittedFace(face.image, np.full(fitter.mean_shape_.shape, np.nan), 0.0, failure=reason)


def _rounds(
    fitter: "Fitter", image: Grey, box: Box | None, last_pose: Pose | None, index: int
) -> Iterator[Iterable[Fit]]:
    """Look for a face in its box, or else with the detector and where it was last seen."""
    if box is not None:
        yield filter(None, [fitter._find(image, box)])
        return
    rounds = fitter._detected_fits(image)
    if index == 0:
        yield from rounds
        return
    yield from islice(rounds, _CHEAP_ROUNDS)
    if last_pose is not None:
        yield [fitter._fit_from(image, last_pose)]
    yield from islice(rounds, index % _OTHER_ROUNDS, index % _OTHER_ROUNDS + 1)


class _Track:
    """One face, from when it is found until it is lost."""

    def __init__(self, fitter: "Fitter", fit: Fit) -> None:
        self.fitter, self.follow = fitter, fitter._follower()
        self.pyramid, self.confidence = fit.pyramid, fit.confidence
        self.points = self.found = fit.points  # after and before the blend
        self.pose, self.velocity = find_pose(fitter.mean_shape_, fit.points), 0j
        self.wait, self.unchecked_frames, self.doubtful_frames = _LONGEST_WAIT, 0, 0

    def advance(self, image: Grey) -> bool:
        """Move on to the next frame, and say whether the face is still there."""
        fitter, (scale, centre) = self.fitter, self.pose
        pyramid = fitter._pyramid(image, (scale, centre + self.velocity))
        flowed, correlations = self._flow(pyramid)
        self.found = self.follow(pyramid, apply_pose(self.found, 1 + 0j, self.velocity))
        self.pyramid, self.confidence = pyramid, fitter._confidence(pyramid, self.found)

        self.unchecked_frames += 1
        suspect = self.confidence < CONFIDENT or self._disagrees(flowed)
        replaced = (suspect or self.unchecked_frames >= self.wait) and self._check(image)
        if self.confidence >= CONFIDENT and not replaced and hasattr(self.follow, "learn"):
            self.follow.learn()
        self.points = _blend(flowed, self.found, correlations, _TOLERANCE * abs(scale))
        self.pose = find_pose(fitter.mean_shape_, self.points)

        self.doubtful_frames = self.doubtful_frames + 1 if self.confidence < CONFIDENT else 0
        # A hand or a shadow lowers the confidence for a while. A cut also breaks the flow.
        return self.confidence >= CONFIDENT or (
            self.confidence >= _LEAST_CONFIDENCE
            and correlations.mean() >= _LEAST_CORRELATION
            and self.doubtful_frames <= _MOST_DOUBTFUL_FRAMES
        )

    def _flow(self, pyramid: Pyramid) -> tuple[Floats, Floats]:
        """Update the velocity from a few points well inside the face, and then follow every point."""
        size, centre = abs(self.pose[0]), self.pose[1]
        inner = apply_pose(self.points[:: max(len(self.points) // 8, 1)].copy(), 0.5 + 0j, centre / 2)
        for flow_size in _COARSE_SIZES:
            self.velocity = common_move(self.pyramid, pyramid, inner, self.velocity, size / flow_size)
        return point_flow(self.pyramid, pyramid, self.points, self.velocity, size / _FINE_SIZE)

    def _disagrees(self, points: Floats) -> bool:
        return np.hypot(*(points - self.found).T).mean() > _DISAGREEMENT * abs(self.pose[0])

    def _check(self, image: Grey) -> bool:
        """Run the full search, and take its result if that is confident and new. Then the next check comes sooner."""
        fit = self.fitter._fit_from(image, (self.pose[0], self.pose[1] + self.velocity))
        replaced = fit.confidence >= CONFIDENT and (self.confidence < CONFIDENT or self._disagrees(fit.points))
        if replaced:
            self.found, self.confidence, self.follow = fit.points, fit.confidence, self.fitter._follower()
        self.wait, self.unchecked_frames = 1 if replaced else min(2 * self.wait, _LONGEST_WAIT), 0
        return replaced


@kernel
def _blend(flowed: Floats2, found: Floats2, correlations: Floats1, tolerance: float) -> Floats:
    """Trust each point's flow as far as its patches correlate and the search agrees with it."""
    points = np.empty(found.shape)
    for i in range(len(found)):
        dx, dy = flowed[i, 0] - found[i, 0], flowed[i, 1] - found[i, 1]
        trust = (1 - _LEAST_GAIN) * correlations[i] / (1 + (dx * dx + dy * dy) / tolerance**2)
        points[i, 0], points[i, 1] = found[i, 0] + trust * dx, found[i, 1] + trust * dy
    return points
