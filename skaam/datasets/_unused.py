"""Notice a table that lists a set's images with columns that were not understood."""

import csv
import re
import warnings
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from .._images import IMAGE_SUFFIXES
from ..io._columns import axes, box_columns
from ..io._locate import stem_key
from ..io._table import SEPARATORS, SUBJECT_COLUMNS, TABLE_SUFFIXES, column_key, sheets_of
from ._annotations import LANDMARK_FILE
from ._classes import names_an_expression
from ._labels import SPLIT_COLUMNS, Tags, are_people
from ._listing import head_of

_LABEL_FILE = re.compile("label|class|emotion|expression", re.IGNORECASE)
_SPREADSHEETS = (".xls", ".xlsm", ".ods", ".numbers")
_NOT_A_TAG = re.compile(
    "notes?|comments?|remarks?|caption|description|width|height|size|bytes|date|time|url|link|licen[cs]e|author|credits?"
    "|source|md5|sha[0-9]*|hash|checksum|index|unnamed0|" + "|".join((*SPLIT_COLUMNS, *SUBJECT_COLUMNS))
)
_NOT_A_SUBJECT = re.compile("age|sex|gender|race|ethnicity|glasses|pose|view|camera|lighting|quality|intensity|frame")
_WORD = re.compile(r"[^\s\"'/\\,;|<>]+")


class _Listing(NamedTuple):
    """A table's header, or its first row if it has none, and by title what each further column says of each stem."""

    header: list[str]
    columns: dict[str, dict[str, str]]


def check_unused_tables(files: Sequence[Path], tags: dict[Path, Tags], used: Sequence[Path], by_folder: bool) -> None:
    """Refuse to go on without a table that may hold the real classes or the subjects, and otherwise name it.

    `used` are the tables that gave labels, and `by_folder` says whether folders gave them instead.
    """
    suffixes = (*TABLE_SUFFIXES, *_SPREADSHEETS, ".txt", ".json", ".jsonl")
    files = [file for file in files if file.suffix.lower() in suffixes]
    if not files:
        return
    by_stem = {stem_key(path.name): tag for path, tag in tags.items()}
    labels = {tag.label for tag in tags.values()} - {None}
    no_subjects = all(tag.subject is None for tag in tags.values())
    folders_may_be_people = by_folder and not any(names_an_expression(str(label)) for label in labels)
    folders_may_be_people &= no_subjects or are_people(tags.values())
    for file in files:
        if stem_key(file.stem) in by_stem or LANDMARK_FILE.search(file.stem):  # named among unread annotations
            continue
        meant_as_labels = bool(_LABEL_FILE.search(file.stem)) and file not in used and (by_folder or not labels)
        for problem, titles in _problems(file, by_stem, meant_as_labels):
            may_hold_subjects = bool(labels) and no_subjects and not all(map(_NOT_A_SUBJECT.fullmatch, titles))
            message = f"{file} {problem}"
            if file not in used and (meant_as_labels or folders_may_be_people or (by_folder and may_hold_subjects)):
                raise ValueError(
                    f"{message}. skaam reads a .csv, .tsv or .xlsx table with the columns file, label and optionally "
                    "subject. Rename the columns, move the file out of the set, or pass label_pattern or labels=False."
                )
            if may_hold_subjects or not labels:
                warnings.warn(f"{message}. Call a column 'label' or 'subject' to have it used.", stacklevel=4)


def _problems(file: Path, by_stem: dict[str, Tags], meant_as_labels: bool) -> Iterator[tuple[str, list[str]]]:
    """Say what a file may tell of the images, and give the keys of the columns in question."""
    suffix, cause = file.suffix.lower(), "its format is not that of a table"
    if meant_as_labels and suffix in TABLE_SUFFIXES and not head_of(file).strip():
        yield "is empty", [""]
    elif suffix in _SPREADSHEETS:
        if meant_as_labels or _mentions_images(file, by_stem):
            yield "may list the images, but its format is not read", [""]
        else:
            warnings.warn(f"Did not look into {file}. If it holds labels, save it as .xlsx or .csv.", stacklevel=5)
        return
    if suffix in (*TABLE_SUFFIXES, ".txt"):
        try:
            listings = [_listing(lines(), by_stem, meant_as_labels) for lines in sheets_of(file).values()]
        except (ValueError, csv.Error) as error:
            cause = str(error)
        else:
            for header, columns in filter(None, listings):
                unknown = [title for title, values in columns.items() if _may_be_a_tag(title, values, by_stem)]
                if unknown and not axes(header) and not box_columns(header):
                    problem = f"lists the images, with the columns {', '.join(header[:12])}"
                    yield f"{problem}, of which {', '.join(unknown[:6])} went unused", list(map(column_key, unknown))
            return
    is_binary = suffix == ".xlsx"
    if (meant_as_labels and is_binary) or (
        (meant_as_labels or "json" not in suffix) and _mentions_images(file, by_stem)
    ):
        yield f"may list the images, but {cause}", [""]


def _mentions_images(file: Path, by_stem: dict[str, Tags]) -> bool:
    words = _WORD.findall(head_of(file))
    return any(word[word.rfind(".") :].lower() in IMAGE_SUFFIXES and stem_key(word) in by_stem for word in words)


def _listing(lines: Iterator[str], by_stem: dict[str, Tags], meant_as_labels: bool) -> _Listing | None:
    """Read a table by its content, if it names most of the images, or any and its own name promises labels."""
    texts = [line.strip("\r\n") for line in islice(lines, 2 * len(by_stem) + 50) if line.strip()]
    separator = max(SEPARATORS, key=lambda mark: sum(mark in text for text in texts))
    is_spaced = not any(separator in text for text in texts)
    header: list[str] | None = None
    rows = {}
    for text in texts:
        cells = text.split() if is_spaced else [cell.strip() for cell in next(csv.reader([text], delimiter=separator))]
        stems = [stem_key(re.split(r"[/\\]", cell)[-1]) for cell in cells]
        # Row numbers are too often the stems of images by chance.
        at = [i for i, stem in enumerate(stems) if stem in by_stem and (meant_as_labels or not cells[i].isdigit())]
        if at:
            rows[stems[at[-1]]] = {i: cell for i, cell in enumerate(cells) if i not in at and cell}
        elif not rows:
            header = cells
    if not rows or (2 * len(rows) <= len(by_stem) and not meant_as_labels):
        return None
    width = max(max(row, default=0) for row in rows.values()) + 1
    header = header if header and len(header) >= width else [f"no. {column + 1}" for column in range(max(width, 2))]
    columns = {title: {stem: row[i] for stem, row in rows.items() if i in row} for i, title in enumerate(header)}
    return _Listing(header, columns)


def _may_be_a_tag(title: str, values: dict[str, str], by_stem: dict[str, Tags]) -> bool:
    """Tell a column of classes or people from one of notes or measurements, or one that repeats the known labels."""
    kinds = set(values.values())
    if not kinds or not title or _NOT_A_TAG.fullmatch(column_key(title)) or (len(kinds) == 1 < len(values)):
        return False
    if len(kinds) == len(values) > 20 or any(re.fullmatch(r"-?[0-9]*[.,][0-9]*[1-9][0-9]*", kind) for kind in kinds):
        return False
    return any(value.casefold() != (by_stem[stem].label or "").casefold() for stem, value in values.items())
