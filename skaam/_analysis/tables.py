"""Rows of predictions as lines of a table, of CSV or of JSON Lines."""

import json
import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path

import numpy as np

from .._files import csv_line, relative_name
from .rows import Columns, Row
from .text import printable

POINT_DECIMALS, SHARE_DECIMALS, TIME_DECIMALS = 2, 4, 6
JSON_KEYS = ("image", "frame", "face", "confidence", "box", "points", "label", "probabilities", "error")

_POSE = ("yaw", "pitch", "roll")
_SHOWN_ACTION = 0.5  # the table names the actions that are at least this strong


def lines(kind: str, rows: Iterable[Row], columns: Columns, folder: Path | None = None) -> Iterator[str]:
    """Give the lines of a "table", of "csv" or of "jsonl", each as soon as its row has come."""
    if kind == "table":
        return _table_lines(rows)
    rows = map(_rounded, rows)
    return _csv_lines(rows, columns, folder) if kind == "csv" else _json_lines(rows, columns)


def _table_lines(rows: Iterable[Row]) -> Iterator[str]:
    """Give all but the points, for reading."""
    width = 24
    for number, row in enumerate(rows):
        name = printable(str(row.image)) + ("" if row.frame is None else f" frame {row.frame} at {row.time:.3f} s")
        width = max(width, len(name))
        if not number:
            yield f"{'image':{width}}  face  {'box':23}  confidence  result\n"
        face, box = "" if row.face is None else row.face, " ".join(f"{corner:5.0f}" for corner in row.box or ())
        yield f"{name:{width}}  {face:>4}  {box:23}  {row.confidence:10.2f}  {printable(row.error or _result(row))}\n"


def _result(row: Row) -> str:
    parts = [row.verdict() or f"{len(row.points if row.points is not None else ())} points"]
    if row.uncertainty is not None and not row.verdict():
        parts.append(f"point {row.uncertainty.argmax()} is the least certain, at ±{row.uncertainty.max():.1f} pixels")
    parts.append(", ".join(f"{name} {round(row.actions[name])}" for name in _POSE if name in row.actions))
    strong = {name: value for name, value in row.actions.items() if name not in _POSE and abs(value) >= _SHOWN_ACTION}
    parts.append(", ".join(f"{name} {value:.2f}" for name, value in strong.items()))
    return "; ".join(filter(None, parts))


def _rounded(row: Row) -> Row:
    return replace(
        row,
        confidence=round(row.confidence, SHARE_DECIMALS),
        box=row.box and tuple(np.round(row.box, POINT_DECIMALS).tolist()),
        points=None if row.points is None else row.points.round(POINT_DECIMALS),
        probabilities={name: round(share, SHARE_DECIMALS) for name, share in row.probabilities.items()},
        time=row.time and round(row.time, TIME_DECIMALS),
        actions={name: round(value, SHARE_DECIMALS) for name, value in row.actions.items()},
        uncertainty=None if row.uncertainty is None else row.uncertainty.round(POINT_DECIMALS),
    )


def _json_lines(rows: Iterable[Row], columns: Columns) -> Iterator[str]:
    keys = [*JSON_KEYS, "time", *["actions"] * bool(columns.actions), *["uncertainty"] * columns.has_uncertainty]
    for row in rows:
        yield json.dumps({key: getattr(row, key) for key in keys}, default=np.ndarray.tolist) + "\n"


def _csv_lines(rows: Iterable[Row], columns: Columns, folder: Path | None) -> Iterator[str]:
    """Give a table that `read_landmarks` reads. As it expects, relative names start from the file's `folder`."""
    renamed = lru_cache(1)(partial(_name_from, folder))  # a video's rows share one name
    yield csv_line(columns.names)
    for row in rows:
        yield csv_line([renamed(str(row.image)), *columns.values(row, None)[1:]])


def _name_from(folder: Path | None, name: str) -> str:
    if folder is None or Path(name).is_absolute():
        return name
    return os.path.normpath(name) if folder == Path() else relative_name(name, folder)
