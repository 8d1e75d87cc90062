"""One stage of a regression: a few rectified units for each point's descriptor, then one linear map to all the moves.

Weights are stored in 16 bits, which keeps a whole cascade in the processor's cache.
"""

from operator import itemgetter
from typing import Annotated, Any, TypeAlias, TypedDict

import numpy as np
from numpy.typing import NDArray

from .. import lanes
from ..jit import Floats, Ints1, OutSingles1, OutSingles3, Singles, Singles1, Singles2, inlined, kernel, reads

Int8: TypeAlias = NDArray[np.int8]
Int8s3: TypeAlias = Annotated[Int8, reads(np.int8, 3)]
Words: TypeAlias = NDArray[np.uint32]
Words2: TypeAlias = Annotated[Words, reads(np.uint32, 2)]
Words4: TypeAlias = Annotated[Words, reads(np.uint32, 4)]

_UNIT_BLOCK = 2 * lanes.WIDTH  # a point's units come in blocks of this many
_OUTPUT_BLOCK = 6 * lanes.WIDTH
_LEVELS_PER_UNIT = 320  # of a descriptor's entries, when they are kept as int8; few exceed 127 / 320
_BATCH, _FEWEST_STEPS = 128, 60
_RATE, _WIDE_RATE, _WARM_UP = 4e-3, 1.2e-3, 20
_WEIGHT_DECAY = 1.0
_SMOOTHING = 0.1  # of the distance near 0, in standard deviations of the moves


class Network(TypedDict):
    local: Words  # (points, unit blocks, descriptor, 8)
    local_biases: Singles  # (points × units,)
    joint: Words  # (points × units + extra inputs, half the padded outputs)
    joint_biases: Singles


weights_of = itemgetter(*Network.__annotations__)
"""A network's arrays, in the order that `apply_network` takes them."""


def compact(descriptors: Singles) -> Int8:
    """Keep training descriptors in a quarter of the memory."""
    return np.minimum(descriptors * _LEVELS_PER_UNIT + 0.5, 127).astype(np.int8)


