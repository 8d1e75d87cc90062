"""Each point's expected error, for any fitter.

A linear regression for each point tells from its descriptor how far off it is, and in which direction. Two cues
follow: how displaced the found point looks, and how much the estimates from a few probes around it disagree, which is
much where the image does not pin the point down. A log-linear model turns the cues into errors. Each point's
level comes from the errors that the fitter makes, in a rehearsal, on images that it was not trained on.
"""

from dataclasses import dataclass
from typing import TypedDict

import numpy as np
from scipy.linalg import solve

from .._core.geometry.errors import FAILURE, object_sizes
from .._core.geometry.procrustes import find_pose, undo_pose
from .._core.image.gradients import N_ORIENTATIONS, describe_points, upright_maps
from .._core.image.sampling import Pyramid
from .._core.jit import Floats, Floats1, Floats2, Floats3, Singles, Singles2, Singles3, kernel
from .._core.learning.network import LEVELS_PER_UNIT, compact
from .confidence import CONFIDENT
from .training import TrainingSet

# Saved models depend on these.
_CELLS, _SPACING, _SIGMA = 4, 4.0, 2.0  # along each side of a descriptor; their distance and blur, in pixels
_LENGTH = _CELLS**2 * N_ORIENTATIONS
_PROBES = np.array(
    [[[0.0, 0.0]], [[2.5, 0.0]], [[-1.25, 2.165]], [[-1.25, -2.165]]]
)  # in pixels; first the point itself
_SPREAD_FLOOR = 0.3  # pixels, added before the logarithm
_N_CUES = 5


@dataclass(frozen=True)
class UncertaintySettings:
    """How the rehearsal is run, and how the uncertainty is learned from it."""

    held_out: int = 4
    """One subject in this many is held out of the rehearsal's training."""
    most_held_out: int = 200
    """A large set holds out a smaller share, of about this many faces."""
    effort: float = 0.25
    """The rehearsal's share of the samples that the real training takes."""
    improvement: float = 0.93
    """The trained model's error over the rehearsal's, which had fewer images and samples."""
    sizes: tuple[float, float] = (220.0, 96.0)
    """The object's size in the descriptors' frame, in pixels: with up to `few_points` points, and with more."""
    few_points: int = 32
    """With more points, a coarser frame tells as much and is quicker."""
    n_views: int = 300
    """The views that the regressions learn from. A small set repeats its views."""
    offsets_per_view: int = 5
    """The places at which each point of a view is described: the true one, and displaced ones."""
    displacement: float = 2.0
    """The standard deviation of those displacements, in the frame's pixels."""
    shrinkage: float = 0.1
    """The regressions' ridge, in mean variances of a descriptor's entries."""
    cue_weights: tuple[float, ...] = (0.12, 0.45, 0.25, 0.15, -0.2)
    """The slopes of the error's logarithm on the five cues of `_cues`.

    They are alike for faces, skulls and wings, and a small rehearsal could not estimate them.
    """
    pooling: float = 4.0
    """Each point's typical error is shrunk towards what its cues suggest, with the weight of this many views."""


class Uncertainty(TypedDict):
    size: float
    weights: Singles  # (k, 3, descriptor): to the way back in x and y, and to its length
    biases: Singles  # (k, 3)
    cue_weights: Floats  # from the cues to the logarithm of the error
    cue_limits: Floats  # (2, cues): the range seen in the rehearsal, which is not extrapolated
    cue_means: Floats  # (k, cues)
    typical: Floats  # (k,): each point's error at its mean cues, in object sizes
    failed: float  # the error of a failed fit, in object sizes


def uncertainty_of(
    model: Uncertainty, reference: Floats, pyramid: Pyramid, points: Floats, confidence: float
) -> Floats:
    """Give each point's expected error, in the image's pixels."""
    cues = _cues(pyramid, reference, points, model["size"], model["weights"], model["biases"])
    factors = _factors(cues, model["cue_means"], model["cue_limits"], model["cue_weights"])
    size = abs(find_pose(reference, points)[0])
    errors = factors * model["typical"] * size
    if confidence >= CONFIDENT:
        return errors
    # A rehearsal has too few failed fits to learn from, so the confidence speaks for those. Their shape may have
    # collapsed, so its size counts as no less than the rehearsal's least.
    size = max(size, np.exp(model["cue_means"][0, -1] + model["cue_limits"][0, -1]))
    return np.maximum(errors, model["failed"] * size * (1 - confidence / CONFIDENT))


def learn_uncertainty(
    seen: TrainingSet, unseen: TrainingSet, found: Floats, resolution: float, settings: UncertaintySettings
) -> Uncertainty:
    """Learn it from the points that a fitter, trained on `seen`, has `found` in the views of `unseen`."""
    reference, known = seen.reference, unseen.known
    size = float(min(settings.sizes[len(reference) > settings.few_points], resolution))
    weights, biases = _learn_regressions(seen, size, settings)
    cues = np.array(
        [_cues(unseen.pyramids[view], reference, points, size, weights, biases) for view, points in enumerate(found)]
    )
    errors = np.linalg.norm(found - unseen.shapes, axis=2) / np.abs(unseen.scales(found))[:, None]

    counts, cue_weights = known.sum(axis=0), np.array(settings.cue_weights)
    means = ((cues * known[..., None]).sum(axis=0) + 1e-6 * cues.mean(axis=0)) / (counts[:, None] + 1e-6)
    limits = np.quantile((cues - means)[known], [0.001, 0.999], axis=0)
    factors = np.array([_factors(row, means, limits, cue_weights) for row in cues])
    suggested = np.exp((means - means.mean(axis=0)) @ cue_weights)
    suggested *= errors[known].sum() / (factors * suggested)[known].sum()
    typical = ((errors * known).sum(axis=0) + settings.pooling * suggested) / (
        (factors * known).sum(axis=0) + settings.pooling
    )
    return Uncertainty(
        size=size,
        weights=weights,
        biases=biases,
        cue_weights=cue_weights,
        cue_limits=limits,
        cue_means=means,
        typical=settings.improvement * typical,
        failed=FAILURE * float(object_sizes(reference[None], seen.scheme.normalizer)[0]),
    )


