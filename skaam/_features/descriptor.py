"""Texture features that describe the neighbourhood of each point."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .._cache import DESCRIPTORS, digest, remembered
from .._core.geometry.procrustes import find_pose
from .._core.geometry.schemes import known_scheme
from .._core.image.filters import GABOR_ANGLES, GABOR_WAVELENGTHS, filter_patches, gabor_bank, haar_bank
from .._core.image.gradients import N_ORIENTATIONS, cell_names, describe_upright
from .._core.image.sampling import build_pyramid
from .._core.jit import Floats, Ints, Singles
from .._estimator import check_choice
from .._faces import FittedFace, naming, public
from .._images import load_grey
from .._parallel import map_faces, single_threaded_blas
from .base import ImageStep

_CELLS, _SPACING, _SIGMA = 4, 6.0, 2.5
_MARGIN = 32  # pixels of the upright frame that any kind can see around a point
_BANKS = {"gabor": gabor_bank, "haar": haar_bank}

# A face's size and angle are rounded to these steps, which move a sample by a tenth of a pixel at most. The folds of a
# cross-validation have slightly different mean shapes, and can then still share a face's descriptor.
_LOG_SIZE_STEP, _ANGLE_STEP = np.log(2) / 64, np.pi / 288


@public
class TextureDescriptor(ImageStep):
    """Describe the image around each point, with the face upright and at a fixed size.

    It takes `FittedFace` records and gives a float32 row each. In a known face scheme it leaves out the jaw, where the
    background shows. Missing (NaN) points are put where the others make them most probable.

    A column's name says its point and what is measured there: `point48_row0_column3_angle45` for a gradient's cell
    and direction, `point48_wavelength8.0_angle22.5` for a Gabor filter, and `point48_haar12`.

    Parameters
    ----------
    kind : {"gradient", "gabor", "haar"}, default="gradient"
        "gradient" is 8 blurred orientation channels at 4×4 places, divided by their sum and square-rooted.
        "gabor" is the magnitudes of 5 wavelengths in 8 orientations. "haar" is the differences of two, three and
        four rectangles in a 24-pixel patch.
    resolution : int, default=110
        The face's size in pixels, from 8 to 1,024. A lower one gives each point a wider and coarser view.
    n_jobs : int, optional
        Threads for reading and describing images; -1 uses all cores. Results do not depend on it.

    Attributes
    ----------
    mean_shape_ : array of shape (k, 2)
        The mean shape, which says what upright is. `fit` reads no image.
    points_ : array of int
        The points that are described, in the order of the columns.
    shape_model_ : dict
        The `mean`, `modes` and `variances` of the shapes, from which missing points are filled in.
    kind_ : str
        The `kind` at the time of `fit`.
    resolution_ : int
        The `resolution` at the time of `fit`.
    version_ : int
        2; or 1 in a model saved by skaam 0.1, which keeps its numbered column names and does not round the pose.

    See Also
    --------
    TextureNormalizer : Grey levels in the mean shape.
    skaam.plot.reliance : Draw which points a classifier relies on.

    References
    ----------
    .. [1] D. G. Lowe, "Distinctive image features from scale-invariant keypoints", International Journal of Computer
       Vision 60(2), 2004.
    .. [2] M. Lyons, S. Akamatsu, M. Kamachi and J. Gyoba, "Coding facial expressions with Gabor wavelets", Automatic
       Face and Gesture Recognition, 1998.
    .. [3] P. Viola and M. Jones, "Rapid object detection using a boosted cascade of simple features", CVPR, 2001.

    Examples
    --------
    >>> from skaam import GivenLandmarks, TextureDescriptor
    >>> from skaam.datasets import make_faces
    >>> TextureDescriptor().fit_transform(GivenLandmarks().transform(make_faces(1).data)).shape
    (7, 6528)
    """

    def __init__(self, kind: str = "gradient", *, resolution: int = 110, n_jobs: int | None = None) -> None:
        self.kind = kind
        self.resolution = resolution
        self.n_jobs = n_jobs

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__({"version_": 1, **state} if "kind_" in state else state)

    def fit(self, X: Iterable[FittedFace], y: Any = None) -> Self:
        """Learn the mean shape.

        Parameters
        ----------
        X : list of FittedFace
            The found faces.
        y : None
            Ignored.

        Returns
        -------
        self
            The fitted step.
        """
        check_choice("kind", self.kind, "gradient", *_BANKS)
        with single_threaded_blas():
            faces, _ = self._fit_shapes(X)
        scheme = faces[0].scheme or known_scheme(self.mean_shape_)
        self.kind_, self.resolution_, self.version_ = self.kind, int(self.resolution), 2
        self.points_ = np.setdiff1d(np.arange(len(self.mean_shape_)), scheme.jaw if scheme else [])
        length = len(_BANKS[self.kind]()) if self.kind in _BANKS else _CELLS**2 * N_ORIENTATIONS
        self._n_features_out = len(self.points_) * length
        return self

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Name each column by its point and its cell or filter.

        Parameters
        ----------
        input_features : None
            Ignored.

        Returns
        -------
        array of str
            The names, in the order of the columns.
        """
        check_is_fitted(self)
        if self.version_ == 1:  # a later step may have been fitted on a table with these names
            return super().get_feature_names_out()
        parts = _names_at_a_point(self.kind_)
        return np.array([f"point{point}_{part}" for point in self.points_.tolist() for part in parts], dtype=object)

    def _rows(self, faces: list[FittedFace], shapes: Floats) -> Singles:
        steps = np.array([find_pose(self.mean_shape_, shape)[0] for shape in shapes]) / self.resolution_
        steps = (steps if self.version_ == 1 else _rounded(steps)).tolist()

        def settings() -> list[tuple[Any, ...]]:
            shared = digest(self.kind_, self.points_)
            return [(shared, step, digest(shape.tobytes())) for step, shape in zip(steps, shapes, strict=True)]

        def describe(rows: Sequence[int]) -> list[Singles]:
            jobs = [(row, faces[row], shapes[row], steps[row]) for row in rows]
            return map_faces(partial(_describe, self.kind_, self.points_), jobs, n_jobs=self.n_jobs, label="Describing")

        return np.array(remembered(DESCRIPTORS, [face.source for face in faces], settings, describe), np.float32)


