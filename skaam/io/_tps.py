"""The morphometricians' `.tps`: many specimens, y pointing up, negative coordinates for missing points."""

import math
import re
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ._records import Points, Record
from ._text import content_lines, format_points, parse_count, parse_points, parse_size_note, shown, size_note, take

_KEY = re.compile(r"([A-Za-z]\w*)\s*=\s*(.*)")


def parse(path: Path) -> Iterator[Record]:
    any_landmarks, looks_centred = False, False
    for record in _specimens(path):
        if record.points is not None and len(record.points):
            any_landmarks = True
            if (negative := record.points < 0).any():
                looks_centred |= len(set(record.points[negative].tolist())) > 2
                record.points[negative.any(axis=1)] = np.nan
        yield record
    if not any_landmarks:
        raise ValueError("it has no landmarks (LM=…). Curves and outlines are not landmarks")
    if looks_centred:
        warnings.warn(
            f"{path}: negative coordinates mark missing points in .tps, but these look like positions. "
            "If the shapes are centred or aligned, export them as .csv.",
            stacklevel=2,
        )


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
            count = parse_count((number, (value.split() or [""])[0]))  # a specimen's name may follow the count
            record = Record(parse_points(take(lines, count, number)), frame="y_up", place=f"line {number}")
        elif record is not None and key == "IMAGE":
            if record.name:
                raise ValueError(f"line {number}: a second IMAGE= for the specimen of {record.place}")
            record = record._replace(name=value.strip('"') or None)
        elif record is not None and key == "COMMENT":
            record = record._replace(size=parse_size_note(value) or record.size)
    if record is not None:
        yield record


def render(records: list[Record]) -> Iterator[str]:
    if all(record.points is None for record in records):
        raise ValueError("no face has landmarks to write")
    for index, record in enumerate(records):
        points = np.empty((0, 2)) if record.points is None else record.points
        known = points[~np.isnan(points[:, 0])]
        _check_inside(known, record)
        # A bare shape with y down gets a height of its own, since −y would read as missing.
        width, height = record.size or map(math.ceil, known.max(axis=0, initial=0))
        yield f"LM={len(points)}\n{format_points(np.where(np.isnan(points), -1, (0, height) + points * (1, -1)))}"
        if record.name:
            yield f"IMAGE={record.name}\n"
        yield f"ID={index}\n"
        if record.size or (height and not record.name):
            yield f"COMMENT={size_note((width, height))}\n"


def _check_inside(known: Points, record: Record) -> None:
    if record.size:
        outside = ((known < 0) | (known > record.size)).any()
    else:
        outside = (known[:, 0] < 0).any() or (known[:, 1] > 0).any() & bool(record.name)
    if outside:
        advice = "Use .csv" if record.size or not record.name else "Pass image_size=(width, height), or use .csv"
        raise ValueError(
            f"{record.place} has points outside the image, which .tps cannot hold: "
            f"negative coordinates mean missing. {advice}"
        )
