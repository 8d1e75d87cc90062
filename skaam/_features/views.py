"""What a network reads of a face: gradients at two scales and the shape, in the face and in its mirror image."""

from collections.abc import Iterable, Sequence
from typing import Annotated, Any, Self, TypeAlias

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .._core.geometry.procrustes import apply_pose, find_pose, take_points, undo_pose
from .._core.geometry.schemes import mirror_order, scheme_of, spread_points
from .._core.image.gradients import N_ORIENTATIONS, cell_names, describe_upright
from .._core.image.sampling import Pyramid, build_pyramid, clamp, distorted
from .._core.jit import Floats, Floats2, Ints1, kernel, writes
from .._core.learning.network import Int8, write_compact
from .._core.views import view
from .._estimator import check_choice, check_count
from .._faces import FittedFace, naming, public
from .._images import load_grey
from .._parallel import map_faces, single_threaded_blas
from .base import ImageStep

_OutInt8s2: TypeAlias = Annotated[Int8, writes(np.int8, 2)]

_CELLS, _SPACING, _SIGMA = 4, 5.0, 2.0  # the last two in pixels of a scale's own frame
_LENGTH = _CELLS**2 * N_ORIENTATIONS
_MARGIN = 26  # pixels of the fine frame that a coarse descriptor sees around its place
_GRID = 4  # places along each side of the face, for the cheeks and the forehead, which have no points
_GRID_LOW, _GRID_HIGH = (-0.33, -0.46), (0.33, 0.3)  # in face sizes, from the centre of the points
_SHAPE_LEVELS = 400  # in one face size, so that int8 holds a point a third of the face from its mean
_MIRROR = np.diag([-1.0, 1.0])


