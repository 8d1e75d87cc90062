"""The base of all fitters: scikit-learn's interface around a subclass's training and search."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from .._cache import remembered_grey
from .._core.geometry.schemes import Scheme
from .._core.image.sampling import Pyramid
from .._core.jit import Floats, Grey
from .._estimator import check_positive
from .._faces import Face, FaceLike, FittedFace, as_faces, is_relative_path, name_of, naming, public, unannotated
from .._images import ImageError, ImageLike, load_grey
from .._locate.annotations import rows_to_drop
from .._locate.confidence import ConfidenceSettings, learn_confidence
from .._locate.locator import NOT_FOUND, Failure, Locator
from .._locate.lost import warn_if_lost
from .._locate.placement import Detector, learn_placement, placement_from_format_1
from .._locate.selection import Fit
from .._locate.start import StartSettings, learn_start
from .._locate.tracking import track
from .._locate.training import TrainingSet, load_training_set
from .._locate.uncertainty import Uncertainty, UncertaintySettings, learn_uncertainty
from .._parallel import map_faces, single_threaded_blas
from ..metrics import landmark_error
from .hooks import Hooks
from .memory import fit_or_recall, remembered_searches
from .parameters import check_shared_parameters, with_shared_docs
from .records import RecordStep
from .saved_networks import convert_networks

_Result = TypeVar("_Result")
_Report = Callable[[Locator, Face, Fit | Failure], _Result]
_TracedSearch = Callable[[Pyramid, Floats], tuple[Floats, Any]]


@public
@with_shared_docs
class Fitter(RecordStep, Hooks):
    """The base of all fitters, and of your own.

    A subclass writes `train` and `search`. It may also set `resolution`, and override `check_parameters`, `follow`
    and `make_follower`. The base checks the input, finds the object, aligns the mean shape to it, judges each fit,
    runs in parallel and tracks.

    Parameters
    ----------
    {shared parameters}

    Attributes
    ----------
    resolution : float
        The object's size, in pixels, in the finest detail that `search` reads. A subclass sets it.
    {shared attributes}

    See Also
    --------
    CascadeFitter : The default fitter.
    Scheme : What is known about a set of points.

    Examples
    --------
    >>> from skaam import Fitter
    >>> from skaam.datasets import make_faces
    >>> class MeanShapeFitter(Fitter):
    ...     def train(self, training):
    ...         pass
    ...
    ...     def search(self, pyramid, start):
    ...         return start
    >>> faces = make_faces(2).data
    >>> MeanShapeFitter().fit(faces).predict(faces[:3]).shape
    (3, 68, 2)
    """

    uncertainty_: Uncertainty | None
    held_out_error_: float | None
    held_out_pixels_: float | None

    start_settings: ClassVar[StartSettings] = StartSettings()
    confidence_settings: ClassVar[ConfidenceSettings] = ConfidenceSettings()
    uncertainty_settings: ClassVar[UncertaintySettings] = UncertaintySettings()

    def __init__(
        self,
        *,
        scheme: Scheme | str | None = None,
        detector: Detector = "auto",
        on_failure: str = "raise",
        on_bad_annotation: str = "raise",
        n_jobs: int | None = None,
        random_state: Any = 0,
        verbose: bool | None = None,
    ) -> None:
        self.scheme = scheme
        self.detector = detector
        self.on_failure = on_failure
        self.on_bad_annotation = on_bad_annotation
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        with_shared_docs(cls)

    def set_params(self, **params: Any) -> Self:
        """Set parameters. A bad value of one that all fitters share is refused at once.

        Parameters
        ----------
        **params : dict
            `detector`, `on_failure`, `n_jobs` and `verbose` take effect at once, and the others in the next `fit`.

        Returns
        -------
        Fitter
            This fitter.
        """
        check_shared_parameters(params)
        return super().set_params(**params)

    def fit(self, X: Iterable[FaceLike], y: Any = None) -> Self:
        """Learn from those faces that carry landmarks.

        Parameters
        ----------
        X : list of Face
            At least two must have landmarks.
        y : None
            Ignored.

        Returns
        -------
        Fitter
            This fitter.
        """
        self.check_parameters()
        check_shared_parameters(vars(self))
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31))
        faces = as_faces(X)
        with single_threaded_blas():
            dropped = rows_to_drop(faces, self.on_bad_annotation, self.n_jobs)
            resolution = self._finest_resolution(sum(face.landmarks is not None for face in faces))
            training = load_training_set(
                faces, resolution, rng, self.n_jobs, self.verbose, scheme=self.scheme, dropped=dropped
            )
            placement, box_errors = learn_placement(
                training, training.true_poses(training.shapes[: len(training.faces)]).tolist(), self.detector
            )
            self.__dict__.pop("confidence_", None)  # an interrupted refit must not pass for a model
            self.mean_shape_, self.scheme_, self.placement_ = training.reference, training.scheme, placement
            self.resolution_, self.dropped_ = float(resolution), dropped
            with training.meanwhile(lambda own: learn_start(own, box_errors, self.start_settings)) as start:
                self._measure_errors(training)
                self.train(training)
            self.start_ = start.result()
            self.confidence_ = learn_confidence(training, self.start_, self._checked_search, self.confidence_settings)
            warn_if_lost(locator_of(self), training)
        return self

    def _measure_errors(self, training: TrainingSet) -> None:
        """Learn the uncertainty from a rehearsal: a quick training on most subjects, and a search of the others."""
        settings = self.uncertainty_settings
        parts = training.split(settings.held_out, settings.most_held_out)
        if parts is None:
            self.resolution_ = float(self.resolution)
            self.uncertainty_ = self.held_out_error_ = self.held_out_pixels_ = None
            return
        seen, unseen = parts
        found = self._rehearse(
            replace(seen, effort=settings.effort), unseen, unseen.draw_starts(np.arange(len(unseen)))
        )
        self.uncertainty_ = learn_uncertainty(seen, unseen, found, self.resolution_, settings)
        self.held_out_error_ = settings.improvement * unseen.error(found)
        self.held_out_pixels_ = settings.improvement * unseen.error(found, in_pixels=True)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "confidence_")

    def transform(self, X: Iterable[FaceLike]) -> list[FittedFace]:
        """Find the main face of each image, and of its neutral if it has one.

        Parameters
        ----------
        X : list of Face, paths, arrays or Pillow images
            A search starts in the face's box, or else at what the detector finds. Annotations are never read.

        Returns
        -------
        list of FittedFace
            One for each item of `X`.
        """
        faces = as_faces(X)
        found = dict(zip(faces, self._records(faces), strict=True))
        # Only a step that needs a neutral should fail for it, so it never raises here.
        neutrals = list(dict.fromkeys(face.neutral for face in faces if face.neutral and face.neutral not in found))
        found.update(zip(neutrals, self._records(neutrals, "nan"), strict=True))
        joined = [replace(found[face], neutral=found[face.neutral]) if face.neutral else found[face] for face in faces]
        return self._like_input(X, joined)

    def fit_transform(self, X: Iterable[FaceLike], y: Any = None) -> list[FittedFace]:
        """Learn from the faces and search them. The cells of a grid that differ only in later steps train once.

        Parameters
        ----------
        X : list of Face
            At least two must have landmarks.
        y : None
            Ignored.

        Returns
        -------
        list of FittedFace
            One for each item of `X`.
        """
        faces = as_faces(X)
        fit_or_recall(self, faces)
        return self._like_input(X, self.transform(faces))

    def predict(self, X: Iterable[FaceLike]) -> Floats:
        """Find the points of the main face of each image.

        Parameters
        ----------
        X : list of Face, paths, arrays or Pillow images
            As for `transform`.

        Returns
        -------
        array of shape (n, k, 2)
            The points `(x, y)`.
        """
        return self._stacked(X, "points")

    def predict_start(self, X: Iterable[FaceLike]) -> Floats:
        """Give the posed mean shapes from which the searches of `predict` start.

        Parameters
        ----------
        X : list of Face, paths, arrays or Pillow images
            As for `transform`.

        Returns
        -------
        array of shape (n, k, 2)
            The points `(x, y)`.
        """
        return self._stacked(X, "start")

    def score(self, X: Iterable[FaceLike], y: Any = None) -> float:
        """Give minus the mean `landmark_error`, normalised as the scheme says.

        Parameters
        ----------
        X : list of Face
            Those with landmarks count. One that is not found has an error of 1.
        y : None
            Ignored.

        Returns
        -------
        float
            At most 0; greater is better.
        """
        annotated = [face for face in as_faces(X) if face.landmarks is not None]
        if not annotated:
            raise ValueError("score needs faces with landmarks, but none of those given has any.")
        found, pair = self.predict(annotated), self.scheme_.normalizer
        errors = landmark_error(annotated, found, normalizer=(pair[0], pair[1]) if pair else "diagonal")
        return -float(np.where(np.isinf(errors), 1.0, errors).mean())

    def track(self, frames: Iterable[FaceLike] | str | PathLike[str]) -> Iterator[FittedFace]:
        """Follow the main face through a video.

        Parameters
        ----------
        frames : path of a video, or iterable of Face, paths, arrays or Pillow images
            They are read one at a time.

        Returns
        -------
        iterator of FittedFace
            One for each frame. While the face is away, it has NaN points and a confidence of 0.
        """
        return track(locator_of(self), frames, self.on_failure)

    def find_faces(self, image: ImageLike, *, min_size: float = 40) -> list[Face]:
        """Find all the faces in a photo, as boxes that this or another fitter can search.

        Parameters
        ----------
        image : path, array or Pillow image
            The photo.
        min_size : float, default=40
            The smallest face to look for, in pixels. A larger value makes the search faster.

        Returns
        -------
        list of Face
            Largest first, each with its box.
        """
        return [Face(image, box=box) for box in locator_of(self).boxes(_checked_grey(image, min_size), min_size)]

    def transform_all(self, image: ImageLike, *, min_size: float = 40) -> list[FittedFace]:
        """Find all the faces in a photo, with their points. Each is searched once.

        Parameters
        ----------
        image : path, array or Pillow image
            The photo.
        min_size : float, default=40
            The smallest face to look for, in pixels. A larger value makes the search faster.

        Returns
        -------
        list of FittedFace
            The good fits, largest first, and then any faces whose fit has a confidence below 0.5.
        """
        locator = locator_of(self)
        return [locator.report(Face(image), fit) for fit in locator.all_fits(_checked_grey(image, min_size), min_size)]

    def _stacked(self, X: Iterable[FaceLike], field: str) -> Floats:
        shapes = self._map(as_faces(X), partial(_shape, field))
        return np.array(shapes).reshape(len(shapes), *self.mean_shape_.shape)

    def _records(self, faces: Sequence[Face], on_failure: str | None = None) -> list[FittedFace]:
        return remembered_searches(
            self, faces, lambda rows: self._map(faces, Locator.report, on_failure=on_failure, rows=rows)
        )

    def _map(
        self,
        faces: Sequence[Face],
        report: _Report[_Result],
        *,
        on_failure: str | None = None,
        search: _TracedSearch | None = None,
        rows: Sequence[int] | None = None,
    ) -> list[_Result]:
        """Search each face, and let `report` keep what is wanted of its fit, or of the reason why there is none."""
        folder = Path.cwd() if any(is_relative_path(face.image) for face in faces) else Path()
        task = partial(_search_face, locator_of(self, search), report, on_failure or self.on_failure, folder)
        # Annotations stay behind: no search can read them, and no worker is sent them.
        jobs = [(row, unannotated(faces[row])) for row in (range(len(faces)) if rows is None else rows)]
        return map_faces(task, jobs, n_jobs=self.n_jobs, verbose=self.verbose, label="Searching")

    def _migrate(self, state: dict[str, Any], version: int) -> None:
        if version < 2 and "confidence_" in state:
            convert_networks(state)
            state.update(dropped_=[], uncertainty_=None, held_out_error_=None, held_out_pixels_=None)
            placement_from_format_1(state["placement_"])
        if version < 2 and "scheme_" in state:
            old = state["scheme_"]
            state["scheme_"] = {
                **{field: old[field] for field in ("name", "outlines", "parts", "jaw")},
                "mirror_pairs": [[one, other] for one, other in enumerate(old["mirror"] or []) if one < other],
                "normalizer": old["eye_corners"],
                "n_points": len(state["mean_shape_"]),
            }


def locator_of(fitter: Fitter, search: _TracedSearch | None = None) -> Locator:
    """Give a trained fitter's `Locator`. `search` replaces the fitter's own, and leaves a trace in each fit."""
    if not fitter.__sklearn_is_fitted__():  # far quicker than the check itself
        check_is_fitted(fitter)
    return Locator(
        mean_shape=fitter.mean_shape_,
        scheme=fitter.scheme_,
        resolution=fitter.resolution_,
        detector=fitter.detector,
        placement=fitter.placement_,
        start_model=fitter.start_,
        confidence_model=fitter.confidence_,
        uncertainty_model=fitter.uncertainty_,
        search=search or fitter._untraced_search,
        make_follower=fitter.make_follower,
    )


def _search_face(
    locator: Locator, report: _Report[_Result], on_failure: str, folder: Path, job: tuple[int, Face]
) -> _Result:
    """A relative path starts from the caller's `folder`, which a worker process need not be in."""
    index, face = job
    try:
        image = remembered_grey(Path(folder, face.image) if is_relative_path(face.image) else face.image)
        fit = (locator.main_fit(image) or NOT_FOUND) if face.box is None else locator.fit_in_box(image, face.box)
    except ImageError as error:
        fit = Failure(str(error))
    if isinstance(fit, Failure) and on_failure != "nan":
        raise ValueError(
            f"{name_of(face, index)}: {fit.reason}. on_failure='nan' gives such a face NaN points instead."
        )
    return report(locator, face, fit)


def _checked_grey(image: ImageLike, min_size: float) -> Grey:
    check_positive("min_size", min_size)
    with naming(Face(image)):
        return load_grey(image)


def _shape(field: str, locator: Locator, face: Face, fit: Fit | Failure) -> Floats:
    return np.full(locator.mean_shape.shape, np.nan) if isinstance(fit, Failure) else getattr(fit, field)
