"""Lines and numbers, as the text formats share them."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TypeAlias

import numpy as np

from ._records import Points, Size, check_point_count

MAX_LINE_LENGTH = 1_000_000
NOT_UTF8 = "it is not UTF-8 text. Save it again as UTF-8"

Line: TypeAlias = tuple[int, str]

_MISSING = frozenset({"", "na", "n/a", "#n/a", "null", "none", "?", "-"})
_NUMBER = re.compile(r"[+-]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:e[+-]?\d+)?|[+-]?nan", re.IGNORECASE)
_SIZE_NOTE = re.compile(r"image size (\d{1,9})x(\d{1,9})$")


def raw_lines(path: Path, errors: str = "strict") -> Iterator[str]:
    """Yield every line, whatever its ending."""
    try:
        with path.open(encoding="utf-8-sig", errors=errors) as file:
            for line in iter(partial(file.readline, MAX_LINE_LENGTH + 1), ""):
                if len(line) > MAX_LINE_LENGTH:
                    raise ValueError(f"a line has more than {MAX_LINE_LENGTH:,} characters, which is skaam's limit")
                yield line
    except UnicodeDecodeError as error:
        raise ValueError(NOT_UTF8) from error


def content_lines(path: Path, *, comments: bool = False) -> Iterator[Line]:
    """Yield the lines that hold something, stripped and with their numbers."""
    for number, line in enumerate(raw_lines(path), start=1):
        if (text := line.strip()) and (comments or text[0] != "#"):
            yield number, text


def parse_count(line: Line) -> int:
    """Parse a number of points, and refuse a huge one before anything is read for it."""
    number, text = line
    if not re.fullmatch(r"[0-9]{1,30}", text):
        raise ValueError(f"line {number}: expected the number of points, but got {shown(text)}")
    check_point_count(int(text), f"line {number}")
    return int(text)


def take(lines: Iterator[Line], count: int, promise: int) -> list[Line]:
    """Take the `count` lines that the line numbered `promise` announced."""
    taken = list(islice(lines, count))
    if len(taken) < count:
        raise ValueError(f"line {promise}: it announces {count} points, but the file ends after {len(taken)} lines")
    return taken


def parse_points(lines: Sequence[Line]) -> Points:
    """Parse lines of x and y."""
    try:
        return np.array([(float(x), float(y)) for _, text in lines for x, y in [text.split()]]).reshape(-1, 2)
    except ValueError:
        return np.array([_parse_point(line) for line in lines])


def _parse_point(line: Line) -> list[float]:
    number, text = line
    cells = re.split(r",?\s+|;", re.sub(r"\s+", " ", text).replace(" ;", ";").replace("; ", ";"))
    if len(cells) == 1 and text.count(",") == 1:
        cells = text.split(",")
    if len(cells) == 3 and all(map(_NUMBER.fullmatch, cells)):
        raise ValueError(f"line {number}: it has three coordinates, and skaam takes 2-D landmarks, not 3-D")
    if len(cells) != 2:
        raise ValueError(f"line {number}: expected a point's x and y, but got {shown(text)}")
    return [parse_number(cell, number) for cell in cells]


def parse_number(cell: str, line_number: int) -> float:
    """Parse a number with a decimal point or comma; the usual marks for a missing one give NaN."""
    text = cell.strip().replace("−", "-")
    if text.lower() in _MISSING:
        return np.nan
    if not _NUMBER.fullmatch(text):
        raise ValueError(
            f"line {line_number}: expected a plain number, with no unit or thousands separator, but got {shown(cell)}"
        )
    return float(text.replace(",", "."))


def format_points(points: Points, separator: str = " ") -> str:
    return (f"%.15g{separator}%.15g\n" * len(points)) % tuple(points.ravel().tolist())


def size_note(size: Size) -> str:
    """A comment that stands in for an image that is not a file."""
    return f"image size {size[0]}x{size[1]}"


def parse_size_note(comment: str) -> Size | None:
    found = _SIZE_NOTE.search(comment)
    return (int(found[1]), int(found[2])) if found else None


def shown(value: object) -> str:
    """Quote a file's content in a message, briefly."""
    text = repr(value)
    return text if len(text) <= 60 else f"{text[:60]}…"
