"""The start of every search: find the centres of the eyes, nose and mouth, and align the mean shape to them.

It gives a pose only. The centres come from a few regressions on a coarse grid of gradient descriptors.
"""

from typing import TypedDict

import numpy as np

from .._core.geometry.procrustes import Pose, apply_pose, as_complex, as_points, find_pose
from .._core.image.gradients import N_ORIENTATIONS, describe_upright
from .._core.image.sampling import Pyramid
from .._core.jit import Floats, Floats2, Singles, Singles1, brief_kernel, kernel
from .._core.learning.network import Network, Words2, Words4, apply_network, compact, fit_network, weights_of
from .training import TrainingSet

_SIZES = (20.0, 24.0, 32.0, 40.0)  # of the object in each stage's frame, in pixels
_GRID = 4
_CELLS = 3
_SPACING = 0.1  # object sizes between cells
_N_UNITS, _EPOCHS, _DROPOUT = 32, 5, 0.1
_SAMPLES_A_VIEW, _FEWEST_SAMPLES, _MOST_SAMPLES = 20, 1000, 6000
_BOX_NOISE = (0.09, 0.16, 0.32)  # shift, log size and angle beyond the training boxes' own
_STAGE_NOISE = (0.015, 0.025, 0.03)  # new photos are fitted less well than the training ones
_TAIL = 0.8  # and a few much less well: the spread of that noise's logarithm
_LEAST_GROWTH = 0.4


class Start(TypedDict):
    centres: Floats  # (parts, 2), in the reference shape
    anchors: Floats  # (points, 2): where the descriptors lie
    sizes: list[float]
    networks: list[Network]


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

    count = int(np.clip(_SAMPLES_A_VIEW * len(training), _FEWEST_SAMPLES, max(_MOST_SAMPLES, 2 * len(training))))
    views = training.draw_views(count)
    targets = as_complex(part_centres(training.shapes, training.scheme["parts"]))[views]
    scales, shifts = np.array(true_poses(training, training.shapes))[views].T
    growth, offset = rng.choice(box_errors, count).T
    poses = np.array([scales * growth, shifts + scales * offset])
    noise = np.outer(_BOX_NOISE, rng.uniform(0.3, 1.3, count))
    networks = []
    for size in _SIZES:
        scales, shifts = training.jitter_poses(poses[0], poses[1], *noise)
        wanted = as_points((targets - shifts[:, None]) / scales[:, None]) - centres
        descriptors = _describe_all(training, views, anchors, scales, shifts, size)
        network, moves = fit_network(descriptors, wanted, n_units=_N_UNITS, n_epochs=_EPOCHS, dropout=_DROPOUT, rng=rng)
        networks.append(network)
        poses = np.array(
            [_moved(centres, *row) for row in zip(moves.reshape(count, -1), scales, shifts, strict=True)]
        ).T
        noise = np.outer(_STAGE_NOISE, rng.lognormal(0, _TAIL, count))
    return Start(centres=centres, anchors=anchors, sizes=list(_SIZES), networks=networks)


def _describe_all(
    training: TrainingSet, views: np.ndarray, anchors: Floats, scales: np.ndarray, shifts: np.ndarray, size: float
) -> np.ndarray:
    def describe(row: int) -> np.ndarray:
        return compact(_describe(training.pyramids[views[row]], anchors, scales[row], shifts[row], size))

    return np.array(training.map(describe, range(len(views)), "Learning the start"))


def find_start(start: Start, pyramid: Pyramid, pose: Pose) -> Pose:
    """Improve a pose that was guessed from a box."""
    for size, network in zip(start["sizes"], start["networks"], strict=True):
        pose = _step(pyramid, start["anchors"], start["centres"], *pose, size, *weights_of(network))
    return pose


@brief_kernel
def _step(
    pyramid: Pyramid,
    anchors: Floats2,
    centres: Floats2,
    scale: complex,
    shift: complex,
    size: float,
    local: Words4,
    local_biases: Singles1,
    joint: Words2,
    joint_biases: Singles1,
) -> Pose:
    descriptors, no_extra = _describe(pyramid, anchors, scale, shift, size), local_biases[:0]
    return _moved(centres, apply_network(descriptors, no_extra, local, local_biases, joint, joint_biases), scale, shift)


@kernel
def _describe(pyramid: Pyramid, anchors: Floats2, scale: complex, shift: complex, size: float) -> Singles:
    spacing, out = _SPACING * size, np.empty((len(anchors), _CELLS**2 * N_ORIENTATIONS), np.float32)
    describe_upright(pyramid, apply_pose(anchors, scale, shift), scale * (1 / size), _CELLS, spacing, spacing / 2, out)
    return out


@kernel
def _moved(centres: Floats2, moves: Singles1, scale: complex, shift: complex) -> Pose:
    """Give the pose that aligns the centres to where they have moved."""
    found = np.empty(centres.shape)
    for i in range(len(centres)):
        found[i, 0], found[i, 1] = centres[i, 0] + moves[2 * i], centres[i, 1] + moves[2 * i + 1]
    growth, offset = find_pose(centres, found)
    # On anything but the object, the centres may collapse.
    return scale * growth if abs(growth) > _LEAST_GROWTH else scale, shift + scale * offset
