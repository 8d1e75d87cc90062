"""Labels, subjects and splits from tables."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from ..io._columns import axes, box_columns, image_column
from ..io._csv import holds_predictions
from ..io._formats import MAX_BYTES_FOR_A_SET
from ..io._read import blaming, check_file
from ..io._records import OtherContentError, check_totals
from ..io._table import ID_COLUMNS, IMAGE_COLUMNS, SUBJECT_COLUMNS, TABLE_SUFFIXES, Table, column_key, tag_in, text_in
from ._classes import names_an_expression
from ._listing import warn_about
from ._pairing import Index
from ._tree import split_named

_LABEL_COLUMNS = ("label", "labels", "class", "classname", "emotion", "expression", "target", "category")
_COMPOUND_LABEL = re.compile(
    "(true|gt|facial|image)?(label|class|emotion|expression|target|category)+s?(name|id|code|type)?"
)
SPLIT_COLUMNS = ("split", "usage", "subset", "partition", "set")


class Tags(NamedTuple):
    label: str | None = None
    subject: str | None = None
    split: str | None = None


def are_people(tags: Iterable[Tags]) -> bool:
    """Tell whether the labels only say again who the subject is."""
    pairs = {tag[:2] for tag in tags if tag.label}
    labels, subjects = ({pair[side] for pair in pairs} for side in (0, 1))
    one_each = len(pairs) == len(labels) == len(subjects) and None not in subjects
    return one_each and not any(names_an_expression(str(label)) for label in labels)


def open_label_table(path: Path) -> Table:
    def is_header(cells: list[str]) -> bool:
        keys = set(map(column_key, cells))
        tags = not keys.isdisjoint(SUBJECT_COLUMNS) or any(map(_COMPOUND_LABEL.fullmatch, keys))
        return tags and not keys.isdisjoint(IMAGE_COLUMNS + ID_COLUMNS)

    with blaming(path):
        check_file(path, MAX_BYTES_FOR_A_SET)
        return Table(path, is_header, "the columns file and label, and optionally subject")


def find_label_tables(files: Iterable[Path]) -> list[Table]:
    """Find the tables that give labels or subjects. A table of predictions gives neither."""
    tables = []
    for path in files:
        if path.suffix.lower() in TABLE_SUFFIXES:
            try:
                table = open_label_table(path)
            except OtherContentError:
                continue
            holds_places = axes(table.header) or box_columns(table.header)  # whose subjects come with its shapes
            if not holds_predictions(table) and (gives_labels(table) or not holds_places):
                tables.append(table)
    return tables


def gives_labels(table: Table) -> bool:
    return any(map(_COMPOUND_LABEL.fullmatch, table.keys))


def _label_column(table: Table) -> int | None:
    if (plain := table.column(_LABEL_COLUMNS)) is not None:
        return plain
    columns = [column for column, key in enumerate(table.keys) if _COMPOUND_LABEL.fullmatch(key)]
    columns = [column for column in columns if not table.keys[column].endswith(("id", "code"))] or columns
    if len(columns) > 1:
        titles = " or ".join(table.header[column] for column in columns)
        raise ValueError(f"line {table.header_line}: the labels may be in {titles}. Call one of them 'label'")
    return columns[0] if columns else None


def read_tags(tables: list[Table], index: Index) -> dict[Path, Tags]:
    """Join what the tables say of each file."""
    tags: dict[Path, Tags] = {}
    sources: dict[Path, Path] = {}
    for table in tables:
        for path, row in _read_table(table, index, is_alone=sum(map(gives_labels, tables)) == 1).items():
            known = tags.get(path, Tags())
            if any(old and new and old != new for old, new in zip(known[:2], row[:2], strict=True)):
                raise ValueError(f"{sources[path]} and {table.path} disagree about {path}. Choose one with `labels`.")
            tags[path] = Tags(*(old or new for old, new in zip(known, row, strict=True)))
            sources[path] = table.path
    if not tags and any(map(gives_labels, tables)):
        raise ValueError(f"No row of {' or '.join(str(table.path) for table in tables)} names an image of the set.")
    return tags


def _read_table(table: Table, index: Index, is_alone: bool) -> dict[Path, Tags]:
    """Match a table's rows to the files that they name."""
    tags: dict[Path, Tags] = {}
    lines: dict[Path, int] = {}
    lost = []
    own_split = next(filter(None, map(split_named, re.split(r"[\W_]+", table.path.stem))), None)
    with blaming(table.path):
        columns = [_label_column(table), table.column(SUBJECT_COLUMNS), table.column(SPLIT_COLUMNS)]
        name_column, folder = image_column(table, columns), table.path.parent
        for count, (number, cells) in enumerate(table.rows(1), start=1):
            check_totals(count, 0)
            name = text_in(cells, name_column)
            label, subject, split = (tag_in(cells, column) for column in columns)
            row = Tags(label, subject, split_named(split or "") or own_split)
            try:
                path = index.find(folder, name) if name else None
            except ValueError as error:
                raise ValueError(f"line {number}: {error}, or give the folder too") from error
            if path is None:
                lost.append(f"{name or 'no name'} (line {number})")
            elif tags.setdefault(path, row)[:2] != row[:2]:
                raise ValueError(f"line {number}: it disagrees with line {lines[path]} about {path.name}")
            else:
                lines.setdefault(path, number)
        if not tags and is_alone and gives_labels(table):
            raise ValueError(f"none of its rows names an image of the set{f', such as {lost[0]}' if lost else ''}")
        if is_alone and gives_labels(table) and not any(row.label for row in tags.values()):
            raise ValueError(f"its column {table.header[columns[0] or 0]} is empty. Fill it in, or remove it")
    warn_about(lost, f"Left out rows of {table.path} whose image was not found")
    return tags
