"""The `skaam` command.

Each command is a module with a `SUMMARY`, `add_options` and `run`. It imports the library only inside `run`, so that
`--help` is instant and a command waits for nothing that it does not use.
"""

import atexit
import gc
import os
import signal
import sys
import threading
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence

from .. import __version__
from . import demo, evaluate, predict, shapes, train
from .options import FAILED, IMPORTS_GC_THRESHOLD, INTERRUPTED, RUNS_CODE

_COMMANDS = {"demo": demo, "evaluate": evaluate, "train": train, "predict": predict, "shapes": shapes}
_CODES = "Exit codes: 0 done, 1 failed, 2 wrong usage, 3 done except for the files listed, 130 interrupted."


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and give its exit code."""
    options = make_parser().parse_args(arguments)
    options.arguments = sys.argv[1:] if arguments is None else list(arguments)
    try:
        if arguments is None:
            _own_the_process(options)
        from . import console

        with console.notices(options.quiet):
            code = _COMMANDS[options.command].run(options)
        sys.stdout.flush()
        return code
    except KeyboardInterrupt:
        print("skaam: interrupted", file=sys.stderr)
        return INTERRUPTED
    except BrokenPipeError:  # as in `skaam predict … | head`; Python would flush stdout again at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return FAILED
    except (ValueError, OSError, ImportError) as error:
        named = isinstance(error, OSError) and error.filename and f"{error.filename}: {error.strerror}"
        print(f"skaam: error: {named or error}", file=sys.stderr)
        return FAILED


def make_parser() -> ArgumentParser:
    parser = ArgumentParser(
        prog="skaam", description="Find landmarks and recognise expressions.", epilog=f"{_CODES} {RUNS_CODE}"
    )
    parser.add_argument("--version", action="version", version=f"skaam {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, module in _COMMANDS.items():
        description = f"{module.SUMMARY[0].upper()}{module.SUMMARY[1:]}."
        module.add_options(commands.add_parser(name, help=module.SUMMARY, description=description, epilog=_CODES))
    return parser


def _own_the_process(options: Namespace) -> None:
    """Make the settings that are a program's to make, and not a library's."""
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that no half-written file stays behind
    # Imports make many objects and no garbage. Searching them now and at exit would slow a short run.
    gc.set_threshold(IMPORTS_GC_THRESHOLD)
    atexit.register(gc.freeze)
    from numba.core import event

    from .first_run import FirstRun

    event.register("numba:compile", FirstRun(shares_work=options.command == "predict" and options.jobs != 1))
