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
    [file] = tmp_path.rglob("*.nbc")
    whole = file.read_bytes()
    for damaged in (b"", whole[:2000] + bytes(100) + whole[2100:]):
        file.write_bytes(damaged)
        assert run() == ["21.0", "True"]
    assert run() == ["21.0", "False"]
