import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial import procrustes
from sklearn.decomposition import PCA

from skaam import AppearancePCA, GivenLandmarks, ProcrustesAligner, TextureNormalizer
from skaam._core.learning.appearance import decode
from skaam.datasets import make_faces


@pytest.fixture(scope="module")
def faces():
    return GivenLandmarks().transform(make_faces(3).data)


def test_parameters_match_three_scikit_learn_pcas(faces):
    shapes, textures = ProcrustesAligner().fit_transform(faces), TextureNormalizer().fit_transform(faces).astype(float)
    weight = np.sqrt(textures.var(axis=0).sum() / shapes.var(axis=0).sum())
    b_s, b_g = (PCA(0.9, svd_solver="full").fit_transform(rows) for rows in (shapes, textures))
    oracle = PCA(0.9, svd_solver="full")
    expected = oracle.fit_transform(np.c_[weight * b_s, b_g])
    model = AppearancePCA(f_v=0.9)
    np.testing.assert_allclose(np.abs(model.fit_transform(faces)), np.abs(expected), atol=1e-3)
    np.testing.assert_allclose(model.explained_variance_ratio_, oracle.explained_variance_ratio_, rtol=1e-3)
    assert (model.n_shape_components_, model.n_texture_components_) == (b_s.shape[1], b_g.shape[1])


def test_with_all_the_variance_a_training_face_is_reconstructed(faces):
    model, normalizer = AppearancePCA(f_v=1.0, resolution=128), TextureNormalizer(resolution=128)
    c, textures = model.fit_transform(faces), normalizer.fit_transform(faces)
    np.testing.assert_allclose(decode(model.appearance_model_, c)[1], textures, atol=1e-5)
    drawn = model.inverse_transform(c)
    for face, copy, texture, redrawn in zip(faces, drawn, textures, normalizer.transform(drawn), strict=True):
        assert procrustes(face.landmarks, copy.landmarks)[2] < 1e-9
        assert np.corrcoef(texture, redrawn)[0, 1] > 0.98


def test_memory_does_not_grow_with_the_square_of_the_pixels(faces):
    tracemalloc.start()
    model = AppearancePCA(resolution=256).fit(faces)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10 * len(faces) * model.mask_.sum() * 4


def test_a_shape_that_never_varies_leaves_the_texture(faces):
    still = [replace(face, landmarks=faces[0].landmarks) for face in faces]
    model = AppearancePCA(f_v=1.0)
    assert model.fit_transform(still).shape == (len(faces), len(faces) - 1)
    assert procrustes(model.inverse_transform(model.transform(still))[5].landmarks, faces[0].landmarks)[2] < 1e-9


def test_one_face_and_a_bad_fraction_are_refused(faces):
    with pytest.raises(ValueError, match="at least 2 faces"):
        AppearancePCA().fit(faces[:1])
    with pytest.raises(ValueError, match="f_v must be"):
        AppearancePCA(f_v=98).fit(faces)
