"""What the columns of a table of shapes mean: coordinates, a box, the image."""

import re
from typing import NamedTuple

from .._images import IMAGE_SUFFIXES
from ._records import check_point_count, natural_order
from ._table import ID_COLUMNS, IMAGE_COLUMNS, Table, column_key, text_in

MIN_POINTS = 3  # x0, y0, x1, y1 alone is a box

_NUMBERED = re.compile(r"#? ?(?P<axis>[xyz])[ _.-]?0*(?P<point>[0-9]+)", re.IGNORECASE)
_NAMED = re.compile(r"(?P<point>.+?)(?:[ _.-]|(?<=[0-9]))(?P<axis>[xyz])", re.IGNORECASE)
_BOX_PREFIXES = ("box", "bbox", "boundingbox", "facebox", "facerect", "rect", "roi")
_NOT_A_POINT = re.compile(
    f"({'|'.join(_BOX_PREFIXES)}|crop)(min|max|cent(er|re)|(top|bottom)(left|right)|[0-9])?"
    "|image|size|scale|offset|resolution|pixelsize|spacing|gaze(angle|[0-9])?|pose|rotation"
)
_CORNERS = ("left top right bottom", "x0 y0 x1 y1", "x1 y1 x2 y2", "xmin ymin xmax ymax", "minx miny maxx maxy")
_SIDES = ("x y w h", "x y width height", "left top width height", "x1 y1 width height")
_COUNTERS = re.compile("frame(id|no|number|index)?|face(id)?|time(stamp)?|confidence|success|scale")
_ROW_NUMBERS = ("", "unnamed0", "index")


class BoxColumns(NamedTuple):
    columns: list[int]
    as_sides: bool  # whether the last two are a width and a height


def axes(header: list[str]) -> list[tuple[str, str, int]]:
    """Return the point, axis and column of each coordinate, or nothing if they make too few points."""
    keys = set(map(column_key, header))
    for pattern in (_NUMBERED, _NAMED):
        found = [(match, column) for column, title in enumerate(header) if (match := pattern.fullmatch(title))]
        found = [(match, column) for match, column in found if _is_point(column_key(match["point"]), keys)]
        if {"x", "y", "X", "Y", "Z"} == {match["axis"] for match, _ in found}:  # OpenFace adds 3-D points in capitals
            found = [(match, column) for match, column in found if match["axis"].islower()]
        if len({match["point"].casefold() for match, _ in found}) >= MIN_POINTS:
            return [(match["point"].casefold(), match["axis"].lower(), column) for match, column in found]
    return []


def _is_point(name: str, keys: set[str]) -> bool:
    has_sides = {f"{name}w", f"{name}h"} <= keys or {f"{name}width", f"{name}height"} <= keys
    return not has_sides and not _NOT_A_POINT.fullmatch(name)


def point_columns(table: Table) -> tuple[list[int], tuple[str, ...]]:
    """Return the columns of x0, y0, x1, y1 and so on, and the points' names unless they are numbers."""
    place = f"line {table.header_line}"
    points: dict[str, dict[str, int]] = {}
    for point, axis, column in axes(table.header):
        if axis == "z":
            raise ValueError(f"{place}: it has the column {table.header[column]}. skaam takes 2-D landmarks, not 3-D")
        if points.setdefault(point, {}).setdefault(axis, column) != column:
            raise ValueError(f"{place}: two columns are called {table.header[column]}")
    check_point_count(len(points), place)
    for found in points.values():
        if len(found) == 1:
            raise ValueError(f"{place}: the column {table.header[max(found.values())]} lacks its other coordinate")
    numbered = len({point.rstrip("0123456789") for point in points}) == 1
    order = sorted(points, key=natural_order) if numbered else list(points)
    return [points[point][axis] for point in order for axis in "xy"], () if numbered else tuple(order)


def box_columns(header: list[str]) -> BoxColumns | None:
    """Find a box. Beside points, its columns must say that they are one, as `bbox_x` does."""
    keys = [column_key(title) for title in header]
    for prefix in (*_BOX_PREFIXES, "face", *([] if axes(header) else [""])):
        for form in (*_CORNERS, *_SIDES):
            names = [prefix + name for name in form.split()]
            if all(keys.count(name) == 1 for name in names):
                return BoxColumns([keys.index(name) for name in names], form in _SIDES)
    return None


def image_column(table: Table, taken: list[int | None]) -> int | None:
    """Find the images' names: by the column's title, by their suffix, or as the first column unless that counts."""
    if (titled := table.column(IMAGE_COLUMNS)) is not None:
        return titled
    _, cells = next(table.rows(1), (0, []))
    for column, cell in enumerate(cells):
        if cell[cell.rfind(".") :].strip().lower() in IMAGE_SUFFIXES:
            return column
    if (titled := table.column((*ID_COLUMNS, "input"))) is not None:
        return titled
    first, title = text_in(cells, 0) or "", table.keys[0]
    is_number = _COUNTERS.fullmatch(title) or re.fullmatch(r"-?[0-9]+[.,][0-9]+", first)
    return None if 0 in taken or is_number or (title in _ROW_NUMBERS and first in ("0", "1")) else 0
