"""Errors of found landmarks, and sizes and distances of shapes. An error of 0.05 is 5% of the normaliser."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from ._core.geometry.errors import FAILURE, mean_distances, object_sizes
from ._core.geometry.morphometry import partial_distances
from ._core.geometry.pdm import complete_shapes, reference_shape, to_model_frame
from ._core.geometry.schemes import KNOWN_SCHEMES, known_scheme
from ._core.jit import Floats
from ._faces import Face, FittedFace, check_shapes, name_of, stack_alike

__all__ = ["ced_auc", "centroid_size", "failure_rate", "landmark_error", "procrustes_distances", "variance_kept"]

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
        of its bounding box, 1, or the distance between two given points. "auto" is the `normalizer` of the
        found faces' `Scheme` if they carry one; or else "interocular" for 68-point faces and "diagonal" for others.

    Returns
    -------
    array of shape (n,)
        The errors.

    See Also
    --------
    failure_rate, ced_auc : Sum up the errors of a set.

    Examples
    --------
    >>> from skaam.metrics import landmark_error
    >>> true = [[0, 0], [30, 0], [0, 40]]
    >>> landmark_error(true, [[1, 0], [31, 0], [1, 40]], normalizer="diagonal")
    array([0.02])
    """
    found = _listed(found)
    truth, points, name = _paired_shapes(true, found)
    if normalizer == "auto" and (scheme := getattr(found[0], "scheme", None)):
        normalizer = tuple(scheme.normalizer or ()) or "diagonal"
    sizes = _sizes(truth, normalizer)
    for index in np.flatnonzero(~(sizes > 0))[:1]:
        raise ValueError(f"{name(index)} has no size by normalizer={normalizer!r}: its points coincide or are missing.")
    return mean_distances(truth, points) / sizes


def failure_rate(errors: ArrayLike, threshold: float = FAILURE) -> float:
    """Give the fraction of faces that were not found or whose error exceeds `threshold`.

    Parameters
    ----------
    errors : array of shape (n,)
        As `landmark_error` gives them.
    threshold : float, default=0.08
        The largest error of a fit that has not failed.

    Returns
    -------
    float
        From 0 to 1.

    See Also
    --------
    landmark_error : Measure the errors.
    skaam.plot.error_curves : Draw their distribution.

    Examples
    --------
    >>> from skaam.metrics import failure_rate
    >>> failure_rate([0.02, 0.03, 0.05, 0.30])
    0.25
    """
    return float(np.mean(_as_errors(errors, threshold) > threshold))


def ced_auc(errors: ArrayLike, threshold: float = FAILURE) -> float:
    """Give the area under the cumulative error curve up to `threshold`, as a fraction of the largest possible.

    Parameters
    ----------
    errors : array of shape (n,)
        As `landmark_error` gives them.
    threshold : float, default=0.08
        The largest error of a fit that has not failed.

    Returns
    -------
    float
        From 0 to 1.

    See Also
    --------
    landmark_error : Measure the errors.
    skaam.plot.error_curves : Draw their distribution.

    Examples
    --------
    >>> from skaam.metrics import ced_auc
    >>> ced_auc([0.0, 0.04, 0.30], threshold=0.08)
    0.5
    """
    return float(np.mean(np.maximum(1 - _as_errors(errors, threshold) / threshold, 0)))


def centroid_size(shapes: Shapes) -> Floats:
    """Give each shape's centroid size: the root of the summed squared distances of its points from their mean.

    Parameters
    ----------
    shapes : array of shape (n, k, 2) or (k, 2), or list of faces
        Either all the faces have a `scale`, or none has.

    Returns
    -------
    array of shape (n,)
        The sizes, in the unit of `scale` or else in pixels. A shape with a missing point has the size NaN.

    See Also
    --------
    procrustes_distances : What is left of a difference once size is removed.

    References
    ----------
    .. [1] F. L. Bookstein, "Morphometric Tools for Landmark Data", Cambridge University Press, 1991.

    Examples
    --------
    >>> from skaam import Face
    >>> from skaam.metrics import centroid_size
    >>> centroid_size([Face(None, [[0, 0], [6, 0], [6, 8], [0, 8]], scale=0.5)])
    array([5.])
    """
    shapes = _listed(shapes)
    points, name = _named_shapes(shapes)
    scales = np.array([getattr(face, "scale", None) or np.nan for face in shapes[: len(points)]])
    if 0 < np.isnan(scales).sum() < len(scales):
        raise ValueError(
            f"{name(int(np.isnan(scales).argmax()))} has no scale, but {np.isfinite(scales).sum()} of the "
            f"{len(scales)} shapes have one, so the sizes would be in different units."
        )
    return np.sqrt(points.var(axis=1).sum(axis=1) * points.shape[1]) * np.nan_to_num(scales, nan=1.0)


