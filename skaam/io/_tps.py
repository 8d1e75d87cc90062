"""The morphometricians' `.tps`: many specimens, each with an ID, a scale and curves, and y pointing up."""

import math
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ._records import Points, Record, scale_or_none
from ._text import (
    Line,
    content_lines,
    format_points,
    parse_count,
    parse_number,
    parse_points,
    parse_size_note,
    shown,
    size_note,
    take,
)

_KEY = re.compile(r"([A-Za-z]\w*)\s*=\s*(.*)")
_MISSING = (-1, -999, -9999)  # as both coordinates


def parse(path: Path) -> Iterator[Record]:
    any_landmarks = False
    for record in _specimens(path):
        any_landmarks |= record.points is not None and len(record.points) > 0
        yield record._replace(hint=record.specimen) if _id_may_name_image(record) else record
    if not any_landmarks:
        raise ValueError("it has no landmarks (LM=…). Curves and outlines are not landmarks")


def _id_may_name_image(record: Record) -> bool:
    """geomorph puts the image's name in ID. tpsDig counts there, and aligned shapes have left their image."""
    if record.name or record.size or not record.specimen or record.specimen.isdigit():
        return False
    return record.points is None or not _is_centred(_known(record.points))


def _known(points: Points) -> Points:
    return points[np.isfinite(points).all(axis=1)]


def _is_centred(known: Points) -> bool:
    return len(known) > 0 and bool(((known.min(axis=0) < 0) & (known.max(axis=0) > 0)).all())


def _specimens(path: Path) -> Iterator[Record]:
    lines = content_lines(path)
    record = None
    in_outline = False
    for number, text in lines:
        entry = _KEY.fullmatch(text)
        if entry is None:
            if not in_outline and (record is not None or re.fullmatch(r"[-+\d.,\s]+", text)):
                raise ValueError(f"line {number}: expected KEY=value, but got {shown(text)}. Check the LM= count")
            continue
        key, value = entry[1].upper(), entry[2]
        in_outline = key in ("POINTS", "CHAIN", "RADII", "RADIIXY")
        if key == "LM3":
            raise ValueError(f"line {number}: LM3 announces 3-D landmarks, and skaam takes 2-D landmarks")
        if key == "LM":
            if record is not None:
                yield record
            count, *name = value.split(maxsplit=1) or [""]  # a specimen's name may follow the count
            points = _take_points(lines, (number, count))
            record = Record(points, frame="y_up", specimen=next(iter(name), None), place=f"line {number}")
        elif record is not None and key == "POINTS":
            record = record._replace(curves=(*record.curves, _take_points(lines, (number, value))))
        elif record is not None:
            record = _with_entry(record, key, (number, value))
    if record is not None:
        yield record


def _take_points(lines: Iterator[Line], count: Line) -> Points:
    points = parse_points(take(lines, parse_count(count), count[0]))
    points[_reads_as_missing(points)] = np.nan
    return points


def _reads_as_missing(points: Points) -> np.ndarray:
    same = points[:, 0] == points[:, 1]
    return same & np.isin(points[:, 0], _MISSING) if same.any() else same


def _with_entry(record: Record, key: str, line: Line) -> Record:
    number, value = line
    if key == "IMAGE":
        if record.name:
            raise ValueError(f"line {number}: a second IMAGE= for the specimen of {record.place}")
        return record._replace(name=value.strip('"') or None)
    if key == "ID":
        return record._replace(specimen=value or record.specimen)
    if key == "SCALE":
        return record._replace(scale=scale_or_none(parse_number(value, number)))
    return record._replace(size=parse_size_note(value) or record.size) if key == "COMMENT" else record


def render(records: list[Record]) -> Iterator[str]:
    if all(record.points is None for record in records):
        raise ValueError("no face has landmarks to write")
    for index, record in enumerate(records):
        points = np.empty((0, 2)) if record.points is None else record.points
        size = record.size or _stand_in_size(_known(points), record)
        height = size[1] if size else 0
        yield f"LM={len(points)}\n{_format(points, height)}"
        if record.curves:
            yield f"CURVES={len(record.curves)}\n"
            yield from (f"POINTS={len(curve)}\n{_format(curve, height)}" for curve in record.curves)
        if record.name:
            yield f"IMAGE={record.name}\n"
        yield f"ID={index if record.specimen is None else record.specimen}\n"
        if record.scale is not None:
            yield f"SCALE={record.scale!r}\n"
        if size:
            yield f"COMMENT={size_note(size)}\n"


def _stand_in_size(known: Points, record: Record) -> tuple[int, int] | None:
    """Give pixels with no image a height of their own, since some tools take any negative number as missing."""
    if _is_centred(known) or not (known[:, 1] > 0).any():
        return None
    if record.name:
        raise ValueError(
            f"{record.place} cannot be read, and .tps counts y from an image's foot. "
            "Pass image_size=(width, height), or use .csv"
        )
    width, height = map(math.ceil, known.max(axis=0, initial=1))
    return width, height


def _format(points: Points, height: int) -> str:
    flipped = (0, height) + points * (1, -1)
    flipped[_reads_as_missing(flipped.round(13))] *= 1 + 1e-13  # a real point just there
    return format_points(np.where(np.isnan(flipped), -1, flipped))
