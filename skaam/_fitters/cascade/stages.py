"""What a stage of the cascade sees, and how it moves the points."""

from typing import TypedDict

import numpy as np

from ..._core.geometry.procrustes import find_pose, take_points, undo_pose
from ..._core.image.gradients import N_ORIENTATIONS, describe_points, upright_maps
from ..._core.image.sampling import Pyramid
from ..._core.jit import Floats, Floats2, Floats3, Ints, Ints1, OutSingles2, Singles, Singles1, Singles3, kernel
from ..._core.learning.network import Halves2, Halves3, Network, OutInt8s3, apply_network, weights_of, write_compact

# Saved models depend on these two.
_CELLS = 4  # along each side of a descriptor
_SIGMA = 2.0  # the blur of the gradients, in a frame's pixels
DESCRIPTOR_LENGTH = _CELLS**2 * N_ORIENTATIONS


class Stage(TypedDict):
    spacing: float
    network: Network


class Frame(TypedDict):
    """One level: the stages that share a frame."""

    size: float
    points: Ints  # those that are described; every stage moves them all
    stages: list[Stage]


def run_levels(levels: list[Frame], reference: Floats, pyramid: Pyramid, points: Floats) -> Floats:
    """Move the points by every stage in turn."""
    for level in levels:
        chosen, stages = level["points"], level["stages"]
        frame = _frame(pyramid, reference, points, chosen, level["size"], stages[0]["spacing"])
        for stage in stages:
            points = _step(*frame, reference, points, chosen, stage["spacing"], *weights_of(stage["network"]))
    return points


@kernel
def write_stage_inputs(
    pyramid: Pyramid,
    to_finest: Floats3,
    reference: Floats2,
    points: Floats3,
    chosen: Ints1,
    size: float,
    spacing: float,
    descriptors: OutInt8s3,
    deviations: OutSingles2,
) -> None:
    """Write what a stage sees of some samples of one image. Each has its own points, and its own map to the pixels."""
    for row in range(len(points)):
        distorted = pyramid[0], pyramid[1], to_finest[row]
        maps, step, origin = _frame(distorted, reference, points[row], chosen, size, spacing)
        found, deviation = _inputs(maps, step, origin, reference, points[row], chosen, spacing)
        write_compact(found.reshape(-1), descriptors[row].reshape(-1))
        for i in range(len(deviation)):
            deviations[row, i] = deviation[i]


@kernel
def _frame(
    pyramid: Pyramid, reference: Floats2, points: Floats2, chosen: Ints1, size: float, spacing: float
) -> tuple[Singles, complex, complex]:
    """Give the orientation maps around the chosen points, and the pose from their frame to the image."""
    step = find_pose(reference, points)[0] * (1 / size)
    maps, origin = upright_maps(pyramid, take_points(points, chosen), step, spacing * (_CELLS - 2) / 2, _SIGMA)
    return maps, step, origin


@kernel
def _inputs(
    maps: Singles3, step: complex, origin: complex, reference: Floats2, points: Floats2, chosen: Ints1, spacing: float
) -> tuple[Singles, Singles]:
    """Give the descriptors, and the shape's deviation from the mean, from which a stage learns what is plausible."""
    descriptors = np.empty((len(chosen), DESCRIPTOR_LENGTH), np.float32)
    describe_points(maps, undo_pose(take_points(points, chosen), step, origin), _CELLS, spacing, descriptors)
    scale, shift = find_pose(reference, points)
    shape, deviation = undo_pose(points, scale, shift), np.empty(points.size, np.float32)
    for i in range(len(points)):
        deviation[2 * i], deviation[2 * i + 1] = shape[i, 0] - reference[i, 0], shape[i, 1] - reference[i, 1]
    return descriptors, deviation


@kernel
def _step(
    maps: Singles3,
    step: complex,
    origin: complex,
    reference: Floats2,
    points: Floats2,
    chosen: Ints1,
    spacing: float,
    local: Halves3,
    local_biases: Singles1,
    joint: Halves2,
    joint_biases: Singles1,
) -> Floats:
    descriptors, deviation = _inputs(maps, step, origin, reference, points, chosen, spacing)
    moves = apply_network(descriptors, deviation, local, local_biases, joint, joint_biases)
    scale, moved = find_pose(reference, points)[0], np.empty(points.shape)
    for i in range(len(points)):
        move = scale * complex(moves[2 * i], moves[2 * i + 1])
        moved[i, 0], moved[i, 1] = points[i, 0] + move.real, points[i, 1] + move.imag
    return moved
