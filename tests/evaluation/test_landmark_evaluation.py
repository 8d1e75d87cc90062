from dataclasses import replace

import numpy as np
import pytest
from helpers import with_few_points
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.utils import Bunch

from skaam import ASMFitter, evaluate, load_pretrained
from skaam.metrics import landmark_error


@pytest.fixture(scope="module")
def objects(faces):
    return with_few_points(faces.data[:21])


@pytest.fixture(scope="module")
def fitter(objects):
    return ASMFitter().fit(objects[:14])


def test_a_fitter_is_measured_on_objects_that_it_never_saw(objects, fitter):
    result = evaluate(ASMFitter(), Bunch(data=objects[:14]), test=Bunch(data=objects[14:]))
    found = fitter.predict(objects[14:])
    distances = np.linalg.norm(found - [face.landmarks for face in objects[14:]], axis=2)
    np.testing.assert_allclose(result.predictions, found)
    np.testing.assert_allclose(result.errors, distances)
    np.testing.assert_allclose(result.point_errors, distances.mean(axis=0))
    assert result.mean_error == pytest.approx(landmark_error(objects[14:], found, normalizer="pixels").mean())
    assert result.share_within(np.median(distances)) == 32 / 63
    assert result.worst[0] == (f"Face {distances.mean(axis=1).argmax()}", pytest.approx(distances.mean(axis=1).max()))
    assert 0.1 < result.variance_kept < 2


def test_errors_follow_the_scale_and_a_lost_object_is_beyond_any_tolerance(objects, fitter, tmp_path):
    pixels = evaluate(FrozenEstimator(fitter), Bunch(data=objects[14:]))
    scaled = [replace(face, scale=0.2) for face in objects[14:]]
    scaled[0] = replace(scaled[0], image=tmp_path / "gone.png")
    scaled[1] = replace(scaled[1], landmarks=None)
    scaled[2].landmarks[0] = np.nan
    result = evaluate(FrozenEstimator(fitter), Bunch(data=scaled))
    np.testing.assert_allclose(result.errors[3:], 0.2 * pixels.errors[3:])
    assert np.isinf(result.errors[0]).all()
    assert np.isnan([*result.errors[1], result.errors[2, 0]]).all()
    assert result.share_within(1e9) == 44 / 53
    assert all(words in str(result.with_tolerance(2.5)) for words in ("Within 2.5", "units of the scale", "Set aside"))


def test_the_objects_of_one_image_stay_in_one_fold(objects, spy):
    twice = [replace(face, subject=None) for face in objects[:8] * 2]
    fitted, result = spy(ASMFitter, "fit"), evaluate(ASMFitter(), Bunch(data=twice), cv=2)
    assert [(len(call), len({id(face.image) for face in call})) for call in fitted] == [(8, 4)] * 2
    assert "2 folds by image" in str(result)


def test_a_search_over_a_fitter_is_nested(objects, spy):
    fitted, grid = spy(ASMFitter, "fit"), GridSearchCV(ASMFitter(), {"f_v": [0.9]}, cv=GroupKFold(2))
    evaluate(grid, Bunch(data=objects[:14]), test=Bunch(data=objects[14:]))
    assert [len(call) for call in fitted] == [7, 7, 14]


def test_other_points_than_the_models_are_refused(objects):
    with pytest.raises(ValueError, match="has 9 points, but the model has 76"):
        evaluate(load_pretrained("landmarks"), Bunch(data=objects))
