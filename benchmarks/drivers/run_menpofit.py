"""Train and run one menpofit model on a case: run_menpofit.py CASE.npz OUT.npz VARIANT [MAX_TEST].

VARIANT is patch_dsift, holistic_dsift, holistic_noop, or clm or clm_long (regularised landmark mean-shift).
"""

import pickle
import resource
import sys
import time
import warnings

import numpy as np
from menpo.feature import fast_dsift, igo, no_op
from menpo.image import Image
from menpo.shape import PointCloud
from menpofit.aam import HolisticAAM, LucasKanadeAAMFitter, PatchAAM, WibergInverseCompositional
from menpofit.clm import CLM, GradientDescentCLMFitter

warnings.simplefilter("ignore")
ITERATIONS = {"clm": 20, "clm_long": 200}


def crop(pixels, box):
    """Cut out twice the box, as menpofit's examples crop before training. Return the image and its offset."""
    margin = (box[2] - box[0]) / 2
    x0, y0 = np.maximum(box[:2] - margin, 0).astype(int)
    x1, y1 = (box[2:] + margin).astype(int)
    return Image((pixels[y0:y1, x0:x1] / 255).astype(np.float32)), np.array([x0, y0])


def train(images, variant):
    if variant in ITERATIONS:
        model = CLM(images, diagonal=200, scales=(0.5, 1), holistic_features=igo)
        return GradientDescentCLMFitter(model, n_shape=[6, 12])
    common = {"diagonal": 150, "scales": (0.5, 1), "max_shape_components": 20, "max_appearance_components": 150}
    if variant == "patch_dsift":
        model = PatchAAM(images, holistic_features=fast_dsift, patch_shape=[(15, 15), (23, 23)], **common)
    else:
        model = HolisticAAM(images, holistic_features=fast_dsift if variant == "holistic_dsift" else no_op, **common)
    return LucasKanadeAAMFitter(
        model, lk_algorithm_cls=WibergInverseCompositional, n_shape=[5, 20], n_appearance=[30, 150]
    )


case, variant = dict(np.load(sys.argv[1], allow_pickle=True)), sys.argv[3]
n_test = int(sys.argv[4]) if len(sys.argv) > 4 else None
images = []
for pixels, shape, box in zip(case["train_images"], case["train_shapes"], case["train_boxes"], strict=False):
    image, offset = crop(pixels, box)
    image.landmarks["points"] = PointCloud((shape - offset)[:, ::-1])
    images.append(image)
# Start from the mean position of the training shapes in their boxes, which is fairer than stretching to the box.
boxes = case["train_boxes"]
in_box = ((case["train_shapes"] - boxes[:, None, :2]) / (boxes[:, 2:] - boxes[:, :2])[:, None]).mean(0)

start = time.perf_counter()
fitter = train(images, variant)
train_seconds = time.perf_counter() - start

shapes, seconds = [], []
for pixels, box in list(zip(case["test_images"], case["test_boxes"], strict=False))[:n_test]:
    image, offset = crop(pixels, box)
    initial = PointCloud((box[:2] + in_box * (box[2:] - box[:2]) - offset)[:, ::-1])
    start = time.perf_counter()
    try:
        found = fitter.fit_from_shape(image, initial, max_iters=ITERATIONS.get(variant, [15, 5])).final_shape
    except IndexError:  # its CLM crashes on a flat response map; such a face keeps its start
        print("crashed on face", len(shapes))
        found = initial
    seconds.append(time.perf_counter() - start)
    shapes.append(found.points[:, ::-1] + offset)
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
np.savez(
    sys.argv[2],
    shapes=shapes,
    seconds=seconds,
    train_seconds=train_seconds,
    peak_mb=peak,
    model_mb=len(pickle.dumps(fitter, 4)) / 1e6,
)
