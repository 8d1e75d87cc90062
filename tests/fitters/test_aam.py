from copy import copy
from dataclasses import replace

import joblib
import matplotlib.pyplot as plt
import numpy as np
import pytest
from scipy.spatial import procrustes
from sklearn.decomposition import PCA
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline, make_union
from sklearn.svm import SVC

from skaam import AAMFitter, AppearancePCA, Face, GivenLandmarks, ProcrustesAligner, ShapePCA, TextureNormalizer
from skaam._core.geometry.pdm import decompose
from skaam._core.geometry.procrustes import apply_pose, find_pose
from skaam._core.image.sampling import build_pyramid
from skaam._core.image.warp import map_pixels
from skaam._core.search.descent import MODE_UNIT, N_POSE, descend, step_motions, take_step
from skaam._core.search.template import observe, pack, place_vertices, warp_derivatives
from skaam._images import load_grey
from skaam.datasets import load_imm, make_faces
from skaam.metrics import landmark_error
from skaam.plot import _appearance as plot


@pytest.fixture(scope="module")
def people():
    return make_faces(6, image_size=128)


@pytest.fixture(scope="module")
def fitters(people):
    return {kind: AAMFitter(features=kind, detector=None).fit(people.data[7:]) for kind in ("gradient", "intensity")}


@pytest.fixture(params=["gradient", "intensity"])
def fitter(request, fitters):
    return fitters[request.param]


def whole_pyramid(image):
    return build_pyramid(load_grey(image), 0j, 1e4, 0.0)


def stepped(fitter, points, step):
    return take_step(fitter.shape_model_["mean"], fitter.shape_model_["modes"], points, step)


def test_the_search_halves_the_error_of_its_start_in_a_new_person(fitter, people):
    faces = people.data[:7]
    found, start = (landmark_error(faces, shapes(faces)).mean() for shapes in (fitter.predict, fitter.predict_start))
    assert found < start / 2


def test_a_face_drawn_by_the_model_is_recovered_from_a_displaced_start(fitter, people):
    reach = 1.0 if fitter.features == "gradient" else 0.5  # grey levels have a narrower basin
    left = []
    for face, fit in zip(people.data[7:21], fitter.explain(people.data[7:21]), strict=True):
        drawn = np.where(fit.reconstruction > 0, fit.reconstruction, load_grey(face.image)[0, 0])
        scale, centre = find_pose(fitter.mean_shape_, fit.landmarks)
        start = apply_pose(
            fitter.mean_shape_, scale * (1 + reach * (0.06 + 0.06j)), centre + scale * reach * (0.04 - 0.03j)
        )
        found = fitter.search(whole_pyramid(drawn), start)
        left.append(landmark_error(fit.landmarks, found) / landmark_error(fit.landmarks, start))
    # Whatever the seed, grey levels lose about one face in five to a local minimum.
    assert np.mean(np.array(left) < 1 / 3) >= (0.9 if fitter.features == "gradient" else 0.6)


def test_the_derivative_of_the_warp_matches_finite_differences(fitter):
    template, mean = fitter.levels_[0]["template"], fitter.shape_model_["mean"].reshape(-1, 2)
    packed, derivatives = pack(template), warp_derivatives(template, step_motions(fitter.shape_model_))
    for derivative, step in zip(derivatives, 1e-5 * np.eye(len(derivatives)), strict=True):
        ahead, behind = (
            map_pixels(place_vertices(packed, stepped(fitter, mean, s)), *packed[:3]) for s in (step, -step)
        )
        np.testing.assert_allclose(derivative, (ahead - behind) / 2e-5, atol=1e-7)


def test_the_border_follows_a_pose_exactly(fitter):
    template = fitter.levels_[-1]["template"]
    vertices = place_vertices(pack(template), apply_pose(fitter.mean_shape_, 30 + 40j, 5 - 7j))
    assert procrustes(template["mesh"]["vertices"], vertices)[2] < 1e-20


