"""CSV tables as people save them: any usual separator, a title above the header, blank rows and stray spaces."""

import csv
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from pathlib import Path

from .._files import unguard_cell
from ._records import OtherContentError
from ._text import NOT_UTF8, raw_lines

IMAGE_COLUMNS = (
    *("image", "file", "filename", "imagename", "imagefile", "imagefilename", "imagepath", "filepath", "path"),
    *("img", "photo", "picture", "name", "imageid", "id", "specimen"),
)
SUBJECT_COLUMNS = ("subject", "subjectid", "person", "personid", "participant", "participantid", "individual")

_SEPARATORS = ",;\t|"
_MAX_TITLE_LINES = 50


class Table:
    """A table whose header is the first row that `is_header` accepts. `expected` describes it, for a message."""

    def __init__(self, path: Path, is_header: Callable[[list[str]], bool], expected: str) -> None:
        self.path = path
        # A table of notes need not be UTF-8 to be passed over. `rows` is strict.
        for number, line in enumerate(islice(raw_lines(path, errors="replace"), _MAX_TITLE_LINES), start=1):
            if "\0" in line:
                raise ValueError(NOT_UTF8)
            for separator in _SEPARATORS:
                try:
                    cells = [
                        cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))
                    ]
                except csv.Error:
                    continue
                if is_header(cells):
                    self.header, self.header_line, self.separator = cells, number, separator
                    return
        raise OtherContentError(f"expected a header with {expected}")

    def column(self, names: Sequence[str]) -> int | None:
        """Find the column with the first of `names` that the header has."""
        keys = [column_key(cell) for cell in self.header]
        name = next((name for name in names if name in keys), None)
        if name is not None and keys.count(name) > 1:
            raise ValueError(f"line {self.header_line}: two columns are called {name!r}")
        return None if name is None else keys.index(name)

    def rows(self, n_cells: int) -> Iterator[tuple[int, list[str]]]:
        """Yield each row below the header, with its line number. A row must have at least `n_cells`."""
        # Strict parsing catches an unclosed quote, but would also refuse spaces after a closed one.
        quoted = re.compile(f'("(?:[^"]++|"")*+")(?: +(?=[{self.separator}]|$))?')
        body = islice(raw_lines(self.path), self.header_line, None)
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


def column_key(title: str) -> str:
    """Reduce `File name`, `file_name` and `FileName` to one form."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", title).casefold())


def text_in(cells: list[str], column: int | None) -> str | None:
    """Return a name or label, or None for an empty or absent cell."""
    return unguard_cell(cells[column].strip()) or None if column is not None and column < len(cells) else None
