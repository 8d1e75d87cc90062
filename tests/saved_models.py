"""Tiny models of every estimator. Run this to keep them for a new format version; never replace an earlier file."""

from dataclasses import replace

import joblib
import numpy as np
from helpers import FITTERS, ROOT
from sklearn.pipeline import make_pipeline

import skaam
from skaam._core.learning.network_training import Plan, fit_network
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


def tiny_actions(faces):
    views, rng = skaam.FaceViews(n_fine=1, n_coarse=1), np.random.default_rng(0)
    descriptors = views.fit_transform(faces).reshape(2 * len(faces), -1, 128)
    network, _ = fit_network(descriptors, rng.random((len(descriptors), 9, 2)), Plan(16, 1, 0), rng)
    return skaam.FacialActions(views, network)


def main():
    faces, given = tiny_faces(), skaam.GivenLandmarks
    train, test = faces[:14], faces[-2:]
    models = [
        *(getattr(skaam, name)(**({"f_v": 0.5} if name == "AAMFitter" else {})) for name in FITTERS),
        make_pipeline(given(), skaam.ProcrustesAligner("variance"), skaam.ShapePCA(whiten=True)),
        make_pipeline(given(), skaam.NeutralDifference(skaam.TextureNormalizer(16))),
        make_pipeline(given(), skaam.AppearancePCA(resolution=16)),
        skaam.make_expression_pipeline(skaam.FrozenFitter(given())),
        skaam.make_expression_pipeline(given(), classifier="network").set_params(
            features__n_fine=2, features__n_coarse=1, classifier__n_units=16, classifier__n_joint_units=8
        ),
        make_pipeline(given(), tiny_actions(given().transform(train))),
    ]
    saved = [(model.fit(train, np.arange(14) % 7), output_of(model, test)) for model in models]
    FOLDER.mkdir(exist_ok=True)
    with (FOLDER / f"format-{FORMAT_VERSION}.joblib").open("xb") as file:
        joblib.dump({"faces": test, "models": saved}, file, compress=("xz", 9))


if __name__ == "__main__":
    main()
