import numpy as np
import pytest
from sklearn.metrics import log_loss
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import check_estimator

from skaam._classifiers import machines
from skaam._classifiers.calibration import inner_folds
from skaam.classification import BlockScaler, CalibratedSVC

CK_COUNTS = [45, 18, 59, 25, 69, 28, 83]


def clouds(counts, seed):
    """Overlapping classes in many dimensions."""
    labels = np.repeat(np.arange(len(counts)), counts)
    noise = np.random.default_rng(seed).normal(size=(len(labels), 200))
    return (3.5 * np.eye(200)[labels] + noise) / 15, labels


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("estimator", [BlockScaler(), CalibratedSVC()])
def test_scikit_learns_checks_pass(estimator):
    check_estimator(estimator)


@pytest.mark.parametrize("counts", [CK_COUNTS, [30, 10]])
@pytest.mark.parametrize("most_gram_rows", [12_000, 0])
def test_the_machines_are_those_of_a_linear_svc(counts, most_gram_rows, monkeypatch):
    monkeypatch.setattr(machines, "_MOST_GRAM_ROWS", most_gram_rows)
    X, y = clouds(counts, 0)
    model, svc = (
        CalibratedSVC(weigh_features=False).fit(X, y),
        SVC(C=3, kernel="linear", class_weight="balanced").fit(X, y),
    )
    sign = -1 if len(counts) == 2 else 1
    np.testing.assert_allclose(model.coef_, sign * svc.coef_, atol=0.01)
    np.testing.assert_allclose(model.intercept_, sign * svc.intercept_, atol=0.01)


def test_probabilities_are_calibrated_and_cost_no_accuracy_with_18_faces_in_a_class():
    (X, y), (new, true) = clouds(CK_COUNTS, 0), clouds(np.multiply(CK_COUNTS, 10), 1)
    model, svc = CalibratedSVC().fit(X, y), SVC(C=3, kernel="linear", class_weight="balanced").fit(X, y)
    shares, predicted = model.predict_proba(new), model.predict(new)
    np.testing.assert_array_equal(shares.argmax(axis=1), predicted)
    np.testing.assert_array_equal(CalibratedSVC(calibrate=False).fit(X, y).predict(new), predicted)
    assert np.mean(predicted == true) >= svc.score(new, true) - 0.002
    assert np.mean(predicted[true == 1] == 1) >= np.mean(svc.predict(new[true == 1]) == 1) - 0.01
    assert shares.max(axis=1).mean() == pytest.approx(np.mean(predicted == true), abs=0.04)
    for power in (0.5, 2):
        other = shares**power
        assert log_loss(true, shares) < log_loss(true, other / other.sum(axis=1, keepdims=True))


def test_weighing_finds_the_few_features_that_matter_and_ignores_constant_ones():
    (X, y), (new, true) = clouds([20, 20], 0), clouds([500, 500], 1)
    X[:, -1] = 7
    new[:, -1] = 1e6
    weighed, plain = (CalibratedSVC(weigh_features=weigh).fit(X, y).score(new, true) for weigh in (True, False))
    assert weighed > plain + 0.01


def test_noise_gets_even_odds():
    X = np.random.default_rng(0).normal(size=(300, 500)) / 22
    shares = CalibratedSVC().fit(X[:100], np.arange(100) % 2).predict_proba(X[100:])
    assert np.abs(shares - 0.5).mean() < 0.1


@pytest.mark.parametrize("counts", [[1, 1], [1, 2, 9]])
def test_tiny_classes_are_learned(counts):
    X, y = clouds(counts, 0)
    np.testing.assert_array_equal(CalibratedSVC().fit(X, y).predict(X), y)


def test_a_block_gets_the_total_variance_of_its_weight():
    X = np.random.default_rng(0).normal(5, [1, 30, 200], (50, 3))
    scaled = BlockScaler(0.3).fit_transform(X)
    assert scaled.var(axis=0).sum() == pytest.approx(0.09)
    np.testing.assert_allclose(scaled.std(axis=0) / X.std(axis=0), scaled[:, 0].std() / X[:, 0].std())
    np.testing.assert_allclose(BlockScaler().fit_transform(np.full((3, 2), 0.1)), 0, atol=1e-12)


def people(seed):
    """Ten people a class, whose five photos are nearly alike. The photos of a person are not neighbours."""
    X, y = clouds([10, 10, 10], seed)
    return np.tile(X, (5, 1)) + np.random.default_rng(seed).normal(0, 0.01, (150, 200)), np.tile(y, 5)


def test_calibrating_by_subject_gives_honest_probabilities_for_new_people():
    (X, y), (new, true) = people(0), clouds([300] * 3, 1)
    apart, mixed = (CalibratedSVC().fit(X, y, groups) for groups in (np.tile(np.arange(30), 5), None))
    assert log_loss(true, apart.predict_proba(new)) < 0.8 * log_loss(true, mixed.predict_proba(new))
    assert apart.predict_proba(new).max(axis=1).mean() == pytest.approx(apart.score(new, true), abs=0.1)


def test_inner_folds_keep_known_subjects_whole_and_spread_a_small_class():
    targets = np.r_[np.zeros(40, int), np.ones(5, int), 0, 0]
    groups = [*(f"s{row % 20}" for row in range(40)), "s0", "s5", "s10", "s15", "s3", None, np.nan]
    folds = inner_folds(targets, groups)
    assert all(len({*folds[[group == own for group in groups]]}) == 1 for own in groups[:45])
    assert sorted(folds[targets == 1]) == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("groups", [[0] * 12, [0] * 4 + [1] * 4 + [2] * 4, [0, 0, 1, 1] * 2 + [2] * 4])
def test_subjects_that_hold_a_whole_class_do_not_upset_the_calibration(groups):
    X, y = clouds([4, 4, 4], 0)
    shares = CalibratedSVC().fit(X, y, groups).predict_proba(X)
    np.testing.assert_array_equal(shares.argmax(axis=1), y)
    np.testing.assert_allclose(shares.sum(axis=1), 1)


def test_class_weights_are_those_of_an_svc_and_a_misspelt_class_is_refused():
    X, y = clouds([20, 20, 20], 0)
    names = np.array(["sad", "happy", "fear"])[y]
    model = CalibratedSVC(class_weight={"sad": 0.05}, weigh_features=False).fit(X, names)
    svc = SVC(C=3, kernel="linear", class_weight={"sad": 0.05}).fit(X, names)
    np.testing.assert_allclose(model.coef_, svc.coef_, atol=0.01)
    with pytest.raises(ValueError, match=r"'hapy', which is not one of the classes \['fear', 'happy', 'sad'\]"):
        CalibratedSVC(class_weight={"hapy": 2}).fit(X, names)


def test_each_unit_gets_the_machine_that_it_would_get_alone():
    X, y = clouds([20, 20, 20], 0)
    units = np.c_[y == 0, y > 0, y != 1, np.zeros(60), np.ones(60)].astype(int)
    model = CalibratedSVC().fit(X, units)
    for unit in range(3):
        alone = CalibratedSVC().fit(X, units[:, unit])
        np.testing.assert_allclose(model.decision_function(X)[:, unit], alone.decision_function(X))
        np.testing.assert_allclose(model.predict_proba(X)[:, unit], alone.predict_proba(X)[:, 1])
    np.testing.assert_array_equal(model.predict(X), units)
    np.testing.assert_allclose(model.predict_proba(X)[0, 3:], [1 / 62, 61 / 62])
    with pytest.raises(ValueError, match="0 and 1 only"):
        CalibratedSVC().fit(X, 2 * units)
