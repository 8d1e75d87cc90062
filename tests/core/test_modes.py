import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal

from skaam._core.search import modes

GRID = np.stack(np.meshgrid(np.arange(15.0), np.arange(15.0)), axis=-1)


def valleys(*centres):
    return (1 + np.min([np.linalg.norm(GRID - centre, axis=-1) for centre in centres], axis=0)).astype(np.float32)


def alive(mixture):
    rows = mixture[mixture[:, 0] > 0]
    return rows[rows[:, 1].argsort()]


def test_seeds_climb_to_the_bottom_of_their_valley():
    centres = np.array([[3, 4], [11, 9]])
    found, weights = modes.find_modes(valleys(*centres))
    gaps = np.linalg.norm(found[:, None] - centres, axis=-1)
    assert gaps.min(axis=1).max() < 0.4
    assert set(gaps.argmin(axis=1)) == {0, 1}
    assert_allclose(weights, 1 / np.sort(valleys(*centres).ravel())[: len(weights)], rtol=1e-6)


def test_mean_shift_leans_to_the_heavier_seed():
    found = modes.mean_shift(np.array([[0.0, 0], [1, 0]]), np.array([1.0, 3]), 100.0)
    assert_allclose(found, [[0.75, 0]] * 2, atol=1e-3)


@pytest.mark.parametrize("n_clusters", [1, 2, 3, 4])
def test_the_mixture_finds_how_many_clusters_there_are(n_clusters):
    centres = np.array([[0, 0], [9, 2], [18, -8], [25, 9]])[:n_clusters]
    blobs = np.random.default_rng(0).multivariate_normal([0, 0], [[1, 0.6], [0.6, 2]], (n_clusters, 60))
    blobs += centres[:, None]
    rows = alive(modes.fit_mixture(blobs.reshape(-1, 2), np.ones(60 * n_clusters)))
    assert_allclose(rows[:, 0], [1 / n_clusters] * n_clusters, atol=0.01)
    assert_allclose(rows[:, 1:3], blobs.mean(axis=1), atol=0.01)
    covariances = np.array([np.cov(blob.T, bias=True) + 0.25 * np.eye(2) for blob in blobs])
    assert_allclose(rows[:, 3:], covariances[:, [0, 0, 1], [0, 1, 1]], atol=0.02)


def test_a_cluster_with_too_little_weight_dies():
    points = np.repeat([[0.0, 0], [6, 0]], 15, axis=0)
    assert len(alive(modes.fit_mixture(points, np.ones(30)))) == 2
    assert len(alive(modes.fit_mixture(points, np.repeat([1, 0.02], 15)))) == 1


@pytest.mark.parametrize("response", [np.zeros((3, 3)), np.ones((11, 11)), np.eye(41)])
def test_featureless_maps_still_give_a_mixture(response):
    (mixture,) = modes.cluster_responses(response[None].astype(np.float32))
    assert np.isfinite(mixture).all()
    assert mixture[:, 0].sum() == pytest.approx(1)


def test_the_location_covariance_decides_which_cluster_is_nearest():
    mixtures = modes.cluster_responses(np.array([valleys([12, 5], [5, 11])] * 2))
    chosen = modes.nearest_clusters(mixtures, np.full((2, 2), 5.0), np.array([[9.0, 0, 1], [1, 0, 9]]))
    assert_allclose(chosen, [[12, 5], [5, 11]], atol=0.4)


def test_one_shift_multiplies_two_gaussians():
    centre, covariance, place = np.array([7.5, 6.5]), np.array([[2, 0.7], [0.7, 1]]), np.array([5.0, 8])
    distances = np.sqrt(-2 * multivariate_normal(centre, covariance).logpdf(GRID))[None].astype(np.float32)
    (target,), (precision,) = modes.shift_once(modes.likelihoods(distances, np.ones(1)), place[None], 2.0)
    product = np.linalg.inv(np.linalg.inv(covariance) + np.eye(2) / 4)
    assert_allclose(target, product @ (np.linalg.solve(covariance, centre) + place / 4), atol=1e-3)
    assert_allclose(precision, np.linalg.inv(product + 0.15 * np.eye(2))[[0, 0, 1], [0, 1, 1]], atol=1e-3)
