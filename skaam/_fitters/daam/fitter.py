"""Martins and Batista's discriminative active appearance model."""

import copy
from collections.abc import Iterable
from typing import Any, ClassVar

import numpy as np
from sklearn.utils import Bunch

from ..._core.geometry.pdm import fit_shape_model, to_model_frame
from ..._core.geometry.schemes import Scheme
from ..._core.image.sampling import Pyramid
from ..._core.jit import Floats
from ..._core.search.modes import cluster_responses, find_modes
from ..._estimator import check_choice, check_count, check_fraction
from ..._faces import Face, FaceLike, as_faces, public
from ..._locate.locator import Failure, Locator
from ..._locate.placement import Detector
from ..._locate.selection import Fit
from ..._locate.training import TrainingSet
from ..base import Fitter
from .metrics import METRICS
from .search import AdaptingFollower, Match, Search, landmark_weights, match_levels
from .settings import DAAMSettings

_PATCH_SIZES = (5, 41)  # the least and the greatest
_MAX_RADIUS = 20  # a search's time grows with its square


@public
class DAAMFitter(Fitter):
    """Discriminative active appearance model: match each point's region covariance, within plausible shapes.

    `DAAMFitter(metric="riemann", weighting="linear", shape_prior=False)` is the method as published [1]_.

    Parameters
    ----------
    f_v : float, default=0.99
        The fraction of the training shapes' variance that the shape model keeps.
    patch_size : int, default=15
        The side of the patch around a point, from 5 to 41 pixels. The search runs on four base frames, in which the
        object is 24, 40, 64 and 96 pixels large; with the "riemann" metric, on the last two.
    search_radius : int, default=5
        How far a point's response map reaches each way, from 1 to 20 pixels of each base frame.
    metric : {"learned", "riemann"}, default="learned"
        "riemann" is the published distance between two covariances. "learned" takes five covariances in the patch,
        and a distance that is trained to tell true patches from displaced ones.
    clustering : bool or "auto", default="auto"
        Whether to cluster each map's modes and take the nearest cluster. If not, mean-shift starts at the point
        itself. "auto" clusters with the "riemann" metric only.
    weighting : {"squared", "linear", None}, default="squared"
        The weight of a point with the distance ρ in the update of the shape: exp(−ρ² / 2σ²), the published
        exp(−ρ / 2σ), or 1.
    shape_prior : bool, default=True
        Whether the update has a Gaussian prior on the shape.
    temporal_update : bool, default=True
        Whether `track` adapts a copy of the model covariances to the recent frames.
    {shared parameters}

    Attributes
    ----------
    {shared attributes}
    shape_model_ : dict
        The `mean`, `modes` and `variances` of the shapes.
    search_ : dict
        The parameters as they were in `fit`, and each point's model in each base frame.
    weight_unit_ : float
        The factor on σ² in `landmark_weights`, measured on held-out images.

    See Also
    --------
    ASMFitter : Also searches for each point on its own, along lines.
    CascadeFitter : The default fitter.

    References
    ----------
    .. [1] P. Martins and J. Batista, "Towards Generic Fitting Using Multiple Features Discriminative Active
       Appearance Models", ICIP, 2010.
    .. [2] O. Tuzel, F. Porikli and P. Meer, "Region Covariance: A Fast Descriptor for Detection and Classification",
       ECCV, 2006.
    .. [3] M. Figueiredo and A. K. Jain, "Unsupervised Learning of Finite Mixture Models", IEEE Transactions on
       Pattern Analysis and Machine Intelligence 24(3), 2002.

    Examples
    --------
    >>> from skaam import DAAMFitter
    >>> from skaam.datasets import make_faces
    >>> faces = make_faces().data
    >>> fitter = DAAMFitter().fit(faces[:-7])
    >>> fitter.predict(faces[-7:]).shape, fitter.landmark_weights(faces[-7:]).shape
    ((7, 68, 2), (7, 68))
    """

    settings: ClassVar[DAAMSettings] = DAAMSettings()

    def __init__(
        self,
        f_v: float = 0.99,
        patch_size: int = 15,
        search_radius: int = 5,
        metric: str = "learned",
        *,
        clustering: bool | str = "auto",
        weighting: str | None = "squared",
        shape_prior: bool = True,
        temporal_update: bool = True,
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
        self.patch_size = patch_size
        self.search_radius = search_radius
        self.metric = metric
        self.clustering = clustering
        self.weighting = weighting
        self.shape_prior = shape_prior
        self.temporal_update = temporal_update

    @property
    def resolution(self) -> float:
        """The object's size, in pixels, in the finest base frame."""
        return max(*self.settings.learned_sizes, *self.settings.riemann_sizes)

    def _migrate(self, state: dict[str, Any], version: int) -> None:
        super()._migrate(state, version)
        if version < 2 and "confidence_" in state:
            state.update(resolution_=96.0, weight_unit_=1.0)
            state["search_"].update(
                bandwidths=[4.0, 2.5, 1.5], sharpness=6.0, points_per_prior=32, recent_frames=8, recent_share=0.5
            )

    def check_parameters(self) -> None:
        check_fraction("f_v", self.f_v)
        check_count("patch_size", self.patch_size, *_PATCH_SIZES)
        check_count("search_radius", self.search_radius, 1, _MAX_RADIUS)
        check_choice("metric", self.metric, *METRICS)
        check_choice("clustering", self.clustering, "auto", True, False)
        check_choice("weighting", self.weighting, "squared", "linear", None)
        check_choice("shape_prior", self.shape_prior, True, False)
        check_choice("temporal_update", self.temporal_update, True, False)

    def _measure_errors(self, training: TrainingSet) -> None:
        self.weight_unit_ = 1.0  # if the set is too small for a rehearsal
        super()._measure_errors(training)

    def _rehearse(self, seen: TrainingSet, unseen: TrainingSet, starts: Floats) -> Floats:
        """Also measure how much worse new images match than the training ones, which is much in a small set."""
        twin = copy.copy(self)
        twin.train(seen)

        def search(view: int) -> tuple[Floats, Floats]:
            points, matches = twin._traced_search(unseen.pyramids[view], starts[view])
            return points, landmark_weights(twin.search_["levels"], matches, 1.0)

        found, weights = map(np.array, zip(*unseen.map(search, range(len(unseen)), "Searching"), strict=True))
        typical = np.clip(np.median(weights[unseen.known]), 1e-300, self.settings.visible_weight)
        self.weight_unit_ = float(np.log(typical) / np.log(self.settings.visible_weight))
        return found

    def train(self, training: TrainingSet) -> None:
        self.shape_model_ = fit_shape_model(training.shapes, training.reference, self.f_v)
        aligned = to_model_frame(training.shapes, training.reference)
        x, y = (aligned - aligned.mean(axis=0)).T
        metric, settings = METRICS[self.metric](int(self.patch_size)), self.settings
        sizes = settings.learned_sizes if self.metric == "learned" else settings.riemann_sizes
        view_limits = settings.learned_views if self.metric == "learned" else settings.riemann_views
        floor = settings.least_location_variance
        self.search_ = Search(
            metric=self.metric,
            patch_size=int(self.patch_size),
            radius=int(self.search_radius),
            clustering=self.metric == "riemann" if self.clustering == "auto" else bool(self.clustering),
            weighting=self.weighting,
            shape_prior=self.shape_prior,
            temporal_update=self.temporal_update,
            bandwidths=[*map(float, settings.bandwidths)],
            sharpness=settings.sharpness,
            points_per_prior=settings.points_per_prior,
            recent_frames=settings.recent_frames,
            recent_share=settings.recent_share,
            locations=np.stack([x * x + floor, x * y, y * y + floor], axis=-1).mean(axis=1).copy(),
            levels=[metric.learn(training, size, view_limits, settings) for size in sizes],
        )

    def _traced_search(self, pyramid: Pyramid, start: Floats) -> tuple[Floats, list[Match]]:
        matches = match_levels(self.search_, self.shape_model_, self.search_["levels"], pyramid, start)
        return matches[-1].points, matches

    def search(self, pyramid: Pyramid, start: Floats) -> Floats:
        return self._traced_search(pyramid, start)[0]

    def make_follower(self) -> AdaptingFollower:
        return AdaptingFollower(self.search_, self.shape_model_)

    def landmark_weights(self, X: Iterable[FaceLike]) -> Floats:
        """Give how well each found point matches its model.

        Parameters
        ----------
        X : list of Face, paths, arrays or Pillow images
            As for `transform`.

        Returns
        -------
        array of shape (n, k)
            The weights exp(−ρ² / 2σ²), from 0 to 1: about 0.55 for a visible point, and 0.2 for a hidden or
            misplaced one. A face that was not found has NaN.
        """
        weights = self._map(as_faces(X), self._weights, search=self._traced_search)
        return np.array(weights).reshape(-1, len(self.mean_shape_))

    def response_maps(self, face: FaceLike, level: int = -1) -> Bunch:
        """Give what the search of one face saw in one base frame.

        Parameters
        ----------
        face : Face or image
            If nothing is found in it, this raises a `ValueError`.
        level : int, default=-1
            Which base frame, from the coarsest, 0, to the finest, -1.

        Returns
        -------
        Bunch
            `frame` holds the base frame's grey levels, and all places are `(x, y)` in its pixels.
            `distances`, `(k, side, side)`, is ρ at each offset, and `origins`, `(k, 2)`, the place of each map's first.
            `modes`, `(k, seeds, 2)`, is where mean-shift took each seed.
            `clusters` has an array for each point, with a row `share, x, y, xx, xy, yy` for each Gaussian.
            `start`, `targets` and `points`, `(k, 2)`, are the shape before this level, where each point wanted to go,
            and the shape after it.
        """
        (fit,) = self._map(
            as_faces([face]), lambda locator, face, fit: fit, on_failure="raise", search=self._traced_search
        )
        assert isinstance(fit, Fit)
        matches = fit.trace
        check_count("level", level, -len(matches), len(matches) - 1)
        match = matches[level]
        rim = (len(match.frame.pixels) - match.frame.maps.shape[1]) / 2
        origins, mixtures = match.corners + rim, cluster_responses(match.responses)
        mixtures[..., 1:3] += origins[:, None]
        return Bunch(
            frame=match.frame.pixels,
            distances=match.responses,
            origins=origins,
            modes=np.array([find_modes(response)[0] for response in match.responses]) + origins[:, None],
            clusters=[mixture[mixture[:, 0] > 0] for mixture in mixtures],
            start=match.frame.points + rim,
            targets=match.targets + rim,
            points=match.found + rim,
        )

    def _weights(self, locator: Locator, face: Face, fit: Fit | Failure) -> Floats:
        if isinstance(fit, Failure):
            return np.full(len(self.mean_shape_), np.nan)
        return landmark_weights(self.search_["levels"], fit.trace, self.weight_unit_)
