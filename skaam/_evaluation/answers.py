"""Translate between a study's numbers of classes or units, and what a model learns from and answers."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from .._core.jit import Floats, Ints
from .data import match_names
from .models import unit_names
from .study import Study


def labels_of(target: np.ndarray, classes: list[Any]) -> np.ndarray:
    """Give what a model learns from: the classes' names, or the table of action units. One unit is two classes."""
    if target.ndim == 1:
        return np.array(classes)[target]
    return target[:, 0] if target.shape[1] == 1 else target


def answers_of(model: Any, faces: Mapping[int, Any], study: Study) -> tuple[dict[int, Any], dict[int, Floats]]:
    """Give the faces' predictions and scores, in the study's order of classes."""
    assert study.target is not None
    X = list(faces.values())
    if isinstance(model, Pipeline) and len(model) > 1 and hasattr(features := model[:-1], "transform"):
        X, model = features.transform(X), model[-1]  # once, for both the classes and the scores
    predicted = np.asarray(model.predict(X))
    method = next((name for name in ("decision_function", "predict_proba") if hasattr(model, name)), None)
    scores = method and getattr(model, method)(X)
    if study.target.ndim == 2:
        predicted, scores = _by_unit(predicted.reshape(len(faces), -1), scores, unit_names(model), study.classes)
    else:
        names = np.asarray(model.classes_).tolist()
        numbers = study.numbers_of(names)
        predicted = numbers[[names.index(name) for name in predicted.tolist()]]
        scores = scores if scores is None else _by_class(np.asarray(scores), numbers, len(study.classes))
    by_row = dict(zip(faces, predicted, strict=True))
    return by_row, {} if scores is None else dict(zip(faces, np.asarray(scores, float), strict=True))


def _by_unit(predicted: Ints, scores: Any, names: list[str] | None, units: list[Any]) -> tuple[Ints, Floats]:
    if isinstance(scores, list):  # a table for each unit, with one column if the unit never varied
        scores = np.transpose([table[:, 1:].sum(axis=1) for table in scores])
    scores = predicted if scores is None else np.reshape(scores, (len(predicted), -1))[:, -predicted.shape[1] :]
    if names is None and predicted.shape[1] != len(units):
        raise ValueError(f"The data has {len(units)} action units, but the model gives {predicted.shape[1]} answers.")
    columns = match_names(units, names or units)
    return predicted[:, columns], scores[:, columns]


def _by_class(scores: Floats, numbers: Ints, n_classes: int) -> Floats | None:
    scores = np.c_[-scores, scores] if scores.ndim == 1 else scores
    if scores.shape[1] != len(numbers):  # one for each pair of classes
        return None
    table = np.full((len(scores), n_classes), -np.inf)  # a fold may lack a class
    table[:, numbers] = scores
    return table
