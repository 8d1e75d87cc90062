"""Shape features: alignment, and the principal modes of aligned shapes."""

from collections.abc import Iterable, Iterator
from os import PathLike
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from .._core.geometry.pdm import complete_shapes
from .._core.geometry.procrustes import align_shapes, distance_variance_weights, generalized_mean, to_tangent_plane
from .._core.jit import Floats
from .._core.learning.subspace import Subspace, clip_to_plausible, fill_missing, fit_subspace, project, reconstruct
from .._estimator import check_choice, check_fraction, check_positive
from .._faces import Face, FittedFace, as_fitted_faces, check_shapes, public, shapes_of
from .base import FeatureStep

_FILLING_VARIANCE, _FILLING_SHAPES = 0.99, 2000


def _is_list_of_records(X: Any) -> bool:
    items = X if isinstance(X, (list, tuple)) or getattr(X, "dtype", None) == np.dtype(object) else ()
    return isinstance(next(iter(items), None), (Face, FittedFace, str, PathLike))


def _flattened(X: Any) -> Any:
    """Turn `(n, k, 2)` into `(n, 2k)`, and leave anything else for scikit-learn to check."""
    is_stack = X.ndim == 3 if isinstance(X, np.ndarray) else isinstance(X, (list, tuple)) and X and np.ndim(X[0]) == 2
    if not is_stack:
        return X
    if not isinstance(X, np.ndarray):
        X = shapes_of([Face(None, points) for points in X])
    if X.shape[2] != 2:
        raise ValueError(f"Expected shapes as (n, k, 2) or (n, 2k), but got {X.shape}. skaam's points are 2-D.")
    return X.reshape(len(X), 2 * X.shape[1])


