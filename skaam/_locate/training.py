"""The training set as fitters see it: small crops, complete shapes and mirrored copies."""

from collections.abc import Callable, Collection, Sequence
from concurrent.futures import Future
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np
from sklearn.utils import gen_batches

from .._cache import remembered_grey
from .._core.geometry.errors import mean_distances, object_sizes
from .._core.geometry.pdm import complete_shapes, reference_shape
from .._core.geometry.procrustes import as_complex, as_points, find_pose, find_poses, turned
from .._core.geometry.schemes import Scheme, mirror_order, scheme_of
from .._core.image.sampling import Pyramid, build_pyramid, distorted
from .._core.jit import Floats, Ints, Singles
from .._core.learning.network import Int8, Network
from .._core.learning.network_training import Plan, fit_network
from .._faces import Face, name_of, naming, stack_shapes
from .._parallel import Workers, map_faces
from .annotations import photo_of

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

REACH = 1.05
"""How far a search can see from the object's centre, in object sizes."""

START_NOISE = (0.015, 0.025, 0.03)
"""How far off the start is on new photos, as standard deviations of shift, log size and angle."""

_LEAST_SHARE = 0.6  # of a training's fewest samples, which even a low effort takes
_NETWORK_PARTS = 2  # and so many threads can share a network's training
_POINTS_AT_ONCE = 6  # their samples fit in the processor's cache
_MIRROR = np.diag([-1.0, 1.0])


@dataclass
class TrainingSet:
    """Views of the annotated faces: first each as it is, then each mirrored if the scheme allows it."""

    faces: list[Face]
    image_sizes: list[tuple[int, int]]
    pyramids: list[Pyramid]  # one a view, as are the next three
    shapes: Floats  # (n, k, 2), with missing points filled in by the shape model
    known: np.ndarray  # (n, k): which points are annotated; learn no appearance at the others
    subjects: Ints  # views of one person, or else of one photo, share a number
    reference: Floats  # (k, 2): the mean shape, upright and of size 1
    scheme: Scheme
    rng: np.random.Generator
    n_jobs: int | None
    verbose: bool | None
    effort: float = 1.0  # scales the number of samples; a rehearsal takes fewer

    def __len__(self) -> int:
        return len(self.shapes)

    def map(self, function: Callable[[_Item], _Result], items: Sequence[_Item], label: str) -> list[_Result]:
        """Run `function` on threads. Draw random numbers beforehand, so that the result is the same on any number."""
        return map_faces(function, items, n_jobs=self.n_jobs, verbose=self.verbose, label=label, shared_memory=True)

    def map_views(self, function: Callable[[Pyramid, slice], None], views: Ints, label: str) -> None:
        """Call `function` with a view's pyramid and its rows, for each run of equal `views`."""
        ends = np.flatnonzero(np.diff(views, prepend=-1, append=-1)).tolist()
        self.map(lambda rows: function(self.pyramids[views[rows[0]]], slice(*rows)), list(pairwise(ends)), label)

    def map_points(self, function: Callable[[slice], _Result], label: str) -> list[_Result]:
        """Call `function` with each run of a few points."""
        return self.map(function, list(gen_batches(len(self.reference), _POINTS_AT_ONCE)), label)

    def fit_network(self, descriptors: Int8, moves: Floats, plan: Plan, **options: Any) -> tuple[Network, Singles]:
        """Run `network_training.fit_network` on threads."""
        with Workers(self.n_jobs).in_step() as run:
            return fit_network(descriptors, moves, plan._replace(n_parts=_NETWORK_PARTS), self.rng, run=run, **options)

    def meanwhile(self, learn: Callable[["TrainingSet"], _Result]) -> AbstractContextManager[Future[_Result]]:
        """Learn something on a thread of its own, and with random numbers of its own, while a block runs.

        This fills the gaps in which the block can use only one core.
        """
        own = replace(self, rng=self.rng.spawn(1)[0], n_jobs=1, verbose=False)
        return Workers(self.n_jobs).in_background(partial(learn, own))

    def sample_count(self, per_view: float, limits: tuple[int, int]) -> int:
        """Give the number of samples to learn from: `per_view` for each view, within `limits`, times the effort."""
        count = np.clip(per_view * len(self), *limits)
        return int(max(count * self.effort, min(count, _LEAST_SHARE * limits[0])))

    def split(self, one_in: int, most: int) -> "tuple[TrainingSet, TrainingSet] | None":
        """Hold out one subject in `one_in`, or fewer if that gives over `most` faces. Give the rest, and those.

        With fewer subjects than that it holds out single faces, and with fewer faces it gives `None`.
        """
        n_faces = len(self.faces)
        groups = self.subjects[:n_faces] if len(set(self.subjects)) >= one_in else np.arange(n_faces)
        if n_faces < one_in:
            return None
        numbers = self.rng.permutation(np.unique(groups))
        is_held = np.isin(groups, numbers[: max(round(len(numbers) * min(1 / one_in, most / n_faces)), 1)])
        for annotated in self.known[:n_faces].T:  # the rest must show every point
            is_held[annotated.argmax()] &= annotated[~is_held].any()
        if not is_held.any() or (~is_held).sum() < 2:
            return None
        return self._subset(~is_held), self._subset(is_held)

    def _subset(self, is_kept: np.ndarray) -> "TrainingSet":
        rows, views = np.flatnonzero(is_kept), np.flatnonzero(np.resize(is_kept, len(self)))
        return replace(
            self,
            faces=[self.faces[row] for row in rows],
            image_sizes=[self.image_sizes[row] for row in rows],
            pyramids=[self.pyramids[view] for view in views],
            shapes=self.shapes[views],
            known=self.known[views],
            subjects=self.subjects[views],
        )

    def search(self, search: Callable[[Pyramid, Floats], Floats], starts: Floats, views: Ints | None = None) -> Floats:
        """Search each of the `views`, or else every view, from its start."""
        pyramids = self.pyramids if views is None else [self.pyramids[view] for view in views]
        return np.array(self.map(lambda row: search(pyramids[row], starts[row]), range(len(starts)), "Searching"))

    def error(self, found: Floats, *, in_pixels: bool = False) -> float:
        """Give the views' mean error at their annotated points, normalised as the scheme says."""
        distances = mean_distances(np.where(self.known[..., None], self.shapes, np.nan), found)
        return float(np.mean(distances if in_pixels else distances / object_sizes(self.shapes, self.scheme.normalizer)))

    def draw_views(self, count: int) -> Ints:
        """Draw `count` views, each about equally often, in rising order."""
        return np.sort(np.resize(self.rng.permutation(len(self)), count))

    def jitter(self, shapes: Floats, shift: Any, size: Any, angle: Any) -> Floats:
        """Move `(n, k, 2)` shapes by random poses, with standard deviations in object sizes, log size and radians."""
        points, scales = as_complex(shapes), self.scales(shapes)
        centres = points.mean(axis=1)
        new_scales, moved = self.jitter_poses(scales, centres, shift, size, angle)
        return as_points((points - centres[:, None]) * (new_scales / scales)[:, None] + moved[:, None])

    def jitter_poses(
        self, scales: np.ndarray, shifts: np.ndarray, shift: Any, size: Any, angle: Any
    ) -> tuple[Any, Any]:
        """Do to poses what `jitter` does to shapes."""
        noise = self.rng.standard_normal((4, len(scales)))
        return scales * np.exp(size * noise[0] + 1j * angle * noise[1]), shifts + shift * scales * (
            noise[2] + 1j * noise[3]
        )

    def scales(self, shapes: Floats) -> np.ndarray:
        """Give the complex scale of each shape's pose."""
        return find_poses(self.reference, np.ascontiguousarray(shapes))[:, 0]

    def true_poses(self, shapes: Floats) -> np.ndarray:
        """Give the pose that a perfect start would find for each shape, as a row of a complex array."""
        centres = part_centres(self.reference, self.scheme.parts)
        return find_poses(centres, np.ascontiguousarray(part_centres(shapes, self.scheme.parts)))

    def perfect_starts(self, shapes: Floats) -> Floats:
        """Give the reference shape in each of those poses."""
        poses = self.true_poses(shapes)
        return as_points(poses[:, :1] * as_complex(self.reference) + poses[:, 1:])

    def draw_starts(self, views: Ints) -> Floats:
        """Draw starts such as new photos get: the reference shape, aligned to slightly wrong centres."""
        return self.jitter(self.perfect_starts(self.shapes[views]), *START_NOISE)


