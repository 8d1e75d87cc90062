"""Any folder of images, with whatever landmarks and labels it holds."""

import re
from collections.abc import Sequence
from pathlib import Path

from sklearn.utils import Bunch

from .._files import PathLike
from ..io._formats import image_stem, is_landmark_file
from ..io._read import checked_size
from ..io._records import Size
from ._annotations import read_shapes
from ._bunch import as_bunch
from ._ckplus import FRAME_NAME
from ._classes import as_classes
from ._fer import fer_table_among, load_fer2013
from ._labels import Tags, are_people, find_label_tables, gives_labels, open_label_table, read_tags
from ._listing import images_among, inside_or_as_given, list_files, warn_about, warn_of_other_images
from ._pairing import Index, Item, pair
from ._subjects import with_neutrals, with_subjects
from ._tree import Tree, as_splits
from ._unused import check_unused_tables


def load_folder(
    folder: PathLike,
    *,
    landmarks: PathLike | bool = True,
    labels: PathLike | bool = True,
    subject_pattern: str | None = None,
    label_pattern: str | None = None,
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
        True takes the tables (`.csv`, `.tsv`, `.xlsx`) with the columns file, label and optionally subject if `folder`
        has any, and otherwise one folder a class. A path names the table, and False gives no labels.
    subject_pattern : str, optional
        A regular expression that finds the subject in each file's name, such as `r"^(\\d+)_"` for `001_03.jpg`.
        One with a slash may also match the path below `folder`, as `"^([^/]+)/"` does for one folder a person.
    label_pattern : str, optional
        The same for the label, such as `r"\\.([A-Z]{2})"` for `KA.HA1.29.tiff`. It overrules tables and folders.
    image_size : (width, height), optional
        Stands in for images that are not at hand.
    y_up : bool, default=False
        Whether a table's y points up, as in the exports of morphometrics tools.
    group : str, optional
        The `.ljson` group or COCO category to read.

    Returns
    -------
    Bunch
        `data` holds the faces and `labels` their classes by name. `target` holds them as indices of `target_names`,
        `groups` the subjects, and `split` whether each is for `"train"`, `"val"` or `"test"`. What the folder does
        not give is None. A person's photo in the class neutral is the `neutral` of their other faces.

    See Also
    --------
    load_dataset : Recognise the well-known sets, too.
    skaam.io.read_landmarks : Read one landmark file.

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
    images = images_among(files)
    if not images and (table := fer_table_among(files)):
        return load_fer2013(table)
    warn_of_other_images(files)
    shapes = read_shapes(root, files, landmarks, y_up=y_up, group=group)
    items = pair(root, images, shapes, checked_size(image_size))
    if not items:
        raise ValueError(f"{root} holds no images and no landmark files.")
    others = [file for file in files if file not in shapes] if len(files) > len(images) + len(shapes) else []
    tags = _find_tags(root, [*others, *shapes], others, items, labels, label_pattern, subject_pattern)
    labelled = any(tag.label is not None for tag in tags.values())
    if labelled:
        warn_about([path for path, tag in tags.items() if tag.label is None], "Left out images that have no label")
        items = [item for item in items if tags[item.path].label is not None]
    paths, rows = [item.path for item in items], [tags[item.path] for item in items]
    subjects = [tag.subject or item.face.subject for tag, item in zip(rows, items, strict=True)]
    faces = with_subjects([item.face for item in items], subjects, paths)
    splits = as_splits([tag.split for tag in rows])
    if not labelled:
        return as_bunch(faces, split=splits)
    classes = as_classes([str(tag.label) for tag in rows], root)
    return as_bunch(with_neutrals(faces, classes), classes, split=splits)


def _find_tags(
    root: Path,
    files: list[Path],
    unread: list[Path],
    items: list[Item],
    choice: PathLike | bool,
    label_pattern: str | None,
    subject_pattern: str | None,
) -> dict[Path, Tags]:
    """Take each file's label, subject and split from the patterns, or else from tables, or else from its path."""
    paths = list(dict.fromkeys(path for path, _ in items))
    if isinstance(choice, bool):
        tables = find_label_tables(files) if choice else []
    else:
        tables = [open_label_table(inside_or_as_given(root, choice))]
    rows = read_tags(tables, Index(root, paths, _name_in_tables)) if tables else {}
    tree = Tree(root, paths)
    by_folder = choice is not False and label_pattern is None and all(row.label is None for row in rows.values())
    labels = tree.labels(len(paths)) if by_folder else _matches("label", label_pattern, root, paths)
    kept = [path for path in paths if path in labels or (path in rows and rows[path].label)] or paths
    subjects, splits = _matches("subject", subject_pattern, root, kept), tree.splits()
    named_as_ckplus = all(FRAME_NAME.fullmatch(path.stem) for path in kept)
    tags, nothing = {}, Tags()
    for path, face in items:
        row = rows.get(path, nothing)
        subject = subjects.get(path) or row.subject
        if subject is None and face.subject is None and named_as_ckplus:
            subject = path.name[:4].upper()
        tags[path] = Tags(labels.get(path) or row.label, subject, row.split or splits.get(path))
    if not (unread or (by_folder and labels)):
        return tags
    known = {
        path: tags[path]
        if tags[path].subject or face.subject is None
        else tags[path]._replace(subject=str(face.subject))
        for path, face in items
    }
    if choice is True:
        used = [table.path for table in tables if gives_labels(table)]
        check_unused_tables(unread, known, used, by_folder and bool(labels))
    if by_folder and labels and are_people(known.values()):
        warn_about(sorted(set(labels.values())), "These folders each hold one subject, so they are not classes")
        return {path: tag._replace(label=None) for path, tag in tags.items()}
    return tags


def _name_in_tables(path: Path) -> str:
    return image_stem(path) if is_landmark_file(path) else path.name


def _matches(what: str, pattern: str | None, root: Path, paths: Sequence[Path]) -> dict[Path, str]:
    if pattern is None:
        return {}
    try:
        finder = re.compile(pattern)
    except re.error as error:
        raise ValueError(f"{what}_pattern {pattern!r} is not a regular expression: {error}.") from error
    matches = {}
    for path in paths:
        found = finder.search(path.name)
        if found is None and "/" in pattern and path.is_relative_to(root):
            found = finder.search(path.relative_to(root).as_posix())
        text = found and next(filter(None, found.groups() or [found[0]]), None)
        if not text:
            raise ValueError(f"{path}: {what}_pattern {pattern!r} finds no {what} in its name.")
        matches[path] = text
    return matches
