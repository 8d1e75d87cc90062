"""A model taken apart, so that each face is searched once and then read by the steps after the fitter."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import joblib
import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from .._cache import bypassed
from .._core.jit import Floats
from .._faces import Face, FittedFace
from .._files import PathLike
from .._fitters.base import Fitter, locator_of
from .._images import load_grey
from .._locate.confidence import CONFIDENT
from .._locate.crowd import SMALLEST_FACE
from .._locate.locator import NOT_FOUND, Locator
from .._pipeline import ExpressionPipeline
from .._pretrained import READY_FITTERS, load_pretrained
from .rows import Columns, Row


def load_model(path: PathLike) -> Any:
    """Load a joblib file, which runs any code that it holds."""
    with Path(path).open("rb") as file:
        try:
            return joblib.load(file)
        except Exception as error:  # unpickling a wrong file can raise anything
            raise ValueError(f"{path} cannot be loaded as a model ({type(error).__name__}: {error}).") from error


@dataclass(frozen=True)
class _Steps:
    """What follows a model's fitter. `locator` is that fitter's, if the faces are found by another."""

    pipeline: Any
    locator: Locator | None

    def apply(self, method: str, batch: "_Batch") -> Any:
        faces = batch.found_by(self.locator) if self.locator else batch.faces
        # No photo or frame comes twice, and the caller has spread the work already.
        with bypassed(), joblib.parallel_config(backend="sequential"):
            return np.asarray(getattr(self.pipeline, method)(list(faces)))


@dataclass(frozen=True)
class _Batch:
    """Found faces, and their rows."""

    faces: list[FittedFace]
    rows: list[Row]
    _searches: dict[bytes, list[FittedFace]] = field(default_factory=dict)

    def found_by(self, locator: Locator) -> list[FittedFace]:
        """Search the rows' boxes with another fitter. Models that share one share its searches."""
        key = locator.mean_shape.tobytes()
        if key not in self._searches:
            self._searches[key] = [
                replace(_search(locator, Face(face.image, box=row.box)), neutral=_again(locator, face.neutral))
                for face, row in zip(self.faces, self.rows, strict=True)
            ]
        return self._searches[key]


