"""CK+'s `*_landmarks.txt`: lines of x and y, and nothing else."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from .._faces import MAX_POINTS
from ._records import Record
from ._text import content_lines, parse_points

STEM_ENDING = "_landmarks"


def parse(path: Path) -> Iterator[Record]:
    lines = list(islice(content_lines(path), MAX_POINTS + 1))
    if len(lines) > MAX_POINTS:
        raise ValueError(f"it has more than {MAX_POINTS:,} points, which is skaam's limit")
    if not lines:
        raise ValueError("it is empty")
    yield Record(parse_points(lines))
