import tracemalloc

import numpy as np
import pytest
from helpers import random_shapes, random_similarity
from numpy.testing import assert_allclose
from scipy.integrate import trapezoid
from scipy.spatial import procrustes
from scipy.spatial.distance import squareform

from skaam import Face, FittedFace, Scheme
from skaam.datasets import make_faces
from skaam.metrics import ced_auc, centroid_size, failure_rate, landmark_error, procrustes_distances, variance_kept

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


def test_centroid_size_is_in_the_unit_of_the_scale():
    shapes = random_shapes(3)
    sizes = np.linalg.norm(shapes - shapes.mean(axis=1, keepdims=True), axis=(1, 2))
    np.testing.assert_allclose(centroid_size(shapes), sizes)
    np.testing.assert_allclose(centroid_size(shapes[0]), sizes[:1])
    np.testing.assert_allclose(centroid_size([Face(None, shape, scale=0.2) for shape in shapes]), sizes / 5)
    with pytest.raises(ValueError, match="b has no scale"):
        centroid_size([Face(None, shapes[0], scale=0.2), Face(None, shapes[1], name="b")])
    shapes[1, 2] = np.nan
    assert np.isnan(centroid_size(shapes)).tolist() == [False, True, False]


def test_many_procrustes_distances_equal_those_of_single_shapes_and_take_little_memory():
    shapes = np.random.default_rng(0).normal(size=(1000, 5, 2))
    tracemalloc.start()
    distances = procrustes_distances(shapes, shapes[::-1])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3 * distances.nbytes
    for row in (0, 499, 999):
        np.testing.assert_allclose(distances[row], procrustes_distances(shapes[row], shapes[::-1])[0], atol=1e-7)


def test_procrustes_distances_are_scipys_over_the_shared_points():
    shapes = random_shapes(4)
    shapes[1, 2] = shapes[2, 5] = np.nan
    distances = procrustes_distances(shapes)
    for first, second in zip(*np.triu_indices(4, 1), strict=True):
        shared = ~np.isnan(shapes[first] + shapes[second])[:, 0]
        full_squared = procrustes(shapes[first, shared], shapes[second, shared])[2]
        assert distances[first, second] == pytest.approx(np.sqrt(2 - 2 * np.sqrt(1 - full_squared)))
    assert len(squareform(distances)) == 6
    np.testing.assert_allclose(procrustes_distances(shapes[1:], shapes[0]), distances[1:, :1])
    assert procrustes_distances(shapes[0], shapes[0] * [-1, 1])[0, 0] > 0.5


def test_shapes_drawn_halfway_to_the_mean_keep_a_quarter_of_the_variance():
    rng = np.random.default_rng(0)
    mean, deviations = rng.normal(size=(9, 2)), rng.normal(0, 0.02, (30, 9, 2))
    true, found = (np.array([random_similarity(rng)(mean + d) for d in share * deviations]) for share in (1, 0.5))
    true[0, 3] = found[1] = np.nan
    assert variance_kept(true, found) == pytest.approx(0.25, abs=0.005)


def test_the_found_faces_scheme_sets_the_normalizer():
    true = np.array([[0, 0], [10, 0], [0, 40]])
    found = FittedFace(None, true + np.array([1, 0]), 1.0, scheme=Scheme(normalizer=(0, 1)))
    assert landmark_error([true], [found]) == pytest.approx([0.1])
