from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skaam import FaceViews, GivenLandmarks, Scheme
from skaam.datasets import make_faces


@pytest.fixture(scope="module")
def faces():
    return GivenLandmarks().transform(make_faces(1).data)


def test_the_second_view_is_the_first_of_the_mirrored_photo(faces):
    step, face = FaceViews().fit(faces), faces[3]
    points = face.landmarks[step.mirror_order_] * [-1, 1] + [face.image.shape[1] - 1, 0]
    flipped = replace(face, image=face.image[:, ::-1].copy(), landmarks=points)
    own, other = step.transform([face, flipped]).reshape(2, 2, -1).astype(int)
    assert np.abs(own[::-1] - other).mean() < 0.1 * np.abs(own - other).mean()


def test_a_quarter_turn_of_the_photo_changes_little(faces):
    step, face = FaceViews(mirror=False).fit(faces), faces[3]
    points = face.landmarks[:, ::-1] * [1, -1] + [0, face.image.shape[1] - 1]
    turned = replace(face, image=np.rot90(face.image).copy(), landmarks=points)
    own, same, other = step.transform([face, turned, faces[6]]).astype(int)
    assert np.abs(own - same).mean() < 0.1 * np.abs(own - other).mean()


def test_the_names_say_which_point_a_column_reads(faces):
    step, moved = FaceViews().fit(faces), faces[0].landmarks.copy()
    moved[48, 1] += 0.1 * np.ptp(moved[:, 1])
    before, after = step.transform([faces[0], replace(faces[0], landmarks=moved)]).astype(int)
    change = dict(zip(step.get_feature_names_out(), after - before, strict=True))
    assert_allclose([change["y48"], change["mirrored__y48"], change["y54"]], [38, 38, 0], atol=5)


def test_without_mirror_pairs_the_second_view_repeats_the_first(faces):
    unpaired = [replace(face, scheme=Scheme(mirror_pairs=[])) for face in faces]
    assert_array_equal(*np.hsplit(FaceViews().fit_transform(unpaired), 2))


def test_threads_change_nothing(faces):
    assert_array_equal(FaceViews(n_jobs=2).fit_transform(faces), FaceViews().fit_transform(faces))
