"""A small convolutional network on grey frames: the forward pass, which training and detection share.

The trunk's filters have no bias, and those of its first layer sum to zero. Brightness therefore drops out, and contrast
only scales the trunk's output. Dividing that output by its own size normalises every window exactly, even when the
network slides over a whole image. The head then maps the normalised features to the answers.

Arrays are `(frames, height, width, channels)`, and no layer pads its input.
"""

from typing import Annotated, Any, TypeAlias, TypedDict

import numpy as np
from numba import types

from .. import lanes
from ..jit import Ints, Singles, Singles1, inlined, kernel, reads, writes
from ..views import view

Singles4: TypeAlias = Annotated[Singles, reads(np.float32, 4)]
OutSingles4: TypeAlias = Annotated[Singles, writes(np.float32, 4)]
PackedNet: TypeAlias = Annotated[tuple[Singles, Ints], types.Tuple((reads(np.float32, 1), reads(np.int64, 2)))]
"""A network as kernels take it: each layer's weights and biases in one array, and a row for each layer.

A row gives the layer's start in that array, its filters' side, its numbers of channels and filters, its stride, and
whether the normalisation follows it.
"""

CHANNEL_BLOCK = 16
"""Every layer has a multiple of this many filters."""

_PLACES = 6  # computed at once: with 16 channels, their sums fill twelve vector registers
_NOISE_FLOOR = 0.03  # of the features' mean square, so that a flat window gives zeros and not amplified noise


class Layer(TypedDict):
    weights: Singles  # (side, side, inputs, filters)
    biases: Singles  # zeros in the trunk
    stride: int


class ConvNet(TypedDict):
    trunk: list[Layer]
    head: list[Layer]


def pack(network: ConvNet) -> PackedNet:
    """Copy a network's present weights."""
    layers, table, start = network["trunk"] + network["head"], [], 0
    for layer in layers:
        table.append((start, *layer["weights"].shape[1:], layer["stride"], layer is network["trunk"][-1]))
        start += layer["weights"].size + layer["biases"].size
    parts = [part for layer in layers for part in (layer["weights"], layer["biases"])]
    return np.concatenate(parts, axis=None), np.array(table)


def forward(network: ConvNet, frames: Singles, trace: list[Singles] | None = None) -> Singles:
    """Give the answers for each window of `(n, height, width)` frames.

    `trace` receives each layer's input, and last the gains of the normalisation.
    """
    packed, values, trace, all_gains = pack(network), frames[..., None], [] if trace is None else trace, []
    for layer in range(len(packed[1])):
        trace.append(values)
        values, gains = run_layers(packed, values, layer, layer + 1)
        all_gains.append(gains)
    trace.append(all_gains[len(network["trunk"]) - 1])
    return values


@kernel
def run_layers(network: PackedNet, values: Singles4, first: int, end: int) -> tuple[Singles, Singles]:
    """Give the outputs of the layers from `first` to before `end`, and the gains if they include the normalisation."""
    (parameters, table), gains = network, np.empty(0, np.float32)
    for layer in range(first, end):
        start, side, n_filters = table[layer, 0], table[layer, 1], table[layer, 3]
        weights = view(parameters, start, (side, side, table[layer, 2], n_filters))
        biases = view(parameters, start + weights.size, (n_filters,))
        outputs = convolve(values, weights, biases, table[layer, 4], 0.0 if layer + 1 < len(table) else -np.inf)
        if table[layer, 5]:
            gains = normalise(outputs)
        values = outputs
    return outputs, gains


def window_and_stride(network: ConvNet) -> tuple[int, int]:
    """Give the side of the window that one answer sees, and the distance between neighbouring windows."""
    window, stride = 1, 1
    for layer in network["trunk"]:
        window, stride = window + (len(layer["weights"]) - 1) * stride, stride * layer["stride"]
    return window, stride


@inlined
def patch_starts(shape: Any, side: int, stride: int) -> tuple[Ints, int, int]:
    """Give the flat index of each patch's first value, with zeros to fill the last block, and the patches' grid."""
    count, height, width, channels = shape
    rows, columns = (height - side) // stride + 1, (width - side) // stride + 1
    if rows < 1 or columns < 1:
        raise ValueError("A frame is smaller than the network's window.")
    starts, i = np.empty((count * rows * columns + _PLACES - 1) // _PLACES * _PLACES, np.int64), 0
    for frame in range(count):
        for row in range(rows):
            for column in range(columns):
                starts[i] = ((frame * height + row * stride) * width + column * stride) * channels
                i += 1
    for rest in range(i, len(starts)):
        starts[rest] = 0
    return starts, rows, columns


@kernel
def convolve(values: Singles4, weights: Singles4, biases: Singles1, stride: int, floor: float) -> Singles:
    """Apply the filters, and raise what is below `floor` to it."""
    side, _, channels, n_filters = weights.shape
    starts, rows, columns = patch_starts(values.shape, side, stride)
    out, flat = np.empty(len(starts) * n_filters, np.float32), view(values, 0, (values.size,))
    line, run = values.shape[2] * channels, side * channels
    for first in range(0, len(starts), _PLACES):
        for block in range(0, n_filters, CHANNEL_BLOCK):
            a = b = c = d = e = f = lanes.load(biases, block), lanes.load(biases, block + lanes.WIDTH)
            at = block
            for y in range(side):
                i0, i1, i2 = starts[first] + y * line, starts[first + 1] + y * line, starts[first + 2] + y * line
                i3, i4, i5 = starts[first + 3] + y * line, starts[first + 4] + y * line, starts[first + 5] + y * line
                for x in range(run):
                    pair = lanes.load(weights, at), lanes.load(weights, at + lanes.WIDTH)
                    a, b = _add(a, pair, flat, i0 + x), _add(b, pair, flat, i1 + x)
                    c, d = _add(c, pair, flat, i2 + x), _add(d, pair, flat, i3 + x)
                    e, f = _add(e, pair, flat, i4 + x), _add(f, pair, flat, i5 + x)
                    at += n_filters
            at = first * n_filters + block
            for low, high in (a, b, c, d, e, f):
                lanes.store(out, at, lanes.maximum(low, floor))
                lanes.store(out, at + lanes.WIDTH, lanes.maximum(high, floor))
                at += n_filters
    return view(out, 0, (len(values), rows, columns, n_filters))


@inlined
def _add(sums: Any, weights: Any, flat: Singles, index: int) -> Any:
    value = lanes.splat(flat[np.uint64(index)])
    return sums[0] + weights[0] * value, sums[1] + weights[1] * value


@kernel
def normalise(values: OutSingles4) -> Singles:
    """Scale each place's channels, in place, to a mean square of about 1. Give the factors."""
    channels = values.shape[3]
    gains = np.empty(values.size // channels, np.float32)
    for place in range(len(gains)):
        squares = lanes.splat(0)
        for i in range(place * channels, (place + 1) * channels, lanes.WIDTH):
            squares += lanes.load(values, i) * lanes.load(values, i)
        gain = 1 / np.sqrt(lanes.total(squares) / np.float32(channels) + np.float32(_NOISE_FLOOR))
        gains[place] = gain
        for i in range(place * channels, (place + 1) * channels, lanes.WIDTH):
            lanes.store(values, i, lanes.load(values, i) * gain)
    return gains
