"""`skaam evaluate`."""

from argparse import ArgumentParser, Namespace
from itertools import product
from typing import Any

from .data_options import FEATURES_HELP, FITTER_HELP, FITTERS, add_data_options, load_data, summarise_faults
from .options import add_running_options, at_least, ending, step, workers_for

SUMMARY = "cross-validate expression recognition by subject"


def add_options(command: ArgumentParser) -> None:
    add_data_options(command)
    option = command.add_argument
    option("--report", type=ending(".html", ".htm"), metavar="FILE.html", help="also write a self-contained report")
    option("--folds", type=at_least(2), metavar="N", help="N folds by subject (default: leave one subject out)")
    option(
        "--fitter",
        nargs="+",
        choices=FITTERS,
        metavar="NAME",
        help=f"one or more to compare: {FITTER_HELP}, in each fold (default for faces: ready)",
    )
    option("--features", nargs="+", metavar="SET", help=f"one or more to compare: {FEATURES_HELP}")
    option("--paper", action="store_true", help="add the CK+ paper's rows: change of shape, of texture and of both")
    option("--tune", action="store_true", help="choose the SVC's C inside each training fold")
    option("--shuffle-labels", action="store_true", help="test for leaks: the result must be at chance")
    add_running_options(command)


def run(options: Namespace) -> int:
    from .._evaluation import data, evaluation
    from .._files import whole_file

    if options.report:
        data.check_result_path(options.report, options.data, options.labels)
    dataset = load_data(options)
    rows = [*product(options.fitter or [None], options.features or [None])]
    rows += evaluation.PAPER_ROWS * options.paper
    with workers_for(options) as workers:
        result = evaluation.evaluate(
            dataset, workers, rows, n_folds=options.folds, tune=options.tune, shuffle_labels=options.shuffle_labels
        )
    print(result)
    if options.report:
        from .._evaluation.report import render_report

        page = render_report(result, options.data.resolve().name, {"layout": dataset.layout} | _settings(options))
        with whole_file(options.report) as file:
            file.write(page)
        step(options, f"Wrote {options.report}")
    return summarise_faults(result.faults)


def _settings(options: Namespace) -> dict[str, Any]:
    """Give the options that bear on an evaluation's result."""
    others = ("command", "data", "jobs", "quiet", "scheduler", "report")
    kept = {name: value for name, value in vars(options).items() if name not in others and value is not None}
    return {name: ", ".join(value) if isinstance(value, list) else value for name, value in kept.items()}