def procrustes_distances(shapes: Shapes, others: Shapes | None = None) -> Floats:
    """Give the partial Procrustes distance of each pair of shapes.

    It is the root of the summed squared distances between their points, once both are centred, have a centroid size
    of 1 and are rotated to fit best. No shape is mirrored.

    Parameters
    ----------
    shapes : array of shape (n, k, 2) or (k, 2), or list of faces
        A pair is compared on the points that both have. With fewer than three of those, its distance is NaN.
    others : array of shape (m, k, 2) or (k, 2), or list of faces, optional
        What to compare them with, such as a `ProcrustesAligner`'s `mean_shape_`. The default is `shapes`.

    Returns
    -------
    array of shape (n, m)
        The distances, from 0 to √2.

    See Also
    --------
    skaam.ProcrustesAligner : Align a set of shapes to their mean.

    References
    ----------
    .. [1] I. L. Dryden and K. V. Mardia, "Statistical Shape Analysis", 2nd edition, Wiley, 2016.

    Examples
    --------
    >>> from skaam.metrics import procrustes_distances
    >>> procrustes_distances([[[0, 0], [4, 0], [2, 3]], [[0, 0], [4, 0], [2, 1]]]).round(2)
    array([[0.  , 0.43],
           [0.43, 0.  ]])
    """
    first = _checked_shapes(shapes)
    if others is None:
        upper = np.triu(partial_distances(first, first), 1)
        return upper + upper.T  # exactly symmetric, as scipy's clustering demands
    second = _checked_shapes(others)
    if first.shape[1] != second.shape[1]:
        raise ValueError(f"The shapes have {first.shape[1]} points, but the others have {second.shape[1]}.")
    return partial_distances(first, second)


def variance_kept(true: Shapes, found: Shapes) -> float:
    """Give the total variance of the found shapes over that of the annotated ones, after Procrustes alignment.

    A fitter draws shapes towards the mean, so the share is mostly below 1, and differences between groups then come
    out too small. Noise in the found points raises it.

    Parameters
    ----------
    true, found : arrays of shape (n, k, 2), or lists of faces
        The same faces, at least two. Those that were not found do not count, nor do points that are NaN in either.

    Returns
    -------
    float
        The share; NaN if the annotated shapes do not vary.

    See Also
    --------
    landmark_error : How far the found points are from the annotated ones.

    Examples
    --------
    >>> from skaam.metrics import variance_kept
    >>> true, found = ([[[0, 0], [40, 0], [20, 30 + step]] for step in steps] for steps in ([-2, 2], [-1, 1]))
    >>> round(variance_kept(true, found), 2)
    0.25
    """
    truth, points, _ = _paired_shapes(true, found)
    missing = np.isnan(truth + points)
    usable = (~missing[..., 0]).sum(axis=1) >= 3
    if usable.sum() < 2:
        raise ValueError(f"A variance needs at least 2 faces that were found, but got {usable.sum()}.")
    seen = ~missing[usable, :, 0].all(axis=0)
    truth, points = (np.where(missing, np.nan, each)[usable][:, seen].copy() for each in (truth, points))
    mean = reference_shape(truth)
    whole, kept = (np.nanvar(to_model_frame(each, mean), axis=0).sum() for each in (truth, points))
    return float(kept / whole) if whole > np.finfo(float).eps ** 1.5 else np.nan


def _as_errors(errors: ArrayLike, threshold: float) -> Floats:
    values = np.asarray(errors, dtype=np.float64)
    if values.ndim != 1 or not len(values) or (values < 0).any():
        raise ValueError(f"Expected one error a face, as landmark_error gives them, but got shape {values.shape}.")
    if not threshold > 0:
        raise ValueError(f"threshold must be above 0, but is {threshold!r}.")
    return np.where(np.isnan(values), np.inf, values)


def _listed(shapes: Any) -> Any:
    """Give something that can be read more than once, and indexed by place."""
    if isinstance(shapes, np.ndarray):
        return shapes
    if isinstance(shapes, (Face, FittedFace)):
        return [shapes]
    return [shape.copy() if isinstance(shape, np.ndarray) else shape for shape in shapes]  # an iterator may reuse one


def _checked_shapes(shapes: Shapes) -> Floats:
    points, name = _named_shapes(shapes)
    check_shapes(points, name)
    return points


def _paired_shapes(true: Shapes, found: Shapes) -> tuple[Floats, Floats, Callable[[int], str]]:
    (truth, name), (points, _) = _named_shapes(true), _named_shapes(found)
    check_shapes(truth, name)
    if points.shape != truth.shape:
        raise ValueError(f"The true shapes are {truth.shape}, but the found ones are {points.shape}.")
    return truth, points, name


def _named_shapes(shapes: Any) -> tuple[Floats, Callable[[int], str]]:
    """Give `(n, k, 2)`, and what names each shape."""
    if isinstance(shapes, np.ndarray) and shapes.ndim == 3 and shapes.shape[2] == 2 and len(shapes):
        return np.ascontiguousarray(shapes, dtype=np.float64), "Face {}".format
    items = list(_listed(shapes))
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
