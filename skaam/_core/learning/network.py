"""The one small network: a few rectified units for each point's descriptor, then one linear map of them all.

In a deep network, that map feeds a joint layer of rectified units, and a second map gives the outputs.

Weights are plain matrices of bfloat16, which keeps a whole cascade in the processor's cache. NumPy has no such type, so
they are held as uint16. The kernels read them as they are, also from a memory map.
"""

from operator import itemgetter
from typing import Annotated, Any, NotRequired, TypeAlias, TypedDict

import numpy as np
from numpy.typing import NDArray

from .. import lanes
from ..jit import Singles, Singles1, Singles2, brief_kernel, inlined, kernel, reads, writes
from ..views import view

Int8: TypeAlias = NDArray[np.int8]
Int8s3: TypeAlias = Annotated[Int8, reads(np.int8, 3)]
OutInt8s3: TypeAlias = Annotated[Int8, writes(np.int8, 3)]
OutInt8s1: TypeAlias = Annotated[Int8, writes(np.int8, 1)]
Halves: TypeAlias = NDArray[np.uint16]
Halves2: TypeAlias = Annotated[Halves, reads(np.uint16, 2)]
Halves3: TypeAlias = Annotated[Halves, reads(np.uint16, 3)]

LEVELS_PER_UNIT = 320  # of a descriptor's entries, when they are kept as int8; few exceed 127 / 320
UNIT_BLOCK = 2 * lanes.WIDTH  # the number of a point's units is a multiple of this
_OUTPUT_BLOCK = 3 * UNIT_BLOCK  # outputs that are summed at once, in registers


class Network(TypedDict):
    local: Halves  # (points, descriptor, units)
    local_biases: Singles  # (points × units,)
    joint: Halves  # (points × units + extra inputs, outputs or joint units)
    joint_biases: Singles
    output: NotRequired[Halves]  # (joint units, outputs), in a deep network
    output_biases: NotRequired[Singles]


weights_of = itemgetter("local", "local_biases", "joint", "joint_biases")
"""A network's arrays, in the order that `apply_network` takes them."""


def to_halves(values: np.ndarray) -> Halves:
    """Round to bfloat16: the upper 16 bits of a float32."""
    return ((np.ascontiguousarray(values, np.float32).view(np.uint32) + 0x8000) >> 16).astype(np.uint16)


def from_halves(halves: Halves) -> Singles:
    """Give the float32 values of bfloat16 weights."""
    return (halves.astype(np.uint32) << 16).view(np.float32)


def compact(descriptors: Singles) -> Int8:
    """Keep training descriptors in a quarter of the memory."""
    levels = np.empty(descriptors.shape, np.int8)
    write_compact(np.ravel(descriptors).astype(np.float32, copy=False), levels.ravel())
    return levels


@brief_kernel
def write_compact(values: Singles1, levels: OutInt8s1) -> None:
    """Write `compact` values to the start of `levels`."""
    for i in range(len(values)):
        level = values[i] * np.float32(LEVELS_PER_UNIT) + np.float32(0.5)
        levels[i] = np.int32(level if level < np.float32(127) else np.float32(127))


def from_format_1(packed: dict[str, Any], n_outputs: int) -> Network:
    """Convert a network saved by skaam 0.1.0, whose outputs were padded and whose words held weights i and i + 8."""

    def unpacked(words: np.ndarray) -> Halves:
        blocks = words.reshape(*words.shape[:-1], -1, 1, 8)
        return np.concatenate([blocks & 0xFFFF, blocks >> 16], axis=-2).astype(np.uint16).reshape(len(words), -1)

    n_points, _, length, _ = packed["local"].shape
    return Network(
        local=unpacked(packed["local"].transpose(0, 2, 1, 3)).reshape(n_points, length, -1).copy(),
        local_biases=packed["local_biases"],
        joint=unpacked(packed["joint"])[:, :n_outputs].copy(),
        joint_biases=packed["joint_biases"][:n_outputs].copy(),
    )


def apply_to_compact(network: Network, descriptors: Int8, extra: Singles | None = None) -> Singles:
    """Give the outputs of a shallow or a deep network for each of the faces' `compact` descriptors."""
    extra = np.empty((len(descriptors), 0), np.float32) if extra is None else extra
    sums = apply_to_each(np.ascontiguousarray(descriptors), np.ascontiguousarray(extra), *weights_of(network))
    if "output" not in network:
        return sums
    return np.array([_linear(row, network["output"], network["output_biases"]) for row in np.maximum(sums, 0)])


