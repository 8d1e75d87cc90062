"""`skaam evaluate`."""

import shlex
from argparse import ArgumentParser, Namespace
from contextlib import ExitStack
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

from .data_options import (
    ADVISED,
    add_data_options,
    add_model_options,
    advice_as_options,
    load_data,
    load_test,
    positive,
    recipe_for,
    sources_of,
    summarise_faults,
)
from .options import RUNS_CODE, add_force_option, add_running_options, at_least, ending, step, workers_for

SUMMARY = "cross-validate expression recognition by subject, or a fitter if the data has no labels"

_MAKE_A_MODEL = ("fitter", "features", "classifier", "points", "tune", "paper", "folds", "test")


def add_options(command: ArgumentParser) -> None:
    add_data_options(command)
    add_model_options(command, several=True)
    group = command.add_argument_group("test")
    option = group.add_mutually_exclusive_group().add_argument
    option("--folds", type=at_least(2), metavar="N", help="N folds by subject (default: leave one subject out)")
    option("--test", type=Path, metavar="DATA", help="train on DATA and test on this set; classes are matched by name")
    option = group.add_argument
    option("--test-labels", type=Path, metavar="FILE.csv", help="the test set's own table of labels")
    option("--test-label-pattern", metavar="REGEX", help="the test set's own pattern; '' for none")
    option("--test-subject-pattern", metavar="REGEX", help="the test set's own pattern; '' for none")
    option("-m", "--model", type=Path, metavar="FILE", help=f"score a saved model as it is. {RUNS_CODE}")
    option("--paper", action="store_true", help="add the CK+ paper's rows: change of shape, of texture and of both")
    option("--shuffle-labels", action="store_true", help="test for leaks: the result must be at chance")
    option = command.add_argument_group("data with no labels").add_argument
    option("--tolerance", nargs="+", type=positive, default=[], metavar="D", help="give the share of points within D")
    option("--scale", type=positive, metavar="LENGTH", help="the length of a pixel, for images that have none")
    option = command.add_argument_group("output").add_argument
    option("--report", type=ending(".html", ".htm"), metavar="FILE.html", help="also write a self-contained report")
    option("--no-photos", action="store_true", help="leave the photos out of the report")
    option("--predictions", type=ending(".csv"), metavar="FILE.csv", help="also write each face's prediction")
    option("--figures", type=Path, metavar="DIR", help="also write the report's figures as SVG")
    add_force_option(command)
    add_running_options(command)


@advice_as_options(*ADVISED)
def run(options: Namespace) -> int:
    from .._evaluation.data import check_result_paths
    from .._files import check_output
    from .._process import keep_freed_memory
    from .outputs import guarded

    keep_freed_memory()
    paths = [*filter(None, [options.report, options.predictions])]
    check_result_paths(paths, sources_of(options))
    figures: list[Path] = []
    if folder := options.figures:
        check_output(folder / "skaam-.svg" if folder.exists() else folder)
        figures = list(folder.glob("skaam-*.svg"))  # which someone may have edited for a paper
    with ExitStack() as guards:
        for path in paths + figures:
            guards.enter_context(guarded(path, options.force, _is_report))
        result, layout = _evaluate(options)
        print(result)
        for path in set(result.figure_paths(folder) if folder else ()) - set(figures):
            guards.enter_context(guarded(path, options.force, _is_report))
        _write(options, result, layout)
    return summarise_faults(result.faults)


def _is_report(path: Path) -> bool:
    with path.open("rb") as file:
        return b"<title>skaam evaluation" in file.read(1000)


def _evaluate(options: Namespace) -> tuple[Any, str]:
    """Give the result, and the data's layout."""
    from .._evaluation import data
    from .._evaluation.evaluation import evaluate

    dataset = load_data(options)
    test = options.test and load_test(options, dataset.layout)
    if options.scale:
        dataset, test = data.with_scale(dataset, options.scale), test and data.with_scale(test, options.scale)
    if options.shuffle_labels:
        dataset = data.with_shuffled_labels(dataset)
    models = _saved_model(options) if options.model else _new_models(options, dataset)
    if (options.tolerance or options.scale) and any(map(_is_classifier, models.values())):
        raise ValueError("--tolerance and --scale measure a fitter alone. Add --no-labels to evaluate one.")
    with workers_for(options) as workers:
        result = evaluate(models, dataset, test=test, cv=options.folds, n_jobs=workers.n_jobs, verbose=workers.verbose)
    if options.shuffle_labels:
        result = replace(result, study=replace(result.study, protocol=f"{result.study.protocol}, with shuffled labels"))
    return result.with_tolerance(*options.tolerance) if options.tolerance else result, dataset.layout


def _new_models(options: Namespace, dataset: Any) -> dict[str, Any]:
    from .._evaluation.recipe import PAPER_FEATURES, make_models

    rows = [*product(options.fitter or [None], options.features or [None], options.classifier or [None])]
    rows += [("given", features, "svc") for features in PAPER_FEATURES] * options.paper
    return make_models(recipe_for(options, *row).suited_to(dataset) for row in rows)


def _saved_model(options: Namespace) -> dict[str, Any]:
    from .._analysis.reader import load_model
    from .._evaluation.models import as_trained

    for name in _MAKE_A_MODEL:
        if getattr(options, name):
            raise ValueError(f"--model scores a model as it was saved, so --{name} does not apply.")
    return {options.model.name: as_trained(load_model(options.model), options.cropped)}


def _is_classifier(model: Any) -> bool:
    from .._evaluation.models import split_model

    return split_model(model)[1] is not None


def _write(options: Namespace, result: Any, layout: str) -> None:
    if options.predictions:
        result.write_predictions(options.predictions)
        step(options, f"Wrote {options.predictions}")
    if options.report:
        settings = {"command": shlex.join(["skaam", *options.arguments]), "layout": layout}
        title = options.data.resolve().name
        result.write_report(options.report, photos=not options.no_photos, title=title, settings=settings)
        step(options, f"Wrote {options.report}")
    if options.figures:
        step(options, f"Wrote {len(result.write_figures(options.figures))} figures to {options.figures}")
