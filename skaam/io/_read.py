"""From a landmark file to faces."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from .._faces import MAX_COORDINATE, Face
from .._files import PathLike
from .._images import ImageError
from .._images import image_size as measure
from . import _csv
from ._formats import GENERAL_SUFFIXES, format_of, image_stem
from ._locate import Neighbours, is_file, named_path
from ._marks import common_order, in_order
from ._records import OtherContentError, Points, Record, Size, check_totals
from ._table import TABLE_SUFFIXES


def read_landmarks(
    path: PathLike, *, image_size: Size | None = None, y_up: bool = False, group: str | None = None
) -> list[Face]:
    """Read a landmark file, and find the images that it belongs to.

    Parameters
    ----------
    path : path
        A `.pts`, `.asf`, `.tps`, `.tem`, `.ljson`, dlib or CVAT `.xml`, COCO or LabelMe `.json` or CK+ `.txt` file,
        or a table: `.csv` (also DeepLabCut's and OpenFace's), `.tsv` or `.xlsx`.
    image_size : (width, height), optional
        Stands in for images that are not at hand. `.asf` needs it then.
    y_up : bool, default=False
        Whether a CSV file's y points up, as in the exports of morphometrics tools.
    group : str, optional
        The `.ljson` group or COCO category to read. By default: the `.ljson` groups that have the most points,
        and every COCO category.

    Returns
    -------
    list of Face
        In the file's order. Points are 0-based `(x, y)` with y down, and NaN where missing. `image` is the path
        that the file names, even if no image is there; otherwise the image with the file's stem; otherwise None.

    Raises
    ------
    ValueError
        If the file is faulty, ambiguous, past a limit or not 2-D landmarks. The message names the file and line.

    See Also
    --------
    read_boxes : Read where the objects are, without their points.
    write_landmarks : Write such a file.
    skaam.datasets.load_folder : Read all the landmark files of a folder.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from skaam.io import read_landmarks
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "shapes.csv")
    ...     _ = path.write_text("x0,y0,x1,y1,x2,y2\\n0,0,4,0,2,3\\n")
    ...     read_landmarks(path)[0].landmarks.tolist()
    [[0.0, 0.0], [4.0, 0.0], [2.0, 3.0]]
    """
    path, image_size = Path(path), checked_size(image_size)
    return _to_faces(path, read_records(path, y_up=y_up, group=group), image_size)


def read_boxes(path: PathLike, *, group: str | None = None) -> list[Face]:
    """Read the boxes in a file, as places where searches start. Any points in it are left out.

    Parameters
    ----------
    path : path
        A dlib or CVAT `.xml` or COCO or LabelMe `.json` file, or a table with an image's name and a box in each row:
        `x0, y0, x1, y1`, `xmin, ymin, xmax, ymax`, `left, top, right, bottom` or `x, y, width, height`.
        These titles may start with `box_` or `bbox_`.
    group : str, optional
        The COCO category to read. By default, all.

    Returns
    -------
    list of Face
        One for each box, in the file's order.

    See Also
    --------
    read_landmarks : Read the points, too.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from skaam.io import read_boxes
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "boxes.csv")
    ...     _ = path.write_text("image,x,y,width,height\\na.jpg,10,20,30,40\\n")
    ...     read_boxes(path)[0].box
    (10.0, 20.0, 40.0, 60.0)
    """
    path = Path(path)
    records = [r._replace(points=None) for r in read_records(path, group=group, for_boxes=True) if r.box]
    if not records:
        raise ValueError(f"{path} holds no boxes.")
    return _to_faces(path, records, None)


def _to_faces(path: Path, records: list[Record], image_size: Size | None) -> list[Face]:
    find = Neighbours(path.parent).find
    faces = []
    for record in records:
        with blaming(path, record.place):
            image = find_image(path, record, find) or (named_path(path.parent, record.name) if record.name else None)
            faces.append(to_face(record, image, image_size))
    return faces


def read_records(path: Path, *, y_up: bool = False, group: str | None = None, for_boxes: bool = False) -> list[Record]:
    """Parse a file within the limits, without looking for its images."""
    landmark_format, suffix = format_of(path), path.suffix.lower()
    records, n_points = [], 0
    with blaming(path):
        check_file(path, landmark_format.max_bytes)
        if not path.stat().st_size:
            raise (OtherContentError if suffix in GENERAL_SUFFIXES else ValueError)("it is empty")
        is_table = suffix in TABLE_SUFFIXES
        for record in (_csv.parse_boxes if for_boxes and is_table else landmark_format.parse)(path):
            records.append(record._replace(frame="y_up") if y_up and is_table else record)
            n_points += _count(record)
            check_totals(len(records), n_points)
        if not records:
            raise ValueError("it holds no shapes")
        order = common_order(records)
        check_totals(len(records), len(records) * len(order))
        records = [in_order(record, order) for record in records]
        if landmark_format.one_image or (suffix == ".tps" and len(records) == 1 and not records[0].name):
            records = [record._replace(by_stem=True) for record in records]
        names = sorted({record.group for record in records if record.group})
        if group is not None and names:
            if group not in names:
                raise ValueError(f"it has no group {group!r}, only {', '.join(map(repr, names))}")
            return [record for record in records if record.group == group]
    if suffix == ".ljson":
        most = max(map(_count, records))
        return [record for record in records if _count(record) == most]
    return records


def find_image(path: Path, record: Record, find: Callable[[str], Path | None]) -> Path | None:
    """Look for a record's image by the name that it gives, and then by the stem of a file for one image."""
    image = find(name) if (name := record.name or record.hint) else None
    if image is None and record.by_stem:
        return find(image_stem(path))
    return image


