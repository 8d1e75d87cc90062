"""Tables as people save them: any usual separator or Excel's own format, a title above the header, stray spaces."""

import csv
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TypeAlias

from .._files import unguard_cell
from . import _workbook
from ._records import OtherContentError
from ._text import encoding_of, raw_lines, shown

TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx")
IMAGE_COLUMNS = (
    *("image", "file", "filename", "imagename", "imagefile", "imagefilename", "imagepath", "filepath", "path"),
    *("img", "photo", "picture", "imgname", "imgpath", "imgfile", "images", "files", "filenames", "fname", "pth"),
)
ID_COLUMNS = ("name", "imageid", "id", "specimen", "specimenid")  # name the image if no other column does
SUBJECT_COLUMNS = tuple(
    who + ending
    for who in (
        *("subject", "person", "participant", "individual", "subj", "actor", "poser", "speaker", "patient"),
        *("volunteer", "identity"),
    )
    for ending in ("", "id", "s", "name", "no", "nr", "num", "number", "code")
)
SCALE_COLUMNS = ("scale", "pixellength", "pixelsize")

SEPARATORS = ",;\t|"
_MAX_TITLE_LINES = 50
_RESPELLED_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,19})[.,]0+|-?[0-9]([.,][0-9]{1,20})?[eE]\+[01][0-9]")
_NO_VALUE = re.compile("NA|N/A|n/a|#N/A|NaN|nan|NULL|null|#(DIV/0|REF|VALUE|NUM|NULL)!|#NAME[?]")

Lines: TypeAlias = Callable[[], Iterator[str]]


def sheets_of(path: Path) -> dict[str, Lines]:
    """Give the lines of each of a workbook's sheets as CSV, or those of a text file."""
    if path.suffix.lower() == ".xlsx":
        return _workbook.sheets(path)
    return {"": partial(raw_lines, path, encoding_of(path))}


class Table:
    """A table whose header is the first row that `is_header` accepts. `expected` describes it, for a message."""

    def __init__(self, path: Path, is_header: Callable[[list[str]], bool], expected: str) -> None:
        self.path = path
        try:
            sheets = sheets_of(path)
            headers = {name: header for name, lines in sheets.items() if (header := _find_header(lines, is_header))}
        except ValueError as error:
            raise OtherContentError(error) from error
        if not headers:
            first = next((line.strip() for lines in sheets.values() for line in lines() if line.strip()), "")
            raise OtherContentError(f"expected a header with {expected}, but it starts with {shown(first)}")
        if len(headers) > 1:
            raise ValueError(f"its sheets {' and '.join(map(repr, headers))} each hold a table. Save each as a file")
        ((name, (self.header, self.header_line, self.separator)),) = headers.items()
        self._lines = sheets[name]
        self.keys = [column_key(cell) for cell in self.header]

    def column(self, names: Sequence[str]) -> int | None:
        """Find the column with the first of `names` that the header has."""
        name = next((name for name in names if name in self.keys), None)
        if name is not None and self.keys.count(name) > 1:
            raise ValueError(f"line {self.header_line}: two columns are called {name!r}")
        return None if name is None else self.keys.index(name)

    def rows(self, n_cells: int) -> Iterator[tuple[int, list[str]]]:
        """Yield each row below the header, with its line number. A row must have at least `n_cells`."""
        # Strict parsing catches an unclosed quote, but would also refuse spaces after a closed one.
        quoted = re.compile(f'("(?:[^"]++|"")*+")(?: +(?=[{self.separator}]|$))?')
        body = islice(self._lines(), self.header_line, None)
        lines = (quoted.sub(r"\1", line) if '" ' in line else line for line in body)
        reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=True, strict=True)
        width = max(index + 1 for index, cell in enumerate(self.header) if cell)
        number = self.header_line
        try:
            for cells in reader:
                number = self.header_line + reader.line_num
                if not any(map(str.strip, cells)) or self._repeats_header(cells):
                    continue
                if len(cells) < n_cells or any(map(str.strip, cells[max(width, len(self.header)) :])):
                    raise ValueError(f"line {number}: it has {len(cells)} cells, but the header has {width}")
                yield number, cells
        except csv.Error as error:
            raise ValueError(f"line {number + 1}: it is not valid CSV ({error}). Check its quotes") from error

    def _repeats_header(self, cells: list[str]) -> bool:
        return all(cell.strip() == title for cell, title in zip(cells, self.header, strict=False)) and len(cells) > 1


def _find_header(lines: Lines, is_header: Callable[[list[str]], bool]) -> tuple[list[str], int, str] | None:
    for number, line in enumerate(islice(lines(), _MAX_TITLE_LINES), start=1):
        for separator in SEPARATORS:
            try:
                cells = [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]
            except csv.Error:
                continue
            if is_header(cells):
                return cells, number, separator
    return None


def column_key(title: str) -> str:
    """Reduce `File name`, `file_name` and `FileName` to one form."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", title).casefold())


def text_in(cells: list[str], column: int | None) -> str | None:
    """Return a name or label, or None for an empty or absent cell. `7.0` and `7E+00` are `7`."""
    if column is None or column >= len(cells):
        return None
    text = unguard_cell(cells[column].strip())
    if _RESPELLED_NUMBER.fullmatch(text) and (number := Decimal(text.replace(",", "."))) == int(number):
        return str(int(number))
    return text or None


def tag_in(cells: list[str], column: int | None) -> str | None:
    """Return a label or subject, or None if the cell is empty or marks a missing value."""
    text = text_in(cells, column)
    return None if text is None or _NO_VALUE.fullmatch(text) else unicodedata.normalize("NFC", text)
