"""dlib's XML: images that hold boxes that hold named parts.

dlib reads whole numbers only, and passes over attributes that it does not know. So the writer rounds, and adds
`exact` attributes, which the reader takes while they still round to the whole numbers beside them.
"""

import math
from array import array
from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from xml.parsers import expat
from xml.sax.saxutils import quoteattr

import numpy as np

from .._faces import Box
from ._records import (
    OtherContentError,
    Record,
    box_around,
    check_point_count,
    check_totals,
    natural_order,
    scale_or_none,
)
from ._text import parse_count, shown


class IsCvatError(Exception):
    """The root element is that of CVAT's XML."""


def parse(path: Path) -> Iterator[Record]:
    document = _Document()
    try:
        with path.open("rb") as file:
            document.parser.ParseFile(file)
    except expat.ExpatError as error:
        raise ValueError(f"line {error.lineno}: it is not valid XML ({expat.ErrorString(error.code)})") from error
    except LookupError as error:
        raise ValueError(f"it is not valid XML ({error})") from error
    # As in dlib, the parts are those that occur anywhere in the file, so a box may lack some.
    names = sorted(document.part_ids, key=natural_order)
    rank = np.argsort([document.part_ids[name] for name in names])
    check_totals(len(document.boxes), len(names) * sum(bool(ids) for _, ids, _ in document.boxes))
    for record, ids, coordinates in document.boxes:
        points = None
        if ids:
            points = np.full((len(names), 2), np.nan)
            points[rank[ids]] = np.reshape(coordinates, (-1, 2))
        yield record._replace(points=points)


class _Document:
    """Collects the boxes while expat reads, which needs far less memory than a tree."""

    def __init__(self) -> None:
        self.part_ids: dict[str, int] = {}
        self.boxes: list[tuple[Record, array[int], array[float]]] = []
        self._image: Record | None = None
        self._boxes_before_image = 0
        self._in_box = False
        self.parser = expat.ParserCreate()
        self.parser.StartElementHandler = self._start_root
        self.parser.EndElementHandler = self._end
        self.parser.EntityDeclHandler = self._refuse_entity

    @property
    def _place(self) -> str:
        return f"line {self.parser.CurrentLineNumber}"

    def _refuse_entity(self, *_: object) -> None:
        raise ValueError(f"{self._place}: it declares an XML entity, which dlib's format does not have")

    def _start_root(self, tag: str, _: dict[str, str]) -> None:
        if tag == "annotations":
            raise IsCvatError
        if tag != "dataset":
            raise OtherContentError(f"expected dlib's <dataset> or CVAT's <annotations>, but got {shown(tag)}")
        self.parser.StartElementHandler = self._start

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        if tag == "part" and self._in_box:
            _, ids, coordinates = self.boxes[-1]
            ids.append(self._part_id(attributes.get("name", "").strip()))
            coordinates.extend(self._numbers(attributes, "x", "y"))
        elif tag == "box" and self._image and attributes.get("ignore", "0") in ("0", "false"):
            self._start_box(self._image, attributes)
        elif tag == "image":
            size = None
            if "width" in attributes and "height" in attributes:
                width, height = map(round, self._numbers(attributes, "width", "height"))
                size = (width, height) if min(width, height) > 0 else None
            self._image = Record(None, _file_name(attributes), size=size, place=self._place)
            self._boxes_before_image = len(self.boxes)

    def _start_box(self, image: Record, attributes: dict[str, str]) -> None:
        left, top, width, height = self._numbers(attributes, "left", "top", "width", "height")
        box: Box | None = (left, top, left + width - 1, top + height - 1)
        if attributes.get("exact") == "none" or width in (0, 1) or height in (0, 1):
            box = None
        specimen, scale = attributes.get("specimen"), scale_or_none(attributes.get("pixel_length"))
        self._add(image._replace(box=box, specimen=specimen, scale=scale, place=self._place))
        self._in_box = True
        if "n_parts" in attributes:  # keeps the place of a point that is missing in every box
            count = parse_count((self.parser.CurrentLineNumber, attributes["n_parts"]))
            for index in range(count if count > len(self.part_ids) else 0):
                self._part_id(str(index))

    def _end(self, tag: str) -> None:
        if tag == "box" and self._in_box:
            self._in_box = False
            record, ids, _ = self.boxes[-1]
            if len(set(ids)) < len(ids):
                raise ValueError(f"{record.place}: two parts of this box have the same name")
        elif tag == "image" and self._image:
            if len(self.boxes) == self._boxes_before_image:
                self._add(self._image)
            self._image = None

    def _add(self, record: Record) -> None:
        self.boxes.append((record, array("i"), array("d")))
        check_totals(len(self.boxes), 0)

    def _part_id(self, name: str) -> int:
        name = name.lstrip("0")  # 7 and 07 are one part
        if name not in self.part_ids:
            check_point_count(len(self.part_ids) + 1, self._place)
            self.part_ids[name] = len(self.part_ids)
        return self.part_ids[name]

    def _numbers(self, attributes: dict[str, str], *names: str) -> list[float]:
        try:
            values = [float(attributes[name]) for name in names]
            exact = [float(word) for word in attributes.get("exact", "").split() if word != "none"]
            if not math.isfinite(sum(values)):
                raise ValueError("not finite")
            return exact if exact and [round(value) for value in exact] == values else values
        except (KeyError, ValueError, OverflowError) as error:
            raise ValueError(f"{self._place}: expected numbers as {', '.join(names)} in {shown(attributes)}") from error


