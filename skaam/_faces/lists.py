"""Checks on what a user passes as a list of faces."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
from PIL import Image

from .._images import IMAGE_TYPES
from .records import Face, FaceLike, FittedFace, copy_of, has_no_points, name_of

_T = TypeVar("_T")


def _is_one_image(X: Any) -> bool:
    """Say whether an array could be one image. Three or four grey images in a stack look like one's channels."""
    if not isinstance(X, np.ndarray) or X.dtype.kind not in "buif":
        return False
    return X.ndim < 3 or (X.ndim == 3 and (X.shape[2] in (1, 3, 4) or len(X) in (3, 4)))


def as_list(X: Any) -> list[Any]:
    """Check that `X` holds several things, and list them."""
    one_image = _is_one_image(X)
    if one_image or isinstance(X, (str, bytes, Mapping)) or not isinstance(X, Iterable):
        advice = "Pass its `data`." if isinstance(X, Mapping) else "Put a single face in a list: [face]."
        if one_image and X.ndim == 3:
            advice += f" If this array of shape {X.shape} is a stack of grey images, pass list(stack)."
        raise TypeError(f"Expected a list of faces, but got one {type(X).__name__}. {advice}")
    if hasattr(X, "columns"):
        raise TypeError("Expected a list of faces, but got a table. Pass the column that holds them.")
    holds_its_items = isinstance(X, (list, tuple)) or hasattr(X, "dtype")
    return list(X if holds_its_items else detached(X))


def as_faces(X: Iterable[FaceLike]) -> list[Face]:
    """Check a fitter's input. A bare image becomes `Face(image)`."""
    faces = as_list(X)
    animations = [id(item) for item in faces if getattr(item, "is_animated", False)]
    if len(set(animations)) < len(animations):
        raise ValueError(
            "The list holds one animated Pillow image several times, so every item shows the same frame. "
            "Pass the ImageSequence.Iterator itself, or a copy of each frame."
        )
    for index, item in enumerate(faces):
        if isinstance(item, IMAGE_TYPES):
            faces[index] = Face(item)
        elif not isinstance(item, Face):
            raise TypeError(
                f"Face {index} is a {type(item).__name__}; expected a Face, a path, an array or a Pillow image."
            )
    return faces


def as_fitted_faces(X: Iterable[FittedFace], step: str) -> list[FittedFace]:
    """Check the input of the feature step called `step`. It never reads annotations, nor a face that was not found."""
    faces = as_list(X)
    for index, face in enumerate(faces):
        if not isinstance(face, FittedFace):
            raise TypeError(
                f"{step} takes FittedFace, but face {index} is a {type(face).__name__}. Put a fitter first, "
                "such as ASMFitter(), or GivenLandmarks() to use the annotations."
            )
        if has_no_points(face):
            raise ValueError(
                f"{name_of(face, index)} has no points, as {face.failure or 'no face was found'}. "
                f"Set such faces aside before {step}."
            )
    return faces


def detached(items: Iterable[_T]) -> Iterator[_T]:
    """Give each image, bare or in a record, its own pixels, since an iterator may fill one buffer again and again."""
    previous: Any = None
    for item in items:
        image = item.image if isinstance(item, (Face, FittedFace)) else item
        if not isinstance(image, (np.ndarray, Image.Image)):
            yield item
            continue
        # Several faces in one photo share its copy.
        is_repeated = item is not image and _are_equal_arrays(image, previous)
        previous = previous if is_repeated else copy_of(image)
        yield replace(item, image=previous) if isinstance(item, (Face, FittedFace)) else previous


def _are_equal_arrays(one: Any, other: Any) -> bool:
    are_arrays = isinstance(one, np.ndarray) and isinstance(other, np.ndarray)
    return are_arrays and one.dtype == other.dtype and np.array_equal(one, other)
