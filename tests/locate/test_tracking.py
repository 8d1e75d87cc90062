import copy
import itertools
import pickle
import tracemalloc

import numpy as np
import pytest
from helpers import FITTERS, drawn_faces, trained, write_video
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy import ndimage

import skaam
from skaam import Face, plot
from skaam._core.image.flow import common_move, point_flow
from skaam._core.image.sampling import build_pyramid
from skaam.datasets import make_faces
from skaam.metrics import landmark_error

FACE = drawn_faces()[-1]
BLANK = np.full((160, 240), 90, np.uint8)


def clip(moves, noise=4.0, face=FACE):
    """The face, shifted by each of `moves` in a wider frame."""
    rng, grey = np.random.default_rng(0), np.asarray(Image.fromarray(face.image).convert("L"), float)
    wide = np.pad(grey, [(0, 0), (40, 40)], mode="edge")
    moved = (ndimage.shift(wide, move[::-1], order=1, mode="nearest") for move in moves)
    frames = [np.clip(frame + rng.normal(0, noise, frame.shape), 0, 255).astype(np.uint8) for frame in moved]
    return frames, face.landmarks + np.array([40, 0]) + np.array(moves)[:, None]


def swaying(n=40, face=FACE):
    angles = np.linspace(0, 2 * np.pi, n, endpoint=False)
    return clip(np.c_[25 * np.sin(angles), 5 * np.sin(2 * angles)], face=face)


def points_of(track):
    return np.array([face.landmarks for face in track])


def jitter(points, truth):
    return np.linalg.norm(np.diff(points - truth, axis=0), axis=-1).mean()


def test_flow_finds_a_shift_under_other_light_and_notices_a_cut():
    rng = np.random.default_rng(0)
    first, other = 128 + 250 * ndimage.gaussian_filter(rng.normal(size=(2, 90, 90)), (0, 2.5, 2.5))
    second = 0.6 * ndimage.shift(first, (-0.7, 4.3)) + 20
    before, after, cut = (build_pyramid(image.astype(np.uint8), 0j, 1e3, 1.0) for image in (first, second, other))
    points = rng.uniform(25, 65, (30, 2))
    guess = common_move(before, after, points, 0j, 3.0)
    moved, correlations = point_flow(before, after, points, 1 + 0j, guess, 1.0)
    assert abs(guess - complex(4.3, -0.7)) < 0.5
    assert_allclose(np.median(moved - points, axis=0), [4.3, -0.7], atol=0.1)
    assert np.median(correlations) > 0.98
    assert point_flow(before, cut, points, 1 + 0j, 0j, 1.0)[1].mean() < 0.6


@pytest.mark.parametrize("name", FITTERS)
def test_a_face_is_followed_lost_and_found_again(name):
    fitter, (frames, truth) = trained(name), swaying(20)
    state = pickle.dumps(fitter)
    track = list(fitter.track(iter([BLANK, *frames, BLANK, BLANK, *frames[5:12]])))
    for gone in (track[0], *track[21:23]):
        assert np.isnan(gone.landmarks).all()
        assert gone.confidence == 0
    assert landmark_error(truth, track[1:21]).max() < 0.08
    assert landmark_error(truth[9:12], track[-3:]).max() < 0.08
    assert min(face.confidence for face in track[1:21]) > 0.5
    assert pickle.dumps(fitter) == state


@pytest.mark.parametrize("name", ["ASMFitter", "DAAMFitter"])
def test_a_track_jitters_less_than_stills(name):
    fitter, (frames, truth) = getattr(skaam, name)().fit(drawn_faces()[:35]), swaying(face=drawn_faces()[41])
    stills = fitter.set_params(on_failure="nan").predict(frames)  # the detector knows photos, and may miss a drawing
    found = ~np.isnan(stills[:, 0, 0])
    assert found.mean() > 0.9
    assert jitter(points_of(fitter.track(frames)), truth) < 0.7 * jitter(stills[found], truth[found])


def test_a_jump_is_caught_in_the_same_frame():
    frames, truth = clip([(-35, 0)] * 3 + [(35, 0)] * 2)
    assert landmark_error(truth, list(trained("ASMFitter").track(frames))).max() < 0.08


