import numpy as np
import pytest
from sklearn.metrics import log_loss
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import check_estimator

from skaam import classification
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
    monkeypatch.setattr(classification, "_MOST_GRAM_ROWS", most_gram_rows)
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