class Reader:
    """Finds faces and makes their rows. It never changes the model."""

    def __init__(
        self,
        model: Any = None,
        *,
        largest: bool = False,
        cropped: bool = False,
        points: int | None = None,
        actions: bool = False,
        uncertainty: bool = True,
    ) -> None:
        model = load_pretrained("smile") if model is None else getattr(model, "best_estimator_", model)
        self.locator = _locator_in(model)
        is_classifier = isinstance(model, Pipeline) and hasattr(model, "classes_")
        self.largest, self.cropped = largest, cropped or self.locator.detector == "cropped"
        if points is not None and points != len(self.locator.mean_shape):
            if points not in READY_FITTERS:
                raise ValueError(f"points must be one of {sorted(READY_FITTERS)}, but is {points!r}.")
            if not is_classifier:
                raise ValueError(f"The model finds {len(self.locator.mean_shape)} points, not {points}.")
            self.locator = _locator_in(load_pretrained(READY_FITTERS[points]))
        if self.cropped:
            self.locator = replace(self.locator, detector="cropped")
        if not uncertainty:
            self.locator = replace(self.locator, uncertainty_model=None)
        self._classifier = self._steps_of(model) if is_classifier else None
        self._actions = self._steps_of(load_pretrained("actions")) if actions else None
        self._is_multilabel = is_classifier and getattr(model[-1], "multilabel_", False)
        classes = getattr(model[-1], "unit_names_", model.classes_) if is_classifier else ()
        self.columns = Columns(
            n_points=len(self.locator.mean_shape),
            classes=tuple(map(str, classes)) if hasattr(model, "predict_proba") else (),
            actions=tuple(self._actions.pipeline.get_feature_names_out()) if self._actions else (),
            has_uncertainty=self.locator.uncertainty_model is not None,
        )

    def read_photo(self, name: str | int, faces: Sequence[Face]) -> list[Row]:
        """Read one image: in the boxes that `faces` have, and otherwise every face, largest first."""
        grey = load_grey(faces[0].image)
        found = [each for face in faces for each in self.find(replace(face, image=grey))]
        return self.read([Row(name, face=number) for number in range(len(found))], found)

    def read(self, rows: Sequence[Row], faces: Sequence[FittedFace]) -> list[Row]:
        """Fill each row from its face. Many at once cost far less than one at a time."""
        rows = [self._placed(row, face) for row, face in zip(rows, faces, strict=True)]
        good = [place for place, row in enumerate(rows) if not row.error]
        if good:
            batch = _Batch([faces[place] for place in good], [rows[place] for place in good])
            for place, classes, actions in zip(good, self._classes(batch), self._measure(batch), strict=True):
                rows[place] = replace(rows[place], **classes, actions=actions)
        return rows

    def _steps_of(self, model: Pipeline) -> _Steps:
        own, rest = _locator_in(model), model[1:]
        if self.cropped and isinstance(rest, ExpressionPipeline):
            rest.min_confidence = 0.0
        elif self.cropped and "actions" in rest.named_steps:
            rest.set_params(actions__min_confidence=0.0)
        return _Steps(rest, None if np.array_equal(own.mean_shape, self.locator.mean_shape) else own)

    def find(self, face: Face) -> list[FittedFace]:
        """Search in the face's box, or else find the faces in its image. There is always at least one record."""
        locator = self.locator
        if face.box is None and not self.largest:
            fits = locator.all_fits(load_grey(face.image), SMALLEST_FACE)
            found = [locator.report(face, fit) for fit in fits] or [locator.report(face, NOT_FOUND)]
        else:
            found = [_search(locator, face)]
        if face.neutral is None:
            return found
        neutral = _search(locator, face.neutral)
        return [replace(each, neutral=neutral) for each in found]

    def _placed(self, row: Row, face: FittedFace) -> Row:
        if face.failure:
            return replace(row, face=None, error=face.failure)
        is_doubtful = face.confidence < CONFIDENT and not self.cropped
        return replace(
            row,
            confidence=face.confidence,
            box=self.locator.box_of(face.landmarks),
            points=face.landmarks,
            uncertainty=face.uncertainty,
            name=face.name,
            scale=face.scale,
            error=f"the best fit in it is doubtful, with a confidence of {face.confidence:.2f}"
            if is_doubtful
            else None,
        )

    def _classes(self, batch: _Batch) -> Iterator[dict[str, Any]]:
        if self._classifier is None:
            return ({} for _ in batch.faces)
        if not self.columns.classes:
            return ({"label": str(label)} for label in self._classifier.apply("predict", batch))
        return map(self._verdict, self._classifier.apply("predict_proba", batch))

    def _verdict(self, shares: Floats) -> dict[str, Any]:
        if np.isnan(shares).any():
            return {"error": "the model's own fitter finds no face there"}
        by_class = dict(zip(self.columns.classes, shares.tolist(), strict=True))
        present = "+".join(name for name, share in by_class.items() if share > 0.5)
        label = present if self._is_multilabel else self.columns.classes[shares.argmax()]
        return {"label": label, "probabilities": by_class}

    def _measure(self, batch: _Batch) -> list[dict[str, float]]:
        if self._actions is None:
            return [{} for _ in batch.faces]
        table = self._actions.apply("transform", batch)
        return [
            {} if np.isnan(row).any() else dict(zip(self.columns.actions, row.tolist(), strict=True)) for row in table
        ]


def _locator_in(model: Any) -> Locator:
    first = model[0] if isinstance(model, Pipeline) else model
    fitter = first.estimator if isinstance(first, FrozenEstimator) else first
    if not isinstance(fitter, Fitter):
        raise ValueError(
            "Expected a fitter that searches photos, or a pipeline that starts with one, "
            f"but the model starts with {type(fitter).__name__}."
        )
    return locator_of(fitter)


def _search(locator: Locator, face: Face) -> FittedFace:
    grey = load_grey(face.image)
    fit = locator.main_fit(grey) if face.box is None else locator.fit_in_box(grey, face.box)
    return locator.report(face, fit or NOT_FOUND)


def _again(locator: Locator, face: FittedFace | None) -> FittedFace | None:
    return face and _search(locator, Face(face.source))
