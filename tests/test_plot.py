from dataclasses import replace

import numpy as np
import pytest
from matplotlib import pyplot as plt
from numpy.testing import assert_allclose, assert_array_equal

from skaam import Face, FittedFace, GivenLandmarks, ProcrustesAligner, Scheme, ShapePCA, make_expression_pipeline, plot


@pytest.fixture
def ax():
    yield plt.subplots()[1]
    plt.close("all")


def dots(ax):
    return [line.get_xydata() for line in ax.lines if line.get_marker() == "o"]


def test_points_lie_on_their_photo(drawn, ax):
    face = drawn[1][0]
    assert plot.landmarks(face, ax=ax) is ax
    assert_array_equal(dots(ax), [face.landmarks])
    assert ax.images[0].get_extent() == [-0.5, 159.5, 159.5, -0.5] and ax.yaxis_inverted()


def test_shapes_show_all_points_and_their_average(drawn, ax):
    points = np.array([face.landmarks for face in drawn[1]])
    everything, average = dots(plot.shapes(drawn[1], ax=ax))
    assert_allclose(everything, points.reshape(-1, 2))
    assert_allclose(average, points.mean(axis=0))


def test_modes_are_drawn_three_deviations_from_the_mean(drawn, ax):
    pca = ShapePCA(whiten=True).fit(ProcrustesAligner().fit_transform([face.landmarks for face in drawn[0]]))
    shown = np.array(dots(plot.shape_modes(pca, 2, ax=ax)))
    b = pca.transform(shown - shown.mean(axis=1, keepdims=True))[:, :2]
    assert_allclose(b, [[-3, 0], [0, 0], [3, 0], [0, -3], [0, 0], [0, 3]], atol=1e-6)


def test_an_error_curve_counts_the_faces_that_failed(ax):
    plot.error_curves({"_$a$": [0.04, 0.02, 0.5, np.inf]}, ax=ax)
    assert_allclose(ax.lines[0].get_xydata(), [[0, 0], [0.02, 0.25], [0.04, 0.5], [0.08, 0.5]])
    assert ax.get_legend().get_texts()[0].get_text() == "_$a$"


KITE = np.array([[0.0, 0], [4, -2], [10, 0], [4, 2], [5, 0]])


def test_points_are_numbered_circled_and_joined_as_their_scheme_says(ax):
    points = np.r_[KITE[:4], [[np.nan, np.nan]]]
    face = FittedFace(None, points, 1.0, uncertainty=[1, 2, 3, 4, 5], scheme=Scheme([[0, 2]]))
    plot.landmarks(face, numbers=True, ax=ax)
    assert [(text.get_text(), *text.xy) for text in ax.texts] == [(str(n), *KITE[n]) for n in range(4)]
    assert [(*circle.center, circle.radius) for circle in ax.patches] == [(*KITE[n], n + 1) for n in range(4)]
    assert_array_equal(ax.lines[0].get_xydata()[:2], KITE[[0, 2]])


def test_a_stretch_gives_a_grid_of_equal_rectangles_whatever_the_pose(ax):
    plot.deformation_grid(KITE, (KITE * [1, 1.5]) @ [[0, 3], [-3, 0]] + 7, n_cells=6, ax=ax)
    lines = ax.collections[0].get_segments()
    rows = [line[0, 1] for line in lines if np.ptp(line[:, 1]) < 1e-9]
    columns = [line[0, 0] for line in lines if np.ptp(line[:, 0]) < 1e-9]
    assert len(columns) == 7 and len(rows) + len(columns) == len(lines)
    assert_allclose(np.diff(rows), 1.5 * np.diff(columns)[0])


def test_a_wireframe_aligns_magnifies_and_joins(ax):
    other = KITE.copy()
    other[4] += 0.5
    plain = dots(plot.wireframe([KITE, 3 * other + 9], links=[[0, 1]], labels=["_a", "$b$"], ax=ax))
    assert np.abs(plain[1] - other).max() < 0.2
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["_a", "$b$"]
    larger = plot.wireframe([KITE.ravel(), Face(None, other)], magnification=3)
    assert_allclose(dots(larger)[1] - KITE, 3 * (plain[1] - KITE), atol=1e-9)
    assert len(larger.lines[0].get_xydata()) == 4 * 3  # four links join five points, each with a gap after it


@pytest.mark.parametrize("features", ["gradient", "shape", "texture", "haar+appearance"])
def test_a_classifier_relies_on_where_its_classes_differ(drawn, features, ax):
    rng, face, faces = np.random.default_rng(0), drawn[1][0], []
    x, y = face.landmarks[48].astype(int)
    for marked in (0, 1) * 8:
        image, points = face.image.copy(), face.landmarks + rng.normal(0, 0.05, (68, 2))
        if features == "shape":
            points[48] += 3 * marked
        elif marked:
            image[y - 2 : y + 3, x - 2 : x + 3] = 255
        faces.append(replace(face, image=image, landmarks=points, neutral=None))
    pipeline = make_expression_pipeline(GivenLandmarks(), features=features).fit(faces, ["plain", "marked"] * 8)
    marks = plot.reliance(pipeline, faces, ax=ax).collections[0]
    assert marks.get_array().sum() == pytest.approx(1)
    most = np.linalg.norm(dots(ax)[0] - marks.get_offsets()[-1], axis=1).argmin()
    assert np.linalg.norm(face.landmarks[most] - face.landmarks[48]) < 0.1 * np.ptp(face.landmarks)
