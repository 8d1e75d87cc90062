"""Labels and subjects, from a table or from the names of folders."""

import os
import re
import warnings
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from ..io._formats import MAX_BYTES_FOR_A_SET
from ..io._read import blaming, check_file
from ..io._records import OtherContentError, check_totals
from ..io._table import IMAGE_COLUMNS, SUBJECT_COLUMNS, Table, column_key, text_in
from ._listing import warn_about
from ._pairing import Index

_LABEL_COLUMNS = ("label", "labels", "class", "classname", "emotion", "expression", "target", "category")
_NO_VALUE = frozenset({"NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null"})
_NOT_A_CLASS = re.compile(
    r"(train(ing)?|test(ing)?|val(id(ation)?)?|dev)[ _-]?(set|data|images)?|images?|imgs?|photos?|jpe?g|png|data"
    r"|landmarks|annotations",
    re.IGNORECASE,
)


class Tags(NamedTuple):
    label: str | None = None
    subject: str | None = None


def open_label_table(path: Path) -> Table:
    def is_header(cells: list[str]) -> bool:
        keys = set(map(column_key, cells))
        return not keys.isdisjoint(IMAGE_COLUMNS) and not keys.isdisjoint(_LABEL_COLUMNS + SUBJECT_COLUMNS)

    with blaming(path):
        check_file(path, MAX_BYTES_FOR_A_SET)
        return Table(path, is_header, "the columns file and label, and optionally subject")


def find_label_table(candidates: Iterable[Path]) -> Table | None:
    """Find the one table that gives labels, or else subjects. A table of boxes or of predictions gives neither."""
    with_labels, with_subjects = [], []
    for path in candidates:
        try:
            table = open_label_table(path)
        except OtherContentError as error:
            if "label" in path.stem.lower():
                warnings.warn(f"Took no labels from {error}", stacklevel=2)
            continue
        with blaming(path):
            if holds_predictions(table):
                continue
            if gives_labels(table):
                with_labels.append(table)
            elif table.column(["x0", "x00", "x1"]) is None:
                with_subjects.append(table)
    tables = with_labels or with_subjects
    if len(tables) > 1:
        raise ValueError(f"Both {tables[0].path} and {tables[1].path} hold labels. Choose one with `labels`.")
    return tables[0] if tables else None


def gives_labels(table: Table) -> bool:
    return table.column(_LABEL_COLUMNS) is not None


def holds_predictions(table: Table) -> bool:
    """Tell a program's results, saved among the photos, from annotations."""
    return table.column(["confidence"]) is not None and table.column(["x0"]) is not None


def read_tags(table: Table, index: Index) -> dict[Path, Tags]:
    """Match a table's rows to the files that they name."""
    tags: dict[Path, Tags] = {}
    lines: dict[Path, int] = {}
    lost = []
    with blaming(table.path):
        name_column, *columns = (table.column(names) for names in (IMAGE_COLUMNS, _LABEL_COLUMNS, SUBJECT_COLUMNS))
        for count, (number, cells) in enumerate(table.rows(1), start=1):
            check_totals(count, 0)
            name = text_in(cells, name_column)
            row = Tags(*(None if (text := text_in(cells, column)) in _NO_VALUE else text for column in columns))
            try:
                path = index.find(table.path.parent, name) if name else None
            except ValueError as error:
                raise ValueError(f"line {number}: {error}, or give the folder too") from error
            if path is None:
                lost.append(f"{name or 'no name'} (line {number})")
            elif tags.setdefault(path, row) != row:
                raise ValueError(f"line {number}: it disagrees with line {lines[path]} about {path.name}")
            else:
                lines.setdefault(path, number)
        if not tags and gives_labels(table):
            raise ValueError(f"none of its rows names an image of the set{f', such as {lost[0]}' if lost else ''}")
    warn_about(lost, f"Left out rows of {table.path} whose image was not found")
    for values in zip(*tags.values(), strict=True):
        _warn_of_near_twins(values, table.path)
    return tags


def _warn_of_near_twins(values: Iterable[str | None], source: Path) -> None:
    # They are not merged: in genetics, Aa and aa are two classes.
    spellings = defaultdict(set)
    for value in filter(None, values):
        spellings[column_key(value).lstrip("0") or value].add(value)
    twins = [" and ".join(sorted(forms)) for forms in spellings.values() if len(forms) > 1]
    warn_about(
        twins, f"{source} has names that differ only in case, punctuation or leading zeros, which are kept apart"
    )


def folder_labels(root: Path, paths: Sequence[Path]) -> dict[Path, str]:
    """Label files by the first level of folders that tells them apart; give nothing if that makes no two classes."""
    routes = {
        path: tuple(part for part in path.relative_to(root).parts[:-1] if not _NOT_A_CLASS.fullmatch(part))
        for path in paths
        if path.is_relative_to(root)
    }
    shared = len(os.path.commonprefix([route for route in routes.values() if route]))  # noqa: RUF071 (whole names)
    labels = {path: route[shared] for path, route in routes.items() if len(route) > shared}
    if len(set(labels.values())) < 2:
        return {}
    if 2 * len(labels) <= len(paths):
        warn_about(sorted(set(labels.values())), "Most images lie outside these folders, so they are not classes")
        return {}
    _warn_of_near_twins(labels.values(), root)
    return labels
