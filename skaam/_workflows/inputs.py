"""Turn the names of files and folders into a stream of photos and videos, without listing them all first."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from .._files import check_output
from .._images import IMAGE_SUFFIXES
from ..datasets._listing import _LITTER, _UNREADABLE_IMAGES
from ..io._records import natural_order

VIDEO_SUFFIXES = frozenset({".avi", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".webm", ".wmv"})
DRAWING_ENDING = ".skaam.jpg"

# A photo that Pillow may not read still gets a row, which says so.
_SUFFIXES = IMAGE_SUFFIXES | VIDEO_SUFFIXES | _UNREADABLE_IMAGES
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
    files = _walk(name, frozenset())
    yield next(files, (name, "it holds no photo or video"))
    yield from files


def _walk(folder: str, above: frozenset[str]) -> Iterator[tuple[str, str | None]]:
    real = os.path.realpath(folder)
    if real in above:  # a link that leads back up
        return
    try:
        with os.scandir(folder) as listing:
            while entries := sorted(islice(listing, _SORTED_AT_ONCE), key=lambda entry: natural_order(entry.name)):
                for entry in entries:
                    name = entry.name.lower()
                    if name.startswith((".", "~$")) or name in _LITTER or name.endswith(DRAWING_ENDING):
                        continue
                    if os.path.isdir(entry):  # noqa: PTH112
                        yield from _walk(entry.path, above | {real})
                    elif Path(name).suffix in _SUFFIXES:
                        yield entry.path, None if os.path.isfile(entry) else "it is not a regular file"  # noqa: PTH113
    except OSError as error:
        yield folder, f"the folder cannot be read ({error.strerror})"
