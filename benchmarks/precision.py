"""Each fitter's error with its default parameters, and how well `uncertainty` foresees each point's.

python -m benchmarks.precision [--cases SET…] [--fitters NAME…]

`benchmarks.peers` times the cascade beside dlib. The times here are processor times on one thread.
"""

import argparse
import time
from dataclasses import replace

import numpy as np
from sklearn.metrics import roc_auc_score
from threadpoolctl import threadpool_limits

from skaam import clear_cache
from skaam._fitters.registry import DEFAULT_FITTER, FITTERS, fitter_class
from skaam._images import load_grey
from skaam.metrics import landmark_error

from .cases import CASES, add_folder_options, load_case
from .report import judged, print_table
from .targets import CEILINGS

SKULL_PIXEL = 0.2  # mm
COLUMNS = {
    "error": "Error, %",
    "expected": "`held_out_error_`, %",
    "auc": "AUC",
    "constant": "AUC of a constant",
    "ratio": "Uncertainty / error",
    "resolution": "Resolution",
    "training": "Training, s",
    "predict": "`predict`, ms",
    "transform": "`transform`, ms",
}


def timed(function, faces):
    clear_cache()
    began = time.process_time()
    return function(faces), time.process_time() - began


def measure(name, train, test):
    fitter, training = timed(fitter_class(name)(on_failure="nan").fit, train)
    found = fitter.transform(test)
    distances = np.linalg.norm([one.landmarks - true.landmarks for one, true in zip(found, test, strict=True)], axis=2)
    expected = np.array([face.uncertainty for face in found if not face.failure])
    distances = distances[[not face.failure for face in found]]
    is_worst = (distances > np.quantile(distances, 0.9)).ravel()
    return {
        "distances": distances,
        "error": 100 * landmark_error(test, found).mean(),
        "expected": 100 * fitter.held_out_error_,
        "auc": roc_auc_score(is_worst, expected.ravel()),
        # The constant is each point's mean error on the test images themselves, which no model could know.
        "constant": roc_auc_score(is_worst, np.tile(distances.mean(axis=0), len(distances))),
        "ratio": expected.mean() / distances.mean(),
        "resolution": int(fitter.resolution_),
        "training": training,
        **{
            way: 1e3 * min(timed(getattr(fitter, way), test)[1] for _ in range(2)) / len(test)
            for way in ("predict", "transform")
        },
    }


def judge(case, results):
    """Yield a row for each target that the results can decide."""
    if default := results.get(DEFAULT_FITTER):
        if ceiling := CEILINGS.get((DEFAULT_FITTER, case)):
            yield judged(f"{case}: error, %", default["error"], high=ceiling["mean"])
        if len(results) > 1:
            best = min(result["error"] for result in results.values())
            yield judged(f"{case}: the default fitter's error over the best", default["error"] / best, high=1.03)
        if case == "skulls":
            millimetres = SKULL_PIXEL * default["distances"]
            yield judged("skulls: error, mm", millimetres.mean(), high=1.15)
            yield judged("skulls: points within 2 mm, %", 100 * (millimetres <= 2).mean(), low=86)
    for name, result in results.items() if case in ("skulls", "lfpw") else ():
        yield judged(f"{case}, {name}: AUC for the worst tenth of points", result["auc"], low=0.8)
        yield judged(f"{case}, {name}: that AUC above a constant's", result["auc"] - result["constant"], low=0.03)
        yield judged(f"{case}, {name}: mean uncertainty over mean error", result["ratio"], low=0.8, high=1.25)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add_folder_options(parser)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=["wings", "skulls", "imm", "lfpw"])
    parser.add_argument("--fitters", nargs="+", choices=FITTERS, default=list(FITTERS))
    options, verdicts = parser.parse_args(), []
    with threadpool_limits(1):
        for case in options.cases:
            train, test = (
                [replace(f, image=load_grey(f.image)) for f in part] for part in load_case(options.data, case)
            )
            results = {name: measure(name, train, test) for name in options.fitters}
            rows = [[name, *(result[column] for column in COLUMNS)] for name, result in results.items()]
            print_table([case, *COLUMNS.values()], rows)
            verdicts += judge(case, results)
    print_table(["What", "Target", "Figure", ""], verdicts)


if __name__ == "__main__":
    main()
