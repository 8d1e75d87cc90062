"""Time cross-validation, `skaam evaluate` and a grid against skaam 0.1.0, on one thread, each figure beside its target.

    git worktree add ../skaam-0.1.0 2825d7d
    python -m benchmarks.folds ../skaam-0.1.0 --data DATA

Nearly all of its ten minutes or so are the old release's. `python -m benchmarks.scaling --only AppearancePCA
Expression` measures how training grows with the number of faces.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from skaam.datasets import list_images

from .cases import add_folder_options
from .expressions import CK_CLASSES, CK_SUBJECTS, ROOT
from .report import ONE_THREAD, judged, print_table

CK_SIZE = (640, 490)


def write_pngs(photos, folder):
    """Write 327 different grey files of CK+'s size. The labels mean nothing, which is the SVC's slowest case."""
    labels = np.random.default_rng(0).permutation(np.repeat(list(CK_CLASSES), list(CK_CLASSES.values())))
    for number, label in enumerate(labels):
        picture = Image.open(photos[number % len(photos)]).convert("L").resize(CK_SIZE)
        (folder / label).mkdir(exist_ok=True)
        path = folder / label / f"S{number % CK_SUBJECTS:03}_{number:03}_00000010.png"
        (picture if number < len(photos) else ImageOps.mirror(picture)).save(path)
    time.sleep(3)  # a data set is rarely seconds old, and skaam trusts the times only of files that are older


def run(checkout, *arguments):
    """Give the seconds and the accuracy of one of the driver's programs."""
    environment = os.environ | ONE_THREAD | {"PYTHONPATH": str(checkout.resolve())}
    command = [sys.executable, Path(__file__).with_name("folds_driver.py"), *map(str, arguments)]
    return [*map(float, subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE).stdout.split())]


def beside_old(what, old_checkout, arguments, target):
    (old, old_accuracy), (new, new_accuracy) = (run(checkout, *arguments) for checkout in (old_checkout, ROOT))
    figures = f"0.1.0 ({old:.1f} s, accuracy {old_accuracy:.3f}) over now ({new:.1f} s, accuracy {new_accuracy:.3f})"
    return judged(f"{what}: {figures}", old / new, low=target, unit="×")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("old_checkout", type=Path, help="the folder of a checkout of skaam 0.1.0")
    add_folder_options(parser)
    parts = ("cross-validation", "evaluate", "grid")
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--folds", type=int, help="estimate the cross-validation from this many folds, at least 2")
    parser.add_argument("--clock", choices=("perf_counter", "process_time"), default="perf_counter")
    options = parser.parse_args()
    if not (options.old_checkout / "skaam").is_dir():  # or else the installed skaam would race itself
        parser.error(f"{options.old_checkout} is not a checkout of skaam.")
    rows, imm = [], options.data / "imm"
    if "cross-validation" in options.parts:
        with tempfile.TemporaryDirectory() as folder:
            write_pngs(list_images(imm), Path(folder))
            what = "cross_val_predict, 327 PNG files in 118 groups" + (", estimated" if options.folds else "")
            arguments = ["cross-validation", options.clock, folder, *([options.folds] if options.folds else [])]
            rows.append(beside_old(what, options.old_checkout, arguments, 12))
    if "evaluate" in options.parts:
        with tempfile.TemporaryDirectory() as folder:
            write_pngs(list_images(imm), Path(folder))
            arguments = ["evaluate", options.clock, folder]
            rows.append(beside_old("skaam evaluate, the same files", options.old_checkout, arguments, 0.5))
    if "grid" in options.parts:
        what = "GridSearchCV over profile_length and f_v on IMM"
        rows.append(beside_old(what, options.old_checkout, ["grid", options.clock, imm], 2))
    print_table(["What", "Target", "Figure", ""], rows)


if __name__ == "__main__":
    main()
