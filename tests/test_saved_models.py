import io
import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import joblib
import numpy as np
import pytest
import skops.io
from helpers import ROOT, run_python
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from saved_models import FOLDER, output_of, tiny_faces

import skaam
from skaam import _estimator, classification

FILES = sorted(FOLDER.glob("format-?.joblib"))


@pytest.fixture(scope="module")
def current():
    return joblib.load(FILES[-1])


def classes_named(model):
    names = set()

    class Spy(pickle.Unpickler):
        def find_class(self, module, name):
            names.add(f"{module}.{name}")
            return super().find_class(module, name)

    Spy(io.BytesIO(pickle.dumps(model))).load()
    return {name for name in names if name.startswith("skaam")}


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_models_of_every_format_still_give_their_output(path):
    saved = joblib.load(path)
    for model, expected in saved["models"]:
        assert_allclose(output_of(model, saved["faces"]), expected, atol=2e-3 * np.abs(expected).max())


def test_the_kept_models_cover_every_estimator_and_name_only_public_classes(current):
    public = {f"skaam.{name}" for name in skaam.__all__ if hasattr(getattr(skaam, name), "fit")} - {"skaam.Fitter"}
    public |= {f"skaam.classification.{name}" for name in classification.__all__}
    assert classes_named([model for model, _ in current["models"]]) == public


def test_every_model_survives_skops(current):
    for model, _ in current["models"]:
        stored = skops.io.dumps(model)
        untrusted = skops.io.get_untrusted_types(data=stored)
        assert set(untrusted) <= classes_named(model)
        loaded = skops.io.loads(stored, trusted=untrusted)
        assert_array_equal(output_of(loaded, current["faces"]), output_of(model, current["faces"]))


def test_a_newer_format_is_refused(monkeypatch):
    with monkeypatch.context() as future:
        future.setattr(_estimator, "FORMAT_VERSION", _estimator.FORMAT_VERSION + 1)
        stored = pickle.dumps(skaam.ShapePCA())
    with pytest.raises(ValueError, match=r"ShapePCA was saved .* by a newer skaam"):
        pickle.loads(stored)


def test_a_model_holds_no_image_path_or_subject(tmp_path):
    faces = []
    for number, face in enumerate(tiny_faces()[:14]):
        Image.fromarray(face.image).save(tmp_path / f"private-{number}.png")
        faces.append(replace(face, image=tmp_path / f"private-{number}.png", subject=f"private-{number // 7}"))
    pipeline = skaam.make_expression_pipeline(features="gradient+shape+texture").fit(faces, np.arange(14) % 7)
    stored = pickle.dumps(pipeline)
    assert b"private" not in stored
    assert not any(np.asarray(Image.open(face.image).convert("L"))[48, 40:56].tobytes() in stored for face in faces)


ALIGN = (
    "import skaam; print(skaam.__file__, skaam.ProcrustesAligner().fit_transform([[0, 0, 4, 0, 0, 3]]).round(6)[0, 0])"
)


def test_it_runs_where_no_cache_can_be_written(tmp_path):
    # Permissions do not stop root, so files stand where the cache folders would go.
    package = shutil.copytree(ROOT / "skaam", tmp_path / "skaam", ignore=shutil.ignore_patterns("__pycache__"))
    for folder in (package, *filter(lambda path: path.is_dir(), [*package.rglob("*")])):
        (folder / "__pycache__").touch()
    nowhere = str(package / "__pycache__" / "home")
    result = run_python("-c", ALIGN, cwd=tmp_path, HOME=nowhere, XDG_CACHE_HOME=nowhere, NUMBA_CACHE_DIR="")
    assert result.stdout.split() == [str(package / "__init__.py"), "-0.326599"]
    assert not [*tmp_path.rglob("*.nbc")]


def test_several_processes_can_compile_at_once(tmp_path):
    def align(_):
        return run_python("-c", ALIGN, NUMBA_CACHE_DIR=str(tmp_path)).stdout.split()[1]

    with ThreadPoolExecutor(2) as pool:  # the third reads what the first two wrote
        assert [*pool.map(align, range(3))] == ["-0.326599"] * 3
    assert [*tmp_path.rglob("*.nbc")]
