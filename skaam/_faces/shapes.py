"""Stack the faces' points, and name the shape that is at fault."""

from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from .._core.geometry.errors import bounds
from .records import Face, FittedFace, name_of


def stack_shapes(
    shapes: Sequence[NDArray[np.float64]], names: Sequence[str], n_points: int | None = None
) -> NDArray[np.float64]:
    """Stack shapes as `(n, k, 2)`, and name any that has another point count, too few points or no extent.

    `n_points` is the count that a fitted model needs.
    """
    stacked = stack_alike(shapes, names, n_points)
    check_shapes(stacked, names.__getitem__)
    return stacked


def stack_alike(
    shapes: Sequence[NDArray[np.float64]], names: Sequence[str], n_points: int | None = None
) -> NDArray[np.float64]:
    """Stack shapes as `(n, k, 2)`, and name any that has another point count."""
    counts = Counter(len(shape) for shape in shapes)
    expected = n_points or (counts.most_common(1)[0][0] if counts else 0)
    for shape, name in zip(shapes, names, strict=True):
        if len(shape) != expected:
            others = "the model has" if n_points else f"{counts[expected]} of the {len(shapes)} shapes have"
            raise ValueError(f"{name} has {len(shape)} points, but {others} {expected}. A model needs one scheme.")
    return np.array(shapes, dtype=np.float64).reshape(len(shapes), expected, 2)


def check_shapes(shapes: NDArray[np.float64], name: Callable[[int], str]) -> None:
    """Name the first of `(n, k, 2)` shapes that has too few points or no extent."""
    n_known = np.isfinite(shapes[..., 0]).sum(axis=1)
    for index in np.flatnonzero(n_known < 3)[:1]:
        raise ValueError(f"{name(index)} has {n_known[index]} known points, and a shape needs at least 3.")
    if len(shapes):
        low, high = bounds(shapes)
        for index in np.flatnonzero((high - low <= 1e-12 * np.abs(high)).all(axis=0))[:1]:
            raise ValueError(f"{name(index)} has no extent: all its points lie in one place.")


def shapes_of(faces: Sequence[Face] | Sequence[FittedFace], n_points: int | None = None) -> NDArray[np.float64]:
    """Stack and check the faces' points."""
    names = [name_of(face, index) for index, face in enumerate(faces)]
    shapes = [np.empty((0, 2)) if face.landmarks is None else face.landmarks for face in faces]
    return stack_shapes(shapes, names, n_points)
