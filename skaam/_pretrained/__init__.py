"""The models that come with skaam."""

from pathlib import Path
from typing import Any

from sklearn.pipeline import Pipeline

from .._estimator import check_choice
from .._faces import public
from .._fitters.frozen import FrozenFitter
from .._pipeline import ExpressionPipeline
from .._stored import load_arrays

FOLDER = Path(__file__).parent
READY_FITTERS = {76: "landmarks", 68: "landmarks68"}  # by their number of points


@public
def load_pretrained(name: str, **params: Any) -> Any:
    """Load a model that comes with skaam. Nothing is downloaded, and nothing is unpickled.

    Parameters
    ----------
    name : {"landmarks68", "landmarks", "smile", "actions"}
        "landmarks68" is a fitter for faces with the usual 68 points, and "landmarks" one with MUCT's 76. They are
        frozen: `fit` and `clone` leave them as they are, so they work inside cross-validation. "smile" is an
        expression pipeline with the classes "neutral" and "smiling". It reads the look of a face, not a feeling.
        "actions" is a pipeline whose `transform` gives head pose, facial actions, blinks and gaze, with NaN for a
        face that is not found. Each has a model card beside its file.
    **params : dict
        Parameters of the fitter, such as `n_jobs`, `on_failure` and `detector`.

    Returns
    -------
    estimator
        The trained model.

    See Also
    --------
    make_expression_pipeline : Learn your own classes on a ready fitter's points.
    analyze : Read every face of photos and videos.

    Examples
    --------
    >>> from skimage.data import astronaut
    >>> from skaam import load_pretrained
    >>> load_pretrained("landmarks").transform([astronaut()])[0].confidence > 0.5
    True
    >>> load_pretrained("smile").predict([astronaut()]).tolist()
    ['smiling']
    """
    check_choice("name", name, *READY_FITTERS.values(), "smile", "actions")
    if name in READY_FITTERS.values():
        return FrozenFitter(load_arrays(FOLDER / f"{name}.npz").set_params(**params))
    if name == "actions":
        return _load_actions(load_pretrained("landmarks", **{"on_failure": "nan"} | params))
    fitter, steps = load_pretrained("landmarks", **params), load_arrays(FOLDER / "smile.npz")
    features = steps["features"].set_params(n_jobs=fitter.n_jobs)
    return ExpressionPipeline([("fitter", fitter), ("features", features), ("classifier", steps["classifier"])])


def _load_actions(fitter: FrozenFitter) -> Pipeline:
    actions = load_arrays(FOLDER / "actions.npz").set_params(views__n_jobs=fitter.n_jobs)
    if fitter.detector == "cropped":
        actions.set_params(min_confidence=0.0)
    return Pipeline([("fitter", fitter), ("actions", actions)])
