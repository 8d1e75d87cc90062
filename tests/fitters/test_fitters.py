"""What every fitter promises."""

import copy
import pickle
from dataclasses import replace

import joblib
import numpy as np
import pytest
from helpers import FITTERS, run_python, with_few_points
from numpy.testing import assert_array_equal
from skimage.transform import SimilarityTransform, warp
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

import skaam
from benchmarks.cases import load_case
from skaam import Face, ProcrustesAligner, ShapePCA
from skaam._fitters.asm import search as asm_search
from skaam.metrics import landmark_error

every_fitter = pytest.mark.parametrize("name", FITTERS)


@every_fitter
def test_the_search_improves_on_its_start(name, trained, drawn):
    fitter, test = trained(name), drawn[1]
    start, found = (landmark_error(test, method(test)).mean() for method in (fitter.predict_start, fitter.predict))
    assert found < 0.7 * start
    assert fitter.score(test) == pytest.approx(-found)
    assert_array_equal([face.landmarks for face in fitter.transform(test)], fitter.predict(test))


def test_the_start_is_a_pose_only(trained, drawn):
    starts = trained("ASMFitter").predict_start(drawn[1])
    assert np.ptp(ProcrustesAligner().fit_transform(starts), axis=0).max() < 1e-9


@every_fitter
def test_test_annotations_are_never_read(name, trained, drawn):
    fitter, test = trained(name), drawn[1]
    for landmarks in (None, np.zeros((5, 2))):
        assert_array_equal(fitter.predict([replace(face, landmarks=landmarks) for face in test]), fitter.predict(test))


@every_fitter
def test_results_do_not_depend_on_jobs_order_or_batch(name, trained, drawn):
    fitter, test = trained(name), [*drawn[1], Face(drawn[1][0].image)]
    before, expected = joblib.hash(fitter), fitter.predict(test)
    assert_array_equal(copy.copy(fitter).set_params(n_jobs=2).predict(test[::-1])[::-1], expected)
    assert_array_equal([fitter.predict([face])[0] for face in test], expected)
    assert fitter.predict([]).shape == (0, 68, 2)
    assert joblib.hash(fitter) == before


@every_fitter
def test_refitting_on_any_number_of_jobs_gives_the_same_model_and_leaves_the_input(name, trained, drawn):
    train, test = with_few_points(drawn[0][:10]), drawn[1]
    before = joblib.hash(train)
    fresh = clone(trained(name))
    with pytest.raises(NotFittedError):
        fresh.predict(test)
    refitted = pickle.loads(pickle.dumps(trained(name))).set_params(n_jobs=2).fit(train)
    assert_array_equal(refitted.predict(test), fresh.fit(train).predict(test))
    assert joblib.hash(train) == before


def test_saved_pipelines_predict_the_same_in_a_new_process(trained, drawn, tmp_path):
    train, test = drawn
    pipes = []
    for fitter in map(trained, FITTERS):
        rest = make_pipeline(ProcrustesAligner(), ShapePCA(), SVC()).fit(fitter.transform(train[:14]), [*range(7)] * 2)
        pipes.append(make_pipeline(fitter, *rest))
    joblib.dump((pipes, test), tmp_path / "in.joblib")
    program = """
import joblib
loaded = [joblib.load("in.joblib", mmap_mode=mode) for mode in (None, "r")]
joblib.dump([[pipe.decision_function(X) for pipe in pipes] for pipes, X in loaded], "out.joblib")
"""
    run_python("-c", program, cwd=tmp_path)
    assert_array_equal(joblib.load(tmp_path / "out.joblib"), [[pipe.decision_function(test) for pipe in pipes]] * 2)


@every_fitter
@pytest.mark.parametrize(
    "change", [{"translation": (31, -9)}, {"scale": 2.7}, {"rotation": 0.2, "translation": (40, 0)}]
)
def test_points_move_with_the_photo(name, change, trained, drawn):
    fitter, move = trained(name), SimilarityTransform(**change)
    moved = []
    for face in drawn[1]:
        image = warp(face.image, move.inverse, output_shape=(int(220 * move.scale),) * 2, mode="edge")
        centre, half = move(np.reshape(face.box, (2, 2)).mean(axis=0))[0], move.scale * (face.box[2] - face.box[0]) / 2
        moved.append(Face(image, box=(*(centre - half), *(centre + half))))
    assert landmark_error([move(points) for points in fitter.predict(drawn[1])], fitter.predict(moved)).mean() < 0.02


@every_fitter
def test_confidence_tells_faces_from_flat_and_noisy_images(name, trained, drawn):
    noise = np.random.default_rng(0).integers(256, size=(160, 160), dtype=np.uint8)
    others = trained(name).transform([Face(image, box=(30, 30, 130, 130)) for image in (noise, 0 * noise)])
    assert all(np.isfinite(face.landmarks).all() and face.confidence < 0.5 for face in others)
    assert all(0.5 < face.confidence <= 1 for face in trained(name).transform(drawn[1]))


@every_fitter
def test_the_uncertainty_is_about_the_error_and_grows_where_a_point_is_hidden(name, trained, drawn):
    fitter, test = trained(name), drawn[1]
    clear = np.array([face.uncertainty for face in fitter.transform(test)])
    error = landmark_error(test, fitter.predict(test), normalizer="pixels").mean()
    assert 0.6 < clear.mean() / error < 1.7
    assert 0.4 < fitter.held_out_pixels_ / error < 2.5  # two people's error, beside a third's

    def without_mouth(face):
        image, (left, top), (right, bottom) = face.image.copy(), *np.percentile(face.landmarks[48:], [0, 100], axis=0)
        image[int(top) - 4 : int(bottom) + 5, int(left) - 4 : int(right) + 5] = 128
        return replace(face, image=image)

    growth = np.array([face.uncertainty for face in fitter.transform(map(without_mouth, test))]) / clear
    assert growth[:, 48:].mean() > 1.15 * growth[:, 17:48].mean()


