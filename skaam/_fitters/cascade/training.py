"""Training a cascade, one stage after another."""

from collections.abc import Iterator, Sequence
from itertools import chain, repeat

import numpy as np
from scipy.spatial.distance import cdist

from ..._core.geometry.procrustes import as_complex, as_points
from ..._core.geometry.schemes import spread_points
from ..._core.image.sampling import Pyramid, distorted_map
from ..._core.jit import Floats, Ints
from ..._core.learning import network_training
from ..._core.learning.network import Network
from ..._locate.training import TrainingSet
from .settings import CascadeSettings, Plan
from .stages import DESCRIPTOR_LENGTH, Frame, Stage, write_stage_inputs

_FEWEST_SAMPLES = 100  # however low the effort


def learn_levels(
    training: TrainingSet, plans: Sequence[Plan], settings: CascadeSettings, effort: float
) -> Iterator[Frame]:
    """Learn the levels from coarse to fine. The caller can stop after any."""
    is_sparse = len(training.reference) <= settings.few_points
    per_view = settings.sparse_samples_per_view if is_sparse else settings.samples_per_view
    count = training.sample_count(per_view, settings.sample_limits) * effort
    samples = _Samples(training, settings, max(int(count), _FEWEST_SAMPLES))
    floors, start_error = chain(settings.error_floors, repeat(settings.error_floors[-1])), samples.mean_error()
    for plan in plans:
        everywhere = np.arange(len(training.reference))
        inner = np.setdiff1d(everywhere, training.scheme.jaw)
        candidates = everywhere if plan.with_jaw or not len(inner) else inner
        points = candidates[spread_points(training.reference[candidates], plan.most_points)]
        level = Frame(size=float(plan.size), points=points, stages=[])
        for spacing in plan.spacings:
            level["stages"].append(Stage(spacing=float(spacing), network=samples.learn_stage(plan, points, spacing)))
            samples.renew_errors(next(floors) * start_error)
        yield level


class _Samples:
    """Stretched views of the training faces, each with the points that the cascade has reached so far."""

    def __init__(self, training: TrainingSet, settings: CascadeSettings, count: int) -> None:
        self.training, self.settings, rng = training, settings, training.rng
        self.views = views = training.draw_views(count)
        self.smallness = min(settings.few_views / len(training), 1)
        spreads = settings.stretch + self.smallness * np.subtract(settings.small_set_stretch, settings.stretch)
        stretches = np.eye(2) + rng.standard_normal((count, 2, 2)) * [spreads, spreads[::-1]]
        self.to_finest = distorted_map(np.array([pyramid[2] for pyramid in training.pyramids])[views], stretches)
        self.truth, self.known = training.shapes[views] @ stretches.transpose(0, 2, 1), training.known[views]
        badness = rng.lognormal(0, settings.start_noise_tail, count)
        self.points = training.jitter(training.perfect_starts(self.truth), *np.outer(settings.start_noise, badness))

    def _scales(self) -> np.ndarray:
        return self.training.scales(self.points)[:, None]

    def _errors(self, scales: np.ndarray) -> np.ndarray:
        errors = as_complex(self.points - self.truth)
        errors *= 1 / scales
        return errors

    def mean_error(self) -> float:
        return float(np.abs(self._errors(self._scales())).mean())

    def learn_stage(self, plan: Plan, chosen: Ints, spacing: float) -> Network:
        reference, count = self.training.reference, len(self.points)
        descriptors = np.empty((count, len(chosen), DESCRIPTOR_LENGTH), np.int8)
        deviations = np.empty((count, reference.size), np.float32)

        def describe(pyramid: Pyramid, rows: slice) -> None:
            samples = self.to_finest[rows], reference, self.points[rows]
            write_stage_inputs(pyramid, *samples, chosen, plan.size, spacing, descriptors[rows], deviations[rows])

        self.training.map_views(describe, self.views, "Learning a stage")
        self._occlude(descriptors, reference[chosen])
        settings, scales = self.settings, self._scales()
        if len(self.training) < settings.views_for_shape_input:
            deviations[:] = 0  # their weights then stay 0
        batch_size = int(np.clip(count * settings.n_epochs / settings.n_steps, *settings.batch_limits))
        network, moves = self.training.fit_network(
            descriptors,
            as_points(self._errors(-scales)),
            network_training.Plan(settings.n_units, settings.n_epochs, settings.dropout, batch_size=batch_size),
            extra=deviations,
            known=self.known,
            smoothing=settings.smoothing,
        )
        self.points += as_points(as_complex(moves.astype(float)) * scales)
        return network

    def _occlude(self, descriptors: np.ndarray, places: Floats) -> None:
        """In some samples, give the points in a disc the descriptors of random points of other samples."""
        rng, (count, n_points, _) = self.training.rng, descriptors.shape
        centres, radii = rng.choice(self.training.reference, count), rng.uniform(*self.settings.occluder_radii, count)
        shares = self.settings.occluded_share, self.settings.small_set_occluded_share
        radii *= rng.random(count) < np.interp(self.smallness, (0, 1), shares)
        hidden = cdist(centres, places) < np.reshape(radii, (-1, 1))
        descriptors[hidden] = descriptors[tuple(rng.integers((count, n_points), size=(hidden.sum(), 2)).T)]

    def renew_errors(self, least: float) -> None:
        """Give the next stage errors such as new faces have: a stage fits its own training faces too well."""
        rng, scales = self.training.rng, self._scales()
        is_swapped = rng.random(len(scales)) < np.interp(self.smallness, (0, 1), self.settings.swapped_shares)
        errors = self._errors(scales)[np.where(is_swapped, rng.permutation(len(scales)), np.arange(len(scales)))]
        errors *= scales * max(1.0, least / (np.abs(errors).mean() + 1e-12))
        self.points = self.truth + as_points(errors)
