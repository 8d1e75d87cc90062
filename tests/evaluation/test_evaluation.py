import csv
from dataclasses import replace

import numpy as np
import pytest
from helpers import with_few_points
from sklearn import clone, metrics
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, LeaveOneGroupOut, ShuffleSplit, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC
from sklearn.utils import Bunch

from skaam import (
    ASMFitter,
    CascadeFitter,
    Face,
    GivenLandmarks,
    ProcrustesAligner,
    ShapePCA,
    TextureDescriptor,
    evaluate,
    load_pretrained,
    make_expression_pipeline,
)
from skaam._evaluation import recipe
from skaam._evaluation.data import select_classes, take, with_shuffled_labels
from skaam._evaluation.recipe import Recipe
from skaam._evaluation.training import train
from skaam._parallel import Workers


def given(features="shape"):
    return make_expression_pipeline(GivenLandmarks(), features=features)


def plain(last=None, fitter=None):
    return make_pipeline(fitter or GivenLandmarks(), ProcrustesAligner(), ShapePCA(), SVC() if last is None else last)


def changed(dataset, **fields):
    return Bunch(**(dataset | fields))


def people(faces, *numbers):
    return take(faces, np.flatnonzero(np.isin(faces.groups, numbers)))


@pytest.mark.parametrize(
    "model",
    [
        given("gradient+shape"),
        plain(),
        make_pipeline(make_pipeline(GivenLandmarks(), ProcrustesAligner()), SVC()),
        GridSearchCV(plain(), {"shapepca__f_v": [0.5, 0.99]}, cv=2),
    ],
    ids=["recipe", "plain", "nested", "grid"],
)
def test_it_gives_what_cross_validating_the_model_gives(faces, model):
    result = evaluate(model, faces, cv=3, n_jobs=2)
    settings = {"groups": faces.groups, "cv": GroupKFold(3)}
    assert result.predictions.tolist() == cross_val_predict(model, faces.data, faces.labels, **settings).tolist()
    scores = cross_val_predict(model, faces.data, faces.labels, method="decision_function", **settings)
    np.testing.assert_allclose(result.scores[:, np.argsort(result.classes)], scores, atol=1e-5)
    assert not hasattr(model, "classes_")


def test_the_figures_are_scikit_learns(faces):
    result = evaluate(plain(), take(faces, np.arange(3, 42)))
    answers = faces.labels[3:], result.predictions.astype(str)
    assert result.accuracy == metrics.accuracy_score(*answers) < 1
    assert result.mean_recall == pytest.approx(metrics.balanced_accuracy_score(*answers))
    assert result.mean_f1 == pytest.approx(metrics.f1_score(*answers, average="macro"))
    np.testing.assert_array_equal(result.confusion, metrics.confusion_matrix(*answers, labels=result.classes))
    assert result.by_subject["0"] == np.mean(np.equal(*answers)[:4])


def test_no_step_learns_from_a_test_face(faces, spy):
    fitted = [spy(ASMFitter, "fit"), spy(ProcrustesAligner, "fit")]
    few = changed(faces, data=with_few_points(faces.data))
    fitter = ASMFitter()
    evaluate({"svc": plain(fitter=fitter), "linear": plain(SVC(kernel="linear"), fitter)}, few, cv=2)
    assert list(map(len, fitted)) == [2, 4]  # the two models share the fitter's training
    trainers = [set(faces.groups[train]) for train, _ in GroupKFold(2).split(faces.data, groups=faces.groups)]
    for calls in (fitted[0], fitted[1][::2]):
        assert [{face.subject for face in call} for call in calls] == trainers


def test_a_frozen_fitter_searches_each_face_once_and_is_left_as_it_was(faces, spy):
    searched, fitter = spy(CascadeFitter, "transform"), load_pretrained("landmarks")
    evaluate({"a": make_expression_pipeline(fitter), "b": plain(fitter=fitter)}, people(faces, 0, 1, 2), n_jobs=2)
    assert [len(call) for call in searched] == [21]
    assert not any(face.neutral for face in searched[0])
    assert (fitter.on_failure, fitter.n_jobs) == ("raise", None)


@pytest.mark.filterwarnings("error")
def test_inner_folds_get_the_subjects(faces, spy):
    fitted = spy(SVC, "fit")
    whole = GridSearchCV(plain(), {"svc__C": [1]}, cv=LeaveOneGroupOut())
    last = plain(GridSearchCV(SVC(), {"C": [1]}, cv=LeaveOneGroupOut()))
    evaluate({"whole": whole, "last": last, "by photo": clone(whole).set_params(cv=KFold(2))}, faces, cv=2)
    assert [len(X) for X in fitted][:16] == [14, 14, 14, 21] * 4


