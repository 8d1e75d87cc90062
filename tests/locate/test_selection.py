import numpy as np
import pytest

from skaam._locate.selection import Fit, distinct_fits

SQUARE = np.array([[-50.0, -50], [50, -50], [50, 50], [-50, 50]])


def fit_at(points, confidence=0.9):
    return Fit(None, points, points, lambda: confidence, evidence=5.0)


@pytest.mark.parametrize(
    ("other", "is_near"),
    [(SQUARE + 40, True), (SQUARE + 70, False), (-SQUARE + 20, True), (-SQUARE + 40, False)],
    ids=["moved a little", "moved far", "turned", "turned and moved"],
)
def test_fits_of_one_object_are_near(other, is_near):
    assert fit_at(SQUARE).is_near(fit_at(other)) == is_near


def test_each_object_of_a_crowd_keeps_its_most_confident_fit():
    places = 300.0 * np.argwhere(np.ones((10, 10)))
    fits = [fit_at(SQUARE + place + shift, share) for place in places for shift, share in ((0, 0.8), (9, 0.9))]
    assert [fit.confidence for fit in distinct_fits(fits)] == [0.9] * len(places)
