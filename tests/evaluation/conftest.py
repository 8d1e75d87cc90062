import pytest

from skaam._cli import main
from skaam.datasets import make_faces


@pytest.fixture(scope="session")
def faces():
    return make_faces(6)


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Run a command in a folder of its own, and give its exit code, stdout and stderr."""
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: (main(list(map(str, arguments))), *capsys.readouterr())


@pytest.fixture
def spy(monkeypatch):
    """Record the first argument of each call of a method."""

    def watch(owner, method):
        calls, original = [], getattr(owner, method)
        monkeypatch.setattr(owner, method, lambda self, X, *a, **k: calls.append(X) or original(self, X, *a, **k))
        return calls

    return watch
