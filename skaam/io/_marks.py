"""Put shapes together from the single marks that drawing tools save: named points, lists of points and boxes."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ._records import Points, Record, box_around, check_point_count, natural_order


class Mark(NamedTuple):
    label: str
    points: Points  # for a box, its corners
    owner: str = ""  # the tool's group, which tells the objects of an image apart
    is_box: bool = False


def shapes_among(marks: Sequence[Mark], image: Record) -> Iterator[Record]:
    """Yield an image's objects. A list of points is one; single points are one for each group."""
    groups = defaultdict(list)
    for mark in marks:
        check_point_count(len(mark.points), image.place)
        groups[mark.owner].append(mark)
    if not groups:
        yield image
    for group in groups.values():
        boxes = [box_around(mark.points) for mark in group if mark.is_box]
        lists = [mark for mark in group if not mark.is_box and len(mark.points) > 1]
        singles = [mark for mark in group if not mark.is_box and len(mark.points) == 1]
        if len({mark.label for mark in lists + singles}) == len(lists + singles) > 1 and _are_parts(lists, singles):
            singles, lists = (
                [Mark(f"{m.label} {i}", p[None]) for m in lists for i, p in enumerate(m.points)] + singles,
                [],
            )
        shapes = [image._replace(points=mark.points, group=mark.label) for mark in lists]
        if singles:
            shapes.append(_from_singles(singles, image))
        if len(shapes) == len(boxes) == 1:
            shapes = [shapes[0]._replace(box=boxes[0])]
        yield from shapes or [image._replace(box=box) for box in boxes]


def _are_parts(lists: list[Mark], singles: list[Mark]) -> bool:
    """Lists of different lengths, or in one named group, are parts of an object, such as its eyes and its mouth."""
    return bool(lists) and bool(singles or lists[0].owner or len({len(mark.points) for mark in lists}) > 1)


def _from_singles(marks: list[Mark], image: Record) -> Record:
    check_point_count(len(marks), image.place)
    counts = Counter(mark.label.strip().casefold() for mark in marks)
    if len(counts) == 1 < len(marks):  # one label for all, so the order is that of the clicks
        return image._replace(points=np.concatenate([mark.points for mark in marks]))
    ((label, count),) = counts.most_common(1)
    if count > 1:
        raise ValueError(f"{image.place}: {count} points are called {label!r}. Give each object's points a group ID")
    marks = sorted(marks, key=lambda mark: natural_order(mark.label.strip().casefold()))
    names = tuple(mark.label.strip().casefold() for mark in marks)
    return image._replace(points=np.concatenate([mark.points for mark in marks]), point_names=names)


def common_order(records: Iterable[Record]) -> tuple[str, ...]:
    """Return every name that the shapes give their points, in the order of a shape that has them all, if one has."""
    schemes = list(dict.fromkeys(record.point_names for record in records))
    names, longest = {name for scheme in schemes for name in scheme}, max(schemes, key=len, default=())
    check_point_count(len(names), "the points' names")
    return longest if len(longest) == len(names) else tuple(sorted(names, key=natural_order))


def in_order(record: Record, order: tuple[str, ...]) -> Record:
    """Put named points in `order`, with NaN for those that the shape lacks."""
    if record.point_names in ((), order):
        return record
    rows = {name: row for row, name in enumerate(order)}
    points = np.full((len(order), 2), np.nan)
    points[[rows[name] for name in record.point_names]] = record.points
    return record._replace(points=points, point_names=order)
