"""One stage of the cascade: a few rectified units for each point's descriptor, then one linear map to all the moves.

Weights are stored as int8, which keeps a whole cascade in the processor's cache.
"""

from typing import Annotated, Any, TypeAlias, TypedDict

import numpy as np
from numpy.typing import NDArray

from . import lanes
from .jit import Floats, Ints1, OutSingles1, OutSingles3, Singles, Singles1, Singles2, inlined, kernel, reads

Int8: TypeAlias = NDArray[np.int8]
Int8s2: TypeAlias = Annotated[Int8, reads(np.int8, 2)]
Int8s3: TypeAlias = Annotated[Int8, reads(np.int8, 3)]
Int8s4: TypeAlias = Annotated[Int8, reads(np.int8, 4)]

UNIT_BLOCK = 2 * lanes.WIDTH  # a point's units come in blocks of this many
_OUTPUT_BLOCK = 6 * lanes.WIDTH
_LEVELS_PER_UNIT = 320  # of a descriptor's entries, when they are kept as int8; few exceed 127 / 320
BATCH = 128
_RATE, _WIDE_RATE, _WARM_UP = 4e-3, 1.2e-3, 20
_WEIGHT_DECAY = 1.0
_DROPOUT = 0.3  # of whole points, so that a hidden one is made up for
_SMOOTHING = 0.1  # of the distance near 0, in standard deviations of the moves


class Network(TypedDict):
    local: Int8  # (points, unit blocks, descriptor, UNIT_BLOCK)
    local_scales: Singles  # (points × units,), as is the next
    local_biases: Singles
    joint: Int8  # (points × units + extra inputs, padded outputs)
    joint_scales: Singles  # one an input
    joint_biases: Singles


def compact(descriptors: Singles) -> Int8:
    """Keep training descriptors in a quarter of the memory."""
    return np.minimum(descriptors * _LEVELS_PER_UNIT + 0.5, 127).astype(np.int8)


def expand(descriptors: Int8) -> Singles:
    """Undo `compact`."""
    return descriptors * np.float32(1 / _LEVELS_PER_UNIT)


