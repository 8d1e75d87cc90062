"""Following one face through frames. All state lives in the iterator.

Optical flow says how the points moved, and the fitter's search says where they are. The flow is smooth but would
drift, and the search is steady over time but jitters, so each frame's result is a blend of the two.
All that the tracker knows of a fitter is its `Locator`, and the `Follower` that this makes for each track.
"""

import os
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from .._core.geometry.procrustes import apply_pose
from .._core.image.flow import common_move, point_flow
from .._core.image.sampling import Pyramid
from .._core.jit import Floats, Floats1, Floats2, Grey, kernel
from .._faces import Face, FittedFace, as_faces, name_of
from .._images import IMAGE_TYPES, ImageError, load_grey
from .._video import read_frames
from .confidence import CONFIDENT
from .locator import Failure, Locator
from .selection import Fit

_COARSE_SIZES, _FINE_SIZE = (12.0, 28.0), 56.0  # of the object in the flow's frames, in pixels
_LEAST_GAIN = 0.3  # the search's share in the blend, where it agrees with the flow
_TOLERANCE = 0.04  # object sizes between the two, at which the flow's share is halved
_DISAGREEMENT = 0.015  # mean distance between two shapes, in object sizes
_LONGEST_WAIT = 32  # frames between full searches, which free a track that is stuck
_LEAST_CONFIDENCE, _LEAST_CORRELATION, _MOST_DOUBTFUL_FRAMES = 0.01, 0.6, 30
_OUT_OF_VIEW = Failure("no face was in view")


def track(locator: Locator, frames: Any, on_failure: str) -> Iterator[FittedFace]:
    """Start each frame from the last, and search afresh while the face is lost."""
    if isinstance(frames, (str, os.PathLike)):
        frames = read_frames(frames)
    elif isinstance(frames, (np.ndarray, dict)) or not isinstance(frames, Iterable):
        frames = as_faces(frames)  # which refuses a single image, whose rows would pass for frames
    return _tracked(locator, frames, on_failure)


def _tracked(locator: Locator, frames: Iterable[Any], on_failure: str) -> Iterator[FittedFace]:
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
            if on_failure != "nan":
                raise ValueError(f"{name_of(face, index)}: {error}. on_failure='nan' gives it NaN points.") from error
            yield locator.report(face, Failure(str(error)))
            continue
        if current is None or not current.advance(image):
            fit = locator.recover(image, face.box, last_pose, index)
            current = _Track(locator, fit) if fit else None
        if current is None:
            yield locator.report(face, _OUT_OF_VIEW)
        else:
            last_pose = current.pose
            yield locator.report(face, current.fit, current.points)


class _Track:
    """One face, from when it is found until it is lost."""

    def __init__(self, locator: Locator, fit: Fit) -> None:
        self.locator, self.follower = locator, locator.make_follower()
        self.pyramid, self.fit, self.points = fit.pyramid, fit, fit.points  # `points` are those after the blend
        self.pose, self.velocity = locator.pose_of(fit.points), 0j
        self.wait, self.unchecked_frames, self.doubtful_frames = _LONGEST_WAIT, 0, 0

    def advance(self, image: Grey) -> bool:
        """Move on to the next frame, and say whether the face is still there."""
        locator, (scale, centre) = self.locator, self.pose
        pyramid = locator.crop(image, (scale, centre + self.velocity))
        flowed, correlations = self._flow(pyramid)
        self.pyramid = pyramid
        self.fit = locator.follow(self.follower, pyramid, apply_pose(self.fit.points, 1 + 0j, self.velocity))

        self.unchecked_frames += 1
        suspect = self.fit.confidence < CONFIDENT or self._disagrees(flowed)
        replaced = (suspect or self.unchecked_frames >= self.wait) and self._check(image)
        if self.fit.confidence >= CONFIDENT and not replaced:
            self.follower.learn()
        self.points = _blend(flowed, self.fit.points, correlations, _TOLERANCE * abs(scale))
        self.pose = locator.pose_of(self.points)

        self.doubtful_frames = self.doubtful_frames + 1 if self.fit.confidence < CONFIDENT else 0
        # A hand or a shadow lowers the confidence for a while. A cut also breaks the flow.
        return self.fit.confidence >= CONFIDENT or (
            self.fit.confidence >= _LEAST_CONFIDENCE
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
        return np.hypot(*(points - self.fit.points).T).mean() > _DISAGREEMENT * abs(self.pose[0])

    def _check(self, image: Grey) -> bool:
        """Run the full search, and take its result if that is confident and new. Then the next check comes sooner."""
        fit = self.locator.fit_from_pose(image, (self.pose[0], self.pose[1] + self.velocity))
        replaced = fit.confidence >= CONFIDENT and (self.fit.confidence < CONFIDENT or self._disagrees(fit.points))
        if replaced:
            self.fit, self.follower = fit, self.locator.make_follower()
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
