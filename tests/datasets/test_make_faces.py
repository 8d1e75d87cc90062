import numpy as np
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import GroupKFold, cross_val_score

from skaam.datasets import make_faces


@pytest.fixture(scope="module")
def faces():
    return make_faces(20, image_size=96)


def test_each_person_shows_each_expression_and_has_a_neutral(faces):
    assert len({(group, target) for group, target in zip(faces.groups, faces.target, strict=True)}) == 140
    assert len(faces.target_names) == 7
    for face, group in zip(faces.data, faces.groups, strict=True):
        assert face.subject == face.neutral.subject == group
        assert face.image.shape == (96, 96, 3)
        assert 0 < face.landmarks.min() < face.landmarks.max() < 95
        assert face.box[2] - face.box[0] == pytest.approx(face.box[3] - face.box[1])


def test_the_seed_alone_decides_each_person(faces):
    np.testing.assert_array_equal(make_faces(2, image_size=96).data[9].image, faces.data[9].image)
    assert (make_faces(1, image_size=96, random_state=1).data[0].image != faces.data[0].image).any()


def test_points_lie_on_the_drawn_features(faces):
    for face in faces.data:
        pupil, cheek = (face.landmarks[rows].mean(axis=0).round().astype(int) for rows in (range(36, 42), [2, 31, 41]))
        assert face.image[pupil[1], pupil[0]].mean() < face.image[cheek[1], cheek[0]].mean()


def test_points_are_in_the_order_of_real_annotations(faces, data):
    from scipy.spatial import procrustes

    files = sorted((data / "lfpw" / "trainset").glob("*.pts"))[:50]
    real = np.mean([np.loadtxt(file, comments=("v", "n", "{", "}")) for file in files], axis=0)
    real, drawn, _ = procrustes(real, np.mean([face.landmarks for face in faces.data], axis=0))
    assert np.linalg.norm(real - drawn, axis=1).max() < 0.15 * np.linalg.norm(real[36] - real[45])


def test_expressions_can_be_learned_from_shape_but_not_perfectly(faces):
    points = np.array([face.landmarks @ (1, 1j) for face in faces.data])
    upright = (points - points.mean(axis=1, keepdims=True)) / (points[:, [45]] - points[:, [36]])
    model = LinearDiscriminantAnalysis(solver="lsqr", shrinkage=0.05)
    scores = cross_val_score(model, upright.view(float), faces.target, groups=faces.groups, cv=GroupKFold(5))
    assert 0.7 < scores.mean() < 0.99


@pytest.mark.parametrize("bad", [{"n_subjects": 0}, {"image_size": 8}, {"image_size": 10**6}])
def test_impossible_sizes_are_refused(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        make_faces(**bad)
