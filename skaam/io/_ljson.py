"""menpo's `.ljson`: named groups of (y, x) points on one image."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ._json import field, load, numbers
from ._records import Points, Record, check_point_count, only_shape


def parse(path: Path) -> Iterator[Record]:
    document = load(path)
    name = field(document, "image", str, "the top level", "") or None
    for group, rows in _groups(document).items():
        yield Record(_parse_points(rows, f"group {group!r}"), name, group=group, place=f"group {group!r}")


def _groups(document: dict[str, Any]) -> dict[str, list[Any]]:
    groups = document.get("groups")
    if isinstance(groups, list):  # version 1, whose groups are the parts of one shape
        marks = [mark for part in groups for mark in field(part, "landmarks", list, "a group")]
        return {"LJSON": [field(mark, "point", list, "a landmark", []) for mark in marks]}
    if not isinstance(groups, dict):  # version 2
        groups = {"LJSON": document}
    return {
        name: field(field(group, "landmarks", dict, f"group {name!r}"), "points", list, f"group {name!r}")
        for name, group in groups.items()
    }


def _parse_points(rows: list[Any], place: str) -> Points | None:
    check_point_count(len(rows), place)
    if not rows:
        return None
    points = numbers([row or [None, None] for row in rows], place)
    if points.shape[1:] != (2,):
        raise ValueError(f"{place}: expected points of (y, x). skaam takes 2-D landmarks, not 3-D")
    return points[:, ::-1]


def render(records: list[Record]) -> Iterator[str]:
    if len({record.name for record in records}) != 1 or (len(records) > 1 and not records[0].name):
        raise ValueError("this format holds the faces of one image file. Write a file an image, or use .csv")
    shapes = [only_shape([record]) for record in records]
    if len({len(shape) for shape in shapes}) > 1:
        raise ValueError("the faces have different numbers of points. Write a file each")
    groups = {}
    for index, shape in enumerate(shapes):
        points = [[None, None] if np.isnan(x) else [y, x] for x, y in shape.tolist()]
        groups[f"LJSON_{index}" if index else "LJSON"] = {
            "labels": [],
            "landmarks": {"connectivity": [], "points": points},
        }
    yield json.dumps({"version": 3, "image": records[0].name, "groups": groups}) + "\n"
