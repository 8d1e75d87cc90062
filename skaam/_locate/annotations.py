"""Checks that stop a fitter from learning from annotations that are plainly wrong."""

import os
import warnings
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from .._core.geometry.procrustes import align_shapes, as_complex, find_pose, generalized_mean
from .._core.geometry.schemes import known_scheme
from .._core.jit import Floats
from .._faces import Face, check_shapes, name_of
from .._images import ImageError, image_size, is_exif_turned
from .._parallel import map_faces

ACTIONS = ("raise", "drop", "keep")

# A misfit is the squared distance between two aligned shapes of unit norm.
_FEWEST_TO_COMPARE = 4  # shapes
_FEWEST_HANDED = 5  # points: a bending object with fewer can honestly turn into its own mirror image
_LEAST_MISFIT = 0.02
_GROSS_MISFIT = 0.2
_OUTLIER = 6.0  # times the median misfit
_EXPLAINED = 0.3  # a repair that leaves less than this share of the misfit names its cause
_LEAST_PIXELS = 4
_MAX_TILT = np.radians(60)
_MIRRORED = (
    "is a mirror image of most other shapes: its x and y are swapped, its y points up, its left and right are "
    "exchanged, or it is a specimen of the other side, whose image must be mirrored along with its points"
)


class BadAnnotation(NamedTuple):
    """A face whose landmarks look wrong."""

    row: int  # in the list that was checked
    name: str  # its image, and which object of that image it is
    cause: str  # continues the name to a sentence
    is_usable: bool = True  # whether a fitter could learn from it, if the user insists

    def __str__(self) -> str:
        return f"{self.name} {self.cause}."


def find_bad_annotations(faces: Sequence[Face], n_jobs: int | None = None) -> list[BadAnnotation]:
    """List all the offenders, in order, with one cause each. It reads only the images' sizes, and trains nothing."""
    names = _names(faces)
    shapes = {row: face.landmarks for row, face in enumerate(faces) if face.landmarks is not None}
    bad = {row: BadAnnotation(row, names[row], cause, False) for row, cause in _malformed(shapes)}
    rows = [row for row in shapes if row not in bad]
    if rows:
        stack = np.array([shapes[row] for row in rows])
        reference = _majority_mean(stack)
        upright = _upright(reference)

        def misplacement(index: int) -> str | None:
            return _misplacement(faces[rows[index]], stack[index], find_pose(reference, stack[index])[0] * upright)

        causes = map_faces(misplacement, range(len(rows)), n_jobs=n_jobs, verbose=False, shared_memory=True)
        for index, cause in [*_misordered(stack, reference), *enumerate(causes)]:
            if cause:
                bad.setdefault(rows[index], BadAnnotation(rows[index], names[rows[index]], cause))
    return sorted(bad.values())


def rows_to_drop(faces: Sequence[Face], action: str, n_jobs: int | None) -> list[int]:
    """Check the faces, and act on the offenders as a fitter's `on_bad_annotation` says."""
    bad = [each for each in find_bad_annotations(faces, n_jobs) if action != "keep" or not each.is_usable]
    if not bad:
        return []
    count = f"{len(bad)} of the {sum(face.landmarks is not None for face in faces)} annotations"
    listing = "".join(f"\n  {each}" for each in bad)
    if action == "drop":
        warnings.warn(f"Training leaves out {count}:{listing}", stacklevel=3)
        return [each.row for each in bad]
    advice = "Correct the landmarks, or pass on_bad_annotation='drop' to leave them out"
    if all(each.is_usable for each in bad):
        advice += ". If they are right, pass on_bad_annotation='keep'"
    raise ValueError(f"{count} {'looks' if len(bad) == 1 else 'look'} wrong:{listing}\n{advice}.")


def photo_of(face: Face) -> Hashable:
    """Give what the faces of one image have in common."""
    if isinstance(face.image, (str, os.PathLike)):
        return os.fspath(face.image)
    return id(face if face.image is None else face.image)


def _names(faces: Sequence[Face]) -> list[str]:
    """Name each face by its image, with its ID, and with its number if the image has several."""
    totals, seen, names = Counter(map(photo_of, faces)), Counter[Hashable](), []
    for row, face in enumerate(faces):
        photo, name = photo_of(face), name_of(face, row)
        seen[photo] += 1
        details = [f"object {seen[photo]} of {totals[photo]}"] if totals[photo] > 1 else []
        details += [str(face.name)] if face.name and str(face.name) not in name else []
        names.append(f"{name} ({', '.join(details)})" if details else name)
    return names


