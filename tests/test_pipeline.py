import os
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from sklearn import clone, config_context
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GroupKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from skaam import (
    Face,
    GivenLandmarks,
    ProcrustesAligner,
    TextureDescriptor,
    load_pretrained,
    make_expression_pipeline,
)
from skaam.classification import CalibratedSVC
from skaam.datasets import make_faces

BLANK = np.full((160, 160), 128, np.uint8)
WALL = Face(BLANK, box=(30, 30, 130, 130))


@pytest.fixture(scope="module")
def faces():
    return make_faces(3)


@pytest.fixture(scope="module")
def lenient():
    return load_pretrained("landmarks", on_failure="nan")


@pytest.fixture(scope="module")
def model(faces, lenient):
    return make_expression_pipeline(lenient).fit(faces.data, faces.labels)


@pytest.mark.parametrize("routing", [False, True])
def test_the_faces_subjects_reach_the_calibration(faces, lenient, routing):
    with config_context(enable_metadata_routing=routing):
        whole = make_expression_pipeline(lenient).fit(faces.data, faces.labels)
        later = make_expression_pipeline()[1:].fit(lenient.transform(faces.data), faces.labels)
    table = whole[:-1].transform(faces.data)
    order = np.random.default_rng(0).permutation(21)
    by_subject = CalibratedSVC().fit(table, faces.labels, faces.groups).temperature_
    assert whole[-1].temperature_ == later[-1].temperature_ == pytest.approx(by_subject)
    assert CalibratedSVC().fit(table[order], faces.labels[order]).temperature_ != pytest.approx(by_subject)


def test_fit_learns_from_the_faces_that_were_found_and_counts_the_others(faces, model):
    labels = pd.Series(["x", *faces.labels, "y"], index=range(23, 0, -1))
    with pytest.warns(UserWarning, match="2 of the 23 faces are left out. Face 0: no face"):
        other = clone(model).fit([BLANK, *faces.data, WALL], labels)
    assert_array_equal(other.predict_proba(faces.data), model.predict_proba(faces.data))
    with pytest.raises(ValueError, match="None of the 2 faces was found"):
        clone(model).fit([BLANK, WALL], ["a", "b"])


def test_sample_weights_are_left_out_with_their_faces(faces, lenient):
    pipeline, weights = make_expression_pipeline(lenient).set_params(classifier=SVC()), np.arange(1.0, 22)
    expected = clone(pipeline).fit(faces.data, faces.labels, classifier__sample_weight=weights)
    with pytest.warns(UserWarning, match="left out"):
        pipeline.fit([WALL, *faces.data], ["x", *faces.labels], classifier__sample_weight=[9, *weights])
    assert_array_equal(pipeline[-1].dual_coef_, expected[-1].dual_coef_)


def test_a_face_that_was_not_found_gets_no_class(faces, model):
    mixed, label = [WALL, faces.data[1], BLANK], faces.labels[1]
    assert model.predict(mixed).tolist() == ["", label, ""]
    assert model.predict([WALL]).tolist() == [""]
    assert model[1:].predict(model[0].transform(mixed)).tolist() == ["", label, ""]
    for method in (model.predict_proba, model.decision_function):
        assert np.isnan(method(mixed)[[0, 2]]).all()
        assert_array_equal(method(mixed)[1], method(mixed[1:2])[0])
        assert_array_equal(method([WALL]), np.full((1, 7), np.nan))
    assert model.score(mixed, [label] * 3) == pytest.approx(1 / 3)
    assert model.score(mixed, [label] * 3, sample_weight=[1, 2, 1]) == pytest.approx(1 / 2)


def test_numbers_cannot_stand_for_no_class(faces, model):
    numbered = clone(model).fit(faces.data, faces.target)
    with pytest.raises(ValueError, match=r"Face 1: no face .* train on names"):
        numbered.predict([faces.data[0], WALL])
    assert numbered.score([faces.data[0], WALL], [0, 0]) == 0.5


