import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn.metrics import balanced_accuracy_score, roc_auc_score

from skaam._evaluation.scores import accuracy, bootstrap_test, holm, mean_of, mean_recall, roc_areas, sign_flip_test


def test_intervals_allow_for_repeated_people_and_for_no_errors():
    rng = np.random.default_rng(0)
    true = rng.choice(3, 60, p=[0.7, 0.2, 0.1])
    predicted, people = np.where(rng.random(60) < 0.7, true, 0), np.arange(60)
    assert mean_recall(true, predicted, people).value == pytest.approx(balanced_accuracy_score(true, predicted))
    once, tenfold = accuracy(true, predicted, people), accuracy(*np.tile([true, predicted, people], 10))
    np.testing.assert_allclose(tenfold, once, atol=0.03)
    assert accuracy(true, true, people).low == pytest.approx(binomtest(60, 60).proportion_ci(method="wilson").low)


def test_a_means_interval_is_near_two_standard_errors():
    values = np.random.default_rng(0).normal(size=400)
    np.testing.assert_allclose(mean_of(values, np.arange(400)), values.mean() + np.array([0, -0.098, 0.098]), atol=0.01)


def test_the_paired_test_is_mcnemars_and_counts_a_person_once():
    differences, people = np.repeat([1.0, -1, 0], [9, 2, 30]), np.arange(41)
    p = sign_flip_test(differences, people)
    assert p == pytest.approx(binomtest(9, 11).pvalue)
    assert sign_flip_test(np.tile(differences, 5), np.tile(people, 5)) == p
    assert sign_flip_test(0 * differences, people) == 1


def test_areas_allow_for_ties_and_their_test_tells_signal_from_noise():
    rng = np.random.default_rng(0)
    true, people = rng.integers(2, size=(200, 2)), np.arange(200) // 2
    good, noise, other_noise = true + rng.integers(3, size=(200, 2)), *rng.random((2, 200, 2))
    areas = [roc_areas(true, scores, people) for scores in (good, noise, other_noise)]
    np.testing.assert_allclose(areas[0][0, :2], roc_auc_score(true, good, average=None))
    assert bootstrap_test((areas[0] - areas[1])[:, -1]) < 0.01 < bootstrap_test((areas[2] - areas[1])[:, -1])


def test_holms_correction():
    np.testing.assert_allclose(holm([0.04, 0.01, 0.03, 0.9]), [0.09, 0.04, 0.09, 0.9])