def _malformed(shapes: dict[int, Floats]) -> Iterator[tuple[int, str]]:
    """Find the shapes that have another point count than most, too few points or no extent."""
    usual, count = (Counter(map(len, shapes.values())).most_common(1) or [(0, 0)])[0]
    for row, points in shapes.items():
        if len(points) != usual:
            yield row, f"has {len(points)} points, but {count} of the {len(shapes)} shapes have {usual}"
            continue
        try:
            check_shapes(points[None], lambda _: "")
        except ValueError as error:
            yield row, str(error).strip(" .")


def _aligned(shapes: Floats, target: Floats) -> Floats:
    return align_shapes(np.ascontiguousarray(shapes), target, np.ones(len(target)), True)


def _misfits(shapes: Floats, target: Floats) -> Floats:
    return np.nansum((_aligned(shapes, target) - target) ** 2, axis=(1, 2))


def _majority_mean(shapes: Floats) -> Floats:
    """Average the shapes in the handedness that most have. A plain mean of both sides would fit both alike."""
    mean = generalized_mean(shapes)
    if shapes.shape[1] < _FEWEST_HANDED:
        return mean
    typical = _aligned(shapes, mean)[np.argsort(_misfits(shapes, mean))[len(shapes) // 4]]
    typical, mirrored = np.where(np.isnan(typical), mean, typical), shapes * [-1, 1]
    is_other_side = _misfits(mirrored, typical) < _misfits(shapes, typical)
    if not is_other_side.any():
        return mean
    is_minority = is_other_side if is_other_side.mean() <= 0.5 else ~is_other_side
    return generalized_mean(np.where(is_minority[:, None, None], mirrored, shapes))


def _misordered(shapes: Floats, target: Floats) -> Iterator[tuple[int, str]]:
    """Find the shapes that are unlike the others, but like them once mirrored or with their points reordered."""
    if len(shapes) < _FEWEST_TO_COMPARE:
        return
    misfits, mirrored = _misfits(shapes, target), _misfits(shapes * [-1, 1], target)
    outlying = max(_LEAST_MISFIT, _OUTLIER * float(np.median(np.minimum(misfits, mirrored))))
    least_mirrored = min(outlying, _GROSS_MISFIT) if len(target) >= _FEWEST_HANDED else _GROSS_MISFIT
    is_mirrored = (mirrored < _EXPLAINED * misfits) & (misfits > least_mirrored)
    yield from ((index, _MIRRORED) for index in np.flatnonzero(is_mirrored).tolist())
    for index in np.flatnonzero((misfits > outlying) & ~is_mirrored).tolist():
        known = np.flatnonzero(~np.isnan(shapes[index, :, 0]))
        costs = cdist(_aligned(shapes[index : index + 1], target)[0, known], target[known], "sqeuclidean")
        points, places = linear_sum_assignment(costs)
        repaired = np.full((1, *target.shape), np.nan)
        repaired[0, known[places]] = shapes[index, known[points]]
        if _misfits(repaired, target)[0] < _EXPLAINED * misfits[index]:
            worst = (costs[points, points] - costs[points, places]).argmax()
            where = f"point {known[worst]} (from 0) lies where the other shapes have point {known[places[worst]]}"
            yield index, f"has its points out of order: {where}"


def _upright(reference: Floats) -> complex:
    """The direction of a face's line of eyes in the reference shape. Any other object is upright as it mostly is."""
    scheme = known_scheme(reference)
    if scheme is None:
        return 1 + 0j
    left, right = (as_complex(reference)[eye].mean() for eye in scheme.parts[:2])
    return complex(right - left)


def _misplacement(face: Face, points: Floats, direction: complex) -> str | None:
    """Say why a shape seems to belong to an image of another size or orientation. An upright `direction` is real."""
    if face.image is None:
        return None
    try:
        size = image_size(face.image)
    except ImageError:
        return None  # no fault of the annotation, and whoever reads the image will name it
    known = points[~np.isnan(points[:, 0])]
    (left, top), (right, bottom) = known.min(axis=0), known.max(axis=0)

    def share_inside(width: int, height: int) -> float:
        return float(((known > -1) & (known < (width, height))).all(axis=1).mean())

    inside = share_inside(*size)
    if (abs(np.angle(direction)) > _MAX_TILT or inside + 0.2 < share_inside(*size[::-1])) and is_exif_turned(
        face.image
    ):
        return (
            "is turned by its EXIF tag, but its landmarks seem to be placed on the unturned pixels. "
            "skaam's coordinates are those of the photo as people see it"
        )
    where = f"is {size[0]}×{size[1]} pixels, but its landmarks span x {left:.4g} to {right:.4g}"
    where += f" and y {top:.4g} to {bottom:.4g}"
    if inside < 0.5:
        return f"{where}. They seem to belong to an image of another size or orientation"
    if max(right - left, bottom - top) < _LEAST_PIXELS:
        return f"{where}. Landmarks are in pixels, not in fractions of the image"
    return None
