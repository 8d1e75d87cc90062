import joblib
import numpy as np
import pytest
from helpers import ROOT
from PIL import Image
from skimage import data as samples
from skimage.transform import SimilarityTransform, warp

from skaam import Face, load_pretrained

EYES_AND_MOUTH = slice(36, 68)


@pytest.fixture(scope="module")
def ready():
    return load_pretrained("landmarks68", on_failure="nan")


@pytest.fixture(scope="module")
def portrait(ready):
    """A head and shoulders, and its points."""
    image = np.asarray(Image.fromarray(samples.astronaut()[:260, 100:350]).convert("L"))
    return image, ready.predict([image])[0]


def assert_right(found, true):
    distance = np.linalg.norm(found.landmarks - true, axis=1)[EYES_AND_MOUTH].mean()
    assert distance < 0.06 * np.linalg.norm(true[36] - true[45])
    assert found.confidence > 0.5


def pasted(image, placings, shape):
    """Put the image on a grey canvas by each transform."""
    layers = [warp(image, placing.inverse, output_shape=shape, order=1, cval=-1) for placing in placings]
    return np.where(np.max(layers, axis=0) < 0, 0.5, np.max(layers, axis=0))


def test_the_points_lie_on_the_astronauts_eyes_and_mouth(portrait):
    centres = [portrait[1][part].mean(axis=0) for part in (slice(36, 42), slice(42, 48), slice(48, 68))]
    np.testing.assert_allclose(centres, [(103, 101), (147, 104), (123, 146)], atol=3)


@pytest.mark.parametrize("quarters", [1, 2, 3])
def test_a_turned_photo_gives_the_turned_points(ready, portrait, quarters):
    image, points = portrait
    for _ in range(quarters):
        image, points = np.rot90(image), np.c_[points[:, 1], image.shape[1] - 1 - points[:, 0]]
    assert_right(ready.transform([image])[0], points)
    [boxed] = ready.find_faces(image)
    assert_right(ready.transform([boxed])[0], points)


def test_an_upright_face_comes_before_a_larger_one_that_is_upside_down(ready, portrait):
    image, points = portrait
    small, large = SimilarityTransform(scale=0.6), SimilarityTransform(rotation=np.pi, translation=(430, 260))
    assert_right(ready.transform([pasted(image, [small, large], (270, 440))])[0], small(points))


def test_every_face_of_a_group_is_found_largest_first(ready, portrait):
    image, points = portrait
    placings = [
        SimilarityTransform(scale=1.5, translation=(600, 200)),
        SimilarityTransform(scale=1.35, translation=(0, 230)),
        SimilarityTransform(scale=0.9, rotation=0.65, translation=(450, -40)),
        SimilarityTransform(scale=0.45, translation=(30, 20)),
    ]
    photo = pasted(image, placings, (600, 1000))
    for found in (ready.transform_all(photo), ready.transform(ready.find_faces(photo))):
        assert len(found) == len(placings)
        for face, placing in zip(found, placings, strict=True):
            assert_right(face, placing(points))
    assert_right(ready.transform([photo])[0], placings[0](points))
    assert len(ready.find_faces(photo, min_size=110)) == 2


def test_a_face_that_the_edge_cuts_is_found(ready, portrait):
    image, points = portrait
    assert_right(ready.transform([image[:, 92:]])[0], points - (92, 0))


@pytest.mark.parametrize("detector", ["auto", "cropped"])
def test_a_crop_tighter_than_the_face_is_found(portrait, detector):
    image, points = portrait
    side = 0.88 * np.ptp(points, axis=0).max()
    corner = (points.min(axis=0) + points.max(axis=0) - side) / 2
    crop = Image.fromarray(image).resize((48, 48), box=(*(corner + 0.5), *(corner + 0.5 + side)))
    found = load_pretrained("landmarks68", detector=detector).transform([crop])[0]
    assert_right(found, (points - corner) * 48 / side - 0.5)


def test_a_box_from_hair_to_chin_will_do(ready, portrait):
    image, points = portrait
    low, high, extent = points.min(axis=0), points.max(axis=0), np.ptp(points, axis=0)
    box = (*(low - extent * (0.2, 0.6)), *(high + extent * (0.2, 0.1)))
    assert_right(ready.transform([Face(image, box=box)])[0], points)


def test_a_box_on_nothing_does_not_take_the_face_beside_it(ready, portrait):
    photo = np.pad(portrait[0], ((0, 0), (0, 100)), constant_values=128)
    assert ready.transform([Face(photo, box=(200, 70, 300, 170))])[0].confidence < 0.5


@pytest.mark.parametrize("name", ["chelsea", "coffee", "coins", "clock", "page", "text", "rocket", "gravel", "horse"])
def test_a_picture_with_nobody_has_no_face(ready, name):
    image = getattr(samples, name)()
    assert ready.transform([image])[0].failure == "no face was found in it"
    assert ready.find_faces(image) == []


def test_viola_jones_leads_to_the_same_points(portrait):
    fitter = load_pretrained("landmarks68", detector="viola-jones", on_failure="nan")
    assert_right(fitter.transform([portrait[0]])[0], portrait[1])
    assert fitter.transform([portrait[0][::-1]])[0].failure


def test_a_model_of_format_1_finds_its_face_with_the_learned_detector():
    """skaam 0.1.0 trained it on the London set (DeBruine and Jones 2017, CC BY 4.0), and found these points."""
    saved, photo = joblib.load(ROOT / "tests/saved/format-1-face-detector.joblib"), samples.astronaut()
    from_photo, from_box = saved["fitter"].predict([photo, Face(photo, box=saved["box"])])
    np.testing.assert_allclose(from_box, saved["from_box"], atol=1e-3)
    np.testing.assert_allclose(from_photo, saved["from_photo"], atol=0.5)


def test_the_mouth_is_not_put_on_the_chin(ready, data):
    marked = load_pretrained("landmarks").predict([data / "london/neutral_front/043_03.jpg"])[0]
    lips = np.loadtxt(data / "london/neutral_front/043_03.tem", skiprows=1, max_rows=189)[87:109]
    assert np.linalg.norm(marked[48:60].mean(axis=0) - lips.mean(axis=0)) < 5
