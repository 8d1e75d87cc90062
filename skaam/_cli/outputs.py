"""Never replace a user's work: only an empty file, or a result that nobody has edited since a command wrote it.

A landmark file that someone has corrected looks like any other, so the commands note a checksum of each result in
the user's cache folder. Where there is no such note, the file's content must show that it is an unedited result.
"""

import hashlib
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from platformdirs import user_cache_path


@contextmanager
def guarded(path: Path, force: bool, looks_unedited: Callable[[Path], bool]) -> Iterator[None]:
    """Refuse at once a `path` that holds a user's work. If the block then replaces the file, note the new one."""
    before = _identity(path)
    if not force and has_content(path):
        try:
            is_own = _note_of(path).read_bytes() == _checksum(path)
        except OSError:
            is_own = looks_unedited(path)
        if not is_own:
            raise ValueError(
                f"{path} exists, and is not an unedited result of skaam's, so work could be lost if it were "
                "overwritten. Choose another name, or add --force."
            )
    yield
    if has_content(path) and _identity(path) != before:
        with suppress(OSError):  # with no note, the next run goes by the content
            _note_of(path).parent.mkdir(parents=True, exist_ok=True)
            _note_of(path).write_bytes(_checksum(path))


def has_content(path: Path) -> bool:
    """Say whether `path` is a regular file that is not empty."""
    return path.is_file() and path.stat().st_size > 0


def _identity(path: Path) -> tuple[int, int] | None:
    return (path.stat().st_ino, path.stat().st_mtime_ns) if path.is_file() else None


def _note_of(path: Path) -> Path:
    return (
        user_cache_path("skaam", appauthor=False) / "results" / hashlib.sha256(os.fsencode(path.resolve())).hexdigest()
    )


def _checksum(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()
