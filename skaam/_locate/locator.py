"""Finding an object in an image and judging the fit, around any fitter's search."""

import cmath
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice
from typing import Any, Protocol

import numpy as np

from .._core.geometry.errors import HOPELESS
from .._core.geometry.procrustes import Pose, apply_pose, find_pose
from .._core.geometry.schemes import Scheme
from .._core.image.sampling import Pyramid, build_pyramid
from .._core.jit import Floats, Grey
from .._faces import Box, Face, FittedFace, found_in
from .boxes import Candidate, box_around, place, whole_image
from .confidence import CONFIDENT, Confidence, confidence_of
from .detection import Finder, Round, candidates_in
from .placement import Detector, Placement, finder_of
from .selection import PROOF, SURE, Fit, distinct_fits, largest_fit
from .start import Start, find_start
from .training import REACH
from .uncertainty import Uncertainty, uncertainty_of

_SLACK = 0.25  # object sizes that the start may move before the crop is taken again
_OTHER_STARTS = ((1.15, 0.08j), (0.87, -0.08j))  # each is a growth and a shift, as seen from the first
# For a sure face with no good fit. In a turned head, the eyes and mouth are closer together, and off the box's centre.
_LAST_STARTS = ((0.75, 0j), (1.0, 0.2 + 0j), (1.0, -0.2 + 0j))
_HALF_TURN = (-1, 0j)  # a detector that learned any angle may mistake head for tail
_LONG_SHOTS_EVERY = 8  # searches of a video with nobody in view; the others look for large, upright faces only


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

    def fit_from_pose(self, image: Grey, guess: Pose, evidence: float = 0.0) -> Fit:
        """Search from a pose that is as rough as a box's. `evidence` is the log odds that an object is there."""
        fit = self._searched(image, guess)[0]
        fit.evidence = evidence
        return fit

    def fit_in_box(self, image: Grey, box: Box) -> Fit:
        """Search from a user's box. If that fails, as it may in a loose box, ask the detector what the box holds."""
        fit, move = self._searched(image, place(self.placement["given"], Candidate(box)))
        if move <= self.placement["box_slack"] or fit.confidence >= SURE:
            return fit
        return self._best_in_box(image, Candidate(box), fit)

    def follow(self, follower: Follower, pyramid: Pyramid, points: Floats) -> Fit:
        """Search a new frame of a track."""
        found = follower.search(pyramid, points)
        return Fit(pyramid, points, found, partial(self.confidence, pyramid, found))

    def new_fits(self, image: Grey, min_size: float, is_known: Callable[[Pose], bool]) -> list[Fit]:
        """Search the candidates down to `min_size` pixels, except those whose rough pose `is_known`."""
        finder, relative = self._detection
        candidates = finder.everything(image, min_size)
        return [self._fit_at(image, each) for each in candidates if not is_known(place(relative, each))]

    def main_fit(self, image: Grey) -> Fit | None:
        """Find the largest object that has a good fit, or else the best doubtful fit that is not hopeless."""
        if self.detector == "cropped":
            return self._cropped_fit(image)
        good, tried = self._largest(image, self._detection[0].rounds(image))
        return good or self._best_guess(tried)

    def all_fits(self, image: Grey, min_size: float) -> list[Fit]:
        """Find each object down to `min_size` pixels: the good fits, largest first, and then the doubtful ones.

        If there is no sure fit, it tries as hard as `main_fit`.
        """
        if self.detector == "cropped":
            return [self._cropped_fit(image)]
        tried = [self._fit_at(image, candidate) for candidate in self._detection[0].everything(image, min_size)]
        if not any(fit.is_sure for fit in tried):
            tried += self._long_shots(image, min_size)
        return distinct_fits(tried, with_doubtful=True) or [*filter(None, [self._best_guess(tried)])]

    def boxes(self, image: Grey, min_size: float) -> list[Box]:
        """Give each object's box, largest first. Only the candidates of which the detector is unsure are searched."""
        (finder, relative), given = self._detection, self.placement["given"]
        if self.detector == "cropped":
            return [self.box_of(self._cropped_fit(image).points)]
        candidates = finder.everything(image, min_size)
        boxes = [box_around(given, place(relative, each)) for each in candidates if each.evidence > PROOF]
        unsure = [each for each in candidates if each.evidence <= PROOF]
        if self.placement["source"] == "object":  # whose candidates may have head and tail the wrong way round
            tried = [self._fit_at(image, each) for each in unsure]
        else:
            tried = [self.fit_from_pose(image, place(relative, each), each.evidence) for each in unsure]
        if not boxes and not any(fit.is_object for fit in tried):
            tried = self._long_shots(image, min_size)
        boxes += [self.box_of(fit.start) for fit in distinct_fits(tried, with_doubtful=True)]
        return sorted(boxes, key=lambda box: box[0] - box[2])

    def recover(self, image: Grey, box: Box | None, n_searches: int) -> Fit | None:
        """Find a good fit to begin a track with, in its box or with the detector.

        Most searches skip the long shots, so that a video with nobody in view stays quick.
        """
        if box is not None:
            return next(iter(distinct_fits([self.fit_in_box(image, box)])), None)
        if self.detector == "cropped":
            return self._cropped_fit(image)
        rounds = self._detection[0].rounds(image)
        return self._largest(image, islice(rounds, 2) if n_searches % _LONG_SHOTS_EVERY else rounds)[0]

    def report(self, face: Face, fit: Fit | Failure, points: Floats | None = None) -> FittedFace:
        """Make the user's record of a search. `points` take the place of the fit's own, as a tracker's do."""
        if isinstance(fit, Failure):
            return found_in(face, np.full(self.mean_shape.shape, np.nan), 0.0, failure=fit.reason, scheme=self.scheme)
        model, shown = self.uncertainty_model, fit.points if points is None else points
        errors = model and uncertainty_of(model, self.mean_shape, fit.pyramid, fit.points, fit.confidence)
        return found_in(face, shown, fit.confidence, scheme=self.scheme, uncertainty=errors)

    @cached_property
    def _detection(self) -> tuple[Finder, Floats]:
        return finder_of(self.placement, self.detector)

    def _searched(self, image: Grey, guess: Pose) -> tuple[Fit, float]:
        """Give the fit, and how far the start moved from the guess, in object sizes."""
        pyramid = self.crop(image, guess)
        pose = find_start(self.start_model, pyramid, guess)
        move = (abs(pose[1] - guess[1]) + abs(abs(pose[0]) - abs(guess[0]))) / abs(guess[0])
        if move > _SLACK:
            pyramid = self.crop(image, pose)
        start = apply_pose(self.mean_shape, *pose)
        points, trace = self.search(pyramid, start)
        return Fit(pyramid, start, points, partial(self.confidence, pyramid, points), trace), move

    def _fit_at(self, image: Grey, candidate: Candidate, relative: Floats | None = None) -> Fit:
        """Search a candidate. Where a detector sees an object but the fit is unsure, keep the best of a few starts."""
        scale, centre = place(self._detection[1] if relative is None else relative, candidate)
        fit = self.fit_from_pose(image, (scale, centre), candidate.evidence)
        if not self._detection[0].detects or not candidate.evidence >= 0:
            return fit
        first_starts = (_HALF_TURN, *_OTHER_STARTS) if self.placement["source"] == "object" else _OTHER_STARTS
        last_starts = _LAST_STARTS if candidate.evidence > PROOF else ()
        for starts, enough in ((first_starts, SURE), (last_starts, CONFIDENT)):
            for growth, shift in starts:
                if fit.confidence < enough:
                    other = self.fit_from_pose(image, (scale * growth, centre + scale * shift), candidate.evidence)
                    fit = other if other.confidence > fit.confidence else fit
        return fit

    def _largest(self, image: Grey, rounds: Iterable[Round]) -> tuple[Fit | None, list[Fit]]:
        return largest_fit(rounds, partial(self._fit_at, image))

    def _long_shots(self, image: Grey, min_size: float) -> list[Fit]:
        """Look for a smaller, cropped or turned face. One turned face shows how the whole photo is turned."""
        finder = self._detection[0]
        good, tried = self._largest(image, finder.rounds(image, min_size))
        tilt = cmath.phase(self.pose_of(good.points)[0]) if good else 0.0
        if abs(tilt) > np.pi / 4:
            tried += [self._fit_at(image, candidate) for candidate in finder.everything(image, min_size, tilt)]
        return tried

    def _best_guess(self, tried: list[Fit]) -> Fit | None:
        if self._detection[0].detects:
            tried = [fit for fit in tried if fit.is_object and fit.confidence >= HOPELESS]
        return max(tried, key=lambda fit: fit.confidence, default=None)

    def _best_in_box(self, image: Grey, box: Candidate, first: Fit) -> Fit:
        """Replace the `first` fit from a box only by a more confident one that is good."""
        if self.placement["source"] not in ("face", "object"):
            return first
        finder, relative = finder_of(self.placement, "auto")
        best = first
        for candidate in candidates_in(finder, image, box):
            fit = self._fit_at(image, candidate, relative)
            best = fit if fit.confidence > max(best.confidence, CONFIDENT) else best
            if best.confidence >= CONFIDENT:
                break
        return best

    def _cropped_fit(self, image: Grey) -> Fit:
        box = Candidate(whole_image(image.shape[1], image.shape[0]))
        fit = self._fit_at(image, box)
        return fit if fit.confidence >= SURE else self._best_in_box(image, box, fit)
