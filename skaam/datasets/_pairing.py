"""Join images and landmark files by name, never by position."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from .._faces import Face
from .._images import IMAGE_SUFFIXES, ImageError
from ..io._locate import choose, folded, is_file, named_path, stem_key
from ..io._read import blaming, find_image, to_face
from ..io._records import Record, Size
from ._listing import warn_about


class Item(NamedTuple):
    """A face, and the file that places it in the set: its image, or for a bare shape its landmark file."""

    path: Path
    face: Face


class Index:
    """Finds the file that a name means, wherever below `root` it lies."""

    def __init__(self, root: Path, paths: Iterable[Path], stem: Callable[[Path], str] = lambda path: path.name) -> None:
        self._root = root
        self._paths = dict.fromkeys(paths)
        self._beside: dict[tuple[Path, str], list[Path]] = defaultdict(list)
        self._below: dict[tuple[str | None, str], list[Path]] = defaultdict(list)
        self._folder_names: set[str] = set()
        for path in self._paths:
            key, folders = stem_key(stem(path)), self._folders(path)
            self._beside[path.parent, key].append(path)
            self._folder_names.update(folders)
            for folder in {None, *folders}:
                self._below[folder, key].append(path)

    def find(self, folder: Path, name: str) -> Path | None:
        """Find `name`, as a file in `folder` gives it."""
        path = named_path(folder, name)
        if path in self._paths:
            return path
        if path.suffix.lower() in IMAGE_SUFFIXES and is_file(path):
            return self._respelled(path)
        key = stem_key(path.name)
        candidates = self._beside.get((path.parent, key))
        if not candidates:
            # happy/01.pts may belong to images/happy/01.jpg, but never to sad/01.jpg.
            needed = self._folder_names.intersection(self._folders(path))
            fewest = min((self._below.get((part, key), []) for part in {None, *needed}), key=len)
            candidates = [other for other in fewest if needed.issubset(self._folders(other))]
        return choose(candidates, path.name)

    def _respelled(self, path: Path) -> Path:
        """Return an existing file as the index spells it, or as it is if it lies outside."""
        namesakes = self._below.get((None, stem_key(path.name)), [])
        return next((other for other in namesakes if is_file(other) and other.samefile(path)), path)

    def _folders(self, path: Path) -> list[str]:
        root = self._root.parts
        return [folded(part) for part in path.parts[len(root) if path.parts[: len(root)] == root else 0 : -1]]


def pair(
    root: Path, images: Sequence[Path], files: dict[Path, list[Record]], image_size: Size | None = None
) -> list[Item]:
    """Give each image its shapes. An image with none becomes `Face(image)`; with no images, the shapes stand alone."""
    if not files:
        return [Item(image, Face(image)) for image in images]
    index = Index(root, images)
    claims: dict[Path, dict[Path, list[Record]]] = {image: {} for image in images}
    orphans = []
    for file, records in files.items():
        find = partial(index.find, file.parent)
        for record in records:
            with blaming(file, record.place):
                image = find_image(file, record, find)
            if image is None:
                orphans.append((file, record))
            else:
                claims.setdefault(image, {}).setdefault(file, []).append(record)
    if not claims:
        return [_bare(file, record, image_size) for file, record in orphans]
    names = [f"{record.name} in {file}" if record.name else file for file, record in orphans]
    warn_about(names, "Left out landmarks whose image was not found")
    unreadable: list[Path] = []
    items = []
    for image, claimants in claims.items():
        try:
            faces = _faces_on(image, claimants)
        except ImageError:  # it costs only itself, and whoever decodes it will give the cause
            unreadable.append(image)
            faces = [Face(image)]
        items += [Item(image, face) for face in faces]
    warn_about(unreadable, "Loaded without their landmarks, which need the size of an image that cannot be read")
    return items


def _bare(file: Path, record: Record, image_size: Size | None) -> Item:
    with blaming(file, record.place):
        image = named_path(file.parent, record.name) if record.name else None
        return Item(image or file, to_face(record, image, image_size))


def _faces_on(image: Path, claimants: dict[Path, list[Record]]) -> list[Face]:
    """Convert an image's records. Several files may describe it only if they agree, or all but one lack points."""
    chosen, source = [Face(image)], None
    for file, records in claimants.items():
        faces = []
        for record in records:
            with blaming(file, record.place):
                faces.append(to_face(record, image, None))
        if source is None:
            chosen, source = faces, file if any(face.landmarks is not None for face in faces) else None
        elif any(face.landmarks is not None for face in faces) and not _agree(faces, chosen):
            raise ValueError(
                f"{os.fspath(image)} has different landmarks in {source} and in {file}. Remove one, or choose "
                f"with load_folder's `landmarks`, such as landmarks='*{source.suffix}'."
            )
    return chosen


def _agree(first: list[Face], second: list[Face]) -> bool:
    shapes = [[np.empty((0, 2)) if f.landmarks is None else f.landmarks for f in faces] for faces in (first, second)]
    return len(first) == len(second) and all(
        a.shape == b.shape and np.allclose(a, b, rtol=0, atol=0.01, equal_nan=True)
        for a, b in zip(*shapes, strict=True)
    )
