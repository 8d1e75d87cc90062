"""Tiny models of every estimator. Run this to keep them for a new format version; never replace an earlier file."""

from dataclasses import replace

import joblib
import numpy as np
from helpers import FITTERS, ROOT
from sklearn.pipeline import make_pipeline

import skaam
from skaam._estimator import FORMAT_VERSION
from skaam.datasets import make_faces

FOLDER = ROOT / "tests" / "saved"
POINTS = [8, 30, 36, 45, 48, 54]


def tiny_faces():
    def trimmed(face):
        return face and replace(face, landmarks=face.landmarks[POINTS], neutral=trimmed(face.neutral))

    return [trimmed(face) for face in make_faces(3, image_size=96).data]


def output_of(model, faces):
    if hasattr(model, "predict_proba"):
        return model.predict_proba(faces)
    found = model.transform(faces)
    if isinstance(found, list):
        return np.array([[*face.landmarks.ravel(), face.confidence] for face in found])
    return found


def main():
    faces, given = tiny_faces(), skaam.GivenLandmarks
    train, test = faces[:14], faces[-2:]
    models = [
        *(getattr(skaam, name)(**({"f_v": 0.5} if name == "AAMFitter" else {})) for name in FITTERS),
        make_pipeline(given(), skaam.ProcrustesAligner("variance"), skaam.ShapePCA(whiten=True)),
        make_pipeline(given(), skaam.NeutralDifference(skaam.TextureNormalizer(16))),
        make_pipeline(given(), skaam.AppearancePCA(resolution=16)),
        skaam.make_expression_pipeline(skaam.FrozenFitter(given())),
    ]
    saved = [(model.fit(train, np.arange(14) % 7), output_of(model, test)) for model in models]
    FOLDER.mkdir(exist_ok=True)
    with (FOLDER / f"format-{FORMAT_VERSION}.joblib").open("xb") as file:
        joblib.dump({"faces": test, "models": saved}, file, compress=("xz", 9))


if __name__ == "__main__":
    main()
