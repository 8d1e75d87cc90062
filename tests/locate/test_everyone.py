"""Who is who in a video. The astronaut and a drawn face stand for two people; real pairs need the London set."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from PIL import Image
from skimage.data import astronaut

from skaam import Face, Scheme, load_pretrained
from skaam._fitters.base import locator_of
from skaam._images import load_grey
from skaam._locate.everyone import follow_everyone
from skaam._locate.tracking import track
from skaam._video import Frame
from skaam.datasets import make_faces

SIDE, WIDTH = 120, 400


def head(image, box=None):
    return np.asarray(Image.fromarray(load_grey(image)).crop(box).resize((SIDE, SIDE)))


ANN, BOB = head(astronaut(), (135, 25, 315, 205)), head(make_faces(1).data[0].image)


@cache
def ready():
    return load_pretrained("landmarks").estimator


def scene(*placed):
    """Paste heads at their left edges, each in front of the ones before."""
    canvas = Image.new("L", (WIDTH, SIDE), 140)
    for picture, left in placed:
        canvas.paste(Image.fromarray(picture), (round(left), 0))
    return np.asarray(canvas)


def places(images, largest=False):
    """Give each frame's `{number: the left edge of the head}`, for confident fits."""
    frames = (Frame(index / 30, image.copy, None) for index, image in enumerate(images))
    return [
        {number: face.landmarks[:, 0].mean() - SIDE / 2 for number, face in faces.items() if face.confidence >= 0.5}
        for _, faces in follow_everyone(locator_of(ready()), frames, largest)
    ]


def test_people_who_cross_keep_their_numbers():
    lefts = np.linspace(0, WIDTH - SIDE, 40)
    found = places(scene((ANN, left), (BOB, WIDTH - SIDE - left)) for left in lefts)
    ann, bob = sorted(found[0], key=found[0].get)
    for left, faces in zip(lefts, found, strict=True):
        assert faces[bob] == pytest.approx(WIDTH - SIDE - left, abs=12)
        assert faces.get(ann, left) == pytest.approx(left, abs=20)
        assert faces.keys() == {0, 1} or (abs(2 * left + SIDE - WIDTH) < SIDE and faces.keys() == {bob})


def test_a_number_waits_for_its_person_and_passes_to_no_other():
    images = [scene((ANN, 50))] * 5 + [scene((BOB, 50))] * 5 + [scene()] * 5 + [scene((BOB, 10), (ANN, 250))] * 5
    found = places(images)
    assert [sorted(faces) for faces in found] == [[0]] * 5 + [[1]] * 5 + [[]] * 5 + [[0, 1]] * 5
    assert found[-1][0] > found[-1][1]


@pytest.mark.parametrize("first", [1, 6, 11])
def test_a_newcomer_has_a_row_from_their_first_frame(first):
    found = places([scene((ANN, 0))] * first + [scene((ANN, 0), (BOB, 200))] * (12 - first))
    assert [len(faces) for faces in found] == [1] * first + [2] * (12 - first)


def test_twins_are_told_apart_by_their_places():
    both = scene((ANN, 10), (ANN, 270))
    found = places([both] * 3 + [scene()] * 3 + [both] * 3)
    assert found[-1] == pytest.approx(found[0], abs=3)


def test_the_largest_is_waited_for_and_another_stands_in_only_for_long():
    small = np.pad(BOB, 20, mode="edge")
    both, alone = scene((head(small), 250), (ANN, 20)), scene((head(small), 250))
    found = places([both] * 3 + [alone] * 5 + [both] * 5 + [alone] * 3, largest=True)
    assert [list(faces) for faces in found] == [[0]] * 3 + [[]] * 5 + [[0]] * 5 + [[1]] * 3
    assert found[0][0] < 100 < found[-1][1]


def test_heavy_noise_does_not_make_new_people():
    rng = np.random.default_rng(0)
    dim = (np.clip(0.25 * scene((ANN, 50 + shift)) + rng.normal(20, 6, (SIDE, WIDTH)), 0, 255) for shift in range(20))
    found = places(image.astype(np.uint8) for image in dim)
    assert sum(list(faces) == [0] for faces in found) >= 18
    assert set().union(*found) == {0}


def test_track_waits_for_its_person_unless_a_box_chooses_another():
    ann, bob = scene((ANN, 50)), scene((BOB, 50))
    faces = list(
        ready().track([ann, ann, bob, bob, scene((BOB, 50), (ANN, 250)), Face(bob, box=(70, 25, 150, 105)), bob])
    )
    assert [face.failure for face in faces[2:4]] == ["only another person was in view"] * 2
    assert [face.confidence > 0.5 for face in faces] == [True, True, False, False, True, True, True]
    assert faces[4].landmarks[:, 0].min() > 250


def test_a_cut_between_aligned_portraits_is_noticed_and_a_smile_is_not(data):
    neutral, smiling = (
        sorted((data / "london" / name).glob("*.jpg"))[-8:] for name in ("neutral_front", "smiling_front")
    )
    photos = [photo for pair in zip(neutral, smiling, strict=True) for photo in (pair[0], pair[0], pair[1], pair[1])]
    found = places(head(photo, (130, 110, 545, 525)) for photo in photos)
    assert [list(faces) for faces in found] == [[person] for person in range(8) for _ in range(4)]


def test_a_tracked_blink_keeps_its_depth(data):
    from benchmarks.blinks import BLINKS, depth, make_clip
    from benchmarks.cases import load_case

    blink = BLINKS["1 frame"]
    frames = [face.image for face in make_clip(load_case(data, "imm")[1][0], blink, n_frames=30)]
    stills = depth(ready().predict(frames), ready().scheme_, blink)
    assert stills > 0.05
    assert depth([face.landmarks for face in ready().track(frames)], ready().scheme_, blink) > 0.95 * stills


def test_other_objects_are_told_apart_by_motion_alone():
    def boxes(image):
        return [(left + 20, 25, left + 100, 105) for left in (10, 130, 270) if image[:, left + 60].std()]

    locator = replace(locator_of(ready()), detector=boxes)
    locator = replace(locator, placement=locator.placement | {"source": "callable"}, scheme=Scheme())
    images = [scene((ANN, 10), (ANN, 270))] * 2 + [scene((ANN, 270))] * 2 + [scene((BOB, 130), (ANN, 270))] * 2
    images[0] = Face(images[0], box=boxes(images[0])[0])
    lefts = [face.landmarks[:, 0].mean() - SIDE / 2 for face in track(locator, images, "raise")]
    np.testing.assert_allclose(lefts, [10, 10, np.nan, np.nan, 130, 130], atol=12)
