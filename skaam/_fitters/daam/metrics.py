"""What a landmark looks like at one scale of the DAAM, by the published distance or by the learned one."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple, NotRequired, TypedDict

import numpy as np

from ..._core.geometry.procrustes import Pose, find_pose, undo_pose
from ..._core.image.covariance import correlation_coordinates, patch_covariances, pixel_features, read_patches
from ..._core.image.sampling import Pyramid, sample_frame
from ..._core.jit import Floats, Ints, Singles
from ..._core.learning import spd
from ..._core.search.responses import fit_projection, learned_responses, riemann_responses
from ..._locate.training import TrainingSet
from .settings import DAAMSettings

_MAX_EXTENT = 4  # object sizes: a wilder shape must not ask for a huge frame
_BATCH = 64  # views whose samples are in memory at once


class PatchLevel(TypedDict):
    size: float  # of the object in the base frame, in pixels
    means: Any  # each landmark's model covariance, as its metric stores it
    spreads: Floats  # σᵢ: the root mean square of ρ at the true points
    projections: NotRequired[Singles]


class BaseFrame(NamedTuple):
    """The object upright and of a fixed size. Its coordinates are those of the patches' centres."""

    pixels: Singles
    maps: Singles  # (channels, h, w): each patch's descriptor
    pose: Pose  # from these coordinates to the image's
    points: Floats


class Metric(ABC):
    """A way to describe patches and to compare them."""

    cell: int  # the side of one covariance's square

    def __init__(self, patch_size: int) -> None:
        self.patch_size = patch_size

    def base_frame(self, pyramid: Pyramid, points: Floats, scale: complex, size: float, radius: int) -> BaseFrame:
        """Describe every patch within `radius` of the points, with an object of `scale` upright at `size` pixels."""
        step = scale / size
        upright = undo_pose(points, step, 0j)
        margin = radius + self.patch_size // 2 + 2
        corner = upright.min(axis=0) - margin
        width, height = np.fmin(np.ptp(upright, axis=0), _MAX_EXTENT * size).astype(int) + 2 * margin + 2
        pixels = sample_frame(pyramid, step, step * complex(*corner), height, width)
        origin = corner + (self.cell + 1) / 2
        maps = self._chart(patch_covariances(pixel_features(pixels), self.cell))
        return BaseFrame(pixels, maps, (step, step * complex(*origin)), upright - origin)

    def learn(self, training: TrainingSet, size: float, limits: tuple[int, int], settings: DAAMSettings) -> PatchLevel:
        """Learn every landmark's model at one scale, from a number of views within `limits`."""
        views = training.draw_views(training.sample_count(1, limits))
        views = np.union1d(views, training.known.argmax(axis=0)) if len(views) < len(training) else views
        posed = training.jitter(training.shapes[views], 0.0, *settings.pose_noise)

        def frame_of(row: int, radius: int) -> BaseFrame:
            scale = find_pose(training.reference, posed[row])[0]
            return self.base_frame(training.pyramids[views[row]], training.shapes[views[row]], scale, size, radius)

        return self._learn(training, size, training.known[views], frame_of, settings)

    @abstractmethod
    def _chart(self, covariances: Singles) -> Singles: ...

    @abstractmethod
    def _learn(
        self,
        training: TrainingSet,
        size: float,
        known: np.ndarray,
        frame_of: Callable[[int, int], BaseFrame],
        settings: DAAMSettings,
    ) -> PatchLevel: ...

    @abstractmethod
    def describe(self, frame: BaseFrame, points: Floats) -> Any:
        """Give the covariances at the frame's `points`, as a level's `means` holds them."""

    @abstractmethod
    def responses(self, level: PatchLevel, frame: BaseFrame, corners: Ints, side: int) -> Singles:
        """Give ρ in a square window for each landmark."""

    @abstractmethod
    def weighted_mean(self, level: PatchLevel, descriptors: Any) -> Any:
        """Average `(n, k, …)` descriptors, each weighing 1/ρ from the level's model."""

    @abstractmethod
    def between(self, first: Any, second: Any, share: float) -> Any:
        """Go `share` of the way along the geodesics from `first` to `second`."""


class Riemann(Metric):
    """As published: one covariance a landmark, its Karcher mean, and the affine-invariant distance."""

    def __init__(self, patch_size: int) -> None:
        super().__init__(patch_size)
        self.cell = patch_size

    def _chart(self, covariances: Singles) -> Singles:
        return covariances

    def describe(self, frame: BaseFrame, points: Floats) -> Floats:
        return spd.unpack(read_patches(frame.maps, points))

    def responses(self, level: PatchLevel, frame: BaseFrame, corners: Ints, side: int) -> Singles:
        return riemann_responses(frame.maps, corners, side, spd.whitener(level["means"]).astype(np.float32))

    def weighted_mean(self, level: PatchLevel, descriptors: Floats) -> Floats:
        return spd.weighted_mean(descriptors, level["means"])

    def between(self, first: Floats, second: Floats, share: float) -> Floats:
        return spd.exp_map(first, share * spd.log_map(first, second))

    def _learn(
        self,
        training: TrainingSet,
        size: float,
        known: np.ndarray,
        frame_of: Callable[[int, int], BaseFrame],
        settings: DAAMSettings,
    ) -> PatchLevel:
        def sample(row: int) -> Floats:
            frame = frame_of(row, 0)
            return self.describe(frame, frame.points)

        covariances = np.array(training.map(sample, range(len(known)), "Learning covariances"))

        def model(point: int) -> tuple[Floats, float]:
            seen = covariances[known[:, point], point]
            mean = spd.karcher_mean(seen, tolerance=0.05)  # ρ's spread is a hundred times as large
            return mean, np.sqrt(np.mean(spd.distance(mean, seen) ** 2))

        means, spreads = zip(*training.map(model, range(known.shape[1]), "Averaging covariances"), strict=True)
        return PatchLevel(size=size, means=np.array(means), spreads=np.maximum(spreads, settings.least_spread))


