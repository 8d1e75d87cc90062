"""The IMM Face Database."""

import re
from dataclasses import replace
from pathlib import Path

from sklearn.utils import Bunch

from .._files import PathLike
from ..io._read import read_records
from ._bunch import as_bunch
from ._listing import images_among, list_files, warn_about
from ._pairing import pair

IMM_NAME = re.compile(r"([0-9]{2})-([1-6])[mf]", re.IGNORECASE)
_PHOTO_TYPES = ("neutral", "happy", "turned right", "turned left", "side-lit", "free")


def load_imm(folder: PathLike) -> Bunch:
    """Load the IMM Face Database: six photos of each of 40 people, with 58 points.

    Parameters
    ----------
    folder : path
        Holds files such as `01-1m.jpg` and `01-1m.asf`.

    Returns
    -------
    Bunch
        `data` holds the faces, each with the person's first photo as its `neutral`. `target` is the photo's type:
        0 neutral, 1 happy, 2 and 3 turned, 4 side-lit, 5 free; `labels` names it.
        `groups` is the person, such as `"01"`.

    See Also
    --------
    load_dataset : Load a set in any layout.

    References
    ----------
    .. [1] M. M. Nordstrøm, M. Larsen, J. Sierakowski and M. B. Stegmann, "The IMM face database: an annotated
       dataset of 240 face images", Technical University of Denmark, 2004.

    Examples
    --------
    >>> from skaam.datasets import load_imm
    >>> load_imm("imm").target_names[:2]  # doctest: +SKIP
    ['neutral', 'happy']
    """
    files = list_files(folder)
    names = {path: name for path in images_among(files) if (name := IMM_NAME.fullmatch(path.stem))}
    if not names:
        raise ValueError(f"{folder} has no IMM photos. Expected files such as 01-1m.jpg and 01-1m.asf.")
    warn_about([path for path in images_among(files) if path not in names], "Left out images with no IMM name")
    shapes = {path: read_records(path) for path in files if path.suffix.lower() == ".asf"}
    items = [item for item in pair(Path(folder), list(names), shapes) if item.path in names]
    faces = [replace(face, subject=names[path][1]) for path, face in items]
    labels = [_PHOTO_TYPES[int(names[path][2]) - 1] for path, _ in items]
    neutrals = {face.subject: face for face, label in zip(faces, labels, strict=True) if label == "neutral"}
    return as_bunch([replace(face, neutral=neutrals.get(face.subject)) for face in faces], labels, _PHOTO_TYPES)
