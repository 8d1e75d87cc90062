import os
import platform
import threading
import time
from itertools import islice

import joblib
import pytest
from helpers import run_python
from numpy.testing import assert_array_equal
from PIL import Image
from threadpoolctl import threadpool_info, threadpool_limits

from skaam import load_pretrained
from skaam._parallel import Workers, map_faces


def where(item):
    time.sleep(0.002)
    return item, os.getpid(), threading.get_ident()


@pytest.mark.parametrize(
    ("config", "shared_memory", "in_this_process"),
    [
        ({"n_jobs": 2}, False, True),
        ({"n_jobs": 2, "prefer": "threads"}, False, True),
        ({"n_jobs": 2, "prefer": "processes"}, True, True),
        ({"n_jobs": 2, "backend": "multiprocessing"}, True, True),
        ({"n_jobs": 2, "backend": "multiprocessing"}, False, False),
    ],
)
def test_joblibs_configuration_is_followed(config, shared_memory, in_this_process):
    with joblib.parallel_config(**config):
        results = map_faces(lambda item: where(item), range(60), n_jobs=None, shared_memory=shared_memory)
    assert [item for item, _, _ in results] == list(range(60))
    assert len({(process, thread) for _, process, thread in results}) == 2
    assert all((process == os.getpid()) == in_this_process for _, process, _ in results)


def test_a_given_n_jobs_beats_the_configuration():
    with joblib.parallel_config(n_jobs=2):
        assert {thread for _, _, thread in map_faces(where, range(4), n_jobs=1)} == {threading.get_ident()}


def test_processes_find_the_same_points(drawn):
    fitter, faces = load_pretrained("landmarks"), drawn[1][:3]
    expected = fitter.predict(faces)
    with joblib.parallel_config(backend="multiprocessing", n_jobs=2):
        assert_array_equal(fitter.predict(faces), expected)


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_an_endless_stream_is_read_only_a_little_ahead(n_jobs):
    items = iter(range(10**9))
    results = Workers(n_jobs).map(where, items)
    assert [item for item, _, _ in islice(results, 50)] == list(range(50))
    time.sleep(0.1)
    assert next(items) < 150


def test_an_error_reaches_the_caller_and_stops_the_work():
    items = iter(range(10**9))
    with pytest.raises(ZeroDivisionError):
        list(Workers(2).map(lambda item: 1 / (item - 5), items))
    assert next(items) < 5000


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_jobs_in_step_keep_their_order_and_use_the_threads_given(n_jobs):
    with Workers(n_jobs).in_step() as run:
        items, _, threads = zip(*run(where, range(3)), strict=True)
    assert items == (0, 1, 2)
    assert threads[0] == threading.get_ident()
    assert len(set(threads)) == n_jobs


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_a_background_job_has_a_thread_only_if_there_are_two_workers(n_jobs):
    with Workers(n_jobs).in_background(lambda: where("job")) as job:
        pass
    assert job.done()
    assert (job.result()[2] == threading.get_ident()) == (n_jobs == 1)


def test_blas_has_one_thread_inside_and_its_own_number_after():
    def blas_threads(_=None):
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    with threadpool_limits(2):
        before = blas_threads()
        assert map_faces(blas_threads, range(2), n_jobs=2) == [{1}, {1}]
        assert blas_threads() == before


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc reads Dask's setting")
def test_memory_is_reused_under_dasks_malloc_setting_and_only_meanwhile():
    code = """
import resource
from skaam._process import reusing_memory
def faults(size):
    before = resource.getrusage(0).ru_minflt
    for _ in range(50):
        b"x" * size
    return resource.getrusage(0).ru_minflt - before
with reusing_memory():
    print(faults(2**20))
print(faults(2**21))
"""
    inside, after = map(int, run_python("-c", code, MALLOC_TRIM_THRESHOLD_="65536").stdout.split())
    assert 20 * inside < after


def test_a_worker_in_another_folder_reads_the_callers_files(drawn, tmp_path, monkeypatch):
    fitter, found = load_pretrained("landmarks", n_jobs=2), []
    for folder, face in zip("ab", drawn[1], strict=False):  # loky keeps its workers, and they their first folder
        (tmp_path / folder).mkdir()
        monkeypatch.chdir(tmp_path / folder)
        Image.fromarray(face.image).save("photo.png")
        with joblib.parallel_config(backend="loky"):
            found.append(fitter.predict(["photo.png"] * 2)[0])
    assert_array_equal(found, fitter.predict([tmp_path / "a/photo.png", tmp_path / "b/photo.png"]))


def test_a_worker_with_another_skaam_is_refused(monkeypatch):
    monkeypatch.setattr("skaam._parallel.__version__", "0.0.1")
    with joblib.parallel_config(backend="loky", n_jobs=2), pytest.raises(ValueError, match=r"this program 0\.0\.1"):
        map_faces(abs, [1, 2], n_jobs=None)
