"""Find landmarks, model shape and texture, and recognise expressions, with scikit-learn estimators."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ._fitters.registry import FITTERS as _FITTERS

__version__ = "0.2.0"

# Names are imported on first use, so that `skaam --help` need not wait for scikit-learn and numba.
_HOMES = {
    **dict(sorted(_FITTERS.values())),
    "AppearancePCA": "_features.appearance",
    "ExpressionPipeline": "_pipeline",
    "Face": "_faces",
    "FaceViews": "_features.views",
    "FacialActions": "_features.actions",
    "FittedFace": "_faces",
    "Fitter": "_fitters.base",
    "FrozenFitter": "_fitters.frozen",
    "GivenLandmarks": "_fitters.given",
    "NeutralDifference": "_features.neutral",
    "ProcrustesAligner": "_features.shape",
    "Scheme": "_core.geometry.schemes",
    "ShapePCA": "_features.shape_pca",
    "TextureDescriptor": "_features.descriptor",
    "TextureNormalizer": "_features.texture",
    "clear_cache": "_cache",
    "analyze": "_analysis.prediction",
    "evaluate": "_evaluation.evaluation",
    "load_pretrained": "_pretrained",
    "make_expression_pipeline": "_recipes",
}
_SUBMODULES = ("classification", "datasets", "io", "metrics", "plot")
__all__ = [*_HOMES]

if TYPE_CHECKING:
    from . import classification as classification
    from . import datasets as datasets
    from . import io as io
    from . import metrics as metrics
    from . import plot as plot
    from ._analysis.prediction import analyze as analyze
    from ._cache import clear_cache as clear_cache
    from ._core.geometry.schemes import Scheme as Scheme
    from ._evaluation.evaluation import evaluate as evaluate
    from ._faces import Face as Face
    from ._faces import FittedFace as FittedFace
    from ._features.actions import FacialActions as FacialActions
    from ._features.appearance import AppearancePCA as AppearancePCA
    from ._features.descriptor import TextureDescriptor as TextureDescriptor
    from ._features.neutral import NeutralDifference as NeutralDifference
    from ._features.shape import ProcrustesAligner as ProcrustesAligner
    from ._features.shape_pca import ShapePCA as ShapePCA
    from ._features.texture import TextureNormalizer as TextureNormalizer
    from ._features.views import FaceViews as FaceViews
    from ._fitters.aam.fitter import AAMFitter as AAMFitter
    from ._fitters.asm.fitter import ASMFitter as ASMFitter
    from ._fitters.base import Fitter as Fitter
    from ._fitters.cascade.fitter import CascadeFitter as CascadeFitter
    from ._fitters.daam.fitter import DAAMFitter as DAAMFitter
    from ._fitters.frozen import FrozenFitter as FrozenFitter
    from ._fitters.given import GivenLandmarks as GivenLandmarks
    from ._pipeline import ExpressionPipeline as ExpressionPipeline
    from ._pretrained import load_pretrained as load_pretrained
    from ._recipes import make_expression_pipeline as make_expression_pipeline


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return import_module(f".{name}", __name__)
    if name in _HOMES:
        return getattr(import_module(f".{_HOMES[name]}", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*_HOMES, *_SUBMODULES, "__version__"]
