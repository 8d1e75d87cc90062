"""LabelMe's `.json`: the labelled points and rectangles of one image."""

from collections.abc import Iterator
from typing import Any

from ._json import field, numbers
from ._marks import Mark, shapes_among
from ._records import OtherContentError, Record, size_or_none

_KINDS = ("point", "points", "rectangle")
_OTHER_KINDS = ("polygon", "line", "linestrip", "circle", "mask", "rotation", "oriented_rectangle")


def parse(document: dict[str, Any]) -> Iterator[Record]:
    top = "the top level"
    shapes = field(document, "shapes", list, top)
    marks = [mark for index, shape in enumerate(shapes) if (mark := _mark(shape, f"shape {index}"))]
    if shapes and not marks:
        raise OtherContentError("it holds LabelMe's polygons or lines, and no points")
    size = size_or_none(document.get("imageWidth"), document.get("imageHeight"))
    name = field(document, "imagePath", str, top, "") or None
    yield from shapes_among(marks, Record(None, name, size=size, by_stem=True, place="its shapes"))


def _mark(shape: Any, place: str) -> Mark | None:
    rows = field(shape, "points", list, place)
    kind = field(shape, "shape_type", str, place, "point" if len(rows) == 1 else "polygon").strip().lower()
    if kind in _OTHER_KINDS:
        return None
    if kind not in _KINDS:
        raise ValueError(f"{place}: LabelMe has no shape_type {kind!r}")
    points = numbers(rows, place)
    if points.shape[1:] != (2,):
        raise ValueError(f"{place}: expected points of (x, y)")
    owner = shape.get("group_id")
    return Mark(field(shape, "label", str, place, ""), points, "" if owner is None else str(owner), kind == "rectangle")
