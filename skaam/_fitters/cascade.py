"""Cascaded regression."""

from dataclasses import dataclass
from itertools import chain, repeat
from typing import Any, ClassVar, TypedDict

import numpy as np

from .._core.geometry.procrustes import apply_pose, as_complex, as_points, find_pose, take_points, undo_pose
from .._core.geometry.schemes import Scheme, spread_points
from .._core.image.gradients import N_ORIENTATIONS, describe_points, upright_maps
from .._core.image.sampling import Pyramid, distorted
from .._core.jit import Floats, Floats2, Ints, Ints1, Singles, Singles1, Singles3, kernel
from .._core.learning.network import Halves2, Halves3, Network, apply_network, compact, weights_of
from .._core.learning.network_training import fit_network
from .._estimator import check_positive
from .._faces import public
from .._locate.placement import Detector
from .._locate.training import TrainingSet
from .base import Fitter

# Saved models depend on these two.
_CELLS = 4  # along each side of a descriptor
_SIGMA = 2.0  # the blur of the gradients, in a frame's pixels


@dataclass(frozen=True)
class Plan:
    """One level of a cascade: a frame, and the stages that share it."""

    size: float
    """The object's size in the frame, in pixels."""
    spacings: tuple[float, ...]
    """For each stage, the distance between a descriptor's cells, in the frame's pixels."""
    most_points: int
    """How many well-spread points are described. Every stage moves all the points."""
    with_jaw: bool = True
    """Whether the scheme's jaw points may be among them."""


@dataclass(frozen=True)
class CascadeSettings:
    """How a cascade is trained. A trained one holds all that its search needs, and reads none of this."""

    plans: tuple[Plan, ...] = (Plan(48, (5,), 24), Plan(72, (5, 3.5), 44), Plan(128, (4.5, 3), 44, with_jaw=False))
    """The levels, from coarse to fine."""
    n_units: int = 16
    """Hidden units for each described point, in multiples of 16."""
    n_epochs: float = 3
    """Passes over the samples in each stage."""
    dropout: float = 0.25
    """The share of points that each training step hides, so that the others learn to make up for them."""
    samples_per_view: int = 12
    """Perturbed starts for each training view, within `sample_limits`."""
    sample_limits: tuple[int, int] = (1500, 20000)
    """The fewest and the most samples, before `effort` scales their number."""
    stretch: tuple[float, float] = (0.06, 0.024)
    """Each sample's image is stretched and sheared by an affine map with these standard deviations."""
    start_noise: tuple[float, float, float] = (0.015, 0.03, 0.035)
    """The standard deviations of a start's shift (in object sizes), log size and angle."""
    start_noise_tail: float = 0.5
    """Each sample scales `start_noise` by a log-normal factor with this sigma, as a few starts are far worse."""
    error_floors: tuple[float, ...] = (0.5, 0.38, 0.33, 0.3)
    """The least mean residual on entering each later stage, as a share of the start's. The last value repeats.

    A stage fits its training images better than new ones, so smaller residuals are scaled up to this.
    """
    swapped_shares: tuple[float, float] = (0.5, 0.85)
    """The share of samples that swap residuals between stages: in a very large set, and in a small one."""
    few_views: int = 300
    """Up to this many training views a set is small: a stage overfits it more, so more residuals are swapped."""


class Stage(TypedDict):
    spacing: float
    network: Network


class Frame(TypedDict):
    size: float
    points: Ints  # those that are described; every stage moves them all
    stages: list[Stage]


