"""The models that come with skaam."""

from pathlib import Path
from typing import Any

from sklearn.frozen import FrozenEstimator

from .._estimator import check_choice
from .._faces import public
from .arrays import load_arrays

FOLDER = Path(__file__).parent


@public
def load_pretrained(name: str, **params: Any) -> Any:
    """Load a model that comes with skaam. Nothing is downloaded, and nothing is unpickled.

    Parameters
    ----------
    name : {"landmarks"}
        "landmarks" is a fitter for faces. It is frozen: `fit` and `clone` leave it as it is, so it works inside
        cross-validation.
    **params
        Parameters of the fitter, such as `n_jobs` and `on_failure`.

    Examples
    --------
    >>> from skimage.data import astronaut
    >>> from skaam import load_pretrained
    >>> load_pretrained("landmarks").transform([astronaut()])[0].confidence > 0.5
    True
    """
    check_choice("name", name, "landmarks")
    return FrozenEstimator(load_arrays(FOLDER / "landmarks.npz").set_params(**params))
