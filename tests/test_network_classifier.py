import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_digits, load_wine
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split
from sklearn.utils.estimator_checks import parametrize_with_checks

from skaam import FaceViews, GivenLandmarks, make_expression_pipeline, plot
from skaam._classifiers.network import _held_out
from skaam.classification import NetworkClassifier
from skaam.datasets import make_faces


def small(**params):
    return NetworkClassifier(**{"n_units": 16, "n_joint_units": 32, "n_networks": 1} | params)


@parametrize_with_checks([small()])
def test_it_is_a_scikit_learn_classifier(estimator, check, monkeypatch):
    monkeypatch.setattr("skaam._classifiers.network._FEWEST_QUICK_STEPS", 100)
    check(estimator)


@pytest.mark.parametrize("load", [load_wine, load_digits])
def test_it_learns_ordinary_tables_in_any_units(load):
    X, y = load(return_X_y=True)
    train, test, known, wanted = train_test_split(X * np.geomspace(1e-9, 1e9, X.shape[1]) + 5, y, random_state=0)
    assert small().fit(train, known).score(test, wanted) > 0.94


def test_its_probabilities_are_calibrated_where_it_can_learn_the_noise_by_heart():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 60))
    y = rng.random(3000) < np.where(X[:, 0] > 0, 0.75, 0.25)
    model = small(n_networks=2, n_epochs=20).fit(X[:1000], y[:1000])
    assert model.score(X[:1000], y[:1000]) > 0.85
    assert model.predict_proba(X[1000:]).max(axis=1).mean() == pytest.approx(model.score(X[1000:], y[1000:]), abs=0.06)


def test_a_result_depends_neither_on_the_threads_nor_on_the_other_rows():
    X, y = load_wine(return_X_y=True)
    one, two = (small(n_networks=2, n_jobs=n_jobs).fit(X, y) for n_jobs in (1, 2))
    assert_array_equal(one.predict_proba(X), two.predict_proba(X))
    assert_array_equal(one.predict_proba(X[5:6]), one.predict_proba(X)[5:6])


def test_a_class_may_depend_on_the_side_although_the_second_view_is_mirrored():
    X = np.random.default_rng(0).normal(size=(600, 4))
    views, winks_left = np.c_[X, X[:, ::-1]], X[:, 0] > X[:, 3]
    assert small(n_views=2).fit(views[:400], winks_left[:400]).score(views[400:], winks_left[400:]) > 0.9


def test_it_learns_units_of_which_one_may_never_occur():
    X = np.random.default_rng(0).normal(size=(500, 5))
    y = np.c_[X[:, 0] > 0, abs(X[:, 1]) > 1, np.zeros(500)].astype(int)
    model = small().fit(X[:350], y[:350])
    assert roc_auc_score(y[350:, :2], model.decision_function(X[350:])[:, :2]) > 0.95
    assert_array_equal(model.predict(X), model.predict_proba(X) > 0.5)
    assert not model.predict(X)[:, 2].any()


def test_a_class_of_one_row_is_learned():
    X, y = np.r_[np.zeros(9), np.ones(9), 5][:, None], ["a"] * 9 + ["b"] * 9 + ["c"]
    assert small(n_networks=2).fit(X, y).predict([[0], [1], [5]]).tolist() == ["a", "b", "c"]


def test_a_large_set_gives_up_few_rows_and_only_whole_subjects():
    subjects, targets = np.arange(20_000) // 10, np.arange(20_000)[:, None] % 7
    rows = _held_out(targets, subjects, 0, np.random.default_rng(0))
    assert 300 < len(rows) < 700
    assert np.isin(subjects, subjects[rows]).sum() == len(rows)


@pytest.mark.parametrize(
    ("params", "message"),
    [({"n_units": 24}, "multiple of 16"), ({"n_views": 2}, "13 features"), ({"class_weight": {0: -1}}, "negative")],
)
def test_bad_parameters_are_named(params, message):
    with pytest.raises(ValueError, match=message):
        small(**params).fit(*load_wine(return_X_y=True))


def test_the_recipe_learns_a_small_set_and_can_be_drawn():
    faces = make_faces(8)
    pipeline = make_expression_pipeline(GivenLandmarks(), classifier="network")
    assert (type(pipeline["features"]), pipeline["classifier"].n_views) == (FaceViews, 2)
    pipeline.set_params(features__n_fine=12, features__n_coarse=4, classifier__n_units=16, classifier__n_networks=1)
    pipeline.fit(faces.data[:42], faces.labels[:42])
    assert pipeline.score(faces.data[42:], faces.labels[42:]) > 0.75
    assert_allclose(pipeline.predict_proba(faces.data[42:]).sum(axis=1), 1)
    assert plot.reliance(pipeline, faces.data[:7]).collections[-1].get_array().sum() == pytest.approx(1)


def test_the_recipe_gives_other_features_to_the_network_as_they_are():
    faces = make_faces(8)
    pipeline = make_expression_pipeline(GivenLandmarks(), features="shape", classifier="network")
    assert pipeline.fit(faces.data[:42], faces.labels[:42]).score(faces.data[42:], faces.labels[42:]) > 0.75
