"""Rebuild skaam/_pretrained/actions.npz, in about five minutes. Run it again when the ready landmark model changes.

The training faces are saved in --state, where `train_smile.py` finds them too. Delete that file for a new fitter.
"""

import sys
from pathlib import Path

import numpy as np
from expression_faces import load_samples

from skaam import FaceViews, FacialActions
from skaam._core.learning.losses import distance_loss
from skaam._core.learning.network_training import Plan, train_network
from skaam._features.actions import ANGLES, NAMES, SCORES, mirrored, tilts
from skaam._pretrained import FOLDER
from skaam._stored import coarsened, save_arrays

sys.path.insert(0, str(Path(__file__).parents[1]))
from benchmarks.teacher_actions import teacher_actions

VIEWS = {"n_fine": 56, "n_coarse": 20, "resolution": 120}
PLAN = Plan(
    n_units=32,
    n_joint_units=256,
    n_epochs=6,
    dropout=0.1,
    joint_dropout=0.0,
    batch_size=256,
    joint_rate=2e-3,
    decay=0.2,
    orthogonal=True,
)
SMOOTHING = 0.7  # of the loss, in standard deviations of a column
DEGRADED_WEIGHT = 0.5
SMALLEST_FACE = 36  # pixels; in a smaller one, lids and gaze cannot be seen


def training_table(samples, labels):
    """Give the step that describes a face, and the views, targets and weights, each face beside its mirror image."""
    samples = [sample for sample in samples if sample.source == "fairface" and sample.kind != "masked"]
    samples = [sample for sample in samples if np.ptp(sample.face.landmarks, axis=0).max() >= SMALLEST_FACE]
    faces = [sample.face for sample in samples]
    views = FaceViews(**VIEWS).fit(faces[:: len(faces) // 3000 + 1])
    targets = teacher_actions(labels)[[sample.row for sample in samples]]
    targets[:, NAMES.index("roll")] -= tilts(views.mean_shape_, faces)
    targets[:, len(ANGLES) : len(ANGLES) + len(SCORES)] **= 0.5
    targets = np.stack([targets, mirrored(targets)], axis=1).reshape(-1, len(NAMES))
    weights = np.repeat([1 if sample.kind == "plain" else DEGRADED_WEIGHT for sample in samples], 2)
    return views, views.transform(faces).reshape(len(targets), -1, 128), targets, weights


def train(descriptors, targets, weights):
    mean, spread = targets.mean(axis=0), targets.std(axis=0)
    loss = distance_loss(((targets - mean) / spread)[..., None], np.outer(weights, np.ones(len(NAMES))), SMOOTHING)
    network = train_network(descriptors, loss, PLAN, np.random.default_rng(0), unit=spread)
    network["output_biases"] += mean
    return network


def main():
    samples, fairface, _ = load_samples(__doc__)
    views, *table = training_table(samples, fairface.labels)
    del samples
    save_arrays(coarsened(FacialActions(views, train(*table))), FOLDER / "actions.npz")
    print(f"Wrote {FOLDER / 'actions.npz'}, from {len(table[0]):,} views")


if __name__ == "__main__":
    main()
