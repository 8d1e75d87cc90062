"""iBUG's `.pts`: one shape between braces, 1-based."""

import re
from collections.abc import Iterator
from pathlib import Path

from ._records import Record, only_shape
from ._text import content_lines, format_points, parse_count, parse_points, shown, take


def parse(path: Path) -> Iterator[Record]:
    lines = content_lines(path)
    count = None
    for number, text in lines:
        if header := re.fullmatch(r"n_points\s*:([^{]*+)(\{?)", text, re.IGNORECASE):
            count, promise = parse_count((number, header[1].strip())), number
        if text == "{" or (header and header[2]):
            break
    if count is None:
        raise ValueError("expected a line such as 'n_points: 68', and then the points between { and }")
    points = parse_points(take(lines, count, promise))
    if next(lines, (0, ""))[1] != "}":
        raise ValueError(f"line {promise}: it announces {count} points, but no closing brace follows that many")
    for number, text in lines:
        raise ValueError(f"line {number}: expected nothing after the closing brace, but got {shown(text)}")
    yield Record(points - 1)


def render(records: list[Record]) -> Iterator[str]:
    points = only_shape(records)
    yield f"version: 1\nn_points: {len(points)}\n{{\n{format_points(points + 1)}}}\n"
