"""A mouse anywhere in its arena, found with no box.

python -m benchmarks.objects [--tune]
"""

import argparse
import time
from dataclasses import replace

import numpy as np

from skaam import CascadeFitter
from skaam._images import load_grey

from .cases import add_folder_options, load_case
from .report import judged, print_table, seconds

SWAPPED_EARS = 102 - 80  # among the test frames


def rows(train, test):
    began = time.perf_counter()
    fitter = CascadeFitter(on_failure="nan").fit(train)
    yield "training, s", None, time.perf_counter() - began, None
    images, truth = [load_grey(face.image) for face in test], np.array([face.landmarks for face in test])
    errors = np.nan_to_num(np.linalg.norm(fitter.predict(images) - truth, axis=2).mean(axis=1), nan=np.inf)
    yield judged("mean error within 25 pixels, % of the frames", 100 * np.mean(errors <= 25), low=94)
    yield judged("median error, pixels", np.median(errors), high=10)
    yield judged("ms an image", 1000 * seconds(lambda: fitter.predict(images)) / len(images), high=20)
    pairs = [np.hstack(pair) for pair in zip(images, np.roll(images, len(images) // 2, axis=0), strict=True)]
    counts = [len(fitter.find_faces(pair)) for pair in pairs]
    yield judged("two frames side by side: exactly two mice, %", 100 * np.mean(np.equal(counts, 2)), low=80)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add_folder_options(parser)
    parser.add_argument("--tune", action="store_true", help="test on the last quarter of the training frames")
    options = parser.parse_args()
    train, test = ([replace(face, box=None) for face in faces] for faces in load_case(options.data, "mice"))
    del test[SWAPPED_EARS]
    print_table(["What", "Target", "Figure", ""], rows(train[:60], train[60:]) if options.tune else rows(train, test))


if __name__ == "__main__":
    main()
