"""What is known about a set of points: outlines, mirror pairs and parts. Unknown sets get it from their mean shape."""

from itertools import pairwise
from typing import TypedDict

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from ..jit import Floats, Ints
from .procrustes import apply_pose, find_pose, normalize


class Scheme(TypedDict):
    name: str | None
    outlines: list[list[int]]  # a closed outline repeats its first point
    mirror: list[int] | None  # the point that takes each point's place in a mirrored image
    parts: list[list[int]]  # for a face: the two eyes, the nose and the mouth
    jaw: list[int]
    eye_corners: list[int] | None  # the pair that normalises errors, by the scheme's convention


def _run(first: int, last: int) -> list[int]:
    return list(range(first, last + 1) if first <= last else range(first, last - 1, -1))


def _loop(first: int, last: int) -> list[int]:
    return [*_run(first, last), first]


def _swapping(n_points: int, *sides: tuple[list[int], list[int]]) -> list[int]:
    mirror = list(range(n_points))
    for left, right in sides:
        for one, other in zip(left, right, strict=True):
            mirror[one], mirror[other] = other, one
    return mirror


# fmt: off
KNOWN_SCHEMES = {
    68: Scheme(
        name="ibug68",
        outlines=[
            _run(0, 16), _run(17, 21), _run(22, 26), _run(27, 30), _run(31, 35),
            _loop(36, 41), _loop(42, 47), _loop(48, 59), _loop(60, 67),
        ],
        mirror=_swapping(
            68, (_run(0, 7), _run(16, 9)), (_run(17, 21), _run(26, 22)), ([31, 32], [35, 34]),
            (_run(36, 41), [45, 44, 43, 42, 47, 46]),
            ([48, 49, 50, 59, 58, 60, 61, 67], [54, 53, 52, 55, 56, 64, 63, 65]),
        ),
        parts=[_run(36, 41), _run(42, 47), _run(27, 35), _run(48, 67)],
        jaw=_run(0, 16),
        eye_corners=[36, 45],
    ),
    58: Scheme(
        name="imm58",
        outlines=[_run(0, 12), _loop(13, 20), _loop(21, 28), _run(29, 33), _run(34, 38), _loop(39, 46), _run(47, 57)],
        mirror=_swapping(
            58, (_run(0, 5), _run(12, 7)), (_run(13, 20), _run(21, 28)), (_run(29, 33), _run(34, 38)),
            ([39, 40, 46], [43, 42, 44]), (_run(47, 51), _run(57, 53)),
        ),
        parts=[_run(21, 28), _run(13, 20), _run(47, 57), _run(39, 46)],
        jaw=_run(0, 12),
        eye_corners=None,
    ),
    76: Scheme(
        name="muct76",
        outlines=[
            _run(0, 14), _loop(15, 20), _loop(21, 26), [27, 68, 28, 69, 29, 70, 30, 71, 27],
            [32, 72, 33, 73, 34, 74, 35, 75, 32], _run(37, 45), _loop(48, 59), [48, 60, 61, 62, 54, 63, 64, 65, 48],
        ],
        mirror=_swapping(
            76, (_run(0, 6), _run(14, 8)), (_run(15, 20), _run(21, 26)), (_run(27, 31), _run(32, 36)),
            ([37, 38, 39, 40, 46], [45, 44, 43, 42, 47]), ([48, 49, 50, 59, 58, 60, 65], [54, 53, 52, 55, 56, 62, 63]),
            (_run(68, 71), _run(72, 75)),
        ),
        parts=[[*_run(27, 31), *_run(68, 71)], [*_run(32, 36), *_run(72, 75)], [*_run(37, 47), 67], _run(48, 66)],
        jaw=_run(0, 14),
        eye_corners=None,
    ),
}
# fmt: on

_KNOWN_ASYMMETRY = 0.5  # of the shape's norm: a set of turned faces stays below it, other objects do not
_SAFE_ASYMMETRY = 0.05
_FEWEST_MIRRORED = 5  # three or four points are symmetric by chance
_N_PARTS = 5


def known_scheme(shape: Floats) -> Scheme | None:
    """Recognise a face scheme by its point count, if the shape also has that scheme's symmetry and order."""
    scheme = KNOWN_SCHEMES.get(len(shape))
    if scheme is None or np.isnan(shape).all():
        return None
    unit = normalize(shape)
    mirrored = np.ascontiguousarray(unit[scheme["mirror"]] * [-1, 1])
    asymmetry = np.sqrt(np.nansum((apply_pose(mirrored, *find_pose(mirrored, unit)) - unit) ** 2))
    return scheme if asymmetry < _KNOWN_ASYMMETRY else None


def scheme_of(mean: Floats) -> Scheme:
    """Give the known scheme of a mean shape, or else what can be inferred from it."""
    known = known_scheme(mean)
    if known is not None:
        return known
    seeds = spread_points(mean, _N_PARTS)
    nearest = cdist(mean, mean[seeds]).argmin(axis=1)
    parts = [np.flatnonzero(nearest == part).tolist() for part in np.unique(nearest)]
    return Scheme(name=None, outlines=[], mirror=_infer_mirror(mean), parts=parts, jaw=[], eye_corners=None)


def _infer_mirror(mean: Floats) -> list[int] | None:
    """Pair the points of a shape that is plainly symmetric about the vertical, if no pairing is in doubt."""
    if len(mean) < _FEWEST_MIRRORED:
        return None
    unit = normalize(mean)
    mirrored = unit * [-1, 1]
    for _ in range(2):  # the second round allows for a slight tilt
        points, partners = linear_sum_assignment(cdist(unit, mirrored, "sqeuclidean"))
        mirrored = apply_pose(mirrored, *find_pose(mirrored[partners], unit))
    distances = cdist(unit, mirrored)
    matched = distances[points, partners]
    distances[points, partners] = np.inf
    plain = np.linalg.norm(matched) < _SAFE_ASYMMETRY and (matched < distances.min(axis=1) / 2).all()
    return partners.tolist() if plain and (partners[partners] == points).all() else None


def spread_points(shape: Floats, count: int) -> Ints:
    """Pick up to `count` points that lie far apart."""
    chosen = [int(np.linalg.norm(shape - shape.mean(axis=0), axis=1).argmax())]
    distances = np.full(len(shape), np.inf)
    while len(chosen) < count:
        distances = np.minimum(distances, np.linalg.norm(shape - shape[chosen[-1]], axis=1))
        if not distances.any():
            break
        chosen.append(int(distances.argmax()))
    return np.sort(chosen)


def outline_neighbours(scheme: Scheme, mean: Floats) -> Ints:
    """Give each point two others, `(k, 2)`, whose difference runs along its outline.

    A point on no outline takes its nearest point in the mean shape, and the nearest on its other side.
    """
    neighbours = np.repeat(np.arange(len(mean))[:, None], 2, axis=1)
    for outline in reversed(scheme["outlines"]):
        for before, after in pairwise(outline):
            neighbours[after, 0], neighbours[before, 1] = before, after
    for point in np.flatnonzero(neighbours[:, 0] == neighbours[:, 1]):
        offsets = mean - mean[point]
        distances = np.linalg.norm(offsets, axis=1)
        distances[distances < 0.02 * distances.max()] = np.inf  # too near to give a steady direction
        nearest = distances.argmin()
        distances[offsets @ offsets[nearest] >= 0] = np.inf
        neighbours[point] = nearest, distances.argmin() if np.isfinite(distances).any() else point
    return neighbours
