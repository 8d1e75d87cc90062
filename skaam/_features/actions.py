"""Head pose and facial actions, from a network that comes trained."""

from collections.abc import Iterable
from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.utils import Tags

from .._core.geometry.errors import HOPELESS
from .._core.geometry.procrustes import find_pose
from .._core.jit import Floats
from .._core.learning.network import Network, apply_to_compact
from .._estimator import Estimator
from .._faces import FittedFace, as_fitted_faces, as_list, public
from .views import FaceViews

ANGLES = ("yaw", "pitch", "roll")
SCORES = (
    *("smile", "inner_brow_raise", "outer_brow_raise", "brow_lower", "upper_lid_raise", "lid_tighten"),
    *("lip_corner_depress", "chin_raise", "lip_stretch", "lips_part", "jaw_open", "blink_left", "blink_right"),
)
NAMES = (*ANGLES, *SCORES, "gaze_x", "gaze_y")

_SWAPS = {"blink_left": "blink_right", "blink_right": "blink_left"}
_MIRROR_ORDER = [NAMES.index(_SWAPS.get(name, name)) for name in NAMES]
_MIRROR_SIGNS = np.array([-1 if name in ("yaw", "roll", "gaze_x") else 1 for name in NAMES])
_ROLL, _SCORES, _GAZE = NAMES.index("roll"), slice(len(ANGLES), -2), slice(-2, None)


def mirrored(table: Floats) -> Floats:
    """Give the rows that the mirror images of the faces have."""
    return table[:, _MIRROR_ORDER] * _MIRROR_SIGNS


def tilts(mean_shape: Floats, faces: Iterable[FittedFace]) -> Floats:
    """Give the clockwise angle, in degrees, that `FaceViews` takes out of each face."""
    return np.angle([find_pose(mean_shape, face.landmarks)[0] for face in faces], deg=True)


@public
class FacialActions(TransformerMixin, Estimator):
    """Measure head pose, facial actions, blinks and gaze. It is the last step of `load_pretrained("actions")`.

    It takes `FittedFace` records of the ready 76-point fitter. It comes trained, and `fit` and `clone` leave it as
    it is. The model card says what each column means.

    Parameters
    ----------
    views : FaceViews
        The fitted step that describes a face and its mirror image.
    network : dict
        The weights. The network gives the square root of each score, and the roll that is left in an upright view.
    min_confidence : float, default=0.01
        A fit below this confidence counts as a face that was not found.

    See Also
    --------
    load_pretrained : Load this step behind its fitter.

    Examples
    --------
    >>> from skimage.data import astronaut
    >>> from skaam import load_pretrained
    >>> model = load_pretrained("actions")
    >>> row = dict(zip(model.get_feature_names_out(), model.transform([astronaut()])[0].tolist()))
    >>> row["smile"] > 0.5, abs(row["yaw"]) < 15
    (True, True)
    """

    def __init__(self, views: FaceViews, network: Network, *, min_confidence: float = HOPELESS) -> None:
        self.views = views
        self.network = network
        self.min_confidence = min_confidence

    def fit(self, X: Iterable[FittedFace], y: Any = None) -> Self:
        """Learn nothing.

        Parameters
        ----------
        X : list of FittedFace
            Ignored.
        y : None
            Ignored.

        Returns
        -------
        self
            The step, unchanged.
        """
        return self

    def transform(self, X: Iterable[FittedFace]) -> Floats:
        """Measure each face.

        Parameters
        ----------
        X : list of FittedFace
            The found faces.

        Returns
        -------
        array of shape (n, 18)
            The columns of `get_feature_names_out`, with NaN for a face that was not found.
        """
        if not isinstance(self.min_confidence, Real) or not 0 <= float(self.min_confidence) <= 1:
            raise ValueError(f"min_confidence must be a number from 0 to 1, but is {self.min_confidence!r}.")
        faces = as_list(X)
        rows = [row for row, face in enumerate(faces) if not self._is_missing(face)]
        table = np.full((len(faces), len(NAMES)), np.nan)
        if rows:
            table[rows] = self._measure(as_fitted_faces([faces[row] for row in rows], "FacialActions"))
        return table

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Name the columns.

        Parameters
        ----------
        input_features : None
            Ignored.

        Returns
        -------
        array of str
            The three angles, the thirteen scores, and the two directions of gaze.
        """
        return np.array(NAMES, dtype=object)

    def _is_missing(self, face: Any) -> bool:
        if not isinstance(face, FittedFace):
            return False  # the check of the records names it
        return face.confidence < self.min_confidence or bool(np.isnan(face.landmarks).all())

    def _measure(self, faces: list[FittedFace]) -> Floats:
        views = np.asarray(self.views.transform(faces)).reshape(-1, *self.network["local"].shape[:2])
        outputs = apply_to_compact(self.network, views).astype(float)
        table = (outputs[::2] + mirrored(outputs[1::2])) / 2
        table[:, _ROLL] = (table[:, _ROLL] + tilts(self.views.mean_shape_, faces) + 180) % 360 - 180
        table[:, _SCORES], table[:, _GAZE] = table[:, _SCORES].clip(0, 1) ** 2, table[:, _GAZE].clip(-1, 1)
        return table

    def __repr__(self, N_CHAR_MAX: int = 700) -> str:
        return "FacialActions()"

    def __sklearn_clone__(self) -> Self:
        return type(self)(**self.get_params(deep=False))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit, tags.input_tags.two_d_array = False, False
        return tags
