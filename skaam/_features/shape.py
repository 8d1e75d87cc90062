"""Shape features: the points, with position, size and rotation removed."""

from collections.abc import Iterable, Iterator
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from .._core.geometry import morphometry
from .._core.geometry.pdm import complete_shapes
from .._core.geometry.procrustes import align_shapes, distance_variance_weights, generalized_mean, to_tangent_plane
from .._core.jit import Floats
from .._core.learning.subspace import fill_missing, fit_subspace
from .._estimator import check_choice
from .._faces import Face, FittedFace, as_fitted_faces, as_list, check_shapes, name_of, public, shapes_of
from .base import FeatureStep

_FILLING_VARIANCE = 0.99
_FILLING_SHAPES, _HANDEDNESS_SHAPES = 2000, 100  # enough to learn each from
_MOST_NAMED = 20


def is_list_of_records(X: Any) -> bool:
    items = X if isinstance(X, (list, tuple)) or getattr(X, "dtype", None) == np.dtype(object) else ()
    return isinstance(next(iter(items), None), (Face, FittedFace, str, PathLike))


def flattened(X: Any) -> Any:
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
    """Remove position, size and rotation from shapes, by generalised Procrustes analysis.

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
    mirrored : {"raise", "reflect", "keep"}, default="raise"
        What to do with a specimen that is the mirror image of the others, such as a left wing among right ones:
        name it in a `ValueError`, turn it over, or align it as it is, which lets it dominate the variance.

    Attributes
    ----------
    mean_shape_ : array of shape (k, 2)
        The mean, centred and of unit norm.
    weights_ : array of shape (k,)
        The weights that are used.
    mirror_distance_ : float
        A shape counts as mirrored if it is farther from the mean than this, and its mirror image is four times as
        close. It is infinite for shapes that have no handedness, and with `mirrored="keep"`.
    shape_model_ : dict
        The `mean`, `modes` and `variances` of the aligned shapes, from which missing points are filled in.
    n_features_in_ : int
        2k.
    feature_names_in_ : array of shape (2k,)
        The columns' names, if the table had any.

    See Also
    --------
    ShapePCA : The principal modes of aligned shapes.
    skaam.metrics.centroid_size : The size that alignment removes.
    skaam.metrics.procrustes_distances : The distances between shapes.

    References
    ----------
    .. [1] J. C. Gower, "Generalized Procrustes analysis", Psychometrika 40(1), 1975.
    .. [2] T. F. Cootes, C. J. Taylor, D. H. Cooper and J. Graham, "Active shape models: their training and
       application", Computer Vision and Image Understanding 61(1), 1995.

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
        self,
        weights: str | ArrayLike | None = None,
        *,
        scaling: str = "least_squares",
        tangent: bool = True,
        mirrored: str = "raise",
    ) -> None:
        self.weights = weights
        self.scaling = scaling
        self.tangent = tangent
        self.mirrored = mirrored

    def fit(self, X: Iterable[FittedFace] | ArrayLike, y: Any = None) -> Self:
        """Learn the mean shape.

        Parameters
        ----------
        X : list of FittedFace, or array of shape (n, k, 2) or (n, 2k)
            The shapes.
        y : None
            Ignored.

        Returns
        -------
        self
            The fitted step.
        """
        check_choice("scaling", self.scaling, "least_squares", "symmetric")
        check_choice("tangent", self.tangent, True, False)
        check_choice("mirrored", self.mirrored, "raise", "reflect", "keep")
        shapes, faces = self._shapes(X, reset=True)
        self.mirror_distance_ = np.inf
        if self.mirrored != "keep":
            usual, self.mirror_distance_ = morphometry.find_handedness(_some(shapes, _HANDEDNESS_SHAPES))
            shapes = self._unmirrored(shapes, faces, usual)
        self.weights_ = self._point_weights(shapes)
        self.mean_shape_ = generalized_mean(shapes, self.weights_, self.scaling == "symmetric")
        complete = self._aligned(complete_shapes(_some(shapes, _FILLING_SHAPES), self.mean_shape_))
        self.shape_model_ = fit_subspace(complete, _FILLING_VARIANCE)
        return self

    def transform(self, X: Iterable[FittedFace] | ArrayLike) -> Floats:
        """Align each shape to the mean.

        Parameters
        ----------
        X : list of FittedFace, or array of shape (n, k, 2) or (n, 2k)
            The shapes.

        Returns
        -------
        array of shape (n, 2k)
            The aligned shapes, as rows `x0, y0, x1, y1, …`.
        """
        return self._transform(X)[0]

    def align(self, X: Iterable[FittedFace] | ArrayLike) -> list[Face]:
        """Align each shape to the mean, and keep it as a named record that `skaam.io.write_landmarks` can write.

        Parameters
        ----------
        X : list of FittedFace, or array of shape (n, k, 2) or (n, 2k)
            The shapes.

        Returns
        -------
        list of Face
            Bare shapes of about unit size, so without a scale. Each has its face's subject, and its name or else
            that of its image file.
        """
        rows, faces = self._transform(X)
        shapes = rows.reshape(len(rows), -1, 2)
        if not faces:
            return [Face(None, shape) for shape in shapes]
        return [Face(None, shape, subject=f.subject, name=_name(f)) for shape, f in zip(shapes, faces, strict=True)]

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Name the columns by axis and point.

        Parameters
        ----------
        input_features : None
            Ignored.

        Returns
        -------
        array of str
            The names `x0, y0, x1, y1, …`.
        """
        check_is_fitted(self)
        return np.array([f"{axis}{point}" for point in range(len(self.mean_shape_)) for axis in "xy"], dtype=object)

    def _migrate(self, state: dict[str, Any], version: int) -> None:
        super()._migrate(state, version)
        if "mean_shape_" in state:
            state.setdefault("mirror_distance_", np.inf)

    def _transform(self, X: Any) -> tuple[Floats, list[FittedFace]]:
        check_is_fitted(self, "shape_model_")
        shapes, faces = self._shapes(X, reset=False)
        return fill_missing(self.shape_model_, self._aligned(self._unmirrored(shapes, faces, self.mean_shape_))), faces

    def _unmirrored(self, shapes: Floats, faces: list[FittedFace], mean: Floats) -> Floats:
        if self.mirrored == "keep" or np.isinf(self.mirror_distance_):
            return shapes
        flipped = morphometry.are_mirrored(shapes, mean, self.mirror_distance_)
        if not flipped.any():
            return shapes
        if self.mirrored == "reflect":
            return np.where(flipped[:, None, None], morphometry.mirrored(shapes), shapes)
        names = [_full_name(faces[row], row) if faces else f"Shape {row}" for row in np.flatnonzero(flipped).tolist()]
        listed = ", ".join(names[:_MOST_NAMED]) + f" and {len(names) - _MOST_NAMED:,} more" * (len(names) > _MOST_NAMED)
        raise ValueError(
            f"{listed}: mirrored against the other shapes, or with left and right points swapped. Correct the points, "
            "or pass mirrored='reflect' to turn such shapes over, or mirrored='keep' to align them as they are."
        )

    def _aligned(self, shapes: Floats) -> Floats:
        aligned = align_shapes(shapes, self.mean_shape_, self.weights_, self.scaling == "symmetric")
        return (to_tangent_plane(aligned, self.mean_shape_) if self.tangent else aligned).reshape(len(shapes), -1)

    def _shapes(self, X: Any, *, reset: bool) -> tuple[Floats, list[FittedFace]]:
        """Give the checked shapes, and their records if they came as such."""
        X = as_list(X) if isinstance(X, Iterator) else X
        faces = as_fitted_faces(X, type(self).__name__) if is_list_of_records(X) else []
        if faces:
            X = shapes_of(faces, None if reset else len(self.mean_shape_))
        flat = validate_data(
            self, flattened(X), reset=reset, dtype=np.float64, order="C", ensure_all_finite="allow-nan"
        )
        return self._as_shapes(flat), faces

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


def _some(shapes: Floats, most: int) -> Floats:
    """Take evenly spaced shapes, and for each point one that has it."""
    rows = np.arange(0, len(shapes), -(-len(shapes) // most))
    unseen = np.isnan(shapes[rows, :, 0]).all(axis=0)
    return shapes[np.union1d(rows, np.isnan(shapes[:, unseen, 0]).argmin(axis=0))]


def _name(face: FittedFace) -> str | None:
    return face.name or (Path(face.image).name if isinstance(face.image, (str, PathLike)) else None)


def _full_name(face: FittedFace, row: int) -> str:
    """One image may hold several specimens."""
    where = name_of(face, row)
    return where if face.name in (None, where) else f"{face.name} in {where}"
