"""Telling by its content alone whether a table is as `skaam predict` wrote it.

A spreadsheet or pandas changes the quoting of whatever it saves. An edit by hand mostly breaks a rule that the rows
keep: the label is the likeliest class, numbers are rounded, and no face or frame is skipped.
"""

import csv
import json
import re
from collections.abc import Iterator
from io import StringIO
from pathlib import Path
from typing import IO, Any

from .tables import JSON_KEYS, POINT_DECIMALS, SHARE_DECIMALS

_HEADER = re.compile(
    r'"image","confidence"(,"box_[a-z]+"){4}(,"x\d+","y\d+")+,"frame","face","label"(,"p_([^"]|"")*")*,"error"'
    r'(,"time"(,"yaw"(,"[a-z_]+")*,"gaze_y")?(,"uncertainty\d+")*)?\n'
)
_LATER_KEYS = {"time", "actions", "uncertainty"}


def is_pristine_table(path: Path) -> bool:
    """Say whether a CSV or JSON Lines file is a result of `predict` with no sign of an edit."""
    read = {".csv": _csv_rows, ".jsonl": _json_rows}.get(path.suffix.lower())
    if read is None:
        return False
    with path.open(encoding="utf-8", newline="") as file:
        last: dict[str, Any] = {"image": None}
        try:
            for row in read(file):
                if not (_is_consistent(row) and _follows(last, row)):
                    return False
                last = row
        except (ValueError, TypeError, AttributeError, csv.Error):
            return False
    return last["image"] is not None


def _csv_rows(file: IO[str]) -> Iterator[dict[str, Any]]:
    header = file.readline()
    if not _HEADER.fullmatch(header):
        raise ValueError
    names = next(csv.reader([header]))
    for line in file:
        cells: dict[str, Any] = dict(zip(names, next(csv.reader([line], quoting=csv.QUOTE_NONNUMERIC)), strict=True))
        cells |= {name: int(cells[name]) for name in ("frame", "face") if cells[name] != ""}
        csv.writer(again := StringIO(), quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n").writerow(cells.values())
        if again.getvalue() != line:
            raise ValueError
        row = {name: cell for name, cell in cells.items() if cell != ""}
        yield {
            **{key: row.get(key) for key in JSON_KEYS},
            "points": [[cell] for name, cell in row.items() if re.fullmatch(r"[xy]\d+", name)],
            "probabilities": {name[2:]: cell for name, cell in row.items() if name.startswith("p_")},
        }


def _json_rows(file: IO[str]) -> Iterator[dict[str, Any]]:
    for line in file:
        row = json.loads(line)
        if json.dumps(row) + "\n" != line or row.keys() - _LATER_KEYS != set(JSON_KEYS):
            raise ValueError
        yield row


def _is_consistent(row: dict[str, Any]) -> bool:
    shares, label = row["probabilities"], row["label"] or ""
    likeliest = [name for name, share in shares.items() if share == max(shares.values())]
    present = "+".join(name for name, share in shares.items() if share > 0.5)  # of a model with several labels a face
    return (
        (not shares or label.lstrip("'") in [*likeliest, present])
        and not (row["error"] and label)
        and all(value == round(value, POINT_DECIMALS) for point in row["points"] or () for value in point)
        and all(value == round(value, SHARE_DECIMALS) for value in [row["confidence"], *shares.values()])
    )


def _follows(last: dict[str, Any], row: dict[str, Any]) -> bool:
    counter = "face" if row["frame"] is None else "frame"
    steps = (1,) if counter == "face" else (0, 1)
    return not row[counter] or (last["image"] == row["image"] and row[counter] - last[counter] in steps)
