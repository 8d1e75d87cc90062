import os
import pickle
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest
from helpers import with_few_points
from numpy.testing import assert_array_equal
from PIL import Image
from sklearn import clone
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict

from skaam import ASMFitter, GivenLandmarks, TextureDescriptor, _cache, clear_cache, make_expression_pipeline
from skaam._cache import Store, remembered, remembered_grey
from skaam._features import descriptor
from skaam._fitters import base
from skaam.datasets import make_faces


@pytest.fixture(scope="module")
def faces(drawn):
    return with_few_points(drawn[0][:14])


@pytest.fixture(scope="module")
def fitter(faces):
    return ASMFitter(detector=None).fit(faces)


@pytest.fixture(params=[3 * 10**9, 0], ids=["new files", "old files"])
def files(request, faces, tmp_path, monkeypatch):
    monkeypatch.setattr(_cache, "_SETTLING_NS", request.param)
    return [save(face, tmp_path / f"{number}.bmp") for number, face in enumerate(faces[:2])]


def save(face, path):
    """All files get the same size and the same time."""
    Image.fromarray(face.image).save(path)
    os.utime(path, (0, 0))
    return path


def counted(monkeypatch, owner, name):
    calls, function = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *arguments: calls.append(1) or function(*arguments))
    return calls


def points(fitter, X):
    return np.array([face.landmarks for face in fitter.transform(X)])


def test_a_repeated_search_is_remembered_whole_and_belongs_to_the_caller(fitter, faces, monkeypatch):
    searches = counted(monkeypatch, base, "_search_face")
    first = fitter.transform(faces[:3])
    expected = pickle.dumps([vars(replace(face, name="new", subject=None)) for face in first])
    first[0].landmarks[:] = 0
    again = fitter.transform([replace(face, name="new", subject=None) for face in faces[:3]])
    assert len(searches) == 3
    np.testing.assert_equal([vars(face) for face in again], pickle.loads(expected))


def test_a_replaced_file_is_read_again(fitter, faces, files, monkeypatch):
    step = TextureDescriptor().fit(GivenLandmarks().transform(faces))
    found, searches = fitter.transform(files), counted(monkeypatch, base, "_search_face")
    old = step.transform(found), [remembered_grey(files[0]) for _ in range(3)]
    stamp = _cache.file_stamp(files[0])
    while _cache.file_stamp(files[0]) == stamp and not _cache._SETTLING_NS:  # an old file's time of change must tick
        save(faces[9], files[0])
    save(faces[9], files[0])
    new = points(fitter, files), step.transform(found), remembered_grey(files[0])
    assert len(searches) == 1
    assert not np.array_equal(old[0], new[1])
    clear_cache()
    np.testing.assert_equal(new, (fitter.predict(files), step.transform(found), remembered_grey(files[0])))


def test_a_file_that_is_replaced_while_it_is_read_is_not_remembered(faces, tmp_path):
    store, path = Store(10**6), save(faces[0], tmp_path / "a.bmp")
    images, settings = [path, faces[2].image], lambda: ["setting"] * 2
    remembered(store, images, settings, lambda _: [save(faces[1], path), "old"])
    save(faces[0], path)
    assert remembered(store, images, settings, lambda rows: ["new"] * len(rows)) == ["new", "old"]


def test_changed_arrays_boxes_and_points_are_searched_and_described_again(fitter, faces):
    images = [face.image.copy() for face in faces[:2]]
    found = fitter.transform(images)
    step = TextureDescriptor().fit(found)
    step.transform(found)
    images[0][:] = faces[9].image
    found[1].landmarks[0] += 1
    assert_array_equal(points(fitter, images), fitter.predict(images))
    boxed = [replace(faces[1], box=(20, 20, 130, 130)), faces[2]]
    assert_array_equal(points(fitter, boxed), fitter.predict(boxed))
    rows = step.transform(found)
    clear_cache()
    assert_array_equal(rows, step.transform(found))


@pytest.mark.parametrize(
    "change",
    [
        lambda fitter, faces: fitter.fit(faces[7:]),
        lambda fitter, _: fitter.set_params(detector=lambda image: [(30, 30, 140, 140)]),
        lambda fitter, _: fitter.shape_model_["variances"].__imul__(0.01),
    ],
    ids=["refitted", "set_params", "edited"],
)
def test_a_changed_model_searches_again(fitter, faces, change):
    fitter, images = deepcopy(fitter), [face.image for face in faces[:2]]
    before = points(fitter, images)
    change(fitter, faces)
    assert_array_equal(points(fitter, images), fitter.predict(images))
    assert not np.array_equal(before, points(fitter, images))


def test_a_failure_still_raises_after_it_was_allowed(fitter, faces, tmp_path):
    fitter, X = deepcopy(fitter).set_params(on_failure="nan"), [faces[0], tmp_path / "empty.png"]
    X[1].touch()
    assert fitter.transform(X)[1].failure
    with pytest.raises(ValueError, match=r"empty\.png"):
        fitter.set_params(on_failure="raise").transform(X)


def test_a_step_is_trained_again_only_if_something_differs(fitter, faces, monkeypatch):
    trainings = counted(monkeypatch, ASMFitter, "train")
    first, second = clone(fitter), clone(fitter)
    first.fit_transform(faces)
    first.mean_shape_[:] = 0
    second.fit_transform(faces)
    assert len(trainings) == 2  # one fit: its rehearsal, and the real training
    assert vars(second).keys() == vars(fitter).keys()
    assert_array_equal(second.predict(faces), fitter.predict(faces))
    clone(fitter).set_params(f_v=0.9).fit_transform(faces)
    clone(fitter).fit_transform([replace(faces[0], landmarks=faces[0].landmarks + 0.5), *faces[1:]])
    clone(fitter).fit_transform([replace(faces[0], image=faces[0].image // 2), *faces[1:]])
    assert len(trainings) == 4 * 2


def test_folds_share_descriptors_and_get_the_results_that_they_would_get_alone(monkeypatch):
    faces, pipeline = make_faces(12), make_expression_pipeline(GivenLandmarks())
    options = {"groups": faces.groups, "cv": LeaveOneGroupOut(), "method": "predict_proba"}
    described = counted(monkeypatch, descriptor, "_describe")
    shared = cross_val_predict(pipeline, faces.data, faces.labels, **options)
    assert len(described) < 12 * 84 / 2
    monkeypatch.setattr(_cache.DESCRIPTORS, "max_bytes", 0)
    clear_cache()
    assert_array_equal(cross_val_predict(pipeline, faces.data, faces.labels, **options), shared)


def test_a_saved_model_holds_nothing_of_the_cache(fitter, faces):
    before = pickle.dumps(fitter)
    fitter.transform(faces)
    assert _cache.SEARCHES.n_bytes and pickle.dumps(fitter) == before


def test_a_store_stays_within_its_budget_on_many_threads():
    store = Store(50_000)

    def work(seed):
        for key in np.random.default_rng(seed).integers(100, size=500).tolist():
            assert store.get(key) in (None, bytes([key]) * 50 * key)
            store.put(key, bytes([key]) * 50 * key)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    held = [entry for key in range(100) if (entry := store.get(key)) is not None]
    assert 25_000 < sum(len(entry) + _cache._ENTRY_BYTES for entry in held) == store.n_bytes <= 50_000
