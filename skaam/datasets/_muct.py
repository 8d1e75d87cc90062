"""The MUCT Face Database."""

import re
from dataclasses import replace
from pathlib import Path

from sklearn.utils import Bunch

from .._files import PathLike
from ..io._read import read_records
from ._bunch import as_bunch
from ._listing import images_among, list_files, warn_about
from ._pairing import pair

MUCT_TABLE = "muct76-opencv.csv"
_NAME = re.compile(r"i([0-9]{3})[a-z]{2}-\w\w", re.IGNORECASE)


def load_muct(folder: PathLike) -> Bunch:
    """Load the MUCT Face Database: 3,755 photos of 276 people, with 76 points.

    Hidden points are NaN. The table's rows for mirrored photos (`ir…`), which MUCT does not supply, are left out.

    Parameters
    ----------
    folder : path
        Holds `muct76-opencv.csv` and the photos, at any depth.

    Returns
    -------
    Bunch
        `data` holds the faces, and `groups` the person, such as `"000"`. The set has no classes.

    See Also
    --------
    load_dataset : Load a set in any layout.

    References
    ----------
    .. [1] S. Milborrow, J. Morkel and F. Nicolls, "The MUCT landmarked face database", PRASA 2010.

    Examples
    --------
    >>> from skaam.datasets import load_muct
    >>> len(load_muct("muct").data)  # doctest: +SKIP
    3755
    """
    files = list_files(folder)
    table = next((path for path in files if path.name.lower() == MUCT_TABLE), None)
    people = {path: name[1] for path in images_among(files) if (name := _NAME.fullmatch(path.stem))}
    if table is None or not people:
        raise ValueError(f"{folder} is not MUCT. Expected {MUCT_TABLE} and photos such as jpg/i000qa-fn.jpg in it.")
    warn_about([path for path in images_among(files) if path not in people], "Left out images with no MUCT name")
    # The table may lie in a folder of its own, and names the photos by their stem alone.
    records = [record for record in read_records(table) if not (record.name or "").startswith("ir")]
    items = pair(Path(folder), list(people), {table: records})
    return as_bunch([replace(face, subject=people[path]) for path, face in items if path in people])