def fit_network(
    descriptors: Int8,
    moves: Floats,
    *,
    n_units: int,
    n_epochs: float,
    dropout: float,
    rng: np.random.Generator,
    extra: Singles | None = None,
    known: np.ndarray | None = None,
) -> tuple[Network, Singles]:
    """Minimise the mean distance to `(n, k, 2)` moves at the `known` points, by Adam. Also give the fitted moves.

    `descriptors` is `(n, points, length)`, from `compact`; `extra`, `(n, m)`, goes straight to the linear map.
    `dropout` is the share of points that each step hides, so that the others learn to make up for them.
    """
    extra = np.empty((len(moves), 0), np.float32) if extra is None else extra
    known = np.ones(moves.shape[:2], bool) if known is None else known
    n_steps = max(int(n_epochs * len(moves)) // _BATCH, _FEWEST_STEPS)
    network = _descend(descriptors, extra, moves, known, n_units, n_steps, dropout, rng)
    return network, apply_to_compact(network, descriptors, extra)[:, : moves[0].size].reshape(moves.shape)


def apply_to_compact(network: Network, descriptors: Int8, extra: Singles | None = None) -> Singles:
    """Give what `apply_network` gives for each of the faces' `compact` descriptors."""
    weights, unit = weights_of(network), np.float32(1 / _LEVELS_PER_UNIT)
    extra = np.empty((len(descriptors), 0), np.float32) if extra is None else extra
    return np.array([apply_network(row * unit, more, *weights) for row, more in zip(descriptors, extra, strict=True)])


def _descend(
    descriptors: Int8,
    extra: Singles,
    moves: Floats,
    known: np.ndarray,
    n_units: int,
    n_steps: int,
    dropout: float,
    rng: np.random.Generator,
) -> Network:
    n, n_points, length = descriptors.shape
    n_hidden, n_outputs = n_points * n_units, moves[0].size
    some = descriptors[:: max(n // 1000, 1)].astype(np.float32)
    mean = some.mean(axis=0)
    gain, spread, extra_spread = (
        1 / float((some - mean).std() + 1),
        float(moves.std() + 1e-9),
        float(extra.std() + 1e-3) if extra.size else 1.0,
    )
    targets, inputs = (moves / spread).astype(np.float32), (extra / extra_spread).astype(np.float32)
    counted = known[..., None].astype(np.float32)

    local = rng.standard_normal((n_points, length, n_units), np.float32) * np.float32(0.3 / np.sqrt(length))
    local_bias = np.zeros((n_points, 1, n_units), np.float32)
    joint, joint_bias = np.zeros((n_hidden + extra.shape[1], n_outputs), np.float32), np.zeros(n_outputs, np.float32)
    parameters = [local, local_bias, joint, joint_bias]
    moments = [np.zeros((2, parameter.size), np.float32) for parameter in parameters]
    batch = np.empty((n_points, _BATCH, length), np.float32)
    hidden = np.empty((_BATCH, len(joint)), np.float32)
    units = hidden[:, :n_hidden].reshape(_BATCH, n_points, n_units).transpose(1, 0, 2)
    order = np.concatenate([rng.permutation(n) for _ in range(n_steps * _BATCH // n + 1)])
    for step in range(n_steps):
        rows = order[step * _BATCH : (step + 1) * _BATCH]
        _gather(descriptors, rows, mean, gain, batch)
        sums = batch @ local + local_bias
        gates = (sums > 0) * ((rng.random((n_points, _BATCH, 1)) > dropout) / (1 - dropout)).astype(np.float32)
        np.multiply(sums, gates, out=units)
        hidden[:, n_hidden:] = inputs[rows]
        misses = (hidden @ joint + joint_bias).reshape(_BATCH, -1, 2) - targets[rows]
        distances = np.sqrt(misses[..., :1] ** 2 + misses[..., 1:] ** 2 + _SMOOTHING**2)
        slopes = (misses * (counted[rows] / distances)).reshape(_BATCH, -1)
        gates *= (slopes @ joint[:n_hidden].T).reshape(_BATCH, n_points, n_units).transpose(1, 0, 2)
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
    local *= gain
    unit = np.float32(spread)
    return _packed(local * _LEVELS_PER_UNIT, local_bias - mean[:, None] @ local, joint * unit, joint_bias * unit)


def _packed(local: Singles, local_bias: Singles, joint: Singles, joint_bias: Singles) -> Network:
    n_points, length, _ = local.shape
    padding = (0, -joint.shape[1] % _OUTPUT_BLOCK)
    return Network(
        local=lanes.pack_halves(local.reshape(n_points, length, -1, _UNIT_BLOCK).transpose(0, 2, 1, 3)),
        local_biases=local_bias.ravel(),
        joint=lanes.pack_halves(np.pad(joint, ((0, 0), padding))),
        joint_biases=np.pad(joint_bias, padding),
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
    descriptors: Singles2, extra: Singles1, local: Words4, local_biases: Singles1, joint: Words2, joint_biases: Singles1
) -> Singles:
    """Give one face's flat moves, followed by padding."""
    n_points, n_blocks, length, _ = local.shape
    hidden = np.empty(len(joint), np.float32)
    for point in range(n_points):
        for block in range(point * n_blocks, (point + 1) * n_blocks):
            for half, sums in enumerate(_unit_sums(descriptors[point], local, block * length * lanes.WIDTH)):
                i = block * _UNIT_BLOCK + half * lanes.WIDTH
                lanes.store(hidden, i, lanes.maximum(sums + lanes.load(local_biases, i), 0))
    for i in range(len(extra)):
        hidden[len(local_biases) + i] = extra[i]

    starts, count = np.empty(len(hidden), np.int64), 0
    for i in range(len(hidden)):  # about half the units are off, and need no work
        value = hidden[i]
        starts[np.uint64(count)], hidden[np.uint64(count)] = i * joint.shape[1], value
        count += value != 0
    moves = np.empty(len(joint_biases), np.float32)
    for first in range(0, len(moves), _OUTPUT_BLOCK):
        a = b = c = d = e = f = lanes.splat(0)
        for i in range(count):
            at, value = starts[i] + first // 2, lanes.splat(hidden[i])
            a, b = _accumulate(a, b, joint, at, value)
            c, d = _accumulate(c, d, joint, at + 8, value)
            e, f = _accumulate(e, f, joint, at + 16, value)
        for i, sums in enumerate((a, b, c, d, e, f)):
            lanes.store(moves, first + 8 * i, sums + lanes.load(joint_biases, first + 8 * i))
    return moves


@inlined
def _accumulate(low: Any, high: Any, weights: Words, at: int, value: Any) -> tuple[Any, Any]:
    first, second = lanes.load_halves(weights, at)
    return low + first * value, high + second * value


@inlined
def _unit_sums(descriptor: Singles, weights: Words, start: int) -> tuple[Any, Any]:
    a = b = c = d = e = f = g = h = lanes.splat(0)  # eight sums at once hide the latency of each
    for j in range(0, len(descriptor), 4):
        at = start + j * lanes.WIDTH
        a, b = _accumulate(a, b, weights, at, descriptor[np.uint64(j)])
        c, d = _accumulate(c, d, weights, at + 8, descriptor[np.uint64(j + 1)])
        e, f = _accumulate(e, f, weights, at + 16, descriptor[np.uint64(j + 2)])
        g, h = _accumulate(g, h, weights, at + 24, descriptor[np.uint64(j + 3)])
    return a + c + e + g, b + d + f + h
