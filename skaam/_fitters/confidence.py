"""How sure a fit is: one classifier for every fitter, on the gradients around the found points.

It learns good fits against failures, both made up and real, and against things that are not the object.
"""

import math
from collections.abc import Callable
from typing import TypedDict

import numpy as np
from scipy.ndimage import gaussian_filter
from sklearn.linear_model import LogisticRegression

from .._core.errors import FAILURE, mean_distances, object_sizes
from .._core.gradients import N_ORIENTATIONS, describe_upright
from .._core.jit import Floats, Floats2, Ints, Ints1, Singles, kernel
from .._core.procrustes import apply_pose, find_pose, take_points
from .._core.regression import apply_linear, fit_ridge
from .._core.sampling import Pyramid, build_pyramid
from .._core.schemes import spread_points
from .training import TrainingSet

CONFIDENT = 0.5

_SIZE = 48.0
_N_POINTS = 20
_CELLS, _SPACING, _SIGMA = 3, 4.0, 2.0
_PENALTY = 0.01
_N_FOLDS = 3
_MADE_UP_A_VIEW, _FEWEST_MADE_UP, _MOST_MADE_UP = 6, 300, 1000
_N_CLUTTER = 12


class Confidence(TypedDict):
    points: Ints
    weights: Singles  # (1, features + 1), giving the log odds of a good fit


def confidence_of(model: Confidence, reference: Floats, pyramid: Pyramid, points: Floats) -> float:
    """Give the probability that `points` are a good fit."""
    log_odds = apply_linear(model["weights"], _describe(pyramid, reference, points, model["points"]))[0]
    return 0.5 + 0.5 * math.tanh(log_odds / 2)


@kernel
def _describe(pyramid: Pyramid, reference: Floats2, points: Floats2, chosen: Ints1) -> Singles:
    places = take_points(points, chosen)
    features = np.empty((len(chosen), _CELLS**2 * N_ORIENTATIONS), np.float32)
    describe_upright(pyramid, places, find_pose(reference, points)[0] * (1 / _SIZE), _CELLS, _SPACING, _SIGMA, features)
    return features.reshape(-1)


def learn_confidence(training: TrainingSet, search: Callable[[Pyramid, Floats], Floats]) -> Confidence:
    """Learn it for a fitter whose `search` takes a roughly placed reference shape to its result."""
    n_made_up = int(np.clip(_MADE_UP_A_VIEW * len(training), _FEWEST_MADE_UP, max(_MOST_MADE_UP, len(training) // 4)))
    made_up_views, made_up = _made_up_fits(training, n_made_up)
    searched_views, starts = _near_and_far_starts(training, n_made_up // 3)
    clutter = _clutter(training.rng)
    views = np.r_[made_up_views, searched_views]
    pyramids = [training.pyramids[view] for view in views] + clutter
    starts = np.r_[starts, [apply_pose(training.reference, _SIZE, complex(_SIZE, _SIZE))] * len(clutter)]
    found = training.map(
        lambda row: search(pyramids[n_made_up + row], starts[row]), range(len(starts)), "Learning the confidence"
    )
    fits = np.r_[made_up, found]
    chosen = spread_points(training.reference, _N_POINTS)
    features = np.array([_describe(p, training.reference, fit, chosen) for p, fit in zip(pyramids, fits, strict=True)])

    errors = np.r_[_errors(training, views, fits[: len(views)]), [np.inf] * len(clutter)]
    quality = np.clip(2 - errors / FAILURE, -0.5, 1.5)  # graded, so that near misses teach as much as gross ones
    subjects = training.subjects if np.ptp(training.subjects) else np.arange(len(training))
    folds = np.r_[subjects[views], : len(clutter)] % _N_FOLDS
    scores, weights = np.empty(len(fits)), []
    for fold in np.unique(folds):
        weights.append(fit_ridge(features[folds != fold], quality[folds != fold, None], _PENALTY))
        scores[folds == fold] = features[folds == fold] @ weights[-1][0, :-1] + weights[-1][0, -1]
    # Calibrating on people that the scores never saw keeps 0.5 the boundary on new photos.
    calibration = LogisticRegression(C=100, class_weight="balanced").fit(scores[:, None], errors <= FAILURE)
    log_odds = np.mean(weights, axis=0) * np.float32(calibration.coef_[0, 0])
    log_odds[0, -1] += calibration.intercept_[0]
    return Confidence(points=chosen, weights=log_odds)


def _errors(training: TrainingSet, views: Ints, fits: Floats) -> Floats:
    truth = training.shapes[views]
    return mean_distances(truth, fits) / object_sizes(truth, training.scheme["eye_corners"])


def _made_up_fits(training: TrainingSet, count: int) -> tuple[Ints, Floats]:
    """Move true shapes towards other faces' shapes and out of pose, to errors from none to gross."""
    views = training.draw_views(count)
    truth = training.shapes[views]
    others = training.shapes[training.rng.integers(len(training), size=count)]
    others = np.array([apply_pose(other, *find_pose(other, shape)) for other, shape in zip(others, truth, strict=True)])
    wrong = training.jitter(others, 0.02, 0.04, 0.05)
    wanted = FAILURE * np.exp(training.rng.uniform(np.log(0.15), np.log(3), count))
    return views, truth + (wrong - truth) * (wanted / _errors(training, views, wrong))[:, None, None]


def _near_and_far_starts(training: TrainingSet, count: int) -> tuple[Ints, Floats]:
    views, reference = training.draw_views(count), training.reference
    posed = np.array([apply_pose(reference, *find_pose(reference, shape)) for shape in training.shapes[views]])
    spread = training.rng.choice([0.1, 0.5, 1.0, 1.0], count)
    return views, training.jitter(posed, 0.45 * spread, 0.4 * spread, 1.5 * spread**2)


def _clutter(rng: np.random.Generator) -> list[Pyramid]:
    """Draw images of nothing: flat, noisy or cloudy."""
    pyramids: list[Pyramid] = []
    for blur in np.linspace(0, 6, _N_CLUTTER):
        clouds = gaussian_filter(rng.standard_normal((int(2 * _SIZE),) * 2), blur)
        image = np.clip(128 + clouds / clouds.std() * (40 if len(pyramids) % 4 != 3 else 0), 0, 255).astype(np.uint8)
        pyramids.append(build_pyramid(image, complex(_SIZE, _SIZE), _SIZE, 1.0))
    return pyramids
