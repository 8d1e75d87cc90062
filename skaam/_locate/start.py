"""The start of every search: find the centres of the eyes, nose and mouth, and align the mean shape to them.

It gives a pose only. The centres come from a few regressions on a coarse grid of gradient descriptors.
"""

from dataclasses import dataclass
from typing import TypedDict

import numpy as np

from .._core.geometry.procrustes import Pose, apply_pose, as_complex, as_points, find_pose
from .._core.image.gradients import N_ORIENTATIONS, describe_upright
from .._core.image.sampling import Pyramid
from .._core.jit import Complexes2, Floats, Floats2, Singles, Singles1, Singles2, brief_kernel, kernel
from .._core.learning.network import Halves2, Halves3, Network, OutInt8s3, apply_network, weights_of, write_compact
from .._core.learning.network_training import Plan
from .training import START_NOISE, TrainingSet, part_centres

# Saved models depend on these three.
_CELLS = 3  # along each side of a descriptor
_SPACING = 0.1  # object sizes between cells
_LEAST_GROWTH = 0.4  # a stage that shrinks the object more than this keeps its size instead


@dataclass(frozen=True)
class StartSettings:
    """How the start is trained. A noise is the standard deviations of shift, log size and angle."""

    sizes: tuple[float, ...] = (20.0, 24.0, 32.0, 40.0)
    """The object's size in each stage's frame, in pixels."""
    grid: int = 4
    """The number of descriptors along each side of the object."""
    overhang: float = 0.075
    """How far the grid's area reaches beyond the mean shape, as a share of its width and height."""
    n_units: int = 32
    """Hidden units for each descriptor, in multiples of 16."""
    n_epochs: float = 5
    """Passes over the samples in each stage."""
    dropout: float = 0.1
    """The share of descriptors that each training step hides."""
    samples_per_view: int = 20
    """Perturbed boxes for each training view, within `sample_limits`."""
    sample_limits: tuple[int, int] = (1000, 6000)
    """The fewest and the most samples. A large set still gets two for each view."""
    box_noise: tuple[float, float, float] = (0.09, 0.16, 0.32)
    """Added to the training boxes' own errors before the first stage."""
    box_noise_range: tuple[float, float] = (0.3, 1.3)
    """Each sample scales `box_noise` by a uniform factor from this range."""
    stage_noise: tuple[float, float, float] = START_NOISE
    """Added between stages, because new photos are fitted less well than the training ones."""
    stage_noise_tail: float = 0.8
    """Each sample scales `stage_noise` by a log-normal factor with this sigma, as a few photos are far worse."""


class Start(TypedDict):
    centres: Floats  # (parts, 2), in the reference shape
    anchors: Floats  # (points, 2): where the descriptors lie
    sizes: list[float]
    networks: list[Network]


def learn_start(training: TrainingSet, box_errors: np.ndarray, settings: StartSettings) -> Start:
    """Learn to undo `box_errors`, and wider ones. Each is a placed pose as seen from the true one."""
    reference, rng = training.reference, training.rng
    centres = part_centres(reference, training.scheme.parts)
    low, high = reference.min(axis=0), reference.max(axis=0)
    steps = (np.arange(settings.grid) + 0.5) / settings.grid * (1 + 2 * settings.overhang) - settings.overhang
    anchors = low + np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2) * (high - low)

    fewest, most = settings.sample_limits
    count = int(np.clip(settings.samples_per_view * len(training), fewest, max(most, 2 * len(training))))
    views = training.draw_views(count)
    targets = as_complex(part_centres(training.shapes, training.scheme.parts))[views]
    scales, shifts = training.true_poses(training.shapes)[views].T
    growth, offset = rng.choice(box_errors, count).T
    poses = np.array([scales * growth, shifts + scales * offset])
    noise = np.outer(settings.box_noise, rng.uniform(*settings.box_noise_range, count))
    networks = []
    for size in settings.sizes:
        scales, shifts = training.jitter_poses(poses[0], poses[1], *noise)
        wanted = as_points((targets - shifts[:, None]) / scales[:, None]) - centres
        descriptors = _describe_all(training, views, anchors, scales, shifts, size)
        network, moves = training.fit_network(
            descriptors, wanted, Plan(settings.n_units, settings.n_epochs, settings.dropout)
        )
        networks.append(network)
        poses = _all_moved(centres, moves.reshape(count, -1), np.c_[scales, shifts]).T
        noise = np.outer(settings.stage_noise, rng.lognormal(0, settings.stage_noise_tail, count))
    return Start(centres=centres, anchors=anchors, sizes=list(settings.sizes), networks=networks)


def _describe_all(
    training: TrainingSet, views: np.ndarray, anchors: Floats, scales: np.ndarray, shifts: np.ndarray, size: float
) -> np.ndarray:
    descriptors = np.empty((len(views), len(anchors), _CELLS**2 * N_ORIENTATIONS), np.int8)
    poses = np.c_[scales, shifts]

    def describe(pyramid: Pyramid, rows: slice) -> None:
        _describe_samples(pyramid, anchors, poses[rows], size, descriptors[rows])

    training.map_views(describe, views, "Learning the start")
    return descriptors


@kernel
def _describe_samples(pyramid: Pyramid, anchors: Floats2, poses: Complexes2, size: float, out: OutInt8s3) -> None:
    for row in range(len(poses)):
        descriptors = _describe(pyramid, anchors, poses[row, 0], poses[row, 1], size)
        write_compact(descriptors.reshape(-1), out[row].reshape(-1))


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
    local: Halves3,
    local_biases: Singles1,
    joint: Halves2,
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
def _all_moved(centres: Floats2, moves: Singles2, poses: Complexes2) -> np.ndarray:
    moved = np.empty(poses.shape, np.complex128)
    for row in range(len(poses)):
        moved[row, 0], moved[row, 1] = _moved(centres, moves[row], poses[row, 0], poses[row, 1])
    return moved


@kernel
def _moved(centres: Floats2, moves: Singles1, scale: complex, shift: complex) -> Pose:
    """Give the pose that aligns the centres to where they have moved."""
    found = np.empty(centres.shape)
    for i in range(len(centres)):
        found[i, 0], found[i, 1] = centres[i, 0] + moves[2 * i], centres[i, 1] + moves[2 * i + 1]
    growth, offset = find_pose(centres, found)
    # On anything but the object, the centres may collapse.
    return scale * growth if abs(growth) > _LEAST_GROWTH else scale, shift + scale * offset
