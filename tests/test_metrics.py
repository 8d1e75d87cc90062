import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import trapezoid

from skaam.datasets import make_faces
from skaam.metrics import ced_auc, failure_rate, landmark_error

TRIANGLE = np.array([[0.0, 0], [30, 0], [0, 40]])


@pytest.mark.parametrize(("normalizer", "size"), [("auto", 50), ("diagonal", 50), ("pixels", 1), ((0, 1), 30)])
def test_error_is_the_mean_distance_over_the_size(normalizer, size):
    found = TRIANGLE + np.array([[3, 4], [0, 1], [0, 0]])
    assert_allclose(landmark_error([TRIANGLE], [found], normalizer=normalizer), [2 / size])


def test_only_68_points_that_are_a_face_are_measured_by_the_eye_corners():
    face, other = make_faces(1).data[0].landmarks, np.random.default_rng(0).uniform(size=(68, 2))
    assert_allclose(landmark_error(face, face + np.array([3, 4])), 5 / np.linalg.norm(face[36] - face[45]))
    assert_allclose(landmark_error(other, other + np.array([3, 4])), 5 / np.linalg.norm(np.ptp(other, axis=0)))


def test_missing_points_do_not_count_and_a_lost_face_fails():
    true = np.array([[*TRIANGLE, [np.nan, np.nan]]] * 2)
    found = np.array([[*(TRIANGLE + np.array([1, 0])), [900, 900]], np.full((4, 2), np.nan)])
    errors = landmark_error(true, found)
    assert_allclose(errors, [0.02, np.inf])
    assert (failure_rate(errors), ced_auc(errors)) == (0.5, 0.375)


def test_a_hidden_eye_corner_still_gives_an_error():
    true = np.array([face.landmarks for face in make_faces(3).data])
    holed = true.copy()
    holed[0, 36] = np.nan
    assert_allclose(landmark_error(holed, true + 1), landmark_error(true, true + 1), rtol=0.03)


def test_auc_is_the_area_under_the_curve():
    errors, grid = np.random.default_rng(0).exponential(0.05, 200), np.linspace(0, 0.1, 5001)
    assert ced_auc(errors, 0.1) == pytest.approx(
        trapezoid((errors <= grid[:, None]).mean(axis=1), grid) / 0.1, abs=1e-3
    )


def test_mismatched_input_is_refused():
    with pytest.raises(ValueError, match="found ones are"):
        landmark_error([TRIANGLE], [TRIANGLE, TRIANGLE])
    with pytest.raises(ValueError, match="does not suit 3 points"):
        landmark_error(TRIANGLE, TRIANGLE, normalizer="interocular")
