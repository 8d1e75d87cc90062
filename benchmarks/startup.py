"""Time `skaam predict` on one photo, the first time after installing and later, beside skaam 0.1.0.

    git worktree add ../skaam-0.1.0 2825d7d
    python -m benchmarks.startup ../skaam-0.1.0 --data DATA

A first run is one with an empty kernel cache. With two cores it compiles on both, unless it is given `-j 1`.
"""

import argparse
import compileall
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from skaam.datasets import list_images

from .cases import add_folder_options
from .expressions import ROOT, run
from .report import judged, print_table, seconds


def first_and_later(checkout, photo, *options):
    """Give the time of a first run, and the median of three that follow it."""
    compileall.compile_dir(checkout / "skaam", quiet=1)  # as installing does
    with tempfile.TemporaryDirectory() as folder:
        environment = {"NUMBA_CACHE_DIR": folder, "PYTHONPATH": str(checkout)}
        command = sys.executable, "-m", "skaam", "predict", photo, *options
        predict = partial(run, *command, cwd=folder, environment=environment)
        return seconds(predict, 1), np.median([seconds(predict, 1) for _ in range(3)])


def rows(old_checkout, photo):
    """Each figure is the median of three rounds, in which the commands take turns."""
    commands = {"0.1.0": (old_checkout, photo), "predict": (ROOT, photo), "predict -j 1": (ROOT, photo, "-j", "1")}
    rounds = np.array([[first_and_later(*command) for command in commands.values()] for _ in range(3)])
    for what, (first, later) in zip(commands, rounds.transpose(1, 2, 0), strict=True):
        times = f"{what}: the first run ({np.median(first):.1f} s) over a later one ({np.median(later):.2f} s)"
        yield judged(times, np.median(first / later), high=5, unit="×")
        if what != "0.1.0":
            yield judged(f"{what}: a later run over 0.1.0's", np.median(later / rounds[:, 0, 1]), high=1, unit="×")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("old_checkout", type=Path, help="the folder of a checkout of skaam 0.1.0")
    add_folder_options(parser)
    options = parser.parse_args()
    if not (options.old_checkout / "skaam").is_dir():  # or else the installed skaam would race itself
        parser.error(f"{options.old_checkout} is not a checkout of skaam.")
    photo = Path(list_images(options.data / "london/smiling_front")[0]).resolve()
    print_table(["What", "Target", "Figure", ""], rows(options.old_checkout.resolve(), photo))


if __name__ == "__main__":
    main()
