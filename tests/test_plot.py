import numpy as np
import pytest
from matplotlib import pyplot as plt
from numpy.testing import assert_allclose, assert_array_equal

from skaam import ProcrustesAligner, ShapePCA, plot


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
