"""Ready-made pipelines."""

from typing import Any

from sklearn.pipeline import FeatureUnion, Pipeline

import skaam

from ._faces import public
from ._features.descriptor import TextureDescriptor
from ._features.neutral import NeutralDifference
from ._features.shape import ProcrustesAligner
from ._features.texture import TextureNormalizer
from .classification import BlockScaler, CalibratedSVC

DEFAULT_FEATURES = "gradient+shape"
CHANGE = "_change"

_DESCRIPTORS = ("gradient", "gabor", "haar")
_BLOCKS = (*_DESCRIPTORS, "shape", "texture")
_SHAPE_BESIDE_DESCRIPTORS = 0.3


@public
def make_expression_pipeline(
    fitter: Any = None, *, features: str = DEFAULT_FEATURES, n_jobs: int | None = None
) -> Pipeline:
    """Make the pipeline from photos to expressions, with the steps `fitter`, `features` and `classifier`.

    Parameters
    ----------
    fitter : fitter, optional
        Any fitter, with any scheme of points. The default, `CascadeFitter()`, learns from the faces' landmarks.
        For photos that have none, pass `load_pretrained("landmarks")`.
    features : str, default="gradient+shape"
        Blocks joined by "+": "gradient", "gabor" and "haar" (`TextureDescriptor`), "shape" (`ProcrustesAligner`)
        and "texture" (`TextureNormalizer`). With "_change" after its name, a block is a `NeutralDifference`.
        Each has the steps `extract` and `scale`. The weight of a block is 1, but 0.3 for shape beside a descriptor.
    n_jobs : int, optional
        Threads for the features and for the default fitter.

    Returns
    -------
    Pipeline
        It has `predict_proba`. A grid can name `classifier__C` or `features__shape__scale__weight`, and
        `set_params(classifier=…)` puts any other classifier last.

    Examples
    --------
    >>> from skaam import GivenLandmarks, make_expression_pipeline
    >>> from skaam.datasets import make_faces
    >>> faces = make_faces(4)
    >>> pipeline = make_expression_pipeline(GivenLandmarks()).fit(faces.data[:21], faces.target[:21])
    >>> pipeline.predict_proba(faces.data[21:]).shape
    (7, 7)
    """
    return Pipeline(
        [
            ("fitter", skaam.CascadeFitter(n_jobs=n_jobs) if fitter is None else fitter),
            ("features", make_features(features, n_jobs)),
            ("classifier", CalibratedSVC()),
        ]
    )


def make_features(features: str, n_jobs: int | None) -> FeatureUnion:
    """Join the blocks that a text such as "gradient+shape" names."""
    names = str(features).split("+")
    kinds = [name.removesuffix(CHANGE) for name in names]
    if not set(kinds) <= set(_BLOCKS) or len(set(names)) < len(names):
        raise ValueError(
            f"features must be different ones of {', '.join(_BLOCKS)}, each with or without {CHANGE!r} after it, "
            f"joined by '+'; but it is {features!r}."
        )
    blocks = []
    for name, kind in zip(names, kinds, strict=True):
        step = _extractor(kind, n_jobs)
        weight = _SHAPE_BESIDE_DESCRIPTORS if kind == "shape" and set(kinds) & set(_DESCRIPTORS) else 1.0
        steps = [("extract", step if name == kind else NeutralDifference(step)), ("scale", BlockScaler(weight))]
        blocks.append((name, Pipeline(steps)))
    return FeatureUnion(blocks)


def _extractor(kind: str, n_jobs: int | None) -> Any:
    if kind in _DESCRIPTORS:
        return TextureDescriptor(kind, n_jobs=n_jobs)
    return ProcrustesAligner() if kind == "shape" else TextureNormalizer(n_jobs=n_jobs)
