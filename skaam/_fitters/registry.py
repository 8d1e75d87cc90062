"""The one list of skaam's fitters. It imports none of them, so that `skaam --help` can read it."""

from importlib import import_module
from typing import Any, NamedTuple


class Entry(NamedTuple):
    class_name: str
    module: str  # below `skaam`


FITTERS = {
    "cascade": Entry("CascadeFitter", "_fitters.cascade.fitter"),
    "asm": Entry("ASMFitter", "_fitters.asm.fitter"),
    "aam": Entry("AAMFitter", "_fitters.aam.fitter"),
    "daam": Entry("DAAMFitter", "_fitters.daam.fitter"),
}
"""The fitters that learn from landmarks, by the names that the commands use."""

DEFAULT_FITTER = "cascade"


def fitter_class(name: str) -> Any:
    """Import the class of one of `FITTERS`."""
    entry = FITTERS[name]
    return getattr(import_module(f"skaam.{entry.module}"), entry.class_name)
