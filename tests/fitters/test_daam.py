import copy
from dataclasses import replace

import joblib
import numpy as np
import pytest
from helpers import drawn_faces, trained, with_few_points
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GridSearchCV, GroupShuffleSplit
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from benchmarks.cases import load_case
from skaam import DAAMFitter, Face, ProcrustesAligner, ShapePCA, TextureNormalizer, plot
from skaam._core.geometry.procrustes import apply_pose, find_pose
from skaam._fitters.daam import search
from skaam.metrics import landmark_error

FACES = drawn_faces()
TEST = FACES[-7:]
FEW = with_few_points(FACES)


@pytest.fixture(scope="module")
def fitter():
    return trained("DAAMFitter")


def with_covered_mouth(face):
    image, ((left, top), (right, bottom)) = face.image.copy(), np.percentile(face.landmarks[48:], [0, 100], axis=0)
    image[int(top) - 4 : int(bottom) + 5, int(left) - 4 : int(right) + 5] = 128
    return replace(face, image=image)


def test_the_search_improves_on_its_start(fitter):
    found, start = (landmark_error(TEST, way(TEST)).mean() for way in (fitter.predict, fitter.predict_start))
    assert found < 0.6 * start


@pytest.fixture(scope="module")
def small():
    return DAAMFitter(detector=None).fit(FEW[:14])


@pytest.mark.parametrize(
    "switch",
    [{"clustering": True}, {"weighting": None}, {"weighting": "linear"}, {"shape_prior": False}, {"search_radius": 1}],
    ids=str,
)
def test_each_step_can_be_switched_in_the_constructor(small, switch):
    test = FEW[-7:]
    found = DAAMFitter(detector=None, **switch).fit(FEW[:14]).predict(test)
    assert np.abs(found - small.predict(test)).max() > 0.01
    assert landmark_error(test, found).mean() < landmark_error(test, small.predict_start(test)).mean()


def test_the_temporal_update_can_be_switched_in_the_constructor_and_changes_only_tracks(small):
    fixed, frames = DAAMFitter(detector=None, temporal_update=False).fit(FEW[:14]), [FEW[0]] * 5
    assert_array_equal(fixed.predict(frames), small.predict(frames))
    adapted, unadapted = ([face.landmarks for face in fitter.track(frames)] for fitter in (small, fixed))
    assert np.abs(adapted[-1] - unadapted[-1]).max() > 0.01


def test_a_model_of_few_photos_does_not_take_visible_points_for_hidden_ones(data):
    train, test = load_case(data, "wings")
    weights = DAAMFitter(detector=None).fit(train[:16]).landmark_weights(test)
    assert 0.45 < np.median(weights) < 0.75
    assert (weights < 0.2).mean() < 0.1


def test_weights_and_maps_come_from_one_search(small, monkeypatch):
    calls, match = [], search.match_level
    monkeypatch.setattr(search, "match_level", lambda *arguments: calls.append(1) or match(*arguments))
    small.landmark_weights(FEW[:1])
    small.response_maps(FEW[0])
    assert len(calls) == 2 * len(small.search_["levels"])


def test_the_published_method_moves_to_clusters_and_adapts_along_a_track():
    published = DAAMFitter(metric="riemann", weighting="linear", shape_prior=False, patch_size=9, detector=None).fit(
        FEW[-7:]
    )
    face = FEW[-1]
    seen = published.response_maps(face)
    for target, clusters in zip(seen.targets, seen.clusters, strict=True):
        assert np.abs(clusters[:, 1:3] - target).max(axis=1).min() < 1e-9
    assert landmark_error(FEW[-7:], published.predict(FEW[-7:])).mean() < 0.03

    (fit,) = published._map([face], lambda fitter, face, fit: fit)
    follower, distances = published.make_follower(), []
    for _ in range(3):
        follower.search(fit.pyramid, fit.points)
        distances.append(follower._matches[-1].responses.min(axis=(1, 2)).mean())
        follower.learn()
    assert distances[-1] < 0.8 * distances[0]


def test_weights_are_low_on_hidden_points(fitter):
    clear, covered = fitter.landmark_weights(TEST), fitter.landmark_weights(map(with_covered_mouth, TEST))
    assert ((covered >= 0) & (covered <= 1)).all()
    assert covered[:, 48:].mean() < 0.5 * clear[:, 48:].mean()
    assert covered[:, 36:48].mean() > 0.8 * clear[:, 36:48].mean()


