"""COCO keypoints: a list of images, and a list of annotations with x, y and visibility."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np

from .._faces import Box
from ._json import field, numbers
from ._records import OtherContentError, Points, Record, box_around, check_point_count, scale_or_none, size_or_none
from ._text import shown

_TOP = "the top level"


def parse(document: Any) -> Iterator[Record]:
    if not isinstance(document, dict) or not {"images", "annotations"} <= document.keys():
        raise OtherContentError("expected COCO keypoints, with 'images' and 'annotations', or LabelMe's 'shapes'")
    images = _by_id(field(document, "images", list, _TOP), "image")
    categories = _by_id(field(document, "categories", list, _TOP, []), "category")
    for index, annotation in enumerate(field(document, "annotations", list, _TOP)):
        place = f"annotation {index}"
        keypoints = field(annotation, "keypoints", list, place, [])
        if annotation.get("iscrowd") in (1, "1"):
            continue
        image = images.get(str(annotation.get("image_id")))
        if image is None:
            raise ValueError(f"{place}: no image has its image_id, {shown(annotation.get('image_id'))}")
        category = categories.get(str(annotation.get("category_id")), {})
        yield Record(
            _parse_points(keypoints, len(field(category, "keypoints", list, place, [])), place),
            field(image, "file_name", str, place, "") or None,
            _parse_box(annotation, place),
            size=size_or_none(image.get("width"), image.get("height")),
            specimen=None if annotation.get("specimen") is None else str(annotation["specimen"]),
            scale=scale_or_none(annotation.get("pixel_length")),
            group=field(category, "name", str, place, ""),
            place=place,
        )


def _by_id(items: list[Any], kind: str) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for item in items:
        if not isinstance(item, dict) or found.setdefault(str(item.get("id")), item) != item:
            raise ValueError(f"expected each {kind} to have an id of its own, but got {shown(item)}")
    return found


def _parse_points(keypoints: list[Any], n_named: int, place: str) -> Points | None:
    check_point_count(len(keypoints) // 3, place)
    values = numbers(keypoints, place)
    if not values.size:
        return None
    if values.size % 3 or (n_named and values.size == 2 * n_named):
        raise ValueError(f"{place}: expected x, y and visibility for each keypoint, but got {values.size} numbers")
    rows = values.reshape(-1, 3)
    if ((rows[:, 2] < 0) | (rows[:, 2] > 3)).any():
        raise ValueError(f"{place}: every third number must be a visibility. skaam takes 2-D landmarks, not 3-D")
    return np.where(rows[:, 2:] > 0, rows[:, :2], np.nan)


def _parse_box(annotation: dict[str, Any], place: str) -> Box | None:
    box = numbers(field(annotation, "bbox", list, place, []), place)
    if not box.size or annotation.get("bbox_from_keypoints"):
        return None
    if box.shape != (4,):
        raise ValueError(f"{place}: expected a bbox of x, y, width and height, but got {shown(annotation['bbox'])}")
    x, y, width, height = box.tolist()
    return (x, y, x + width, y + height) if width and height else None


def render(records: list[Record]) -> Iterator[str]:
    images: dict[str | int, dict[str, Any]] = {}
    categories: dict[int, dict[str, Any]] = {}
    yield '{"annotations": ['
    for index, record in enumerate(records):
        size = dict(zip(("width", "height"), record.size or (), strict=False))
        image = images.setdefault(record.name or index, {"id": len(images) + 1, "file_name": record.name or "", **size})
        points = np.empty((0, 2)) if record.points is None else record.points
        if len(points) not in categories:
            names = [str(point) for point in range(len(points))]
            categories[len(points)] = {"id": len(categories) + 1, "name": f"{len(points)} points", "keypoints": names}
        known = ~np.isnan(points[:, 0])
        x0, y0, x1, y1 = record.box or box_around(points) or (0, 0, 0, 0)
        annotation = {
            "id": index + 1,
            "image_id": image["id"],
            "category_id": categories[len(points)]["id"],
            "keypoints": [n for x, y in points.tolist() for n in ((x, y, 2) if x == x else (0, 0, 0))],
            "num_keypoints": int(known.sum()),
            "bbox": [x0, y0, x1 - x0, y1 - y0],
            "bbox_from_keypoints": record.box is None,
            "area": (x1 - x0) * (y1 - y0),
            "iscrowd": 0,
        }
        extras = {"specimen": record.specimen, "pixel_length": record.scale}
        annotation |= {key: value for key, value in extras.items() if value is not None}
        yield f"{',' if index else ''}\n{json.dumps(annotation)}"
    yield f'\n],\n"images": {json.dumps([*images.values()])},\n"categories": {json.dumps([*categories.values()])}}}\n'
