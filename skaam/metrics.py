"""Errors of found landmarks. They are fractions: 0.05 is 5% of the normaliser."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from ._core.geometry.errors import FAILURE, mean_distances, object_sizes
from ._core.geometry.pdm import complete_shapes, reference_shape
from ._core.geometry.schemes import KNOWN_SCHEMES, known_scheme
from ._core.jit import Floats
from ._faces import Face, FittedFace, check_shapes, name_of, stack_alike

__all__ = ["ced_auc", "failure_rate", "landmark_error"]

Shapes: TypeAlias = ArrayLike | Sequence[Face] | Sequence[FittedFace]
Normalizer: TypeAlias = Literal["auto", "interocular", "diagonal", "pixels"] | tuple[int, int]


def landmark_error(true: Shapes, found: Shapes, *, normalizer: Normalizer = "auto") -> Floats:
    """Give each face's mean distance from the found points to the true ones, divided by its size.

    Parameters
    ----------
    true, found : arrays of shape (n, k, 2) or (k, 2), or lists of faces
        Points that are NaN in `true` do not count. A face that was not found has an infinite error.
    normalizer : {"auto", "interocular", "diagonal", "pixels"} or (int, int), default="auto"
        The size of a true shape: the distance between the outer eye corners of the 68-point scheme, the diagonal
        of its bounding box, 1, or the distance between two given points. "auto" is "interocular" for 68-point
        faces and "diagonal" for anything else.

    Returns
    -------
    array of shape (n,)

    Examples
    --------
    >>> from skaam.metrics import landmark_error
    >>> true = [[0, 0], [30, 0], [0, 40]]
    >>> landmark_error(true, [[1, 0], [31, 0], [1, 40]], normalizer="diagonal")
    array([0.02])
    """
    (truth, name), (points, _) = _named_shapes(true), _named_shapes(found)
    check_shapes(truth, name)
    if points.shape != truth.shape:
        raise ValueError(f"The true shapes are {truth.shape}, but the found ones are {points.shape}.")
    sizes = _sizes(truth, normalizer)
    for index in np.flatnonzero(~(sizes > 0))[:1]:
        raise ValueError(f"{name(index)} has no size by normalizer={normalizer!r}: its points coincide or are missing.")
    return mean_distances(truth, points) / sizes


def failure_rate(errors: ArrayLike, threshold: float = FAILURE) -> float:
    """Give the fraction of faces that were not found or whose error exceeds `threshold`.

    Examples
    --------
    >>> from skaam.metrics import failure_rate
    >>> failure_rate([0.02, 0.03, 0.05, 0.30])
    0.25
    """
    return float(np.mean(_as_errors(errors, threshold) > threshold))


def ced_auc(errors: ArrayLike, threshold: float = FAILURE) -> float:
    """Give the area under the cumulative error curve up to `threshold`, as a fraction of the largest possible.

    Examples
    --------
    >>> from skaam.metrics import ced_auc
    >>> ced_auc([0.0, 0.04, 0.30], threshold=0.08)
    0.5
    """
    return float(np.mean(np.maximum(1 - _as_errors(errors, threshold) / threshold, 0)))


def _as_errors(errors: ArrayLike, threshold: float) -> Floats:
    values = np.asarray(errors, dtype=np.float64)
    if values.ndim != 1 or not len(values) or (values < 0).any():
        raise ValueError(f"Expected one error a face, as landmark_error gives them, but got shape {values.shape}.")
    if not threshold > 0:
        raise ValueError(f"threshold must be above 0, but is {threshold!r}.")
    return np.where(np.isnan(values), np.inf, values)


def _named_shapes(shapes: Any) -> tuple[Floats, Callable[[int], str]]:
    """Give `(n, k, 2)`, and what names each shape."""
    if isinstance(shapes, np.ndarray) and shapes.ndim == 3 and shapes.shape[2] == 2 and len(shapes):
        return np.ascontiguousarray(shapes, dtype=np.float64), "Face {}".format
    items: list[Any] = [shapes] if isinstance(shapes, (Face, FittedFace)) else list(shapes)
    if not items:
        raise ValueError("Expected at least one shape, but got none.")
    if not isinstance(items[0], (Face, FittedFace)):
        items = [Face(None, np.asarray(points)) for points in ([items] if np.ndim(items[0]) == 1 else items)]
    names = [name_of(face, index) for index, face in enumerate(items)]
    for face, name in zip(items, names, strict=True):
        if face.landmarks is None:
            raise ValueError(f"{name} has no landmarks to compare.")
    return stack_alike([face.landmarks for face in items], names), names.__getitem__


def _sizes(shapes: Floats, normalizer: Normalizer) -> Floats:
    if normalizer == "pixels":
        return np.ones(len(shapes))
    pair = _pair(shapes, normalizer)
    if pair is not None and np.isnan(shapes[:, pair]).any() and not np.isnan(shapes).all(axis=0).any():
        shapes = complete_shapes(shapes, reference_shape(shapes))  # a hidden eye corner must not cost the face
    return object_sizes(shapes, pair)


def _pair(shapes: Floats, normalizer: Normalizer) -> list[int] | None:
    n_points = shapes.shape[1]
    if normalizer == "diagonal":
        return None
    if normalizer == "auto":
        scheme = next(filter(None, map(known_scheme, shapes[:100])), None)
        return scheme.normalizer if scheme else None
    if normalizer == "interocular" and n_points == 68:
        return KNOWN_SCHEMES["ibug68"].normalizer
    if isinstance(normalizer, (tuple, list)) and len(normalizer) == 2 and all(i in range(n_points) for i in normalizer):
        return list(normalizer)
    raise ValueError(
        f"normalizer={normalizer!r} does not suit {n_points} points. Use 'auto', 'diagonal', 'pixels', "
        "'interocular' for 68 points, or the indices of two points."
    )