def test_the_cost_is_the_least_over_the_appearance_parameters(fitter, people):
    level, model, face = fitter.levels_[0], fitter.shape_model_, people.data[0]
    pyramid = whole_pyramid(face.image)
    path, costs, appearance = descend(level, model, pyramid, face.landmarks)
    b = decompose(model["mean"], model["modes"], path[-1])[2]
    residual = observe(pyramid, pack(level["template"]), path[-1]) - level["mean"]
    residual = residual - b[: len(level["coupling"])] @ level["coupling"]
    modes, variances = level["modes"] * MODE_UNIT, level["noise"] * level["shares"] / (1 - level["shares"])
    system = np.r_[modes.T / np.sqrt(level["noise"]), np.diag(variances**-0.5)]
    best, (least,), *_ = np.linalg.lstsq(system, np.r_[residual / np.sqrt(level["noise"]), 0 * variances])
    np.testing.assert_allclose(appearance, best, atol=1e-3 * np.abs(best).max())
    assert costs[-1] == pytest.approx(least + level["stiffness"] @ b**2, rel=5e-3)


def test_the_learned_directions_measure_a_known_displacement(fitter, people):
    level = fitter.levels_[1]
    for parameter, step in enumerate(0.01 * np.eye(len(level["directions"]))[:N_POSE]):
        changes = [
            sign
            * observe(whole_pyramid(face.image), pack(level["template"]), stepped(fitter, face.landmarks, sign * step))
            for face in people.data[7:14]
            for sign in (1, -1)
        ]
        measured = level["inverse_hessian"] @ level["directions"] @ np.mean(changes, axis=0)
        assert measured[parameter] == pytest.approx(0.01, rel=0.5)


def test_explain_tells_the_search_that_predict_makes(fitter, people):
    face, model = people.data[3], fitter.shape_model_
    (fit,) = fitter.explain([face])
    np.testing.assert_array_equal(fit.landmarks, fitter.predict([face])[0])
    np.testing.assert_array_equal(fit.path[-1], fit.landmarks)
    assert procrustes((model["mean"] + fit.shape_parameters @ model["modes"]).reshape(-1, 2), fit.landmarks)[2] < 1e-12
    assert len(fit.appearance_parameters) == len(fitter.levels_[-1]["modes"])
    same_level = np.diff(fit.levels) == 0
    assert same_level.sum() >= 3 and (np.diff(fit.costs)[same_level] < 0).all()
    drawn = fit.reconstruction > 0
    assert np.corrcoef(fit.reconstruction[drawn], load_grey(face.image)[drawn])[0, 1] > 0.75


def test_explain_copes_with_flat_and_unreadable_images(fitters):
    lenient = copy(fitters["gradient"])
    flat, absent = lenient.set_params(on_failure="nan").explain([np.full((60, 80), 90, np.uint8), "absent.png"])
    assert set(flat.reconstruction.flat) == {0, 90} and np.isfinite(flat.costs).all()
    assert absent is None


