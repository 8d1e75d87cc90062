"""The active shape model."""

from functools import partial
from typing import Any, TypedDict

import numpy as np

from .._core.jit import Floats, Floats1, Floats2, Ints, Ints2, Singles, Singles2, Singles3, kernel
from .._core.pdm import fit_shape_model, match_model
from .._core.procrustes import find_pose
from .._core.profiles import (
    damped_offsets,
    fit_profiles,
    line_steps,
    mahalanobis_distances,
    posterior_offsets,
    profiles_at,
    sample_derivatives,
    suggest_points,
)
from .._core.sampling import Pyramid
from .._core.schemes import outline_neighbours
from .._estimator import check_choice, check_count, check_fraction
from .._faces import public
from .base import Fitter
from .placement import Detector
from .training import TrainingSet

_LEVELS = ((32.0, 3), (48.0, 3), (72.0, 2), (108.0, 2))  # the object's size in pixels, and the iterations there
_FEWEST_SAMPLES, _MOST_SAMPLES = 400, 2000
_MAX_LENGTH = 100
_TEMPERATURE = 1.0
_LEAST_VARIANCE = 0.3  # squared samples
_PRIOR = 1.0
_JITTER = 0.3
_DEAD_ZONE, _LONGEST_MOVE = 0.5, 8.0  # the lecture's δ and d_max, in samples


class Level(TypedDict):
    size: float
    n_iterations: int
    means: Singles
    whiteners: Singles


class Profiles(TypedDict):
    neighbours: Ints
    search_length: int
    update: str
    levels: list[Level]


@public
class ASMFitter(Fitter):
    """Active shape model: move each point to where its grey-level profile fits best, within plausible shapes.

    Parameters
    ----------
    f_v : float, default=0.98
        The fraction of the training shapes' variance that the shape model keeps.
    profile_length : int, default=5
        Samples each side of a point in its model profile.
    search_length : int, default=9
        Samples each side of a point in a search. It must exceed `profile_length`; the difference is how far a point
        can move in one iteration.
    update : {"posterior", "best"}, default="posterior"
        "posterior" moves each point to the mean of its posterior, weighs it by that posterior's precision and adds a
        Gaussian prior on the shape. "best" is the published rule: half-way to the best offset along the normal.
    {shared parameters}

    Attributes
    ----------
    mean_shape_ : array of shape (k, 2)
        The mean shape, centred, with a longer side of 1.
    shape_model_ : dict
        The `mean`, `modes` and `variances` of the shapes.

    Examples
    --------
    >>> from skaam import ASMFitter
    >>> from skaam.datasets import make_faces
    >>> faces = make_faces().data
    >>> ASMFitter().fit(faces[:-7]).predict(faces[-7:]).shape
    (7, 68, 2)
    """

    _RESOLUTION = _LEVELS[-1][0]

    def __init__(
        self,
        f_v: float = 0.98,
        profile_length: int = 5,
        search_length: int = 9,
        *,
        update: str = "posterior",
        detector: Detector = "auto",
        on_failure: str = "raise",
        n_jobs: int | None = None,
        random_state: Any = 0,
        verbose: bool | None = None,
    ) -> None:
        super().__init__(
            detector=detector, on_failure=on_failure, n_jobs=n_jobs, random_state=random_state, verbose=verbose
        )
        self.f_v = f_v
        self.profile_length = profile_length
        self.search_length = search_length
        self.update = update

    def _check_parameters(self) -> None:
        check_fraction("f_v", self.f_v)
        check_count("profile_length", self.profile_length, 1, _MAX_LENGTH)
        check_count("search_length", self.search_length, 1, _MAX_LENGTH)
        check_choice("update", self.update, "posterior", "best")
        if self.search_length <= self.profile_length:
            raise ValueError(
                f"search_length must exceed profile_length, or no point can move; but it is {self.search_length}, "
                f"and profile_length is {self.profile_length}."
            )

    def _train(self, training: TrainingSet) -> None:
        self.shape_model_ = fit_shape_model(training.shapes, training.reference, self.f_v)
        neighbours = outline_neighbours(training.scheme, training.reference)
        views = training.draw_views(int(np.clip(len(training), _FEWEST_SAMPLES, _MOST_SAMPLES)))
        views = np.union1d(views, training.known.argmax(axis=0)) if len(views) < len(training) else views
        levels = []
        for size, n_iterations in _LEVELS:
            shapes = training.jitter(training.shapes[views], _JITTER / size, _JITTER / size, _JITTER / size)
            sample = partial(self._training_profiles, training, neighbours, size)
            profiles = training.map(sample, list(zip(views, shapes, strict=True)), "Learning profiles")
            means, whiteners = fit_profiles(np.array(profiles), training.known[views])
            levels.append(Level(size=size, n_iterations=n_iterations, means=means, whiteners=whiteners))
        self.profiles_ = Profiles(
            neighbours=neighbours, search_length=int(self.search_length), update=self.update, levels=levels
        )

    def _training_profiles(
        self, training: TrainingSet, neighbours: Ints, size: float, job: tuple[int, Floats]
    ) -> Singles:
        view, points = job
        steps = line_steps(points, neighbours, abs(find_pose(training.reference, points)[0]) / size)
        derivatives = sample_derivatives(training.pyramids[view], points, steps, self.profile_length)
        return profiles_at(derivatives, 0, len(derivatives))

    def _search(self, pyramid: Pyramid, start: Floats) -> Floats:
        points, model, profiles = start, self.shape_model_, self.profiles_
        for level in profiles["levels"]:
            points = _search_level(
                pyramid, points, model["mean"], model["modes"], model["variances"], profiles["neighbours"],
                level["means"], level["whiteners"], level["size"], level["n_iterations"], profiles["search_length"],
                profiles["update"] == "best", _TEMPERATURE, _LEAST_VARIANCE, _PRIOR
            )  # fmt: skip
        return points


@kernel
def _search_level(
    pyramid: Pyramid,
    start: Floats2,
    mean: Floats1,
    modes: Floats2,
    variances: Floats1,
    neighbours: Ints2,
    means: Singles2,
    whiteners: Singles3,
    size: float,
    n_iterations: int,
    search_length: int,
    published: bool,
    _TEMPERATURE: float,
    _LEAST_VARIANCE: float,
    _PRIOR: float,
) -> Floats:
    points = start.copy()
    weights = np.empty(2 * len(points))
    for _ in range(n_iterations):
        steps = line_steps(points, neighbours, abs(find_pose(mean.reshape(-1, 2), points)[0]) / size)
        distances = mahalanobis_distances(sample_derivatives(pyramid, points, steps, search_length), means, whiteners)
        if published:
            offsets = damped_offsets(distances, _DEAD_ZONE, _LONGEST_MOVE)
            offsets[1::2], weights[:] = 0.0, 1.0
        else:
            offsets, spreads = posterior_offsets(distances, _TEMPERATURE)
            for line in range(len(weights)):
                weights[line] = 1 / (spreads[line] + _LEAST_VARIANCE)
        targets, precisions = suggest_points(points, steps, offsets, weights)
        points = match_model(mean, modes, variances, points, targets, precisions, 0.0 if published else _PRIOR)
    return points
