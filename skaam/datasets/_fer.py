"""FER2013 as its competition gave it: one table that holds the pixels."""

import math
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import Bunch

from .._faces import Face
from .._files import PathLike
from ..io._formats import MAX_BYTES_FOR_A_SET
from ..io._read import blaming, check_file
from ..io._records import check_totals
from ..io._table import Table, column_key, text_in
from ..io._text import shown
from ._bunch import as_bunch
from ._labels import SPLIT_COLUMNS
from ._listing import list_files
from ._tree import as_splits, split_named

_FILE_NAMES = ("fer2013.csv", "icml_face_data.csv")
_CLASSES = ("angry", "disgust", "fear", "happy", "sad", "surprise", "neutral")
_BY_CELL = {cell: name for code, name in enumerate(_CLASSES) for cell in (str(code), name)}


def load_fer2013(path: PathLike) -> Bunch:
    """Load FER2013's table: 35,887 grey crops of 48×48 pixels in seven classes.

    For a copy with `train` and `test` folders, use `load_folder`.

    Parameters
    ----------
    path : path
        `fer2013.csv`, with the columns emotion, pixels and Usage, or the folder that holds it.

    Returns
    -------
    Bunch
        `data` holds the faces, with arrays as images. `labels` are angry, disgust, fear, happy, sad, surprise and
        neutral, and `target` is the table's own code. `split` is `"train"`, `"val"` for the public test set and
        `"test"` for the private one. The set does not say who is shown, so `groups` is None.

    See Also
    --------
    load_dataset : Load a set in any layout.

    References
    ----------
    .. [1] I. J. Goodfellow et al., "Challenges in representation learning: a report on three machine learning
       contests", ICONIP 2013.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from skaam.datasets import load_fer2013
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = pathlib.Path(folder, "fer2013.csv").write_text("emotion,pixels,Usage\\n3,0 9 9 0,Training\\n")
    ...     load_fer2013(folder).labels.tolist()
    ['happy']
    """
    file = fer_table_among(list_files(path)) if Path(path).is_dir() else Path(path)
    if file is None:
        raise ValueError(f"{path} holds no fer2013.csv.")
    faces, labels, splits = [], [], []
    with blaming(file):
        check_file(file, MAX_BYTES_FOR_A_SET)
        table = Table(file, lambda cells: {"emotion", "pixels"} <= set(map(column_key, cells)), "emotion and pixels")
        emotion, pixels, usage = (table.column(names) for names in (["emotion"], ["pixels"], SPLIT_COLUMNS))
        for number, cells in table.rows(max(emotion or 0, pixels or 0, usage or 0) + 1):
            if (code := text_in(cells, emotion)) not in _BY_CELL:
                raise ValueError(f"line {number}: expected an emotion from 0 to 6, but got {shown(code)}")
            faces.append(Face(_parse_image(text_in(cells, pixels) or "", number)))
            labels.append(_BY_CELL[code])
            splits.append(split_named(text_in(cells, usage) or ""))
            check_totals(len(faces), 0)
        if not faces:
            raise ValueError("it holds no faces")
    return as_bunch(faces, labels, _CLASSES, as_splits(splits))


def fer_table_among(files: Iterable[Path]) -> Path | None:
    return next((file for file in files if file.name.lower() in _FILE_NAMES), None)


def _parse_image(text: str, number: int) -> NDArray[np.uint8]:
    try:
        levels = np.loadtxt([text or "-"], dtype=np.uint8, ndmin=1)
    except ValueError as error:
        raise ValueError(f"line {number}: expected grey levels from 0 to 255, but got {shown(text)}") from error
    side = math.isqrt(levels.size)
    if side < 2 or side * side != levels.size:
        raise ValueError(f"line {number}: its {levels.size} grey levels make no square image")
    return levels.reshape(side, side)
