"""Excel's `.xlsx`, as lines of CSV, so that one reader serves every table."""

import csv
import warnings
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from io import StringIO
from pathlib import Path
from typing import Any

from ._records import check_totals

MAX_UNPACKED_BYTES = 100_000_000
_OPENPYXL_ERRORS = (zipfile.BadZipFile, zlib.error, SyntaxError, LookupError, TypeError, EOFError, OSError)


def sheets(path: Path) -> dict[str, Callable[[], Iterator[str]]]:
    """Give the lines of each visible sheet, by its name."""
    status = path.stat()
    return _read(path.absolute(), status.st_size, status.st_mtime_ns)


@lru_cache(maxsize=1)  # a loader looks into a table for shapes and for labels, and openpyxl is slow
def _read(path: Path, *_: int) -> dict[str, Callable[[], Iterator[str]]]:
    import openpyxl

    try:
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):  # of styles that it would not save
            if sum(part.file_size for part in zipfile.ZipFile(file).infolist()) > MAX_UNPACKED_BYTES:
                raise ValueError(f"unpacked, it passes skaam's limit of {MAX_UNPACKED_BYTES:,} bytes. Save it as CSV")
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            visible = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
            return {sheet.title: partial(iter, _lines(sheet)) for sheet in visible}
    except _OPENPYXL_ERRORS as error:
        raise ValueError(f"it cannot be read as a workbook ({error})") from error


def _lines(sheet: Any) -> list[str]:
    sheet.reset_dimensions()  # some programs state them wrongly
    text, lines, width = StringIO(), [], 0
    writer = csv.writer(text, lineterminator="\n")
    for row in sheet.iter_rows(values_only=True):
        width = max(width, len(row))  # a row ends at its last filled cell
        writer.writerow([*row, *[None] * (width - len(row))])
        lines.append(text.getvalue())
        check_totals(len(lines), len(lines) * width // 2)
        text.seek(0)
        text.truncate()
    return lines
