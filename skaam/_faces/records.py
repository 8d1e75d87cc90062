"""The two records that flow through a pipeline."""

import math
import os
import traceback
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from numbers import Integral, Real
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, TypeGuard, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._cache import PATH_TYPES, file_stamp
from .._images import IMAGE_TYPES, ImageError, ImageLike

if TYPE_CHECKING:
    from ._core.geometry.schemes import Scheme

MAX_POINTS = 10_000
MAX_COORDINATE = 1e9

Box: TypeAlias = tuple[float, float, float, float]
_T = TypeVar("_T")


def public(thing: _T) -> _T:
    """Report `skaam` as the module, so that saved models never name a private file."""
    thing.__module__ = "skaam"
    return thing


class _Record:
    image: ImageLike | None
    subject: Hashable | None
    name: str | None
    scale: float | None

    @property
    def source(self) -> ImageLike | None:
        """The image to read the pixels from."""
        return self.image

    def _check_shared_fields(self) -> None:
        if self.image is not None and not isinstance(self.image, IMAGE_TYPES):
            raise TypeError(f"An image is a path, an array or a Pillow image, not {type(self.image).__name__}.")
        if getattr(self.image, "is_animated", False):  # its next `seek` would change this record's pixels
            object.__setattr__(self, "image", copy_of(self.image))
        if self.subject is not None and not isinstance(self.subject, Hashable):
            raise TypeError(f"{name_of(self)} has the subject {self.subject!r}; expected a name or a number.")
        if self.name is not None:
            if isinstance(self.name, bool) or not isinstance(self.name, (str, Integral)):
                raise TypeError(f"A face's name must be text or a whole number, but is {self.name!r}.")
            object.__setattr__(self, "name", str(self.name))
        if self.scale is not None:
            if isinstance(self.scale, bool) or not isinstance(self.scale, Real) or not 0 < float(self.scale) < np.inf:
                raise ValueError(f"{name_of(self)} has the scale {self.scale!r}; expected a pixel's length, above 0.")
            object.__setattr__(self, "scale", float(self.scale))

    def __getstate__(self) -> dict[str, Any]:
        # `Pipeline(memory=…)` hashes this state, and must notice that a file was replaced.
        return {**vars(self), "file_stamp": file_stamp(self.source)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({name: value for name, value in state.items() if name != "file_stamp"})


@public
@dataclass(frozen=True, eq=False)
class Face(_Record):
    """What a user has: an image, with whatever is known about one face (or other object) in it.

    Parameters
    ----------
    image : path, array, Pillow image or None
        `None` makes a bare shape. A file is decoded each time it is used, and turned as its EXIF says.
    landmarks : array of shape (k, 2), optional
        Annotated `(x, y)` points, 0-based, with y pointing down. NaN marks a missing point.
        A fitter reads them in `fit` and `score` only.
    box : (x0, y0, x1, y1), optional
        Where the search starts. Without it, the fitter's detector looks for the face.
    subject : hashable, optional
        Who is shown. Training keeps each subject's faces on one side of its inner splits.
    neutral : Face, optional
        The same person with a neutral expression.
    name : str, optional
        A specimen's ID.
    scale : float, optional
        The length of a pixel, in any unit.
    curves : tuple of arrays of shape (m, 2), optional
        Traced curves, as a `.tps` file holds them. They are kept for writing, and no model reads them.

    See Also
    --------
    FittedFace : What a fitter finds in a face.

    Examples
    --------
    >>> from skaam import Face
    >>> Face("photo.jpg", landmarks=[[10, 10], [30, 10], [20, 25]]).landmarks.shape
    (3, 2)
    """

    image: ImageLike | None
    landmarks: NDArray[np.float64] | None = None
    box: Box | None = None
    subject: Hashable | None = None
    neutral: "Face | None" = None
    name: str | None = None
    scale: float | None = None
    curves: tuple[NDArray[np.float64], ...] | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        self._check_shared_fields()
        if self.landmarks is not None:
            object.__setattr__(self, "landmarks", _as_points(self.landmarks, self))
        if self.box is not None:
            object.__setattr__(self, "box", as_box(self.box, name_of(self)))
        if self.neutral is not None and not isinstance(self.neutral, Face):
            object.__setattr__(self, "neutral", Face(self.neutral))


@public
@dataclass(frozen=True, eq=False)
class FittedFace(_Record):
    """What a fitter found.

    Parameters
    ----------
    image : path, array, Pillow image or None
        The image as it was given.
    landmarks : array of shape (k, 2)
        The found `(x, y)` points; all NaN if nothing was found.
    confidence : float
        From 0 to 1. Below 0.5, the fit has probably failed or the object is something else.
    neutral : FittedFace, optional
        What was found in the face's neutral image.
    failure : str, optional
        Why nothing was found.
    name : str, optional
        The name of the `Face` that was searched.
    scale : float, optional
        Its length of a pixel.
    uncertainty : array of shape (k,), optional
        Each point's expected error, in pixels.
    subject : hashable, optional
        The subject of the `Face` that was searched.
    folder : str, optional
        The folder in which a relative path `image` starts. The default is the current one, so that later steps read
        the same file wherever they run.
    scheme : Scheme, optional
        What the fitter knows about its points. Feature steps and drawings use it.
    curves : tuple of arrays of shape (m, 2), optional
        The curves of the `Face` that was searched.

    See Also
    --------
    Face : What a fitter takes.
    GivenLandmarks : Pass annotations on as found points.

    Examples
    --------
    >>> from skaam import FittedFace
    >>> FittedFace("photo.jpg", [[10, 10], [30, 10], [20, 25]], 0.9).landmarks.shape
    (3, 2)
    """

    image: ImageLike | None
    landmarks: NDArray[np.float64]
    confidence: float
    neutral: "FittedFace | None" = None
    failure: str | None = None
    name: str | None = None
    scale: float | None = None
    uncertainty: NDArray[np.float64] | None = None
    subject: Hashable | None = None
    folder: str | None = field(default=None, repr=False)
    scheme: "Scheme | None" = field(default=None, repr=False)
    curves: tuple[NDArray[np.float64], ...] | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        self._check_shared_fields()
        object.__setattr__(self, "landmarks", _as_points(self.landmarks, self))
        if self.uncertainty is not None:
            errors = np.array(self.uncertainty, dtype=np.float64)
            if errors.shape != (len(self.landmarks),) or (errors < 0).any():
                raise ValueError(
                    f"{name_of(self)} has {len(self.landmarks)} points, so its uncertainty must be as many numbers, "
                    f"none negative; but it is {self.uncertainty!r}."
                )
            object.__setattr__(self, "uncertainty", errors)
        if self.folder is None and is_relative_path(self.image):
            object.__setattr__(self, "folder", str(Path.cwd()))

    @property
    def source(self) -> ImageLike | None:
        """The image to read the pixels from: `image`, with a relative path joined to `folder`."""
        return Path(self.folder, self.image) if self.folder and isinstance(self.image, PATH_TYPES) else self.image

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if state.get("file_stamp") != file_stamp(self.image) and _is_loaded_by_joblib_memory():
            # `Pipeline(memory=…)` hashes a bare path as text. joblib computes a result again if it fails to load.
            raise ValueError(f"{name_of(self)} is no longer the file that was searched, so it is searched again.")
        if self.folder and file_stamp(self.source) is None:  # the records have moved along with their images
            vars(self)["folder"] = None


def is_relative_path(image: ImageLike | None) -> TypeGuard[str | os.PathLike[str]]:
    """Say whether an image is a file whose name depends on the current folder."""
    return isinstance(image, PATH_TYPES) and not os.path.isabs(image)  # noqa: PTH117 (a Path costs more than the call)


def _is_loaded_by_joblib_memory() -> bool:
    return any(frame.f_globals.get("__name__") == "joblib.memory" for frame, _ in traceback.walk_stack(None))


FaceLike: TypeAlias = Face | ImageLike


def unannotated(face: Face) -> Face:
    """Copy a face without its landmarks and its neutral, for a search. It skips the checks that `face` has passed."""
    bare = object.__new__(Face)
    vars(bare).update(vars(face), landmarks=None, neutral=None)
    return bare


def found_in(face: Face, landmarks: NDArray[np.float64], confidence: float, **fields: Any) -> FittedFace:
    """Record what was found in a face, with its image, name, scale, subject and curves."""
    return FittedFace(
        face.image,
        landmarks,
        confidence,
        name=face.name,
        scale=face.scale,
        subject=face.subject,
        curves=face.curves,
        **fields,
    )


def has_no_points(face: FittedFace) -> bool:
    """Say whether nothing was found. The first point nearly always settles it, at a tenth of the cost of all."""
    points = face.landmarks
    return not len(points) or (math.isnan(points[0, 0]) and bool(np.isnan(points).all()))


def copy_of(image: Any) -> Any:
    """Copy an array or a Pillow image."""
    try:
        return image.copy()
    except (OSError, SyntaxError, ValueError):  # the step that reads a damaged image says whose it is
        return image


def name_of(face: _Record, index: int | None = None) -> str:
    """Name a face for a message: by its file if it has one, or else by its name or its place in `X`."""
    if isinstance(face.image, PATH_TYPES):
        return os.fspath(face.image)
    if face.name:
        return str(face.name)
    return "The face" if index is None else f"Face {index}"


@contextmanager
def naming(face: _Record, index: int | None = None) -> Iterator[None]:
    """Turn an `ImageError` into a `ValueError` that says whose image it is."""
    try:
        yield
    except ImageError as error:
        raise ValueError(f"{name_of(face, index)}: {error}.") from error


def as_box(box: ArrayLike, owner: str) -> Box:
    """Check that `box` is four numbers that enclose an area."""
    corners = np.asarray(box, dtype=np.float64)
    if corners.shape != (4,) or not (np.abs(corners) <= MAX_COORDINATE).all() or (corners[2:] <= corners[:2]).any():
        raise ValueError(f"{owner} has the box {box!r}; expected finite (x0, y0, x1, y1) with x0 < x1 and y0 < y1.")
    x0, y0, x1, y1 = corners.tolist()
    return x0, y0, x1, y1


def _as_points(landmarks: ArrayLike, face: _Record) -> NDArray[np.float64]:
    points = np.array(landmarks, dtype=np.float64, order="C")
    if points.ndim != 2 or points.shape[1] != 2:
        raise ValueError(f"{name_of(face)} has landmarks of shape {points.shape}; expected (k, 2), a row (x, y) each.")
    if len(points) > MAX_POINTS:
        raise ValueError(f"{name_of(face)} has {len(points):,} points, and skaam takes up to {MAX_POINTS:,}.")
    if not np.abs(points).max(initial=0) <= MAX_COORDINATE:
        if (np.abs(points) > MAX_COORDINATE).any():
            raise ValueError(f"{name_of(face)} has a coordinate beyond ±{MAX_COORDINATE:g}. Mark missing points NaN.")
        points[np.isnan(points).any(axis=1)] = np.nan
    return points