def part_centres(shapes: Floats, parts: list[list[int]]) -> Floats:
    """Average each part's points."""
    return np.stack([shapes[..., part, :].mean(axis=-2) for part in parts], axis=-2)


def load_training_set(
    faces: Sequence[Face],
    resolution: float,
    rng: np.random.Generator,
    n_jobs: int | None,
    verbose: bool | None,
    *,
    scheme: Scheme | str | None = None,
    dropped: Collection[int] = (),
) -> TrainingSet:
    """Keep the part of each annotated face's image that a search at `resolution` pixels can see."""
    indices = [index for index, face in enumerate(faces) if face.landmarks is not None and index not in dropped]
    if len(indices) < 2:
        raise ValueError(
            f"A fitter learns from at least 2 annotated faces, but {len(indices) or 'none'} of the {len(faces)} given "
            "has usable landmarks. Pass Face(image, landmarks), or use load_pretrained('landmarks')."
        )
    annotated = [faces[index] for index in indices]
    names = [name_of(faces[index], index) for index in indices]
    marked = stack_shapes([face.landmarks for face in annotated if face.landmarks is not None], names)
    reference = reference_shape(marked)
    shapes, scheme = complete_shapes(marked, reference), scheme_of(reference, scheme)

    def crop(row: int) -> tuple[Pyramid, tuple[int, int]]:
        with naming(annotated[row], indices[row]):
            image = remembered_grey(annotated[row].image)
        scale, centre = find_pose(reference, shapes[row])
        size = (image.shape[1], image.shape[0])
        return build_pyramid(image, centre, REACH * abs(scale), abs(scale) / resolution), size

    crops = map_faces(crop, range(len(shapes)), n_jobs=n_jobs, verbose=verbose, label="Reading", shared_memory=True)
    pyramids, known = [pyramid for pyramid, _ in crops], ~np.isnan(marked[..., 0])
    numbers: dict[Any, int] = {}
    keys = [(photo_of(face),) if face.subject is None else face.subject for face in annotated]
    subjects = np.array([numbers.setdefault(key, len(numbers)) for key in keys])
    if scheme.mirror_pairs:
        order = mirror_order(scheme, len(reference))
        pyramids += [distorted(pyramid, _MIRROR) for pyramid in pyramids]
        shapes = np.ascontiguousarray(np.r_[shapes, shapes[:, order] @ _MIRROR])
        known, subjects = np.r_[known, known[:, order]], np.r_[subjects, subjects]
        reference = _reference_of_both_sides(shapes, reference)
    sizes = [size for _, size in crops]
    return TrainingSet(annotated, sizes, pyramids, shapes, known, subjects, reference, scheme, rng, n_jobs, verbose)


def _reference_of_both_sides(shapes: Floats, reference: Floats) -> Floats:
    """Average again with the mirrored shapes, and keep the rotation that the images really have."""
    both = reference_shape(shapes)
    return turned(both, find_pose(both, reference)[0])
