"""Find the image that a landmark file means."""

import os
import unicodedata
from collections import defaultdict
from pathlib import Path

from .._images import IMAGE_SUFFIXES


def folded(name: str) -> str:
    """Ignore case and the composition of accents, as Windows and macOS do."""
    return unicodedata.normalize("NFC", name).casefold()


def stem_key(name: str) -> str:
    """Return a file name's folded stem. Only an image's suffix counts as one, so `wing.01` stays whole."""
    stem, dot, suffix = name.rpartition(".")
    return folded(stem if stem and f"{dot}{suffix.lower()}" in IMAGE_SUFFIXES else name)


def is_file(path: Path | str) -> bool:
    """Unlike `Path.is_file`, answer no for a name that is too long or otherwise impossible."""
    return os.path.isfile(path)  # noqa: PTH113


def named_path(folder: Path, name: str) -> Path:
    """Return the path that `name` spells in a file in `folder`, which may have been written on Windows."""
    path = folder / name
    if "\\" in name and not is_file(path):
        path = folder / name.replace("\\", "/")
    if "../" in name.replace("\\", "/"):
        return Path(os.path.normpath(Path(os.path.realpath(path.parent), path.name)))
    return path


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
    """Finds images from the folder of a landmark file, and lists each folder at most once."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._listings: dict[str, tuple[Path, dict[str, list[str]]]] = {}
        self._first_search = True

    def find(self, name: str) -> Path | None:
        if self._first_search or "\\" in name:
            self._first_search = False
            if found := self._probe(name):
                return choose(found, name)
        *route, file = name.replace("\\", "/").split("/")
        image = self._by_stem("/".join([*route, ""]), file)
        if image is None and route and (not route[0] or route[0].endswith(":")):  # a full path from another machine
            return self._by_stem("", file)
        return image

    def _probe(self, name: str) -> list[Path]:
        """Try the likely names, so that reading a folder's files one by one need not list it for each."""
        path = named_path(self._folder, name)
        if path.suffix.lower() in IMAGE_SUFFIXES:
            return [path] if is_file(path) else []
        spellings = [(f"{path}{suffix}", f"{path}{suffix.upper()}") for suffix in sorted(IMAGE_SUFFIXES)]
        return [Path(file) for pair in spellings if (file := next(filter(is_file, pair), None))]

    def _by_stem(self, route: str, name: str) -> Path | None:
        if route not in self._listings:
            folder = named_path(self._folder, route)
            stems: dict[str, list[str]] = defaultdict(list)
            for entry in os.listdir(folder) if os.path.isdir(folder) else []:  # noqa: PTH112, PTH208 (speed)
                if entry[entry.rfind(".") :].lower() in IMAGE_SUFFIXES:
                    stems[stem_key(entry)].append(entry)
            self._listings[route] = folder, stems
        folder, stems = self._listings[route]
        return choose([folder / entry for entry in sorted(stems.get(stem_key(name), []))], name)
