"""Train skaam's fitters and their peers on the same split, one after another on one thread, and print a table.

    python -m benchmarks.peers --data DATA --cases lfpw imm --models asm menpofit:clm dlib:default

A skaam model is a fitter's name, with any parameters after colons: `aam:features=intensity`.
The peers are installed on first use, by `drivers/install.sh`.
"""

import argparse
import ast
import os
import pickle
import resource
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
from PIL import Image

import skaam
from skaam._fitters.registry import FITTERS, fitter_class
from skaam.metrics import failure_rate, landmark_error

from .cases import CASES, DRIVERS, add_folder_options, load_case
from .report import ONE_THREAD, print_table
from .targets import judge

PEERS = {"menpofit": "menpo", "dlib": "dlib"}  # each one's environment
COLUMNS = {
    "start": "Start",
    "mean": "Mean error",
    "median": "Median",
    "failures": "Failures, %",
    "ms": "ms a face",
    "ms_single": "ms, one a call",
    "training": "Training, s",
    "peak": "Peak MB",
    "size": "Model MB",
}
# menpofit's NumPy cannot unpickle NumPy 2's object arrays, so each peer's own Python builds them.
PACK = """
import sys, numpy as np
flat, case = np.load(sys.argv[1]), {}
for split in ("train", "test"):
    case[split + "_boxes"] = flat[split + "_boxes"]
    case[split + "_images"] = images = np.empty(len(case[split + "_boxes"]), object)
    for i in range(len(images)):
        images[i] = flat["%s_%d" % (split, i)]
np.savez(sys.argv[2], train_shapes=flat["train_shapes"], **case)
"""


def make_fitter(model):
    name, *settings = model.split(":")
    parameters = dict(setting.split("=") for setting in settings)
    for key, text in parameters.items():
        with suppress(ValueError):
            parameters[key] = ast.literal_eval(text)
    return fitter_class(name)(**parameters)


def write_case(path, train, test):
    """Decode the photos once: every model gets the same grey arrays, and none is timed on decoding."""
    arrays = {"train_shapes": [face.landmarks for face in train]}
    for split, faces in (("train", train), ("test", test)):
        arrays[f"{split}_boxes"] = [face.box for face in faces]
        arrays |= {f"{split}_{i}": np.asarray(Image.open(face.image).convert("L")) for i, face in enumerate(faces)}
    np.savez(path, train_subjects=[str(face.subject or f"photo {i}") for i, face in enumerate(train)], **arrays)


def run_skaam(case_path, out_path, model):
    """Measure one fitter, in a process of its own so that the peak memory is its own."""
    case = dict(np.load(case_path))
    marks = zip(case["train_shapes"], case["train_boxes"], case["train_subjects"], strict=True)
    train = [skaam.Face(case[f"train_{i}"], *mark) for i, mark in enumerate(marks)]
    test = [skaam.Face(case[f"test_{i}"], box=box) for i, box in enumerate(case["test_boxes"])]
    began = time.perf_counter()
    fitter = make_fitter(model).fit(train)
    trained = time.perf_counter()
    shapes = fitter.predict(test)
    searched = time.perf_counter()
    for face in test:
        fitter.predict([face])
    np.savez(
        out_path,
        seconds_single=(time.perf_counter() - searched) / len(test),
        seconds=(searched - trained) / len(test),
        train_seconds=trained - began,
        shapes=shapes,
        starts=fitter.predict_start(test),
        peak_mb=peak_megabytes(),
        model_mb=len(pickle.dumps(fitter)) / 1e6,
    )


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1024**2 if sys.platform == "darwin" else 1024)


def run(*command):
    subprocess.run([str(word) for word in command], check=True, env=os.environ | ONE_THREAD, stdout=sys.stderr)


def run_step(function, *arguments):
    """Call a function of this module in a new process. A child's peak memory starts from its parent's."""
    run(sys.executable, "-c", f"from benchmarks.peers import *; {function.__name__}(*{[*map(str, arguments)]!r})")


def prepare(data, case, case_path):
    write_case(case_path, *load_case(data, case))


def compile_kernels(model):
    faces = skaam.datasets.make_faces(1).data
    make_fitter(model).fit(faces).predict(faces)


def measure(model, truth, folder, options):
    peer, _, variant = model.partition(":")
    if peer in PEERS:
        python = options.environments / PEERS[peer] / "bin" / "python"
        run(python, "-c", PACK, folder / "case.npz", folder / "packed.npz")
        limit = [options.max_menpofit_faces] if peer == "menpofit" and options.max_menpofit_faces else []
        run(python, options.peers / f"run_{peer}.py", folder / "packed.npz", folder / "out.npz", variant, *limit)
    else:
        run_step(compile_kernels, model)
        run_step(run_skaam, folder / "case.npz", folder / "out.npz", model)
    out = dict(np.load(folder / "out.npz"))
    errors = landmark_error(truth[: len(out["shapes"])], out["shapes"])
    return {
        "start": 100 * landmark_error(truth, out["starts"]).mean() if "starts" in out else None,
        "mean": 100 * errors.mean(),
        "median": 100 * np.median(errors),
        "failures": 100 * failure_rate(errors),
        "ms": 1000 * out["seconds"].mean(),
        "ms_single": 1000 * out.get("seconds_single", out["seconds"]).mean(),
        "training": float(out["train_seconds"]),
        "peak": float(out["peak_mb"]),
        "size": float(out["model_mb"]),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add_folder_options(parser)
    parser.add_argument("--peers", type=Path, default=DRIVERS, help="the folder of the peers' drivers")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=["lfpw"])
    parser.add_argument(
        "--models", nargs="+", default=[*FITTERS, "menpofit:clm", "menpofit:holistic_dsift", "dlib:default"]
    )
    parser.add_argument("--max-menpofit-faces", type=int, help="search only the first test faces with menpofit")
    options = parser.parse_args()
    if any(model.partition(":")[0] in PEERS for model in options.models):
        run("bash", options.peers / "install.sh", options.environments)
    for case in options.cases:
        truth = np.array([face.landmarks for face in load_case(options.data, case)[1]])
        with tempfile.TemporaryDirectory() as folder:
            run_step(prepare, options.data, case, Path(folder) / "case.npz")
            results = {model: measure(model, truth, Path(folder), options) for model in options.models}
        print_table([case, *COLUMNS.values()], [[model, *map(row.get, COLUMNS)] for model, row in results.items()])
        print_table(["Model", "Measure", "Target", "Figure", ""], judge(case, results))


if __name__ == "__main__":
    main()
