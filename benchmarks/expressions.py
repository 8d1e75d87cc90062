"""Measure expression recognition and its commands, each figure beside its target.

    python -m benchmarks.expressions --data DATA --environments FOLDER

`FOLDER` holds the peers' environments, as for `benchmarks.peers`. Without dlib's, its rows are left out.
"""

import argparse
import compileall
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image
from threadpoolctl import threadpool_limits

from skaam import evaluate, load_pretrained
from skaam._evaluation.data import select_classes, with_shuffled_labels
from skaam._evaluation.recipe import Recipe, make_models
from skaam.datasets import list_images, load_folder, load_imm

from .cases import add_folder_options
from .report import ONE_THREAD, judged, print_table, seconds

ROOT = Path(__file__).resolve().parents[1]
CK_CLASSES = {"anger": 45, "contempt": 18, "disgust": 59, "fear": 25, "happiness": 69, "sadness": 28, "surprise": 83}
CK_SUBJECTS = 118
FEATURES = ["gradient+shape", "gradient", "gabor", "haar", "shape", "texture", "shape+texture"]
DLIB = """
import sys, time, dlib
detect, predict = dlib.get_frontal_face_detector(), dlib.shape_predictor(sys.argv[1])
def best(read, items):
    times = []
    for _ in range(3):
        began = time.perf_counter()
        for image in map(read, items):
            [predict(image, box) for box in detect(image, 0)]
        times.append(time.perf_counter() - began)
    return min(times)
read = dlib.load_grayscale_image
print(best(read, sys.argv[2:]), best(lambda image: image, [*map(read, sys.argv[2:])]))
"""


def run(*command, **options):
    environment = os.environ | ONE_THREAD | options.pop("environment", {})
    return subprocess.run([*map(str, command)], check=True, env=environment, capture_output=True, text=True, **options)


def skaam(*arguments, **options):
    return run(sys.executable, "-m", "skaam", *arguments, **options)


def accuracies(dataset, fitter="ready", features=FEATURES[:1]):
    """Give the percentages of all faces, so that one that is not found counts as wrong."""
    result = evaluate(make_models(Recipe(fitter, each).suited_to(dataset) for each in features), dataset, n_jobs=-1)
    return [100 * each.accuracy_of_all for each in result.each]


def write_like_ckplus(photos, folder):
    """Copy 640×480 photos to a tree of CK+'s size. The labels mean nothing, which is the SVC's slowest case."""
    labels = np.random.default_rng(0).permutation(np.repeat(list(CK_CLASSES), list(CK_CLASSES.values())))
    for number, label in enumerate(labels):
        (folder / label).mkdir(exist_ok=True)
        photo = photos[number % len(photos)]
        path = folder / label / f"S{number % CK_SUBJECTS:03}_{number:03}_00000010{photo.suffix}"
        if number < len(photos):
            shutil.copy(photo, path)
        else:
            Image.open(photo).transpose(Image.Transpose.FLIP_LEFT_RIGHT).save(path)


def command_times(photos):
    compileall.compile_dir(ROOT / "skaam", quiet=1)  # as installing does
    with tempfile.TemporaryDirectory() as folder:
        write_like_ckplus(photos, Path(folder))
        predict = seconds(lambda: skaam("predict", folder, "--largest", "-j", 1), 2)
        evaluated = seconds(lambda: skaam("evaluate", folder, "-j", 1), 2)
        yield ["predict --largest, 327 photos", "", f"{predict:.1f} s", ""]
        yield ["evaluate, the same photos as 118 subjects", "see benchmarks.folds", f"{evaluated:.1f} s", ""]
        imports = seconds(lambda: run(sys.executable, "-c", "import sklearn.svm, numba"), 5)
        one = seconds(lambda: skaam("predict", photos[0]), 5)
        yield judged(
            f"predict one photo ({one:.2f} s) over importing scikit-learn and numba", one / imports, high=1.6, unit="×"
        )
        yield judged("--help", seconds(lambda: skaam("--help")), high=0.2, unit=" s")
        cold = {"NUMBA_CACHE_DIR": f"{folder}/.cache", "PYTHONPATH": str(ROOT)}
        first = seconds(lambda: skaam("demo", cwd=folder, environment=cold), 1)
        yield judged("demo, with compilation", first, high=90, unit=" s")


def race_dlib(photos, python, dlib_model):
    model, greys = load_pretrained("smile"), [np.asarray(Image.open(photo).convert("L")) for photo in photos]
    theirs = run(python, "-c", DLIB, dlib_model, *photos).stdout.split()
    for source, images, their_time in zip(("files", "arrays"), (photos, greys), map(float, theirs), strict=True):
        with threadpool_limits(1):
            ours = seconds(lambda images=images: model.predict_proba(images))
        ms = [f"{1000 * time / len(photos):.1f} ms" for time in (their_time, ours)]
        what = f"dlib's detector and points ({ms[0]}) over photo to probabilities ({ms[1]}), from {source}"
        yield judged(what, their_time / ours, low=3, unit="×")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add_folder_options(parser)
    parser.add_argument("--dlib-model", type=Path, default="/usr/share/dlib/shape_predictor_68_face_landmarks.dat")
    parser.add_argument("--parts", nargs="+", choices=("accuracy", "speed"), default=("accuracy", "speed"))
    options = parser.parse_args()
    imm = select_classes(load_imm(options.data / "imm"), ["neutral", "happy"])
    photos, rows = [face.image for face in imm.data], []
    if "accuracy" in options.parts:
        london = load_folder(options.data / "london", subject_pattern=r"^(\d+)_", landmarks=False)
        on_imm, on_london = (accuracies(dataset, features=FEATURES) for dataset in (imm, london))
        print_table(["Features", "IMM, %", "London, %"], zip(FEATURES, on_imm, on_london, strict=True))
        smiles = load_pretrained("smile").predict(photos) == "smiling"
        rows += [
            judged("IMM, neutral against happy, leave-one-subject-out, ready fitter", on_imm[0], low=95, unit="%"),
            judged(
                "The same, with the default fitter trained in each fold",
                *accuracies(imm, "cascade"),
                low=95,
                unit="%",
            ),
            judged("London, neutral against smiling, leave-one-subject-out", on_london[0], low=93, unit="%"),
            judged("The ready smile model on IMM", 100 * np.mean(smiles == imm.target), low=90, unit="%"),
            judged("London, labels shuffled", *accuracies(with_shuffled_labels(london)), low=40, high=60, unit="%"),
        ]
    if "speed" in options.parts:
        rows += command_times(list_images(options.data / "imm"))
        python = options.environments / "dlib" / "bin" / "python"
        if python.exists() and options.dlib_model.exists():
            rows += race_dlib(photos, python, options.dlib_model)
        else:
            print(f"dlib is left out: it needs {python} and {options.dlib_model}.", file=sys.stderr)
    print_table(["What", "Target", "Figure", ""], rows)


if __name__ == "__main__":
    main()
