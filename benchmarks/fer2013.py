"""Train a seven-class model on FER2013 with the command, and score it on all the test crops.

python -m benchmarks.fer2013 FER

FER has the folders `train` and `test`, each with a folder a class. Names with ".jpg" twice are altered copies, and are
left out. Options after FER go to `skaam train`.
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import joblib
import numpy as np

from .report import judged, print_table


def crops_in(folder):
    return [path for path in sorted(folder.resolve().glob("*/*.jpg")) if path.name.count(".jpg") == 1]


def rows(folder, options, scratch):
    for path in crops_in(folder / "train"):
        (scratch / "train" / path.parent.name).mkdir(parents=True, exist_ok=True)
        (scratch / "train" / path.parent.name / path.name).symlink_to(path)
    began, saved = time.perf_counter(), scratch / "model.joblib"
    command = [sys.executable, "-m", "skaam", "train", scratch / "train", "--cropped", "--out", saved, *options]
    subprocess.run(command, check=True)
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    yield judged("Training, wall clock", (time.perf_counter() - began) / 60, high=5, unit=" minutes")
    yield "Training, CPU minutes", "", (usage.ru_utime + usage.ru_stime) / 60, ""
    yield judged("Peak memory", usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e9 / 1024), high=3, unit=" GB")
    model, crops = joblib.load(saved), crops_in(folder / "test")
    model["fitter"].estimator.set_params(detector="cropped")
    shares = model.predict_proba(crops)
    right = model.classes_[shares.argmax(axis=1)] == np.array([path.parent.name for path in crops])
    yield judged(f"Accuracy on {len(crops):,} test crops", 100 * right.mean(), 69, unit="%")
    yield "Mean probability of the predicted class, %", "", 100 * float(shares.max(axis=1).mean()), ""


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, metavar="FER")
    known, options = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as scratch:
        print_table(("What", "Target", "Figure", ""), rows(known.folder, options, Path(scratch)))


if __name__ == "__main__":
    main()
