"""List a folder's files, without the litter of operating systems."""

import os
import re
import warnings
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from .._files import PathLike
from .._images import IMAGE_SUFFIXES
from ..io._records import natural_order

_LITTER = frozenset({"__macosx", "@eadir", "$recycle.bin", "system volume information"})
UNREADABLE_IMAGES = frozenset(
    {".arw", ".cr2", ".cr3", ".dcm", ".dng", ".heic", ".heif", ".jxl", ".nef", ".orf", ".raf"}
)
DRAWING_ENDING = ".skaam.jpg"
_HEAD_BYTES = 65_536
# What `evaluate --predictions` and `shapes` write names a set's images, but holds neither its labels nor its points.
_DERIVED_TABLE = re.compile(r".*(?:model\W+face\W+subject\W+fold|missing_points\W+centroid_size\W+procrustes_distance)")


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

    See Also
    --------
    load_folder : Load the images with their landmarks and labels.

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
    paths = []
    for path, error in walk(os.fspath(folder), recursive):
        if error:
            raise error
        if not (path.lower().endswith(".csv") and _DERIVED_TABLE.match(head_of(Path(path)))):
            paths.append(Path(path))
    return paths


def walk(
    folder: str, recursive: bool = True, sorted_at_once: int | None = None, above: frozenset[str] = frozenset()
) -> Iterator[tuple[str, OSError | None]]:
    """Yield each file, and each unreadable folder with its error. `sorted_at_once` bounds the names in memory."""
    real = os.path.realpath(folder)
    if real in above:  # a link that leads back up
        return
    try:
        with os.scandir(folder) as listing:
            while entries := sorted(islice(listing, sorted_at_once), key=lambda entry: natural_order(entry.name)):
                for entry in entries:
                    if entry.name.startswith((".", "~$")) or entry.name.lower() in _LITTER:
                        continue
                    # Only a link costs a system call. `isdir` never raises, as `is_dir` does for a circle of links.
                    if not (os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()):  # noqa: PTH112
                        yield entry.path, None
                    elif recursive:
                        yield from walk(entry.path, recursive, sorted_at_once, above | {real})
    except OSError as error:
        yield folder, error


def images_among(files: Sequence[Path]) -> list[Path]:
    """Pick the images, without those on which `skaam predict` has drawn."""
    return [path for path in files if path.suffix.lower() in IMAGE_SUFFIXES and not path.name.endswith(DRAWING_ENDING)]


def inside_or_as_given(root: Path, path: PathLike) -> Path:
    return root / path if (root / path).exists() else Path(path)


def head_of(file: Path) -> str:
    """Return the start of any file, in which to look for ASCII words."""
    if not file.is_file():
        return ""
    with file.open("rb") as stream:
        return stream.read(_HEAD_BYTES).replace(b"\0", b"").decode("latin-1")


def warn_of_other_images(files: Sequence[Path]) -> None:
    others = [path for path in files if path.suffix.lower() in UNREADABLE_IMAGES]
    warn_about(others, "Left out images in a format that skaam does not take (convert them to JPEG or PNG)")


def warn_about(items: Sequence[object], what: str) -> None:
    """Report in one warning everything that is not loaded as it stands."""
    if items:
        more = f" and {len(items) - 3:,} more" if len(items) > 3 else ""
        warnings.warn(f"{what}: {', '.join(map(str, items[:3]))}{more}.", stacklevel=3)