def _rounded(steps: np.ndarray) -> np.ndarray:
    log_sizes, angles = np.rint(np.log(np.abs(steps)) / _LOG_SIZE_STEP), np.rint(np.angle(steps) / _ANGLE_STEP)
    return np.exp(log_sizes * _LOG_SIZE_STEP + 1j * angles * _ANGLE_STEP)


def _describe(kind: str, chosen: Ints, job: tuple[int, FittedFace, Floats, complex]) -> Singles:
    """Describe the `chosen` points of one face, in a frame whose pixels lie `step` apart."""
    index, face, shape, step = job
    with naming(face, index):
        image = load_grey(face.source)
    centre, points = shape.mean(axis=0), shape[chosen]
    reach = np.abs(points - centre).max() + _MARGIN * abs(step)
    pyramid = build_pyramid(image, complex(*centre), reach, abs(step))
    if kind in _BANKS:
        return filter_patches(pyramid, points, step, _BANKS[kind]()).ravel()
    rows = np.empty((len(points), _CELLS**2 * N_ORIENTATIONS), np.float32)
    describe_upright(pyramid, points, step, _CELLS, _SPACING, _SIGMA, rows)
    return rows.ravel()


def _names_at_a_point(kind: str) -> list[str]:
    if kind == "gabor":
        return [f"wavelength{length:.1f}_angle{angle:g}" for length in GABOR_WAVELENGTHS for angle in GABOR_ANGLES]
    if kind == "haar":
        return [f"haar{number}" for number in range(len(haar_bank()))]
    return cell_names(_CELLS)
