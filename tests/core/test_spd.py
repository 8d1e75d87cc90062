import numpy as np
import pytest
from numpy.testing import assert_allclose
from pyriemann.geometry.distance import distance_riemann
from pyriemann.geometry.mean import mean_riemann
from pyriemann.geometry.tangentspace import exp_map_riemann, log_map_riemann
from scipy.stats import ortho_group

from skaam._core.learning import spd

CONDITIONS = [10, 1e4, 1e10]


def draw(n, condition=10, seed=0):
    rng = np.random.default_rng(seed)
    axes = ortho_group.rvs(7, n, random_state=rng).reshape(n, 7, 7)
    values = condition ** rng.uniform(-1, 0, (n, 1, 7))
    values[..., 0], values[..., 1] = 1, 1 / condition
    return (axes * values) @ axes.mT


def packed_distances(model, matrices):
    packed = np.ascontiguousarray(matrices[:, *np.tril_indices(7)].T, dtype=np.float32)
    return spd.packed_distances(spd.whitener(model).astype(np.float32), packed)


def test_distance_and_maps_agree_with_pyriemann():
    base, matrices = draw(1, 100, seed=1)[0], draw(20, 100)
    assert_allclose(spd.distance(base, matrices), [distance_riemann(base, matrix) for matrix in matrices])
    tangents = log_map_riemann(matrices, base, C12=True)
    assert_allclose(spd.log_map(base, matrices), tangents, atol=1e-10)
    assert_allclose(spd.exp_map(base, tangents / 3), exp_map_riemann(tangents / 3, base, Cm12=True), atol=1e-10)


def test_karcher_mean_agrees_with_pyriemann_on_each_stack():
    matrices, weights = draw(60, 100).reshape(20, 3, 7, 7), np.random.default_rng(0).uniform(size=(20, 3))
    expected = [mean_riemann(matrices[:, i], sample_weight=weights[:, i], tol=1e-12) for i in range(3)]
    assert_allclose(spd.karcher_mean(matrices, weights), expected, atol=1e-7)


@pytest.mark.parametrize("condition", CONDITIONS)
def test_distance_is_an_affine_invariant_metric(condition):
    a, b, c = (draw(100, condition, seed) for seed in range(3))
    mixing = np.random.default_rng(0).normal(size=(7, 7)) + 4 * np.eye(7)
    distances = spd.distance(a, b)
    assert distances.min() > 1
    assert_allclose(spd.distance(a, a), 0, atol=1e-6)
    assert_allclose(spd.distance(b, a), distances, rtol=1e-5)
    assert_allclose(spd.distance(mixing @ a @ mixing.T, mixing @ b @ mixing.T), distances, rtol=1e-4)
    assert (distances <= spd.distance(a, c) + spd.distance(c, b)).all()


@pytest.mark.parametrize("condition", CONDITIONS)
def test_half_a_logarithm_leads_half_way(condition):
    a, b = draw(20, condition), draw(20, 10, seed=1)
    middle = spd.exp_map(a, spd.log_map(a, b) / 2)
    assert_allclose([spd.distance(a, middle), spd.distance(middle, b)], [spd.distance(a, b) / 2] * 2, rtol=1e-3)


@pytest.mark.parametrize("condition", CONDITIONS)
def test_no_nearby_matrix_beats_the_karcher_mean(condition):
    matrices = draw(12, condition)
    mean = spd.karcher_mean(matrices)
    nearby = spd.exp_map(mean, 0.002 * spd.log_map(mean, matrices))
    costs = (spd.distance(nearby[:, None], matrices) ** 2).sum(axis=1)
    assert (spd.distance(mean, matrices) ** 2).sum() < costs.min()


def test_weighted_mean_weighs_by_inverse_distance():
    current, matrices = draw(1, seed=1)[0], draw(6, 100)
    weights = 1 / np.array([distance_riemann(current, matrix) for matrix in matrices])
    tangent = np.average(log_map_riemann(matrices, current, C12=True), axis=0, weights=weights)
    assert_allclose(spd.weighted_mean(matrices, current), exp_map_riemann(tangent, current, Cm12=True), atol=1e-10)
    assert_allclose(spd.weighted_mean(np.r_[matrices, [current]], current), current, atol=1e-6)


@pytest.mark.parametrize(("condition", "tolerance"), [(10, 1e-4), (1e3, 5e-3)])
def test_the_kernel_gives_the_same_distances(condition, tolerance):
    model = draw(1, condition, seed=1)[0]
    matrices = draw(64, condition) * np.geomspace(0.01, 100, 64)[:, None, None]
    assert_allclose(packed_distances(model, matrices), spd.distance(model, matrices), rtol=tolerance)


def test_the_kernel_takes_matrices_that_are_already_diagonal():
    factors = np.exp(np.arange(8.0))
    distances = packed_distances(np.eye(7), factors[:, None, None] * np.eye(7))
    assert_allclose(distances, np.sqrt(7) * np.arange(8), atol=0.02)


def test_unpack_restores_a_lower_triangle():
    matrices = draw(3)
    assert_allclose(spd.unpack(matrices[:, *np.tril_indices(7)]), matrices)
