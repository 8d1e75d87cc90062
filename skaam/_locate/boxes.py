"""Boxes that may hold an object, and the object's pose in them."""

import cmath
from typing import NamedTuple

import numpy as np

from .._core.geometry.procrustes import Pose
from .._core.jit import Floats
from .._faces import Box


class Candidate(NamedTuple):
    """A place to search."""

    box: Box
    tilt: float = 0.0  # radians, about the box's centre
    evidence: float = 0.0  # the log odds that an object is there, before any search

    @property
    def size(self) -> float:
        return max(self.box[2] - self.box[0], self.box[3] - self.box[1])

    @property
    def centre(self) -> complex:
        return complex(self.box[0] + self.box[2], self.box[1] + self.box[3]) / 2


def square(size: float, centre: complex) -> Box:
    """Give the upright square of this size and centre."""
    return centre.real - size / 2, centre.imag - size / 2, centre.real + size / 2, centre.imag + size / 2


def tilted_square(window: Pose, evidence: float = 0.0) -> Candidate:
    """Give the candidate for a detector's window."""
    return Candidate(square(abs(window[0]), window[1]), cmath.phase(window[0]), evidence)


def whole_image(width: int, height: int) -> Box:
    """Give the box of all pixels."""
    return -0.5, -0.5, width - 0.5, height - 0.5


def place(relative: Floats, candidate: Candidate) -> Pose:
    """Give the typical pose of the object in a box.

    `relative` holds the scale's two parts in box sizes, and the centre's offset in fractions of the box's sides.
    """
    (x0, y0, x1, y1), (real, imaginary, across, down) = candidate.box, relative.tolist()
    turn = cmath.rect(1, candidate.tilt)
    offset = complex(across * (x1 - x0), down * (y1 - y0))
    return complex(real, imaginary) * candidate.size * turn, candidate.centre + offset * turn


def box_around(relative: Floats, pose: Pose) -> Box:
    """Give the upright square box in which `pose` has the typical size and place."""
    real, imaginary, across, down = relative.tolist()
    window = pose[0] / complex(real, imaginary)
    return square(abs(window), pose[1] - complex(across, down) * window)


def typical_pose(candidates: list[Candidate], poses: list[Pose]) -> tuple[Floats, np.ndarray]:
    """Learn the `relative` of `place`. Also give each placed pose as seen from the true one, `(n, 2)`."""
    corners, (scales, centres) = np.array([each.box for each in candidates]), np.array(poses).T
    sides, turns = corners[:, 2:] - corners[:, :2], np.exp(1j * np.array([each.tilt for each in candidates]))
    offsets = (centres - [each.centre for each in candidates]) / turns
    direction = np.exp(1j * np.angle((scales / np.abs(scales) / turns).sum()))
    scale = np.median(np.abs(scales) / sides.max(axis=1)) * direction
    relative = np.array([scale.real, scale.imag, *np.median(np.c_[offsets.real, offsets.imag] / sides, axis=0)])
    placed_scales, placed_centres = np.array([place(relative, each) for each in candidates]).T
    return relative, np.c_[placed_scales / scales, (placed_centres - centres) / scales]
