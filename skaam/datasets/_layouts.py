"""Recognise a data set by the names of its files."""

import inspect
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from sklearn.utils import Bunch

from .._faces import Face
from .._files import PathLike
from ..io._records import Points
from ._annotations import read_shapes
from ._ckplus import FRAME_NAME, annotations_among, class_of, load_ckplus
from ._fer import fer_table_among, load_fer2013
from ._folder import load_folder
from ._imm import IMM_NAME, load_imm
from ._labels import find_label_tables, gives_labels
from ._listing import images_among, list_files
from ._muct import MUCT_TABLE, load_muct
from ._pairing import pair

_LOADERS: dict[str, Callable[..., Bunch]] = {
    "ckplus": load_ckplus,
    "ckplus-classes": load_ckplus,
    "imm": load_imm,
    "muct": load_muct,
    "fer2013": load_fer2013,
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
        `"fer2013"` for FER2013's table or its folder, and `"folder"` for anything else. That includes IMM, MUCT and
        a copy of CK+ by class once a table of labels is added.

    See Also
    --------
    load_dataset : Load a folder by its layout.

    Examples
    --------
    >>> import tempfile
    >>> from skaam.datasets import detect_layout
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     detect_layout(folder)
    'folder'
    """
    if Path(folder).is_file() and Path(folder).suffix.lower() == ".csv":
        return "fer2013"
    files = list_files(folder)
    images = images_among(files)
    if not images and fer_table_among(files):
        return "fer2013"
    frames = [path for path in images if FRAME_NAME.fullmatch(path.stem)]
    mostly_frames = 2 * len(frames) > len(images)
    if mostly_frames and annotations_among(files, "(emotion|facs)"):
        return "ckplus"
    is_imm = 2 * sum(bool(IMM_NAME.fullmatch(path.stem)) for path in images) > len(images)
    is_muct = bool(images) and any(path.name.lower() == MUCT_TABLE for path in files)
    if not (mostly_frames or is_imm or is_muct) or any(map(gives_labels, find_label_tables(files))):
        return "folder"
    if mostly_frames and all(class_of(frame, Path(folder)) for frame in frames):
        return "ckplus-classes"
    if is_muct:
        return "muct"
    return "imm" if is_imm and any(path.suffix.lower() == ".asf" for path in files) else "folder"


def load_dataset(folder: PathLike, *, layout: str | None = None, **options: Any) -> Bunch:
    """Load a folder with the loader that suits its layout.

    Parameters
    ----------
    folder : path
        The data set.
    layout : str, optional
        One of `detect_layout`'s answers, in place of asking it. `labels` and `label_pattern` imply `"folder"`.
    **options
        For `load_ckplus` or `load_folder`. One that the layout's loader does not have is an error, except that
        `landmarks` may name a file, a folder or a pattern in every layout. Its points then replace the set's own.

    Returns
    -------
    Bunch
        The loader's `data`, `labels`, `target`, `target_names`, `groups` and `split`, and the `layout`.

    See Also
    --------
    detect_layout : Tell the layout alone.
    load_folder : The loader for your own sets.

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
    layout = layout or ("folder" if "labels" in options or options.get("label_pattern") else detect_layout(folder))
    if layout not in _LOADERS:
        raise ValueError(f"layout must be one of {', '.join(_LOADERS)}, but is {layout!r}.")
    loader = _LOADERS[layout]
    has_files = layout not in ("folder", "fer2013")
    chosen = options.pop("landmarks") if has_files and not isinstance(options.get("landmarks", True), bool) else None
    for name in sorted(options.keys() - inspect.signature(loader).parameters.keys()):
        raise ValueError(f"{folder} has the layout {layout!r}, to which the option {name} does not apply.")
    dataset = loader(folder, **options)
    if chosen is not None:
        dataset.data = _with_landmarks_from(chosen, Path(folder), dataset.data)
    return Bunch(**dataset, layout=layout)


def _with_landmarks_from(choice: PathLike, root: Path, faces: list[Face]) -> list[Face]:
    files = list_files(root)
    given: dict[Path, list[Points]] = defaultdict(list)
    for path, face in pair(root, images_among(files), read_shapes(root, files, choice)):
        given[path] += [] if face.landmarks is None else [face.landmarks]

    def annotated(face: Face) -> Face:
        shapes = given[Path(str(face.image))]
        if len(shapes) > 1:
            raise ValueError(f"{choice} has {len(shapes)} shapes for {face.image}, which shows one face. Keep one.")
        return replace(face, landmarks=next(iter(shapes), None), neutral=face.neutral and annotated(face.neutral))

    return list(map(annotated, faces))
