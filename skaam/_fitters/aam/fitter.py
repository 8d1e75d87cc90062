"""The active appearance model."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from sklearn.utils import Bunch

from ..._core.geometry.pdm import decompose, fit_shape_model
from ..._core.geometry.schemes import Scheme
from ..._core.image.sampling import Pyramid
from ..._core.image.texture import draw_texture, find_lighting
from ..._core.jit import Floats, Grey
from ..._core.learning.subspace import clip_to_plausible, project, reconstruct
from ..._core.search.descent import N_POSE, Descent, Level, descend, take_step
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
from .training import Plan, learn_grey_model, learn_level

_PLANS = {
    "gradient": (
        Plan(32, 20, 1.0, 4),
        Plan(48, 32, 0.6, 4),
        Plan(72, 44, 0.35, 3),
        Plan(105, 68, 0.2, 3),
        Plan(150, 68, 0.12, 2),
    ),
    "intensity": (
        Plan(20, 20, 1.0, 8),
        Plan(30, 32, 0.6, 8),
        Plan(44, 44, 0.35, 6),
        Plan(60, 68, 0.2, 5),
        Plan(80, 68, 0.12, 4),
    ),
}
_MAX_SHAPE_MODES = 60
_STARTS = np.array([0.0, -1.5, 1.5])  # standard deviations of the first shape mode, which in faces turns the head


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

    resolution = _PLANS["gradient"][-1].size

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

    def _migrate(self, state: dict[str, Any], version: int) -> None:
        super()._migrate(state, version)
        if version < 2 and "confidence_" in state:
            state["resolution_"] = 150.0

    def check_parameters(self) -> None:
        check_fraction("f_v", self.f_v)
        check_choice("features", self.features, *_PLANS)

    def train(self, training: TrainingSet) -> None:
        self.shape_model_ = fit_shape_model(training.shapes, training.reference, self.f_v, _MAX_SHAPE_MODES)
        self.levels_ = [
            learn_level(training, self.shape_model_, plan, self.features == "gradient", self.f_v)
            for plan in _PLANS[self.features]
        ]
        self.grey_model_ = learn_grey_model(training, self.f_v)

    def _traced_search(self, pyramid: Pyramid, start: Floats) -> tuple[Floats, list[Descent]]:
        """Try the coarsest level from each start, and refine the cheapest result."""
        model = self.shape_model_
        steps = np.zeros((len(_STARTS), N_POSE + len(model["modes"])))
        steps[:, N_POSE] = np.sqrt(model["variances"][0]) * _STARTS
        starts = [take_step(model["mean"], model["modes"], start, step) for step in steps]
        tries = [descend(self.levels_[0], model, pyramid, points) for points in starts]
        best = min(tries, key=lambda descent: descent.costs[-1])
        descents = [best, *self._refinements(pyramid, best.path[-1], self.levels_[1:])]
        return descents[-1].path[-1].copy(), descents

    def _refinements(self, pyramid: Pyramid, points: Floats, levels: list[Level]) -> list[Descent]:
        descents: list[Descent] = []
        for level in levels:
            descents.append(descend(level, self.shape_model_, pyramid, points))
            points = descents[-1].path[-1]
        return descents

    def search(self, pyramid: Pyramid, start: Floats) -> Floats:
        return self._traced_search(pyramid, start)[0]

    def follow(self, pyramid: Pyramid, points: Floats) -> Floats:
        return self._refinements(pyramid, points, self.levels_[2::2])[-1].path[-1].copy()

    def explain(self, X: Iterable[FaceLike]) -> list[Bunch | None]:
        """Search as `predict` does, and tell how each search went and what the model made of the face.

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
