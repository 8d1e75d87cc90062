import gc

import numba
import pytest
from helpers import run_python
from numba.core import event

from skaam._cli import first_run

LIST_WHAT_COMPILES = """
from numba.core import event
from skaam._core.image.gradients import describe_upright
from skaam._core.learning.network import apply_network

with event.install_recorder("numba:compile") as recorder:
    describe_upright.body(), apply_network.entry()
print(len(recorder.buffer))
"""


def test_what_the_second_compiler_makes_need_not_be_compiled_again(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    run_python("-m", first_run.__name__)
    assert run_python("-c", LIST_WHAT_COMPILES).stdout.strip() == "0"


@pytest.mark.parametrize(("shares_work", "n_cores", "n_started"), [(True, 2, 1), (True, 1, 0), (False, 2, 0)])
def test_one_second_compiler_starts_if_it_may_and_has_a_core(shares_work, n_cores, n_started, monkeypatch):
    started, threshold = [], gc.get_threshold()
    monkeypatch.setattr(first_run, "_start_second_compiler", lambda: started.append(1))
    monkeypatch.setattr(first_run, "cpu_count", lambda: n_cores)
    with event.install_listener("numba:compile", first_run.FirstRun(shares_work)):
        assert not started
        assert numba.njit(lambda: 1)() + numba.njit(lambda: 2)() == 3
    assert len(started) == n_started
    assert gc.get_threshold() == threshold