def _file_name(attributes: dict[str, str]) -> str | None:
    name = attributes.get("file", "")
    with suppress(UnicodeError):  # dlib always declares ISO-8859-1, but writes a name's own bytes
        name = name.encode("latin-1").decode("utf-8")
    return name.strip() or None


def _part_names(count: int) -> list[str]:
    digits = max(2, len(str(count - 1)))  # dlib sorts the names as text
    return [str(index).zfill(digits) for index in range(count)]


def render(records: list[Record]) -> Iterator[str]:
    if len({len(record.points) for record in records if record.points is not None}) > 1:
        raise ValueError("the faces have different numbers of points, and this format holds one scheme")
    yield '<?xml version="1.0" encoding="UTF-8"?>\n<dataset>\n<images>\n'
    for _, run in groupby(enumerate(records), lambda item: item[1].name or item[0]):
        faces = [record for _, record in run]
        size = ' width="{}" height="{}"'.format(*faces[0].size) if faces[0].size else ""
        yield f"  <image file={quoteattr(faces[0].name or '')}{size}>\n"
        for face in faces:
            yield from _render_box(face, required=len(faces) > 1)
        yield "  </image>\n"
    yield "</images>\n</dataset>\n"


def _render_box(record: Record, required: bool) -> Iterator[str]:
    box = record.box or box_around(record.points)
    if box is None and not required:
        return
    x0, y0, x1, y1 = box or (0, 0, 0, 0)
    sides = (x0, y0, x1 - x0 + 1, y1 - y0 + 1)
    left, top, width, height = map(round, sides)
    exact = " ".join(map(repr, sides)) if record.box else "none"
    points = [] if record.points is None else record.points.tolist()
    n_parts = len(points) if np.isnan(points).any() else None
    extras = {"n_parts": n_parts, "specimen": record.specimen, "pixel_length": record.scale}
    more = "".join(f" {key}={quoteattr(str(value))}" for key, value in extras.items() if value is not None)
    yield f'    <box top="{top}" left="{left}" width="{width}" height="{height}" exact="{exact}"{more}>\n'
    for name, (x, y) in zip(_part_names(len(points)), points, strict=True):
        if not math.isnan(x):
            exact = "" if x.is_integer() and y.is_integer() else f' exact="{x:.15g} {y:.15g}"'
            yield f'      <part name="{name}" x="{round(x)}" y="{round(y)}"{exact}/>\n'
    yield "    </box>\n"
