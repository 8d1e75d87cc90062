"""What every format is parsed into and written from, and the limits on it."""

import re
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._faces import MAX_POINTS, Box

MAX_SHAPES = 1_000_000
MAX_TOTAL_POINTS = 25_000_000

_DIGITS = re.compile(r"0*([0-9]+)")

Points: TypeAlias = NDArray[np.float64]
Size: TypeAlias = tuple[int, int]


class Record(NamedTuple):
    """One shape as a file holds it."""

    points: Points | None
    name: str | None = None  # of the image
    box: Box | None = None
    subject: str | None = None
    size: Size | None = None  # of the image
    frame: Literal["pixels", "fractions", "y_up"] = "pixels"
    group: str | None = None
    by_stem: bool = False  # whether the file's own stem may name the image
    hint: str | None = None  # the image's name, if there is an image called so
    specimen: str | None = None
    scale: float | None = None
    curves: tuple[Points, ...] = ()
    point_names: tuple[str, ...] = ()  # where the file names its points
    is_found: bool = False  # whether the file is a program's table of results, not a person's annotations
    place: str = ""  # in the file, for messages


class OtherContentError(ValueError):
    """A file has a general suffix, such as `.csv`, and holds something other than what was asked for."""


def check_point_count(count: int, place: str) -> None:
    if count > MAX_POINTS:
        raise ValueError(f"{place}: a shape has {count:,} points, and skaam takes up to {MAX_POINTS:,}")


def check_totals(n_shapes: int, n_points: int) -> None:
    if n_shapes > MAX_SHAPES or n_points > MAX_TOTAL_POINTS:
        raise ValueError(f"skaam takes up to {MAX_SHAPES:,} shapes and {MAX_TOTAL_POINTS:,} points a file. Split it")


def size_or_none(width: Any, height: Any) -> Size | None:
    return (width, height) if all(isinstance(side, int) and side > 0 for side in (width, height)) else None


def scale_or_none(value: object) -> float | None:
    """Tools write 0, NA or nothing for a scale that was never set."""
    try:
        scale = float(str(value).replace(",", "."))
    except ValueError:
        return None
    return scale if 0 < scale < np.inf else None


def only_shape(records: list[Record]) -> Points:
    """Return the points for a format that holds exactly one shape."""
    if len(records) != 1:
        raise ValueError(f"this format holds one shape, but got {len(records)}. Write a file each, or use .csv")
    if records[0].points is None:
        raise ValueError("the face has no landmarks to write")
    return records[0].points


def box_around(points: Points | None) -> Box | None:
    """Return the bounds of the known points."""
    if points is None or np.isnan(points).all():
        return None
    return (*np.nanmin(points, axis=0).tolist(), *np.nanmax(points, axis=0).tolist())


def natural_order(name: str) -> tuple[list[str | tuple[int, str]], str]:
    """A sort key that puts 10 after 9."""
    pieces: list[Any] = _DIGITS.split(name)
    pieces[1::2] = [(len(digits), digits) for digits in pieces[1::2]]
    return pieces, name
