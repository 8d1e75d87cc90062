"""Searches and grids under joblib's Dask backend, on real worker processes on loopback."""

import copy
import os
import signal
from pathlib import Path

import joblib
import numpy as np
import pytest
from distributed import Client, LocalCluster
from helpers import with_few_points
from numpy.testing import assert_array_equal
from PIL import Image
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from skaam import ASMFitter, ProcrustesAligner, ShapePCA


class WatchedDetector:
    """Logs each process that unpickles it or calls it, and kills the first worker to get well into the run."""

    def __init__(self, folder):
        self.folder, self.owner, self.calls = Path(folder), os.getpid(), 0

    def __setstate__(self, state):
        vars(self).update(state)
        with (self.folder / "received").open("a") as log:
            print(os.getpid(), file=log)

    def __call__(self, image):
        self.calls += 1
        if self.calls == 30 and os.getpid() != self.owner:
            try:
                (self.folder / "killed").touch(exist_ok=False)
                os.kill(os.getpid(), signal.SIGKILL)
            except FileExistsError:
                pass
        return [(30, 30, 130, 130)]


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**options) as cluster, Client(cluster) as client:
        yield client


def test_a_grid_gives_the_same_scores(client, drawn):
    faces, labels = with_few_points(drawn[0]), np.arange(42) % 7
    pipe = make_pipeline(ASMFitter(detector=None), ProcrustesAligner(), ShapePCA(), SVC())
    search = GridSearchCV(pipe, {"shapepca__f_v": [0.8, 0.98]}, cv=GroupKFold(2), refit=False, error_score="raise")
    expected = search.fit(faces, labels, groups=np.arange(42) // 7).cv_results_["mean_test_score"]
    with joblib.parallel_config(backend="dask"):
        assert_array_equal(
            search.fit(faces, labels, groups=np.arange(42) // 7).cv_results_["mean_test_score"], expected
        )


def test_a_killed_worker_loses_no_row_and_each_worker_gets_the_model_once(client, trained, drawn, tmp_path):
    paths = [tmp_path / f"{number}.png" for number in range(7)]
    for path, face in zip(paths, drawn[1], strict=True):
        Image.fromarray(face.image).save(path)
    fitter = copy.copy(trained("CascadeFitter")).set_params(detector=WatchedDetector(tmp_path))
    expected = np.tile(fitter.predict(paths), (40, 1, 1))
    with joblib.parallel_config(backend="dask"):
        assert_array_equal(fitter.predict(paths * 40), expected)
    workers = [pid for pid in (tmp_path / "received").read_text().split() if int(pid) != os.getpid()]
    assert (tmp_path / "killed").exists()
    # If the dead worker held the scheduler's only known copy, Dask builds the model again on another.
    assert 2 <= len(set(workers)) <= len(workers) <= len(set(workers)) + 1
