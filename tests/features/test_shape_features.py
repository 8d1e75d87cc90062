import numpy as np
import pytest
from helpers import random_shapes, random_similarity
from numpy.testing import assert_allclose
from scipy.spatial import procrustes
from scipy.spatial.distance import pdist, squareform
from skimage.transform import SimilarityTransform, estimate_transform
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from skaam import Face, FittedFace, GivenLandmarks, ProcrustesAligner, ShapePCA
from skaam._core.geometry.pdm import fit_shape_model, match_model, reference_shape
from skaam._core.geometry.procrustes import apply_pose, find_pose, weighted_pose

SHAPES = random_shapes()
LECTURE_POINTS = np.array(
    [[2.5, 0.5, 2.2, 1.9, 3.1, 2.3, 2.0, 1.0, 1.5, 1.1], [2.4, 0.7, 2.9, 2.2, 3.0, 2.7, 1.6, 1.1, 1.6, 0.9]]
).T


@pytest.mark.parametrize("mirror", [1, -1])
def test_a_pose_is_scikit_images_similarity_which_never_reflects(mirror):
    source, target = SHAPES[0], SHAPES[1] * [mirror, 1]
    expected = estimate_transform("similarity", source, target)(source)
    assert_allclose(apply_pose(source, *find_pose(source, target)), expected, atol=1e-9)


def test_a_whole_number_weight_counts_a_point_that_often():
    counts = np.arange(9) % 3
    expected = estimate_transform("similarity", *(np.repeat(shape, counts, axis=0) for shape in SHAPES[:2]))
    pose = weighted_pose(SHAPES[0], SHAPES[1], counts.astype(float), False)
    assert_allclose(apply_pose(SHAPES[0], *pose), expected(SHAPES[0]), atol=1e-9)


def test_aligned_shapes_are_scipys():
    aligner = ProcrustesAligner(tangent=False).fit(SHAPES)
    expected = [procrustes(aligner.mean_shape_, shape)[1].ravel() for shape in SHAPES]
    assert_allclose(aligner.transform(SHAPES), expected, atol=1e-9)


def test_the_mean_is_the_leading_eigenvector_of_the_complex_shapes():
    points = SHAPES[..., 0] + 1j * SHAPES[..., 1]
    points -= points.mean(axis=1, keepdims=True)
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    expected = np.linalg.eigh(points.T @ points.conj())[1][:, -1]
    mean = ProcrustesAligner().fit(SHAPES).mean_shape_
    assert abs(np.vdot(expected, mean[:, 0] + 1j * mean[:, 1])) == pytest.approx(1, abs=1e-12)


@pytest.mark.parametrize("weights", [None, "variance", np.arange(1, 10)])
@pytest.mark.parametrize("scaling", ["least_squares", "symmetric"])
@pytest.mark.parametrize("tangent", [True, False])
def test_alignment_removes_any_pose(weights, scaling, tangent):
    aligner = ProcrustesAligner(weights, scaling=scaling, tangent=tangent).fit(SHAPES)
    rng = np.random.default_rng(1)
    moved = [random_similarity(rng)(shape) for shape in SHAPES]
    assert_allclose(aligner.transform(moved), aligner.transform(SHAPES), atol=1e-9)


def test_tangent_shapes_lie_on_the_plane_and_symmetric_ones_on_the_sphere():
    aligner = ProcrustesAligner().fit(SHAPES)
    assert_allclose(aligner.transform(SHAPES) @ aligner.mean_shape_.ravel(), 1)
    symmetric = ProcrustesAligner(scaling="symmetric", tangent=False).fit_transform(SHAPES)
    assert_allclose(np.linalg.norm(symmetric, axis=1), 1)


def test_variance_weights_follow_their_formula():
    distances = [squareform(pdist(shape)) / np.linalg.norm(shape - shape.mean(axis=0)) for shape in SHAPES]
    expected = 1 / np.var(distances, axis=0).sum(axis=1)
    assert_allclose(ProcrustesAligner("variance").fit(SHAPES).weights_, expected / expected.mean())


