"""Run the Python snippets of every page, and the examples. `pytest docs` does it."""

import re
from pathlib import Path

import av
import numpy as np
import pytest
from helpers import ROOT, run_python
from PIL import Image
from skimage.data import astronaut

import skaam
from skaam import Face
from skaam.datasets import make_faces
from skaam.io import write_landmarks

SNIPPET = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [
    page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if SNIPPET.search(page.read_text("utf-8"))
]


@pytest.fixture
def users_folder(tmp_path):
    """The files that the pages speak of, with drawn faces in place of CK+ and of specimens."""
    Image.fromarray(astronaut()).save(tmp_path / "photo.jpg")
    with av.open(tmp_path / "clip.mp4", "w") as video:
        stream = video.add_stream("mpeg4", rate=25, width=512, height=512)
        for shift in range(5):
            video.mux(stream.encode(av.VideoFrame.from_ndarray(np.roll(astronaut(), shift, axis=1))))
        video.mux(stream.encode())
    drawn = make_faces(6)
    (tmp_path / "specimens").mkdir()
    for face, target, subject in zip(drawn.data, drawn.target, np.arange(42) // 7, strict=True):
        sequence = Path(f"S{subject:03}", f"{target:03}")
        for frame, shown in ((1, face.neutral), (9, face)):
            stem = f"S{subject:03}_{target:03}_{frame:08}"
            for top in ("cohn-kanade-images", "Landmarks", "Emotion"):
                (tmp_path / "CK+" / top / sequence).mkdir(parents=True, exist_ok=True)
            Image.fromarray(shown.image).save(tmp_path / "CK+/cohn-kanade-images" / sequence / f"{stem}.png")
            np.savetxt(tmp_path / "CK+/Landmarks" / sequence / f"{stem}_landmarks.txt", shown.landmarks)
        np.savetxt(tmp_path / "CK+/Emotion" / sequence / f"{stem}_emotion.txt", [target + 1])
        Image.fromarray(face.image).save(tmp_path / "specimens" / f"{stem}.png")
        write_landmarks(tmp_path / "specimens" / f"{stem}.pts", Face(None, face.landmarks[::6]))
    return tmp_path


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_snippets_run(page, users_folder):
    (users_folder / "page.py").write_text("\n".join(SNIPPET.findall(page.read_text("utf-8"))), "utf-8")
    result = run_python("page.py", cwd=users_folder, check=False)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("example", sorted(ROOT.glob("examples/[!_]*.py")), ids=lambda example: example.name)
def test_an_example_runs_on_drawn_faces(example, tmp_path):
    result = run_python(example, cwd=tmp_path, check=False)
    assert result.returncode == 0, result.stderr


def test_the_reference_lists_every_public_name():
    listed = re.findall(r"^\.\. auto(?:class|function):: (\w+)$", (ROOT / "docs/api.rst").read_text("utf-8"), re.M)
    assert sorted(listed) == sorted(skaam.__all__)


def test_the_manual_includes_every_model_card():
    included = re.findall(r"\{include\} \S*/(\S+)", (ROOT / "docs/ready-models.md").read_text("utf-8"))
    assert sorted(included) == sorted(card.name for card in ROOT.glob("skaam/_pretrained/*.md"))
