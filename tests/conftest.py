import os
import zlib
from functools import cache
from pathlib import Path

import matplotlib
import pytest
from hypothesis import HealthCheck, settings

ROOT = Path(__file__).parents[1]

# numba's cache overlooks a change in a file that a kernel calls into, so each state of the kernels gets its own.
_kernels = [source for path in sorted(ROOT.glob("skaam/**/*.py")) if b"jit import" in (source := path.read_bytes())]
_version = zlib.crc32(
    b"".join([*_kernels, *((ROOT / "skaam/_core" / name).read_bytes() for name in ("jit.py", "lanes.py"))])
)
os.environ.setdefault("NUMBA_CACHE_DIR", str(ROOT / ".pytest_cache" / f"numba-{_version:x}"))
os.environ.setdefault("OMP_NUM_THREADS", "1")  # the tests themselves run in parallel
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

matplotlib.use("agg")
settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of real data sets."""
    folder = os.environ.get("SKAAM_DATA")
    if not folder:
        pytest.skip("SKAAM_DATA is not set")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def drawn():
    """Synthetic faces: six people to train on, and another to test on."""
    from skaam.datasets import make_faces

    faces = make_faces(7).data
    return faces[:-7], faces[-7:]


@pytest.fixture(scope="session")
def trained(drawn):
    """Give a fitter by name, trained once on the drawn faces. Tests must not change it."""
    import skaam

    return cache(lambda name: getattr(skaam, name)().fit(drawn[0]))
