"""A fitter from outside the package needs only public names."""

import copy
import pickle
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from skaam import Face, Fitter, ProcrustesAligner, Scheme, load_pretrained
from skaam.metrics import landmark_error

CORNERS = np.array([[25, 25], [70, 30], [60, 70], [28, 62]])


class DotFitter(Fitter):
    """Move each point to the centre of the bright dot beside it."""

    resolution = 48

    def __init__(self, reach=0.15, *, scheme=None, detector=None, on_failure="raise"):
        super().__init__(scheme=scheme, detector=detector, on_failure=on_failure)
        self.reach = reach

    def check_parameters(self):
        if self.reach <= 0:
            raise ValueError("reach must be above 0.")

    def train(self, training):
        steps = np.linspace(-self.reach, self.reach, 11)
        self.offsets_ = np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2)
        self.threshold_ = np.mean(list(map(self.sample, training.pyramids, training.shapes))) / 3

    def search(self, pyramid, start):
        places = start[:, None] + self.offsets_ * np.ptp(start, axis=0).max()
        weights = np.maximum(self.sample(pyramid, places) - self.threshold_, 1e-6)
        return (weights[..., None] * places).sum(axis=1) / weights.sum(axis=1)[:, None]


def dots(points):
    y, x = np.mgrid[:100, :100]
    glow = sum(np.exp(-((x - px) ** 2 + (y - py) ** 2) / 12) for px, py in points)
    return Face(np.uint8(20 + 200 * glow), points)


@pytest.fixture(scope="module")
def specimens():
    """Two classes, which differ in where one point lies."""
    rng, classes = np.random.default_rng(0), np.arange(30) % 2
    shapes = CORNERS + rng.normal(0, 0.7, (30, 4, 2)) + rng.normal(0, 2, (30, 1, 2))
    shapes[:, 2, 0] += 7 * classes
    return [dots(shape) for shape in shapes], classes


@pytest.fixture(scope="module")
def pipeline(specimens):
    faces, classes = specimens
    fitter = DotFitter(scheme=Scheme(outlines=[[0, 1, 2, 3, 0]], normalizer=(0, 3)))
    return clone(make_pipeline(fitter, ProcrustesAligner(), SVC())).fit(faces[:20], classes[:20])


def test_it_works_in_a_saved_pipeline(pipeline, specimens):
    faces, classes = specimens
    loaded = pickle.loads(pickle.dumps(pipeline))
    assert_array_equal(loaded.predict([face.image for face in faces[20:]]), classes[20:])
    assert loaded[0].get_params() == pipeline[0].get_params()


def test_it_tracks(pipeline):
    frames = [dots(CORNERS + np.array([step, step / 2])) for step in range(12)]
    track = list(pipeline[0].track(replace(face, landmarks=None, name="moth") for face in frames))
    assert landmark_error(frames, track, normalizer="pixels").max() < 1
    assert {face.name for face in track} == {"moth"}


def test_its_scheme_reaches_the_score_and_the_found_faces(pipeline, specimens):
    fitter, faces = pipeline[0], specimens[0][20:]
    found = fitter.transform(faces)
    assert fitter.score(faces) == pytest.approx(-landmark_error(faces, found, normalizer=(0, 3)).mean())
    assert found[0].scheme.outlines == [[0, 1, 2, 3, 0]]


def test_names_and_scales_are_passed_on_even_by_a_failed_search(pipeline, specimens):
    faces = [replace(specimens[0][0], name="a", scale=0.2), Face("absent.png", name="b", scale=3)]
    found = copy.copy(pipeline[0]).set_params(on_failure="nan").transform(faces)
    assert [(face.name, face.scale, bool(face.failure)) for face in found] == [("a", 0.2, False), ("b", 3, True)]


def test_its_own_checks_run_and_a_faulty_search_is_named(specimens):
    class Short(DotFitter):
        def search(self, pyramid, start):
            return start[1:].tolist()

    with pytest.raises(ValueError, match="reach must be"):
        DotFitter(0).fit([])
    with pytest.raises(ValueError, match=r"Short\.search must give finite points of shape \(4, 2\)"):
        Short().fit(specimens[0][:4])


def test_a_cropped_image_is_its_own_box_and_always_gives_a_result():
    fitter = load_pretrained("landmarks", detector="cropped")
    image = np.random.default_rng(0).integers(256, size=(48, 40), dtype=np.uint8)
    (expected,) = fitter.predict([Face(image, box=(-0.5, -0.5, 39.5, 47.5))])
    for (found,) in (fitter.transform([image]), fitter.transform_all(image), fitter.track([image])):
        assert_array_equal(found.landmarks, expected)
        assert found.confidence < 0.5


@pytest.mark.parametrize("bad", [{"detector": "hog"}, {"detector": 1}, {"on_failure": "skip"}, {"n_jobs": 0}])
def test_a_bad_value_is_refused_when_it_is_set(bad):
    with pytest.raises(ValueError, match=f"{next(iter(bad))} must be"):
        load_pretrained("landmarks", **bad)
