"""The two records that flow through a pipeline, and the checks on lists of them."""

import os
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._core.geometry.errors import bounds
from ._images import IMAGE_TYPES, ImageError, ImageLike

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

    def _check_image(self) -> None:
        if self.image is not None and not isinstance(self.image, IMAGE_TYPES):
            raise TypeError(f"An image is a path, an array or a Pillow image, not {type(self.image).__name__}.")

    def __getstate__(self) -> dict[str, Any]:
        # `Pipeline(memory=…)` hashes this state, and must notice that a file was replaced.
        state = dict(vars(self))
        if isinstance(self.image, (str, os.PathLike)) and os.path.isfile(self.image):  # noqa: PTH113 (never raises)
            status = Path(self.image).stat()
            state["file_stamp"] = (status.st_size, status.st_mtime_ns)
        return state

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
        Who is shown.
    neutral : Face, optional
        The same person with a neutral expression.
    name : str, optional
        A specimen's ID.
    scale : float, optional
        The length of a pixel, in any unit.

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

    def __post_init__(self) -> None:
        self._check_image()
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
    """

    image: ImageLike | None
    landmarks: NDArray[np.float64]
    confidence: float
    neutral: "FittedFace | None" = None
    failure: str | None = None
    name: str | None = None
    scale: float | None = None
    uncertainty: NDArray[np.float64] | None = None

    def __post_init__(self) -> None:
        self._check_image()
        object.__setattr__(self, "landmarks", _as_points(self.landmarks, self))


FaceLike: TypeAlias = Face | ImageLike


def unannotated(face: Face) -> Face:
    """Copy only what a search may see: the image and the box. It skips the checks that `face` has passed."""
    bare = object.__new__(Face)
    vars(bare).update(image=face.image, landmarks=None, box=face.box, subject=None, neutral=None)
    return bare


def name_of(face: _Record, index: int | None = None) -> str:
    """Name a face for a message: by its file if it has one, and by its place in `X` if not."""
    if isinstance(face.image, (str, os.PathLike)):
        return os.fspath(face.image)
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


def _as_list(X: Any) -> list[Any]:
    one_image = isinstance(X, np.ndarray) and X.dtype.kind in "buif" and (X.ndim < 3 or X.shape[2:] in [(3,), (4,)])
    if one_image or isinstance(X, (str, bytes, Mapping)) or not isinstance(X, Iterable):
        advice = "Pass its `data`." if isinstance(X, Mapping) else "Put a single face in a list: [face]."
        raise TypeError(f"Expected a list of faces, but got one {type(X).__name__}. {advice}")
    if hasattr(X, "columns"):
        raise TypeError("Expected a list of faces, but got a table. Pass the column that holds them.")
    return list(X)


def as_faces(X: Iterable[FaceLike]) -> list[Face]:
    """Check a fitter's input. A bare image becomes `Face(image)`."""
    faces = _as_list(X)
    for index, item in enumerate(faces):
        if isinstance(item, IMAGE_TYPES):
            faces[index] = Face(item)
        elif not isinstance(item, Face):
            raise TypeError(
                f"Face {index} is a {type(item).__name__}; expected a Face, a path, an array or a Pillow image."
            )
    return faces


def as_fitted_faces(X: Iterable[FittedFace], step: str) -> list[FittedFace]:
    """Check the input of the feature step called `step`. It never reads annotations, nor a face that was not found."""
    faces = _as_list(X)
    for index, face in enumerate(faces):
        if not isinstance(face, FittedFace):
            raise TypeError(
                f"{step} takes FittedFace, but face {index} is a {type(face).__name__}. Put a fitter first, "
                "such as ASMFitter(), or GivenLandmarks() to use the annotations."
            )
        if np.isnan(face.landmarks).all():
            raise ValueError(
                f"{name_of(face, index)} has no points, as {face.failure or 'no face was found'}. "
                f"Set such faces aside before {step}."
            )
    return faces


def stack_shapes(
    shapes: Sequence[NDArray[np.float64]], names: Sequence[str], n_points: int | None = None
) -> NDArray[np.float64]:
    """Stack shapes as `(n, k, 2)`, and name any that has another point count, too few points or no extent.

    `n_points` is the count that a fitted model needs.
    """
    stacked = stack_alike(shapes, names, n_points)
    check_shapes(stacked, names.__getitem__)
    return stacked


def stack_alike(
    shapes: Sequence[NDArray[np.float64]], names: Sequence[str], n_points: int | None = None
) -> NDArray[np.float64]:
    """Stack shapes as `(n, k, 2)`, and name any that has another point count."""
    counts = Counter(len(shape) for shape in shapes)
    expected = n_points or (counts.most_common(1)[0][0] if counts else 0)
    for shape, name in zip(shapes, names, strict=True):
        if len(shape) != expected:
            others = "the model has" if n_points else f"{counts[expected]} of the {len(shapes)} shapes have"
            raise ValueError(f"{name} has {len(shape)} points, but {others} {expected}. A model needs one scheme.")
    return np.array(shapes, dtype=np.float64).reshape(len(shapes), expected, 2)


def check_shapes(shapes: NDArray[np.float64], name: Callable[[int], str]) -> None:
    """Name the first of `(n, k, 2)` shapes that has too few points or no extent."""
    n_known = np.isfinite(shapes[..., 0]).sum(axis=1)
    for index in np.flatnonzero(n_known < 3)[:1]:
        raise ValueError(f"{name(index)} has {n_known[index]} known points, and a shape needs at least 3.")
    if len(shapes):
        low, high = bounds(shapes)
        for index in np.flatnonzero((high - low <= 1e-12 * np.abs(high)).all(axis=0))[:1]:
            raise ValueError(f"{name(index)} has no extent: all its points lie in one place.")


def shapes_of(faces: Sequence[Face] | Sequence[FittedFace], n_points: int | None = None) -> NDArray[np.float64]:
    """Stack and check the faces' points."""
    names = [name_of(face, index) for index, face in enumerate(faces)]
    shapes = [np.empty((0, 2)) if face.landmarks is None else face.landmarks for face in faces]
    return stack_shapes(shapes, names, n_points)
