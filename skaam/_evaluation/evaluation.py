"""Measure models on faces that they have not seen."""

from collections.abc import Mapping
from contextlib import nullcontext
from typing import Any

import numpy as np
from sklearn.utils import Bunch

from .._cache import bypassed
from .._faces import name_of, public
from .._parallel import Workers
from .data import as_dataset
from .faults import list_faults
from .folds import Trial, run_trials
from .models import is_frozen, is_search, name_model, split_model, thawed, unit_names
from .recipe import Recipe
from .results.classes import ClassEvaluation
from .results.landmarks import LandmarkEvaluation
from .results.units import UnitEvaluation
from .study import Study, for_trained_classes, for_trained_units, plan_scoring, plan_study


@public
def evaluate(
    model: Any,
    data: Bunch,
    *,
    test: Bunch | None = None,
    cv: Any = None,
    n_jobs: int | None = None,
    verbose: bool | None = None,
) -> Any:
    """Cross-validate a classifier or a fitter by subject, or train it on one set and test it on another.

    Each fold trains a clone of the whole model on its training faces alone. A face that cannot be read or found is
    set aside and listed, and does not stop the others.

    Parameters
    ----------
    model : estimator, dict or None
        A pipeline or a parameter search that takes faces; or a fitter, whose points are then compared with the
        annotations. A dict of them, by name, compares them on the same folds. A model in a `FrozenEstimator` is
        scored as it is. `None` is the model that `skaam train` would make for the data.
    data : Bunch
        What a loader gives: the faces as `data`, their classes or action units as `target`, and their subjects as
        `groups`. If it has a fixed `split`, its training part trains and its test part tests.
    test : Bunch, optional
        Test on this set, after training on `data`. Classes are matched by name. Faces of a class that `data` lacks
        are not tested, and an image that both sets hold does not train.
    cv : int, splitter or iterable of (train, test), optional
        A number is that many folds by subject. The default leaves out one subject at a time, but takes 10 folds
        above 200 subjects and 5 for a fitter. Where no subjects are known, the folds are by photo.
    n_jobs : int, optional
        Threads; -1 uses all cores. Results do not depend on it.
    verbose : bool or None, default=None
        Whether to show progress. `None` shows it on a terminal when the work is long.

    Returns
    -------
    result
        Print it for its tables. Its figures are the first model's, and `result[name]` gives another's. Arrays by
        face follow `test` if it is given, and `data` if not. Every result has these:

        predictions : array
            Each face's class by name (`None` if it has none), its action units, or its points.
        intervals : dict
            The main figures with their 95% confidence intervals.
        p_values : dict
            A paired test of each other model against the first.
        found, faults : lists
            Each face's `FittedFace`; the `name` and `cause` of each face that was set aside.
        write_report(path, photos=True), write_predictions(path), write_figures(folder) : methods
            Write an HTML page, a CSV file and SVG files.

        For classes it also has `accuracy`, `mean_recall`, `mean_f1`, `accuracy_of_all`, `confusion` and `scores`,
        and `precision`, `recall` and `f1` in the order of `classes`. Action units have `auc` and `mean_auc` in place
        of `confusion`. A fitter's has `errors`, `mean_error`, `point_errors`, `worst`, `variance_kept`,
        `share_within(tolerance)` and `with_tolerance(*tolerances)`.

    See Also
    --------
    make_expression_pipeline : Make the usual model.
    skaam.metrics.landmark_error : The error of found points.

    References
    ----------
    Lucey et al., "The Extended Cohn-Kanade Dataset (CK+)", CVPR Workshops, 2010, for the protocol.

    Examples
    --------
    >>> from skaam import GivenLandmarks, evaluate, make_expression_pipeline
    >>> from skaam.datasets import make_faces
    >>> result = evaluate(make_expression_pipeline(GivenLandmarks(), features="shape"), make_faces(5))
    >>> result.accuracy > 0.5, result.predictions.shape
    (True, (35,))
    >>> result.write_predictions("predictions.csv")
    """
    data, test = as_dataset(data), None if test is None else as_dataset(test)
    model = Recipe().suited_to(data).by_name() if model is None else model
    models = dict(model) if isinstance(model, Mapping) else {"": model}
    if not models or not all(hasattr(each, "fit") and hasattr(each, "predict") for each in models.values()):
        raise TypeError(f"Expected a classifier, a fitter or a dict of them by name, but got {model!r}.")
    models = {str(name) or name_model(each): each for name, each in models.items()}
    study = _plan(list(models.values()), data, test, cv)
    is_one_pass = len(study.splits) == len(models) == 1 and not any(map(is_search, models.values()))
    with bypassed() if is_one_pass else nullcontext():
        trials = run_trials(models, study, Workers(n_jobs, verbose))
    for trial in trials:
        _check_some_result(trial, study)
    if study.target is None:
        return LandmarkEvaluation(study, trials)
    return (ClassEvaluation if study.target.ndim == 1 else UnitEvaluation)(study, trials)


def _plan(models: list[Any], data: Bunch, test: Bunch | None, cv: Any) -> Study:
    are_fitters = {split_model(model)[1] is None for model in models}
    if len(are_fitters) > 1:
        raise ValueError("Fitters and classifiers cannot be compared with each other. Evaluate them apart.")
    tested, are_trained = data if test is None else test, all(map(is_frozen, models))
    if True in are_fitters:
        data, tested = (Bunch(**{**each, "target": None}) for each in (data, tested))
        _check_annotations(models, tested, data)
    elif tested.target is None or (data.target is None and not are_trained):
        raise ValueError(
            f"The {'data' if data.target is None else 'test set'} has no labels. "
            "Use one folder a class, or a CSV file of file, label and subject."
        )
    study = plan_scoring(tested) if are_trained else plan_study(data, None if test is None else tested, cv)
    if study.target is None:
        return study
    has_classes = study.target.ndim == 1
    for model in filter(is_frozen, models):
        if units := unit_names(model):
            if has_classes:
                raise ValueError("The model gives action units, but the data has classes. Load its action units.")
            study = for_trained_units(study, units)
        elif has_classes:
            study = for_trained_classes(study, np.asarray(model.classes_).tolist())
    return study


def _check_annotations(fitters: list[Any], tested: Bunch, data: Bunch) -> None:
    annotated = [(row, face) for row, face in enumerate(tested.data) if face.landmarks is not None]
    if not annotated:
        raise ValueError("A fitter is measured against annotations, but the faces to test have no landmarks.")
    counts = [
        len(thawed(fitter).mean_shape_) for fitter in fitters if hasattr(fitter, "mean_shape_") and is_frozen(fitter)
    ]
    if tested is not data and not counts:
        counts = [len(face.landmarks) for face in data.data if face.landmarks is not None][:1]
    for count in counts:
        for row, face in annotated:
            if len(face.landmarks) != count:
                raise ValueError(f"{name_of(face, row)} has {len(face.landmarks)} points, but the model has {count}.")


def _check_some_result(trial: Trial, study: Study) -> None:
    if np.isin(study.tested, list(trial.causes)).all():
        faults = list_faults(study.faces, trial.causes)
        hint = f" For example, {faults[-1].name}: {faults[-1].cause}." if faults else ""
        raise ValueError(f"No test face has a result with {trial.name}.{hint}")