def test_a_face_that_is_not_found_has_no_weights_and_no_maps(fitter):
    lenient = copy.copy(fitter).set_params(on_failure="nan")
    assert_array_equal(np.isnan(lenient.landmark_weights(["absent.png", TEST[0]])).mean(axis=1), [1, 0])
    assert lenient.landmark_weights([]).shape == (0, 68)
    with pytest.raises(ValueError, match=r"absent\.png"):
        lenient.response_maps("absent.png")


def test_response_maps_are_those_of_the_search(fitter):
    seen, (found,) = fitter.response_maps(TEST[0]), fitter.predict(TEST[:1])
    assert seen.distances.shape == (68, 11, 11)
    assert_allclose(seen.origins + 5, seen.start, atol=0.5)
    assert_allclose(apply_pose(seen.points, *find_pose(seen.points, found)), found, atol=1e-6)
    assert np.median(np.abs(seen.modes[:, 0] - seen.points)) < 1.5  # of a window that reaches 5 each way
    with pytest.raises(ValueError, match="level must be a whole number from -4 to 3"):
        fitter.response_maps(TEST[0], 4)


@pytest.mark.parametrize("metric", ["learned", "riemann"])
def test_two_faces_with_a_missing_point_and_the_smallest_patch_suffice(metric):
    points = FEW[1].landmarks.copy()
    points[4] = np.nan
    faces = [FEW[0], replace(FEW[1], landmarks=points)]
    assert DAAMFitter(patch_size=5, metric=metric, detector=None).fit(faces).score(faces) > -0.05


def test_points_on_a_flat_background_can_be_learned():
    faces = [replace(face, image=np.full((160, 160), 255, np.uint8)) for face in FEW[:3]]
    assert np.isfinite(DAAMFitter(detector=None).fit(faces).predict(faces)).all()


@pytest.mark.parametrize(
    "bad",
    [{"f_v": 0}, {"patch_size": 4}, {"search_radius": 21}, {"metric": "l2"}, {"clustering": 3}, {"weighting": True}],
    ids=str,
)
def test_bad_parameters_are_named(bad):
    with pytest.raises(ValueError, match=f"{next(iter(bad))} must be"):
        DAAMFitter(**bad).fit(FEW)


def test_plots_show_the_maps_and_the_weights(fitter):
    ax = plot.response_maps(fitter, TEST[0], [8, 36])
    assert_array_equal(ax.images[2].get_array(), fitter.response_maps(TEST[0]).distances[36])
    assert len(ax.patches) >= 2
    (dots,) = plot.landmark_weights(fitter, TEST[0]).collections
    assert_array_equal(dots.get_array(), fitter.landmark_weights(TEST[:1])[0])
    assert_array_equal(dots.get_offsets(), fitter.predict(TEST[:1])[0])
    with pytest.raises(ValueError, match="index must be a whole number from 0 to 67"):
        plot.response_maps(fitter, TEST[0], [68])


@pytest.mark.parametrize(
    "features", [(ProcrustesAligner(), ShapePCA()), (TextureNormalizer(),)], ids=["shape", "texture"]
)
def test_pipelines_are_tuned_on_imm_and_survive_saving(data, tmp_path, features):
    photos = [face for face in load_case(data, "imm")[0] if str(face.image)[-6] in "12"][:40]
    kept = [0, 6, 12, 17, 25, 39, 41, 43, 45, 52]  # few points train quickly
    faces = [Face(face.image, face.landmarks[kept], face.box, face.subject) for face in photos]
    labels, groups = [str(face.image)[-6] for face in faces], [face.subject for face in faces]
    settings = [{"f_v": 0.95, "patch_size": 11, "search_radius": 3}, {"f_v": 0.99, "patch_size": 15}]
    search = GridSearchCV(
        make_pipeline(DAAMFitter(detector=None, n_jobs=2), *features, SVC(kernel="linear", C=1e4)),
        [{f"daamfitter__{name}": [value] for name, value in setting.items()} for setting in settings],
        cv=GroupShuffleSplit(1, test_size=0.3, random_state=0),
        error_score="raise",
    ).fit(faces, labels, groups=groups)
    assert search.best_score_ > 0.75
    joblib.dump(search.best_estimator_, tmp_path / "model.joblib")
    loaded = joblib.load(tmp_path / "model.joblib")
    assert_array_equal(loaded.decision_function(faces[:6]), search.decision_function(faces[:6]))
