from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import GridSearchCV, GroupKFold, LeaveOneGroupOut, cross_val_predict
from sklearn.utils import Bunch

from skaam import ASMFitter, CascadeFitter, GivenLandmarks, TextureDescriptor, make_expression_pipeline
from skaam._evaluation.evaluation import PAPER_ROWS, evaluate
from skaam._evaluation.scores import accuracy, mean_recall
from skaam._parallel import Workers
from skaam.datasets import make_faces

HERE = Workers(2, False)


@pytest.fixture(scope="module")
def faces():
    return make_faces(6)


def spy(monkeypatch, owner, method):
    """Record the first argument of each call."""
    calls, original = [], getattr(owner, method)
    monkeypatch.setattr(owner, method, lambda self, X, *rest: calls.append(X) or original(self, X, *rest))
    return calls


@pytest.mark.parametrize(("one_mean_shape", "tolerance"), [(True, 1e-3), (False, 0.03)])
def test_it_gives_what_cross_validating_the_pipeline_gives(faces, one_mean_shape, tolerance):
    pipeline = make_expression_pipeline(GivenLandmarks())
    for _, block in pipeline["features"].transformer_list if one_mean_shape else ():
        block.set_params(extract=FrozenEstimator(block["extract"].fit(pipeline[0].transform(faces.data))))
    expected = cross_val_predict(
        pipeline, faces.data, faces.target, groups=faces.groups, cv=LeaveOneGroupOut(), method="decision_function"
    )
    result = evaluate(faces, HERE, [("given", "gradient+shape")]).results[0]
    assert np.abs(result.margins - expected).mean() < tolerance


def test_the_ready_model_searches_and_describes_each_photo_once(faces, monkeypatch):
    searched, described = spy(monkeypatch, CascadeFitter, "transform"), spy(monkeypatch, TextureDescriptor, "transform")
    evaluation = evaluate(faces, HERE, [(None, "gradient+shape"), (None, "shape")])
    assert [result.fitter for result in evaluation.results] == ["ready", "ready"]
    assert Counter(id(face.image) for call in searched for face in call) == Counter(id(f.image) for f in faces.data)
    assert sum(map(len, described)) == len(faces.data) - len(evaluation.faults)


def test_a_fitter_is_tested_only_on_people_it_never_saw_and_tuning_is_nested(faces, monkeypatch):
    trainings, grids = spy(monkeypatch, ASMFitter, "fit"), spy(monkeypatch, GridSearchCV, "fit")
    searched = spy(monkeypatch, ASMFitter, "transform")
    result = evaluate(faces, HERE, [("asm", "shape")], n_folds=2, tune=True).results[0]
    splits = list(GroupKFold(2).split(faces.data, groups=faces.groups))
    for trained_on, (_, test) in zip(trainings, splits, strict=True):
        assert not {face.subject for face in trained_on} & set(faces.groups[test])
    assert [len(table) for table in grids] == [len(train) for train, _ in splits]
    assert len(searched) == 2 * len(faces.data)
    assert len(result.rows) == len(faces.data)


def test_shuffled_labels_give_chance(faces):
    rows = [("given", "gradient+shape")]
    honest, shuffled = (evaluate(faces, HERE, rows, shuffle_labels=shuffle) for shuffle in (False, True))
    assert honest.scores(honest.results[0])[0].low > 0.5
    assert shuffled.scores(shuffled.results[0])[0].value < 2 / 7


def test_unusable_faces_are_listed_and_get_no_class(faces, tmp_path):
    data = list(faces.data)
    data[0], data[1] = replace(data[0], image=tmp_path / "gone.png"), replace(data[1], landmarks=None)
    data[2], data[3] = replace(data[2], neutral=None), replace(data[3], neutral=replace(data[3], neutral=None))
    evaluation = evaluate(Bunch(**(faces | {"data": data})), HERE, [("given", "shape"), PAPER_ROWS[0]])
    assert [result.rows[0] for result in evaluation.results] == [2, 4]
    causes = ["cannot be read", "no landmarks", "no neutral", "its own neutral"]
    assert all(cause in fault.cause for cause, fault in zip(causes, evaluation.faults, strict=True))
    assert evaluation.confusion(evaluation.results[1]).sum() == len(data) - 4
    assert "Accuracy of all" in str(evaluation)


def test_a_class_of_one_person_is_never_recognised(faces):
    target = np.where((faces.target == 0) & (faces.groups > 0), 1, faces.target)
    evaluation = evaluate(Bunch(**(faces | {"target": target})), HERE, [("given", "shape")])
    result = evaluation.results[0]
    assert result.margins[0, 0] == -np.inf
    assert len(result.rows) == len(target)


def test_without_subjects_it_warns_of_inflation(faces):
    assert "may be inflated" in str(evaluate(Bunch(**(faces | {"groups": None})), HERE, [("given", "shape")]))
    assert "may be inflated" not in str(evaluate(faces, HERE, [("given", "shape")]))


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"target": None}, {}, "no labels"),
        ({"target": np.zeros(42, int)}, {}, "2 classes or more"),
        ({}, {"n_folds": 7}, "the data has 6"),
        ({}, {"rows": [("given", "sift")]}, "features must be"),
    ],
)
def test_data_that_cannot_be_evaluated_is_refused(faces, change, options, message):
    with pytest.raises(ValueError, match=message):
        evaluate(Bunch(**(faces | change)), HERE, **options)


def test_intervals_allow_for_repeated_people_and_for_no_errors():
    rng = np.random.default_rng(0)
    true = rng.choice(3, 60, p=[0.7, 0.2, 0.1])
    predicted, people = np.where(rng.random(60) < 0.7, true, 0), np.arange(60)
    assert mean_recall(true, predicted, people).value == pytest.approx(balanced_accuracy_score(true, predicted))
    once, tenfold = accuracy(true, predicted, people), accuracy(*np.tile([true, predicted, people], 10))
    np.testing.assert_allclose(tenfold, once, atol=0.03)
    assert accuracy(true, true, people).low == pytest.approx(binomtest(60, 60).proportion_ci(method="wilson").low)
