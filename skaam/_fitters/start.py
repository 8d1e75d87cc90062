"""The start of every search: find the centres of the eyes, nose and mouth, and align the mean shape to them.

It gives a pose only. The centres come from a few regressions on a coarse grid of gradient descriptors.
"""

from typing import TypedDict

import numpy as np

from .._core.gradients import N_ORIENTATIONS, describe_upright
from .._core.jit import Floats, Floats1, Floats2, OutSingles2, Singles, Singles3, kernel
from .._core.procrustes import Pose, apply_pose, as_complex, as_points, find_pose
from .._core.regression import apply_linear, fit_ridge
from .._core.sampling import Pyramid
from .training import TrainingSet

_SIZES = (20.0, 24.0, 32.0, 40.0)  # of the object in each stage's frame, in pixels
_GRID = 4
_CELLS = 3
_SPACING = 0.1  # object sizes between cells
_PENALTY = 0.6  # divided by the number of views: few photos need more of it
_SAMPLES_A_VIEW, _FEWEST_SAMPLES, _MOST_SAMPLES = 20, 1000, 6000
_BOX_NOISE = (0.07, 0.12, 0.22)  # shift, log size and angle beyond the training boxes' own
_STAGE_NOISE = (0.015, 0.025, 0.03)  # new photos are fitted less well than the training ones
_MAX_GROWTH = 0.6


class Start(TypedDict):
    centres: Floats  # (parts, 2), in the reference shape
    anchors: Floats  # (points, 2): where the descriptors lie
    sizes: Floats
    weights: Singles  # (stages, 2 × parts, features + 1)


def part_centres(shapes: Floats, parts: list[list[int]]) -> Floats:
    """Average each part's points."""
    return np.stack([shapes[..., part, :].mean(axis=-2) for part in parts], axis=-2)


def true_poses(training: TrainingSet, shapes: Floats) -> list[Pose]:
    """Give the pose that a perfect start would find for each shape."""
    centres = part_centres(training.reference, training.scheme["parts"])
    return [find_pose(centres, target) for target in part_centres(shapes, training.scheme["parts"])]


def aligned_to_centres(training: TrainingSet, shapes: Floats) -> Floats:
    """Give the perfect start for each shape."""
    return np.array([apply_pose(training.reference, *pose) for pose in true_poses(training, shapes)])


def draw_starts(training: TrainingSet, views: np.ndarray) -> Floats:
    """Draw starts such as new photos get: the reference shape, aligned to slightly wrong centres."""
    return training.jitter(aligned_to_centres(training, training.shapes[views]), *_STAGE_NOISE)


def learn_start(training: TrainingSet, box_errors: np.ndarray) -> Start:
    """Learn to undo `box_errors`, and wider ones. Each is a placed pose as seen from the true one."""
    reference, rng = training.reference, training.rng
    centres = part_centres(reference, training.scheme["parts"])
    low, high = reference.min(axis=0), reference.max(axis=0)
    steps = (np.arange(_GRID) + 0.5) / _GRID * 1.15 - 0.075
    anchors = low + np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2) * (high - low)

    views = training.draw_views(
        int(np.clip(_SAMPLES_A_VIEW * len(training), _FEWEST_SAMPLES, max(_MOST_SAMPLES, len(training))))
    )
    targets = as_complex(part_centres(training.shapes, training.scheme["parts"]))[views]
    scales, shifts = np.array(true_poses(training, training.shapes))[views].T
    growth, offset = rng.choice(box_errors, len(views)).T
    scales, shifts = scales * growth, shifts + scales * offset
    noise = np.outer(_BOX_NOISE, rng.uniform(0.3, 1.3, len(views)))
    features = np.empty((len(views), len(anchors), _CELLS**2 * N_ORIENTATIONS), np.float32)
    weights = []
    for size in _SIZES:
        posed = training.jitter(as_points(scales[:, None] * as_complex(reference) + shifts[:, None]), *noise)
        scales, shifts = _poses(as_complex(reference), as_complex(posed))

        def describe(row: int, size: float = size, scales: np.ndarray = scales, shifts: np.ndarray = shifts) -> None:
            _describe(training.pyramids[views[row]], anchors, scales[row], shifts[row], size, features[row])

        training.map(describe, range(len(views)), "Learning the start")
        flat = features.reshape(len(views), -1)
        seen = as_points((targets - shifts[:, None]) / scales[:, None]).reshape(len(views), -1)
        weights.append(fit_ridge(flat, seen, _PENALTY / min(len(training), len(views))))
        found = as_complex((flat @ weights[-1][:, :-1].T + seen.mean(axis=0)).reshape(len(views), -1, 2))
        scales, shifts = _poses(as_complex(centres), found * scales[:, None] + shifts[:, None])
        noise = np.array(_STAGE_NOISE)
    return Start(centres=centres, anchors=anchors, sizes=np.array(_SIZES), weights=np.array(weights))


def _poses(source: np.ndarray, targets: np.ndarray) -> np.ndarray:
    points = as_points(source)
    return np.array([find_pose(points, target) for target in as_points(targets)]).T


def find_start(start: Start, pyramid: Pyramid, pose: Pose) -> Pose:
    """Improve a pose that was guessed from a box."""
    return _refine(pyramid, start["centres"], start["anchors"], start["sizes"], start["weights"], *pose)


@kernel
def _describe(
    pyramid: Pyramid, anchors: Floats2, scale: complex, shift: complex, size: float, out: OutSingles2
) -> None:
    spacing = _SPACING * size
    describe_upright(pyramid, apply_pose(anchors, scale, shift), scale * (1 / size), _CELLS, spacing, spacing / 2, out)


@kernel
def _refine(
    pyramid: Pyramid,
    centres: Floats2,
    anchors: Floats2,
    sizes: Floats1,
    weights: Singles3,
    scale: complex,
    shift: complex,
) -> Pose:
    features = np.empty((len(anchors), _CELLS**2 * N_ORIENTATIONS), np.float32)
    for stage in range(len(sizes)):
        _describe(pyramid, anchors, scale, shift, sizes[stage], features)
        growth, offset = find_pose(centres, apply_linear(weights[stage], features.reshape(-1)).reshape(-1, 2))
        shift += scale * offset
        if abs(growth) > 1 - _MAX_GROWTH:  # on anything else than the object, the centres may collapse
            scale *= growth
    return scale, shift
