"""What all fitters share: input checks, starting points, joblib, progress, failures and confidence."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from os import PathLike
from typing import Any, Self, TypeVar

import numpy as np
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from .._core.geometry.procrustes import Pose, apply_pose, find_pose
from .._core.image.sampling import Pyramid, build_pyramid
from .._core.jit import Floats, Grey
from .._estimator import check_choice, check_positive
from .._faces import Box, Face, FaceLike, FittedFace, as_faces, name_of, naming, unannotated
from .._images import ImageError, ImageLike, load_grey
from .._locate.confidence import confidence_of, learn_confidence
from .._locate.detection import ALL_SWEEPS, Candidate, Sweep, sweeps_for_everyone, tiles
from .._locate.placement import Detector, box_around, detection, find_candidates, learn_placement, place
from .._locate.selection import Fit, distinct_fits, main_fit
from .._locate.start import find_start, learn_start, true_poses
from .._locate.tracking import track
from .._locate.training import REACH, TrainingSet, load_training_set
from .._parallel import map_faces, single_threaded_blas
from ..metrics import landmark_error
from .records import RecordStep

_Result = TypeVar("_Result")

_SLACK = 0.25  # object sizes that the start may move before the crop is taken again
_SMALL = 0.2  # of the image's shorter side: it has room for so many smaller faces that false ones are common
_TILED_PIXELS = 160  # along the image's shorter side

SHARED_PARAMETERS = """detector : "auto", "face", None or callable, default="auto"
        Where to start in a face that has no box. "face" is the Viola-Jones detector, and `None` the whole image.
        "auto" takes "face" if it finds the objects in most training images, and the whole image if not.
        A callable takes a grey `uint8` array and returns boxes `(x0, y0, x1, y1)`.
    on_failure : {"raise", "nan"}, default="raise"
        For an unreadable image or one with no face: raise a `ValueError`, or give that face NaN points.
    n_jobs : int, optional
        Threads for training and searching; -1 uses all cores. Results do not depend on it.
    random_state : int, RandomState or None, default=0
        Seeds the training. Searches are not random.
    verbose : bool or None, default=None
        Whether to show progress. `None` shows it on a terminal when the work is long."""


class Fitter(RecordStep, ABC):
    """A landmark finder. A subclass adds its parameters, `_train` and `_search`."""

    _RESOLUTION: float
    """The object's size, in pixels, in the finest frame that the search samples."""

    def __init__(
        self, *, detector: Detector, on_failure: str, n_jobs: int | None, random_state: Any, verbose: bool | None
    ) -> None:
        self.detector = detector
        self.on_failure = on_failure
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(auto_wrap_output_keys=None, **options)
        cls.__doc__ = cls.__doc__ and cls.__doc__.replace("{shared parameters}", SHARED_PARAMETERS)

    @abstractmethod
    def _check_parameters(self) -> None:
        """Refuse bad values of the subclass's parameters, before any image is read."""

    @abstractmethod
    def _train(self, training: TrainingSet) -> None:
        """Learn all that `_search` needs, including the parameters' values, so that `set_params` cannot upset it."""

    @abstractmethod
    def _search(self, pyramid: Pyramid, start: Floats) -> Floats:
        """Find finite `(k, 2)` points from the posed mean shape. It runs on several threads, so it changes nothing."""

    def _follower(self) -> Callable[[Pyramid, Floats], Floats]:
        """Make the search for one track. It starts from the last frame's points, so it can skip the coarse levels."""
        return self._search

    def fit(self, X: Iterable[FaceLike], y: Any = None) -> Self:
        """Learn from those faces of `X` that carry landmarks. `y` is ignored."""
        self._check_parameters()
        check_choice("on_failure", self.on_failure, "raise", "nan")
        if not callable(self.detector):
            check_choice("detector", self.detector, "auto", "face", None)
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31))
        with single_threaded_blas():
            training = load_training_set(as_faces(X), self._RESOLUTION, rng, self.n_jobs, self.verbose)
            placement, box_errors = learn_placement(
                training, true_poses(training, training.shapes[: len(training.faces)]), self.detector
            )
            self.__dict__.pop("confidence_", None)  # an interrupted refit must not pass for a model
            self.mean_shape_, self.scheme_, self.placement_ = training.reference, training.scheme, placement
            self.start_ = learn_start(training, box_errors)
            self._train(training)
            self.confidence_ = learn_confidence(training, self.start_, self._search)
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "confidence_")

    def transform(self, X: Iterable[FaceLike]) -> list[FittedFace]:
        """Find the main face of each image, and of its neutral if it has one."""
        faces = as_faces(X)
        found = dict(zip(faces, self._map(faces, _fitted_face), strict=True))
        # Only a step that needs a neutral should fail for it, so it never raises here.
        neutrals = list(dict.fromkeys(face.neutral for face in faces if face.neutral and face.neutral not in found))
        found.update(zip(neutrals, self._map(neutrals, _fitted_face, "nan"), strict=True))
        return [replace(found[face], neutral=found[face.neutral]) if face.neutral else found[face] for face in faces]

    def predict(self, X: Iterable[FaceLike]) -> Floats:
        """Find the points of the main face of each image, as `(n, k, 2)`."""
        return self._stacked(X, "points")

    def predict_start(self, X: Iterable[FaceLike]) -> Floats:
        """Give the posed mean shapes from which the searches of `predict` start, as `(n, k, 2)`."""
        return self._stacked(X, "start")

    def score(self, X: Iterable[FaceLike], y: Any = None) -> float:
        """Give minus the mean `landmark_error` of the annotated faces. One that is not found has an error of 1."""
        annotated = [face for face in as_faces(X) if face.landmarks is not None]
        if not annotated:
            raise ValueError("score needs faces with landmarks, but none of those given has any.")
        errors = landmark_error(annotated, self.predict(annotated))
        return -float(np.where(np.isinf(errors), 1.0, errors).mean())

    def track(self, frames: Iterable[FaceLike] | str | PathLike[str]) -> Iterator[FittedFace]:
        """Follow the main face through frames or a video file. While it is away: NaN points and confidence 0."""
        check_is_fitted(self)
        return track(self, frames)

    def find_faces(self, image: ImageLike, *, min_size: float = 40) -> list[Face]:
        """Find all the faces in a photo, largest first, as `Face` records with boxes that `transform` can take.

        It looks for upright faces down to `min_size` pixels or 4% of the shorter side, whichever is more; doubling
        `min_size` makes it up to four times faster. Only if there is none does it try as hard as `predict`.
        """
        check_is_fitted(self)
        check_positive("min_size", min_size)
        with naming(Face(image)):
            grey = load_grey(image)
        fits = distinct_fits(chain.from_iterable(self._swept_fits(grey, sweeps_for_everyone(grey, min_size))))
        fits = fits or distinct_fits(chain.from_iterable(self._detected_fits(grey)))
        poses = [find_pose(self.mean_shape_, fit.start) for fit in fits]
        return [Face(image, box=box_around(self.placement_["given"], pose)) for pose in poses]

    def _stacked(self, X: Iterable[FaceLike], field: str) -> Floats:
        shapes = self._map(as_faces(X), partial(_shape, field))
        return np.array(shapes).reshape(len(shapes), *self.mean_shape_.shape)

    def _map(
        self, faces: Sequence[Face], report: Callable[[Self, Face, Fit | str], _Result], on_failure: str | None = None
    ) -> list[_Result]:
        """Search each face, and let `report` keep what is wanted of its fit, or of the reason why there is none."""
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        task = partial(self._report, report, on_failure or self.on_failure)
        # Annotations stay behind: no search can read them, and no worker is sent them.
        jobs = [(index, unannotated(face)) for index, face in enumerate(faces)]
        return map_faces(task, jobs, n_jobs=self.n_jobs, verbose=self.verbose, label="Searching")

    def _report(
        self, report: Callable[[Self, Face, Fit | str], _Result], on_failure: str, job: tuple[int, Face]
    ) -> _Result:
        index, face = job
        try:
            fit = self._find(load_grey(face.image), face.box) or "no face was found in it"
        except ImageError as error:
            fit = str(error)
        if isinstance(fit, str) and on_failure != "nan":
            raise ValueError(f"{name_of(face, index)}: {fit}. on_failure='nan' gives such a face NaN points instead.")
        return report(self, face, fit)

    def _find(self, image: Grey, box: Box | None) -> Fit | None:
        """Search in the box, or else find the largest confident face with the cheapest sweep that has one."""
        if box is not None:
            return self._fit_from(image, place(self.placement_["given"], Candidate(box)))
        return main_fit(
            self._detected_fits(image), must_be_likely=detection(self.placement_, self.detector)[0] == "face"
        )

    def _detected_fits(self, image: Grey) -> Iterator[Iterator[Fit]]:
        yield from self._swept_fits(image, ALL_SWEEPS)
        source, relative = detection(self.placement_, self.detector)
        if source == "face":  # the detector misses turned faces that the start can still find
            best = self._best_start(image, [place(relative, tile) for tile in tiles(image)])
            yield iter([replace(self._fit_from(image, best), long_shot=True)])

    def _swept_fits(self, image: Grey, sweeps: tuple[Sweep, ...]) -> Iterator[Iterator[Fit]]:
        source, relative = detection(self.placement_, self.detector)
        for candidates in find_candidates(image, source, self.detector, sweeps):
            yield (self._fit_from(image, place(relative, each)) for each in candidates)

    def _best_start(self, image: Grey, guesses: Iterable[Pose]) -> Pose:
        pyramid = build_pyramid(image, 0j, np.inf, min(image.shape) / _TILED_PIXELS)
        poses = [find_start(self.start_, pyramid, guess) for guess in guesses]
        return max(poses, key=lambda pose: self._confidence(pyramid, apply_pose(self.mean_shape_, *pose)))

    def _fit_from(self, image: Grey, guess: Pose) -> Fit:
        """Search from a pose that is as rough as a box's."""
        pyramid = self._pyramid(image, guess)
        pose = find_start(self.start_, pyramid, guess)
        if abs(pose[1] - guess[1]) + abs(abs(pose[0]) - abs(guess[0])) > _SLACK * abs(guess[0]):
            pyramid = self._pyramid(image, pose)
        start = apply_pose(self.mean_shape_, *pose)
        points = self._search(pyramid, start)
        return Fit(
            pyramid, start, points, partial(self._confidence, pyramid, points), abs(pose[0]) < _SMALL * min(image.shape)
        )

    def _pyramid(self, image: Grey, pose: Pose) -> Pyramid:
        scale, centre = pose
        return build_pyramid(image, centre, REACH * abs(scale), abs(scale) / self._RESOLUTION)

    def _confidence(self, pyramid: Pyramid, points: Floats) -> float:
        return confidence_of(self.confidence_, self.mean_shape_, pyramid, points)


def _shape(field: str, fitter: Fitter, face: Face, fit: Fit | str) -> Floats:
    return np.full(fitter.mean_shape_.shape, np.nan) if isinstance(fit, str) else getattr(fit, field)


def _fitted_face(fitter: Fitter, face: Face, fit: Fit | str) -> FittedFace:
    if isinstance(fit, str):
        return FittedFace(face.image, _shape("points", fitter, face, fit), 0.0, failure=fit)
    return FittedFace(face.image, fit.points, fit.confidence)
