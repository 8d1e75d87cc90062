import doctest
import inspect

import pytest
from matplotlib import pyplot as plt
from numpydoc.validate import validate

import skaam

MODULES = (skaam, skaam.classification, skaam.datasets, skaam.io, skaam.metrics, skaam.plot)
PUBLIC = {f"{module.__name__}.{name}": getattr(module, name) for module in MODULES for name in module.__all__}


@pytest.mark.parametrize("name", [name for name, thing in PUBLIC.items() if ">>>" in inspect.getdoc(thing)])
def test_a_docstrings_example_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example = doctest.DocTestParser().get_doctest(inspect.getdoc(PUBLIC[name]), {}, name, None, None)
    assert doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(example).failed == 0
    plt.close("all")


def own_methods(name, thing):
    """Name the public methods that skaam wrote, and not those from scikit-learn."""
    for method, function in inspect.getmembers(thing, inspect.isroutine) if inspect.isclass(thing) else ():
        if not method.startswith("_") and (getattr(function, "__module__", None) or "").startswith("skaam"):
            yield f"{name}.{method}"


METHODS = [method for name, thing in PUBLIC.items() for method in own_methods(name, thing)]


@pytest.mark.parametrize("name", [*PUBLIC, *METHODS])
def test_a_docstring_passes_numpydocs_validation(name):
    # A summary starts on the first line (GL01) and may be all that there is to say (ES01). The class has the examples.
    waived = {"GL01", "ES01"} | ({"SA01", "EX01"} if name in METHODS else set())
    assert not [f"{code}: {message}" for code, message in validate(name)["errors"] if code not in waived]