class Learned(Metric):
    """Five covariances a landmark, at its patch's centre and corners, in a flat chart with a discriminant distance."""

    def __init__(self, patch_size: int) -> None:
        super().__init__(patch_size)
        spacing = (patch_size + 1) // 4
        self.cell = patch_size - 2 * spacing
        self.cells = spacing * np.array([[0, 0], [-1, -1], [1, -1], [-1, 1], [1, 1]])

    def _chart(self, covariances: Singles) -> Singles:
        return correlation_coordinates(covariances)

    def describe(self, frame: BaseFrame, points: Floats) -> Singles:
        places = points[..., None, :] + self.cells
        return read_patches(frame.maps, places.reshape(-1, 2)).reshape(*points.shape[:-1], -1)

    def responses(self, level: PatchLevel, frame: BaseFrame, corners: Ints, side: int) -> Singles:
        return learned_responses(frame.maps, corners, side, self.cells, level["means"], level["projections"])

    def weighted_mean(self, level: PatchLevel, descriptors: Singles) -> Singles:
        projected = (descriptors - level["means"]).swapaxes(0, 1) @ level["projections"]
        shares = spd.inverse_distance_shares(np.linalg.norm(projected, axis=-1).T)
        return np.einsum("nk,nkd->kd", shares, descriptors, order="C")

    def between(self, first: Singles, second: Singles, share: float) -> Singles:
        return first + np.float32(share) * (second - first)

    def _learn(
        self,
        training: TrainingSet,
        size: float,
        known: np.ndarray,
        frame_of: Callable[[int, int], BaseFrame],
        settings: DAAMSettings,
    ) -> PatchLevel:
        offsets, chosen = _draw_displacements(training.rng, len(known), settings)
        first = frame_of(0, 0)
        pivots = self.describe(first, first.points)  # without them, rounding would swamp a flat patch's variance

        def sample(row: int) -> Singles:
            frame = frame_of(row, settings.most_displacement)
            places = np.rint(frame.points)[:, None] + offsets[chosen[row]]
            places[:, 0] = frame.points
            return (self.describe(frame, places) - pivots[:, None]) * known[row, :, None, None]

        # Only sums are kept, so memory does not grow with the number of views.
        n_points, length = pivots.shape
        true, displaced = np.zeros((2, n_points, length, length), np.float32)
        sums = np.zeros((n_points, len(offsets), length), np.float32)

        def add(batch: list[Singles], members: Singles, points: slice) -> None:
            samples = np.stack([view[points] for view in batch], axis=2)  # (points, offsets, views, d)
            on, off = samples[:, 0], samples[:, 1:].reshape(len(samples), -1, length)
            true[points] += on.mT @ on
            displaced[points] += off.mT @ off
            sums[points] += members @ samples.reshape(len(samples), -1, length)

        for rows in _batches(len(known)):
            members = (np.arange(len(offsets))[:, None] == chosen[rows].T.ravel()).astype(np.float32)
            batch = training.map(sample, rows, "Learning covariances")
            training.map_points(partial(add, batch, members), "Learning covariances")

        def model(point: int) -> tuple[Floats, Floats, float]:
            counts = np.bincount(chosen[known[:, point]].ravel(), minlength=len(offsets))
            n_displaced, totals = counts[1:].sum(), sums[point].astype(np.float64)
            mean, other = totals[0] / counts[0], totals[1:].sum(axis=0) / n_displaced
            by_offset = (totals - counts[:, None] * mean)[1:] / np.sqrt(np.maximum(counts[1:, None], 1) * n_displaced)
            return mean, *fit_projection(
                true[point] / counts[0] - np.outer(mean, mean),
                displaced[point] / n_displaced - np.outer(other, other) + np.outer(other - mean, other - mean),
                by_offset,
                settings.shrinkage[0] + settings.shrinkage[1] / min(training.known[:, point].sum(), counts[0]),
            )

        means, projections, spreads = zip(*training.map(model, range(known.shape[1]), "Learning metrics"), strict=True)
        return PatchLevel(
            size=size,
            means=np.array(means, np.float32) + pivots,
            spreads=np.maximum(spreads, settings.least_spread),
            projections=np.array(projections, np.float32),
        )


METRICS: dict[str, Callable[[int], Metric]] = {"learned": Learned, "riemann": Riemann}


def _batches(count: int) -> Iterator[range]:
    return (range(first, min(first + _BATCH, count)) for first in range(0, count, _BATCH))


def _draw_displacements(rng: np.random.Generator, n_views: int, settings: DAAMSettings) -> tuple[np.ndarray, Ints]:
    """List the whole offsets in a disc, zero first. For each view, choose zero and a few others, mostly near ones."""
    offsets = np.argwhere(np.ones((2 * settings.most_displacement + 1,) * 2)) - float(settings.most_displacement)
    squares = (offsets**2).sum(axis=1)
    order = np.argsort(squares, kind="stable")[: (squares <= settings.most_displacement**2).sum()]
    odds = np.exp(-squares[order[1:]] / (2 * settings.displacement**2))
    others = 1 + rng.choice(len(odds), (n_views, settings.displaced_per_view), p=odds / odds.sum())
    return offsets[order], np.c_[np.zeros(n_views, int), others]
