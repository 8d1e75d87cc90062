"""The Extended Cohn-Kanade set, as distributed or as a copy with one folder a class."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cache
from numbers import Integral
from pathlib import Path
from typing import Literal

import numpy as np
from sklearn.utils import Bunch

from .._faces import Face
from .._files import PathLike
from ..io._formats import MAX_BYTES_FOR_ONE_IMAGE
from ..io._read import blaming, check_file, read_records, to_face
from ..io._text import content_lines, parse_number
from ._bunch import as_bunch
from ._classes import EXPRESSIONS, class_key
from ._listing import images_among, list_files, warn_about

FRAME_NAME = re.compile(r"(S[0-9]{3})_([0-9]{3})_([0-9]{8})", re.IGNORECASE)

_N_POINTS = 68


@dataclass
class _Sequence:
    subject: str
    label: str | None = None
    frames: list[Path] = field(default_factory=list)  # those that may show the label, ending at the peak
    first: Path | None = None  # the neutral frame
    second: Path | None = None  # which is still neutral
    units: frozenset[int] | None = None  # at the peak


def load_ckplus(
    folder: PathLike,
    *,
    include_contempt: bool = True,
    include_neutral: bool = False,
    n_frames: int = 1,
    landmarks: bool = True,
    target: Literal["emotion", "action_units"] = "emotion",
) -> Bunch:
    """Load the labelled sequences of CK+.

    Parameters
    ----------
    folder : path
        Holds the image, `Emotion` and `Landmarks` folders under any names, or one folder a class. Either way the
        frames have names such as `S005_001_00000011.png`.
    include_contempt : bool, default=True
        False leaves the six basic expressions.
    include_neutral : bool, default=False
        Whether to add the class `"neutral"`: the first frame of each loaded sequence, or of each sequence in a
        copy's neutral folder.
    n_frames : int, default=1
        How many frames to take from the end of each sequence. The neutral first frame is never among them.
    landmarks : bool, default=True
        Whether to read the landmark files, where there are any.
    target : {"emotion", "action_units"}, default="emotion"
        `"action_units"` loads every sequence that has a file in the `FACS` folder, also those with no emotion.
        A unit that the file lists is present, whatever its intensity. Neutral frames have none.

    Returns
    -------
    Bunch
        `data` holds the faces, each with its sequence's first frame as `neutral` if the folder has it. `groups` is
        the subject, such as `"S005"`. `target` indexes `target_names`, which are those present of anger, contempt,
        disgust, fear, happiness, sadness, surprise and neutral, in that order; `labels` holds the names.
        For action units, `target` is `(n, units)` of 0 and 1, `target_names` are those that occur of `"AU1"`,
        `"AU2"` and so on, and `labels` is None.

    See Also
    --------
    load_dataset : Load a set in any layout.

    References
    ----------
    .. [1] P. Lucey, J. F. Cohn, T. Kanade, J. Saragih, Z. Ambadar and I. Matthews, "The Extended Cohn-Kanade Dataset
       (CK+): a complete dataset for action unit and emotion-specified expression", CVPR Workshops 2010.

    Examples
    --------
    >>> from skaam.datasets import load_ckplus
    >>> len(load_ckplus("CK+").data)  # doctest: +SKIP
    327
    """
    if not isinstance(n_frames, Integral) or n_frames < 1:
        raise ValueError(f"n_frames must be a whole number from 1 up, but is {n_frames!r}.")
    if target not in ("emotion", "action_units"):
        raise ValueError(f"target must be 'emotion' or 'action_units', but is {target!r}.")
    files, by_units = list_files(folder), target == "action_units"
    sequences = _find_sequences(Path(folder), files, by_units)
    shapes = _by_stem(annotations_among(files, "landmarks")) if landmarks else {}
    wanted = [name for name in EXPRESSIONS[1:] if include_contempt or name != "contempt"]
    if by_units:
        chosen = [one for one in sequences if one.units is not None and (include_contempt or one.label != "contempt")]
    else:
        chosen = [one for one in sequences if one.label in wanted]
    if not chosen:
        raise ValueError(f"{folder} has no CK+ sequence with both a label and its peak frame.")
    firsts = defaultdict(list)
    for sequence in sequences:
        firsts[sequence.subject] += [sequence.first] if sequence.first else []

    def face(frame: Path, subject: str, neutral: Path | None = None) -> Face:
        alone = _read_face(frame, subject, shapes.get(_frame_stem(frame)))
        return replace(alone, neutral=neutral_face(neutral, subject)) if neutral else alone

    neutral_face = cache(face)
    faces, shown = [], []
    for sequence in chosen:
        for frame in sequence.frames[-n_frames:]:
            faces.append(face(frame, sequence.subject, sequence.first or next(iter(firsts[sequence.subject]), None)))
            shown.append(sequence)
    if include_neutral:
        calm = chosen if by_units else [one for one in sequences if one.label in (*wanted, "neutral")]
        if not any(sequence.first for sequence in calm):
            raise ValueError(f"{folder} has no neutral frames, so include_neutral=True needs the full CK+.")
        for sequence in calm:
            if sequence.first:
                # A frame minus itself is exactly zero, which would give the class away.
                other = next((path for path in firsts[sequence.subject] if path != sequence.first), sequence.second)
                faces.append(face(sequence.first, sequence.subject, other))
                shown.append(_Sequence(sequence.subject, "neutral"))
    if by_units:
        return _with_units(faces, [sequence.units or frozenset() for sequence in shown])
    labels = [str(sequence.label) for sequence in shown]
    return as_bunch(faces, labels, [name for name in (*wanted, "neutral") if name in labels])


def _with_units(faces: list[Face], present: list[frozenset[int]]) -> Bunch:
    dataset, units = as_bunch(faces), sorted(frozenset().union(*present))
    dataset.target = np.array([[unit in shown for unit in units] for shown in present], dtype=np.intp)
    dataset.target_names = [f"AU{unit}" for unit in units]
    return dataset


def annotations_among(files: Iterable[Path], kind: str) -> list[Path]:
    """Pick the files with names such as `S005_001_00000011_emotion.txt`."""
    pattern = re.compile(rf"{FRAME_NAME.pattern}_{kind}\.txt", re.IGNORECASE)
    return [path for path in files if pattern.fullmatch(path.name)]


def class_of(frame: Path, root: Path) -> str | None:
    """Return the expression that a folder between `root` and `frame` is named after."""
    for folder in reversed(frame.relative_to(root).parts[:-1]):
        if (name := class_key(re.sub("[^a-z]", "", folder.lower()))) in EXPRESSIONS:
            return name
    return None


def _find_sequences(root: Path, files: list[Path], by_units: bool) -> list[_Sequence]:
    images = images_among(files)
    frames = [path for path in images if FRAME_NAME.fullmatch(path.stem)]
    if not frames:
        raise ValueError(f"{root} has no CK+ frames. Expected images with names such as S005_001_00000011.png.")
    warn_about([path for path in images if not FRAME_NAME.fullmatch(path.stem)], "Left out images with no CK+ name")
    emotions = _by_stem(annotations_among(files, "emotion"))
    codings = _by_stem(annotations_among(files, "facs")) if by_units else {}
    if by_units and not codings:
        raise ValueError(f"{root} has no action units. Expected the FACS folder's files (*_facs.txt) below it.")
    if emotions or codings:  # a copy by class may lie beside the original
        frames = [path for path in frames if class_of(path, root) is None] or frames
    runs = defaultdict(list)
    for stem, frame in sorted(_by_stem(frames).items()):
        runs[stem[:8]].append(frame)
    if emotions or codings:
        return _label_by_files(runs, emotions, codings)
    return [_label_by_folder(name, run, root) for name, run in runs.items()]


def _label_by_files(
    runs: dict[str, list[Path]], emotions: dict[str, Path], codings: dict[str, Path]
) -> list[_Sequence]:
    sequences = {name: _Sequence(name[:4], first=_neutral_frame(run)) for name, run in runs.items()}
    lost = []
    for kind, files in (("emotion", emotions), ("FACS", codings)):
        for stem, file in files.items():
            run = [frame for frame in runs.get(stem[:8], []) if _frame_stem(frame) <= stem]
            if not run or _frame_stem(run[-1]) != stem:
                lost.append(file)
                continue
            sequence = sequences[stem[:8]]
            if (sequence.label if kind == "emotion" else sequence.units) is not None:
                raise ValueError(f"{file} is the second {kind} file of the sequence {stem[:8]}. Remove one.")
            if kind == "emotion":
                sequence.label = _read_emotion(file)
            else:
                sequence.units = _read_units(file)
            sequence.frames = [frame for frame in run if frame != sequence.first] or run
            sequence.second = next((frame for frame in run[1:-1] if int(_frame_stem(frame)[9:]) == 2), None)
    warn_about(lost, "Left out labels whose frame was not found")
    return list(sequences.values())


def _neutral_frame(run: list[Path]) -> Path | None:
    # In a copy that holds only the last frames, the earliest one is far from neutral.
    return run[0] if int(_frame_stem(run[0])[9:]) <= 1 else None


def _label_by_folder(name: str, run: list[Path], root: Path) -> _Sequence:
    sequence = _Sequence(name[:4])
    for frame in run:
        label = class_of(frame, root)
        if label is None:
            raise ValueError(
                f"{frame} has no label. Expected the Emotion folder's files (*_emotion.txt) below {root}, "
                f"or the frames in folders named {', '.join(EXPRESSIONS[1:])} or neutral."
            )
        if label == "neutral":
            sequence.first = sequence.first or frame
        elif sequence.label in (None, label):
            sequence.label = label
            sequence.frames.append(frame)
        else:
            raise ValueError(f"{sequence.frames[0]} and {frame} are frames of one sequence, but in different classes.")
    if sequence.first is None and len(run) > 1 and _neutral_frame(run):
        sequence.first = sequence.frames.pop(0)
    sequence.label = sequence.label or "neutral"
    return sequence


def _frame_stem(path: Path) -> str:
    return path.name[:17].upper()


def _by_stem(paths: Iterable[Path]) -> dict[str, Path]:
    found: dict[str, Path] = {}
    for path in paths:
        if (other := found.setdefault(_frame_stem(path), path)) != path:
            raise ValueError(f"{other} and {path} are for the same frame. Pass a folder that holds one copy of CK+.")
    return found


def _read_emotion(file: Path) -> str:
    with blaming(file):
        check_file(file, MAX_BYTES_FOR_ONE_IMAGE)
        codes = [parse_number(text, number) for number, text in content_lines(file)]
        if len(codes) != 1 or codes[0] not in range(len(EXPRESSIONS)):
            raise ValueError(f"expected one emotion code from 0 to 7, but got {codes[:3] or 'none'}")
    return EXPRESSIONS[int(codes[0])]


def _read_units(file: Path) -> frozenset[int]:
    units = set()
    with blaming(file):
        check_file(file, MAX_BYTES_FOR_ONE_IMAGE)
        for number, text in content_lines(file):
            values = [parse_number(cell, number) for cell in text.split()]
            if len(values) > 2 or values[0] not in range(100):
                raise ValueError(f"line {number}: expected an action unit and its intensity, but got {values[:3]}")
            units.add(int(values[0]))
    return frozenset(units - {0})  # FACS calls a neutral face AU0


def _read_face(frame: Path, subject: str, shape_file: Path | None) -> Face:
    if shape_file is None:
        return Face(frame, subject=subject)
    (record,) = read_records(shape_file)
    with blaming(shape_file):
        if record.points is not None and len(record.points) != _N_POINTS:
            raise ValueError(
                f"it has {len(record.points)} points, but CK+ has {_N_POINTS}. Restore it, or pass landmarks=False"
            )
        return to_face(record._replace(subject=subject), frame, None)
