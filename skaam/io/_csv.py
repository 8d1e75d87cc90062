"""Tables with a row a shape: an image's name, and columns such as `x0, y0, x1, …` in any order."""

import re
import warnings
from collections.abc import Iterator
from operator import itemgetter
from pathlib import Path

import numpy as np

from .._faces import Box
from .._files import csv_line
from . import _deeplabcut
from ._columns import MIN_POINTS, BoxColumns, axes, box_columns, image_column, point_columns
from ._records import Points, Record, scale_or_none
from ._table import ID_COLUMNS, SCALE_COLUMNS, SUBJECT_COLUMNS, Table, tag_in, text_in
from ._text import Decimals, parse_number

_MUCT_HEADER = ["name", "tag", "x00", "y00"]
_SUMMARY_ROWS = frozenset({"total", "totals", "sum", "mean", "average"})
_UNIT = re.compile(r"\W*+(px|pixels?|[cmµ]m|units?)?\W*", re.IGNORECASE)


def parse(path: Path) -> Iterator[Record]:
    expected = "columns such as x0, y0, x1, y1, x2, y2, for 3 points or more"
    table = Table(path, lambda cells: _deeplabcut.is_header(cells) or bool(axes(cells)), expected)
    return _rows(table) if axes(table.header) else _deeplabcut.parse(table)


def parse_boxes(path: Path) -> Iterator[Record]:
    expected = "a box: columns such as x0, y0, x1, y1, or x, y, width, height, or box_left, box_top, …"
    return _rows(Table(path, lambda cells: box_columns(cells) is not None, expected))


def holds_predictions(table: Table) -> bool:
    """Tell a program's results, saved among the photos, from annotations."""
    return "confidence" in table.keys and ("x0" in table.keys or box_columns(table.header) is not None)


def _rows(table: Table) -> Iterator[Record]:
    (coordinates, point_names), corners = point_columns(table), box_columns(table.header)
    numeric = coordinates + (corners.columns if corners else [])
    subject, scale, success = (table.column(names) for names in (SUBJECT_COLUMNS, SCALE_COLUMNS, ["success"]))
    name = image_column(table, [*numeric, subject])
    specimen = table.column([key for key in reversed(ID_COLUMNS) if table.keys.count(key) == 1 and key != "imageid"])
    common = Record(
        None,
        by_stem=name is None and "frame" not in table.keys,  # as OpenFace's file for a photo
        point_names=point_names,
        is_found=name is not None and holds_predictions(table),
    )
    zeros_are_missing = [title.lower() for title in table.header[:4]] == _MUCT_HEADER
    decimals, pick = Decimals(table.separator), itemgetter(*numeric)
    for number, cells in table.rows(max(*numeric, name or 0) + 1):
        image = text_in(cells, name)
        if (title := image or text_in(cells, 0)) and title.lower() in _SUMMARY_ROWS:
            warnings.warn(f"{table.path}: left out line {number}, whose name {title!r} marks a summary.", stacklevel=2)
            continue
        if (
            number == table.header_line + 1
            and all(map(_UNIT.fullmatch, pick(cells)))
            and _is_no_name(image, pick(cells))
        ):
            continue
        values = decimals.parse(pick(cells), number)
        points = values[: len(coordinates)].reshape(-1, 2)
        if zeros_are_missing:
            points[~points.any(axis=1)] = np.nan
        if text_in(cells, success) in ("0", "False", "FALSE") or not points.any():  # a tracker's row with no face
            points[:] = np.nan
        yield common._replace(
            points=points,
            name=image,
            box=_box(values[len(coordinates) :], corners) if corners else None,
            subject=tag_in(cells, subject),
            specimen=text_in(cells, specimen),
            scale=None if scale is None else _scale(tag_in(cells, scale) or "", number),
            place=f"line {number}",
        )
    decimals.check()


def _is_no_name(image: str | None, units: tuple[str, ...]) -> bool:
    """Tell a row of units from a first face that has no points."""
    return not image or any(map(str.isalpha, "".join(units)))


def _scale(cell: str, number: int) -> float | None:
    """A column of words with this title means something else, but a length with a unit must not be lost."""
    return scale_or_none(parse_number(cell, number)) if any(map(str.isdigit, cell)) else None


def _box(values: Points, corners: BoxColumns) -> Box | None:
    if np.isnan(values).all() or not values.any():
        return None
    x0, y0, x1, y1 = values.tolist()
    return (x0, y0, x0 + x1, y0 + y1) if corners.as_sides else (x0, y0, x1, y1)


def render(records: list[Record]) -> Iterator[str]:
    counts = {len(record.points) for record in records if record.points is not None}
    if len(counts) != 1 or min(counts) < MIN_POINTS:
        raise ValueError(f"a table holds one scheme of 3 points or more, but the faces have {sorted(counts) or 'none'}")
    (count,) = counts
    titles = ["subject", "specimen", "scale"]
    titles = [title for title in titles if any(getattr(record, title) is not None for record in records)]
    boxes = any(record.box for record in records)
    header = ["image", *titles, *["box_left", "box_top", "box_right", "box_bottom"] * boxes]
    yield ",".join(header + [f"{axis}{point}" for point in range(count) for axis in "xy"]) + "\n"
    for record in records:
        texts = csv_line([record.name, *(getattr(record, title) for title in titles)])[:-1]
        values = [*(record.box or [np.nan] * 4)] * boxes
        values += [np.nan] * 2 * count if record.points is None else record.points.ravel().tolist()
        yield texts + "," + ",".join(map(repr, values)).replace("nan", "NaN") + "\n"
