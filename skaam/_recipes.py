"""Ready-made pipelines."""

from typing import Any

from sklearn.pipeline import FeatureUnion, Pipeline

import skaam

from ._estimator import check_choice
from ._faces import public
from ._features.appearance import AppearancePCA
from ._features.descriptor import TextureDescriptor
from ._features.neutral import NeutralDifference
from ._features.shape import ProcrustesAligner
from ._features.shape_pca import ShapePCA
from ._features.texture import TextureNormalizer
from ._features.views import FaceViews
from ._pipeline import ExpressionPipeline
from .classification import BlockScaler, CalibratedSVC, NetworkClassifier

DEFAULT_FEATURES = "gradient+shape"
CHANGE = "_change"
CLASSIFIERS = ("svc", "network")

_DESCRIPTORS = ("gradient", "gabor", "haar")
BLOCKS = (*_DESCRIPTORS, "shape", "shape_pca", "texture", "appearance")
_SHAPE_BESIDE_DESCRIPTORS = 0.3


@public
def make_expression_pipeline(
    fitter: Any = None, *, features: str = DEFAULT_FEATURES, classifier: str = "svc", n_jobs: int | None = None
) -> ExpressionPipeline:
    """Make the pipeline from photos to expressions, with the steps `fitter`, `features` and `classifier`.

    Parameters
    ----------
    fitter : fitter, optional
        Any fitter, with any scheme of points. The default, `CascadeFitter()`, learns from the faces' landmarks.
        For photos that have none, pass `load_pretrained("landmarks")`.
    features : str, default="gradient+shape"
        Blocks joined by "+": "gradient", "gabor" and "haar" (`TextureDescriptor`), "shape" (`ProcrustesAligner`),
        "shape_pca" (the parameters b of `ShapePCA`), "texture" (`TextureNormalizer`) and "appearance" (the parameters
        c of `AppearancePCA`). With "_change" after its name, a block is a `NeutralDifference`. Each has the steps
        `extract` and `scale`. The weight of a block is 1, but 0.3 for either kind of shape beside a descriptor.
    classifier : {"svc", "network"}, default="svc"
        The last step: `skaam.classification.CalibratedSVC`, or `NetworkClassifier` for thousands of faces. The network
        reads the default features through `FaceViews`, which adds a coarser scale and the mirror image.
    n_jobs : int, optional
        Threads for the features, the network and the default fitter.

    Returns
    -------
    ExpressionPipeline
        A `Pipeline` with `predict_proba` and `decision_function`, for classes or for a target of shape `(n, units)`.
        A grid can name `classifier__C` or `features__shape__scale__weight`, and `set_params(classifier=…)` puts any
        other classifier last.

    See Also
    --------
    ExpressionPipeline : What becomes of faces that are not found.
    load_pretrained : Ready fitters, and a ready pipeline for smiles.

    Examples
    --------
    >>> from skaam import GivenLandmarks, make_expression_pipeline
    >>> from skaam.datasets import make_faces
    >>> faces = make_faces(4)
    >>> pipeline = make_expression_pipeline(GivenLandmarks()).fit(faces.data[:21], faces.labels[:21])
    >>> pipeline.predict_proba(faces.data[21:]).shape
    (7, 7)
    """
    check_choice("classifier", classifier, *CLASSIFIERS)
    has_views = classifier == "network" and set(str(features).split("+")) == set(DEFAULT_FEATURES.split("+"))
    last = CalibratedSVC() if classifier == "svc" else NetworkClassifier(n_views=1 + has_views, n_jobs=n_jobs)
    return ExpressionPipeline(
        [
            ("fitter", skaam.CascadeFitter(n_jobs=n_jobs) if fitter is None else fitter),
            ("features", FaceViews(n_jobs=n_jobs) if has_views else make_features(features, n_jobs)),
            ("classifier", last),
        ]
    )


def make_features(features: str, n_jobs: int | None) -> FeatureUnion:
    """Join the blocks that a text such as "gradient+shape" names."""
    names = str(features).split("+")
    kinds = [name.removesuffix(CHANGE) for name in names]
    if not set(kinds) <= set(BLOCKS) or len(set(names)) < len(names):
        raise ValueError(
            f"features must be different ones of {', '.join(BLOCKS)}, each with or without {CHANGE!r} after it, "
            f"joined by '+'; but it is {features!r}."
        )
    blocks = []
    for name, kind in zip(names, kinds, strict=True):
        step = _extractor(kind, n_jobs)
        weight = _SHAPE_BESIDE_DESCRIPTORS if kind.startswith("shape") and set(kinds) & set(_DESCRIPTORS) else 1.0
        extract = step if name == kind else NeutralDifference(step)
        blocks.append((name, Pipeline([("extract", extract), ("scale", BlockScaler(weight, dtype="float32"))])))
    return FeatureUnion(blocks)


def _extractor(kind: str, n_jobs: int | None) -> Any:
    if kind in _DESCRIPTORS:
        return TextureDescriptor(kind, n_jobs=n_jobs)
    if kind == "shape":
        return ProcrustesAligner()
    if kind == "shape_pca":
        return Pipeline([("align", ProcrustesAligner()), ("pca", ShapePCA())])
    return TextureNormalizer(n_jobs=n_jobs) if kind == "texture" else AppearancePCA(n_jobs=n_jobs)
