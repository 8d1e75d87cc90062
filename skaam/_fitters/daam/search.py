"""The DAAM's search, in a still and along a track."""

from collections import deque
from typing import Any, NamedTuple, TypedDict

import numpy as np

from ..._core.geometry.pdm import match_model
from ..._core.geometry.procrustes import apply_pose, find_pose
from ..._core.image.sampling import Pyramid
from ..._core.jit import Floats, Ints, Singles
from ..._core.learning.subspace import Subspace
from ..._core.search.modes import cluster_responses, likelihoods, nearest_clusters, read_responses, shift_once
from .metrics import METRICS, BaseFrame, PatchLevel

_PUBLISHED_PRECISION = np.array([0.5, 0.0, 0.5])  # matters only beside the prior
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
    for bandwidth in search["bandwidths"]:
        places = points - corners
        if mixtures is not None:
            places = nearest_clusters(mixtures, places, search["locations"])
        if mixtures is not None and search["metric"] == "riemann":
            precisions = _PUBLISHED_PRECISION
        else:
            places, precisions = shift_once(odds, places, bandwidth)
        weights = _update_weights(read_responses(responses, places), level["spreads"], search["weighting"])
        targets, precisions = places + corners, precisions * np.maximum(weights, _LEAST_WEIGHT)[:, None]
        points = match_model(shapes["mean"], shapes["modes"], shapes["variances"], points, targets, precisions, prior)
    return Match(frame, corners, responses, targets, points, apply_pose(points, *frame.pose))


def _update_weights(distances: Floats, spreads: Floats, weighting: str | None) -> Floats:
    """Give each point's weight: exp(−ρ² / 2σ²), the poster's exp(−ρ / 2σ), or 1."""
    if weighting is None:
        return np.ones(len(distances))
    return np.exp(-0.5 * (distances / spreads) ** (2 if weighting == "squared" else 1))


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
