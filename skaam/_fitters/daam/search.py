"""The DAAM's search, in a still and along a track."""

from collections import deque
from typing import Any, NamedTuple, TypedDict

import numpy as np

from ..._core.geometry.pdm import match_model
from ..._core.geometry.procrustes import apply_pose, find_pose
from ..._core.image.sampling import Pyramid
from ..._core.jit import Floats, Floats1, Floats2, Ints, Ints2, Singles, Singles3, kernel
from ..._core.learning.subspace import Subspace
from ..._core.search.modes import cluster_responses, likelihoods, nearest_clusters, read_responses, shift_once
from .metrics import METRICS, BaseFrame, PatchLevel

_PUBLISHED_PRECISION = 0.5  # in x and in y; it matters only beside the prior
_WEIGHT_POWERS = {"squared": 2, "linear": 1, None: 0}  # of ρ / σ in a point's weight; with 0, every weight is 1
_LEAST_WEIGHT = 1e-3  # so that the update stays determined where no point matches
_WEIGHED_LEVELS = slice(-3, None)  # that `landmark_weights` averages
_FOLLOWED_LEVELS = slice(-1, None)  # that a track searches


class Search(TypedDict):
    """The parameters and settings as they were in `fit`, and what was learned about each landmark."""

    metric: str
    patch_size: int
    radius: int
    clustering: bool
    weighting: str | None
    shape_prior: bool
    temporal_update: bool
    bandwidths: list[float]
    sharpness: float
    points_per_prior: float
    recent_frames: int
    recent_share: float
    locations: Floats  # Σᵢ as (xx, xy, yy)
    levels: list[PatchLevel]


class Match(NamedTuple):
    """The search at one level. All but `points` is in the base frame."""

    frame: BaseFrame
    corners: Ints
    responses: Singles
    targets: Floats
    found: Floats
    points: Floats


def match_level(search: Search, shapes: Subspace, level: PatchLevel, pyramid: Pyramid, start: Floats) -> Match:
    """Compute the response maps around `start`, and move the shape on them a few times."""
    metric, radius = METRICS[search["metric"]](search["patch_size"]), search["radius"]
    scale = find_pose(shapes["mean"].reshape(-1, 2), start)[0]
    frame = metric.base_frame(pyramid, start, scale, level["size"], radius)
    points, corners = frame.points, np.rint(frame.points).astype(np.int64) - radius
    responses = metric.responses(level, frame, corners, 2 * radius + 1)
    odds = likelihoods(responses, search["sharpness"] / level["spreads"] ** 2)
    mixtures = cluster_responses(responses) if search["clustering"] else None
    prior = max(len(points) / search["points_per_prior"], 1.0) if search["shape_prior"] else 0.0
    power, shifts = _WEIGHT_POWERS[search["weighting"]], mixtures is None or search["metric"] != "riemann"
    model = shapes["mean"], shapes["modes"], shapes["variances"], prior
    for bandwidth in search["bandwidths"]:
        places = points - corners
        if mixtures is not None:
            places = nearest_clusters(mixtures, places, search["locations"])
        maps = responses, odds, corners, level["spreads"]
        targets, points = _move_shape(*maps, places, bandwidth if shifts else 0.0, power, *model, points)
    return Match(frame, corners, responses, targets, points, apply_pose(points, *frame.pose))


@kernel
def _move_shape(
    responses: Singles3,
    odds: Singles3,
    corners: Ints2,
    spreads: Floats1,
    starts: Floats2,
    bandwidth: float,
    power: int,
    mean: Floats1,
    modes: Floats2,
    variances: Floats1,
    prior: float,
    points: Floats2,
) -> tuple[Floats, Floats]:
    """Give each point's target, one mean shift from its start in its map, and the shape that matches the targets.

    With a `bandwidth` of 0, the starts are the targets. The weight of a point is exp(−(ρ / σ)^power / 2).
    """
    if bandwidth:
        targets, precisions = shift_once(odds, starts, bandwidth)
    else:
        targets, precisions = starts.copy(), np.empty((len(starts), 3))
        for i in range(len(starts)):
            precisions[i, 0], precisions[i, 1], precisions[i, 2] = _PUBLISHED_PRECISION, 0.0, _PUBLISHED_PRECISION
    distances = read_responses(responses, targets)
    for i in range(len(targets)):
        weight = max(np.exp(-0.5 * (distances[i] / spreads[i]) ** power), _LEAST_WEIGHT) if power else 1.0
        targets[i, 0], targets[i, 1] = targets[i, 0] + corners[i, 0], targets[i, 1] + corners[i, 1]
        for entry in range(3):
            precisions[i, entry] *= weight
    return targets, match_model(mean, modes, variances, points, targets, precisions, prior)


def match_levels(
    search: Search, shapes: Subspace, levels: list[PatchLevel], pyramid: Pyramid, start: Floats
) -> list[Match]:
    """Search from coarse to fine."""
    matches: list[Match] = []
    for level in levels:
        matches.append(match_level(search, shapes, level, pyramid, matches[-1].points if matches else start))
    return matches


def landmark_weights(levels: list[PatchLevel], matches: list[Match], unit: float) -> Floats:
    """Give exp(−ρ² / 2σ²) at the found points, averaged over the finer levels, as one alone is easily fooled.

    `unit` multiplies σ², which training measured on the very patches that it learned from.
    """
    ratios = [
        read_responses(match.responses, match.found - match.corners) / level["spreads"]
        for level, match in zip(levels[_WEIGHED_LEVELS], matches[_WEIGHED_LEVELS], strict=True)
    ]
    return np.exp(-0.5 * np.mean(np.square(ratios), axis=0) / unit)


class AdaptingFollower:
    """The search along one track, with its own copy of the model covariances."""

    def __init__(self, search: Search, shapes: Subspace) -> None:
        self._search, self._shapes = search, shapes
        self._trained = search["levels"][_FOLLOWED_LEVELS]
        self._levels = [level.copy() for level in self._trained]
        self._recent: list[deque[Any]] = [deque(maxlen=search["recent_frames"]) for _ in self._levels]
        self._matches: list[Match] = []

    def search(self, pyramid: Pyramid, start: Floats) -> Floats:
        self._matches = match_levels(self._search, self._shapes, self._levels, pyramid, start)
        return self._matches[-1].points

    def learn(self) -> None:
        """Move the model covariances towards the recent frames'. The tracker calls it after a confident match."""
        if not self._search["temporal_update"]:
            return
        metric = METRICS[self._search["metric"]](self._search["patch_size"])
        for trained, level, recent, match in zip(self._trained, self._levels, self._recent, self._matches, strict=True):
            recent.append(metric.describe(match.frame, match.targets))
            # Setting out from the trained model each time keeps small errors from adding up to a drift.
            level["means"] = metric.between(
                trained["means"], metric.weighted_mean(level, np.array(recent)), self._search["recent_share"]
            )