@public
class ProcrustesAligner(FeatureStep):
    """Remove position, size and rotation from shapes, by generalised Procrustes analysis. Shapes are never mirrored.

    It takes `FittedFace` records, `(n, k, 2)` or `(n, 2k)`, and gives `(n, 2k)`. Missing (NaN) points play no part in
    an alignment, and come out where the shape's other points make them most probable.

    Parameters
    ----------
    weights : None, "variance" or array of shape (k,), default=None
        How much each point counts. "variance" favours points whose distances to the others vary least.
    scaling : {"least_squares", "symmetric"}, default="least_squares"
        Scale each shape to fit the mean best, or to the mean's size. The tangent projection overrides both.
    tangent : bool, default=True
        Project the aligned shapes to the plane that touches the mean, where variation is linear.

    Attributes
    ----------
    mean_shape_ : array of shape (k, 2)
        The mean, centred and of unit norm.
    weights_ : array of shape (k,)
        The weights that are used.

    Examples
    --------
    >>> import numpy as np
    >>> from skaam import ProcrustesAligner
    >>> triangle = np.array([[0, 0], [4, 0], [2, 3]])
    >>> first, second = ProcrustesAligner().fit_transform([triangle, 5 * triangle + 10])
    >>> np.allclose(first, second)
    True
    """

    def __init__(
        self, weights: str | ArrayLike | None = None, *, scaling: str = "least_squares", tangent: bool = True
    ) -> None:
        self.weights = weights
        self.scaling = scaling
        self.tangent = tangent

    def fit(self, X: Iterable[FittedFace] | ArrayLike, y: Any = None) -> Self:
        """Learn the mean shape. `y` is ignored."""
        check_choice("scaling", self.scaling, "least_squares", "symmetric")
        check_choice("tangent", self.tangent, True, False)
        shapes = self._shapes(X, reset=True)
        self.weights_ = self._point_weights(shapes)
        self.mean_shape_ = generalized_mean(shapes, self.weights_, self.scaling == "symmetric")
        some = shapes[:: -(-len(shapes) // _FILLING_SHAPES)].copy()
        complete = self._aligned(complete_shapes(some, self.mean_shape_))
        self.shape_model_ = fit_subspace(complete, _FILLING_VARIANCE)
        return self

    def transform(self, X: Iterable[FittedFace] | ArrayLike) -> Floats:
        """Align each shape to the mean, as rows `x0, y0, x1, y1, …`."""
        check_is_fitted(self)
        return fill_missing(self.shape_model_, self._aligned(self._shapes(X, reset=False)))

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Name the columns `x0, y0, x1, y1, …`."""
        check_is_fitted(self)
        return np.array([f"{axis}{point}" for point in range(len(self.mean_shape_)) for axis in "xy"], dtype=object)

    def _aligned(self, shapes: Floats) -> Floats:
        aligned = align_shapes(shapes, self.mean_shape_, self.weights_, self.scaling == "symmetric")
        return (to_tangent_plane(aligned, self.mean_shape_) if self.tangent else aligned).reshape(len(shapes), -1)

    def _shapes(self, X: Any, *, reset: bool) -> Floats:
        X = list(X) if isinstance(X, Iterator) else X
        if _is_list_of_records(X):
            X = shapes_of(as_fitted_faces(X, type(self).__name__), None if reset else len(self.mean_shape_))
        flat = validate_data(
            self, _flattened(X), reset=reset, dtype=np.float64, order="C", ensure_all_finite="allow-nan"
        )
        return self._as_shapes(flat)

    def _as_shapes(self, flat: Floats) -> Floats:
        if flat.shape[1] % 2 or flat.shape[1] < 6:
            raise ValueError(
                f"A flat shape is x0, y0, x1, y1, … for 3 or more points, but X has {flat.shape[1]} feature(s)."
            )
        shapes = flat.reshape(len(flat), -1, 2)
        if np.isnan(shapes).any():
            shapes = np.where(np.isnan(shapes).any(axis=2, keepdims=True), np.nan, shapes)
        check_shapes(shapes, "Shape {}".format)
        return shapes

    def _point_weights(self, shapes: Floats) -> Floats:
        n_points = shapes.shape[1]
        if self.weights is None or isinstance(self.weights, str):
            check_choice("weights", self.weights, None, "variance")
            return np.ones(n_points) if self.weights is None else distance_variance_weights(shapes)
        weights = np.array(self.weights, dtype=np.float64)
        if (
            weights.shape != (n_points,)
            or not np.isfinite(weights).all()
            or weights.min() < 0
            or (weights > 0).sum() < 2
        ):
            raise ValueError(
                f"weights must be {n_points} numbers, one a point, none negative and at least two above 0; "
                f"but it is {self.weights!r}."
            )
        return weights

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.three_d_array = True
        return tags


@public
class ShapePCA(FeatureStep):
    """The shape model x = mean + P b: give the parameters b of aligned shapes.

    Parameters
    ----------
    f_v : float, default=0.98
        Keep the fewest modes that hold this fraction of the variance. 1.0 keeps all that vary.
    whiten : bool, default=False
        Give b in standard deviations of each mode.
    limit : float or None, default=3.0
        Keep each parameter within this many standard deviations, in both directions, so that shapes stay plausible.

    Attributes
    ----------
    n_components_ : int
        The number of modes, m.
    components_ : array of shape (m, 2k)
    explained_variance_, explained_variance_ratio_ : arrays of shape (m,)
    mean_ : array of shape (2k,)

    Examples
    --------
    >>> import numpy as np
    >>> from skaam import ShapePCA
    >>> shapes = np.array([[0, 0, 4, 0, 2, height] for height in (2.0, 3.0, 4.0)])
    >>> ShapePCA().fit_transform(shapes).round(6).ravel().tolist()
    [-1.0, 0.0, 1.0]
    """

    def __init__(self, f_v: float = 0.98, *, whiten: bool = False, limit: float | None = 3.0) -> None:
        self.f_v = f_v
        self.whiten = whiten
        self.limit = limit

    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        """Learn the modes of `(n, 2k)` or `(n, k, 2)` aligned shapes. `y` is ignored."""
        check_fraction("f_v", self.f_v)
        check_choice("whiten", self.whiten, True, False)
        if self.limit is not None:
            check_positive("limit", self.limit)
        model = fit_subspace(self._rows(X, ensure_min_samples=2), self.f_v)
        self.mean_, self.components_, self.explained_variance_ = model["mean"], model["modes"], model["variances"]
        self.explained_variance_ratio_ = model["variances"] / (model["total_variance"] or 1.0)
        self.n_components_ = self._n_features_out = len(self.components_)
        return self

    def transform(self, X: ArrayLike) -> Floats:
        """Give each shape's parameters, `(n, m)`."""
        check_is_fitted(self)
        return self._limited(project(self._model(), self._rows(X, reset=False))) / self._units()

    def inverse_transform(self, X: ArrayLike) -> Floats:
        """Give the shapes, `(n, 2k)`, that have the parameters `X`."""
        check_is_fitted(self)
        b = check_array(X, dtype=np.float64)
        if b.shape[1] != self.n_components_:
            raise ValueError(f"Expected {self.n_components_} parameters a shape, but got {b.shape[1]}.")
        return reconstruct(self._model(), self._limited(b * self._units()))

    def _rows(self, X: Any, **checks: Any) -> Floats:
        if _is_list_of_records(X):
            raise TypeError(
                "ShapePCA takes aligned shapes, not faces. Put a fitter first, and then ProcrustesAligner()."
            )
        return validate_data(self, _flattened(X), dtype=np.float64, order="C", **checks)

    def _model(self) -> Subspace:
        variances = self.explained_variance_
        return Subspace(mean=self.mean_, modes=self.components_, variances=variances, total_variance=variances.sum())

    def _limited(self, b: Floats) -> Floats:
        return b if self.limit is None else clip_to_plausible(b, self.explained_variance_, self.limit)

    def _units(self) -> Floats | float:
        return np.sqrt(self.explained_variance_) if self.whiten and self.explained_variance_.all() else 1.0
