"""Recognise a data set by the names of its files."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any

from sklearn.utils import Bunch

from .._files import PathLike
from ._ckplus import FRAME_NAME, annotations_among, class_of, load_ckplus
from ._folder import load_folder
from ._imm import IMM_NAME, load_imm
from ._labels import find_label_table, gives_labels
from ._listing import images_among, list_files
from ._muct import MUCT_TABLE, load_muct

_LOADERS: dict[str, Callable[..., Bunch]] = {
    "ckplus": load_ckplus,
    "ckplus-classes": load_ckplus,
    "imm": load_imm,
    "muct": load_muct,
    "folder": load_folder,
}


def detect_layout(folder: PathLike) -> str:
    """Tell how a folder is laid out, from the names of its files.

    Parameters
    ----------
    folder : path
        The data set.

    Returns
    -------
    str
        `"ckplus"` for CK+ as distributed, `"ckplus-classes"` for a copy with one folder a class, `"imm"`, `"muct"`,
        and `"folder"` for anything else, which includes any of the last three with a table of labels added.

    Examples
    --------
    >>> import tempfile
    >>> from skaam.datasets import detect_layout
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     detect_layout(folder)
    'folder'
    """
    files = list_files(folder)
    images = images_among(files)
    frames = [path for path in images if FRAME_NAME.fullmatch(path.stem)]
    mostly_frames = 2 * len(frames) > len(images)
    if mostly_frames and annotations_among(files, "emotion"):
        return "ckplus"
    table = find_label_table(path for path in files if path.suffix.lower() == ".csv")
    if table and gives_labels(table):
        return "folder"
    if mostly_frames and all(class_of(frame, Path(folder)) for frame in frames):
        return "ckplus-classes"
    if images and any(path.name.lower() == MUCT_TABLE for path in files):
        return "muct"
    if 2 * sum(bool(IMM_NAME.fullmatch(path.stem)) for path in images) > len(images):
        return "imm" if any(path.suffix.lower() == ".asf" for path in files) else "folder"
    return "folder"


def load_dataset(folder: PathLike, *, layout: str | None = None, **options: Any) -> Bunch:
    """Load a folder with the loader that suits its layout.

    Parameters
    ----------
    folder : path
        The data set.
    layout : str, optional
        One of `detect_layout`'s answers, in place of asking it. Passing `labels` implies `"folder"`.
    **options
        For `load_ckplus` or `load_folder`. One that the layout's loader does not have is an error.

    Returns
    -------
    Bunch
        The loader's `data`, `target`, `groups` and `target_names`, and the `layout`.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from skaam.datasets import load_dataset
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     pathlib.Path(folder, "Happy").mkdir()
    ...     pathlib.Path(folder, "Happy", "S005_001_00000011.png").touch()
    ...     faces = load_dataset(folder)
    >>> faces.layout, faces.target_names, faces.groups.tolist()
    ('ckplus-classes', ['happiness'], ['S005'])
    """
    layout = layout or ("folder" if "labels" in options else detect_layout(folder))
    if layout not in _LOADERS:
        raise ValueError(f"layout must be one of {', '.join(_LOADERS)}, but is {layout!r}.")
    loader = _LOADERS[layout]
    for name in sorted(options.keys() - inspect.signature(loader).parameters.keys()):
        raise ValueError(f"{folder} has the layout {layout!r}, to which the option {name} does not apply.")
    return Bunch(**loader(folder, **options), layout=layout)
