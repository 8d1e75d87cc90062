import pickle
from dataclasses import replace

import joblib
import numpy as np
import pytest
import skops.io
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.neural_network import MLPClassifier

from skaam import ASMFitter, CascadeFitter, GivenLandmarks, load_pretrained, make_expression_pipeline
from skaam._cache import MODELS
from skaam.datasets import make_faces


@pytest.fixture(scope="module")
def faces():
    return make_faces(8)


def test_the_default_fitter_is_the_cascade():
    pipeline = make_expression_pipeline()
    assert isinstance(pipeline["fitter"], CascadeFitter)
    assert pipeline.get_params()["features__shape__scale__weight"] == 0.3


@pytest.mark.parametrize(
    "features", ["gradient+shape", "gabor", "haar", "shape_change+texture_change", "shape_pca", "appearance"]
)
def test_new_people_are_classified_far_above_chance(faces, features):
    pipeline = make_expression_pipeline(GivenLandmarks(), features=features).fit(faces.data[:42], faces.target[:42])
    assert pipeline.score(faces.data[42:], faces.target[42:]) >= 0.5


def test_any_scheme_and_any_classifier_fit_in(faces):
    nine_points = [replace(face, landmarks=face.landmarks[19:64:5], neutral=None) for face in faces.data]
    network = MLPClassifier((32,), solver="lbfgs", random_state=0)
    pipeline = make_expression_pipeline(GivenLandmarks()).set_params(classifier=network)
    assert pipeline.fit(nine_points[:42], faces.target[:42]).score(nine_points[42:], faces.target[42:]) >= 0.5


@pytest.mark.parametrize("on_disk", [False, True])
def test_a_grid_over_later_steps_trains_the_fitter_once_a_fold(faces, on_disk, tmp_path, monkeypatch):
    monkeypatch.setattr(MODELS, "max_bytes", 0 if on_disk else MODELS.max_bytes)
    trained, train = [], ASMFitter.train
    monkeypatch.setattr(ASMFitter, "train", lambda self, training: trained.append(1) or train(self, training))
    pipeline = make_expression_pipeline(ASMFitter(detector=None)).set_params(memory=str(tmp_path) if on_disk else None)
    grid = {"classifier__C": [1, 10], "features__shape__scale__weight": [0.3, 1]}
    search = GridSearchCV(pipeline, grid, cv=GroupKFold(2), refit=False, error_score="raise")
    search.fit(faces.data[:14], faces.target[:14], groups=faces.groups[:14])
    assert len(trained) == 2 * 2  # in each fold, the rehearsal that measures the uncertainty and the real training


def test_a_saved_pipeline_names_only_public_classes_and_predicts_the_same(faces, tmp_path):
    pipeline = make_expression_pipeline(load_pretrained("landmarks"), features="gradient+shape_change")
    expected = pipeline.fit(faces.data[:14], faces.target[:14]).predict_proba(faces.data[14:17])
    assert b"skaam._" not in pickle.dumps(pipeline)
    joblib.dump(pipeline, tmp_path / "model.joblib")
    saved = skops.io.dumps(pipeline)
    trusted = skops.io.get_untrusted_types(data=saved)
    assert all(name.startswith("skaam.") and "._" not in name for name in trusted)
    for loaded in (joblib.load(tmp_path / "model.joblib", mmap_mode="r"), skops.io.loads(saved, trusted=trusted)):
        np.testing.assert_array_equal(loaded.predict_proba(faces.data[14:17]), expected)


def test_pandas_output_changes_no_result(faces):
    plain, tabled = (make_expression_pipeline(GivenLandmarks(), features="haar+shape_change") for _ in range(2))
    tabled.set_output(transform="pandas")
    results = [
        each.fit(faces.data[:14], faces.target[:14]).predict_proba(faces.data[14:17]) for each in (plain, tabled)
    ]
    np.testing.assert_allclose(*results, atol=1e-4)


@pytest.mark.parametrize("features", ["", "sift", "shape+shape", None])
def test_unknown_features_are_refused(features):
    with pytest.raises(ValueError, match="features must be"):
        make_expression_pipeline(features=features)
