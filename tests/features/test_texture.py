"""TextureNormalizer, and what it shares with AppearancePCA."""

from dataclasses import replace

import joblib
import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from skaam import AppearancePCA, Face, FittedFace, GivenLandmarks, TextureNormalizer
from skaam._images import load_grey
from skaam.datasets import make_faces

both_steps = pytest.mark.parametrize("step", [TextureNormalizer, AppearancePCA])


@pytest.fixture(scope="module")
def faces():
    return [replace(face, image=load_grey(face.image)) for face in GivenLandmarks().transform(make_faces(3).data)]


@pytest.fixture(scope="module")
def normalizer(faces):
    return TextureNormalizer().fit(faces)


def without(face, points):
    landmarks = face.landmarks.copy()
    landmarks[points] = np.nan
    return replace(face, landmarks=landmarks)


def test_the_mean_texture_is_the_mean_of_the_textures_normalised_to_it(faces, normalizer):
    textures, mean = normalizer.transform(faces), normalizer.mean_texture_
    np.testing.assert_allclose(textures.mean(axis=1), 0, atol=1e-7)
    np.testing.assert_allclose(textures @ mean, 1, atol=1e-5)
    np.testing.assert_allclose(textures.mean(axis=0), mean, atol=1e-6)


def test_gain_and_offset_change_no_texture(faces):
    normalizer = TextureNormalizer(resolution=128).fit(faces)  # no shrinking, so no rounding to whole grey levels
    dim = replace(faces[0], image=faces[0].image // 3)
    first, second = normalizer.transform([dim, replace(dim, image=dim.image * 2 + 50)])
    np.testing.assert_allclose(first, second, atol=1e-6)


def test_pose_changes_no_texture(faces, normalizer):
    face = faces[0]
    x, y = face.landmarks.T
    turned = FittedFace(np.rot90(face.image), np.c_[y, face.image.shape[1] - 1 - x], 1.0)
    first, second, other = normalizer.transform([face, turned, faces[8]])
    assert np.linalg.norm(first - second) < 0.25 * np.linalg.norm(first - other)


def test_flat_and_inverted_images_do_not_upset_the_mean(faces):
    odd = [replace(faces[0], image=image) for image in (np.full((160, 160), 90, np.uint8), 255 - faces[0].image)]
    upset = TextureNormalizer()
    flat, inverted, *_ = upset.fit_transform(odd + faces)
    assert not flat.any()
    assert np.linalg.norm(inverted) == pytest.approx(1 / 0.3, rel=1e-4)
    assert upset.transform(faces).mean(axis=0) @ upset.mean_texture_ == pytest.approx(1, abs=1e-4)
    assert not TextureNormalizer().fit_transform(odd[:1] * 2).any()


def test_inverse_transform_gives_the_face_in_the_mean_shape(faces):
    normalizer = TextureNormalizer(resolution=40)
    textures = normalizer.fit_transform(faces)
    pictures = normalizer.inverse_transform(textures)
    assert pictures.dtype == np.uint8 and max(pictures.shape[1:]) == 40
    assert not pictures[:, ~normalizer.mask_].any()
    assert np.corrcoef(pictures[3][normalizer.mask_], textures[3])[0, 1] > 0.999


def test_missing_points_are_not_learned_as_positions(faces, normalizer):
    holed = [without(face, [index, 30 + index]) for index, face in enumerate(faces)]
    np.testing.assert_allclose(TextureNormalizer().fit(holed).mean_shape_, normalizer.mean_shape_, atol=0.01)
    textures = normalizer.transform(faces)
    assert np.linalg.norm(normalizer.transform(holed) - textures) < 0.1 * np.linalg.norm(textures - textures.mean(0))
    assert np.isnan(holed[0].landmarks[0]).all()


@both_steps
def test_a_row_depends_on_its_face_and_the_model_alone(step, faces):
    faces = [without(faces[0], [5, 6]), *faces[1:]]
    model = step()
    rows = model.fit_transform(faces)
    np.testing.assert_array_equal(step(n_jobs=2).fit(faces).transform(faces[::-1])[::-1], rows)
    np.testing.assert_array_equal(model.transform(faces[:1]), rows[:1])
    assert model.transform([]).shape == (0, rows.shape[1])


@both_steps
def test_it_survives_cloning_refitting_and_memory_mapped_saving(step, faces, tmp_path):
    model = step(resolution=24).fit(faces[:5]).fit(faces)
    rows = clone(model).fit_transform(faces)
    joblib.dump(model, tmp_path / "model.joblib")
    assert b"skaam._" not in (tmp_path / "model.joblib").read_bytes()
    loaded = joblib.load(tmp_path / "model.joblib", mmap_mode="r").set_params(resolution=50)
    np.testing.assert_array_equal(loaded.transform(faces), rows)
    assert len(loaded.inverse_transform(rows[:2])) == 2
    table = loaded.set_output(transform="pandas").transform(faces)
    assert table.columns[0] == f"{step.__name__.lower()}0"


@both_steps
def test_bad_input_is_named(step, faces):
    with pytest.raises(NotFittedError):
        step().transform(faces)
    with pytest.raises(TypeError, match="Put a fitter first"):
        step().fit([Face(faces[0].image, faces[0].landmarks)])
    with pytest.raises(ValueError, match="got none"):
        step().fit([])
    with pytest.raises(ValueError, match="resolution must be"):
        step(resolution=10**6).fit(faces)
    with pytest.raises(ValueError, match="too thin"):
        step().fit([FittedFace(faces[0].image, [[0, 1], [100, 1], [50, 0]], 1.0)] * 2)
    model = step(resolution=16).fit(faces)
    for face, message in [
        (without(faces[0], slice(None)), "Face 1 has no points"),
        (replace(faces[0], image=None), "Face 1: it is a bare shape"),
        (replace(faces[0], image="absent.png"), r"absent\.png: its image cannot be read"),
        (replace(faces[0], landmarks=faces[0].landmarks[:60]), "Face 1 has 60 points"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.transform([faces[0], face])
    with pytest.raises(ValueError, match="Expected rows of"):
        model.inverse_transform(np.zeros((1, 1000)))
