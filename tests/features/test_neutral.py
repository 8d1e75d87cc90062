from dataclasses import replace

import numpy as np
import pytest
from sklearn.exceptions import NotFittedError

from skaam import Face, GivenLandmarks, NeutralDifference, ProcrustesAligner, TextureDescriptor
from skaam.datasets import make_faces


@pytest.fixture(scope="module")
def faces():
    return GivenLandmarks().transform(make_faces(2).data)


@pytest.mark.parametrize("inner", [ProcrustesAligner(), TextureDescriptor()])
def test_it_subtracts_each_faces_own_neutral(faces, inner):
    step = NeutralDifference(inner).fit(faces)
    expected = step.transformer_.transform(faces) - step.transformer_.transform([face.neutral for face in faces])
    np.testing.assert_array_equal(step.transform(faces), expected)
    assert len(step.get_feature_names_out()) == expected.shape[1]
    assert not hasattr(inner, "mean_shape_")


def test_a_face_may_come_twice_or_be_anothers_neutral(faces):
    step, other = NeutralDifference(ProcrustesAligner()).fit(faces), replace(faces[1], neutral=faces[0])
    rows = step.transform([faces[0], other, faces[0]])
    np.testing.assert_array_equal(rows, [step.transform([face])[0] for face in (faces[0], other, faces[0])])


def test_a_face_without_a_usable_neutral_is_named(faces):
    step = NeutralDifference(ProcrustesAligner())
    with pytest.raises(NotFittedError):
        step.transform(faces)
    with pytest.raises(ValueError, match=r"a\.png: it has no neutral face"):
        step.fit([*faces, replace(faces[0], image="a.png", neutral=None)])
    unmarked = GivenLandmarks().transform([Face("a.png", faces[0].landmarks, neutral=Face("b.png"))])
    with pytest.raises(ValueError, match=r"a\.png: its neutral face b\.png has no points, as it has no landmarks"):
        step.fit(faces).transform(unmarked)
