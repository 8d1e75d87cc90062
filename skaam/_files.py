"""Write files safely: whole or not at all, never over an input, and with no formula in a CSV cell."""

import csv
import errno
import os
import re
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from io import StringIO
from pathlib import Path
from typing import IO, Any, Literal, TypeAlias

PathLike: TypeAlias = str | os.PathLike[str]

# Leading apostrophes count, so that a text which only looks guarded also reads back the same.
_FORMULA = re.compile(r"'*[\s=+\-@＝＋－＠]")
_UNWRITABLE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff]")  # a terminal would obey it, or UTF-8 cannot hold it


def check_output(path: PathLike, inputs: Iterable[PathLike] = ()) -> None:
    """Refuse a `path` that cannot be written or is one of `inputs`. Call it before long work, to fail early."""
    target = Path(os.path.realpath(path))
    if target.is_dir():
        raise IsADirectoryError(errno.EISDIR, "Expected a file name, but this is a folder", os.fspath(path))
    if not target.parent.is_dir():
        raise FileNotFoundError(errno.ENOENT, "The folder for this file does not exist", os.fspath(path))
    if not os.access(path if Path(path).exists() else target.parent, os.W_OK):
        raise PermissionError(errno.EACCES, "No permission to write", os.fspath(path))
    if target.is_file() and any(Path(other).exists() and target.samefile(other) for other in inputs):
        raise ValueError(f"{os.fspath(path)} is one of the inputs, and would be overwritten. Choose another name.")


@contextmanager
def whole_file(path: PathLike, mode: Literal["w", "wb"] = "w", *, inputs: Iterable[PathLike] = ()) -> Iterator[IO[Any]]:
    """Open a file that takes the place of `path` only once the block has ended well.

    Text is UTF-8, with line ends as written. An earlier file's permissions are kept, and a link is followed.
    """
    check_output(path, inputs)
    text: dict[str, Any] = {"encoding": "utf-8", "newline": ""} if mode == "w" else {}
    if Path(path).exists() and not Path(path).is_file():  # a pipe or a device must not be replaced
        with Path(path).open(mode, **text) as file:
            yield file
        return
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".skaam-{secrets.token_hex(8)}.part")
    try:
        with draft.open(mode.replace("w", "x"), **text) as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        if error.errno and error.filename in (None, str(draft)):
            error.filename = os.fspath(path)
        raise
    finally:
        draft.unlink(missing_ok=True)


def csv_line(cells: Iterable[object]) -> str:
    """Return a line of CSV whose names read back as they were. Only control characters are spelled out."""
    line = StringIO()
    # Quoting every text keeps a semicolon in it from starting a new cell in a European spreadsheet.
    csv.writer(line, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n").writerow(
        guard_cell(_UNWRITABLE.sub(lambda found: ascii(found[0])[1:-1], cell)) if isinstance(cell, str) else cell
        for cell in cells
    )
    return line.getvalue()


def relative_name(path: PathLike, folder: PathLike) -> str:
    """Name `path` as a file in `folder` must: from there, with forward slashes, and in full if on another drive."""
    parent, name = os.path.split(path)
    start, end = Path(folder).resolve(), Path(parent).resolve()
    return Path(os.path.relpath(end, start) if end.drive == start.drive else end, name).as_posix()


def guard_cell(text: str) -> str:
    """Put an apostrophe before a name or label that a spreadsheet would run as a formula. Not for numbers."""
    return f"'{text}" if _FORMULA.match(text) else text


def unguard_cell(cell: str) -> str:
    """Undo `guard_cell`."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell
