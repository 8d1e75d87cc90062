"""`skaam train`."""

import pickle
from argparse import ArgumentParser, Namespace
from pathlib import Path

from .data_options import (
    ADVISED,
    add_data_options,
    add_model_options,
    advice_as_options,
    load_data,
    recipe_for,
    sources_of,
    summarise_faults,
)
from .options import RUNS_CODE, add_force_option, add_running_options, workers_for

SUMMARY = "train an expression pipeline, or a fitter alone if the data has no labels"


def add_options(command: ArgumentParser) -> None:
    add_data_options(command)
    option = command.add_argument
    option("-o", "--out", type=Path, required=True, metavar="MODEL.joblib", help=f"where to save it. {RUNS_CODE}")
    add_model_options(command, several=False)
    add_force_option(command)
    add_running_options(command)


@advice_as_options(*ADVISED)
def run(options: Namespace) -> int:
    from .._evaluation.data import check_result_paths
    from .._evaluation.training import train
    from .outputs import guarded

    check_result_paths([options.out], sources_of(options))
    with guarded(options.out, options.force, _is_pickle), workers_for(options) as workers:
        recipe = recipe_for(options, options.fitter, options.features, options.classifier)
        result = train(recipe, load_data(options), workers)
        result.save(options.out)
    print(f"Wrote {options.out}: {result}")
    if result.estimate:
        print(result.estimate)
    return summarise_faults(result.faults)


def _is_pickle(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(1) == pickle.PROTO
