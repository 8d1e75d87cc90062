"""Checks that stop a fitter from learning from annotations that are plainly wrong."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from .._core.geometry.procrustes import align_shapes, normalize
from .._core.jit import Floats

_FEWEST_TO_COMPARE = 4
_LEAST_MISFIT = 0.02  # squared distance between unit shapes
_OUTLIER = 6.0  # times the median misfit
_EXPLAINED = 0.3  # a repair that leaves less than this share of the misfit names its cause
_LEAST_PIXELS = 4
_MAX_TILT = np.radians(60)


def check_point_order(shapes: Floats, reference: Floats, names: Sequence[str]) -> None:
    """Name a shape that is unlike the others, but like them once it is mirrored or its points are reordered."""
    if len(shapes) < _FEWEST_TO_COMPARE:
        return
    target = normalize(reference)

    def aligned(stack: Floats) -> Floats:
        return align_shapes(np.ascontiguousarray(stack), target, np.ones(len(target)), True)

    def misfit(stack: Floats) -> Floats:
        return np.nansum((aligned(stack) - target) ** 2, axis=(1, 2))

    misfits = misfit(shapes)
    mirrored = misfit(shapes * [-1, 1]) < _EXPLAINED * misfits
    for index in np.flatnonzero(mirrored & (misfits > 10 * _LEAST_MISFIT))[:1].tolist():
        raise ValueError(
            f"{names[index]} is a mirror image of most other shapes{_others(mirrored)}: its x and y are swapped, its "
            "y points up, or its left and right are exchanged. Correct its landmarks, or mirror its image with them."
        )
    for index in np.flatnonzero(misfits > max(_LEAST_MISFIT, _OUTLIER * np.median(misfits))).tolist():
        known = np.flatnonzero(~np.isnan(shapes[index, :, 0]))
        costs = cdist(aligned(shapes[index : index + 1])[0, known], target[known], "sqeuclidean")
        points, places = linear_sum_assignment(costs)
        repaired = np.full((1, *target.shape), np.nan)
        repaired[0, known[places]] = shapes[index, known[points]]
        if misfit(repaired)[0] < _EXPLAINED * misfits[index]:
            worst = (costs[points, points] - costs[points, places]).argmax()
            raise ValueError(
                f"{names[index]} has its points out of order: point {known[worst]} (from 0) lies where the other "
                f"shapes have point {known[places[worst]]}. Correct its landmarks, or leave it out."
            )


def _others(flagged: np.ndarray) -> str:
    return f" (as are {flagged.sum() - 1} more)" if flagged.sum() > 1 else ""


def check_placement(points: Floats, size: tuple[int, int], name: str, *, exif_turned: bool, tilt: float) -> None:
    """Name a shape that belongs to an image of another size or orientation. `tilt` is from upright, in radians."""
    known = points[~np.isnan(points[:, 0])]
    (left, top), (right, bottom) = known.min(axis=0), known.max(axis=0)
    where = f"{name} is {size[0]}×{size[1]} pixels, but its landmarks span x {left:.4g} to {right:.4g}"
    where += f" and y {top:.4g} to {bottom:.4g}"

    def share_inside(width: int, height: int) -> float:
        return float(((known > -1) & (known < (width, height))).all(axis=1).mean())

    if exif_turned and (abs(tilt) > _MAX_TILT or share_inside(*size) + 0.2 < share_inside(*size[::-1])):
        raise ValueError(
            f"{name} is turned by its EXIF tag, but its landmarks seem to be placed on the unturned pixels. "
            "skaam's coordinates are those of the photo as people see it."
        )
    if share_inside(*size) < 0.5:
        raise ValueError(f"{where}. They seem to belong to an image of another size or orientation.")
    if max(right - left, bottom - top) < _LEAST_PIXELS:
        raise ValueError(f"{where}. Landmarks are in pixels, not in fractions of the image.")
