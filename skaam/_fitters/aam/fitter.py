"""The active appearance model."""

from collections.abc import Iterable
from functools import partial
from typing import Any, ClassVar

import numpy as np
from sklearn.utils import Bunch

from ..._core.geometry.pdm import decompose, fit_shape_model
from ..._core.geometry.schemes import Scheme
from ..._core.image.sampling import Pyramid
from ..._core.image.texture import draw_texture, find_lighting
from ..._core.jit import Floats, Grey
from ..._core.learning.subspace import clip_to_plausible, project, reconstruct
from ..._core.search.descent import N_POSE, AppearanceLevel, Descent, descend, take_step
from ..._core.search.template import pack, place_vertices, read_levels
from ..._estimator import check_choice, check_fraction
from ..._faces import Face, FaceLike, as_faces, public
from ..._images import image_size
from ..._locate.locator import Failure, Locator
from ..._locate.placement import Detector
from ..._locate.selection import Fit
from ..._locate.training import TrainingSet
from ..._parallel import single_threaded_blas
from ..base import Fitter
from .settings import AAMSettings, Plan
from .training import learn_grey_model, learn_level


@public
class AAMFitter(Fitter):
    """Active appearance model: change the shape until the image, warped to the mean shape, looks like the model.

    Parameters
    ----------
    f_v : float, default=0.998
        The fraction of the variance that the shape model and the appearance models keep, up to 60 and 200 modes.
    features : {"gradient", "intensity"}, default="gradient"
        What is compared: gradient orientations around the points, or the classic normalised grey levels.
    {shared parameters}

    Attributes
    ----------
    {shared attributes}
    shape_model_ : dict
        The `mean`, `modes` and `variances` of the shapes.
    hypotheses_ : array of shape (n,)
        The coarsest level's starts, in standard deviations of the first shape mode.
    levels_ : list of dict
        Each level's mesh, appearance model and descent directions, from coarse to fine.
    grey_model_ : dict
        The grey-level model that draws reconstructions.

    See Also
    --------
    AppearancePCA : The combined parameters of shape and texture, as features.
    CascadeFitter : The default fitter.

    References
    ----------
    .. [1] T. F. Cootes, G. J. Edwards and C. J. Taylor, "Active Appearance Models", IEEE Transactions on Pattern
       Analysis and Machine Intelligence 23(6), 2001.
    .. [2] G. Tzimiropoulos, "Project-Out Cascaded Regression with an Application to Face Alignment", CVPR, 2015.

    Examples
    --------
    >>> from skaam import AAMFitter
    >>> from skaam.datasets import make_faces
    >>> faces = make_faces(4).data
    >>> fitter = AAMFitter().fit(faces[:-7])
    >>> fitter.predict(faces[-7:]).shape
    (7, 68, 2)
    >>> fitter.explain(faces[-1:])[0].reconstruction.shape
    (160, 160)
    """

    settings: ClassVar[AAMSettings] = AAMSettings()

    def __init__(
        self,
        f_v: float = 0.998,
        features: str = "gradient",
        *,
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
        self.features = features

    @property
    def resolution(self) -> float:
        """The object's size, in pixels, in the finest frame."""
        return max(plan.size for plan in (*self.settings.gradient_plans, *self.settings.intensity_plans))

    def _migrate(self, state: dict[str, Any], version: int) -> None:
        super()._migrate(state, version)
        if version < 2 and "confidence_" in state:
            state.update(resolution_=150.0, hypotheses_=np.array([0.0, -1.5, 1.5]))

    def check_parameters(self) -> None:
        check_fraction("f_v", self.f_v)
        check_choice("features", self.features, "gradient", "intensity")

    def train(self, training: TrainingSet) -> None:
        settings, gradients = self.settings, self.features == "gradient"
        self.shape_model_ = fit_shape_model(training.shapes, training.reference, self.f_v, settings.most_shape_modes)
        self.hypotheses_ = np.array(settings.hypotheses)
        *coarser, finest = settings.gradient_plans if gradients else settings.intensity_plans

        def level(views: TrainingSet, plan: Plan) -> AppearanceLevel:
            return learn_level(views, self.shape_model_, plan, gradients, self.f_v, settings)

        with training.meanwhile(partial(level, plan=finest)) as last:
            levels = [level(training, plan) for plan in coarser]
            self.grey_model_ = learn_grey_model(training, gradients, self.f_v, settings)
        self.levels_ = [*levels, last.result()]

    def _traced_search(self, pyramid: Pyramid, start: Floats) -> tuple[Floats, list[Descent]]:
        """Try the coarsest level from each start, and refine the cheapest result."""
        model = self.shape_model_
        steps = np.zeros((len(self.hypotheses_), N_POSE + len(model["modes"])))
        steps[:, N_POSE] = np.sqrt(model["variances"][0]) * self.hypotheses_
        starts = [take_step(model["mean"], model["modes"], start, step) for step in steps]
        tries = [descend(self.levels_[0], model, pyramid, points) for points in starts]
        best = min(tries, key=lambda descent: descent.costs[-1])
        descents = [best, *self._refinements(pyramid, best.path[-1], self.levels_[1:])]
        return descents[-1].path[-1].copy(), descents

    def _refinements(self, pyramid: Pyramid, points: Floats, levels: list[AppearanceLevel]) -> list[Descent]:
        descents: list[Descent] = []
        for level in levels:
            descents.append(descend(level, self.shape_model_, pyramid, points))
            points = descents[-1].path[-1]
        return descents

    def search(self, pyramid: Pyramid, start: Floats) -> Floats:
        return self._traced_search(pyramid, start)[0]

    def follow(self, pyramid: Pyramid, points: Floats) -> Floats:
        levels = [*self.levels_[-3:-2], self.levels_[-1]]  # the finest, and a coarser one to catch up with motion
        return self._refinements(pyramid, points, levels)[-1].path[-1].copy()

    def explain(self, X: Iterable[FaceLike]) -> list[Bunch | None]:
        """Search as `predict` does, and tell how each search went and what the model made of the face.

        Parameters
        ----------
        X : list of Face, paths, arrays or Pillow images
            As for `transform`.

        Returns
        -------
        list of Bunch
            A face that `on_failure="nan"` lets pass has `None`. The others have:

            landmarks : array of shape (k, 2)
                The found points.
            shape_parameters : array of shape (shape modes,)
                b: the found points are `shape_model_`'s mean + b @ modes, in some pose.
            appearance_parameters : array of shape (appearance modes,)
                The parameters of the finest level's appearance model.
            path, costs, levels : arrays of shape (n, k, 2), (n,) and (n,)
                The shape at each iteration, its cost, and its level, 0 being the coarsest. Each level has a cost of
                its own, and begins where the one before ended. The first begins at the best of its three starts.
            reconstruction : uint8 array of shape (height, width)
                The grey-level model's closest face, drawn on black where the face lies in the image.
        """
        with single_threaded_blas():
            return self._map(as_faces(X), self._explanation, search=self._traced_search)

    def _reconstruction(self, pyramid: Pyramid, points: Floats, width: int, height: int) -> Grey:
        template, textures = self.grey_model_["template"], self.grey_model_["textures"]
        levels = read_levels(pyramid, pack(template), points)
        gain, offset = find_lighting(levels, template["mean_texture"])
        b = clip_to_plausible(project(textures, (levels - offset) / gain), textures["variances"])
        closest = reconstruct(textures, b) * (gain if np.isfinite(gain) else 0.0) + offset
        return draw_texture(closest, template["mesh"], place_vertices(pack(template), points), height, width)

    def _explanation(self, locator: Locator, face: Face, fit: Fit | Failure) -> Bunch | None:
        if isinstance(fit, Failure) or face.image is None:
            return None
        paths, costs, appearances = zip(*fit.trace, strict=True)
        return Bunch(
            landmarks=fit.points,
            shape_parameters=decompose(self.shape_model_["mean"], self.shape_model_["modes"], fit.points)[2],
            appearance_parameters=appearances[-1],
            path=np.concatenate(paths),
            costs=np.concatenate(costs),
            levels=np.repeat(np.arange(len(costs)), [len(part) for part in costs]),
            reconstruction=self._reconstruction(fit.pyramid, fit.points, *image_size(face.image)),
        )