@public
class CascadeFitter(Fitter):
    """Cascaded regression: move all points at once by what the gradients around them predict, from coarse to fine.

    It is the most accurate fitter and the fastest. It needs no tuning, from a few dozen training images to thousands.

    Parameters
    ----------
    effort : float, default=1.0
        Scales the number of perturbed training samples, and with it the training's time and memory.
        A search takes no longer.
    {shared parameters}

    Attributes
    ----------
    {shared attributes}

    Examples
    --------
    >>> from skaam import CascadeFitter
    >>> from skaam.datasets import make_faces
    >>> faces = make_faces().data
    >>> CascadeFitter().fit(faces[:-7]).predict(faces[-7:]).shape
    (7, 68, 2)
    """

    settings: ClassVar[CascadeSettings] = CascadeSettings()

    def __init__(
        self,
        *,
        effort: float = 1.0,
        scheme: Scheme | str | None = None,
        detector: Detector = "auto",
        on_failure: str = "raise",
        on_bad_annotation: str = "raise",
        n_jobs: int | None = None,
        random_state: Any = 0,
        verbose: bool | None = None,
    ) -> None:
        super().__init__(
            scheme=scheme,
            detector=detector,
            on_failure=on_failure,
            on_bad_annotation=on_bad_annotation,
            n_jobs=n_jobs,
            random_state=random_state,
            verbose=verbose,
        )
        self.effort = effort

    @property
    def resolution(self) -> float:
        """The object's size, in pixels, in the finest frame."""
        return max(plan.size for plan in self.settings.plans)

    def _migrate(self, state: dict[str, Any], version: int) -> None:
        super()._migrate(state, version)
        if version < 2 and "confidence_" in state:
            state["resolution_"] = 128.0

    def check_parameters(self) -> None:
        check_positive("effort", self.effort, 100)

    def train(self, training: TrainingSet) -> None:
        settings = self.settings
        count = np.clip(settings.samples_per_view * len(training), *settings.sample_limits) * self.effort
        samples = _Samples(training, settings, max(int(count), 100))
        floors = chain(settings.error_floors, repeat(settings.error_floors[-1]))
        start_error = samples.mean_error()
        self.levels_: list[Frame] = []
        for plan in settings.plans:
            candidates = np.setdiff1d(np.arange(len(training.reference)), [] if plan.with_jaw else training.scheme.jaw)
            points = candidates[spread_points(training.reference[candidates], plan.most_points)]
            self.levels_.append(Frame(size=float(plan.size), points=points, stages=[]))
            for spacing in plan.spacings:
                network = samples.learn_stage(plan, points, spacing)
                self.levels_[-1]["stages"].append(Stage(spacing=float(spacing), network=network))
                samples.renew_errors(next(floors) * start_error)

    def follow(self, pyramid: Pyramid, points: Floats) -> Floats:
        # Fed its own output again and again, a regression drifts. The whole search is quick enough to begin afresh.
        mean = self.mean_shape_
        return self.search(pyramid, apply_pose(mean, *find_pose(mean, points)))

    def search(self, pyramid: Pyramid, start: Floats) -> Floats:
        points = start
        for level in self.levels_:
            chosen, stages = level["points"], level["stages"]
            frame = _frame(pyramid, self.mean_shape_, points, chosen, level["size"], stages[0]["spacing"])
            for stage in stages:
                points = _step(
                    *frame, self.mean_shape_, points, chosen, stage["spacing"], *weights_of(stage["network"])
                )
        return points


