"""`skaam train`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from .data_options import FEATURES_HELP, FITTER_HELP, FITTERS, add_data_options, load_data, summarise_faults
from .options import RUNS_CODE, add_running_options, workers_for

SUMMARY = "train an expression pipeline, or a fitter alone if the data has no labels"


def add_options(command: ArgumentParser) -> None:
    add_data_options(command)
    option = command.add_argument
    option("-o", "--out", type=Path, required=True, metavar="MODEL.joblib", help=f"where to save it. {RUNS_CODE}")
    option(
        "--fitter",
        choices=FITTERS,
        metavar="NAME",
        help=f"{FITTER_HELP} (default: cascade if most faces have landmarks, and ready if not)",
    )
    option("--features", metavar="SET", help=FEATURES_HELP)
    add_running_options(command)


def run(options: Namespace) -> int:
    from .._evaluation import data, training

    data.check_result_path(options.out, options.data, options.labels)
    dataset = load_data(options)
    with workers_for(options) as workers:
        result = training.train(dataset, workers, options.fitter, options.features)
    result.save(options.out)
    print(f"Wrote {options.out}: {result}")
    return summarise_faults(result.faults)