def to_face(record: Record, image: Path | None, fallback_size: Size | None) -> Face:
    """Bring a record's points into the pixels of its image."""
    points, curves = record.points, record.curves
    if points is not None and np.isnan(points).any(axis=1).all():
        points = None
    if (points is not None or curves) and (record.frame != "pixels" or record.size):
        size = _size_of(record, image) or record.size or fallback_size
        points = None if points is None else _in_pixels(points, record.frame, size)
        curves = tuple(_in_pixels(curve, record.frame, size) for curve in curves)
    return Face(
        image, points, record.box, record.subject, name=record.specimen, scale=record.scale, curves=curves or None
    )


def _in_pixels(points: Points, frame: str, size: Size | None) -> Points:
    if frame == "y_up":
        return points * (1, -1) + (0, size[1] if size else 0)
    if frame == "pixels":
        return points
    if size is None:
        raise ValueError(
            "its points are fractions of the image's size, and its image was not found. "
            "Put the image beside it, or pass image_size=(width, height)"
        )
    return points.clip(-2 * MAX_COORDINATE, 2 * MAX_COORDINATE) * size


def _size_of(record: Record, image: Path | None) -> Size | None:
    if image is None or not is_file(image):
        return None
    try:
        size = measure(image)
    except ImageError as error:
        if record.size:
            return None
        raise ImageError(f"{image} is needed for its size, but {error}") from error
    if record.size not in (None, size):
        raise ValueError(
            "its points are for an image of {}×{}, but {} is {}×{}. ".format(*record.size or (), image, *size)
            + "It was resized or turned after it was annotated"
        )
    return size


def _count(record: Record) -> int:
    return 0 if record.points is None else len(record.points)


def checked_size(size: Size | None) -> Size | None:
    if size is None:
        return None
    if np.shape(size) != (2,) or not all(1 <= side <= MAX_COORDINATE and side % 1 == 0 for side in size):
        raise ValueError(f"image_size must be (width, height) in whole pixels, but is {size}.")
    return int(size[0]), int(size[1])


def check_file(path: Path, max_bytes: int) -> None:
    n_bytes = path.stat().st_size
    if not path.is_file():
        raise ValueError("expected an ordinary file. For a folder, use skaam.datasets.load_folder")
    if n_bytes > max_bytes:
        raise ValueError(f"it has {n_bytes:,} bytes, and skaam takes up to {max_bytes:,} in this format")


@contextmanager
def blaming(path: PathLike, place: str = "") -> Iterator[None]:
    """Put the file, and the place in it, before the message of a `ValueError`."""
    try:
        yield
    except ValueError as error:
        kind = type(error) if isinstance(error, (OtherContentError, ImageError)) else ValueError
        where = f"{os.fspath(path)}: {place}" if place else os.fspath(path)
        raise kind(f"{where}: {str(error).rstrip('.')}.") from error
