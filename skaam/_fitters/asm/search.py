"""The ASM's search: look along each point's lines, match the shape model to what was found, and repeat."""

from typing import TypedDict

import numpy as np

from ..._core.geometry.pdm import match_model
from ..._core.image.sampling import Pyramid
from ..._core.jit import Floats, Floats1, Floats2, Ints, Ints2, Singles, Singles3, kernel
from ..._core.learning.subspace import Subspace
from ..._core.search.profiles import (
    damped_offsets,
    line_steps,
    mean_move,
    posterior_offsets,
    profile_costs,
    sample_derivatives,
    suggest_points,
)


class ProfileLevel(TypedDict):
    """The search at one scale."""

    size: float  # of the object, in samples
    n_iterations: int  # the most
    forms: Singles  # each line's cost of a profile
    offset_variances: Floats  # how far off each line's point tends to be on reaching this level


class Profiles(TypedDict):
    """All that a search needs beside the shape model. The numbers are those of `ASMSettings`."""

    neighbours: Ints
    search_length: int
    update: str
    tolerance: float
    temperature: float
    least_variance: float
    prior: float
    dead_zone: float
    longest_move: float
    hypotheses: Floats  # (n, k, 2), in the frame of the mean shape
    levels: list[ProfileLevel]


def refine(
    profiles: Profiles, model: Subspace, reference: Floats, levels: list[ProfileLevel], pyramid: Pyramid, points: Floats
) -> Floats:
    """Iterate at each level until the shape has converged."""
    for level in levels:
        points = _converge(
            pyramid, points, reference, model["mean"], model["modes"], model["variances"],
            level["size"], level["n_iterations"], level["forms"], level["offset_variances"],
            profiles["neighbours"], profiles["search_length"], profiles["update"] == "posterior", profiles["tolerance"],
            profiles["temperature"], profiles["least_variance"], profiles["prior"],
            profiles["dead_zone"], profiles["longest_move"],
        )[0]  # fmt: skip
    return points


@kernel
def _converge(
    pyramid: Pyramid,
    start: Floats2,
    reference: Floats2,
    mean: Floats1,
    modes: Floats2,
    variances: Floats1,
    size: float,
    n_iterations: int,
    forms: Singles3,
    offset_variances: Floats1,
    neighbours: Ints2,
    search_length: int,
    is_posterior: bool,
    tolerance: float,
    temperature: float,
    least_variance: float,
    prior: float,
    dead_zone: float,
    longest_move: float,
) -> tuple[Floats, int]:
    """Give the points at the end of one level, and the number of iterations that it took."""
    points, weights = start.copy(), np.empty(2 * len(start))
    for iteration in range(n_iterations):
        steps, before = line_steps(reference, points, neighbours, size), points
        costs = profile_costs(sample_derivatives(pyramid, points, steps, search_length), forms)
        if is_posterior:
            offsets, spreads = posterior_offsets(costs, temperature, offset_variances)
            for line in range(len(steps)):
                weights[line] = 1 / (spreads[line] + least_variance)
        else:
            offsets = damped_offsets(costs, dead_zone, longest_move)
            for line in range(len(steps)):
                offsets[line], weights[line] = 0.0 if line % 2 else offsets[line], 1.0  # along the normal only
        targets, precisions = suggest_points(points, steps, offsets, weights)
        points = match_model(mean, modes, variances, points, targets, precisions, prior if is_posterior else 0.0)
        if mean_move(before, points, steps) < tolerance:
            return points, iteration + 1
    return points, n_iterations
