"""The active shape model."""

from functools import partial
from typing import Any, ClassVar

import numpy as np

from ..._core.geometry.pdm import fit_shape_model
from ..._core.geometry.procrustes import apply_pose, find_pose
from ..._core.geometry.schemes import Scheme, outline_neighbours
from ..._core.image.sampling import Pyramid
from ..._core.jit import Floats, Singles
from ..._core.search.profiles import (
    fit_profiles,
    line_steps,
    profile_costs,
    sample_derivatives,
)
from ..._estimator import check_choice, check_count, check_fraction
from ..._faces import public
from ..._locate.placement import Detector
from ..._locate.training import TrainingSet, part_centres
from ..base import Fitter
from .search import ProfileLevel, Profiles, refine
from .settings import ASMSettings

_MAX_LENGTH = 100  # of a profile or a search, in samples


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
        "posterior" searches across and along the outline, moves each point to the mean of its posterior, weighs it by
        that posterior's precision and adds a Gaussian prior on the shape. "best" is the published rule: half-way to
        the least Mahalanobis distance along the normal.
    {shared parameters}

    Attributes
    ----------
    {shared attributes}
    shape_model_ : dict
        The `mean`, `modes` and `variances` of the shapes.
    profiles_ : dict
        The parameters as they were in `fit`, and each point's profile model at each level.

    See Also
    --------
    DAAMFitter : Also searches for each point on its own, in a window.
    CascadeFitter : The default fitter.

    References
    ----------
    .. [1] T. F. Cootes, C. J. Taylor, D. H. Cooper and J. Graham, "Active Shape Models: Their Training and
       Application", Computer Vision and Image Understanding 61(1), 1995.

    Examples
    --------
    >>> from skaam import ASMFitter
    >>> from skaam.datasets import make_faces
    >>> faces = make_faces().data
    >>> ASMFitter().fit(faces[:-7]).predict(faces[-7:]).shape
    (7, 68, 2)
    """

    settings: ClassVar[ASMSettings] = ASMSettings()

    def __init__(
        self,
        f_v: float = 0.98,
        profile_length: int = 5,
        search_length: int = 9,
        *,
        update: str = "posterior",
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
        self.f_v = f_v
        self.profile_length = profile_length
        self.search_length = search_length
        self.update = update

    @property
    def resolution(self) -> float:
        """The object's size, in samples, at the finest level."""
        return max(size for size, _ in self.settings.levels)

    def _migrate(self, state: dict[str, Any], version: int) -> None:
        super()._migrate(state, version)
        if version < 2 and "confidence_" in state:
            state["resolution_"] = 108.0
            # With no tolerance, every level runs all its iterations, as it did in format 1.
            state["profiles_"].update(
                tolerance=0.0, temperature=1.5, least_variance=0.3, prior=1.5, dead_zone=0.5, longest_move=8.0
            )

    def check_parameters(self) -> None:
        check_fraction("f_v", self.f_v)
        check_count("profile_length", self.profile_length, 1, _MAX_LENGTH)
        check_count("search_length", self.search_length, 1, _MAX_LENGTH)
        check_choice("update", self.update, "posterior", "best")
        if self.search_length <= self.profile_length:
            raise ValueError(
                f"search_length must exceed profile_length, or no point can move; but it is {self.search_length}, "
                f"and profile_length is {self.profile_length}."
            )

    def train(self, training: TrainingSet) -> None:
        settings = self.settings
        self.shape_model_ = fit_shape_model(training.shapes, training.reference, self.f_v)
        self.profiles_ = Profiles(
            neighbours=outline_neighbours(training.scheme, training.reference),
            search_length=int(self.search_length),
            update=self.update,
            tolerance=settings.tolerance if self.update == "posterior" else settings.dead_zone,
            temperature=settings.temperature,
            least_variance=settings.least_variance,
            prior=settings.prior,
            dead_zone=settings.dead_zone,
            longest_move=settings.longest_move,
            hypotheses=self._hypotheses(training),
            levels=[],
        )
        # Run the search on training faces, to see how far off the points are on reaching each level.
        views = training.draw_views(int(settings.n_trials * training.effort))
        shapes = training.draw_starts(views)
        for size, n_iterations in settings.levels:
            steps = np.array([self._steps(points, size) for points in shapes])
            offsets = (np.repeat(training.shapes[views] - shapes, 2, axis=1) * steps).sum(axis=2) / (steps**2).sum(
                axis=2
            )
            variances = settings.window * np.mean(offsets**2, axis=0) + settings.least_variance
            level = ProfileLevel(
                size=size,
                n_iterations=n_iterations,
                forms=self._learn_forms(training, size),
                offset_variances=variances,
            )
            self.profiles_["levels"].append(level)
            shapes = training.search(partial(self._refine, levels=[level]), shapes, views)

    def _hypotheses(self, training: TrainingSet) -> Floats:
        model, parts = self.shape_model_, training.scheme.parts
        deviations = np.array(self.settings.hypotheses if self.update == "posterior" else [0.0])
        shapes = model["mean"] + np.outer(deviations * np.sqrt(model["variances"][0]), model["modes"][0])
        centres = part_centres(training.reference, parts)
        return np.array(
            [apply_pose(s, *find_pose(part_centres(s, parts), centres)) for s in shapes.reshape(len(shapes), -1, 2)]
        )

    def _learn_forms(self, training: TrainingSet, size: float) -> Singles:
        views = training.draw_views(training.sample_count(1, self.settings.sample_limits))
        views = np.r_[views, training.known.argmax(axis=0)[~training.known[views].any(axis=0)]]
        shapes = training.jitter(training.shapes[views], *[self.settings.jitter / size] * 3)

        def sample(row: int) -> Singles:
            pyramid, half = training.pyramids[views[row]], self.profile_length + self.settings.displacement
            return sample_derivatives(pyramid, shapes[row], self._steps(shapes[row], size), half)

        derivatives = np.array(training.map(sample, range(len(views)), "Learning profiles"))
        known, is_posterior = training.known[views], self.update == "posterior"

        def fit(points: slice) -> Singles:
            lines = derivatives[:, :, 2 * points.start : 2 * points.stop]
            return fit_profiles(lines, 2 * self.profile_length, known[:, points], is_posterior)

        return np.concatenate(training.map_points(fit, "Learning profiles"), axis=-1)

    def _steps(self, points: Floats, size: float) -> Floats:
        return line_steps(self.mean_shape_, points, self.profiles_["neighbours"], size)

    def search(self, pyramid: Pyramid, start: Floats) -> Floats:
        coarsest, *finer = self.profiles_["levels"]
        pose = find_pose(self.mean_shape_, start)
        tried = [self._refine(pyramid, apply_pose(shape, *pose), [coarsest]) for shape in self.profiles_["hypotheses"]]
        return self._refine(pyramid, min(tried, key=lambda points: self._misfit(pyramid, points, finer[0])), finer)

    def follow(self, pyramid: Pyramid, points: Floats) -> Floats:
        return self._refine(pyramid, points, self.profiles_["levels"][-3:])

    def _misfit(self, pyramid: Pyramid, points: Floats, level: ProfileLevel) -> float:
        """Sum the lines' costs, allowing each a sample's slack."""
        derivatives = sample_derivatives(
            pyramid, points, self._steps(points, level["size"]), len(level["forms"]) // 2 + 1
        )
        energies = profile_costs(derivatives, level["forms"]) / (-2 * self.profiles_["temperature"])
        return -float(np.logaddexp.reduce(energies).sum())

    def _refine(self, pyramid: Pyramid, points: Floats, levels: list[ProfileLevel]) -> Floats:
        return refine(self.profiles_, self.shape_model_, self.mean_shape_, levels, pyramid, points)