def fit_network(
    descriptors: Int8,
    extra: Singles,
    moves: Floats,
    known: np.ndarray,
    n_units: int,
    n_steps: int,
    rng: np.random.Generator,
) -> Network:
    """Minimise the mean distance to `(n, k, 2)` moves at the `known` points, by Adam.

    `descriptors` is `(n, points, length)`, from `compact`; `extra`, `(n, m)`, goes straight to the linear map.
    """
    n, n_points, length = descriptors.shape
    n_hidden, n_outputs = n_points * n_units, moves[0].size
    some = descriptors[:: max(n // 1000, 1)].astype(np.float32)
    mean = some.mean(axis=0)
    gain, spread, extra_spread = (
        1 / float((some - mean).std() + 1),
        float(moves.std() + 1e-9),
        float(extra.std() + 1e-3),
    )
    targets, inputs = (moves / spread).astype(np.float32), (extra / extra_spread).astype(np.float32)
    counted = known[..., None].astype(np.float32)

    local = rng.standard_normal((n_points, length, n_units), np.float32) * np.float32(0.3 / np.sqrt(length))
    local_bias = np.zeros((n_points, 1, n_units), np.float32)
    joint, joint_bias = np.zeros((n_hidden + extra.shape[1], n_outputs), np.float32), np.zeros(n_outputs, np.float32)
    parameters = [local, local_bias, joint, joint_bias]
    moments = [np.zeros((2, parameter.size), np.float32) for parameter in parameters]
    batch = np.empty((n_points, BATCH, length), np.float32)
    hidden = np.empty((BATCH, len(joint)), np.float32)
    units = hidden[:, :n_hidden].reshape(BATCH, n_points, n_units).transpose(1, 0, 2)
    order = np.concatenate([rng.permutation(n) for _ in range(n_steps * BATCH // n + 1)])
    for step in range(n_steps):
        rows = order[step * BATCH : (step + 1) * BATCH]
        _gather(descriptors, rows, mean, gain, batch)
        sums = batch @ local + local_bias
        gates = (sums > 0) * ((rng.random((n_points, BATCH, 1)) > _DROPOUT) / (1 - _DROPOUT)).astype(np.float32)
        np.multiply(sums, gates, out=units)
        hidden[:, n_hidden:] = inputs[rows]
        misses = (hidden @ joint + joint_bias).reshape(BATCH, -1, 2) - targets[rows]
        distances = np.sqrt(misses[..., :1] ** 2 + misses[..., 1:] ** 2 + _SMOOTHING**2)
        slopes = (misses * (counted[rows] / distances)).reshape(BATCH, -1)
        gates *= (slopes @ joint[:n_hidden].T).reshape(BATCH, n_points, n_units).transpose(1, 0, 2)
        gradients = [batch.transpose(0, 2, 1) @ gates, gates.sum(axis=1), hidden.T @ slopes, slopes.sum(axis=0)]
        pace = min((step + 1) / _WARM_UP, 1) * (1 - step / n_steps)
        for parameter, gradient, moment in zip(parameters, gradients, moments, strict=True):
            _adam(
                parameter.ravel(),
                gradient.ravel(),
                moment[0],
                moment[1],
                pace * (_WIDE_RATE if parameter is joint else _RATE),
            )

    joint[n_hidden:] /= extra_spread
    return _quantised(local * gain, local_bias[:, 0], mean, joint * np.float32(spread), joint_bias * np.float32(spread))


def _quantised(local: Singles, local_bias: Singles, mean: Singles, joint: Singles, joint_bias: Singles) -> Network:
    n_points, length, _ = local.shape
    local_scales = np.abs(local).max(axis=1, keepdims=True) / 127 + np.float32(1e-20)
    rounded = np.rint(local / local_scales)
    padding = -joint.shape[1] % _OUTPUT_BLOCK
    joint_scales = np.abs(joint).max(axis=1) / 127 + np.float32(1e-20)
    return Network(
        local=rounded.reshape(n_points, length, -1, UNIT_BLOCK).transpose(0, 2, 1, 3).astype(np.int8, order="C"),
        local_scales=(local_scales * _LEVELS_PER_UNIT).ravel(),
        local_biases=(local_bias[:, None] - mean[:, None] @ (rounded * local_scales)).ravel(),
        joint=np.pad(np.rint(joint / joint_scales[:, None]), ((0, 0), (0, padding))).astype(np.int8),
        joint_scales=joint_scales,
        joint_biases=np.pad(joint_bias, (0, padding)),
    )


@kernel
def _gather(descriptors: Int8s3, rows: Ints1, mean: Singles2, gain: float, batch: OutSingles3) -> None:
    _, n_points, length = descriptors.shape
    for point in range(n_points):
        for i in range(len(rows)):
            for j in range(0, length, lanes.WIDTH):
                values = lanes.load(descriptors, (rows[i] * n_points + point) * length + j)
                values = (values - lanes.load(mean, point * length + j)) * gain
                lanes.store(batch, (point * len(rows) + i) * length + j, values)


@kernel
def _adam(parameters: OutSingles1, gradient: Singles1, first: OutSingles1, second: OutSingles1, rate: float) -> None:
    step, keep = np.float32(rate), np.float32(1 - rate * _WEIGHT_DECAY)
    for i in range(len(parameters)):
        first[i] += np.float32(0.1) * (gradient[i] - first[i])
        second[i] += np.float32(0.01) * (gradient[i] * gradient[i] - second[i])
        parameters[i] = keep * parameters[i] - step * first[i] / (np.sqrt(second[i]) + np.float32(1e-8))


@kernel
def apply_network(
    descriptors: Singles2,
    extra: Singles1,
    local: Int8s4,
    local_scales: Singles1,
    local_biases: Singles1,
    joint: Int8s2,
    joint_scales: Singles1,
    joint_biases: Singles1,
) -> Singles:
    """Give one face's flat moves, followed by padding."""
    n_points, n_blocks, length, _ = local.shape
    hidden = np.empty(len(joint), np.float32)
    for point in range(n_points):
        for block in range(point * n_blocks, (point + 1) * n_blocks):
            low, high = _unit_sums(descriptors[point], local, block * length * UNIT_BLOCK)
            for half, sums in enumerate((low, high)):
                i = block * UNIT_BLOCK + half * lanes.WIDTH
                sums = sums * lanes.load(local_scales, i) + lanes.load(local_biases, i)
                lanes.store(hidden, i, lanes.maximum(sums, 0))
    for i in range(len(extra)):
        hidden[len(local_scales) + i] = extra[i]

    starts, count = np.empty(len(hidden), np.int64), 0
    for i in range(len(hidden)):  # about half the units are off, and need no work
        value = hidden[i] * joint_scales[i]
        starts[count], hidden[count] = i * joint.shape[1], value
        count += value != 0
    moves = np.empty(len(joint_biases), np.float32)
    for first in range(0, len(moves), _OUTPUT_BLOCK):
        a = b = c = d = e = f = lanes.splat(0)
        for i in range(count):
            at, value = starts[i] + first, lanes.splat(hidden[i])
            a += lanes.load(joint, at) * value
            b += lanes.load(joint, at + 8) * value
            c += lanes.load(joint, at + 16) * value
            d += lanes.load(joint, at + 24) * value
            e += lanes.load(joint, at + 32) * value
            f += lanes.load(joint, at + 40) * value
        for i, sums in enumerate((a, b, c, d, e, f)):
            lanes.store(moves, first + 8 * i, sums + lanes.load(joint_biases, first + 8 * i))
    return moves


@inlined
def _unit_sums(descriptor: Singles, weights: Int8, start: int) -> tuple[Any, Any]:
    a = b = c = d = lanes.splat(0)  # four sums at once hide the latency of each
    for j in range(0, len(descriptor), 2):
        at, even, odd = start + j * UNIT_BLOCK, descriptor[np.uint64(j)], descriptor[np.uint64(j + 1)]
        a += lanes.load(weights, at) * even
        b += lanes.load(weights, at + 8) * even
        c += lanes.load(weights, at + 16) * odd
        d += lanes.load(weights, at + 24) * odd
    return a + c, b + d