def test_the_order_of_the_shapes_does_not_turn_the_mean():
    assert_allclose(*(ProcrustesAligner().fit(shapes).mean_shape_ for shapes in (SHAPES, SHAPES[::-1])), atol=1e-8)


def test_faces_stacks_and_flat_rows_are_the_same_input():
    expected = ProcrustesAligner().fit_transform(SHAPES)
    faces = [FittedFace(None, shape, 1.0) for shape in SHAPES]
    for X in (faces, np.array(faces), SHAPES.reshape(30, -1), SHAPES.tolist(), np.asfortranarray(SHAPES)):
        assert_allclose(ProcrustesAligner().fit_transform(X), expected, atol=1e-12)


def test_missing_points_are_inferred_and_not_learned():
    holed = SHAPES.copy()
    holed[::3, 4] = np.nan
    whole, aligner = ProcrustesAligner().fit(SHAPES), ProcrustesAligner().fit(holed)
    assert procrustes(whole.mean_shape_, aligner.mean_shape_)[2] < 1e-4
    for expected, found in zip(whole.transform(SHAPES), aligner.transform(holed), strict=True):
        assert procrustes(expected.reshape(-1, 2), found.reshape(-1, 2))[2] < 0.01


def test_the_lectures_worked_example():
    pca = ShapePCA(f_v=1.0).fit(LECTURE_POINTS)
    assert_allclose(pca.explained_variance_, [1.2840, 0.0491], atol=1e-4)
    assert_allclose(np.abs(pca.components_[0]), [0.6779, 0.7352], atol=1e-4)
    assert [ShapePCA(f_v).fit(LECTURE_POINTS).n_components_ for f_v in (0.96, 0.97)] == [1, 2]


@pytest.mark.parametrize("n_shapes", [8, 30])
@pytest.mark.parametrize("whiten", [False, True])
def test_shape_pca_is_scikit_learns(n_shapes, whiten):
    aligned = ProcrustesAligner().fit_transform(SHAPES[:n_shapes])
    ours, theirs = ShapePCA(0.9, whiten=whiten, limit=None).fit(aligned), PCA(0.9, whiten=whiten).fit(aligned)
    assert_allclose(ours.transform(aligned), theirs.transform(aligned), atol=1e-9)
    assert_allclose(ours.explained_variance_ratio_, theirs.explained_variance_ratio_)


def test_all_the_variance_gives_the_shapes_back_with_no_mode_for_pose():
    aligned = ProcrustesAligner().fit_transform(SHAPES)
    pca = ShapePCA(1.0, whiten=True, limit=None).fit(aligned)
    assert pca.n_components_ == 2 * 9 - 4
    assert_allclose(pca.inverse_transform(pca.transform(aligned)), aligned, atol=1e-9)


def test_parameters_stay_within_three_deviations_in_both_directions():
    pca = ShapePCA(1.0, whiten=True).fit(LECTURE_POINTS)
    assert_allclose(np.abs(pca.transform([[100, -50]])), 3)
    assert_allclose(pca.inverse_transform([[10, -10]]), pca.inverse_transform([[3, -3]]))


def test_matching_recovers_a_shape_of_the_model_and_ignores_points_without_weight():
    reference = reference_shape(SHAPES)
    model = fit_shape_model(SHAPES, reference, 0.6)
    pose = SimilarityTransform(scale=80, rotation=0.4, translation=(5, 9))
    wanted = pose((model["mean"] + np.sqrt(model["variances"]) @ model["modes"]).reshape(-1, 2))
    targets, precisions = wanted.copy(), np.tile([2.0, 0.5, 1.0], (9, 1))
    targets[3], precisions[3] = 1000, 0
    points = pose(1.1 * reference) + 4
    for _ in range(6):
        points = match_model(model["mean"], model["modes"], model["variances"], points, targets, precisions, 0.0)
    assert_allclose(points, wanted, atol=1e-6)


