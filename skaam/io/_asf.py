"""The AAM-API's `.asf`: points as fractions of the image's size, and then the image's name."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ._records import Record, only_shape
from ._text import Line, content_lines, parse_count, parse_number, parse_size_note, shown, size_note, take


def parse(path: Path) -> Iterator[Record]:
    lines = content_lines(path)
    first = next(lines, (1, ""))
    points = np.array([_parse_point(line) for line in take(lines, parse_count(first), first[0])]).reshape(-1, 2)
    number, name = next(lines, (0, ""))
    if next(lines, None) or (len(name.split()) >= 7 and name[-1].isdigit()):
        raise ValueError(f"line {number}: expected only the image's name after the {len(points)} announced points")
    size = parse_size_note(next(content_lines(path, comments=True))[1])
    yield Record(points, name or None, size=size, frame="fractions")


def _parse_point(line: Line) -> list[float]:
    number, text = line
    cells = text.split()
    if not 7 <= len(cells) <= 10:
        raise ValueError(f"line {number}: expected a point in 7 to 10 columns, but got {shown(text)}")
    return [parse_number(cell, number) for cell in cells[2:4]]


def render(records: list[Record]) -> Iterator[str]:
    points, size, name = only_shape(records), records[0].size, records[0].name
    if size is None:
        raise ValueError("this format needs the image's size, and there is no image. Pass image_size=(width, height)")
    yield f"# {size_note(size)}\n{len(points)}\n"
    yield "# path, type, x, y, point, connects from, connects to\n"
    for index, (x, y) in enumerate((points / size).tolist()):  # type 4 is an open path
        yield f"0\t4\t{x!r}\t{y!r}\t{index}\t{max(index - 1, 0)}\t{min(index + 1, len(points) - 1)}\n"
    yield f"# host image\n{name or ''}\n"
