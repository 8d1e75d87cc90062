"""Train a model on a whole data set."""

from dataclasses import dataclass
from typing import Any

import joblib
import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Bunch

from .._analysis.text import printable
from .._files import PathLike, whole_file
from .._fitters.base import Fitter
from .._parallel import Workers
from .._recipes import make_expression_pipeline
from .data import (
    TRAINED_FITTERS,
    Fault,
    are_bare_shapes,
    check_classes_left,
    find_input_faults,
    is_mostly_annotated,
    list_faults,
    make_fitter,
    search,
    search_fault,
    suitable_features,
    without_unused_neutrals,
)


@dataclass(frozen=True)
class Training:
    model: Any
    fitter: str
    n_faces: int
    classes: list[str]
    faults: list[Fault]

    def save(self, path: PathLike) -> None:
        with whole_file(path, "wb") as file:
            joblib.dump(self.model, file)

    def __str__(self) -> str:
        what = f"a pipeline for {', '.join(map(printable, self.classes))} with " if self.classes else ""
        return f"{what}the fitter {self.fitter!r}, trained on {self.n_faces:,} faces"


def train(dataset: Bunch, workers: Workers, fitter: str | None = None, features: str | None = None) -> Training:
    """Train an expression pipeline, or a fitter alone if there are no labels."""
    labelled = dataset.target is not None
    if not labelled and all(face.landmarks is None for face in dataset.data):
        raise ValueError("The data has neither labels nor landmarks, so there is nothing to learn.")
    usual = "cascade" if is_mostly_annotated(dataset.data) or not labelled else "ready"
    fitter = fitter or ("given" if are_bare_shapes(dataset.data) else usual)
    features = features or suitable_features(dataset.data)
    if not labelled and fitter not in TRAINED_FITTERS:
        raise ValueError(f"The data has no labels, and the fitter {fitter!r} learns nothing from landmarks.")
    finder = make_fitter(fitter, workers.n_jobs, workers.verbose)
    pipeline = make_expression_pipeline(finder, features=features, n_jobs=workers.n_jobs)
    faces = without_unused_neutrals(dataset.data, [features])
    causes = find_input_faults(faces, fitter, workers)
    rows = [row for row, cause in enumerate(causes) if not cause]
    finder.fit([faces[row] for row in rows], None)
    if not labelled:
        n_faces = sum(faces[row].landmarks is not None for row in rows)
        _forget_run(finder)
        return Training(finder, fitter, n_faces, [], list_faults(faces, causes))

    found = dict(zip(rows, search(finder, [faces[row] for row in rows], workers), strict=True))
    for row, face in found.items():
        causes[row] = search_fault(face, features)
    rows, faults = [row for row in rows if not causes[row]], list_faults(faces, causes)
    labels = np.array(dataset.target_names)[dataset.target[rows]]
    check_classes_left(labels, faults, "the data")
    pipeline[1:].fit([found[row] for row in rows], labels)
    _forget_run(finder)
    pipeline.set_params(**{name: None for name in pipeline.get_params() if name.endswith("__n_jobs")})
    return Training(pipeline, fitter, len(rows), pipeline.classes_.tolist(), faults)


def _forget_run(fitter: Any) -> None:
    """Take this run's settings out of a fitter that is to be saved."""
    inner = fitter.estimator if isinstance(fitter, FrozenEstimator) else fitter
    if isinstance(inner, Fitter):
        inner.set_params(n_jobs=None, verbose=None, on_failure="raise")