def test_shape_pca_passes_the_estimator_checks():
    results = check_estimator(ShapePCA(), on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 30


class PaddedAligner(ProcrustesAligner):
    """The checks make tables of 1 to 5 columns. Three fixed points turn each row into a shape."""

    def _as_shapes(self, flat):
        return super()._as_shapes(np.hstack([np.tile([0.0, 0, 9, 0, 0, 9], (len(flat), 1)), flat, flat]))


def test_the_aligner_passes_the_estimator_checks_once_their_rows_are_shapes():
    results = check_estimator(PaddedAligner(), on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 30


def test_pandas_output_names_the_columns():
    pipe = make_pipeline(GivenLandmarks(), ProcrustesAligner(), ShapePCA(0.5)).set_output(transform="pandas")
    table = pipe.fit_transform([Face(None, shape) for shape in SHAPES])
    assert list(table.columns) == list(pipe.get_feature_names_out()) == [f"shapepca{i}" for i in range(table.shape[1])]


@pytest.mark.parametrize(
    ("X", "error", "message"),
    [
        ([Face(None, SHAPES[0])], TypeError, "Put a fitter first"),
        (["photo.jpg"], TypeError, "Put a fitter first"),
        ([SHAPES[0], SHAPES[1], SHAPES[2][:8]], ValueError, "Face 2 has 8 points"),
        (np.array([SHAPES[0], np.ones((9, 2))]), ValueError, "Shape 1 has no extent"),
        (np.ones((4, 9, 3)), ValueError, "2-D"),
        (np.ones((4, 7)), ValueError, "7 feature"),
        ([FittedFace("a.jpg", np.full((9, 2), np.nan), 0.0)], ValueError, "a.jpg has no points"),
        (np.where(np.arange(9)[:, None] == 2, np.nan, SHAPES), ValueError, "Point 2 is missing in every shape"),
    ],
)
def test_bad_shapes_are_named(X, error, message):
    with pytest.raises(error, match=message):
        ProcrustesAligner().fit(X)


@pytest.mark.parametrize(
    "step", [ShapePCA(0), ShapePCA(5), ShapePCA(limit=-1), ProcrustesAligner([1, 2]), ProcrustesAligner(scaling="none")]
)
def test_bad_parameters_are_refused(step):
    with pytest.raises(ValueError, match="must be"):
        step.fit(SHAPES)


@pytest.mark.parametrize("rows", [[0], [7], [1, 4, 9], list(range(1, 30, 2))])
def test_mirrored_specimens_are_named_or_turned_over(rows):
    shapes = SHAPES.copy()
    shapes[rows, :, 1] *= -1
    specimens = [FittedFace(None, shape, 1.0, name=f"wing{row}") for row, shape in enumerate(shapes)]
    with pytest.raises(ValueError, match="^" + ", ".join(f"wing{row}" for row in rows) + ": mirrored"):
        ProcrustesAligner().fit(specimens)
    with pytest.raises(ValueError, match=f"^Shape {rows[0]}"):
        ProcrustesAligner().fit(SHAPES).transform(shapes)
    reflected, clean, kept = (
        ShapePCA().fit(ProcrustesAligner(mirrored=choice).fit_transform(X)).explained_variance_[0]
        for choice, X in (("reflect", shapes), ("raise", SHAPES), ("keep", shapes))
    )
    assert reflected == pytest.approx(clean) and kept > 2 * clean


@pytest.mark.parametrize("mean_bend", [0, 0.2])
def test_a_line_that_bends_both_ways_is_not_called_mirrored(mean_bend):
    x, bends = np.linspace(-1, 1, 7), np.random.default_rng(0).normal(mean_bend, 0.3, 200)
    lines = np.array([np.c_[x, bend * x**2] for bend in bends])
    assert_allclose(ProcrustesAligner().fit_transform(lines), ProcrustesAligner(mirrored="keep").fit_transform(lines))


def test_aligned_records_keep_their_names():
    found = [FittedFace("set/a.png", SHAPES[0], 1.0, scale=2), FittedFace("b.png", SHAPES[1], 1.0, name="P_7")]
    aligner = ProcrustesAligner().fit(found)
    records = aligner.align(found)
    assert [(face.name, face.image, face.scale) for face in records] == [("a.png", None, None), ("P_7", None, None)]
    assert_allclose([face.landmarks.ravel() for face in records], aligner.transform(found))
