"""Read the faces in photos, folders and videos, as a stream of rows in which one bad file costs only its own."""

import errno
import os
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import joblib
import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from .._core.jit import Floats
from .._faces import Box, FittedFace
from .._files import PathLike
from .._fitters.base import Fitter, locator_of
from .._images import load_grey
from .._locate.confidence import CONFIDENT
from .._locate.locator import NOT_FOUND
from .._parallel import Workers
from .drawing import save_drawing
from .inputs import Input
from .text import ranked


@dataclass(frozen=True)
class Row:
    """One face, or the reason why a file or frame has none."""

    image: str
    frame: int | None = None
    face: int | None = None
    confidence: float = 0.0
    box: Box | None = None
    points: Floats | None = None
    label: str | None = None
    probabilities: dict[str, float] = field(default_factory=dict)
    error: str | None = None

    def verdict(self, count: int | None = None) -> str:
        return ranked(self.probabilities, count) or self.label or ""


def load_model(path: PathLike) -> Any:
    """Load a joblib file, which runs any code that it holds."""
    with Path(path).open("rb") as file:
        try:
            return joblib.load(file)
        except Exception as error:  # unpickling a wrong file can raise anything
            raise ValueError(f"{path} cannot be loaded as a model ({type(error).__name__}: {error}).") from error


class Reader:
    """A fitter, or a pipeline that starts with one, split so that a photo is decoded and searched once."""

    def __init__(self, model: Any, *, largest_only: bool = False) -> None:
        model = getattr(model, "best_estimator_", model)
        first = model[0] if isinstance(model, Pipeline) else model
        self.fitter = first.estimator if isinstance(first, FrozenEstimator) else first
        if not isinstance(self.fitter, Fitter):
            raise ValueError(
                "Expected a fitter that searches photos, or a pipeline that starts with one, "
                f"but the model starts with {type(self.fitter).__name__}."
            )
        check_is_fitted(self.fitter)
        self.classifier = model[1:] if isinstance(model, Pipeline) and hasattr(model, "classes_") else None
        self.classes = [*map(str, model.classes_)] if hasattr(self.classifier, "predict_proba") else []
        self.largest_only = largest_only
        self.fitter.set_params(on_failure="nan", n_jobs=None, verbose=False)

    def read_photo(self, name: str, image: Any) -> list[Row]:
        """Give a row for each face, largest first, or one for the best guess if no fit is confident."""
        grey = load_grey(image)
        found = self.fitter.transform([grey]) if self.largest_only else self.fitter.transform_all(grey)
        return [self.read_face(name, face, number) for number, face in enumerate(found)] or [
            Row(name, error=NOT_FOUND.reason)
        ]

    def read_face(self, name: str, face: FittedFace, number: int = 0) -> Row:
        if face.failure:
            return Row(name, error=face.failure)
        box = locator_of(self.fitter).box_of(face.landmarks)
        row = Row(name, face=number, confidence=face.confidence, box=box, points=face.landmarks)
        if face.confidence < CONFIDENT:
            return replace(row, error=f"the best fit in it is doubtful, with a confidence of {face.confidence:.2f}")
        if self.classifier is None:
            return row
        if not self.classes:
            return replace(row, label=str(self.classifier.predict([face])[0]))
        probabilities = self.classifier.predict_proba([face])[0]
        by_class = dict(zip(self.classes, probabilities.tolist(), strict=True))
        return replace(row, label=self.classes[np.argmax(probabilities)], probabilities=by_class)


def predict(reader: Reader, inputs: Iterator[Input], workers: Workers) -> Iterator[Row]:
    """Yield the rows in the order of the inputs. Workers read the photos; a video is followed here, frame by frame."""
    for source, rows in workers.map(partial(_read_photo, reader), inputs, "Reading"):
        if source.is_video and not source.error:
            yield from _read_video(reader, source)
        elif source.drawing and any(row.points is not None for row in rows):
            yield from _drawn(source.path, rows, source.drawing_path())
        else:
            yield from rows


def _read_photo(reader: Reader, source: Input) -> tuple[Input, list[Row]]:
    if source.error:
        return source, [Row(source.name, error=source.error)]
    try:
        return source, [] if source.is_video else reader.read_photo(source.name, source.path)
    except Exception as error:  # a decoder can raise anything on a damaged file, and the other files must go on
        return source, [Row(source.name, error=_cause(error, source))]


def _read_video(reader: Reader, source: Input) -> Iterator[Row]:
    seen = False
    try:
        for frame, face in enumerate(reader.fitter.track(source.path)):
            row = replace(reader.read_face(source.name, face), frame=frame)
            seen = seen or not row.error
            yield from _drawn(face.image, [row], source.drawing_path(frame)) if source.drawing else [row]
    except (ValueError, ImportError) as error:
        yield Row(source.name, error=_cause(error, source))
    else:
        if not seen:
            yield Row(source.name, error="no face was found in it")


def _drawn(image: Any, rows: Sequence[Row], path: Path) -> Sequence[Row]:
    try:
        save_drawing(image, [(row.points, row.verdict(2)) for row in rows if row.points is not None], path)
    except OSError as error:
        if error.errno != errno.ENAMETOOLONG:  # any other fault, such as a full disk, would hit every drawing
            raise
        warnings.warn(f"{rows[0].image} is not drawn, as its name is too long.", stacklevel=2)
    return rows


def _cause(error: Exception, source: Input) -> str:
    """Give the message without the file's name, which the row has."""
    path = os.fspath(source.path)
    return str(error).replace(f" {path!r}", "").replace(path, "it").rstrip(".") or type(error).__name__
