import doctest
import inspect

import pytest
from matplotlib import pyplot as plt

import skaam

MODULES = (skaam, skaam.classification, skaam.datasets, skaam.io, skaam.metrics, skaam.plot)
PUBLIC = {f"{module.__name__}.{name}": getattr(module, name) for module in MODULES for name in module.__all__}


@pytest.mark.parametrize("name", [name for name, thing in PUBLIC.items() if ">>>" in inspect.getdoc(thing)])
def test_a_docstrings_example_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example = doctest.DocTestParser().get_doctest(inspect.getdoc(PUBLIC[name]), {}, name, None, None)
    assert doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(example).failed == 0
    plt.close("all")