def test_a_face_that_slides_out_is_let_go():
    frames, _ = clip([(x, 0) for x in range(0, 190, 10)])
    assert list(trained("ASMFitter").track(frames))[-1].confidence == 0


@pytest.mark.parametrize(("name", "laps"), [("ASMFitter", 60), ("DAAMFitter", 15)])
def test_a_long_track_neither_drifts_nor_grows_in_memory(name, laps):
    frames, truth = swaying()
    track = trained(name).track(frame.copy() for frame in itertools.cycle(frames))
    early = points_of(itertools.islice(track, 40, 80))
    next(itertools.islice(track, 40 * laps - 1, None))
    tracemalloc.start()
    late = points_of(itertools.islice(track, 40))
    before = tracemalloc.get_traced_memory()[0]
    next(itertools.islice(track, 100, None))
    growth = tracemalloc.get_traced_memory()[0] - before
    tracemalloc.stop()
    assert landmark_error(early, late).mean() < 0.003
    assert landmark_error(truth, late).mean() < 0.06
    assert growth < 5 * frames[0].nbytes


def test_the_daam_adapts_only_to_confident_matches_and_only_in_its_own_track(monkeypatch):
    fitter, (frames, _) = trained("DAAMFitter"), clip([(0, 0)] * 6)
    adapted = points_of(fitter.track(frames))
    assert_array_equal([pair[1].landmarks for pair in zip(*map(fitter.track, [frames] * 2), strict=True)], adapted)
    monkeypatch.setitem(fitter.search_, "temporal_update", False)
    assert np.abs(points_of(fitter.track(frames)) - adapted).max() > 0.01

    def doubtful_track():
        with monkeypatch.context() as patch:
            track = fitter.track(frames)
            next(track)
            patch.setattr("skaam._locate.locator.Locator.confidence", lambda *_: 0.3)
            return points_of(track)

    fixed = doubtful_track()
    monkeypatch.setitem(fitter.search_, "temporal_update", True)
    assert np.isfinite(fixed).all()
    assert_array_equal(doubtful_track(), fixed)


def test_a_box_chooses_the_face_and_annotations_are_not_read():
    frames, truth = clip([(0, 0)] * 3)
    pairs, box = [np.hstack([frame, frame]) for frame in frames], np.add(FACE.box, [40, 0, 40, 0])
    for left in (0, 240):
        first = Face(pairs[0], truth[0] + 500, box + np.array([left, 0, left, 0]))
        track = list(trained("ASMFitter").track([first, *pairs[1:]]))
        assert landmark_error(truth + np.array([left, 0]), track).max() < 0.08


def test_a_video_file_gives_what_its_frames_give(tmp_path):
    fitter, frames = trained("ASMFitter"), np.array(swaying()[0][:5])
    path = write_video(tmp_path / "clip.mov", np.repeat(frames[..., None], 3, axis=-1))
    assert_array_equal(points_of(fitter.track(path)), points_of(fitter.track(frames)))


def test_bad_frames_are_named():
    fitter = trained("ASMFitter")
    for single in (FACE, FACE.image, BLANK, make_faces(1)):
        with pytest.raises(TypeError, match="Expected a list of faces"):
            fitter.track(single)
    with pytest.raises(TypeError, match="Frame 1 is a NoneType"):
        list(fitter.track([BLANK, None]))
    with pytest.raises(ValueError, match=r"absent\.png"):
        list(fitter.track([BLANK, "absent.png"]))
    lenient = copy.copy(fitter).set_params(on_failure="nan")
    assert [face.confidence > 0 for face in lenient.track([FACE, "absent.png", FACE])] == [True, False, True]


def test_the_plot_spans_the_whole_track():
    track = list(trained("ASMFitter").track([*swaying()[0][:2], BLANK]))
    labels = [text.get_text() for text in plot.track(iter(track[:1] * 60 + track[2:] * 41), 3).texts]
    assert labels[0].startswith("frame 0: ")
    assert labels[1].startswith("frame 48: ")
    assert labels[2] == "frame 96: no face"
    with pytest.raises(ValueError, match="got none"):
        plot.track([])
