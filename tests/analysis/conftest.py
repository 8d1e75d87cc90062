from pathlib import Path

import pytest
from PIL import Image
from skimage.data import astronaut

from skaam._cli import main


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def portrait():
    return astronaut()[:280, 90:370].copy()


@pytest.fixture
def photo(portrait):
    Image.fromarray(portrait).save("a.png")
    return Path("a.png")


@pytest.fixture
def predict(capsys):
    """Run the command, and give its exit code, stdout and stderr."""
    return lambda *arguments: (main(["predict", *map(str, arguments)]), *capsys.readouterr())
