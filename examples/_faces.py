"""The faces that the examples share: each person neutral and smiling, with landmarks.

An example's only argument is the folder of the Face Research Lab London Set or of the IMM Face Database. Without one it
uses drawn faces, which need no download and say nothing of the accuracy on photos.
"""

import sys
from dataclasses import replace

import numpy as np
from sklearn.utils import Bunch

from skaam import load_pretrained
from skaam.datasets import detect_layout, load_folder, load_imm, make_faces

NAMES = {"neutral": "neutral", "neutral_front": "neutral", "happy": "smiling", "smiling_front": "smiling"}


def load_faces():
    """Give `data`, `labels` and `groups`, in the order of the people, and each one's neutral face first."""
    if len(sys.argv) > 1:
        folder = sys.argv[1]
        loaded = load_imm(folder) if detect_layout(folder) == "imm" else load_folder(folder, subject_pattern=r"^\d+")
        pairs = [(face, NAMES[label]) for face, label in zip(loaded.data, loaded.labels, strict=True) if label in NAMES]
    else:
        drawn = make_faces(12)
        smiles = [drawn.data[row] for row in np.flatnonzero(drawn.labels == "happiness")]
        pairs = [(face.neutral, "neutral") for face in smiles] + [(face, "smiling") for face in smiles]
    faces, labels = zip(*sorted(pairs, key=lambda pair: (pair[0].subject, pair[1])), strict=True)
    if any(face.landmarks is None for face in faces):  # London's smiles have none, so a ready model labels every photo
        points = load_pretrained("landmarks68", n_jobs=-1).predict(faces)
        faces = [replace(face, landmarks=found) for face, found in zip(faces, points, strict=True)]
    return Bunch(data=list(faces), labels=np.array(labels), groups=np.array([face.subject for face in faces]))
