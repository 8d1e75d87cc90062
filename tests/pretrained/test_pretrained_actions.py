import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from skimage.data import astronaut
from sklearn.base import clone

from skaam import Face, GivenLandmarks, analyze, load_pretrained

WALL = np.full((200, 200), 128, np.uint8)


@pytest.fixture(scope="module")
def model():
    return load_pretrained("actions")


@pytest.fixture(scope="module")
def photo():
    return Image.fromarray(astronaut()).convert("L").crop((100, 0, 350, 250))


def measured(model, images):
    return dict(zip(model.get_feature_names_out(), model.transform(images).T, strict=True))


def test_the_columns_have_their_fixed_names(model):
    assert " ".join(model.get_feature_names_out()) == (
        "yaw pitch roll smile inner_brow_raise outer_brow_raise brow_lower upper_lid_raise lid_tighten "
        "lip_corner_depress chin_raise lip_stretch lips_part jaw_open blink_left blink_right gaze_x gaze_y"
    )


def test_the_astronaut_smiles_at_the_camera_with_open_eyes(model, photo):
    row = measured(model, [photo])
    assert row["smile"] > 0.7
    assert max(row["blink_left"], row["blink_right"], row["brow_lower"], row["jaw_open"]) < 0.4
    assert max(abs(row["yaw"]), abs(row["pitch"])) < 15


def test_turning_a_photo_clockwise_raises_the_roll_alone(model, photo):
    upright, turned = model.transform([photo, photo.rotate(-15, Image.Resampling.BICUBIC)])
    assert_allclose((turned - upright)[:3], [0, 0, 15], atol=2)


def test_the_left_eye_is_on_the_pictures_right(model, photo):
    (face,) = model["fitter"].transform([photo])
    eye = max(face.landmarks[27:31], face.landmarks[32:36], key=lambda points: points[:, 0].mean())
    (left, top), (right, bottom) = eye.min(axis=0).astype(int) - 2, eye.max(axis=0).astype(int) + 3
    pixels = np.array(photo)
    pixels[top:bottom, left:right] = np.median(pixels[bottom + 2 : bottom + 8, left:right])  # a lid of the cheek's tone
    pixels[bottom - 3 : bottom - 1, left + 1 : right - 1] = 40  # and its lashes
    row = measured(model, [pixels, pixels[:, ::-1]])
    assert_array_equal(np.sign(row["blink_left"] - row["blink_right"]), [1, -1])
    assert row["blink_left"][0] > measured(model, [photo])["blink_left"] + 0.15


def test_the_signs_agree_with_mucts_cameras_and_annotations(model, data):
    from skaam.datasets import load_muct

    faces = [face for face in load_muct(data / "muct").data if face.image.name[:5] in ("i000q", "i001q", "i002q")]
    row = measured(model, [Face(face.image) for face in faces])
    nose_to_the_right = [face.landmarks[67, 0] - face.landmarks[[31, 36], 0].mean() for face in faces]
    assert np.corrcoef(row["yaw"], nose_to_the_right)[0, 1] > 0.9
    cameras = np.array([face.image.name[5] for face in faces])
    assert (row["pitch"][cameras == "e"] + 8 < row["pitch"][cameras == "d"]).all()  # from above, a face looks down


def test_a_face_that_is_not_found_gets_nan(model, photo):
    table = model.transform([WALL, photo, Face(WALL, box=(50, 50, 150, 150))])
    assert np.isnan(table).sum(axis=1).tolist() == [18, 0, 18]
    assert model.transform([]).shape == (0, 18)
    with pytest.raises(ValueError, match="no face was found"):
        load_pretrained("actions", on_failure="raise").transform([WALL])


def test_every_crop_gets_a_row_within_the_ranges():
    noise = np.random.default_rng(0).integers(256, size=(3, 60, 60), dtype=np.uint8)
    table = load_pretrained("actions", detector="cropped").transform([WALL, *noise])
    assert ((table[:, 3:-2] >= 0) & (table[:, 3:-2] <= 1)).all()
    assert (np.abs(table[:, -2:]) <= 1).all()
    assert next(analyze([WALL], cropped=True, actions=True))["yaw"] == pytest.approx(table[0, 0], abs=0.1)


def test_it_reads_found_faces_and_survives_cloning_and_pickling(model, photo):
    expected = model.transform([photo])
    assert_array_equal(model[1:].transform(model["fitter"].transform([photo])), expected)
    assert_array_equal(pickle.loads(pickle.dumps(model)).transform([photo]), expected)
    frame = clone(model).set_output(transform="pandas").fit_transform([photo])
    assert_array_equal(frame[model.get_feature_names_out()], expected)


def test_points_of_another_scheme_are_refused(model, drawn):
    with pytest.raises(ValueError, match=r"68.*76|76.*68"):
        model[1:].transform(GivenLandmarks().transform(drawn[1]))
