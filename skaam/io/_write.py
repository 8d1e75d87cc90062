"""From faces to a landmark file."""

import os
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from .._faces import Face, FittedFace, name_of
from .._files import PathLike, relative_name, whole_file
from .._images import ImageError
from .._images import image_size as measure
from ._formats import format_of
from ._read import blaming, checked_size
from ._records import Record, Size, check_totals


def write_landmarks(
    path: PathLike,
    faces: Iterable[Face | FittedFace] | Face | FittedFace | np.ndarray,
    *,
    image_size: Size | None = None,
) -> None:
    """Write annotated or found points to a file, whole or not at all.

    Images are named relative to the file, so the two can move together. `.pts` and `.tem` cannot name an image:
    give them its stem and folder.

    Parameters
    ----------
    path : path
        A `.tps`, dlib `.xml`, COCO `.json` or `.csv` file for any faces, an `.ljson` file for the faces of one
        image, or a `.pts`, `.asf` or `.tem` file for one face.
    faces : list of Face or FittedFace, or array of shape (n, k, 2) or (n, 2k)
        A single face will also do. An array holds bare shapes, such as those of `ProcrustesAligner`.
    image_size : (width, height), optional
        Stands in for images that are not at hand. `.asf` needs it then.

    See Also
    --------
    read_landmarks : Read such a file.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from skaam import Face
    >>> from skaam.io import write_landmarks
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "shape.pts")
    ...     write_landmarks(path, [Face(None, [[0, 0], [4, 0], [2, 3]])])
    ...     path.read_text().splitlines()
    ['version: 1', 'n_points: 3', '{', '1 1', '5 1', '3 4', '}']
    """
    path, image_size = Path(path), checked_size(image_size)
    landmark_format = format_of(path)
    listed = _as_list(faces)
    for index, face in enumerate(listed):
        if not isinstance(face, (Face, FittedFace)):
            raise TypeError(f"Face {index} is a {type(face).__name__}; expected a Face or a FittedFace.")
    if landmark_format.render is None:
        raise ValueError(f"{path}: skaam reads {path.suffix} files, but does not write them. Use .csv.")
    if not listed:
        raise ValueError(f"{path}: there are no faces to write.")
    images = [face.image for face in listed if isinstance(face.image, (str, os.PathLike))]
    with whole_file(path, inputs=images) as file, blaming(path):
        check_totals(len(listed), sum(len(face.landmarks) for face in listed if face.landmarks is not None))
        route_to = cache(lambda folder: relative_name(Path(folder, "_"), path.parent))
        records = [_to_record(face, index, route_to) for index, face in enumerate(listed)]
        if landmark_format.writes_size:
            records = [r._replace(size=_size_of(face) or image_size) for r, face in zip(records, listed, strict=True)]
        file.writelines(landmark_format.render(records))
        if file.seekable() and file.tell() > landmark_format.max_bytes:
            raise ValueError(f"it would pass {landmark_format.max_bytes:,} bytes, which skaam could not read. Split it")


def _as_list(faces: Any) -> list[Face | FittedFace]:
    if not hasattr(faces, "__array__") or np.asarray(faces).dtype == object:
        return [faces] if isinstance(faces, (Face, FittedFace)) else list(faces)
    shapes = np.asarray(faces)
    is_flat = shapes.ndim == 2 and shapes.shape[1] > 2 and shapes.shape[1] % 2 == 0
    if not is_flat and shapes.shape[2:] != (2,):
        raise ValueError(f"Expected shapes as (n, k, 2) or (n, 2k), but got an array of shape {shapes.shape}.")
    return [Face(None, shape.reshape(-1, 2)) for shape in shapes]


def _to_record(face: Face | FittedFace, index: int, route_to: Callable[[str], str]) -> Record:
    name = _relative_name(face.image, route_to) if isinstance(face.image, (str, os.PathLike)) else None
    box, subject = (face.box, face.subject) if isinstance(face, Face) else (None, None)
    return Record(
        face.landmarks,
        name,
        box,
        None if subject is None else str(subject),
        specimen=None if face.name is None else _one_line(str(face.name)),
        scale=None if face.scale is None else float(face.scale),
        curves=tuple(np.asarray(curve, dtype=np.float64) for curve in face.curves or ()),
        place=name_of(face, index),
    )


def _one_line(name: str) -> str:
    if re.search("[\x00-\x08\x0a-\x1f\ud800-\udfff]", name):
        raise ValueError(f"the name {name!r} has a control character or is not Unicode. Change it")
    return name


def _relative_name(image: PathLike, route_to: Callable[[str], str]) -> str:
    folder, file = os.path.split(image)
    name = _one_line(route_to(folder)[:-1] + file)
    return f"./{name}" if re.match(r'[\s#"]', name) else name  # or it would be stripped, or read as a comment


def _size_of(face: Face | FittedFace) -> Size | None:
    with suppress(ImageError):
        return None if face.image is None else measure(face.image)
    return None
