import os
from pathlib import Path

import matplotlib
import numpy as np
import pytest
from hypothesis import HealthCheck, settings
from PIL import Image

os.environ.setdefault("OMP_NUM_THREADS", "1")  # the tests themselves run in parallel
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

matplotlib.use("agg")
settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _empty_cache():
    """A test that patches or counts the package's work must not get an earlier test's results."""
    from skaam import clear_cache

    clear_cache()


@pytest.fixture(autouse=True, scope="session")
def _own_cache_folder(tmp_path_factory):
    """The commands note their results in the user's cache folder."""
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def data():
    """The folder of real data sets."""
    folder = os.environ.get("SKAAM_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("SKAAM_DATA names no folder")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def drawn():
    """Synthetic faces: six people to train on, and another to test on."""
    from helpers import drawn_faces

    return drawn_faces()[:-7], drawn_faces()[-7:]


@pytest.fixture(scope="session")
def trained():
    """Give a fitter by name, trained once on the drawn faces. Tests must not change it."""
    import helpers

    return helpers.trained


@pytest.fixture(scope="session")
def ckplus(tmp_path_factory):
    """Drawn faces in CK+'s layout, with one file cut short."""
    from skaam.datasets import make_faces

    root, faces = tmp_path_factory.mktemp("ck"), make_faces(3)
    for peak, target in zip(faces.data, faces.target, strict=True):
        place = Path(f"S{peak.subject:03}", f"{target:03}")
        for folder in ("images", "Landmarks", "Emotion", "FACS"):
            (root / folder / place).mkdir(parents=True)
        for frame, face in enumerate([peak.neutral, peak], 1):
            stem = place / "_".join([*place.parts, f"{frame:08}"])
            Image.fromarray(face.image).save(root / "images" / f"{stem}.png")
            np.savetxt(root / "Landmarks" / f"{stem}_landmarks.txt", face.landmarks)
        (root / "Emotion" / f"{stem}_emotion.txt").write_text(f"   {target + 1:.7e}\n")
        units = {4: [12, 25], 6: [1, 25]}.get(target, [4])
        np.savetxt(root / "FACS" / f"{stem}_facs.txt", [[unit, 0] for unit in units])
    os.truncate(root / "images" / f"{stem}.png", 500)
    return root
