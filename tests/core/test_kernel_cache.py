import pytest
from helpers import run_python

HELPER = """
from skaam._core.jit import inlined
FACTOR = {factor}
@inlined
def scaled(x):
    return x * FACTOR {operator} 1
"""
MAIN = """
from numba.core import event
from skaam._core.jit import kernel
from helper import scaled
@kernel
def outer(x: float) -> float:
    return scaled(x)
with event.install_recorder("numba:compile") as compiles:
    print(outer(10.0), bool(compiles.buffer))
"""


@pytest.fixture
def run(tmp_path):
    (tmp_path / "main.py").write_text(MAIN)

    def run(factor=2, operator="+"):
        (tmp_path / "helper.py").write_text(HELPER.format(factor=factor, operator=operator))
        return run_python("-B", "main.py", cwd=tmp_path, NUMBA_CACHE_DIR=str(tmp_path / "cache")).stdout.split()

    return run


def test_a_change_in_another_file_reaches_a_cached_kernel(run):
    assert run() == ["21.0", "True"]
    assert run() == ["21.0", "False"]
    assert run(factor=3) == ["31.0", "True"]
    assert run(operator="-") == ["19.0", "True"]


def test_a_damaged_file_is_compiled_again_and_replaced(run, tmp_path):
    run()
    body, entry = sorted(tmp_path.rglob("*.nbc"), key=lambda file: file.stat().st_size)
    whole = body.read_bytes()
    for file, damaged in ((entry, b""), (body, whole[:2000] + bytes(100) + whole[2100:])):
        file.write_bytes(damaged)
        assert run() == ["21.0", "True"]
    assert run() == ["21.0", "False"]


CHAIN = """
from skaam._core.jit import inlined, kernel
@kernel
def inner(x: float) -> float:
    if x < 0:
        raise ValueError("negative")
    return x + 1
@inlined
def between(x):
    return 2 * inner(x)
@kernel
def outer(x: float) -> float:
    return between(x)
try:
    print(outer(10.0), outer(-1.0))
except ValueError as error:
    print(outer(10.0), error)
"""


def test_a_cached_kernel_finds_the_kernel_that_it_calls_also_if_that_is_compiled_again(tmp_path):
    (tmp_path / "main.py").write_text(CHAIN)
    for lost in ("nothing", "nothing", "inner"):
        for file in tmp_path.rglob(f"{lost}-*.nbc"):
            file.unlink()
        assert run_python("main.py", cwd=tmp_path, NUMBA_CACHE_DIR=str(tmp_path)).stdout.split() == ["22.0", "negative"]
    assert len([*tmp_path.rglob("inner-*.nbc")]) == 1  # only kernels call it, so it has no entry from Python


OWN_CODE = """
import numba, numpy as np
from skaam._core.geometry.procrustes import apply_pose
apply_pose(np.ones((3, 2)), 1j, 0j)
print(numba.njit(lambda points: np.empty(points.shape).size)(np.ones((3, 2))))
"""


def test_a_users_own_numba_code_can_use_the_helpers_that_a_kernel_compiled(tmp_path):
    assert run_python("-c", OWN_CODE, NUMBA_CACHE_DIR=str(tmp_path)).stdout.split() == ["6"]