@pytest.mark.parametrize("tune", [False, True])
def test_evaluate_measures_the_model_that_train_saves(faces, tune):
    data, test = people(faces, 0, 1, 2, 3), people(faces, 4, 5)
    saved = train(Recipe(tune=tune), data, Workers()).model
    result = evaluate(Recipe(tune=True).suited_to(data).by_name() if tune else None, data, test=test)
    np.testing.assert_allclose(
        result.scores[:, np.argsort(result.classes)], saved.decision_function(test.data), 0, 1e-4
    )
    assert saved.predict_proba(test.data[:1]).shape == (1, 7)


def test_a_fitter_that_learned_from_crops_finds_faces_in_whole_photos(faces):
    def crop(face):
        (left, top), (right, bottom) = np.int_([face.landmarks.min(axis=0) - 9, face.landmarks.max(axis=0) + 9])
        return Face(face.image[top:bottom, left:right], face.landmarks - (left, top))

    fitter = train(Recipe("asm", cropped=True), Bunch(data=[*map(crop, faces.data[:21])]), Workers()).model
    photos = [
        Face(np.pad(face.image, ((0, 0), (0, 300), (0, 0)), "edge"), face.landmarks) for face in faces.data[21::7]
    ]
    assert fitter.score(photos) > -0.1


def test_the_defaults_suit_the_data(faces, monkeypatch):
    other, bare = with_few_points(faces.data), [replace(face, image=None) for face in faces.data]
    assert Recipe().suited_to(faces).name == "ready, gradient+shape"
    assert Recipe().suited_to(changed(faces, data=other)).fitter == "cascade"
    assert Recipe(own_points=True).suited_to(faces).fitter == "cascade"
    assert Recipe().suited_to(changed(faces, data=bare)).name == "given, shape"
    assert Recipe().suited_to(changed(faces, target=None)).name == "cascade"
    monkeypatch.setitem(recipe.READY_FITTERS, 68, "landmarks68")
    assert [Recipe().suited_to(changed(faces, data=data)).points for data in (faces.data, other)] == [68, 76]
    monkeypatch.setattr(recipe, "NETWORK_FROM", 42)
    assert [Recipe().suited_to(take(faces, np.arange(n))).classifier for n in (41, 42)] == ["svc", "network"]


def test_a_test_sets_classes_are_matched_by_name(faces):
    data = select_classes(people(faces, 0, 1, 2, 3), ["anger", "happy", "surprise"])
    test = select_classes(people(faces, 4, 5), ["contempt", "happiness", "surprise"])
    spelled = Bunch(data=test.data, target=[{"happiness": "Happy"}.get(name, name.upper()) for name in test.labels])
    result = evaluate(given(), data, test=spelled)
    expected = given().fit(data.data, data.labels).predict(test.data)
    assert result.predictions.tolist() == np.where(test.labels == "contempt", None, expected).tolist()
    assert result.accuracy == np.mean((expected == test.labels)[test.labels != "contempt"])
    assert "2 faces were not tested, as the training set lacks their classes: CONTEMPT" in str(result)


def test_a_test_set_may_have_other_points_than_the_training_set(faces):
    data = changed(people(faces, 0, 1), data=with_few_points(faces.data[:14]))
    assert not evaluate(plain(fitter=ASMFitter()), data, test=people(faces, 5)).faults


def test_an_image_of_the_test_set_does_not_train(faces, spy):
    fitted = spy(ProcrustesAligner, "fit")
    assert "7 faces are in the test set too" in str(evaluate(plain(), faces, test=people(faces, 5)))
    assert {face.subject for face in fitted[0]} == set(range(5))


def test_a_fixed_split_is_kept(faces, spy):
    data = changed(faces, split=np.repeat(["train", "train", "train", "train", "val", "test"], 7))
    fitted, result = spy(ProcrustesAligner, "fit"), evaluate(plain(), data)
    assert [name is not None for name in result.predictions] == [False] * 35 + [True] * 7
    evaluate(plain(), data, cv=2)
    train(Recipe("given", "shape"), data, Workers())
    assert [len(call) for call in fitted] == [28, 14, 14, 28]


@pytest.mark.parametrize("column", ["labels", "target"])
def test_a_frozen_model_is_scored_as_it_is(faces, spy, column):
    model, test = given().fit(faces.data[:21], faces[column][:21]), people(faces, 3, 4, 5)
    fitted = spy(ProcrustesAligner, "fit")
    assert evaluate(FrozenEstimator(model), test).accuracy == model.score(test.data, test[column]) > 0.4
    assert not fitted


def test_a_frozen_models_other_classes_count_as_wrong(faces):
    model = FrozenEstimator(DummyClassifier().fit([0] * 3, ["other", "other", "Happy"]))
    result = evaluate(model, faces)
    assert (result.accuracy, len(result.rows), set(result.predictions)) == (0, 6, {None, "other"})


def test_a_users_own_step_gets_the_neutrals(faces):
    change = FunctionTransformer(lambda X: [(face.landmarks - face.neutral.landmarks).ravel() for face in X])
    assert evaluate(make_pipeline(GivenLandmarks(), change, RandomForestClassifier(5)), faces, cv=2).scores.max() <= 1


