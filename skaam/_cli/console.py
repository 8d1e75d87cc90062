"""Everything that goes to stderr: steps, warnings, the notice of compiling, and the summary of faults."""

import shutil
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import SpooledTemporaryFile
from typing import IO, Any

from numba.core import event
from tqdm import tqdm

from .._analysis.text import printable

_FAULT_BYTES_IN_MEMORY = 2**20


def note(text: str) -> None:
    """Print a line without breaking a progress bar."""
    tqdm.write(printable(text), file=sys.stderr)


class _CompileNotice(event.Listener):
    """numba sends this event only for code that its cache lacks."""

    def __init__(self, quiet: bool) -> None:
        self._silent = quiet

    def on_start(self, event: Any) -> None:
        if not self._silent:
            self._silent = True
            note("Compiling for this machine. Only the first run waits for it.")

    def on_end(self, event: Any) -> None:
        pass


@contextmanager
def notices(quiet: bool) -> Iterator[None]:
    """Show warnings as plain lines, and say so once if anything is compiled."""
    with warnings.catch_warnings(), event.install_listener("numba:compile", _CompileNotice(quiet)):
        warnings.showwarning = lambda message, *_, **__: note(f"skaam: warning: {message}")
        yield


class FaultList:
    """The files that have no result. A long list waits on disk."""

    def __init__(self, lines: IO[str]) -> None:
        self._lines = lines
        self.count = 0

    def add(self, name: str, cause: str) -> None:
        self.count += 1
        self._lines.write(f"  {printable(name)}: {printable(cause)}\n")


@contextmanager
def fault_summary(heading: str) -> Iterator[FaultList]:
    """Collect faults, and list each one once the block has ended well."""
    with SpooledTemporaryFile(_FAULT_BYTES_IN_MEMORY, "w+", encoding="utf-8") as lines:
        faults = FaultList(lines)
        yield faults
        if faults.count:
            sys.stdout.flush()
            note(f"{heading} ({faults.count:,}):")
            lines.seek(0)
            shutil.copyfileobj(lines, sys.stderr)
