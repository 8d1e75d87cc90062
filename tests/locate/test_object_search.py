import pickle

import numpy as np
import pytest
from PIL import Image, ImageDraw

from skaam import CascadeFitter, Face

pytestmark = pytest.mark.filterwarnings("error")
OUTLINE = np.array([-24, -8 - 10j, 24 - 4j, 24 + 4j, -8 + 10j])


def tadpole(rng):
    """A dark shape with a light eye, anywhere and at any angle."""
    turn, centre = np.exp(2j * np.pi * rng.random()) * rng.uniform(0.9, 1.1), complex(*rng.uniform(35, 205, 2))
    outline, eye = OUTLINE * turn + centre, -10 * turn + centre
    picture, points = Image.fromarray(rng.integers(170, 200, (240, 240), np.uint8)), np.c_[outline.real, outline.imag]
    pen = ImageDraw.Draw(picture)
    pen.polygon(points.ravel().tolist(), fill=40)
    pen.circle((eye.real, eye.imag), 4, fill=230)
    return Face(np.asarray(picture), points)


@pytest.fixture(scope="module")
def tadpoles():
    rng = np.random.default_rng(0)
    return [tadpole(rng) for _ in range(40)]


def test_an_object_that_moves_is_found_anywhere_and_several_times(tadpoles):
    fitter = pickle.loads(pickle.dumps(CascadeFitter(on_failure="nan").fit(tadpoles[:30])))
    test = tadpoles[30:]
    truth = np.array([face.landmarks for face in test])
    assert np.abs(fitter.predict([face.image for face in test]) - truth).max() < 3
    assert np.abs(fitter.predict([Face(face.image, box=(0, 0, 239, 239)) for face in test]) - truth).max() < 3

    both = np.hstack([test[0].image, test[1].image])
    found = sorted((face.landmarks for face in fitter.transform_all(both)), key=lambda points: points[0, 0])
    np.testing.assert_allclose(found, [truth[0], truth[1] + (240, 0)], atol=3)
    assert len(fitter.find_faces(both)) == 2
    assert fitter.transform([np.full((240, 240), 185, np.uint8)])[0].failure

    frames = [np.roll(test[0].image, shift, axis=1) for shift in range(0, 10, 2)]
    np.testing.assert_allclose([*fitter.track(frames)][-1].landmarks, truth[0] + (8, 0), atol=3)


def test_fit_says_so_if_it_cannot_find_its_own_training_objects(tadpoles):
    with pytest.warns(UserWarning, match=r"does not find the object in \d+ of \d+ .* detector='auto'"):
        CascadeFitter(detector=None).fit(tadpoles)


def test_objects_that_are_framed_alike_need_no_detector(tadpoles):
    framed = []
    for face in tadpoles[:8]:
        tip = np.degrees(np.angle((face.landmarks[2] + face.landmarks[3] - 2 * face.landmarks[0]) @ [1, 1j]))
        centre = face.landmarks.mean(axis=0)
        picture = Image.fromarray(face.image).rotate(tip, center=tuple(centre + 0.5), translate=tuple(40 - centre))
        points = ((face.landmarks - centre) @ [1, 1j]) * np.exp(-1j * np.radians(tip)) + (40 + 40j)
        framed.append(Face(np.asarray(picture)[:80, :80], np.c_[points.real, points.imag]))
    assert CascadeFitter().fit(framed).placement_["source"] == "image"