def test_a_track_has_uncertainties_and_a_failed_fit_has_large_ones(trained, drawn):
    fitter, face = trained("ASMFitter"), drawn[1][0]
    still, failed = fitter.transform([face, replace(face, image=0 * face.image)])
    *_, tracked = fitter.track([face] * 3)
    assert tracked.uncertainty.mean() == pytest.approx(still.uncertainty.mean(), rel=0.2)
    assert failed.uncertainty.min() > 2 * np.median(still.uncertainty)


def test_the_rehearsal_holds_out_whole_subjects_and_the_model_then_learns_from_all(drawn):
    seen = []

    class Spy(skaam.ASMFitter):
        def train(self, training):
            seen.append([face.subject for face in training.faces])
            super().train(training)

    faces = with_few_points(drawn[0])
    Spy(detector=None).fit(faces)
    assert [len(subjects) for subjects in seen] == [28, 42]
    assert len(set(seen[0])) == 4
    assert Spy(detector=None).fit(faces[:3]).transform(faces[:1])[0].uncertainty is None


def test_a_cascade_adds_a_finer_level_only_where_the_images_have_the_detail(trained, data):
    train, test = load_case(data, "wings")
    fitter = skaam.CascadeFitter(detector=None).fit(train)
    assert fitter.resolution_ == fitter.levels_[-1]["size"] > trained("CascadeFitter").resolution_ == 160
    assert fitter.score(test) > -0.004


@every_fitter
def test_missing_points_are_not_learned_as_positions(name, drawn):
    train, test = map(with_few_points, drawn)
    hidden = np.random.default_rng(0).random((len(train), 9, 1)) < 0.25
    holed = [
        replace(face, landmarks=np.where(gaps, np.nan, face.landmarks))
        for face, gaps in zip(train, hidden, strict=True)
    ]
    assert getattr(skaam, name)().fit(holed).score(test) > -0.02


@pytest.mark.parametrize(
    ("name", "ceiling"), [("ASMFitter", 0.026), ("AAMFitter", 0.022), ("DAAMFitter", 0.023), ("CascadeFitter", 0.018)]
)
def test_real_faces_are_found_from_their_paths(name, ceiling, data):
    train, test = load_case(data, "imm")
    found = getattr(skaam, name)().fit(train).predict([face.image for face in test])
    assert landmark_error(test, found).mean() < ceiling


def test_wings_are_searched_in_the_whole_image(data):
    train, test = ([replace(face, box=None) for face in faces] for faces in load_case(data, "wings"))
    assert skaam.CascadeFitter().fit(train).score(test) > -0.006


def test_a_cascade_fits_its_few_training_faces_almost_exactly(drawn):
    faces = drawn[0][::9]
    assert skaam.CascadeFitter().fit(faces).score(faces) > -0.01


@pytest.mark.parametrize("change", [{"f_v": 0.8}, {"profile_length": 2}, {"search_length": 6}, {"update": "best"}])
def test_each_asm_parameter_takes_effect(change, trained, drawn):
    default, changed = trained("ASMFitter"), skaam.ASMFitter(**change).fit(drawn[0])
    assert landmark_error(default.predict(drawn[1]), changed.predict(drawn[1])).mean() > 0.001
    assert -changed.score(drawn[1]) < landmark_error(drawn[1], changed.predict_start(drawn[1])).mean()


def test_the_asm_stops_at_convergence(drawn, monkeypatch):
    class Patient(skaam.ASMFitter):
        settings = replace(skaam.ASMFitter.settings, levels=((24.0, 50), (54.0, 50), (108.0, 50)))

    def counting(*arguments):
        points, n_iterations = converge(*arguments)
        iterations.append(n_iterations)
        return points, n_iterations

    train, test = map(with_few_points, drawn)
    fitter, converge, iterations = Patient(detector=None).fit(train), asm_search._converge, []
    monkeypatch.setattr(asm_search, "_converge", counting)
    assert fitter.score(test) > -0.02
    assert 1 < np.median(iterations) < 8  # a rare search circles until its limit of 50


@every_fitter
def test_a_trained_fitter_reads_no_settings(name, trained, drawn, monkeypatch):
    fitter, test = trained(name), drawn[1][:2]
    expected = fitter.predict(test)
    for record in ("settings", "start_settings", "confidence_settings", "uncertainty_settings"):
        monkeypatch.setattr(type(fitter), record, None)
    assert_array_equal([face.landmarks for face in fitter.transform(test)], expected)
    assert all(face.confidence > 0.5 for face in fitter.track([test[0]] * 3))


def test_with_memory_a_grid_over_later_steps_trains_the_fitter_once_a_fold(drawn, tmp_path, monkeypatch):
    fits, train = [], skaam.ASMFitter.train
    monkeypatch.setattr(skaam.ASMFitter, "train", lambda *arguments: fits.append(train(*arguments)))
    pipe = make_pipeline(skaam.ASMFitter(), ProcrustesAligner(), ShapePCA(), SVC(), memory=str(tmp_path))
    search = GridSearchCV(
        pipe, {"shapepca__f_v": [0.9, 0.98], "svc__C": [1, 10]}, cv=2, refit=False, error_score="raise"
    )
    search.fit(with_few_points(drawn[0][:14]), [*range(7)] * 2)
    assert len(fits) == 2 * 2  # each fit has a rehearsal
