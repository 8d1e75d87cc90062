"""Wild boxes, points and image sizes. `test_bounds.py` runs this with numba's bounds checks on."""

import sys
from dataclasses import replace

import joblib
import numpy as np
import pytest
from helpers import with_few_points
from hypothesis import given, settings
from hypothesis import strategies as st
from skimage import data

import skaam
from skaam import Face, FittedFace
from skaam._core.image.colour import luma
from skaam._core.image.sampling import build_pyramid, sample_frame
from skaam._core.learning.convolution import convolve
from skaam._core.search.windows import distinct, judge
from skaam._locate.detection import detect, face_stages

fitters, faces = joblib.load(sys.argv[1])
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=60)
places = st.one_of(st.floats(-200, 300), st.floats(-1e8, 1e8))
sizes = st.one_of(st.floats(1e-3, 300), st.floats(1, 1e8))


@st.composite
def images(draw):
    shape = [draw(st.one_of(st.integers(2, 9), st.integers(2, 200))) for _ in range(2)]
    return np.random.default_rng(0).integers(draw(st.sampled_from([1, 256])), size=shape, dtype=np.uint8)


@st.composite
def shapes(draw):
    noise = np.random.default_rng(draw(st.integers(0, 9))).normal(size=(68, 2)) * draw(st.sampled_from([0, 0.1, 3]))
    return (fitters[0].mean_shape_ + noise) * (draw(sizes), draw(sizes)) / 4 + (draw(places), draw(places))


@seeded
@given(images(), places, places, sizes, sizes)
def any_box_gives_finite_points(image, x, y, width, height):
    for fitter in fitters:
        found = fitter.transform([Face(image, box=(x, y, x + width, y + height))])[0]
        assert np.isfinite(found.landmarks).all() and 0 <= found.confidence <= 1
        assert found.uncertainty.shape == (68,) and (found.uncertainty >= 0).all()


@settings(seeded, max_examples=15)
@given(images())
def any_image_can_be_swept_and_tracked(image):
    for fitter in fitters:
        assert len(list(fitter.track([faces[0], image]))) == 2


@seeded
@given(images(), st.one_of(st.floats(4, 300), st.floats(300, 1e8)), st.integers(0, 3))
def any_image_can_be_scanned_at_any_size_and_turn(image, size, quarters):
    credulous = [stage._replace(threshold=-np.inf) for stage in face_stages()]  # so that every network gets windows
    found = detect(credulous, image[:60], [size], quarters)
    assert found and np.isfinite([each.box for each in found]).all()


@seeded
@given(images(), st.lists(st.tuples(sizes, st.floats(-4, 4), places, places), min_size=1, max_size=7))
def any_windows_can_be_judged(image, poses):
    windows = np.array([(size * np.exp(1j * angle), complex(x, y)) for size, angle, x, y in poses])
    for stage in face_stages():
        moved, scores = judge(
            stage.network, stage.window, stage.size, -np.inf, build_pyramid(image, 0j, np.inf, 1.0), windows
        )
        assert np.isfinite(moved).all() and np.isfinite(scores).all()
        assert distinct(moved, scores, np.arange(len(moved)), 0.5, True)[1][0] == scores[0]


def faces_are_found_in_strips_corners_and_turned_photos():
    ready, photo = skaam.load_pretrained("landmarks"), data.astronaut()[:260, 100:360]
    for turns in range(4):
        assert len(ready.transform_all(np.rot90(photo, turns))) == 1
    for part in (photo[:2], photo[:, :2], photo[:130, :130], photo[110:, 120:], photo[::9, ::9]):
        assert all(np.isfinite(face.landmarks).all() for face in ready.transform_all(part, min_size=1))


def any_number_of_pixels_turns_grey():
    for count in range(50):
        assert luma(np.full(3 * count, 77, np.uint8)).tolist() == [77] * count


steps = [
    step.fit(skaam.GivenLandmarks().transform(faces)) for step in (skaam.TextureNormalizer(), skaam.TextureDescriptor())
]


@seeded
@given(images(), shapes())
def any_points_give_finite_features(image, points):
    for step in steps:
        assert np.isfinite(step.transform([FittedFace(image, points, 1.0)])).all()


def training_survives_points_outside_flat_and_tiny_images():
    few = with_few_points(faces[:4])
    few[0] = replace(few[0], image=few[0].image[:125, :110])
    few[1] = replace(few[1], image=0 * few[1].image)
    few[2] = Face(few[2].image[::12, ::12], few[2].landmarks / 12)
    for fitter in fitters:
        assert np.isfinite(type(fitter)().fit(few).predict(few)).all()


with pytest.raises(IndexError):  # the checks are really on
    sample_frame((np.zeros(4, np.uint8), np.array([[0, 2, 2]]), np.zeros((1, 1))), 1, 0j, 8, 8)
with pytest.raises(IndexError):  # also for vectors: these filters are too few to fill one block
    convolve(np.zeros((1, 2, 2, 1), np.float32), np.zeros((2, 2, 1, 8), np.float32), np.zeros(8, np.float32), 1, 0.0)
any_box_gives_finite_points()
any_image_can_be_swept_and_tracked()
any_image_can_be_scanned_at_any_size_and_turn()
any_windows_can_be_judged()
faces_are_found_in_strips_corners_and_turned_photos()
any_number_of_pixels_turns_grey()
any_points_give_finite_features()
training_survives_points_outside_flat_and_tiny_images()