def _learn_regressions(training: TrainingSet, size: float, settings: UncertaintySettings) -> tuple[Singles, Singles]:
    """For each point, regress the way back to it, and that way's length, on descriptors at displaced places."""
    views = np.r_[training.draw_views(settings.n_views), np.unique(training.known.argmax(axis=0))]
    n_points = len(training.reference)
    offsets = training.rng.normal(0, settings.displacement, (len(views), settings.offsets_per_view, n_points, 2))
    offsets[:, 0] = 0

    def describe(row: int) -> np.ndarray:
        view = views[row]
        return compact(
            _describe(training.pyramids[view], training.reference, training.shapes[view], size, offsets[row])
        )

    descriptors = np.array(training.map(describe, range(len(views)), "Learning the uncertainty"))

    def regress(point: int) -> tuple[Singles, Singles]:
        rows = training.known[views, point]
        inputs = descriptors[rows, :, point].reshape(-1, _LENGTH) * np.float32(1 / LEVELS_PER_UNIT)
        ways = -offsets[rows, :, point].reshape(-1, 2)
        targets, mean = np.c_[ways, np.linalg.norm(ways, axis=1)].astype(np.float32), inputs.mean(axis=0)
        inputs -= mean
        gram = inputs.T @ inputs
        gram.flat[:: _LENGTH + 1] += settings.shrinkage * np.trace(gram) / _LENGTH + 1e-3
        weights = solve(gram, inputs.T @ targets, assume_a="pos", check_finite=False)
        return weights.T, targets.mean(axis=0) - mean @ weights

    weights, biases = zip(*training.map(regress, range(n_points), "Learning the uncertainty"), strict=True)
    return np.array(weights, np.float32, order="C"), np.array(biases, np.float32)


@kernel
def _describe(pyramid: Pyramid, reference: Floats2, points: Floats2, size: float, offsets: Floats3) -> Singles:
    """Describe the points at `(n, k or 1, 2)` offsets in the frame: `(n, k, descriptor)`."""
    step = find_pose(reference, points)[0] * (1 / size)
    maps, origin = upright_maps(pyramid, points, step, _SPACING * _CELLS / 2, _SIGMA)
    centres, places = undo_pose(points, step, origin), np.empty(points.shape)
    descriptors = np.empty((len(offsets), len(points), _LENGTH), np.float32)
    for n in range(len(offsets)):
        for i in range(len(points)):
            for axis in range(2):
                places[i, axis] = centres[i, axis] + offsets[n, min(i, offsets.shape[1] - 1), axis]
        describe_points(maps, places, _CELLS, _SPACING, descriptors[n])
    return descriptors


@kernel
def _cues(
    pyramid: Pyramid, reference: Floats2, points: Floats2, size: float, weights: Singles3, biases: Singles2
) -> Floats:
    """Give for each point how displaced it looks, how its probes disagree, both averaged over the shape, and the size.

    The size counts because an annotation is no more exact than a pixel, however small the object is.
    """
    descriptors = _describe(pyramid, reference, points, size, _PROBES)
    n_probes, n_points, _ = descriptors.shape
    cues, estimates = np.empty((n_points, _N_CUES)), np.empty((n_probes, 3))
    mean_look = mean_spread = 0.0
    for i in range(n_points):
        x = y = spread = 0.0
        for probe in range(n_probes):
            for output in range(3):
                total = biases[i, output]
                for j in range(_LENGTH):
                    total += weights[i, output, j] * descriptors[probe, i, j]
                estimates[probe, output] = total + (_PROBES[probe, 0, output] if output < 2 else 0.0)
            x, y = x + estimates[probe, 0], y + estimates[probe, 1]
        for probe in range(n_probes):
            spread += np.sqrt((estimates[probe, 0] - x / n_probes) ** 2 + (estimates[probe, 1] - y / n_probes) ** 2)
        cues[i, 0], cues[i, 1] = estimates[0, 2], np.log(spread / n_probes + _SPREAD_FLOOR)
        mean_look, mean_spread = mean_look + cues[i, 0] / n_points, mean_spread + cues[i, 1] / n_points
    log_size = np.log(abs(find_pose(reference, points)[0]))
    for i in range(n_points):
        cues[i, 2], cues[i, 3], cues[i, 4] = mean_look, mean_spread, log_size
    return cues


@kernel
def _factors(cues: Floats2, means: Floats2, limits: Floats2, weights: Floats1) -> Floats:
    """Give each point's error as a multiple of its typical one."""
    factors = np.empty(len(cues))
    for i in range(len(cues)):
        total = 0.0
        for cue in range(len(weights)):
            total += weights[cue] * min(max(cues[i, cue] - means[i, cue], limits[0, cue]), limits[1, cue])
        factors[i] = np.exp(total)
    return factors
