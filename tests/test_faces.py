import io
import os
import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT
from numpy.testing import assert_array_equal
from PIL import Image, ImageSequence
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import make_pipeline

from skaam import Face, FittedFace, GivenLandmarks, ProcrustesAligner
from skaam._faces import as_faces

TRIANGLE = [[0, 0], [4, 0], [2, 3]]


def animation():
    frames, file = [Image.new("L", (8, 8), level) for level in (10, 100, 200)], io.BytesIO()
    frames[0].save(file, "GIF", save_all=True, append_images=frames[1:])
    return Image.open(file)


def levels(faces):
    images = [face.image for face in faces]
    return [image[0, 0] if isinstance(image, np.ndarray) else image.convert("L").getpixel((0, 0)) for image in images]


@pytest.mark.parametrize("wrap", [lambda image: image, Face])
def test_an_iterator_that_reuses_one_buffer_gives_each_face_its_own_pixels(wrap):
    def frames():
        buffer = np.empty((8, 8), np.uint8)
        for level in (10, 100, 200):
            buffer[:] = level
            yield wrap(buffer)

    assert levels(as_faces(frames())) == [10, 100, 200]
    assert levels(as_faces(map(wrap, ImageSequence.Iterator(animation())))) == [10, 100, 200]


def test_frames_of_an_animation_are_kept_by_a_face_and_refused_once_they_are_lost():
    assert levels([Face(frame) for frame in ImageSequence.Iterator(animation())]) == [10, 100, 200]
    with pytest.raises(ValueError, match="same frame"):
        as_faces(list(ImageSequence.Iterator(animation())))


def test_faces_from_an_iterator_share_one_copy_of_their_photo():
    photo = np.zeros((8, 8))
    first, second = as_faces(Face(photo, box=(0, 0, side, side)) for side in (4, 8))
    assert first.image is second.image


@pytest.mark.parametrize("shape", [(3, 20, 30), (4, 20, 30), (20, 30, 3), (20, 30, 1), (20, 30)])
def test_an_array_that_could_be_one_image_is_refused(shape):
    with pytest.raises(TypeError, match="in a list"):
        as_faces(np.zeros(shape))


@pytest.mark.parametrize("shape", [(5, 20, 30), (3, 20, 30, 3)])
def test_a_plain_stack_is_a_list_of_images(shape):
    assert len(as_faces(np.zeros(shape))) == shape[0]


@pytest.mark.parametrize(
    "fields", [{"scale": 0}, {"scale": np.nan}, {"scale": "1"}, {"name": ["a"]}, {"name": 1.5}, {"subject": [1]}]
)
def test_bad_fields_are_refused(fields):
    for make in (Face, lambda *given, **named: FittedFace(*given, 1.0, **named)):
        with pytest.raises((TypeError, ValueError), match=next(iter(fields))):
            make(None, TRIANGLE, **fields)


@pytest.mark.parametrize("uncertainty", [[1, 2], [1, 2, -3], 1.0])
def test_uncertainty_needs_one_error_a_point(uncertainty):
    with pytest.raises(ValueError, match="uncertainty"):
        FittedFace(None, TRIANGLE, 1.0, uncertainty=uncertainty)


def test_given_landmarks_carry_name_scale_and_subject():
    (found,) = GivenLandmarks().transform([Face(None, TRIANGLE, subject="ann", name=7, scale=0.5)])
    assert (found.name, found.scale, found.subject) == ("7", 0.5, "ann")


def test_a_found_face_keeps_to_its_file_after_a_change_of_folder(tmp_path, monkeypatch):
    (tmp_path / "photo.png").touch()
    monkeypatch.chdir(tmp_path)
    found = FittedFace("photo.png", TRIANGLE, 1.0)
    monkeypatch.chdir(tmp_path.parent)
    for face in (found, replace(found, confidence=0.5), pickle.loads(pickle.dumps(found))):
        assert (face.image, face.source) == ("photo.png", tmp_path / "photo.png")


def test_saved_faces_follow_a_folder_that_was_moved(tmp_path, monkeypatch):
    (tmp_path / "old").mkdir()
    (tmp_path / "old/photo.png").touch()
    monkeypatch.chdir(tmp_path / "old")
    saved = pickle.dumps(FittedFace("photo.png", TRIANGLE, 1.0))
    monkeypatch.chdir(tmp_path)
    monkeypatch.chdir((tmp_path / "old").rename(tmp_path / "new"))
    assert os.path.samefile(pickle.loads(saved).source, tmp_path / "new/photo.png")  # noqa: PTH121


def test_the_index_of_a_shuffled_series_joins_each_row_to_its_own_features(drawn):
    table = pd.DataFrame({"face": drawn[1], "row": range(7)}).sample(frac=1, random_state=0)
    shape = make_pipeline(GivenLandmarks(), ProcrustesAligner())
    columns = ColumnTransformer([("shape", shape, "face"), ("other", "passthrough", ["row"])])
    plain = columns.fit_transform(table)
    joined = columns.set_output(transform="pandas").fit_transform(table)
    assert joined.index.equals(table.index)
    assert_array_equal(joined, plain)
    assert isinstance(GivenLandmarks().transform(table["face"]), list)


def test_records_pickled_by_the_first_release_load():
    face, found = pickle.loads((ROOT / "tests/saved/records-1.pickle").read_bytes())
    assert (face.subject, face.box, face.name, face.scale) == ("ann", (0, 0, 5, 5), None, None)
    assert (found.source, found.neutral.source, found.uncertainty) == ("photo.png", "neutral.png", None)
    assert_array_equal(replace(found, name="a").landmarks, GivenLandmarks().predict([face])[0])
