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
_NOT_TEXT = "it is not text in UTF-8, UTF-16 or Windows-1252. Save it again as UTF-8"

Line: TypeAlias = tuple[int, str]

_MISSING = frozenset({"", "na", "n/a", "#n/a", "null", "none", "?", "-"})
_NUMBER = re.compile(r"[+-]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:e[+-]?\d+)?|[+-]?nan", re.IGNORECASE)
_SIZE_NOTE = re.compile(r"image size (\d{1,9})x(\d{1,9})$")


def decoded(path: Path) -> tuple[str, str]:
    """Return a file's text and its encoding, which is one of those that Excel and Notepad write."""
    from charset_normalizer import from_path

    # With no sample to judge, no guess at the language can overrule the first encoding that fits the whole file.
    match = from_path(
        path, steps=1, chunk_size=0, cp_isolation=["utf_8", "utf_16", "cp1252"], preemptive_behaviour=False
    ).best()
    if match is None or "\0" in str(match):
        raise ValueError(_NOT_TEXT)
    return str(match).removeprefix("\ufeff"), "utf_8_sig" if match.encoding == "utf_8" else match.encoding


def encoding_of(path: Path) -> str:
    return decoded(path)[1]


def raw_lines(path: Path, encoding: str) -> Iterator[str]:
    """Yield every line, whatever its ending."""
    with path.open(encoding=encoding) as file:
        for line in iter(partial(file.readline, MAX_LINE_LENGTH + 1), ""):
            if len(line) > MAX_LINE_LENGTH:
                raise ValueError(f"a line has more than {MAX_LINE_LENGTH:,} characters, which is skaam's limit")
            yield line


def content_lines(path: Path, *, comments: bool = False) -> Iterator[Line]:
    """Yield the lines that hold something, stripped and with their numbers."""
    for number, line in enumerate(raw_lines(path, encoding_of(path)), start=1):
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


class Decimals:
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
