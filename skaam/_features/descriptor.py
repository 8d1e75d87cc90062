"""Texture features that describe the neighbourhood of each point."""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np

from .._core.geometry.procrustes import find_pose
from .._core.geometry.schemes import known_scheme
from .._core.image.filters import filter_patches, gabor_bank, haar_bank
from .._core.image.gradients import N_ORIENTATIONS, describe_upright
from .._core.image.sampling import build_pyramid
from .._core.jit import Floats, Singles
from .._estimator import check_choice
from .._faces import FittedFace, naming, public
from .._images import load_grey
from .._parallel import single_threaded_blas
from .texture import TextureStep

_CELLS, _SPACING, _SIGMA = 4, 6.0, 2.5
_MARGIN = 32  # pixels of the upright frame that any kind can see around a point
_BANKS = {"gabor": gabor_bank, "haar": haar_bank}


@public
class TextureDescriptor(TextureStep):
    """Describe the image around each point, with the face upright and at a fixed size.

    It takes `FittedFace` records and gives a float32 row each. In a known face scheme it leaves out the jaw, where the
    background shows. Missing (NaN) points are put where the others make them most probable.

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

    def fit(self, X: Iterable[FittedFace], y: Any = None) -> Self:
        """Learn the mean shape. `y` is ignored."""
        check_choice("kind", self.kind, "gradient", *_BANKS)
        with single_threaded_blas():
            faces, _ = self._fit_shapes(X)
        scheme = faces[0].scheme or known_scheme(self.mean_shape_)
        self.kind_, self.resolution_ = self.kind, int(self.resolution)
        self.points_ = np.setdiff1d(np.arange(len(self.mean_shape_)), scheme.jaw if scheme else [])
        length = len(_BANKS[self.kind]()) if self.kind in _BANKS else _CELLS**2 * N_ORIENTATIONS
        self._n_features_out = len(self.points_) * length
        return self

    def _row(self, job: tuple[int, FittedFace, Floats]) -> Singles:
        index, face, shape = job
        with naming(face, index):
            image = load_grey(face.image)
        scale, centre = find_pose(self.mean_shape_, shape)
        step, points = scale / self.resolution_, shape[self.points_]
        reach = np.abs(points - (centre.real, centre.imag)).max() + _MARGIN * abs(step)
        pyramid = build_pyramid(image, centre, reach, abs(step))
        if self.kind_ in _BANKS:
            return filter_patches(pyramid, points, step, _BANKS[self.kind_]()).ravel()
        rows = np.empty((len(points), _CELLS**2 * N_ORIENTATIONS), np.float32)
        describe_upright(pyramid, points, step, _CELLS, _SPACING, _SIGMA, rows)
        return rows.ravel()
