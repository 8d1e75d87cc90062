"""CVAT's XML for images: points, skeletons and boxes."""

from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError, iterparse

import numpy as np

from ._marks import Mark, shapes_among
from ._records import OtherContentError, Points, Record, size_or_none
from ._text import shown


def parse(path: Path) -> Iterator[Record]:
    any_marks = False
    try:
        with path.open("rb") as file:
            for _, element in iterparse(file):
                if element.tag == "track":
                    raise OtherContentError("it holds CVAT's tracks. Export it as 'CVAT for images'")
                if element.tag == "image":
                    marks = list(_marks(element))
                    any_marks |= bool(marks)
                    yield from shapes_among(marks, _image(element))
                    element.clear()
    except ParseError as error:
        raise ValueError(f"it is not valid XML ({error})") from error
    if not any_marks:
        raise OtherContentError("expected CVAT's images with points, skeletons or boxes")


def _image(element: Element) -> Record:
    sides = [element.get(side, "") for side in ("width", "height")]
    size = size_or_none(*map(int, sides)) if all(map(str.isdecimal, sides)) else None
    return Record(None, element.get("name"), size=size, place=f"image {shown(element.get('name'))}")


def _marks(image: Element) -> Iterator[Mark]:
    for index, element in enumerate(image):
        label, owner = element.get("label", ""), element.get("group_id", "")
        if element.tag == "points":
            yield Mark(label, _points(element, element.get("points", "")), owner)
        elif element.tag == "skeleton":
            for point in element.iter("points"):
                yield Mark(
                    point.get("label", ""), _points(point, point.get("points", "")), owner or f"skeleton {index}"
                )
        elif element.tag == "box":
            corners = "{},{};{},{}".format(*map(element.get, ("xtl", "ytl", "xbr", "ybr")))
            yield Mark(label, _points(element, corners), owner, is_box=True)


def _points(element: Element, text: str) -> Points:
    try:
        points = np.array([(float(x), float(y)) for pair in text.split(";") for x, y in [pair.split(",")]])
    except ValueError as error:
        raise ValueError(f"expected points such as 1,2;3,4 in {shown(element.attrib)}") from error
    return np.full_like(points, np.nan) if element.get("outside") == "1" else points