@public
class FaceViews(ImageStep):
    """Describe a face for a network: gradients at two scales and the shape, as it is and mirrored.

    It takes `FittedFace` records and gives an int8 row each, so that a large set fits in memory. A view has blocks
    of 128 columns: a fine descriptor at some points, a coarse one at some points and on a 4×4 grid, and the shape's
    deviation from the mean, padded with zeros. The mirrored view follows the first, for
    `NetworkClassifier(n_views=2)`. If the points have no mirror pairs, it repeats the first.

    Parameters
    ----------
    n_fine : int, default=48
        The most points with a fine descriptor. They are spread over the face, without the jaw.
    n_coarse : int, default=24
        The most points with a coarse descriptor, which sees twice as far.
    resolution : int, default=84
        The face's size in pixels at the fine scale, from 8 to 1,024.
    mirror : bool, default=True
        Whether to add the mirrored view.
    n_jobs : int, optional
        Threads for reading and describing images; -1 uses all cores. Results do not depend on it.

    Attributes
    ----------
    mean_shape_ : array of shape (k, 2)
        The mean shape, which says what upright is. `fit` reads no image.
    shape_model_ : dict
        The `mean`, `modes` and `variances` of the shapes, from which missing points are filled in.
    fine_points_ : array of int
        The points with a fine descriptor.
    coarse_points_ : array of int
        The points with a coarse descriptor.
    grid_ : array of shape (16, 2)
        The other places with a coarse descriptor, in the frame of the mean shape.
    mirror_order_ : array of shape (k,) or None
        The point that takes each point's place in the mirror image.
    n_views_ : int
        1 or 2.
    resolution_ : int
        The `resolution` at the time of `fit`.

    See Also
    --------
    TextureDescriptor : The same gradient descriptor, at one scale and as float32.
    skaam.classification.NetworkClassifier : The classifier that learns from both views.

    Examples
    --------
    >>> from skaam import FaceViews, GivenLandmarks
    >>> from skaam.datasets import make_faces
    >>> FaceViews().fit_transform(GivenLandmarks().transform(make_faces(1).data)).shape
    (7, 23040)
    """

    def __init__(
        self,
        *,
        n_fine: int = 48,
        n_coarse: int = 24,
        resolution: int = 84,
        mirror: bool = True,
        n_jobs: int | None = None,
    ) -> None:
        self.n_fine = n_fine
        self.n_coarse = n_coarse
        self.resolution = resolution
        self.mirror = mirror
        self.n_jobs = n_jobs

    def fit(self, X: Iterable[FittedFace], y: Any = None) -> Self:
        """Learn the mean shape, and choose the points.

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
        check_count("n_fine", self.n_fine, 1, 10_000)
        check_count("n_coarse", self.n_coarse, 1, 10_000)
        check_choice("mirror", self.mirror, True, False)
        with single_threaded_blas():
            faces, _ = self._fit_shapes(X)
        mean = self.mean_shape_
        scheme = scheme_of(mean, faces[0].scheme)
        inner = np.setdiff1d(np.arange(len(mean)), scheme.jaw)
        self.fine_points_ = inner[spread_points(mean[inner], self.n_fine)]
        self.coarse_points_ = spread_points(mean, self.n_coarse)
        self.grid_ = np.stack(np.meshgrid(*np.linspace(_GRID_LOW, _GRID_HIGH, _GRID).T), axis=-1).reshape(-1, 2)
        self.mirror_order_ = np.array(mirror_order(scheme, len(mean))) if scheme.mirror_pairs else None
        self.n_views_, self.resolution_ = 1 + self.mirror, int(self.resolution)
        n_blocks = len(self.fine_points_) + len(self.coarse_points_) + len(self.grid_) + -(-mean.size // _LENGTH)
        self._n_features_out = self.n_views_ * n_blocks * _LENGTH
        return self

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Name each column by its place, scale and cell, as `point48_fine_row0_column3_angle45`.

        Parameters
        ----------
        input_features : None
            Ignored.

        Returns
        -------
        array of str
            The names. Those of the mirrored view start with `mirrored__`, and name the points of the face as it is.
        """
        check_is_fitted(self)
        points = np.arange(len(self.mean_shape_))
        names = self._view_names(points)
        if self.n_views_ == 2:
            partners = points if self.mirror_order_ is None else self.mirror_order_
            names += [f"mirrored__{name}" for name in self._view_names(partners)]
        return np.array(names, dtype=object)

    def _view_names(self, points: np.ndarray) -> list[str]:
        places = [f"point{point}_fine" for point in points[self.fine_points_]]
        places += [f"point{point}_coarse" for point in points[self.coarse_points_]]
        places += [f"grid{number}_coarse" for number in range(len(self.grid_))]
        names = [f"{place}_{cell}" for place in places for cell in cell_names(_CELLS)]
        names += [f"{axis}{point}" for point in points for axis in "xy"]
        return names + [f"padding{number}" for number in range(-len(names) % _LENGTH)]

    def _rows(self, faces: Sequence[FittedFace], shapes: Floats) -> Int8:
        n_blocks = self._n_features_out // (self.n_views_ * _LENGTH)
        table = np.zeros((len(faces), self.n_views_, n_blocks, _LENGTH), np.int8)
        places = self.mean_shape_, self.fine_points_, self.coarse_points_, self.grid_, float(self.resolution_)

        def describe(row: int) -> None:
            with naming(faces[row], row):
                image = load_grey(faces[row].source)
            shape, views = shapes[row], table[row]
            scale, centre = find_pose(self.mean_shape_, shape)
            step = abs(scale) / self.resolution_
            reach = max(np.abs(shape - (centre.real, centre.imag)).max(), 0.6 * abs(scale)) + _MARGIN * step
            pyramid = build_pyramid(image, centre, reach, step)
            _describe_view(pyramid, shape, *places, views[0])
            if len(views) == 2 and self.mirror_order_ is not None:
                _describe_view(distorted(pyramid, _MIRROR), shape[self.mirror_order_] @ _MIRROR, *places, views[1])
            else:
                views[1:] = views[0]

        map_faces(describe, range(len(faces)), n_jobs=self.n_jobs, label="Describing", shared_memory=True)
        return table


@kernel
def _describe_view(
    pyramid: Pyramid,
    shape: Floats2,
    mean: Floats2,
    fine: Ints1,
    coarse: Ints1,
    grid: Floats2,
    resolution: float,
    out: _OutInt8s2,
) -> None:
    scale, shift = find_pose(mean, shape)
    step, n_described = scale * (1 / resolution), len(fine) + len(coarse) + len(grid)
    places, on_grid = np.empty((len(coarse) + len(grid), 2)), apply_pose(grid, scale, shift)
    for i in range(len(places)):
        for axis in range(2):
            places[i, axis] = shape[coarse[i], axis] if i < len(coarse) else on_grid[i - len(coarse), axis]
    found = np.empty(n_described * _LENGTH, np.float32)
    of_fine, of_coarse = view(found, 0, (len(fine), _LENGTH)), view(found, len(fine) * _LENGTH, (len(places), _LENGTH))
    describe_upright(pyramid, take_points(shape, fine), step, _CELLS, _SPACING, _SIGMA, of_fine)
    describe_upright(pyramid, places, 2 * step, _CELLS, _SPACING, _SIGMA, of_coarse)
    levels, aligned = view(out, 0, (out.size,)), undo_pose(shape, scale, shift)
    write_compact(found, levels)
    for i in range(len(mean)):
        for axis in range(2):
            deviation = (aligned[i, axis] - mean[i, axis]) * _SHAPE_LEVELS
            levels[len(found) + 2 * i + axis] = np.rint(clamp(deviation, -127.0, 127.0))
