"""Turn the names of files and folders into a stream of photos and videos, without listing them all first."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from .._files import check_output
from .._images import IMAGE_SUFFIXES
from ..datasets._listing import UNREADABLE_IMAGES, walk

VIDEO_SUFFIXES = frozenset({".avi", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".webm", ".wmv"})
DRAWING_ENDING = ".skaam.jpg"

# A photo that Pillow may not read still gets a row, which says so.
_SUFFIXES = IMAGE_SUFFIXES | VIDEO_SUFFIXES | UNREADABLE_IMAGES
_SORTED_AT_ONCE = 10_000


@dataclass(frozen=True)
class Input:
    name: str  # as the user would write it
    path: Path  # absolute, for workers in other folders
    drawing: Path | None = None  # without its ending
    error: str | None = None

    @property
    def is_video(self) -> bool:
        return self.path.suffix.lower() in VIDEO_SUFFIXES

    def drawing_path(self, frame: int | None = None) -> Path:
        return Path(f"{self.drawing}{'' if frame is None else f'.{frame:06}'}{DRAWING_ENDING}")


def check_table_path(path: Path, names: Sequence[str | Path]) -> None:
    """Refuse to write over a named input, or through a link over a photo or video that a folder may hold."""
    is_media = Path(os.path.realpath(path)).suffix.lower() in _SUFFIXES
    check_output(path, [path] if is_media else names)


def list_inputs(names: Sequence[str], draw: Path | None = None) -> Iterator[Input]:
    """Check the names at once, and then yield the files. Drawings keep the inputs' folders, so that none collide."""
    paths = [Path(os.path.abspath(name)) for name in names]  # noqa: PTH100 (a link must keep its own name)
    if not any(map(os.path.exists, paths)):
        raise ValueError(f"{names[0]} does not exist" + ("." if len(names) == 1 else ", nor does any other input."))
    for path in paths if draw else ():
        if os.path.realpath(path).endswith(DRAWING_ENDING):
            raise ValueError(f"{path} is named like a drawing, and a new one could overwrite it. Leave it out.")
    root = os.path.commonpath([path if os.path.isdir(path) else path.parent for path in paths]) if draw else ""  # noqa: PTH112

    def stream() -> Iterator[Input]:
        for name in names:
            for file, error in _files_of(name):
                path = Path(os.path.abspath(file))  # noqa: PTH100
                yield Input(file, path, draw and draw / path.relative_to(root), error)

    return stream()


def _files_of(name: str) -> Iterator[tuple[str, str | None]]:
    if not os.path.isdir(name):  # noqa: PTH112 (never raises)
        yield name, None
        return
    files = _media_in(name)
    yield next(files, (name, "it holds no photo or video"))
    yield from files


def _media_in(folder: str) -> Iterator[tuple[str, str | None]]:
    for path, error in walk(folder, sorted_at_once=_SORTED_AT_ONCE):
        if error:
            yield path, f"the folder cannot be read ({error.strerror})"
        elif Path(path).suffix.lower() in _SUFFIXES and not path.lower().endswith(DRAWING_ENDING):
            yield path, None if os.path.isfile(path) else "it is not a regular file"  # noqa: PTH113
