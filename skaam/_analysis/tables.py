"""Rows of predictions as lines of a table, of CSV or of JSON Lines."""

import csv
import json
import os
from collections.abc import Iterable, Iterator
from io import StringIO
from pathlib import Path
from typing import Any

import numpy as np

from .._files import guard_cell
from .prediction import Reader, Row
from .text import printable

_POINT_DECIMALS, _SHARE_DECIMALS = 2, 4
_BOX_COLUMNS = ("box_left", "box_top", "box_right", "box_bottom")


def lines(kind: str, rows: Iterable[Row], reader: Reader, folder: Path | None = None) -> Iterator[str]:
    """Give the lines of a "table", of "csv" or of "jsonl", each as soon as its row has come."""
    if kind == "csv":
        return _csv_lines(rows, reader, folder)
    return _json_lines(rows) if kind == "jsonl" else _table_lines(rows)


def _table_lines(rows: Iterable[Row]) -> Iterator[str]:
    """Give all but the points, for reading."""
    width = 24
    for number, row in enumerate(rows):
        name = printable(row.image) + ("" if row.frame is None else f" frame {row.frame}")
        width = max(width, len(name))
        if not number:
            yield f"{'image':{width}}  face  {'box':23}  confidence  result\n"
        box = " ".join(f"{corner:5.0f}" for corner in row.box or ())
        result = printable(row.error or row.verdict() or f"{len(row.points if row.points is not None else ())} points")
        yield f"{name:{width}}  {'' if row.face is None else row.face:>4}  {box:23}  {row.confidence:10.2f}  {result}\n"


def _json_lines(rows: Iterable[Row]) -> Iterator[str]:
    for row in rows:
        rounded = {
            "confidence": round(row.confidence, _SHARE_DECIMALS),
            "box": _coordinates(row.box),
            "points": _coordinates(row.points),
            "probabilities": {name: round(share, _SHARE_DECIMALS) for name, share in row.probabilities.items()},
        }
        yield json.dumps(vars(row) | rounded) + "\n"


def _csv_lines(rows: Iterable[Row], reader: Reader, folder: Path | None) -> Iterator[str]:
    """Give a table that `read_landmarks` reads. As it expects, relative names start from the file's `folder`."""
    points = [f"{axis}{point}" for point in range(len(reader.fitter.mean_shape_)) for axis in "xy"]
    shares = [f"p_{name}" for name in reader.classes]
    yield _csv_line(["image", "confidence", *_BOX_COLUMNS, *points, "frame", "face", "label", *shares, "error"])
    for row in rows:
        name = row.image if folder is None or Path(row.image).is_absolute() else os.path.relpath(row.image, folder)
        place = [""] * (4 + len(points)) if row.points is None else _coordinates(np.append(row.box or (), row.points))
        probabilities: list[Any] = [round(share, _SHARE_DECIMALS) for share in row.probabilities.values()]
        probabilities += [None] * (len(shares) - len(probabilities))
        confidence = round(row.confidence, _SHARE_DECIMALS)
        yield _csv_line([name, confidence, *place, row.frame, row.face, row.label, *probabilities, row.error])


def _csv_line(cells: list[Any]) -> str:
    line = StringIO()
    # Quoting every text keeps a semicolon in it from starting a new cell in a European spreadsheet.
    writer = csv.writer(line, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerow(guard_cell(printable(cell)) if isinstance(cell, str) else cell for cell in cells)
    return line.getvalue()


def _coordinates(values: Any) -> Any:
    return None if values is None else np.round(values, _POINT_DECIMALS).tolist()
