"""What the commands' options share: exit codes, types of values, and the options that say where work runs."""

import gc
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .._parallel import Workers

DONE, FAILED, PARTLY_DONE, INTERRUPTED = 0, 1, 3, 130

IMPORTS_GC_THRESHOLD, _USUAL_GC_THRESHOLD = 100_000, 700

RUNS_CODE = "Loading a joblib file runs code: load only models that you trust."


def add_running_options(command: ArgumentParser, cluster: bool = True) -> None:
    option = command.add_argument_group("running").add_argument
    option("-j", "--jobs", type=at_least(1), default=-1, metavar="N", help="threads (default: all)")
    option("-q", "--quiet", action="store_true", help="show no progress")
    if cluster:
        option("--scheduler", metavar="ADDRESS", help="search on this Dask cluster, whose workers see the same files")


def add_force_option(command: Any) -> None:
    command.add_argument("--force", action="store_true", help="replace the output even if it may hold your own work")


def workers_for(options: Namespace, shows_rows: bool = False) -> AbstractContextManager["Workers"]:
    """Rows on a terminal are their own progress, and a bar would garble them."""
    from .._parallel import open_workers

    if gc.get_threshold()[0] == IMPORTS_GC_THRESHOLD:  # the imports are done, and the work's garbage may hold pixels
        gc.freeze()
        gc.set_threshold(_USUAL_GC_THRESHOLD)
    silent = options.quiet or (shows_rows and sys.stdout.isatty())
    return open_workers(options.jobs, False if silent else None, options.scheduler)


def step(options: Namespace, text: str) -> None:
    """Say what was done, unless the run is quiet."""
    from .console import note

    if not options.quiet:
        note(text)


def at_least(least: int) -> Callable[[str], Any]:
    def number(text: str) -> int:
        if int(text) < least:
            raise ArgumentTypeError(f"expected {least} or more, but got {text}")
        return int(text)

    return number


def ending(*suffixes: str) -> Callable[[str], Any]:
    def path(text: str) -> Path:
        if Path(text).suffix.lower() not in suffixes:
            raise ArgumentTypeError(f"expected a name that ends in {' or '.join(suffixes)}, but got {text!r}")
        return Path(text)

    return path
