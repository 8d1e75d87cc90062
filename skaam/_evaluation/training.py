"""Train a model on a whole data set, in the way that a fold of `evaluate` does."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import joblib
import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils import Bunch

from .._analysis.text import printable
from .._cache import bypassed
from .._core.geometry.schemes import known_scheme
from .._faces import Face
from .._files import PathLike, whole_file
from .._fitters.base import Fitter
from .._parallel import Workers
from .answers import labels_of
from .data import as_dataset, part_of
from .faults import Fault, check_classes_left, input_faults, list_faults, search_faults
from .folds import on_this_machine, search, without_unused_neutrals
from .models import fit_by_subject, learns, set_threads, split_model, thawed
from .recipe import Recipe
from .results.landmarks import length

_SIMILAR_SCALES = 0.1  # within this share of their mean, one factor turns the mean error into their unit


@dataclass(frozen=True)
class Training:
    model: Any
    recipe: Recipe
    n_faces: int
    classes: list[str]
    faults: list[Fault]
    estimate: str  # of the error of a fitter that was trained here, or else empty

    def save(self, path: PathLike) -> None:
        with whole_file(path, "wb") as file:
            joblib.dump(self.model, file)

    def __str__(self) -> str:
        kind = "a network" if self.recipe.classifier == "network" else "a pipeline"
        what = f"{kind} for {', '.join(printable(str(name)) for name in self.classes)} with " if self.classes else ""
        return f"{what}the fitter {self.recipe.fitter!r}, trained on {self.n_faces:,} faces"


@bypassed()  # no face comes twice
def train(recipe: Recipe, dataset: Bunch, workers: Workers) -> Training:
    """Train an expression pipeline, or a fitter alone if there are no labels. A set's test part is left out."""
    dataset = part_of(as_dataset(dataset), "train")
    recipe = recipe.suited_to(dataset)
    model = recipe.make(recipe.make_fitter())
    fitter, rest = split_model(model)
    if rest is None and not learns(fitter):
        raise ValueError(f"The data has no labels, and the fitter {recipe.fitter!r} learns nothing from landmarks.")
    faces = without_unused_neutrals(dict(enumerate(dataset.data)), [model])
    causes = input_faults(fitter, faces, workers)
    faces = {row: face for row, face in faces.items() if row not in causes}
    if learns(fitter):
        fitter.set_params(n_jobs=workers.n_jobs, verbose=workers.verbose, on_bad_annotation="keep")
        fitter.fit(list(faces.values()))
    if rest is None:
        rows = [row for row, face in faces.items() if face.landmarks is not None]
    else:
        found = search(fitter, faces, workers)
        causes |= search_faults(rest, found)
        rows = [row for row in found if row not in causes]
        target = dataset.target[rows]
        check_classes_left(target, list_faults(dataset.data, causes), "the data")
        labels = labels_of(target, dataset.target_names)
        groups = None if dataset.groups is None else dataset.groups[rows]
        with on_this_machine(workers):
            fit_by_subject(set_threads(rest, workers.n_jobs), [found[row] for row in rows], labels, groups)
        if target.ndim == 2:  # a table of 0 and 1 names no unit
            thawed(model[-1]).unit_names_ = list(dataset.target_names)
    _forget_run(model)
    estimate = _error_estimate(fitter, faces.values()) if learns(fitter) else ""
    classes = [] if rest is None else dataset.target_names if target.ndim == 2 else model.classes_.tolist()
    return Training(model, recipe, len(rows), classes, list_faults(dataset.data, causes), estimate)


def _error_estimate(fitter: Fitter, faces: Collection[Face]) -> str:
    if fitter.held_out_pixels_ is None:
        return "There are too few annotated images to estimate the fitter's error."
    scales = np.array([face.scale or np.nan for face in faces if face.landmarks is not None])
    scaled = ""
    if np.ptp(scales) < _SIMILAR_SCALES * scales.mean():
        scaled = f"{length(fitter.held_out_pixels_ * scales.mean())} in the unit of the scale, "
    return (
        f"On new images, expect a mean error of about {length(fitter.held_out_pixels_)} pixels ({scaled}"
        f"{fitter.held_out_error_:.2%} of the size). That is a quick estimate, which `skaam evaluate` can check."
    )


def _forget_run(model: Any) -> None:
    """Take this run's settings out of a model that is to be saved. One that learned from crops then reads photos."""
    first = split_model(model)[0]
    fitter, is_learned = thawed(first), learns(first)
    if isinstance(fitter, Fitter):
        fitter.set_params(n_jobs=None, verbose=None, on_bad_annotation="raise")
        if fitter.detector == "cropped":  # one that learned from crops would otherwise take a photo for a crop
            fitter.set_params(detector="face" if is_learned and known_scheme(fitter.mean_shape_) else "auto")
    if isinstance(model, Pipeline):
        model.steps[-1] = (model.steps[-1][0], thawed(model[-1]))
        set_threads(model, None)
