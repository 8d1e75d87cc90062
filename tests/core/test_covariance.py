import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import linalg, ndimage

from skaam._core.image.covariance import correlation_coordinates, patch_covariances, pixel_features, read_patches
from skaam._core.learning import spd
from skaam._core.search.responses import RANK, fit_projection, learned_responses, riemann_responses


@pytest.fixture(scope="module")
def frame():
    clouds = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(31, 36)), 1)
    return (128 + 150 * clouds).astype(np.float32)


@pytest.fixture(scope="module")
def covariances(frame):
    return patch_covariances(pixel_features(frame), 7)


def matrices(covariances):
    return spd.unpack(np.moveaxis(covariances, 0, -1))


def test_features_are_the_published_seven(frame):
    down, across = (2 * derivative[1:-1, 1:-1] for derivative in np.gradient(frame))
    sizes, (y, x) = np.hypot(across, down), np.indices(down.shape)
    unit, laplacian = sizes.mean(), ndimage.laplace(frame)[1:-1, 1:-1]
    expected = [x, y, across / unit, down / unit, sizes / unit, np.arctan(down / across), laplacian / unit]
    assert_allclose(pixel_features(frame), expected, atol=1e-3)


@pytest.mark.parametrize(("size", "height"), [(3, 31), (8, 30)])
def test_integral_images_give_each_patchs_covariance(frame, size, height):
    features = pixel_features(frame[:height])
    patches = np.lib.stride_tricks.sliding_window_view(features, (size, size), axis=(1, 2))
    expected = np.array([[np.cov(patch.reshape(7, -1)) for patch in row] for row in np.moveaxis(patches, 0, 2)])
    expected += np.eye(7) * (0.001 * expected + 0.01)
    assert_allclose(matrices(patch_covariances(features, size)), expected, atol=1e-5)


def test_brightness_and_contrast_change_nothing(frame, covariances):
    assert_allclose(patch_covariances(pixel_features(frame / 2 + 9), 7), covariances, atol=1e-3)


@pytest.mark.parametrize(
    "image", [np.zeros((20, 20)), np.indices((20, 20))[1] * 9, np.indices((20, 20))[0] // 10 * 255]
)
def test_flat_ramped_and_stepped_patches_are_regular(image):
    covariances = patch_covariances(pixel_features(image.astype(np.float32)), 5)
    assert np.linalg.cond(matrices(covariances)).max() < 1e4
    assert np.isfinite(correlation_coordinates(covariances)).all()


def test_coordinates_are_correlations_and_deviations(covariances):
    full = matrices(covariances)
    deviations = np.sqrt(np.diagonal(full, axis1=-2, axis2=-1))
    expected = full / deviations[..., None] / deviations[..., None, :]
    expected[..., range(7), range(7)] = 4 * np.tanh(np.log(deviations) / 8)
    expected = np.moveaxis(expected[..., *np.tril_indices(7)], -1, 0)[3:]
    assert_allclose(correlation_coordinates(covariances), expected, atol=1e-5)


def test_patches_are_interpolated_and_edges_continue(covariances):
    places = np.r_[np.random.default_rng(0).uniform(-5, 35, (40, 2)), [[3, 4]]]
    expected = [ndimage.map_coordinates(plane, places.T[::-1], order=1, mode="nearest") for plane in covariances]
    assert_allclose(read_patches(covariances, places).T, expected, atol=2e-3)


def test_riemann_maps_match_scipys_generalised_eigenvalues(covariances):
    full, corners = matrices(covariances), np.array([[2, 3], [15, 9]])
    models = full[[5, 1], [4, 20]]
    found = riemann_responses(covariances, corners, 5, spd.whitener(models).astype(np.float32))
    for response, model, (x, y) in zip(found, models, corners, strict=True):
        values = [[linalg.eigvalsh(matrix, model) for matrix in row] for row in full[y : y + 5, x : x + 5]]
        assert_allclose(response**2, (np.log(values) ** 2).sum(axis=-1), rtol=1e-3, atol=1e-3)
    assert found[0].argmin() == 2 * 5 + 2


def test_learned_maps_match_their_formula_and_stay_inside(covariances):
    rng, coordinates = np.random.default_rng(0), correlation_coordinates(covariances)
    cells, corners = np.array([[0, 0], [2, -1]]), np.array([[4, 3], [-99, 10**9]])
    means, projections = rng.normal(size=(2, 50)).astype("f"), rng.normal(size=(2, 50, RANK)).astype("f")
    found = learned_responses(coordinates, corners, 5, cells, means, projections)
    joined = np.concatenate([coordinates[:, 3 + y : 8 + y, 4 + x : 9 + x] for x, y in cells]).transpose(1, 2, 0)
    assert_allclose(found[0], np.linalg.norm((joined - means[0]) @ projections[0], axis=-1), rtol=1e-4)
    assert np.ptp(found[1]) == 0


def test_the_learned_distance_ignores_what_does_not_tell_offsets_apart():
    true = np.diag([0.01, 0.01, 5.0, *[1.0] * 17])  # only the first two coordinates move with the offset
    by_offset = np.random.default_rng(0).normal(size=(30, 20)) * [1, 1, *[0] * 18] / np.sqrt(30)
    displaced = true + by_offset.T @ by_offset
    projection, spread = fit_projection(true, displaced, by_offset, 0.0)
    assert_allclose(projection @ projection.T, np.linalg.inv(true) - np.linalg.inv(displaced), atol=0.02)
    assert spread**2 == pytest.approx(np.trace(projection.T @ true @ projection), rel=1e-3)
