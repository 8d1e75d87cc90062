"""Following one person through frames as they come. All state lives in the iterator."""

import os
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from .._core.jit import Grey
from .._faces import Box, Face, FittedFace, as_faces, detached, name_of
from .._images import IMAGE_TYPES, ImageError, load_grey
from .._video import read_video
from .crowd import SMALLEST_FACE, Crowd, Follow
from .locator import Failure, Locator

OUT_OF_VIEW = Failure("no face was in view")

_SOMEONE_ELSE = Failure("only another person was in view")
_BYSTANDERS_EVERY = 16  # frames
_FULL_SEARCH_EVERY = 5  # frames; in between, the search skips faces of less than half the lost one's size


def track(locator: Locator, frames: Any, on_failure: str) -> Iterator[FittedFace]:
    """Start each frame from the last, and search afresh while the person is lost."""
    if isinstance(frames, (str, os.PathLike)):
        return _tracked(locator, ((Face(frame.rgb()), frame.grey()) for frame in read_video(frames)))
    if isinstance(frames, (np.ndarray, dict)) or not isinstance(frames, Iterable):
        frames = as_faces(frames)  # which refuses a single image, whose rows would pass for frames
    return _tracked(locator, _decoded(frames if isinstance(frames, (list, tuple)) else detached(frames), on_failure))


def _decoded(frames: Iterable[Any], on_failure: str) -> Iterator[tuple[Face, Grey | Failure]]:
    for index, frame in enumerate(frames):
        if not isinstance(frame, (Face, *IMAGE_TYPES)):
            raise TypeError(
                f"Frame {index} is a {type(frame).__name__}; expected an array, a path, an image or a Face."
            )
        face = frame if isinstance(frame, Face) else Face(frame)
        try:
            yield face, load_grey(face.image)
        except ImageError as error:
            if on_failure != "nan":
                raise ValueError(f"{name_of(face, index)}: {error}. on_failure='nan' gives it NaN points.") from error
            yield face, Failure(str(error))


def _tracked(locator: Locator, frames: Iterable[tuple[Face, Grey | Failure]]) -> Iterator[FittedFace]:
    crowd = Crowd(locator)
    for index, (face, image) in enumerate(frames):
        if isinstance(image, Failure):
            yield locator.report(face, image)
            continue
        crowd.advance(image, index)
        if follow := crowd.keep_to_focus() or _find(locator, crowd, image, face.box, index):
            if crowd.needs_bystanders and index % _BYSTANDERS_EVERY == 0:
                crowd.search(image, index)
            yield locator.report(face, follow.track.fit, follow.track.points)
        else:
            yield locator.report(face, _SOMEONE_ELSE if crowd.follows else OUT_OF_VIEW)


def _find(locator: Locator, crowd: Crowd, image: Grey, box: Box | None, index: int) -> Follow | None:
    """Look for the person who is followed. A box, or the first face that comes, says who that is."""
    if crowd.focus and box is None:
        half = abs(crowd.focus.last_pose[0]) / 2
        crowd.search(image, index, half if index % _FULL_SEARCH_EVERY else min(half, SMALLEST_FACE))
    elif fit := locator.recover(image, box, index):
        crowd.focus = crowd.admit(fit, index).person
        crowd.focus.is_settled = True
    return crowd.keep_to_focus()
