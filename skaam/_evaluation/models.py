"""Take a user's model apart: the fitter that searches the photos, and the steps that read what it found."""

from collections.abc import Iterator
from copy import copy
from typing import Any

import numpy as np
from sklearn import clone, get_config
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from .._estimator import Estimator
from .._features.neutral import NeutralDifference
from .._fitters.base import Fitter
from .._fitters.given import GivenLandmarks
from ..classification import CalibratedSVC


def is_frozen(model: Any) -> bool:
    return isinstance(model, FrozenEstimator)


def thawed(model: Any) -> Any:
    """Give the estimator that does a frozen model's or a fitted parameter search's work."""
    while is_frozen(model) or hasattr(model, "best_estimator_"):
        model = model.estimator if is_frozen(model) else model.best_estimator_
    return model


def is_search(model: Any) -> bool:
    """Tell `GridSearchCV` and its relatives."""
    return not is_frozen(model) and all(hasattr(model, name) for name in ("estimator", "cv", "refit"))


def split_model(model: Any) -> tuple[Any, Any]:
    """Give the fitter and the rest, with `None` for a part that the model lacks. Both are the model's own objects."""
    if is_frozen(model):
        fitter, rest = (part if part is None else FrozenEstimator(part) for part in split_model(thawed(model)))
        return fitter, rest
    if is_search(model):
        return split_model(model.estimator)
    if isinstance(model, (Fitter, GivenLandmarks)):
        return model, None
    if not isinstance(model, Pipeline) or is_search(model[0]):
        return None, model
    fitter, inner = split_model(model[0])
    if fitter is None:
        return None, model
    rest = model[1:]
    if inner is not None:  # the first step is a pipeline itself
        rest.steps.insert(0, (model.steps[0][0], inner))
    return fitter, rest if rest.steps else None


def learns(fitter: Any) -> bool:
    """Tell a fitter that each fold must train."""
    return isinstance(fitter, Fitter)


def parts(model: Any) -> Iterator[Any]:
    """Yield a model and the values of all its parameters, at any depth."""
    model = thawed(model)
    yield model
    for value in model.get_params().values():
        yield from parts(value) if is_frozen(value) else [value]


def needs_neutrals(model: Any) -> bool:
    return any(isinstance(part, NeutralDifference) for part in parts(model))


def may_read_neutrals(model: Any) -> bool:
    """A user's own step or function may read them, and a parameter search may put any step in."""
    own = (part for part in parts(model) if hasattr(part, "fit") and not type(part).__module__.startswith("sklearn."))
    foreign = any(not type(part).__module__.startswith("skaam") for part in own)
    return foreign or is_search(model) or needs_neutrals(model) or any(map(callable, parts(model)))


def for_this_run(fitter: Any, n_jobs: int | None, verbose: bool | None) -> Any:
    """Copy a fitter, so that it sets a face aside instead of raising. A trained one shares its arrays."""
    fitter = copy(thawed(fitter))
    if isinstance(fitter, Fitter):
        fitter.on_failure, fitter.n_jobs, fitter.verbose = "nan", n_jobs or fitter.n_jobs, verbose
        fitter.on_bad_annotation = "keep"  # the whole set has been checked, and a part has other outliers
    return fitter


def as_trained(model: Any, cropped: bool) -> Any:
    """Freeze a model that was loaded from a file. With `cropped`, its fitter takes each image as one face."""
    if not hasattr(model, "fit"):
        raise ValueError(f"Expected a saved fitter or classifier, but the file holds a {type(model).__name__}.")
    check_is_fitted(model)
    if cropped and isinstance(fitter := thawed(split_model(thawed(model))[0]), Fitter):
        fitter.set_params(detector="cropped")
    return FrozenEstimator(model)


def set_threads(model: Any, n_jobs: int | None) -> Any:
    """Set `n_jobs` in skaam's own steps, but not in scikit-learn's, where it would start processes."""
    params = model.get_params()
    owners = {key: params.get(key.rpartition("__")[0], model) for key in params if key.split("__")[-1] == "n_jobs"}
    return model.set_params(**{key: n_jobs for key, owner in owners.items() if isinstance(owner, Estimator)})


def last_step(model: Any) -> Any:
    return last_step(model[-1]) if isinstance(model, Pipeline) else model


def unit_names(model: Any) -> list[str] | None:
    """Give the names that `skaam train` has left on a model of action units."""
    return getattr(last_step(thawed(model)), "unit_names_", None)


def uncalibrated_clone(model: Any) -> Any:
    """Clone a model without the calibration of its last step, which changes no class and no score."""
    model = clone(model)
    last = last_step(model)
    while is_search(last) and last.scoring is None:
        last = last_step(last.estimator)
    if isinstance(last, CalibratedSVC):
        last.set_params(calibrate=False)
    return model


def fit_by_subject(model: Any, X: list[Any], y: Any, groups: np.ndarray | None) -> Any:
    """Fit a model, and give the subjects to the splits that it makes inside."""
    prefix, last = "", model
    while isinstance(last, Pipeline):
        prefix, last = f"{prefix}{last.steps[-1][0]}__", last[-1]
    splits = takes_groups(last.cv) if is_search(last) else has_fit_parameter(last, "groups")
    if groups is None or not splits or (get_config()["enable_metadata_routing"] and not is_search(last)):
        return model.fit(X, y)
    return model.fit(X, y, **{"groups" if get_config()["enable_metadata_routing"] else f"{prefix}groups": groups})


def takes_groups(splitter: Any) -> bool:
    """scikit-learn's other splitters warn that they ignore them."""
    if hasattr(splitter, "get_metadata_routing"):
        return bool(splitter.get_metadata_routing().consumes("split", ["groups"]))
    return hasattr(splitter, "split")


def name_model(model: Any) -> str:
    """Name a model by its steps' classes."""
    model = thawed(model)
    if is_search(model):
        return f"{type(model).__name__}({name_model(model.estimator)})"
    if isinstance(model, Pipeline):
        return ", ".join(name_model(step) for _, step in model.steps if hasattr(step, "fit"))
    return type(model).__name__
