"""Find landmarks, model shape and texture, and recognise expressions, with scikit-learn estimators."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

# Names are imported on first use, so that `skaam --help` need not wait for scikit-learn and numba.
_HOMES = {
    "AAMFitter": "_fitters.aam",
    "ASMFitter": "_fitters.asm",
    "AppearancePCA": "_features.appearance",
    "CascadeFitter": "_fitters.cascade",
    "DAAMFitter": "_fitters.daam",
    "Face": "_faces",
    "FittedFace": "_faces",
    "GivenLandmarks": "_fitters.given",
    "NeutralDifference": "_features.neutral",
    "ProcrustesAligner": "_features.shape",
    "ShapePCA": "_features.shape",
    "TextureDescriptor": "_features.descriptor",
    "TextureNormalizer": "_features.texture",
    "load_pretrained": "_pretrained",
    "make_expression_pipeline": "_recipes",
}
_SUBMODULES = ("datasets", "io", "metrics", "plot")
__all__ = [*_HOMES]

if TYPE_CHECKING:
    from ._faces import Face as Face
    from ._faces import FittedFace as FittedFace


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return import_module(f".{name}", __name__)
    if name in _HOMES:
        return getattr(import_module(f".{_HOMES[name]}", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*_HOMES, *_SUBMODULES, "__version__"]