@kernel
def apply_to_each(
    descriptors: Int8s3,
    extra: Singles2,
    local: Halves3,
    local_biases: Singles1,
    joint: Halves2,
    joint_biases: Singles1,
) -> Singles:
    """Give `apply_network`'s sums for each of the faces' `compact` descriptors."""
    count, n_points, length = descriptors.shape
    values, sums = np.empty((n_points, length), np.float32), np.empty((count, len(joint_biases)), np.float32)
    for row in range(count):
        for i in range(0, values.size, lanes.WIDTH):
            lanes.store(values, i, lanes.load(descriptors, row * values.size + i) * (1 / LEVELS_PER_UNIT))
        own = apply_network(values, extra[row], local, local_biases, joint, joint_biases)
        for i in range(len(own)):
            sums[row, i] = own[i]
    return sums


@kernel
def apply_network(
    descriptors: Singles2,
    extra: Singles1,
    local: Halves3,
    local_biases: Singles1,
    joint: Halves2,
    joint_biases: Singles1,
) -> Singles:
    """Give one face's sums at the joint layer, which are a shallow network's outputs."""
    n_points, length, n_units = local.shape
    hidden = np.empty(len(joint), np.float32)
    for point in range(n_points):
        for first in range(0, n_units, UNIT_BLOCK):
            both = _unit_sums(descriptors[point], local, point * length * n_units + first, n_units)
            for half, sums in enumerate(both):
                i = point * n_units + first + half * lanes.WIDTH
                lanes.store(hidden, i, lanes.maximum(sums + lanes.load(local_biases, i), 0))
    for i in range(len(extra)):
        hidden[len(local_biases) + i] = extra[i]
    return _linear(hidden, joint, joint_biases)


@kernel
def _linear(inputs: Singles1, weights: Halves2, biases: Singles1) -> Singles:
    """Give `inputs @ weights + biases`."""
    n_inputs, n_outputs = weights.shape
    n_padded = -(-n_outputs // _OUTPUT_BLOCK) * _OUTPUT_BLOCK
    # A block of outputs may reach into the next rows, which is harmless. The last rows have none, so they are copied.
    n_inner = max((weights.size - n_padded) // n_outputs + 1, 0)
    rest = view(weights, n_inner * n_outputs, ((n_inputs - n_inner) * n_outputs,))
    last_rows = np.empty(len(rest) + n_padded, np.uint16)
    for i in range(len(last_rows)):
        last_rows[i] = rest[i] if i < len(rest) else 0

    starts, values, count = np.empty(n_inputs, np.int64), np.empty(n_inputs, np.float32), 0
    for i in range(n_inner):  # about half the units are off, and need no work
        starts[np.uint64(count)], values[np.uint64(count)] = i * n_outputs, inputs[i]
        count += inputs[i] != 0
    outputs = np.empty(n_padded, np.float32)
    for first in range(0, n_outputs, _OUTPUT_BLOCK):
        sums = (lanes.splat(0), lanes.splat(0)), (lanes.splat(0), lanes.splat(0)), (lanes.splat(0), lanes.splat(0))
        for i in range(count):
            sums = _accumulate_block(sums, weights, starts[i] + first, values[i])
        for i in range(n_inner, n_inputs):
            sums = _accumulate_block(sums, last_rows, (i - n_inner) * n_outputs + first, inputs[i])
        for block, pair in enumerate(sums):
            for half, part in enumerate(lanes.interleave(pair[0], pair[1])):
                lanes.store(outputs, first + block * UNIT_BLOCK + half * lanes.WIDTH, part)
    for i in range(n_outputs):
        outputs[i] += biases[i]
    return view(outputs, 0, (n_outputs,))


@inlined
def _accumulate(sums: Any, weights: Halves, at: int, value: float) -> tuple[Any, Any]:
    even, odd = lanes.load_halves(weights, at)
    return sums[0] + even * value, sums[1] + odd * value


@inlined
def _accumulate_block(sums: Any, weights: Halves, at: int, value: float) -> tuple[Any, Any, Any]:
    return (
        _accumulate(sums[0], weights, at, value),
        _accumulate(sums[1], weights, at + UNIT_BLOCK, value),
        _accumulate(sums[2], weights, at + 2 * UNIT_BLOCK, value),
    )


@inlined
def _unit_sums(descriptor: Singles, weights: Halves, start: int, stride: int) -> tuple[Any, Any]:
    a = b = c = d = (lanes.splat(0), lanes.splat(0))  # eight sums at once hide the latency of each
    for j in range(0, len(descriptor), 4):
        at = start + j * stride
        a = _accumulate(a, weights, at, descriptor[np.uint64(j)])
        b = _accumulate(b, weights, at + stride, descriptor[np.uint64(j + 1)])
        c = _accumulate(c, weights, at + 2 * stride, descriptor[np.uint64(j + 2)])
        d = _accumulate(d, weights, at + 3 * stride, descriptor[np.uint64(j + 3)])
    return lanes.interleave(a[0] + b[0] + c[0] + d[0], a[1] + b[1] + c[1] + d[1])
