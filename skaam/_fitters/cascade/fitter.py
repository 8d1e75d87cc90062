"""Cascaded regression."""

from functools import partial
from typing import Any, ClassVar

import numpy as np

from ..._core.geometry.procrustes import apply_pose, find_pose
from ..._core.geometry.schemes import Scheme
from ..._core.image.sampling import Pyramid
from ..._core.jit import Floats
from ..._estimator import check_positive
from ..._faces import public
from ..._locate.placement import Detector
from ..._locate.training import TrainingSet
from ..base import Fitter
from .settings import CascadeSettings, Plan
from .stages import Frame, run_levels
from .training import learn_levels


@public
class CascadeFitter(Fitter):
    """Cascaded regression: move all points at once by what the gradients around them predict, from coarse to fine.

    It is the most accurate fitter and the fastest. It needs no tuning, from a few dozen training images to thousands.
    Where the images have the detail, `fit` adds finer levels for as long as they help on held-out images.

    Parameters
    ----------
    effort : float, default=1.0
        Scales the number of perturbed training samples, and with it the training's time and memory.
        A search takes no longer.
    {shared parameters}

    Attributes
    ----------
    {shared attributes}
    levels_ : list of dict
        Each level's `size`, described `points` and `stages`, from coarse to fine.

    See Also
    --------
    AAMFitter : A generative model, which also gives appearance parameters and reconstructions.
    load_pretrained : Cascades that are already trained on faces.

    References
    ----------
    .. [1] P. Dollár, P. Welinder and P. Perona, "Cascaded Pose Regression", CVPR, 2010.
    .. [2] X. Xiong and F. De la Torre, "Supervised Descent Method and Its Applications to Face Alignment", CVPR, 2013.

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
        """The object's size, in pixels, in the finest frame that every cascade has."""
        return max(plan.size for plan in self.settings.plans)

    def _migrate(self, state: dict[str, Any], version: int) -> None:
        super()._migrate(state, version)
        if version < 2 and "confidence_" in state:
            state["resolution_"] = 128.0

    def check_parameters(self) -> None:
        check_positive("effort", self.effort, 100)

    def _finest_resolution(self, n_faces: int) -> float:
        sizes = [plan.size for plan in self.settings.finer_plans if n_faces * plan.size**2 <= self.settings.most_pixels]
        return max([self.resolution, *sizes])

    def _plans(self) -> list[Plan]:
        finer = [plan for plan in self.settings.finer_plans if self.resolution < plan.size <= self.resolution_]
        return [*self.settings.plans, *finer]

    def _rehearse(self, seen: TrainingSet, unseen: TrainingSet, starts: Floats) -> Floats:
        """Also choose `resolution_`: add each finer level for as long as it lowers the error on the unseen views."""
        settings, found, resolution = self.settings, starts, self.resolution
        detail = np.median(np.abs(seen.scales(seen.shapes))) * settings.most_enlargement
        plans = [plan for plan in self._plans() if plan.size <= max(resolution, detail)]
        for level in learn_levels(seen, plans, settings, self.effort):
            moved = unseen.search(partial(run_levels, [level], seen.reference), found)
            if level["size"] > resolution and unseen.error(moved) > (1 - settings.least_gain) * unseen.error(found):
                break
            found, resolution = moved, max(resolution, level["size"])
        self.resolution_ = float(resolution)
        return found

    def train(self, training: TrainingSet) -> None:
        self.levels_: list[Frame] = list(learn_levels(training, self._plans(), self.settings, self.effort))

    def follow(self, pyramid: Pyramid, points: Floats) -> Floats:
        # Fed its own output again and again, a regression drifts. The whole search is quick enough to begin afresh.
        mean = self.mean_shape_
        return self.search(pyramid, apply_pose(mean, *find_pose(mean, points)))

    def search(self, pyramid: Pyramid, start: Floats) -> Floats:
        return run_levels(self.levels_, self.mean_shape_, pyramid, start)
