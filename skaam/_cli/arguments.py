"""The commands' options and help."""

from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .. import __version__

DONE, FAILED, PARTLY_DONE, INTERRUPTED = 0, 1, 3, 130

_FITTERS = ("ready", "cascade", "asm", "aam", "daam", "given")
_FITTER_HELP = (
    "'ready' is skaam's landmark model and 'given' the annotations; cascade, asm, aam and daam learn from the data"
)
_FEATURES_HELP = (
    "any of gradient, gabor, haar, shape and texture joined by '+'; "
    "with '_change' after its name, a block subtracts the neutral face (default: gradient+shape)"
)
_CODES = "Exit codes: 0 done, 1 failed, 2 wrong usage, 3 done except for the files listed, 130 interrupted."
_RUNS_CODE = "Loading a joblib file runs code: load only models that you trust."


def make_parser() -> ArgumentParser:
    parser = ArgumentParser(
        prog="skaam", description="Find landmarks and recognise expressions.", epilog=f"{_CODES} {_RUNS_CODE}"
    )
    parser.add_argument("--version", action="version", version=f"skaam {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, add_options, summary in (
        ("demo", None, "tune a pipeline on drawn faces, run the ready models, and write skaam-demo.png"),
        ("evaluate", _add_evaluate, "cross-validate expression recognition by subject"),
        ("train", _add_train, "train an expression pipeline, or a fitter alone if the data has no labels"),
        ("predict", _add_predict, "give each face's box, points, confidence and class probabilities"),
    ):
        command = commands.add_parser(
            name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.", epilog=_CODES
        )
        running = command.add_argument_group("running")
        running.add_argument("-j", "--jobs", type=_at_least(1), default=-1, metavar="N", help="threads (default: all)")
        running.add_argument("-q", "--quiet", action="store_true", help="show no progress")
        if add_options:
            add_options(command)
            running.add_argument(
                "--scheduler", metavar="ADDRESS", help="search on this Dask cluster, whose workers see the same files"
            )
    return parser


def _add_evaluate(command: ArgumentParser) -> None:
    _add_data(command)
    option = command.add_argument
    option("--report", type=_ending(".html", ".htm"), metavar="FILE.html", help="also write a self-contained report")
    option("--folds", type=_at_least(2), metavar="N", help="N folds by subject (default: leave one subject out)")
    option(
        "--fitter",
        nargs="+",
        choices=_FITTERS,
        metavar="NAME",
        help=f"one or more to compare: {_FITTER_HELP}, in each fold (default for faces: ready)",
    )
    option("--features", nargs="+", metavar="SET", help=f"one or more to compare: {_FEATURES_HELP}")
    option("--paper", action="store_true", help="add the CK+ paper's rows: change of shape, of texture and of both")
    option("--tune", action="store_true", help="choose the SVC's C inside each training fold")
    option("--shuffle-labels", action="store_true", help="test for leaks: the result must be at chance")


def _add_train(command: ArgumentParser) -> None:
    _add_data(command)
    option = command.add_argument
    option("-o", "--out", type=Path, required=True, metavar="MODEL.joblib", help=f"where to save it. {_RUNS_CODE}")
    option(
        "--fitter",
        choices=_FITTERS,
        metavar="NAME",
        help=f"{_FITTER_HELP} (default: cascade if most faces have landmarks, and ready if not)",
    )
    option("--features", metavar="SET", help=_FEATURES_HELP)


def _add_predict(command: ArgumentParser) -> None:
    option = command.add_argument
    option("inputs", nargs="+", metavar="PHOTO|FOLDER|VIDEO", help="folders are searched to any depth")
    option("-m", "--model", type=Path, help=f"a saved pipeline or fitter (default: the smile model). {_RUNS_CODE}")
    output = command.add_mutually_exclusive_group().add_argument
    output("-o", "--out", type=_ending(".csv", ".jsonl"), metavar="FILE", help="write a .csv or .jsonl file")
    output("--format", choices=("table", "csv", "jsonl"), help="what to print instead (default: table)")
    option("--draw", type=Path, metavar="DIR", help="write each photo or frame, marked, as DIR/NAME.skaam.jpg")
    option("--largest", action="store_true", help="read only the largest face of a photo, which is much faster")


def _add_data(command: ArgumentParser) -> None:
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
    option("--frames", dest="n_frames", type=_at_least(1), metavar="N", help="the last N frames of each sequence")


def _at_least(least: int) -> Callable[[str], Any]:
    def number(text: str) -> int:
        if int(text) < least:
            raise ArgumentTypeError(f"expected {least} or more, but got {text}")
        return int(text)

    return number


def _ending(*suffixes: str) -> Callable[[str], Any]:
    def path(text: str) -> Path:
        if Path(text).suffix.lower() not in suffixes:
            raise ArgumentTypeError(f"expected a name that ends in {' or '.join(suffixes)}, but got {text!r}")
        return Path(text)

    return path
