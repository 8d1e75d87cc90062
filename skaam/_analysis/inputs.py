"""Turn files, folders and images into a stream of photos and videos, without listing them all first."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from .._cache import PATH_TYPES
from .._faces import Face, as_list, detached
from .._files import check_output
from .._images import IMAGE_SUFFIXES, IMAGE_TYPES
from .._video import VIDEO_SUFFIXES, is_video
from ..datasets._listing import DRAWING_ENDING, UNREADABLE_IMAGES, walk

DRAWN_PHOTO, DRAWN_VIDEO = DRAWING_ENDINGS = DRAWING_ENDING, ".skaam.mp4"

# A photo that Pillow may not read still gets a row, which says so.
_SUFFIXES = IMAGE_SUFFIXES | VIDEO_SUFFIXES | UNREADABLE_IMAGES
_SORTED_AT_ONCE = 10_000


@dataclass(frozen=True)
class Input:
    """One file, or one image in memory."""

    name: str | int  # as the user would write it, or the place among the sources
    path: Path | None  # absolute, for workers in other folders
    faces: tuple[Face, ...]  # of this image; one with no box stands for all that can be found
    error: str | None = None


def absolute(name: str | os.PathLike[str], folder: str = "") -> Path:
    """Make a path absolute without following links, which must keep their own names."""
    return Path(os.path.abspath(os.path.join(folder, name)))  # noqa: PTH100, PTH118


def check_table_path(path: Path, names: Sequence[str | Path]) -> None:
    """Refuse to write over a named input, or through a link over a photo or video that a folder may hold."""
    is_media = Path(os.path.realpath(path)).suffix.lower() in _SUFFIXES
    check_output(path, [path] if is_media else names)


def list_inputs(sources: Any) -> Iterator[Input]:
    """Check what can be checked at once, and then yield the inputs."""
    if isinstance(sources, np.ndarray) and (sources.ndim > 3 or sources.dtype.kind not in "buif"):
        sources = list(sources)
    elif isinstance(sources, (Face, *IMAGE_TYPES)):
        sources = [sources]
    elif isinstance(sources, (Mapping, bytes)) or not isinstance(sources, Iterable) or hasattr(sources, "columns"):
        as_list(sources)  # which says what to pass instead
    if not isinstance(sources, (list, tuple)):
        return _inputs(detached(sources), str(Path.cwd()))
    if sources and all(isinstance(name, PATH_TYPES) and not os.path.exists(name) for name in sources):  # noqa: PTH110
        raise ValueError(f"{sources[0]} does not exist" + ("." if len(sources) == 1 else ", nor does any other input."))
    return _inputs(sources, str(Path.cwd()))


def in_boxes(names: Sequence[str], boxed: Sequence[Face], file: Path) -> Iterator[Input]:
    """Give each photo the boxes that a `file` has for it. With no `names`, take all the photos that it names."""
    boxes = defaultdict(list)
    for face in boxed:
        if not isinstance(face.image, PATH_TYPES):
            raise ValueError(f"{file} has a box with no image's name.")
        boxes[os.path.realpath(face.image)].append(face)

    def with_boxes(source: Input) -> Input:
        faces = tuple(replace(face, image=source.path) for face in boxes.get(os.path.realpath(source.path or ""), ()))
        return replace(source, faces=faces, error=source.error or (None if faces else f"{file} has no box for it"))

    return map(with_boxes, list_inputs(list(names) or [faces[0].image for faces in boxes.values()]))


def without_videos(inputs: Iterable[Input], why: str) -> Iterator[Input]:
    """Give each video the error `why`."""
    return (replace(each, error=each.error or why) if is_video(each.path or "") else each for each in inputs)


def _inputs(sources: Iterable[Any], folder: str) -> Iterator[Input]:
    """Boxes in a row in one file share its decoding, and their faces are numbered together."""
    for _, group in groupby(enumerate(sources), _photo_of):
        places, items = zip(*group, strict=True)
        if not isinstance(items[0], (Face, *IMAGE_TYPES)):
            raise TypeError(
                f"Source {places[0]} is a {type(items[0]).__name__}; "
                "expected a path, an array, a Pillow image or a Face."
            )
        faces = tuple(item if isinstance(item, Face) else Face(item) for item in items)
        if not isinstance(faces[0].image, PATH_TYPES):
            yield Input(places[0], None, faces)
            continue
        for name, error in _files_of(os.fspath(faces[0].image), folder):
            path = absolute(name, folder)
            yield Input(name, path, tuple(replace(face, image=path) for face in faces), error)


def _photo_of(entry: tuple[int, Any]) -> int | str:
    place, item = entry
    return (
        os.fspath(item.image) if isinstance(item, Face) and item.box and isinstance(item.image, PATH_TYPES) else place
    )


def _files_of(name: str, folder: str) -> Iterator[tuple[str, str | None]]:
    top = os.path.join(folder, name)  # noqa: PTH118 (the names below it keep the user's spelling)
    if not name or not os.path.isdir(top):  # noqa: PTH112 (never raises)
        yield name, None
        return
    files = ((name + path.removeprefix(top), error) for path, error in _media_in(top))
    yield next(files, (name, "it holds no photo or video"))
    yield from files


def _media_in(folder: str) -> Iterator[tuple[str, str | None]]:
    for path, error in walk(folder, sorted_at_once=_SORTED_AT_ONCE):
        if error:
            yield path, f"the folder cannot be read ({error.strerror})"
        elif Path(path).suffix.lower() in _SUFFIXES and not path.lower().endswith(DRAWING_ENDINGS):
            yield path, None if os.path.isfile(path) else "it is not a regular file"  # noqa: PTH113
