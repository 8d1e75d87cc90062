"""What the commands that read a data set share: their options, the loading, and the list of faults."""

import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .._fitters import registry
from .options import DONE, PARTLY_DONE, at_least, step

if TYPE_CHECKING:
    from .._evaluation.faults import Fault
    from .._evaluation.recipe import Recipe

_FITTERS = ("ready", *registry.FITTERS, "given")
_FITTER_HELP = (
    f"'ready' is skaam's landmark model and 'given' the annotations; {', '.join(registry.FITTERS)} learn from the data "
    f"(default: ready for labelled faces, and {registry.DEFAULT_FITTER} for other objects or without labels)"
)
_FEATURES_HELP = (
    "any of gradient, gabor, haar, shape, shape_pca, texture and appearance joined by '+'; "
    "with '_change' after its name, a block subtracts the neutral face (default: gradient+shape)"
)
ADVISED = ("on_bad_annotation", "landmarks", "label_pattern", "subject_pattern")
_OWN_FILES = ("labels", "landmarks")  # they describe DATA alone
_LOADER_OPTIONS = (
    *_OWN_FILES,
    *("subject_pattern", "label_pattern", "include_contempt", "include_neutral", "n_frames", "target"),
)


def add_data_options(command: ArgumentParser) -> None:
    command.add_argument("data", type=Path, metavar="DATA", help="CK+, IMM, MUCT, fer2013.csv or a folder of your own")
    option = command.add_argument_group("data").add_argument
    option("--classes", nargs="+", metavar="NAME", help="use only these classes")
    option("--landmarks", type=Path, metavar="FILE", help="take the points from this file, such as corrected ones")
    own = command.add_argument_group("a folder of your own")
    exclusive = own.add_mutually_exclusive_group().add_argument
    exclusive("--labels", type=Path, metavar="FILE.csv", help="a table of file, label and subject")
    exclusive("--no-labels", dest="labels", action="store_const", const=False, help="the folders are not classes")
    exclusive("--label-pattern", metavar="REGEX", help=r"finds the class in a file's name, as _([a-z]+)\. does")
    own.add_argument("--subject-pattern", metavar="REGEX", help=r"finds the subject in a file's name, as ^\d+ does")
    option = command.add_argument_group("CK+").add_argument
    option("--no-contempt", dest="include_contempt", action="store_const", const=False, help="six classes")
    option("--with-neutral", dest="include_neutral", action="store_const", const=True, help="add the first frames")
    option("--frames", dest="n_frames", type=at_least(1), metavar="N", help="the last N frames of each sequence")
    option("--action-units", dest="target", action="store_const", const="action_units", help="in place of classes")


def add_model_options(command: ArgumentParser, several: bool) -> None:
    """With `several`, an option takes several values, which are compared."""
    option = command.add_argument_group("model").add_argument
    count, lead = ("+", "one or more to compare: ") if several else (None, "")
    option("--fitter", nargs=count, choices=_FITTERS, metavar="NAME", help=lead + _FITTER_HELP)
    option("--features", nargs=count, metavar="SET", help=lead + _FEATURES_HELP)
    option(
        "--classifier",
        nargs=count,
        choices=("svc", "network"),
        metavar="NAME",
        help=f"{lead}svc or network (default: the network from 5,000 training faces on)",
    )
    option("--points", type=int, choices=(68, 76), help="of the ready model (default: 68 if the data has them, or 76)")
    option("--cropped", action="store_true", help="each image is one face, cut out tightly")
    option(
        "--on-bad-annotation",
        choices=("raise", "drop", "keep"),
        default="raise",
        help="for landmarks that look wrong: list them all and stop (the default), leave them out, or trust them",
    )
    option("--tune", action="store_true", help="choose the SVC's C by cross-validation within the training faces")


def positive(text: str) -> float:
    if not 0 < float(text) < float("inf"):
        raise ArgumentTypeError(f"expected a number above 0, but got {text}")
    return float(text)


def load_data(options: Namespace) -> Any:
    return _load(options, options.data, {name: getattr(options, name) for name in _LOADER_OPTIONS}, options.classes)


def load_test(options: Namespace, layout: str) -> Any:
    """Load the test set. If it has DATA's layout, DATA's options apply to it too, unless it has its own."""
    from ..datasets import detect_layout

    shared = [name for name in _LOADER_OPTIONS if name not in _OWN_FILES] * (detect_layout(options.test) == layout)
    given = {name: getattr(options, name) for name in shared} | {"target": options.target}
    if options.labels is False:
        given["labels"] = False
    elif options.test_labels or options.test_label_pattern is not None:
        given |= {"labels": options.test_labels, "label_pattern": options.test_label_pattern or None}
    if options.test_subject_pattern is not None:
        given["subject_pattern"] = options.test_subject_pattern or None
    return _load(options, options.test, given)


def _load(options: Namespace, path: Path, choices: dict[str, Any], classes: list[str] | None = None) -> Any:
    from .._evaluation.data import as_dataset, select_classes
    from ..datasets import load_dataset

    given = {name: value for name, value in choices.items() if value is not None}
    dataset = as_dataset(load_dataset(path.absolute() if getattr(options, "scheduler", None) else path, **given))
    dataset = select_classes(dataset, classes) if classes else dataset
    step(options, f"Loaded {len(dataset.data):,} faces from {path} (layout: {dataset.layout})")
    return dataset


def recipe_for(options: Namespace, fitter: str | None, features: str | None, classifier: str | None) -> "Recipe":
    from .._evaluation.recipe import Recipe

    shared = {name: getattr(options, name) for name in ("points", "cropped", "tune", "on_bad_annotation")}
    return Recipe(fitter, features, classifier, own_points=bool(options.landmarks), **shared)


def sources_of(options: Namespace) -> list[Path]:
    """Give the files and folders that the command reads."""
    named = (getattr(options, name, None) for name in ("data", *_OWN_FILES, "test", "test_labels", "model"))
    return [path for path in named if isinstance(path, Path)]


@contextmanager
def advice_as_options(*parameters: str) -> Iterator[None]:
    """Where an error advises a parameter such as `mirrored='keep'`, name the command's option in its place."""
    try:
        yield
    except ValueError as error:
        advice = re.compile(rf"\b({'|'.join(parameters)})=(?=')")
        raise ValueError(advice.sub(lambda found: f"--{found[1].replace('_', '-')} ", str(error))) from error


def summarise_faults(faults: Iterable["Fault"]) -> int:
    from .console import fault_summary

    with fault_summary("Set aside") as summary:
        for fault in faults:
            summary.add(fault.name, fault.cause)
    return PARTLY_DONE if summary.count else DONE
