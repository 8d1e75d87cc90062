import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter, map_coordinates
from scipy.spatial import Delaunay
from skimage.transform import PiecewiseAffineTransform, warp

from skaam._core.image.texture import draw_texture, sample_texture
from skaam._core.image.warp import lay_mesh, mesh_around, triangulate, warp_image

SQUARE = np.array([[0.0, 0], [20, 0], [20, 20], [0, 20], [10, 10]])


def clouds(side, blur=2.0):
    levels = gaussian_filter(np.random.default_rng(0).standard_normal((side, side)), blur)
    return np.clip(128 + 40 * levels / levels.std(), 0, 255).astype(np.uint8)


def scattered_mesh(seed):
    rng = np.random.default_rng(seed)
    mesh = mesh_around(rng.uniform(0, 50, (25, 2)))
    return mesh, mesh["vertices"] @ [[1.1, 0.2], [-0.2, 1.1]] + 25 + rng.normal(0, 1.5, (25, 2))


@pytest.mark.parametrize("seed", range(3))
def test_warp_matches_scikit_image(seed):
    (mesh, points), image = scattered_mesh(seed), clouds(110)
    if hasattr(PiecewiseAffineTransform, "from_estimate"):
        transform = PiecewiseAffineTransform.from_estimate(mesh["vertices"], points)
    else:
        transform = PiecewiseAffineTransform()
        transform.estimate(mesh["vertices"], points)
    expected = warp(image, transform, output_shape=mesh["owners"].shape, order=1, preserve_range=True, clip=False)
    np.testing.assert_allclose(warp_image(image, points, mesh), expected, atol=1e-3)


def test_pixels_belong_to_the_triangles_that_scipy_finds():
    mesh, _ = scattered_mesh(0)
    pixels = np.indices(mesh["owners"].shape)[::-1].transpose(1, 2, 0)
    np.testing.assert_array_equal(mesh["owners"], Delaunay(mesh["vertices"]).find_simplex(pixels))


def test_pixels_on_edges_and_coincident_points_leave_no_gap():
    mesh = mesh_around(np.r_[SQUARE, SQUARE[-1:]])
    image = clouds(21)
    np.testing.assert_allclose(warp_image(image, mesh["vertices"], mesh), image, atol=1e-3)


def test_the_edge_of_the_image_continues_outside_it():
    mesh, image = mesh_around(SQUARE), clouds(16)
    expected = map_coordinates(image.astype(float), np.indices((21, 21)) - 2.5, order=1, mode="nearest")
    np.testing.assert_allclose(warp_image(image, SQUARE - 2.5, mesh), expected, atol=1e-3)


def test_shrinking_smooths_first():
    stripes = np.tile(np.array([0, 255], np.uint8), (200, 100))
    assert np.abs(warp_image(stripes, SQUARE * 8 + 10, mesh_around(SQUARE)) - 127.5).max() < 1


def test_a_folded_triangle_lies_behind_the_others_and_a_collapsed_one_is_empty():
    triangles = triangulate(SQUARE)
    left = next(t for t, corners in enumerate(triangles) if set(corners) == {0, 3, 4})
    for x in (0.0, -5.0):
        owners = lay_mesh(np.r_[SQUARE[:4], [[x, 10]]] + np.array([6, 0]), triangles, 21, 27)["owners"]
        assert left not in owners
        assert (owners[:, 6:] >= 0).all()


def test_drawing_a_texture_and_warping_it_back_gives_the_texture():
    mesh, points = scattered_mesh(1)
    texture = sample_texture(clouds(60, blur=5), mesh["vertices"], mesh)
    picture = draw_texture(texture, mesh, points, 110, 120)
    assert picture.shape == (110, 120) and picture[0, 0] == 0
    assert np.abs(sample_texture(picture, points, mesh) - texture).mean() < 0.05 * texture.std()


def test_points_on_one_line_are_refused():
    with pytest.raises(ValueError, match="one line"):
        triangulate(np.array([[0.0, 0], [1, 1], [2, 2]]))


@settings(max_examples=60)
@given(
    st.lists(st.one_of(st.floats(-30, 60), st.floats(-1e9, 1e9)), min_size=10, max_size=10),
    st.integers(2, 40),
    st.integers(2, 40),
)
def test_wild_points_give_grey_levels_of_the_image_in_both_directions(coordinates, height, width):
    mesh, points = mesh_around(SQUARE), np.reshape(coordinates, (5, 2))
    texture = sample_texture(np.full((height, width), 77, np.uint8), points, mesh)
    np.testing.assert_allclose(texture, 77)
    assert set(draw_texture(texture, mesh, points, height, width).flat) <= {0, 77}
