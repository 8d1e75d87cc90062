"""The `skaam` command. Nothing heavy is imported until the arguments are known, so that `--help` is instant."""

import atexit
import gc
import os
import signal
import sys
import threading
from collections.abc import Sequence

from .arguments import FAILED, INTERRUPTED, make_parser


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and give its exit code."""
    options = make_parser().parse_args(arguments)
    try:
        if arguments is None:
            _own_the_process()
        from . import commands, console

        with console.notices(options.quiet):
            code = getattr(commands, options.command)(options)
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


def _own_the_process() -> None:
    """Make the settings that are a program's to make, and not a library's."""
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that no half-written file stays behind
    # Imports make many objects and no garbage. Searching them now and at exit would slow a short run.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
