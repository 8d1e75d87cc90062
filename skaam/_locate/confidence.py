"""How sure a fit is: one classifier for every fitter, on the gradients around the found points.

It learns good fits against failures, both made up and real, and against things that are not the object.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypedDict

import numpy as np
from scipy.ndimage import gaussian_filter
from sklearn.linear_model import LogisticRegression

from .._core.geometry.errors import FAILURE, mean_distances, object_sizes
from .._core.geometry.procrustes import Pose, apply_pose, as_complex, as_points, find_pose, take_points
from .._core.geometry.schemes import spread_points
from .._core.image.gradients import N_ORIENTATIONS, describe_upright
from .._core.image.sampling import Pyramid, build_pyramid
from .._core.jit import Floats, Floats2, Grey, Ints, Ints1, Singles, kernel
from .._core.learning.network import Network, apply_network, apply_to_compact, compact, weights_of
from .._core.learning.network_training import Plan
from .start import Start, find_start
from .training import TrainingSet

CONFIDENT = 0.5

# Saved models depend on these.
_SIZE = 48.0  # of the object in the descriptors' frame, in pixels
_CELLS, _SPACING, _SIGMA = 3, 4.0, 2.0  # along each side of a descriptor; their distance and blur, in pixels

_NO_EXTRA = np.empty(0, np.float32)
_SCORE_GAIN = 10**0.5  # so that the logistic fit's default penalty is mild
_CLUTTER_SIDE = 384


@dataclass(frozen=True)
class ConfidenceSettings:
    """How the confidence is trained."""

    n_points: int = 20
    """The most points at which the image is described."""
    n_units: int = 16
    """Hidden units for each point, in multiples of 16."""
    n_epochs: float = 8
    """Passes over the samples."""
    dropout: float = 0.3
    """The share of points that each training step hides."""
    made_up_per_view: int = 12
    """Displaced true shapes for each training view, within `made_up_limits`. Half as many real attempts are added."""
    made_up_limits: tuple[int, int] = (400, 3000)
    """The fewest and the most of them. A large set still gets one for every two views."""
    made_up_errors: tuple[float, float] = (0.15, 3.0)
    """The range of their errors, in multiples of the error at which a fit fails."""
    graded_errors: tuple[float, float] = (0.4, 5.0)
    """The range, in the same unit, in which the network learns to tell one error from another."""
    far_share: float = 0.75
    """The share of the real attempts that start beside the object, not on it."""
    turned_share: float = 0.1
    """The share of them that start on the object, but turned by a quarter or a half."""
    searched_share: float = 0.1
    """Attempts that run the whole search and not only the start, as a share of the made-up fits."""
    clutter_share: float = 0.1
    """Attempts on images of nothing, as a share of the made-up fits."""
    backgrounds: tuple[Grey, ...] = ()
    """Photos without the object, which join those images of nothing."""
    failure: float | None = None
    """The error, as a share of the shape's diagonal, beyond which a fit has failed. `None` is the scheme's 8%."""
    held_out: int = 4
    """One person in this many is kept from the network, to calibrate it."""


class Confidence(TypedDict):
    points: Ints
    network: Network  # gives the fit's quality
    calibration: Floats  # the slope and intercept from there to the log odds of a good fit


def confidence_of(model: Confidence, reference: Floats, pyramid: Pyramid, points: Floats) -> float:
    """Give the probability that `points` are a good fit."""
    descriptors = _describe(pyramid, reference, points, model["points"])
    quality = float(apply_network(descriptors, _NO_EXTRA, *weights_of(model["network"]))[0])
    slope, intercept = model["calibration"].tolist()
    return 0.5 + 0.5 * math.tanh((slope * quality + intercept) / 2)


@kernel
def _describe(pyramid: Pyramid, reference: Floats2, points: Floats2, chosen: Ints1) -> Singles:
    step, out = (
        find_pose(reference, points)[0] * (1 / _SIZE),
        np.empty((len(chosen), _CELLS**2 * N_ORIENTATIONS), np.float32),
    )
    describe_upright(pyramid, take_points(points, chosen), step, _CELLS, _SPACING, _SIGMA, out)
    return out


def learn_confidence(
    training: TrainingSet, start: Start, search: Callable[[Pyramid, Floats], Floats], settings: ConfidenceSettings
) -> Confidence:
    """Learn it for a fitter with this `start` and `search`."""
    rng, reference = training.rng, training.reference
    fewest, most = settings.made_up_limits
    count = int(np.clip(settings.made_up_per_view * len(training), fewest, max(most, len(training) // 2)))
    made_up_views, made_up = _made_up_fits(training, count, settings)
    views, guesses = _near_and_far_guesses(training, count // 2, settings)
    clutter, clutter_guesses = _clutter(rng, int(settings.clutter_share * count), settings.backgrounds)
    pyramids = [training.pyramids[view] for view in views] + clutter
    searched = rng.random(len(pyramids)) < settings.searched_share * count / len(pyramids)

    def attempt(job: tuple[Pyramid, Pose, bool]) -> Floats:
        pyramid, guess, in_full = job  # the start alone is far quicker, and also locks on to what looks like the object
        points = apply_pose(reference, *find_start(start, pyramid, guess))
        return search(pyramid, points) if in_full else points

    jobs = list(zip(pyramids, guesses + clutter_guesses, searched, strict=True))
    fits = np.r_[made_up, training.map(attempt, jobs, "Learning the confidence")]
    views, pyramids = np.r_[made_up_views, views], [training.pyramids[view] for view in made_up_views] + pyramids
    chosen = spread_points(reference, settings.n_points)

    def describe(row: int) -> np.ndarray:
        return compact(_describe(pyramids[row], reference, fits[row], chosen))

    descriptors = np.array(training.map(describe, range(len(fits)), "Learning the confidence"))

    errors = np.r_[_errors(training, views, fits[: len(views)], settings), np.full(len(clutter), np.inf)]
    # Graded, so that near misses teach as much as gross ones.
    quality = -np.log(np.clip(errors, *settings.graded_errors))
    targets = as_points(quality[:, None])
    # Calibrating on people that the network never saw keeps 0.5 the boundary on new photos.
    subjects = training.subjects if training.subjects.max() >= settings.held_out - 1 else rng.permutation(len(training))
    held_out = np.r_[subjects[views], : len(clutter)] % settings.held_out == 0
    plan = Plan(settings.n_units, settings.n_epochs, settings.dropout)
    network, _ = training.fit_network(descriptors[~held_out], targets[~held_out], plan)
    scores = apply_to_compact(network, descriptors[held_out])[:, :1].astype(np.float64) * _SCORE_GAIN
    logistic = LogisticRegression(class_weight="balanced").fit(scores, errors[held_out] <= 1)
    return Confidence(
        points=chosen, network=network, calibration=np.r_[_SCORE_GAIN * logistic.coef_[0], logistic.intercept_]
    )


def _errors(training: TrainingSet, views: Ints, fits: Floats, settings: ConfidenceSettings) -> Floats:
    """Give them in multiples of the error at which a fit fails."""
    truth = training.shapes[views]
    pair, limit = (training.scheme.normalizer, FAILURE) if settings.failure is None else (None, settings.failure)
    return mean_distances(truth, fits) / object_sizes(truth, pair) / limit


def _made_up_fits(training: TrainingSet, count: int, settings: ConfidenceSettings) -> tuple[Ints, Floats]:
    """Move true shapes towards other faces' shapes and out of pose, to errors from none to gross."""
    views = training.draw_views(count)
    truth = training.shapes[views]
    others = training.shapes[training.rng.integers(len(training), size=count)]
    others = np.array([apply_pose(other, *find_pose(other, shape)) for other, shape in zip(others, truth, strict=True)])
    wrong = training.jitter(others, 0.02, 0.04, 0.05)
    low, high = np.log(settings.made_up_errors)
    wanted = np.exp(training.rng.uniform(low, high, count))
    return views, truth + (wrong - truth) * (wanted / _errors(training, views, wrong, settings))[:, None, None]


