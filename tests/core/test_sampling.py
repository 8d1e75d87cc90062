import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.ndimage import gaussian_filter, map_coordinates
from scipy.spatial.distance import mahalanobis

from skaam._core.image.gradients import describe_points, orientation_maps
from skaam._core.image.sampling import build_pyramid, distorted, sample_frame, sample_points
from skaam._core.search.profiles import damped_offsets, fit_profiles, posterior_offsets, profile_costs

RNG = np.random.default_rng(0)
NOISE = RNG.integers(256, size=(70, 90), dtype=np.uint8)


@pytest.mark.parametrize("width", [3, 8, 61])
def test_a_frame_is_scipys_bilinear_sample_with_continued_edges(width):
    scale, shift = 1.3 * np.exp(0.5j), 30 - 12j
    places = scale * (np.arange(width) + 1j * np.arange(80)[:, None]) + shift
    expected = map_coordinates(NOISE.astype(float), [places.imag, places.real], order=1, mode="nearest")
    assert_allclose(sample_frame(build_pyramid(NOISE, 0j, np.inf, 1), scale, shift, 80, width), expected, atol=0.01)


@pytest.mark.parametrize("finest", [1, 2, 5])
@pytest.mark.parametrize("step", [1, 3, 9])
def test_every_level_of_a_crop_keeps_the_images_coordinates(finest, step):
    ramp = np.add.outer(np.arange(126), np.arange(128)).astype(np.uint8)
    pyramid, points = build_pyramid(ramp, 61 + 66j, 47, finest), RNG.uniform(35, 90, (21, 2))
    assert_allclose(sample_points(pyramid, points, step), points.sum(axis=1), atol=0.6)
    matrix = np.array([[-1.0, 0.2], [0.1, 1.1]])
    assert_allclose(sample_points(distorted(pyramid, matrix), points @ matrix.T, step), points.sum(axis=1), atol=0.6)


def test_coarse_samples_do_not_alias():
    stripes = np.tile(np.array([0, 254], np.uint8), (64, 32))
    assert_allclose(sample_frame(build_pyramid(stripes, 0j, np.inf, 1), 4, 0j, 12, 12), 127)


def test_descriptors_follow_their_definition():
    frame = NOISE.astype(np.float32)
    dx, dy = frame[1:-1, 2:] - frame[1:-1, :-2], frame[2:, 1:-1] - frame[:-2, 1:-1]
    away = np.arctan2(dy, dx)[..., None] - np.arange(8) * np.pi / 4
    channels = np.hypot(dx, dy)[..., None] * np.maximum(np.cos(away) - np.cos(np.pi / 4), 0)
    expected = gaussian_filter(
        channels.reshape(34, 2, 44, 2, 8).sum(axis=(1, 3)), (1, 1, 0), mode="constant", truncate=3
    )
    maps = orientation_maps(frame, 2.0)
    assert_allclose(maps, expected, rtol=1e-3, atol=1e-3)

    found = np.empty((1, 72), np.float32)
    describe_points(maps, np.array([[40.3, 30.8]]), 3, 5.0, found)
    rows, columns, orientations = np.meshgrid([25.8, 30.8, 35.8], [35.3, 40.3, 45.3], range(8), indexing="ij")
    cells = map_coordinates(expected, [(rows - 1.5) / 2, (columns - 1.5) / 2, orientations], order=1).ravel()
    assert_allclose(found[0], np.sqrt(cells / cells.sum()), rtol=3e-3)


def test_a_profiles_cost_is_its_mahalanobis_distance_under_a_shrunk_covariance():
    derivatives = (
        RNG.normal([0, 0, 4e3, 9e3, 1e3, 0], 2e3, (3000, 2, 6)).transpose(0, 2, 1).astype(np.float32, order="C")
    )
    profiles = derivatives[:, 1:5, 0] / np.abs(derivatives[:, 1:5, 0]).sum(axis=1, keepdims=True)
    covariance = np.cov(profiles.T)
    precision = np.linalg.inv(0.7 * covariance + 0.3 * np.trace(covariance) / 4 * np.eye(4))
    windows = [derivatives[0, first : first + 4, 0] for first in range(3)]
    expected = [mahalanobis(g / np.abs(g).sum(), profiles.mean(axis=0), precision) ** 2 for g in windows]
    forms = fit_profiles(derivatives, 4, np.ones((3000, 1), bool), against_others=False)
    assert_allclose(profile_costs(derivatives[0], forms)[:, 0], expected, rtol=0.01)


def test_a_points_profiles_are_learned_from_the_faces_that_have_it():
    rng = np.random.default_rng(0)
    derivatives, known = rng.normal(1, 5, (200, 10, 6)).astype(np.float32), rng.random((200, 3)) < 0.7
    forms = fit_profiles(derivatives, 4, known, against_others=True)
    for point, rows in enumerate(known.T):
        lines = slice(2 * point, 2 * point + 2)
        alone = fit_profiles(derivatives[rows, :, lines], 4, np.ones((rows.sum(), 1), bool), against_others=True)
        assert_allclose(forms[..., lines], alone, atol=1e-3)


def test_the_posterior_of_a_gaussian_likelihood_and_prior_is_gaussian():
    costs = ((np.arange(-15, 16.0)[:, None] - 3) ** 2 / 2).astype(np.float32)
    assert_allclose(posterior_offsets(costs, 2.0, np.array([4.0])), [[1.5], [2.0]], atol=0.02)


def test_the_published_move_has_a_dead_zone_and_a_limit():
    costs = np.abs(np.arange(-9, 10)[:, None] - [0, 1, -4, 9]).astype(np.float32)
    assert_allclose(damped_offsets(costs, 1.0, 6.0), [0, 0, -2, 3])
