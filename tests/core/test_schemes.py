from dataclasses import replace

import numpy as np
import pytest

from skaam import Scheme
from skaam._core.geometry.schemes import known_scheme, scheme_of

KITE = np.array([[0.0, -2], [-1, -1], [1, -1], [0, 3]])


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"outlines": [0, 1, 2]}, "0 in outlines, where a list is expected"),
        ({"outlines": [[0, -1]]}, "point -1 in outlines"),
        ({"outlines": [[0, 4]]}, "uses point 4, but the shapes have the points 0 to 3"),
        ({"normalizer": ("snout", 1)}, "point 'snout' in normalizer"),
        ({"normalizer": (1, 1)}, "two different points"),
        ({"mirror_pairs": [(1, 2), (2, 3)]}, "2 more than once"),
        ({"mirror_pairs": [(0, 1)]}, "do not suit the shapes"),
        ({"point_names": [*"abc"]}, "has 3 points, but the shapes have 4"),
        ({"point_names": [*"abca"]}, "'a' more than once"),
        ({"parts": [[0, 1]]}, "at least two"),
    ],
)
def test_a_scheme_that_cannot_be_right_is_refused(fields, message):
    with pytest.raises(ValueError, match=message):
        scheme_of(KITE, Scheme(**fields))


def test_points_can_be_given_by_name():
    scheme = Scheme(point_names=["snout", "left", "right", "tail"], mirror_pairs=[("left", "right")])
    assert scheme_of(KITE, scheme).mirror_pairs == [[1, 2]]


def test_a_given_scheme_overrules_the_recognised_one(drawn):
    face = drawn[0][0].landmarks
    assert known_scheme(face) == scheme_of(face, "ibug68") == Scheme.named("ibug68")
    assert scheme_of(face, Scheme()).normalizer is None
    assert scheme_of(face, replace(Scheme.named("ibug68"), mirror_pairs=[])).mirror_pairs == []
    assert known_scheme(np.roll(face, 20, axis=0)) is None
