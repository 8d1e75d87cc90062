"""Rebuild the ready landmark model from MUCT. It takes about five minutes and 5 GB.

Usage: python scripts/train_landmarks.py MUCT_FOLDER
"""

import argparse
from dataclasses import replace

import numpy as np
from muct_augmentation import augment, draw_scene
from tqdm import tqdm

from skaam import CascadeFitter
from skaam._core.geometry.pdm import complete_shapes, reference_shape
from skaam._images import load_grey
from skaam._pretrained import FOLDER
from skaam._stored import save_arrays
from skaam.datasets import load_muct


def augmented(faces, n_copies):
    """Yield each face as it is, and `n_copies` altered ones."""
    rng = np.random.default_rng(0)
    marked = np.array([face.landmarks for face in faces])
    reference = reference_shape(marked)
    scenes = [draw_scene(rng) for _ in range(1000)]
    for face, shape in zip(tqdm(faces, "Augmenting", disable=None), complete_shapes(marked, reference), strict=True):
        image, known = load_grey(face.image), ~np.isnan(face.landmarks[:, 0])
        yield face
        for _ in range(n_copies):
            yield replace(augment(image, shape, known, reference, scenes, rng), subject=face.subject)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("muct")
    parser.add_argument("--copies", type=int, default=4)
    parser.add_argument("--effort", type=float, default=5)
    parser.add_argument("--out", default=FOLDER / "landmarks.npz")
    options = parser.parse_args()
    fitter = CascadeFitter(effort=options.effort, detector="face").fit(
        augmented(load_muct(options.muct).data, options.copies)
    )
    save_arrays(fitter, options.out)


if __name__ == "__main__":
    main()
