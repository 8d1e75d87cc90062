"""Train and run dlib's shape predictor on a case: run_dlib.py CASE.npz OUT.npz VARIANT."""

import resource
import sys
import tempfile
import time
from pathlib import Path

import dlib
import numpy as np

# "tuned" has more levels and jittered boxes, and on 68-point sets also trains on mirrored images.
VARIANTS = {
    "default": {},
    "tuned": {"cascade_depth": 15, "oversampling_translation_jitter": 0.1, "feature_pool_region_padding": 0.1},
}
MIRROR_68 = np.r_[
    16:-1:-1, 26:16:-1, 27:31, 35:30:-1, 45:41:-1, 47, 46, 39:35:-1, 41, 40, 54:47:-1, 59:54:-1, 64:59:-1, 67:64:-1
]


def rectangle(box):
    return dlib.rectangle(*(round(v) for v in box))


case = dict(np.load(sys.argv[1], allow_pickle=True))
options = dlib.shape_predictor_training_options()
options.num_threads = 1
for name, value in VARIANTS[sys.argv[3]].items():
    setattr(options, name, value)
images, shapes, boxes = list(case["train_images"]), case["train_shapes"], case["train_boxes"]
if sys.argv[3] == "tuned" and shapes.shape[1] == 68:
    right = np.array([image.shape[1] - 1 for image in images])
    images += [image[:, ::-1].copy() for image in images]
    shapes = np.r_[shapes, np.stack([right[:, None] - shapes[..., 0], shapes[..., 1]], -1)[:, MIRROR_68]]
    boxes = np.r_[boxes, np.c_[right - boxes[:, 2], boxes[:, 1], right - boxes[:, 0], boxes[:, 3]]]
marked = [
    [dlib.full_object_detection(rectangle(box), [dlib.point(round(x), round(y)) for x, y in shape])]
    for shape, box in zip(shapes, boxes, strict=False)
]
start = time.perf_counter()
predictor = dlib.train_shape_predictor(images, marked, options)
train_seconds = time.perf_counter() - start

shapes, seconds = [], []
for image, box in zip(case["test_images"], case["test_boxes"], strict=False):
    start = time.perf_counter()
    found = predictor(image, rectangle(box))
    seconds.append(time.perf_counter() - start)
    shapes.append([(p.x, p.y) for p in found.parts()])
with tempfile.TemporaryDirectory() as folder:
    predictor.save(f"{folder}/model.dat")
    model_mb = Path(folder, "model.dat").stat().st_size / 1e6
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
np.savez(
    sys.argv[2],
    shapes=np.array(shapes, float),
    seconds=seconds,
    train_seconds=train_seconds,
    peak_mb=peak,
    model_mb=model_mb,
)
