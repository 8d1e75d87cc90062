"""Find the image that a landmark file means."""

import os
import unicodedata
from collections import defaultdict
from pathlib import Path, PureWindowsPath

from .._images import IMAGE_SUFFIXES


def folded(name: str) -> str:
    """Ignore case and the composition of accents, as Windows and macOS do."""
    return unicodedata.normalize("NFC", name).casefold()


def stem_key(name: str) -> str:
    """Return a file name's folded stem. Only an image's suffix counts as one, so `wing.01` stays whole."""
    stem, dot, suffix = name.rpartition(".")
    return folded(stem if stem and f"{dot}{suffix.lower()}" in IMAGE_SUFFIXES else name)


def is_file(path: Path) -> bool:
    """Unlike `Path.is_file`, answer no for a name that is too long or otherwise impossible."""
    return os.path.isfile(path)  # noqa: PTH113


def named_path(folder: Path, name: str) -> Path:
    """Return the path that `name` spells in a file in `folder`, which may have been written on Windows."""
    path = folder / name
    if "\\" in name and not is_file(path):
        path = folder / name.replace("\\", "/")
    return Path(os.path.realpath(path.parent), path.name) if ".." in PureWindowsPath(name).parts else path


def choose(candidates: list[Path], name: str) -> Path | None:
    """Pick the image called `name` among those with its stem."""
    if len(candidates) > 1:
        for spelling in (str, folded):
            same = [path for path in candidates if spelling(name) in (spelling(path.name), spelling(path.stem))]
            if len(same) == 1:
                return same[0]
        raise ValueError(f"{name} could be {candidates[0]} or {candidates[1]}. Rename or remove one")
    return candidates[0] if candidates else None


class Neighbours:
    """Finds images from the folder of a landmark file, and lists each folder once."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._listings: dict[Path, dict[str, list[Path]]] = {}

    def find(self, name: str) -> Path | None:
        path = named_path(self._folder, name)
        if path.suffix.lower() in IMAGE_SUFFIXES and is_file(path):
            return path
        found = self._by_stem(path.parent, path.name)
        if found is None and PureWindowsPath(name).anchor:  # a full path from another machine
            found = self._by_stem(self._folder, path.name)
        return found

    def _by_stem(self, folder: Path, name: str) -> Path | None:
        if folder not in self._listings:
            self._listings[folder] = defaultdict(list)
            for entry in os.listdir(folder) if os.path.isdir(folder) else []:  # noqa: PTH112, PTH208 (speed)
                if entry[entry.rfind(".") :].lower() in IMAGE_SUFFIXES:
                    self._listings[folder][stem_key(entry)].append(Path(entry))
        return choose(sorted(folder / entry for entry in self._listings[folder].get(stem_key(name), [])), name)