def test_a_hopeless_fit_is_refused_by_the_smile_model_but_not_by_a_plain_pipeline():
    smile = load_pretrained("smile")
    with pytest.raises(ValueError, match=r"Face 0: no face was found in it .*below 0\.01.*on_failure='nan'"):
        smile.predict_proba([WALL])
    assert np.isfinite(make_pipeline(*smile).predict_proba([WALL])).all()
    assert np.isfinite(smile.set_params(min_confidence=0).predict_proba([WALL])).all()


def test_a_lost_neutral_costs_a_face_only_where_it_is_subtracted(faces, lenient, model):
    face = replace(faces.data[1], neutral=WALL)
    changes = make_expression_pipeline(lenient, features="shape_change").fit(faces.data, faces.labels)
    assert np.isnan(changes.predict_proba([face])).all()
    assert np.isfinite(model.predict_proba([face])).all()


def test_action_units_can_be_cross_validated():
    faces = make_faces(6)
    units = np.c_[faces.labels == faces.labels[1], faces.target > 3, np.arange(42) == 0].astype(int)
    pipeline = make_expression_pipeline(GivenLandmarks(), features="shape")
    options = {"groups": faces.groups, "cv": GroupKFold(3), "method": "decision_function"}
    scores = cross_val_predict(pipeline, faces.data, units, **options)
    assert scores.shape == (42, 3)
    assert ((scores > 0) == units).mean() > 0.8


def test_the_ready_fitter_needs_no_target(faces, lenient):
    assert lenient.fit(faces.data) is clone(lenient) is lenient
    assert_array_equal(lenient.fit_transform(faces.data[:1])[0].landmarks, lenient.predict(faces.data[:1])[0])


def test_the_ready_fitter_keeps_the_index_of_a_series(faces):
    series = pd.Series(faces.data[:3], index=[7, 2, 5])
    shapes = make_pipeline(load_pretrained("landmarks"), ProcrustesAligner()).set_output(transform="pandas")
    assert shapes.fit_transform(series).index.tolist() == shapes.transform(series).index.tolist() == [7, 2, 5]


@pytest.mark.parametrize("change", ["replaced files", "another folder"])
def test_memory_with_bare_paths_gives_this_photos_results(faces, lenient, change, tmp_path, monkeypatch):
    def results(folder, shown, memory):
        (tmp_path / folder).mkdir(exist_ok=True)
        monkeypatch.chdir(tmp_path / folder)
        for name, face in zip("ab", shown, strict=True):
            Image.fromarray(face.image).save(f"{name}.bmp")
            os.utime(f"{name}.bmp", (0, 0))
        steps = FrozenEstimator(lenient.estimator), TextureDescriptor(), "passthrough"
        return make_pipeline(*steps, memory=memory).fit_transform(["a.bmp", "b.bmp"])

    results("one", faces.data[:2], str(tmp_path / "memory"))
    cached = results("one" if change == "replaced files" else "other", faces.data[8:10], str(tmp_path / "memory"))
    assert_allclose(cached, results("plain", faces.data[8:10], None))


def test_a_change_of_folder_between_steps_reads_the_photo_that_was_searched(faces, model, tmp_path, monkeypatch):
    for folder, face in zip(("other", "own"), faces.data, strict=False):
        (tmp_path / folder).mkdir()
        Image.fromarray(face.image).save(tmp_path / folder / "a.png")
    monkeypatch.chdir(tmp_path / "own")
    expected, found = model.predict_proba(["a.png"]), model[0].transform(["a.png"])
    monkeypatch.chdir(tmp_path / "other")
    assert_array_equal(model[1:].predict_proba(found), expected)


def test_every_crop_gets_a_class_also_from_a_slice():
    smile = load_pretrained("smile", detector="cropped")
    (found,) = smile[0].transform([BLANK])
    hopeless = replace(found, confidence=1e-5)
    assert np.isfinite(smile.predict_proba([BLANK, WALL])).all()
    assert np.isfinite(smile[1:].predict_proba([hopeless])).all()
    assert np.isnan(load_pretrained("smile")[1:].predict_proba([hopeless])).all()
