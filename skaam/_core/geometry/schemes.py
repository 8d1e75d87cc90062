"""What is known about a set of points: outlines, mirror pairs and parts. Unknown sets get it from their mean shape."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import partial
from itertools import chain, pairwise
from numbers import Integral
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from ..jit import Floats, Ints
from .face_schemes import FACE_SCHEMES
from .procrustes import apply_pose, find_pose, normalize


@dataclass(frozen=True)
class Scheme:
    """What is known about a set of points. Give it to a fitter as `scheme=`.

    Every field is optional. A point is given by its index from 0, or by one of `point_names`, and is stored as its
    index.

    Parameters
    ----------
    outlines : list of lists of points, optional
        The curves that join the points; a closed one repeats its first point. Drawings show them, and the ASM
        searches across them.
    mirror_pairs : list of pairs of points, optional
        The points that change places in a mirrored image; all others lie on the axis. A fitter then also learns from
        mirrored copies. `None` pairs the points of a plainly symmetric shape, and `[]` forbids mirroring.
    point_names : list of str, optional
        A name for every point.
    normalizer : pair of points, optional
        The two points whose distance is the unit of an error. By default, the unit is the diagonal of the shape's
        bounding box.
    parts : list of lists of points, optional
        Two or more groups, such as the eyes, nose and mouth. A search starts by aligning the mean shape to their
        centres. By default, they are groups of neighbouring points.
    jaw : list of points, optional
        Points on a silhouette, with background beside them. `TextureDescriptor` and the finer levels of the cascade
        read no pixels there.
    n_points : int, optional
        The number of points, if it is to be checked.
    name : str, optional
        What to call the scheme.

    See Also
    --------
    Fitter : Takes a scheme, and has the completed one as `scheme_`.

    Examples
    --------
    >>> from skaam import Scheme
    >>> mouse = Scheme(
    ...     point_names=["snout", "left ear", "right ear", "tail"],
    ...     outlines=[["snout", "left ear", "tail", "right ear", "snout"]],
    ...     mirror_pairs=[("left ear", "right ear")],
    ...     normalizer=("snout", "tail"),
    ... )
    >>> mouse.normalizer
    [0, 3]
    """

    outlines: list[list[Any]] = field(default_factory=list)
    mirror_pairs: list[Any] | None = None
    point_names: list[str] | None = None
    normalizer: Any = None
    _: KW_ONLY
    parts: list[list[Any]] = field(default_factory=list)
    jaw: list[Any] = field(default_factory=list)
    n_points: int | None = None
    name: str | None = None

    def __post_init__(self) -> None:
        store = partial(object.__setattr__, self)
        if self.point_names is not None:
            names = [*map(str, _listed("point_names", self.point_names))]
            _refuse_repeats("point_names", names)
            if self.n_points not in (None, len(names)):
                raise ValueError(f"The scheme has {len(names)} point_names, but n_points is {self.n_points}.")
            store("point_names", names)
            store("n_points", len(names))
        store("outlines", self._groups("outlines", least=2))
        store("parts", self._groups("parts", least=1))
        store("jaw", self._indices("jaw", self.jaw))
        if len(self.parts) == 1:
            raise ValueError("The scheme has one part, but a pose needs at least two.")
        _refuse_repeats("parts", [str(sorted(part)) for part in self.parts])
        if self.mirror_pairs is not None:
            store("mirror_pairs", [self._pair("mirror_pairs", p) for p in _listed("mirror_pairs", self.mirror_pairs)])
            _refuse_repeats("mirror_pairs", chain.from_iterable(self.mirror_pairs))
        if self.normalizer is not None:
            store("normalizer", self._pair("normalizer", self.normalizer))

    @staticmethod
    def named(name: str) -> "Scheme":
        """Give one of the built-in face schemes.

        Parameters
        ----------
        name : {"ibug68", "muct76", "imm58"}
            The 68 points of CK+ and 300-W, MUCT's 76 or IMM's 58.

        Returns
        -------
        Scheme
            A copy, which `dataclasses.replace` can vary.
        """
        if name not in KNOWN_SCHEMES:
            raise ValueError(f"The built-in schemes are {', '.join(map(repr, KNOWN_SCHEMES))}, not {name!r}.")
        return replace(KNOWN_SCHEMES[name])

    def _indices(self, what: str, points: Any) -> list[int]:
        indices = []
        for point in _listed(what, points):
            if isinstance(point, str) and point in (self.point_names or ()):
                indices.append((self.point_names or []).index(point))
            elif isinstance(point, Integral) and 0 <= int(point) < (self.n_points or np.inf):
                indices.append(int(point))
            else:
                limit = f" to {self.n_points - 1}" if self.n_points else ""
                raise ValueError(
                    f"The scheme has the point {point!r} in {what}; expected an index from 0{limit}, "
                    "or one of point_names."
                )
        return indices

    def _groups(self, what: str, least: int) -> list[list[int]]:
        groups = [self._indices(what, group) for group in _listed(what, getattr(self, what))]
        if any(len(group) < least for group in groups):
            raise ValueError(f"Each of the scheme's {what} needs at least {least} point{'s' * (least > 1)}.")
        return groups

    def _pair(self, what: str, points: Any) -> list[int]:
        pair = self._indices(what, points)
        if len(pair) != 2 or pair[0] == pair[1]:
            raise ValueError(f"The scheme has {points!r} in {what}; expected two different points.")
        return pair


Scheme.__module__ = "skaam"  # saved models never name a private file


def _listed(what: str, items: Any) -> list[Any]:
    if isinstance(items, str) or not isinstance(items, Iterable):
        raise ValueError(f"The scheme has {items!r} in {what}, where a list is expected.")
    return list(items)


def _refuse_repeats(what: str, items: Iterable[Any]) -> None:
    for item, count in Counter(items).items():
        if count > 1:
            raise ValueError(f"The scheme has {item!r} more than once in {what}.")


KNOWN_SCHEMES = {name: Scheme(name=name, **fields) for name, fields in FACE_SCHEMES.items()}

_KNOWN_ASYMMETRY = 0.5  # of the shape's norm: a set of turned faces stays below it, other objects do not
_SAFE_ASYMMETRY = 0.05  # below it, a shape is plainly symmetric
_FEWEST_MIRRORED = 5  # three or four points are symmetric by chance
_N_PARTS = 5  # that are inferred


def as_scheme(scheme: Any) -> Scheme | None:
    """Check the value of a `scheme` parameter."""
    if scheme is None or isinstance(scheme, Scheme):
        return scheme
    if isinstance(scheme, str):
        return Scheme.named(scheme)
    raise ValueError(f"scheme must be a Scheme, the name of a built-in one or None, but is {scheme!r}.")


def check_point_count(scheme: Scheme, n_points: int) -> None:
    """Require that a scheme suits shapes of `n_points` points."""
    if scheme.n_points not in (None, n_points):
        raise ValueError(f"The scheme has {scheme.n_points} points, but the shapes have {n_points}.")
    groups = [*scheme.outlines, *scheme.parts, *(scheme.mirror_pairs or []), scheme.jaw, scheme.normalizer or []]
    last = max(chain.from_iterable(groups), default=0)
    if last >= n_points:
        raise ValueError(f"The scheme uses point {last}, but the shapes have the points 0 to {n_points - 1}.")


def mirror_order(scheme: Scheme, n_points: int) -> list[int]:
    """Give the point that takes each point's place in a mirrored image."""
    order = list(range(n_points))
    for one, other in scheme.mirror_pairs or ():
        order[one], order[other] = other, one
    return order


