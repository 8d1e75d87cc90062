"""Following one object from frame to frame.

Optical flow says how the points moved, and the fitter's search says where they are. The flow is smooth but would
drift, and the search is steady over time but jitters, so each frame's result is a blend of the two.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from .._core.geometry.procrustes import apply_pose, find_pose
from .._core.geometry.schemes import KNOWN_SCHEMES, Scheme, spread_points
from .._core.image.flow import common_move, point_flow
from .._core.image.sampling import Pyramid
from .._core.jit import Floats, Floats1, Floats2, Floats3, Grey, Ints, Ints1, kernel
from .confidence import CONFIDENT
from .locator import Locator
from .selection import Fit


@dataclass(frozen=True)
class FollowingSettings:
    """Lengths are in object sizes, unless they say otherwise."""

    coarse_sizes: tuple[float, ...] = (12.0, 28.0)
    """The object's size, in pixels, in the frames where the flow finds its common move."""
    fine_size: float = 56.0
    """The same for the flow of each point."""
    flow_share: float = 0.75
    """The flow's share in the blend, where its patches correlate fully and the search agrees with it."""
    tolerance: float = 0.04
    """The distance between flow and search at which that share is halved."""
    neighbourhood: float = 0.04
    """Points within about this distance share their corrections, so that narrow gaps are the search's."""
    n_neighbours: int = 100
    """The most points that corrections are taken from, which bounds the time for dense shapes."""
    disagreement: float = 0.015
    """The mean distance between flow and search that calls for a full search."""
    longest_wait: int = 32
    """Frames between full searches, which free a track that is stuck."""
    least_confidence: float = 0.01
    """Below this, the object is lost at once."""
    least_correlation: float = 0.6
    """A doubtful fit is kept only while the flow's patches correlate this well, as under a hand but not at a cut."""
    most_doubtful_frames: int = 30
    """After this many doubtful frames in a row, the object must be found again."""


SETTINGS = FollowingSettings()


def neighbourhoods(mean_shape: Floats, scheme: Scheme) -> tuple[Ints, Floats]:
    """Give the points that corrections are taken from, and each point's weights for them, across and down."""
    sources = spread_points(mean_shape, SETTINGS.n_neighbours)
    squares = cdist(mean_shape, mean_shape[sources], "sqeuclidean")
    weights = np.exp((squares.min(axis=1, keepdims=True) - squares) / (2 * SETTINGS.neighbourhood**2))
    across = weights / weights.sum(axis=1, keepdims=True)
    down = across.copy()
    for eye in scheme.parts[:2] if scheme.name in KNOWN_SCHEMES else ():
        # A blink is too quick and small for the flow, so an eye keeps the height and width that the search found.
        corners = [eye[mean_shape[eye, 0].argmin()], eye[mean_shape[eye, 0].argmax()]]
        down[eye], across[corners] = down[eye].mean(axis=0), across[corners].mean(axis=0)
    return sources, np.array([across, down])


class Track:
    """One object, from when it is found until it is lost. `points` are those of `fit` after the blend."""

    def __init__(self, locator: Locator, neighbours: tuple[Ints, Floats], fit: Fit) -> None:
        self.fit, self.points, self.pose = fit, fit.points, locator.pose_of(fit.points)
        self._locator, self._neighbours, self._follower = locator, neighbours, locator.make_follower()
        self._pyramid, self._velocity = fit.pyramid, 0j
        self._wait, self._unchecked_frames, self._doubtful_frames = SETTINGS.longest_wait, 0, 0

    @property
    def is_confident(self) -> bool:
        return self.fit.confidence >= CONFIDENT

    def advance(self, image: Grey) -> bool:
        """Move on to the next frame, and say whether the object is still there."""
        locator, (scale, centre) = self._locator, self.pose
        pyramid = locator.crop(image, (scale, centre + self._velocity))
        self._update_velocity(pyramid)
        last, self.fit = (
            self.fit,
            locator.follow(self._follower, pyramid, apply_pose(self.fit.points, 1 + 0j, self._velocity)),
        )
        # Patches that turn and grow with the object are followed more exactly.
        turn = (
            find_pose(last.points, self.fit.points)[0]
            if min(last.confidence, self.fit.confidence) >= CONFIDENT
            else 1 + 0j
        )
        move = turn, centre + self._velocity - turn * centre
        flowed, correlations = point_flow(self._pyramid, pyramid, self.points, *move, abs(scale) / SETTINGS.fine_size)
        self._pyramid = pyramid

        self._unchecked_frames += 1
        suspect = not self.is_confident or self._disagrees(flowed)
        replaced = (suspect or self._unchecked_frames >= self._wait) and self._check(image)
        if self.is_confident and not replaced:
            self._follower.learn()
        shares = SETTINGS.flow_share * correlations
        self.points = _blend(flowed, self.fit.points, shares, scale, SETTINGS.tolerance, *self._neighbours)
        self.pose = locator.pose_of(self.points)

        self._doubtful_frames = 0 if self.is_confident else self._doubtful_frames + 1
        return self.is_confident or (
            self.fit.confidence >= SETTINGS.least_confidence
            and correlations.mean() >= SETTINGS.least_correlation
            and self._doubtful_frames <= SETTINGS.most_doubtful_frames
        )

    def _update_velocity(self, pyramid: Pyramid) -> None:
        """Follow a few points well inside the object, from coarse to fine."""
        size, centre = abs(self.pose[0]), self.pose[1]
        inner = apply_pose(self.points[:: max(len(self.points) // 8, 1)].copy(), 0.5 + 0j, centre / 2)
        for flow_size in SETTINGS.coarse_sizes:
            self._velocity = common_move(self._pyramid, pyramid, inner, self._velocity, size / flow_size)

    def _disagrees(self, points: Floats) -> bool:
        return np.hypot(*(points - self.fit.points).T).mean() > SETTINGS.disagreement * abs(self.pose[0])

    def _check(self, image: Grey) -> bool:
        """Run the full search, and take its result if that is confident and new. Then the next check comes sooner."""
        fit = self._locator.fit_from_pose(image, (self.pose[0], self.pose[1] + self._velocity))
        replaced = fit.confidence >= CONFIDENT and (not self.is_confident or self._disagrees(fit.points))
        if replaced:
            self.fit, self._follower = fit, self._locator.make_follower()
        self._wait, self._unchecked_frames = 1 if replaced else min(2 * self._wait, SETTINGS.longest_wait), 0
        return replaced


@kernel
def _blend(
    flowed: Floats2, found: Floats2, shares: Floats1, scale: complex, tolerance: float, sources: Ints1, weights: Floats3
) -> Floats:
    """Move the found points towards the flowed ones, as far as the two agree, and neighbours alike."""
    moves = np.empty((2, len(sources)))  # in the upright object's frame
    for j, source in enumerate(sources):
        gap = complex(flowed[source, 0] - found[source, 0], flowed[source, 1] - found[source, 1]) * scale.conjugate()
        gap *= 1 / abs(scale) ** 2
        move = gap * (shares[source] / (1 + (abs(gap) / tolerance) ** 2))
        moves[0, j], moves[1, j] = move.real, move.imag
    points = np.empty(found.shape)
    for i in range(len(found)):
        across = down = 0.0
        for j in range(len(sources)):
            across, down = across + weights[0, i, j] * moves[0, j], down + weights[1, i, j] * moves[1, j]
        move = scale * complex(across, down)
        points[i, 0], points[i, 1] = found[i, 0] + move.real, found[i, 1] + move.imag
    return points
