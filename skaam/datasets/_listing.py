"""List a folder's files, without the litter of operating systems."""

import os
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path

from .._files import PathLike
from .._images import IMAGE_SUFFIXES
from ..io._records import natural_order

_LITTER = frozenset({"__macosx", "@eadir", "$recycle.bin", "system volume information"})
_UNREADABLE_IMAGES = frozenset(
    {".arw", ".avif", ".cr2", ".cr3", ".dng", ".heic", ".heif", ".jfif", ".jp2", ".jxl", ".nef"}
)


def list_images(folder: PathLike, *, recursive: bool = True) -> list[Path]:
    """List the images in a folder by their suffix, in any case, without opening them.

    Hidden files and folders (`.DS_Store`, `._*`), `__MACOSX`, `Thumbs.db` and notes are passed over. Images in
    a format that skaam does not list, such as HEIC, are named in a warning.

    Parameters
    ----------
    folder : path
        Where to look.
    recursive : bool, default=True
        Whether to look in the folders below it, too.

    Returns
    -------
    list of Path
        Sorted by name, with 10 after 9.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from skaam.datasets import list_images
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     for name in ["10.jpg", "9.PNG", "._9.PNG", "notes.txt"]:
    ...         pathlib.Path(folder, name).touch()
    ...     [path.name for path in list_images(folder)]
    ['9.PNG', '10.jpg']
    """
    files = list_files(folder, recursive=recursive)
    warn_of_other_images(files)
    return images_among(files)


def list_files(folder: PathLike, *, recursive: bool = True) -> list[Path]:
    return list(_walk(Path(folder), recursive, frozenset()))


def _walk(folder: Path, recursive: bool, above: frozenset[Path]) -> Iterator[Path]:
    real = folder.resolve()
    if real in above:  # a link that leads back up
        return
    with os.scandir(folder) as listing:
        entries = sorted(listing, key=lambda entry: natural_order(entry.name))
    for entry in entries:
        if entry.name.startswith((".", "~$")) or entry.name.lower() in _LITTER:
            continue
        if not entry.is_dir():
            yield folder / entry.name
        elif recursive:
            yield from _walk(folder / entry.name, recursive, above | {real})


def images_among(files: Sequence[Path]) -> list[Path]:
    return [path for path in files if path.suffix.lower() in IMAGE_SUFFIXES]


def warn_of_other_images(files: Sequence[Path]) -> None:
    others = [path for path in files if path.suffix.lower() in _UNREADABLE_IMAGES - IMAGE_SUFFIXES]
    warn_about(others, "Left out images in a format that skaam does not take (convert them to JPEG or PNG)")


def warn_about(items: Sequence[object], what: str) -> None:
    """Report in one warning everything that is not loaded as it stands."""
    if items:
        more = f" and {len(items) - 3:,} more" if len(items) > 3 else ""
        warnings.warn(f"{what}: {', '.join(map(str, items[:3]))}{more}.", stacklevel=3)
