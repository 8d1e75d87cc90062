"""CSV with a row a shape: an image's name, and columns such as `x0, y0, x1, …` in any order."""

import re
import warnings
from collections.abc import Iterator, Sequence
from operator import itemgetter
from pathlib import Path

import numpy as np

from .._files import csv_line
from ._records import Points, Record, check_point_count, natural_order
from ._table import IMAGE_COLUMNS, SUBJECT_COLUMNS, Table, text_in
from ._text import parse_number, shown

_NUMBERED = re.compile(r"#? ?(?P<axis>[xyz])[ _.-]?0*(?P<point>[0-9]+)", re.IGNORECASE)
_NAMED = re.compile(r"(?P<point>.+?)(?:[ _.-]|(?<=[0-9]))(?P<axis>[xyz])", re.IGNORECASE)
_BOX_COLUMNS = (("boxleft", "boxx0"), ("boxtop", "boxy0"), ("boxright", "boxx1"), ("boxbottom", "boxy1"))
_MUCT_HEADER = ["name", "tag", "x00", "y00"]
_SUMMARY_ROWS = frozenset({"total", "totals", "sum", "mean", "average"})
_UNIT = re.compile(r"\W*+(px|pixels?|[cmµ]m|units?)?\W*", re.IGNORECASE)
_MIN_POINTS = 3  # x0, y0, x1, y1 alone is a box


def open_table(path: Path) -> Table:
    return Table(path, lambda cells: bool(_axes(cells)), "columns such as x0, y0, x1, y1, x2, y2, for 3 points or more")


def parse(path: Path) -> Iterator[Record]:
    table = open_table(path)
    coordinates = _coordinate_columns(table)
    name, subject = table.column(IMAGE_COLUMNS), table.column(SUBJECT_COLUMNS)
    corners = [column for names in _BOX_COLUMNS if (column := table.column(names)) is not None]
    numeric = coordinates + (corners if len(corners) == 4 else [])
    if name is None and 0 not in (*numeric, subject):
        name = 0
    zeros_are_missing = [title.lower() for title in table.header[:4]] == _MUCT_HEADER
    decimals, pick = _Decimals(table.separator), itemgetter(*numeric)
    for number, cells in table.rows(max(*numeric, name or 0) + 1):
        image = text_in(cells, name)
        if image and image.lower() in _SUMMARY_ROWS:
            warnings.warn(f"{path}: left out line {number}, whose name {image!r} marks a summary.", stacklevel=2)
            continue
        if number == table.header_line + 1 and all(map(_UNIT.fullmatch, pick(cells))) and not image:
            continue
        values = decimals.parse(pick(cells), number)
        points, box = values[: len(coordinates)].reshape(-1, 2), values[len(coordinates) :]
        if zeros_are_missing:
            points[~points.any(axis=1)] = np.nan
        given_box = None if np.isnan(box).all() else tuple(box.tolist())
        yield Record(points, image, given_box, text_in(cells, subject), place=f"line {number}")
    decimals.check()


def _axes(header: list[str]) -> list[tuple[str, str, int]]:
    """Return the point, axis and column of each coordinate, or nothing if they make too few points."""
    for pattern in (_NUMBERED, _NAMED):
        found = [(match, column) for column, title in enumerate(header) if (match := pattern.fullmatch(title))]
        if {"x", "y", "X", "Y", "Z"} == {match["axis"] for match, _ in found}:  # OpenFace adds 3-D points in capitals
            found = [(match, column) for match, column in found if match["axis"].islower()]
        if len({match["point"].casefold() for match, _ in found}) >= _MIN_POINTS:
            return [(match["point"].casefold(), match["axis"].lower(), column) for match, column in found]
    return []


def _coordinate_columns(table: Table) -> list[int]:
    """Return the columns of x0, y0, x1, y1 and so on."""
    place = f"line {table.header_line}"
    points: dict[str, dict[str, int]] = {}
    for point, axis, column in _axes(table.header):
        if axis == "z":
            raise ValueError(f"{place}: it has the column {table.header[column]}. skaam takes 2-D landmarks, not 3-D")
        if points.setdefault(point, {}).setdefault(axis, column) != column:
            raise ValueError(f"{place}: two columns are called {table.header[column]}")
    check_point_count(len(points), place)
    for axes in points.values():
        if len(axes) == 1:
            raise ValueError(f"{place}: the column {table.header[max(axes.values())]} lacks its other coordinate")
    numbered = len({point.rstrip("0123456789") for point in points}) == 1
    return [
        points[point][axis] for point in (sorted(points, key=natural_order) if numbered else points) for axis in "xy"
    ]


class _Decimals:
    """Parses a table's numbers, and refuses those whose mark could also separate thousands."""

    _GROUPED = re.compile(r"-?[1-9][0-9]?[.,][0-9]{3}")

    def __init__(self, separator: str) -> None:
        self._usual_mark = "," if separator == ";" else "."
        self._first: dict[str, tuple[int, str]] = {}
        self._proven: set[str] = set()

    def parse(self, cells: Sequence[str], number: int) -> Points:
        row = "".join(cells)
        for mark in ".,":
            if mark not in self._proven and mark in row:
                marked = [cell.strip() for cell in cells if mark in cell]
                self._first.setdefault(mark, (number, marked[0]))
                if not all(map(self._GROUPED.fullmatch, marked)):
                    self._proven.add(mark)
        try:
            return np.array([cell.replace(",", ".") for cell in cells] if "," in row else cells, dtype=np.float64)
        except ValueError:
            return np.array([parse_number(cell, number) for cell in cells])

    def check(self) -> None:
        for mark, (number, cell) in self._first.items():
            if (mark != self._usual_mark and mark not in self._proven) or len(self._first) > 1:
                raise ValueError(
                    f"line {number}: in {shown(cell)}, {mark!r} may mark decimals or thousands. "
                    "Save the table with one decimal mark and no thousands separator"
                )


def render(records: list[Record]) -> Iterator[str]:
    counts = {len(record.points) for record in records if record.points is not None}
    if len(counts) != 1 or min(counts) < _MIN_POINTS:
        raise ValueError(f"a table holds one scheme of 3 points or more, but the faces have {sorted(counts) or 'none'}")
    (count,) = counts
    subjects = any(record.subject is not None for record in records)
    boxes = any(record.box for record in records)
    header = ["image", *["subject"] * subjects, *["box_left", "box_top", "box_right", "box_bottom"] * boxes]
    yield ",".join(header + [f"{axis}{point}" for point in range(count) for axis in "xy"]) + "\n"
    for record in records:
        texts = csv_line(text or "" for text in [record.name, *[record.subject] * subjects])[:-1]
        values = [*(record.box or [np.nan] * 4)] * boxes
        values += [np.nan] * 2 * count if record.points is None else record.points.ravel().tolist()
        yield texts + "," + ",".join(map(repr, values)).replace("nan", "NaN") + "\n"
