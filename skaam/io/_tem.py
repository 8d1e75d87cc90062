"""Psychomorph's and WebMorph's `.tem`: a count, the points, and then outlines."""

from collections.abc import Iterator
from pathlib import Path

from ._records import Record, only_shape
from ._text import content_lines, format_points, parse_count, parse_points, take


def parse(path: Path) -> Iterator[Record]:
    lines = content_lines(path)
    first = next(lines, (1, ""))
    points = parse_points(take(lines, parse_count(first), first[0]))
    number, n_outlines = next(lines, (0, "0"))
    if not n_outlines.isdigit():
        raise ValueError(f"line {number}: expected the number of outlines after the {len(points)} announced points")
    yield Record(points)


def render(records: list[Record]) -> Iterator[str]:
    points = only_shape(records)
    yield f"{len(points)}\n" + format_points(points, "\t") + "0\n"