def _near_and_far_guesses(training: TrainingSet, count: int, settings: ConfidenceSettings) -> tuple[Ints, list[Pose]]:
    views = training.draw_views(count)
    scales, centres = training.true_poses(training.shapes[views]).T
    draws = training.rng.random(count)
    far, turned = draws < settings.far_share, draws > 1 - settings.turned_share
    scales *= 1j ** (turned * training.rng.choice([1, 2, 2, 3], count))
    centres += far * scales * training.rng.uniform(0.3, 0.9, count) * np.exp(2j * np.pi * training.rng.random(count))
    poses = training.jitter_poses(scales * np.where(far, 0.7, 1), centres, 0.05, 0.1 + 0.3 * far, 0.1 + 0.9 * far)
    return views, list(zip(*poses, strict=True))


def _clutter(rng: np.random.Generator, count: int, photos: tuple[Grey, ...]) -> tuple[list[Pyramid], list[Pose]]:
    """Draw places in images of nothing: flat, noisy, cloudy or blotchy."""
    noise = rng.standard_normal((_CLUTTER_SIDE, _CLUTTER_SIDE), np.float32)
    fine, coarse = gaussian_filter(noise, 2), gaussian_filter(noise, 6)
    fields = [0 * noise, noise, 7 * fine, 20 * coarse, 4 * fine + 15 * coarse, np.sign(coarse), np.abs(30 * coarse) - 1]
    images = [*(np.clip(128 + 40 * field, 0, 255).astype(np.uint8) for field in fields), *photos]
    pyramids, rows = [build_pyramid(image, 0j, np.inf, 1.0) for image in images], np.arange(count) % len(images)
    extents = np.array([image.shape[::-1] for image in images])[rows]
    scales = extents.min(axis=1) * rng.uniform(0.06, 0.6, count) * np.exp(1j * rng.normal(0, 1, count))
    centres = as_complex(rng.uniform(0.15, 0.85, (count, 2)) * extents)
    return [pyramids[row] for row in rows], list(zip(scales, centres, strict=True))
