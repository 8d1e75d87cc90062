"""Which suffix means which format."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from . import _asf, _ckplus, _coco, _csv, _cvat, _dlib, _json, _labelme, _ljson, _pts, _tem, _tps
from ._records import Record
from ._table import TABLE_SUFFIXES

MAX_BYTES_FOR_ONE_IMAGE = 10_000_000
MAX_BYTES_FOR_A_SET = 1_000_000_000


class Format(NamedTuple):
    parse: Callable[[Path], Iterator[Record]]
    render: Callable[[list[Record]], Iterator[str]] | None
    one_image: bool = False  # then the file's own stem names the image
    writes_size: bool = False
    max_set_bytes: int = MAX_BYTES_FOR_A_SET

    @property
    def max_bytes(self) -> int:
        return MAX_BYTES_FOR_ONE_IMAGE if self.one_image else self.max_set_bytes


def _parse_json(path: Path) -> Iterator[Record]:
    document = _json.load(path)
    is_labelme = isinstance(document, dict) and {"shapes", "imagePath"} <= document.keys()
    return _labelme.parse(document) if is_labelme else _coco.parse(document)


def _parse_xml(path: Path) -> Iterator[Record]:
    try:
        yield from _dlib.parse(path)
    except _dlib.IsCvatError:
        yield from _cvat.parse(path)


FORMATS = {
    ".asf": Format(_asf.parse, _asf.render, one_image=True, writes_size=True),
    ".csv": Format(_csv.parse, _csv.render),
    ".json": Format(_parse_json, _coco.render, writes_size=True, max_set_bytes=_json.MAX_BYTES),
    ".ljson": Format(_ljson.parse, _ljson.render, one_image=True),
    ".pts": Format(_pts.parse, _pts.render, one_image=True),
    ".tem": Format(_tem.parse, _tem.render, one_image=True),
    ".tps": Format(_tps.parse, _tps.render, writes_size=True),
    ".tsv": Format(_csv.parse, None),
    ".txt": Format(_ckplus.parse, None, one_image=True),
    ".xlsx": Format(_csv.parse, None),
    ".xml": Format(_parse_xml, _dlib.render, writes_size=True),
}
SET_SUFFIXES = tuple(suffix for suffix, kind in FORMATS.items() if kind.render and not kind.one_image)
GENERAL_SUFFIXES = (*TABLE_SUFFIXES, ".json", ".xml")  # files that may hold anything


def format_of(path: Path) -> Format:
    if path.suffix.lower() not in FORMATS:
        raise ValueError(f"{path} has no landmark format's suffix. Expected one of {', '.join(FORMATS)}.")
    return FORMATS[path.suffix.lower()]


def is_landmark_file(path: Path) -> bool:
    """Tell whether a file met in a folder may hold landmarks. Most `.txt` files are notes."""
    suffix = path.suffix.lower()
    return suffix in FORMATS and (suffix != ".txt" or path.stem.lower().endswith(_ckplus.STEM_ENDING))


def image_stem(path: Path) -> str:
    """Return the stem of the image that a landmark file stands beside."""
    if path.suffix.lower() == ".txt" and path.stem.lower().endswith(_ckplus.STEM_ENDING):
        return path.stem[: -len(_ckplus.STEM_ENDING)]
    return path.stem
