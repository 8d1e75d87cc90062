from dataclasses import replace

import numpy as np
import pytest
from scipy.ndimage import convolve
from skimage.feature import haar_like_feature
from skimage.filters import gabor_kernel
from skimage.transform import SimilarityTransform, integral_image, warp
from sklearn.exceptions import NotFittedError

from skaam import FittedFace, GivenLandmarks, TextureDescriptor
from skaam._core.image.filters import gabor_bank, haar_bank
from skaam._images import load_grey
from skaam.datasets import make_faces

KINDS = ["gradient", "gabor", "haar"]


@pytest.fixture(scope="module")
def faces():
    return GivenLandmarks().transform(make_faces(1).data)


@pytest.mark.parametrize("kind", KINDS)
def test_pose_and_contrast_change_a_row_less_than_another_expression_does(faces, kind):
    step, face = TextureDescriptor(kind).fit(faces), faces[4]
    move = SimilarityTransform(scale=1.7, rotation=0.5, translation=(150, 10))
    image = warp(load_grey(face.image), move.inverse, output_shape=(420, 420), order=3, mode="edge") * 0.7 + 0.2
    moved, rows = step.transform([FittedFace(image, move(face.landmarks), 1)]), step.transform(faces)
    distances = np.linalg.norm(rows - moved, axis=1)
    assert distances[4] < 0.5 * np.delete(distances, 4).min()


@pytest.mark.parametrize("kind", KINDS)
def test_a_row_depends_on_its_face_alone(faces, kind):
    step = TextureDescriptor(kind).fit(faces)
    rows = step.transform(faces)
    np.testing.assert_array_equal(step.set_params(n_jobs=2).transform(faces[::-1])[::-1], rows)
    np.testing.assert_array_equal(step.transform(faces[3:4])[0], rows[3])
    assert len(step.get_feature_names_out()) == rows.shape[1]


@pytest.mark.parametrize("kind", KINDS)
def test_flat_images_and_points_outside_give_zeros(faces, kind):
    flat = [FittedFace(np.full((50, 50), 200, np.uint8), faces[0].landmarks + shift, 1) for shift in (0, -1e4)]
    np.testing.assert_allclose(TextureDescriptor(kind).fit(faces).transform(flat), 0, atol=2e-3)


def test_the_jaw_is_left_out_only_of_a_known_scheme(faces):
    assert TextureDescriptor().fit(faces).points_.tolist() == list(range(17, 68))
    others = [replace(face, landmarks=face.landmarks[:20]) for face in faces]
    assert TextureDescriptor().fit_transform(others).shape == (7, 20 * 128)


def test_a_missing_point_is_described_near_its_place(faces):
    points = faces[4].landmarks.copy()
    points[48] = np.nan
    step = TextureDescriptor().fit(faces)
    distances = np.linalg.norm(step.transform(faces) - step.transform([replace(faces[4], landmarks=points)]), axis=1)
    assert distances[4] < 0.2 * np.delete(distances, 4).min()


def test_gabor_filters_agree_with_convolution():
    patch = np.random.default_rng(0).normal(size=(41, 41))
    for orientation in range(8):
        kernel = gabor_kernel(1 / 8, orientation * np.pi / 8, bandwidth=1.5)
        expected = abs(convolve(patch, kernel)[20, 20])
        assert abs((gabor_bank()[16 + orientation] * patch).sum()) == pytest.approx(expected, abs=2e-3)


def test_haar_filters_agree_with_scikit_image():
    cells = np.random.default_rng(0).normal(size=(4, 4))
    responses = (haar_bank() * np.kron(cells, np.ones((6, 6)))).sum(axis=(1, 2))
    expected = haar_like_feature(integral_image(cells), 0, 0, 4, 4, "type-2-x")
    areas = expected / responses[: len(expected)]  # a response is a difference of means, not of sums
    assert set(areas.round(2)) == {1, 2, 3, 4, 6, 8}


def test_bad_input_is_named(faces, tmp_path):
    with pytest.raises(NotFittedError):
        TextureDescriptor().transform(faces)
    with pytest.raises(ValueError, match="kind must be"):
        TextureDescriptor("sift").fit(faces)
    with pytest.raises(TypeError, match="Put a fitter first"):
        TextureDescriptor().fit(make_faces(1).data)
    with pytest.raises(ValueError, match=r"gone\.png: its image cannot be read"):
        TextureDescriptor().fit(faces).transform([replace(faces[0], image=tmp_path / "gone.png")])


def test_rows_are_float32_also_when_there_are_none(faces):
    step = TextureDescriptor().fit(faces)
    assert step.transform(faces).dtype == step.transform([]).dtype == np.float32


def test_a_columns_name_says_where_it_looks_and_at_what(faces):
    step, face = TextureDescriptor().fit(faces), faces[0]
    upright = step.mean_shape_ * 110 + 100
    x, y = np.rint(upright[54] + (9, -9)).astype(int)  # the top right cell at a corner of the mouth
    image = np.zeros((200, 200), np.uint8)
    image[y:] = np.clip(255 - 40 * np.abs(np.arange(200) - x), 0, 255)  # a bright streak that begins there
    names, row = step.get_feature_names_out(), step.transform([replace(face, image=image, landmarks=upright)])[0]
    downwards = [column for column, name in enumerate(names) if name.startswith("point54_") and name.endswith("e90")]
    assert names[downwards][row[downwards].argmax()] == "point54_row0_column3_angle90"
