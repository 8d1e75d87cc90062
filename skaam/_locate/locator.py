"""Finding an object in an image and judging the fit, around any fitter's search."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice
from typing import Any, Protocol

import numpy as np

from .._core.geometry.procrustes import Pose, apply_pose, find_pose
from .._core.geometry.schemes import Scheme
from .._core.image.sampling import Pyramid, build_pyramid
from .._core.jit import Floats, Grey
from .._faces import Box, Face, FittedFace, found_in
from .confidence import Confidence, confidence_of
from .detection import ALL_SWEEPS, Candidate, sweeps_for_everyone, tiles
from .placement import Detector, Placement, box_around, detection, find_candidates, place
from .selection import Fit, distinct_fits, main_fit
from .start import Start, find_start
from .training import REACH
from .uncertainty import Uncertainty, uncertainty_of

_SLACK = 0.25  # object sizes that the start may move before the crop is taken again
_SMALL = 0.2  # of the image's shorter side: it has room for so many smaller faces that false ones are common
_TILED_PIXELS = 160  # along the image's shorter side
_CHEAP_ROUNDS = 2  # of the detector's; they run in every frame without a face, and the others take turns
_OTHER_ROUNDS = len(ALL_SWEEPS) + 1 - _CHEAP_ROUNDS


@dataclass(frozen=True)
class Failure:
    """Why an image has no fit."""

    reason: str  # a clause, as `FittedFace.failure` shows it


NOT_FOUND = Failure("no face was found in it")


class Follower(Protocol):
    """The search along one track."""

    def search(self, pyramid: Pyramid, points: Floats, /) -> Floats:
        """Find the points in a new frame, starting from those of the last."""

    def learn(self) -> None:
        """Adapt to the frame that was searched last. The tracker calls this only after a confident fit."""


@dataclass(frozen=True)
class Locator:
    """A trained fitter as its callers and the tracker see it. It holds no state of its own, and is cheap to make."""

    mean_shape: Floats
    scheme: Scheme
    resolution: float  # the object's size, in pixels, in the finest frame that the search samples
    detector: Detector
    placement: Placement
    start_model: Start
    confidence_model: Confidence
    uncertainty_model: Uncertainty | None
    search: Callable[[Pyramid, Floats], tuple[Floats, Any]]  # gives the points and the trace
    make_follower: Callable[[], Follower]

    def crop(self, image: Grey, pose: Pose) -> Pyramid:
        """Keep what a search at `pose` can see."""
        scale, centre = pose
        return build_pyramid(image, centre, REACH * abs(scale), abs(scale) / self.resolution)

    def confidence(self, pyramid: Pyramid, points: Floats) -> float:
        """Give the probability that `points` are a good fit."""
        return confidence_of(self.confidence_model, self.mean_shape, pyramid, points)

    def pose_of(self, points: Floats) -> Pose:
        """Give the pose that takes the mean shape closest to `points`."""
        return find_pose(self.mean_shape, points)

    def box_of(self, points: Floats) -> Box:
        """Give the box from which a search would start at these points."""
        return box_around(self.placement["given"], self.pose_of(points))

    def fit_from_pose(self, image: Grey, guess: Pose) -> Fit:
        """Search from a pose that is as rough as a box's."""
        pyramid = self.crop(image, guess)
        pose = find_start(self.start_model, pyramid, guess)
        if abs(pose[1] - guess[1]) + abs(abs(pose[0]) - abs(guess[0])) > _SLACK * abs(guess[0]):
            pyramid = self.crop(image, pose)
        start = apply_pose(self.mean_shape, *pose)
        points, trace = self.search(pyramid, start)
        is_small = abs(pose[0]) < _SMALL * min(image.shape)
        return Fit(pyramid, start, points, partial(self.confidence, pyramid, points), is_small, trace)

    def fit_in_box(self, image: Grey, box: Box) -> Fit:
        """Search from a user's box."""
        return self.fit_from_pose(image, place(self.placement["given"], Candidate(box)))

    def follow(self, follower: Follower, pyramid: Pyramid, points: Floats) -> Fit:
        """Search a new frame of a track."""
        found = follower.search(pyramid, points)
        return Fit(pyramid, points, found, partial(self.confidence, pyramid, found))

    def candidates(self, image: Grey, min_size: float) -> Iterator[Pose]:
        """Give the rough poses of what may be objects, down to `min_size` pixels, without searching any."""
        source, relative = detection(self.placement, self.detector)
        rounds = find_candidates(image, source, self.detector, sweeps_for_everyone(image, min_size))
        return (place(relative, candidate) for candidate in chain.from_iterable(rounds))

    def main_fit(self, image: Grey) -> Fit | None:
        """Find the largest confident object, with the cheapest sweep that has one."""
        if self.detector == "cropped":
            return self._cropped_fit(image)
        return main_fit(self._detected_fits(image), must_be_likely=self._source == "face")

    def all_fits(self, image: Grey, min_size: float, *, or_best_guess: bool = False) -> list[Fit]:
        """Find each likely object down to `min_size` pixels, largest first.

        If there is none, `or_best_guess` gives the doubtful fit that `main_fit` would give, where it would give one.
        """
        if self.detector == "cropped":
            return [self._cropped_fit(image)]
        tried = [self.fit_from_pose(image, pose) for pose in self.candidates(image, min_size)]
        likely = distinct_fits(tried)
        if not likely and self._source == "face":
            return distinct_fits(chain.from_iterable(self._detected_fits(image)))
        return [max(tried, key=lambda fit: fit.confidence)] if or_best_guess and tried and not likely else likely

    def recover(self, image: Grey, box: Box | None, last_pose: Pose | None, frame: int) -> Fit | None:
        """Find a likely object to begin a track with: in its box, or with the detector and where it was last seen.

        After frame 0 the costly sweeps take turns, so that a video with no face in view stays quick.
        """
        if box is not None:
            return main_fit([[self.fit_in_box(image, box)]], must_be_likely=True)
        if self.detector == "cropped":
            return self._cropped_fit(image)
        rounds = self._detected_fits(image) if frame == 0 else self._some_rounds(image, last_pose, frame)
        return main_fit(rounds, must_be_likely=True)

    def report(self, face: Face, fit: Fit | Failure, points: Floats | None = None) -> FittedFace:
        """Make the user's record of a search. `points` take the place of the fit's own, as a tracker's do."""
        if isinstance(fit, Failure):
            return found_in(face, np.full(self.mean_shape.shape, np.nan), 0.0, failure=fit.reason, scheme=self.scheme)
        model, shown = self.uncertainty_model, fit.points if points is None else points
        errors = model and uncertainty_of(model, self.mean_shape, fit.pyramid, fit.points, fit.confidence)
        return found_in(face, shown, fit.confidence, scheme=self.scheme, uncertainty=errors)

    @property
    def _source(self) -> str:
        return detection(self.placement, self.detector)[0]

    def _cropped_fit(self, image: Grey) -> Fit:
        return self.fit_from_pose(image, next(self.candidates(image, 1)))

    def _some_rounds(self, image: Grey, last_pose: Pose | None, frame: int) -> Iterator[Iterable[Fit]]:
        rounds = self._detected_fits(image)
        yield from islice(rounds, _CHEAP_ROUNDS)
        if last_pose is not None:
            yield [self.fit_from_pose(image, last_pose)]
        yield from islice(rounds, frame % _OTHER_ROUNDS, frame % _OTHER_ROUNDS + 1)

    def _detected_fits(self, image: Grey) -> Iterator[Iterator[Fit]]:
        source, relative = detection(self.placement, self.detector)
        for candidates in find_candidates(image, source, self.detector, ALL_SWEEPS):
            yield (self.fit_from_pose(image, place(relative, each)) for each in candidates)
        if source == "face":  # the detector misses turned faces that the start can still find
            best = self._best_start(image, [place(relative, tile) for tile in tiles(image)])
            yield iter([replace(self.fit_from_pose(image, best), long_shot=True)])

    def _best_start(self, image: Grey, guesses: Iterable[Pose]) -> Pose:
        pyramid = build_pyramid(image, 0j, np.inf, min(image.shape) / _TILED_PIXELS)
        poses = [find_start(self.start_model, pyramid, guess) for guess in guesses]
        return max(poses, key=lambda pose: self.confidence(pyramid, apply_pose(self.mean_shape, *pose)))