def test_shuffled_labels_give_chance(faces):
    assert evaluate(given(), faces).intervals["accuracy"].low > 0.5
    assert evaluate(given(), with_shuffled_labels(faces)).accuracy < 2 / 7


def test_unusable_faces_are_listed_and_get_no_class(faces, tmp_path):
    data = list(faces.data)
    data[0], data[1] = replace(data[0], image=tmp_path / "=gone.png"), replace(data[1], landmarks=None)
    data[2], data[3] = replace(data[2], neutral=None), replace(data[3], neutral=replace(data[3], neutral=None))
    result = evaluate({"=a": given(), "b": given("shape_change")}, changed(faces, data=data))
    assert [result[name].predictions.tolist().count(None) for name in result.models] == [2, 4]
    causes = ["cannot be read", "no landmarks", "no neutral", "its own neutral"]
    assert all(cause in fault.cause for cause, fault in zip(causes, result.faults, strict=True))
    assert result.accuracy_of_all == pytest.approx(result.accuracy * 40 / 42)
    result.write_predictions(tmp_path / "all.csv")
    rows = list(csv.DictReader((tmp_path / "all.csv").read_text(encoding="utf-8").splitlines()))
    assert [row["model"] for row in rows] == ["'=a"] * 42 + ["b"] * 42
    assert [row["predicted"] or None for row in rows[:42]] == result.predictions.tolist()
    assert [row["true"] for row in rows[:42]] == faces.labels.tolist()
    assert "no landmarks" in rows[1]["set_aside"]


def test_a_grid_goes_on_without_a_face_that_is_not_found(faces):
    data = people(faces, 0, 1, 2, 3)
    data.data[0] = replace(data.data[0], image=np.zeros((60, 60), np.uint8), box=None)
    grid = GridSearchCV(plain(fitter=load_pretrained("landmarks")), {"svc__C": [1]}, cv=GroupKFold(2))
    assert evaluate(grid.set_params(error_score="raise"), data, cv=2).predictions[0] is None


def test_a_class_of_one_person_is_never_recognised(faces):
    with pytest.warns(UserWarning, match="`labels` differ"):
        result = evaluate(given(), changed(faces, target=faces.target.clip(faces.groups > 0)))
    assert (result.scores[0, 0], result.recall[0]) == (-np.inf, 0)


def test_splits_that_mix_subjects_are_flagged(faces):
    nameless = Bunch(data=[replace(face, subject=None) for face in faces.data], target=faces.labels)
    assert "may be inflated" in str(evaluate(given(), nameless))
    assert "6 subjects are on both sides" in str(evaluate(given(), faces, cv=KFold(2, shuffle=True, random_state=0)))
    assert "may be inflated" not in str(evaluate(given(), faces, cv=GroupKFold(2)))


@pytest.mark.parametrize("n_units", [1, 4])
def test_action_units_get_their_areas_under_the_roc_curve(faces, n_units):
    units = np.c_[faces.target < 3, faces.target % 2, np.arange(42) == 0, np.zeros(42)].astype(int)[:, :n_units]
    names = ["AU1", "AU2", "AU4", "AU5"][:n_units]
    data = changed(faces, target=units, labels=None, target_names=names)
    result = evaluate({"svc": given(), "forest": plain(RandomForestClassifier(3, random_state=0))}, data, cv=3)
    for each in result.each:
        areas = [metrics.roc_auc_score(units[:, unit], each.scores[:, unit]) for unit in range(min(n_units, 3))]
        np.testing.assert_allclose(list(each.auc.values()), [*areas, np.nan][:n_units])
        assert each.mean_auc == pytest.approx(np.average(areas, weights=units.sum(axis=0)[:3]))
    assert result.auc["AU1"] > 0.8
    assert result.recall[0] == metrics.recall_score(units[:, 0], result.predictions[:, 0])
    assert "AU1" in str(result)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"target": None, "labels": None}, {}, "no labels"),
        ({"target": np.zeros(42, int), "labels": None}, {}, "2 classes or more"),
        ({"groups": [1, 2]}, {}, "2 entries in 'groups'"),
        ({}, {"cv": 0}, "2 folds or more"),
        ({}, {"cv": 7}, "the data has 6"),
        ({}, {"cv": ShuffleSplit(9, random_state=0)}, "each in one split only"),
        ({}, {"test": Bunch(data=["cat.png"], target=["cat"])}, "matched by name"),
        ({}, {"test": Bunch(data=["cat.png"], target=["cat"]), "cv": 2}, "either a test set or folds"),
    ],
)
def test_data_that_cannot_be_evaluated_is_refused(faces, change, options, message):
    with pytest.raises(ValueError, match=message):
        evaluate(given(), changed(faces, **change), **options)


def test_wrong_kinds_of_argument_are_named(faces):
    with pytest.raises(TypeError, match="loader's Bunch"):
        evaluate(given(), faces.data)
    with pytest.raises(TypeError, match="Expected a classifier"):
        evaluate(TextureDescriptor(), faces)
