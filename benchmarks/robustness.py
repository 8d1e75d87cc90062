"""The cascade from poor boxes, every fitter's confidence, and the ready model with no box, on LFPW's test photos.

python -m benchmarks.robustness [--environments FOLDER]
"""

import argparse
import subprocess
from dataclasses import replace

import numpy as np
from PIL import Image
from skimage import data as sample_images
from skimage.transform import SimilarityTransform, warp
from sklearn.datasets import load_sample_images
from sklearn.metrics import roc_auc_score

import skaam
from skaam import Face
from skaam._images import load_grey
from skaam.datasets import load_imm
from skaam.metrics import landmark_error

from .cases import add_folder_options, load_case
from .report import print_table, seconds

SHARED_POINTS = {"muct": [27, 29, 34, 32, 48, 54, 51, 57], "ibug": [36, 39, 42, 45, 48, 54, 51, 57]}
FACELESS = ("brick", "chelsea", "clock", "coffee", "coins", "grass", "gravel", "moon", "page", "rocket", "text")
TIME_HOG = """
import sys, time, dlib, numpy as np, PIL.Image
images = [np.asarray(PIL.Image.open(path).convert("L")) for path in sys.argv[1:]]
detect = dlib.get_frontal_face_detector()
began = time.perf_counter()
for image in images:
    detect(image, 0)
print(time.perf_counter() - began)
"""


def with_box(face, size=1.0, offset=0j):
    x0, y0, x1, y1 = face.box
    centre, half = complex(x0 + x1, y0 + y1) / 2 + offset * (x1 - x0), size * (x1 - x0) / 2
    return replace(face, box=(centre.real - half, centre.imag - half, centre.real + half, centre.imag + half))


def tilted(face, degrees):
    centre = np.reshape(face.box, (2, 2)).mean(axis=0)
    turn = SimilarityTransform(translation=-centre) + SimilarityTransform(
        rotation=np.radians(degrees), translation=centre
    )
    return Face(warp(face.image, turn.inverse, order=3, mode="edge"), turn(face.landmarks), face.box)


def poor_boxes(fitter, test, rng):
    changes = {
        "20% too large": lambda face: with_box(face, 1.2),
        "20% too small": lambda face: with_box(face, 0.8),
        "10% off centre": lambda face: with_box(face, offset=0.1 * np.exp(2j * np.pi * rng.random())),
        "tilted by 20°": lambda face: tilted(face, rng.choice([-20, 20])),
    }
    usual = -fitter.score(test)
    for name, change in changes.items():
        error = -fitter.score([change(face) for face in test])
        yield name, 100 * error, 100 * (error / usual - 1), "≤ 10"


def faceless_images():
    return [
        load_grey(image) for image in (*(getattr(sample_images, n)() for n in FACELESS), *load_sample_images().images)
    ]


def confidence_row(fitter, test, rng):
    """Failures are rare from good boxes, so each photo is also searched from a box that is far off."""
    faces = test + [with_box(face, offset=complex(*rng.normal(0, 0.35, 2))) for face in test]
    found = fitter.transform(faces)
    good, scores = landmark_error(faces, found) <= 0.08, np.array([face.confidence for face in found])
    others = []
    for image in faceless_images() * 16:
        side = rng.uniform(0.2, 0.7) * min(image.shape)
        x, y = rng.uniform(0, np.array(image.shape[::-1]) - side)
        others.append(Face(image, box=(x, y, x + side, y + side)))
    other_scores = np.array([face.confidence for face in fitter.transform(others)])
    both = roc_auc_score(np.r_[good, np.zeros(len(others))], np.r_[scores, other_scores])
    passing = [100 * np.mean(part >= 0.5) for part in (scores[good], scores[~good], other_scores)]
    return type(fitter).__name__, both, roc_auc_score(good, scores), *passing


def ready_model(test, options):
    fitter = skaam.load_pretrained("landmarks", on_failure="nan")
    truth = [face.landmarks[SHARED_POINTS["ibug"]] for face in test]
    found = fitter.predict([face.image for face in test])[:, SHARED_POINTS["muct"]]
    errors = landmark_error(truth, found, normalizer=(0, 3))
    yield "found with an error under 8%, in %", 100 * np.mean(errors < 0.08), "≥ 95"
    yield "median error", 100 * np.median(errors), None
    faceless = fitter.transform(faceless_images())
    yield f"faceless images with a face, of {len(faceless)}", sum(face.failure is None for face in faceless), None
    paths = [face.image for face in load_imm(options.data / "imm").data]
    images = [np.asarray(Image.open(path).convert("L")) for path in paths]
    ours = seconds(lambda: fitter.predict(images))
    theirs = float(subprocess.check_output([options.environments / "dlib/bin/python", "-c", TIME_HOG, *paths]))
    yield "ms from a 640×480 image (IMM) to points", 1000 * ours / len(paths), None
    yield "ms for dlib's HOG detector alone", 1000 * theirs / len(paths), None
    yield "times faster", theirs / ours, "≥ 4"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add_folder_options(parser)
    options = parser.parse_args()
    train, test = load_case(options.data, "lfpw")
    test, rng = [replace(face, image=load_grey(face.image)) for face in test], np.random.default_rng(0)
    print_table(["Ready model", "Figure", "Target"], ready_model(test, options))
    fitters = [kind().fit(train) for kind in (skaam.CascadeFitter, skaam.AAMFitter, skaam.DAAMFitter, skaam.ASMFitter)]
    print_table(["Box", "Mean error", "Growth, %", "Target"], poor_boxes(fitters[0], test, rng))
    header = ["Confidence", "AUC (target ≥ 0.95)", "AUC, failures alone", "Good fits ≥ 0.5, %", "Failures", "Non-faces"]
    print_table(header, (confidence_row(fitter, test, rng) for fitter in fitters))


if __name__ == "__main__":
    main()
