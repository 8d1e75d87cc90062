"""Choose and read a folder's landmark files, and name those that look like some but are not read."""

import re
import warnings
from pathlib import Path
from typing import Any

from .._files import PathLike
from ..io._formats import FORMATS, GENERAL_SUFFIXES, is_landmark_file
from ..io._locate import stem_key
from ..io._marks import common_order, in_order
from ..io._read import read_records
from ..io._records import OtherContentError, Record
from ._listing import head_of, images_among, inside_or_as_given, list_files, warn_about

LANDMARK_FILE = re.compile("landmark|point|coord", re.IGNORECASE)
_TELLING_CONTENT = re.compile(
    r'"(keypoints?|keypointlabels|landmarks?|shapes|annotations|shape_attributes)"|<(dataset|annotations?|points?)\b'
    r"|([,;\t ]+-?[0-9]{1,5}\.[0-9]+){6}",
    re.IGNORECASE,
)
_OTHER_TOOLS = frozenset({".dta", ".fcsv", ".h5", ".lm2", ".lmk", ".mat", ".nts", ".pp", ".roi", ".slp"})
_MAY_HOLD_ANYTHING = frozenset({*GENERAL_SUFFIXES, ".dat", ".npy", ".txt", ".yaml", ".yml"})


def read_shapes(root: Path, files: list[Path], choice: PathLike | bool, **options: Any) -> dict[Path, list[Record]]:
    """Read the files that `load_folder`'s `landmarks` chooses, with named points in one order."""
    if choice is False:
        return {}
    if choice is True:
        shapes = _read_any(list(filter(is_landmark_file, files)), options)
        found = [file for file, records in shapes.items() if records[0].is_found]
        warn_about(found, "Did not take found points as annotations (name the file in `landmarks` to do so)")
        if not any(record.points is not None for records in shapes.values() for record in records):
            _warn_of_unread(files, shapes)
        shapes = {file: records for file, records in shapes.items() if file not in found}
    elif (path := inside_or_as_given(root, choice)).is_file():
        shapes = {path: read_records(path, **options)}
    elif path.is_dir():
        shapes = _read_any(list(filter(is_landmark_file, list_files(path))), options)
    else:
        shapes = _read_any([f for f in files if f.suffix.lower() in FORMATS and f.match(str(choice))], options)
    if choice is not True and not shapes:
        raise ValueError(f"landmarks={str(choice)!r} matches no landmark file, in {root} or elsewhere.")
    order = common_order(record for records in shapes.values() for record in records)
    return {file: [in_order(_as_annotation(record), order) for record in records] for file, records in shapes.items()}


def _as_annotation(record: Record) -> Record:
    # A result's box lies around the points as they were found, so a search from it would be told the answer.
    return record._replace(box=None) if record.is_found else record


def _read_any(files: list[Path], options: dict[str, Any]) -> dict[Path, list[Record]]:
    shapes = {}
    for file in files:
        try:
            shapes[file] = read_records(file, **options)
        except ValueError as error:
            is_document = file.suffix.lower() in (".json", ".xml")
            is_unrelated = is_document and not _TELLING_CONTENT.search(head_of(file))
            if not isinstance(error, OtherContentError) and not is_unrelated:
                raise
            if LANDMARK_FILE.search(file.stem):
                warnings.warn(f"Took no landmarks from {error}", stacklevel=4)
    return shapes


def _warn_of_unread(files: list[Path], shapes: dict[Path, list[Record]]) -> None:
    suffixes = _OTHER_TOOLS | _MAY_HOLD_ANYTHING
    others = [file for file in files if file.suffix.lower() in suffixes and file not in shapes]
    stems = {stem_key(image.name) for image in images_among(files)} if others else set()

    def looks_annotated(file: Path) -> bool:
        if LANDMARK_FILE.search(file.stem):
            return not is_landmark_file(file)  # which has been named with its cause
        beside_an_image = stem_key(file.stem) in stems and file.stat().st_size > 2
        return file.suffix.lower() in _OTHER_TOOLS or beside_an_image or bool(_TELLING_CONTENT.search(head_of(file)))

    unread = list(filter(looks_annotated, others))
    warn_about(unread, "Found no landmarks. These files look like annotations, but not in a format that skaam reads")