def test_no_appearance_is_learned_at_missing_points(people):
    """The mouth is scribbled over where it is not annotated, and that must not enter the model."""
    mouth, faces = np.arange(48, 68), people.data[7:]
    scribbled, holed = [], []
    for index, face in enumerate(faces):
        image, points = face.image.copy(), face.landmarks.copy()
        if index % 2:
            (left, top), (right, bottom) = points[mouth].min(axis=0).astype(int), points[mouth].max(axis=0).astype(int)
            image[top : bottom + 1, left : right + 1] = 255 * (np.arange(left, right + 1) // 2 % 2)[:, None]
            points[mouth] = np.nan
        scribbled.append(replace(face, image=image, landmarks=points))
        holed.append(replace(face, landmarks=points))
    first, second = (AAMFitter(detector=None).fit(training).levels_[-1] for training in (scribbled, holed))
    at_mouth = np.isin(first["template"]["sites"], mouth)
    assert np.abs(first["mean"] - second["mean"]).reshape(len(at_mouth), -1)[at_mouth].max() < 0.02


@pytest.mark.parametrize("features", ["gradient", "intensity"])
def test_three_points_on_a_line_are_enough(features, people):
    def on_a_line(face):
        left, right = face.landmarks[[36, 45]]
        return Face(face.image, [left, (left + right) / 2, right], face.box)

    faces = [on_a_line(face) for face in people.data]
    fitter = AAMFitter(features=features, detector=None).fit(faces[7:])
    assert np.median(landmark_error(faces[:7], fitter.predict(faces[:7]))) < 0.05


@pytest.mark.parametrize("parameters", [{"f_v": 0}, {"features": "sift"}])
def test_bad_parameters_are_named(parameters, people):
    with pytest.raises(ValueError, match=f"{next(iter(parameters))} must be"):
        AAMFitter(**parameters).fit(people.data)


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return str(tmp_path_factory.mktemp("cache"))


@pytest.mark.parametrize(
    ("steps", "parameter"),
    [
        ([ProcrustesAligner(), ShapePCA()], "shapepca__f_v"),
        ([TextureNormalizer(), PCA(10)], "aamfitter__f_v"),
        ([AppearancePCA()], "appearancepca__f_v"),
        (
            [make_union(make_pipeline(ProcrustesAligner(), ShapePCA()), make_pipeline(TextureNormalizer(), PCA(10)))],
            "featureunion__pipeline-1__shapepca__f_v",
        ),
    ],
)
def test_pipelines_are_tuned_over_f_v_and_survive_saving(steps, parameter, people, cache, tmp_path):
    labels = np.isin(people.target, [3, 4, 6])  # an open mouth
    pipe = make_pipeline(AAMFitter(features="intensity", detector=None), *steps, SVC(C=10), memory=cache)
    split = [(np.arange(7, len(labels)), np.arange(7))]
    search = GridSearchCV(pipe, {parameter: [0.9, 0.998]}, cv=split, error_score="raise").fit(people.data, labels)
    assert search.best_score_ > 0.7
    joblib.dump(search.best_estimator_, tmp_path / "model.joblib")
    photos = [Face(face.image, box=face.box) for face in people.data[:7]]
    loaded = joblib.load(tmp_path / "model.joblib")
    np.testing.assert_allclose(loaded.decision_function(photos), search.decision_function(photos))


def test_plots_draw_the_models_pictures_on_the_given_axes(fitters, people):
    faces, fitter = GivenLandmarks().transform(people.data), fitters["gradient"]
    model = AppearancePCA().fit(faces)
    for draw, arguments, n_pictures in [
        (plot.mean_face, [model], 1),
        (plot.mesh, [model], 1),
        (plot.mesh, [model, faces[0]], 1),
        (plot.texture_modes, [model, 2], 6),
        (plot.appearance_modes, [model], 9),
        (plot.search, [fitter, people.data[0]], len(fitter.levels_) + 1),
        (plot.reconstruction, [fitter, people.data[0]], 2),
    ]:
        ax = plt.Figure().subplots()
        assert draw(*arguments, ax=ax) is ax
        assert len(ax.images) == n_pictures and ax.yaxis_inverted()
        assert all(image.get_array().std() > 10 for image in ax.images)


def test_on_imm_the_search_meets_the_accuracy_that_its_start_misses(data):
    faces = load_imm(data / "imm").data[:120]
    faces = [replace(face, box=(*face.landmarks.min(axis=0), *face.landmarks.max(axis=0))) for face in faces]
    fitter, test = AAMFitter(detector=None).fit(faces[:96]), faces[96:]
    found, start = (landmark_error(test, shapes(test)).mean() for shapes in (fitter.predict, fitter.predict_start))
    assert found < 0.022 < start