class _Samples:
    """Stretched views of the training faces, each with the points that the cascade has reached so far."""

    def __init__(self, training: TrainingSet, settings: CascadeSettings, count: int) -> None:
        self.training, self.settings, rng = training, settings, training.rng
        views = training.draw_views(count)
        stretches = np.eye(2) + rng.standard_normal((count, 2, 2)) * [settings.stretch, settings.stretch[::-1]]
        self.pyramids = [distorted(training.pyramids[v], stretch) for v, stretch in zip(views, stretches, strict=True)]
        self.truth, self.known = training.shapes[views] @ stretches.transpose(0, 2, 1), training.known[views]
        badness = rng.lognormal(0, settings.start_noise_tail, count)
        self.points = training.jitter(training.perfect_starts(self.truth), *np.outer(settings.start_noise, badness))

    def _scales(self) -> np.ndarray:
        return self.training.scales(self.points)[:, None]

    def _errors(self) -> np.ndarray:
        return as_complex(self.points - self.truth) / self._scales()

    def mean_error(self) -> float:
        return float(np.abs(self._errors()).mean())

    def learn_stage(self, plan: Plan, chosen: Ints, spacing: float) -> Network:
        reference, count = self.training.reference, len(self.points)
        descriptors = np.empty((count, len(chosen), _CELLS**2 * N_ORIENTATIONS), np.int8)
        deviations = np.empty((count, reference.size), np.float32)

        def describe(row: int) -> None:
            frame = _frame(self.pyramids[row], reference, self.points[row], chosen, plan.size, spacing)
            found, deviations[row] = _inputs(*frame, reference, self.points[row], chosen, spacing)
            descriptors[row] = compact(found)

        self.training.map(describe, range(count), "Learning a stage")
        wanted, rng = as_points(-self._errors()), self.training.rng
        network, moves = fit_network(
            descriptors,
            wanted,
            n_units=self.settings.n_units,
            n_epochs=self.settings.n_epochs,
            dropout=self.settings.dropout,
            rng=rng,
            extra=deviations,
            known=self.known,
        )
        self.points = self.points + as_points(as_complex(moves.astype(float)) * self._scales())
        return network

    def renew_errors(self, least: float) -> None:
        """Give the next stage errors such as new faces have: a stage fits its own training faces too well."""
        rng, errors = self.training.rng, self._errors()
        swapped = np.interp(self.settings.few_views / len(self.training), (0, 1), self.settings.swapped_shares)
        errors = np.where(rng.random((len(errors), 1)) < swapped, rng.permutation(errors), errors)
        errors *= max(1.0, least / (np.abs(errors).mean() + 1e-12))
        self.points = self.truth + as_points(errors * self._scales())


@kernel
def _frame(
    pyramid: Pyramid, reference: Floats2, points: Floats2, chosen: Ints1, size: float, spacing: float
) -> tuple[Singles, complex, complex]:
    """Give the orientation maps around the chosen points, and the pose from their frame to the image."""
    step = find_pose(reference, points)[0] * (1 / size)
    maps, origin = upright_maps(pyramid, take_points(points, chosen), step, spacing * (_CELLS - 2) / 2, _SIGMA)
    return maps, step, origin


@kernel
def _inputs(
    maps: Singles3, step: complex, origin: complex, reference: Floats2, points: Floats2, chosen: Ints1, spacing: float
) -> tuple[Singles, Singles]:
    """Give the descriptors, and the shape's deviation from the mean, from which a stage learns what is plausible."""
    descriptors = np.empty((len(chosen), _CELLS**2 * N_ORIENTATIONS), np.float32)
    describe_points(maps, undo_pose(take_points(points, chosen), step, origin), _CELLS, spacing, descriptors)
    scale, shift = find_pose(reference, points)
    shape, deviation = undo_pose(points, scale, shift), np.empty(points.size, np.float32)
    for i in range(len(points)):
        deviation[2 * i], deviation[2 * i + 1] = shape[i, 0] - reference[i, 0], shape[i, 1] - reference[i, 1]
    return descriptors, deviation


@kernel
def _step(
    maps: Singles3,
    step: complex,
    origin: complex,
    reference: Floats2,
    points: Floats2,
    chosen: Ints1,
    spacing: float,
    local: Halves3,
    local_biases: Singles1,
    joint: Halves2,
    joint_biases: Singles1,
) -> Floats:
    descriptors, deviation = _inputs(maps, step, origin, reference, points, chosen, spacing)
    moves = apply_network(descriptors, deviation, local, local_biases, joint, joint_biases)
    scale, moved = find_pose(reference, points)[0], np.empty(points.shape)
    for i in range(len(points)):
        move = scale * complex(moves[2 * i], moves[2 * i + 1])
        moved[i, 0], moved[i, 1] = points[i, 0] + move.real, points[i, 1] + move.imag
    return moved