def _asymmetry(scheme: Scheme, shape: Floats) -> float:
    """The Procrustes distance between a shape and its mirror image."""
    unit = normalize(shape)
    mirrored = np.ascontiguousarray(unit[mirror_order(scheme, len(shape))] * [-1, 1])
    return float(np.sqrt(np.nansum((apply_pose(mirrored, *find_pose(mirrored, unit)) - unit) ** 2)))


def known_scheme(shape: Floats) -> Scheme | None:
    """Recognise a face scheme: the shape must have its point count, and its symmetry and order."""
    alike = [scheme for scheme in KNOWN_SCHEMES.values() if scheme.n_points == len(shape)]
    if not alike or np.isnan(shape).all():
        return None
    return next((scheme for scheme in alike if _asymmetry(scheme, shape) < _KNOWN_ASYMMETRY), None)


def scheme_of(mean: Floats, given: Scheme | str | None = None) -> Scheme:
    """Complete the given scheme, or else the recognised one, by what can be inferred from the mean shape."""
    scheme = as_scheme(given) or known_scheme(mean) or Scheme()
    check_point_count(scheme, len(mean))
    if scheme.mirror_pairs and _asymmetry(scheme, mean) >= _KNOWN_ASYMMETRY:
        raise ValueError(
            "The scheme's mirror_pairs do not suit the shapes: mirrored and paired in that way, the mean shape is "
            "unlike itself. Pair every point that is off the axis, or pass mirror_pairs=[]."
        )
    pairs = _infer_mirror_pairs(mean) if scheme.mirror_pairs is None else scheme.mirror_pairs
    return replace(scheme, n_points=len(mean), mirror_pairs=pairs, parts=scheme.parts or _infer_parts(mean))


def _infer_parts(mean: Floats) -> list[list[int]]:
    nearest = cdist(mean, mean[spread_points(mean, _N_PARTS)]).argmin(axis=1)
    return [np.flatnonzero(nearest == part).tolist() for part in np.unique(nearest)]


def _infer_mirror_pairs(mean: Floats) -> list[list[int]]:
    """Pair the points of a shape that is plainly symmetric about the vertical, if no pairing is in doubt."""
    if len(mean) < _FEWEST_MIRRORED:
        return []
    unit = normalize(mean)
    mirrored = unit * [-1, 1]
    for _ in range(2):  # the second round allows for a slight tilt
        points, partners = linear_sum_assignment(cdist(unit, mirrored, "sqeuclidean"))
        mirrored = apply_pose(mirrored, *find_pose(mirrored[partners], unit))
    distances = cdist(unit, mirrored)
    matched = distances[points, partners]
    distances[points, partners] = np.inf
    plain = np.linalg.norm(matched) < _SAFE_ASYMMETRY and (matched < distances.min(axis=1) / 2).all()
    pairs = np.c_[points, partners][points < partners].tolist()
    return pairs if plain and (partners[partners] == points).all() else []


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
    for outline in reversed(scheme.outlines):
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
