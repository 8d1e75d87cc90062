"""Which suffix means which format."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from . import _asf, _ckplus, _coco, _csv, _dlib, _ljson, _pts, _tem, _tps
from ._records import Record

MAX_BYTES_FOR_ONE_IMAGE = 10_000_000
MAX_BYTES_FOR_A_SET = 1_000_000_000


class Format(NamedTuple):
    parse: Callable[[Path], Iterator[Record]]
    render: Callable[[list[Record]], Iterator[str]] | None
    one_image: bool = False  # then the file's own stem names the image
    writes_size: bool = False

    @property
    def max_bytes(self) -> int:
        return MAX_BYTES_FOR_ONE_IMAGE if self.one_image else MAX_BYTES_FOR_A_SET


FORMATS = {
    ".asf": Format(_asf.parse, _asf.render, one_image=True, writes_size=True),
    ".csv": Format(_csv.parse, _csv.render),
    ".json": Format(_coco.parse, _coco.render, writes_size=True),
    ".ljson": Format(_ljson.parse, _ljson.render, one_image=True),
    ".pts": Format(_pts.parse, _pts.render, one_image=True),
    ".tem": Format(_tem.parse, _tem.render, one_image=True),
    ".tps": Format(_tps.parse, _tps.render, writes_size=True),
    ".txt": Format(_ckplus.parse, None, one_image=True),
    ".xml": Format(_dlib.parse, _dlib.render, writes_size=True),
}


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
