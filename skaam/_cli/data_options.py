"""What `evaluate` and `train` share: the options that choose a data set and a model, and the list of faults."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .._fitters import registry
from .options import DONE, PARTLY_DONE, at_least, step

if TYPE_CHECKING:
    from .._evaluation.data import Fault

FITTERS = ("ready", *registry.FITTERS, "given")
FITTER_HELP = (
    "'ready' is skaam's landmark model and 'given' the annotations; cascade, asm, aam and daam learn from the data"
)
FEATURES_HELP = (
    "any of gradient, gabor, haar, shape and texture joined by '+'; "
    "with '_change' after its name, a block subtracts the neutral face (default: gradient+shape)"
)

_LOADER_OPTIONS = ("labels", "subject_pattern", "include_contempt", "include_neutral", "n_frames")


def add_data_options(command: ArgumentParser) -> None:
    command.add_argument("data", type=Path, metavar="DATA", help="CK+, IMM, MUCT or a folder of your own")
    option = command.add_argument_group("data").add_argument
    option("--classes", nargs="+", metavar="NAME", help="use only these classes")
    labels = command.add_argument_group("a folder of your own")
    exclusive = labels.add_mutually_exclusive_group().add_argument
    exclusive("--labels", type=Path, metavar="FILE.csv", help="a table of file, label and subject")
    exclusive("--no-labels", dest="labels", action="store_const", const=False, help="the folders are not classes")
    labels.add_argument("--subject-pattern", metavar="REGEX", help=r"finds the subject in a file's name, as ^\d+ does")
    option = command.add_argument_group("CK+").add_argument
    option("--no-contempt", dest="include_contempt", action="store_const", const=False, help="six classes")
    option("--with-neutral", dest="include_neutral", action="store_const", const=True, help="add the first frames")
    option("--frames", dest="n_frames", type=at_least(1), metavar="N", help="the last N frames of each sequence")


def load_data(options: Namespace) -> Any:
    from .._evaluation.data import select_classes
    from ..datasets import load_dataset

    given = {name: getattr(options, name) for name in _LOADER_OPTIONS if getattr(options, name) is not None}
    dataset = load_dataset(options.data.absolute() if options.scheduler else options.data, **given)
    dataset = select_classes(dataset, options.classes) if options.classes else dataset
    step(options, f"Loaded {len(dataset.data):,} faces from {options.data} (layout: {dataset.layout})")
    return dataset


def summarise_faults(faults: Iterable["Fault"]) -> int:
    from .console import fault_summary

    with fault_summary("Set aside") as summary:
        for fault in faults:
            summary.add(fault.name, fault.cause)
    return PARTLY_DONE if summary.count else DONE
