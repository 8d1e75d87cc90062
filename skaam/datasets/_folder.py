"""Any folder of images, with whatever landmarks and labels it holds."""

import re
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

from sklearn.utils import Bunch

from .._faces import Face
from .._files import PathLike
from ..io import _csv
from ..io._formats import FORMATS, image_stem, is_landmark_file
from ..io._read import blaming, checked_size, read_records
from ..io._records import OtherContentError, Record, Size
from ._bunch import as_bunch
from ._ckplus import FRAME_NAME
from ._labels import Tags, find_label_table, folder_labels, holds_predictions, open_label_table, read_tags
from ._listing import images_among, list_files, warn_about, warn_of_other_images
from ._pairing import Index, Item, pair


def load_folder(
    folder: PathLike,
    *,
    landmarks: PathLike | bool = True,
    labels: PathLike | bool = True,
    subject_pattern: str | None = None,
    image_size: Size | None = None,
    y_up: bool = False,
    group: str | None = None,
) -> Bunch:
    """Load the images below a folder, with their landmarks, labels and subjects where it has them.

    Files are paired by stem. An image without landmarks loads as `Face(image)`, and a folder without images loads
    its bare shapes. Whatever is left out is named in a warning, and an ambiguous pairing is an error.

    Parameters
    ----------
    folder : path
        Searched at every depth.
    landmarks : bool, path or pattern, default=True
        True reads every landmark file below `folder`: beside the images, in a folder of their own, or one for
        the set. A file, a folder or a pattern such as `"*.pts"` reads only those, and False reads none.
    labels : bool or path, default=True
        True takes a CSV file with the columns file, label and optionally subject if `folder` has one, and
        otherwise one folder a class. A path names the CSV file, and False gives no labels.
    subject_pattern : str, optional
        A regular expression that finds the subject in each file's name, such as `r"^(\\d+)_"` for `001_03.jpg`.
    image_size, y_up, group
        As in `skaam.io.read_landmarks`.

    Returns
    -------
    Bunch
        `data` holds the faces, `target` indexes `target_names`, and `groups` holds the subjects. What the folder
        does not give is None.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from skaam.datasets import load_folder
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     for name in ["happy", "sad"]:
    ...         pathlib.Path(folder, name).mkdir()
    ...         pathlib.Path(folder, name, "1.jpg").touch()
    ...     load_folder(folder).target_names
    ['happy', 'sad']
    """
    root = Path(folder)
    files = list_files(root)
    warn_of_other_images(files)
    shapes = _read_shapes(root, files, landmarks, y_up=y_up, group=group)
    items = pair(root, images_among(files), shapes, checked_size(image_size))
    if not items:
        raise ValueError(f"{root} holds no images and no landmark files.")
    tags = _find_tags(root, files, items, labels)
    labelled = any(tag.label is not None for tag in tags.values())
    if labelled:
        unlabelled = {path: None for path, _ in items if tags[path].label is None}
        warn_about(list(unlabelled), "Left out images that have no label")
        items = [item for item in items if item.path not in unlabelled]
    faces = _with_subjects(items, tags, subject_pattern)
    return as_bunch(faces, [str(tags[path].label) for path, _ in items] if labelled else None)


def _read_shapes(root: Path, files: list[Path], choice: PathLike | bool, **options: Any) -> dict[Path, list[Record]]:
    if choice is False:
        return {}
    if choice is True:
        candidates = list(filter(is_landmark_file, files))
    elif (path := _inside_or_as_given(root, choice)).is_file():
        return {path: read_records(path, **options)}
    elif path.is_dir():
        candidates = list(filter(is_landmark_file, list_files(path)))
    else:
        candidates = [file for file in files if file.suffix.lower() in FORMATS and file.match(str(choice))]
    shapes = {}
    for file in candidates:
        try:
            if choice is True and file.suffix.lower() == ".csv" and _holds_found_points(file):
                warn_about([file], "Did not take found points as annotations (name the file in `landmarks` to do so)")
            else:
                shapes[file] = read_records(file, **options)
        except OtherContentError as error:
            if re.search("landmark|point|coord", file.stem, re.IGNORECASE):
                warnings.warn(f"Took no landmarks from {error}", stacklevel=3)
    if choice is not True and not shapes:
        raise ValueError(f"landmarks={str(choice)!r} matches no landmark file, in {root} or elsewhere.")
    return shapes


def _holds_found_points(file: Path) -> bool:
    with blaming(file):
        return holds_predictions(_csv.open_table(file))


def _inside_or_as_given(root: Path, path: PathLike) -> Path:
    return root / path if (root / path).exists() else Path(path)


def _find_tags(root: Path, files: list[Path], items: list[Item], choice: PathLike | bool) -> dict[Path, Tags]:
    paths = list(dict.fromkeys(path for path, _ in items))
    if isinstance(choice, bool):
        table = find_label_table(file for file in files if choice and file.suffix.lower() == ".csv")
    else:
        table = open_label_table(_inside_or_as_given(root, choice))
    index = Index(root, paths, lambda path: image_stem(path) if is_landmark_file(path) else path.name)
    rows = read_tags(table, index) if table else {}
    tags = {path: rows.get(path, Tags()) for path in paths}
    if choice is not False and all(tag.label is None for tag in tags.values()):
        for path, label in folder_labels(root, paths).items():
            tags[path] = tags[path]._replace(label=label)
    return tags


def _with_subjects(items: list[Item], tags: dict[Path, Tags], pattern: str | None) -> list[Face]:
    try:
        finder = None if pattern is None else re.compile(pattern)
    except re.error as error:
        raise ValueError(f"subject_pattern {pattern!r} is not a regular expression: {error}.") from error
    named_as_ckplus = all(FRAME_NAME.fullmatch(path.stem) for path, _ in items)
    faces = []
    for path, face in items:
        subject = tags[path].subject or face.subject or (path.name[:4].upper() if named_as_ckplus else None)
        if finder:
            found = finder.search(path.name)
            if found is None:
                raise ValueError(f"{path}: subject_pattern {pattern!r} finds no subject in its name.")
            subject = found[1 if finder.groups else 0]
        faces.append(face if subject == face.subject else replace(face, subject=subject))
    unknown = [path for (path, _), face in zip(items, faces, strict=True) if face.subject is None]
    if 0 < len(unknown) < len(faces):
        raise ValueError(
            f"{unknown[0]} has no subject, but {len(faces) - len(unknown)} of the {len(faces)} faces have one. "
            "Give every face a subject, or none: otherwise a person could be in both training and test folds."
        )
    return faces
