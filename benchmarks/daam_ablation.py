"""Switch each step of the DAAM on and off, and print the tables of docs/benchmarks.md.

python -m benchmarks.daam_ablation [DATA]
"""

import argparse
import copy
import os
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from skaam import DAAMFitter
from skaam._images import load_grey
from skaam.metrics import landmark_error

from .cases import load_case
from .report import print_table
from .sequences import by_person, covered, make_clip, occluder_texture
from .tracking import errors, run, tracked

PUBLISHED = {"shape_prior": False, "weighting": "linear"}
# Each variant is a metric, and the switches that differ from its defaults.
VARIANTS = {
    "**As published**": ("riemann", PUBLISHED),
    "… without clustering": ("riemann", PUBLISHED | {"clustering": False}),
    "… without weights": ("riemann", PUBLISHED | {"weighting": None}),
    "… with the squared weights, exp(−ρ² / 2σ²)": ("riemann", PUBLISHED | {"weighting": "squared"}),
    "… with the prior": ("riemann", PUBLISHED | {"shape_prior": True}),
    "… with the learned metric": ("learned", PUBLISHED | {"clustering": True}),
    "**Default**: learned metric, prior, no clustering": ("learned", {}),
    "… with clustering": ("learned", {"clustering": True}),
    "… without weights ": ("learned", {"weighting": None}),
    "… with the poster's weights": ("learned", {"weighting": "linear"}),
    "… without the prior": ("learned", {"shape_prior": False}),
    "… without the learned metric": ("riemann", {"clustering": False}),
}
TRACKED_VARIANTS = {"As published": VARIANTS["**As published**"], "Default": ("learned", {})}


def switched(fitter, **switches):
    """These switches change the search alone, so one trained model serves them all."""
    other = copy.copy(fitter)
    other.search_ = {**fitter.search_, **switches}
    return other


def partly_covered(faces):
    """Lay a textured disc, half as wide as the face, on a random landmark of each."""
    rng = np.random.default_rng(0)
    texture = occluder_texture(rng)
    return [
        replace(face, image=covered(face.image, rng.choice(face.landmarks), face.landmarks, texture).astype(np.uint8))
        for face in faces
    ]


def mean_error(faces, found):
    return f"{100 * landmark_error(faces, found).mean():.2f}"


def print_stills(fitters, tests):
    starts = [mean_error(faces, fitters[name]["learned"].predict_start(faces)) for name, faces in tests]
    rows = [["The start", *starts, ""]]
    for label, (metric, switches) in VARIANTS.items():
        cells = []
        for name, faces in tests:
            began = time.process_time()
            cells.append(mean_error(faces, switched(fitters[name][metric], **switches).predict(faces)))
            milliseconds = 1e3 * (time.process_time() - began) / len(faces)
        rows.append([label.strip(), *cells, f"{milliseconds:.1f}"])
    print_table(["Variant", "IMM", "LFPW", "LFPW, covered", "ms a face"], rows)


def print_tracks(fitters, people):
    clips, rows = [make_clip(photos, "light", seed) for seed, photos in enumerate(people)], []
    for label, (metric, switches) in TRACKED_VARIANTS.items():
        for update in (False, True):
            fitter = switched(fitters[metric], **switches, temporal_update=update)
            truth, found, milliseconds = run(tracked, [fitter] * len(clips), clips)
            error, motion = errors(truth, found)
            lost = np.isnan(found[..., 0, 0]).sum()
            rows.append(
                [label, "on" if update else "off", f"{error:.3f}", f"{motion:.3f}", lost, f"{milliseconds:.1f}"]
            )
    print_table(["Variant", "Temporal update", "Error", "Motion error", "Frames lost", "ms a frame"], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", nargs="?", type=Path, default=os.environ.get("SKAAM_DATA", "data"))
    cases = {name: load_case(parser.parse_args().data, name) for name in ("imm", "lfpw")}
    with threadpool_limits(1):
        fitters = {
            name: {metric: DAAMFitter(metric=metric).fit(train) for metric in ("learned", "riemann")}
            for name, (train, _) in cases.items()
        }
        tests = [(name, [replace(f, image=load_grey(f.image)) for f in test]) for name, (_, test) in cases.items()]
        print_stills(fitters, [*tests, ("lfpw", partly_covered(tests[-1][1]))])
        print_tracks(fitters["imm"], by_person(cases["imm"][1]))


if __name__ == "__main__":
    main()
