"""The first weights of a convolutional network, and the gradients that improve them."""

from collections.abc import Sequence

import numpy as np

from ..jit import OutSingles2, Singles, Singles2, kernel
from .convolution import CHANNEL_BLOCK, ConvNet, Layer, Singles4, patch_starts


def new_network(trunk: Sequence[tuple[int, int, int]], n_hidden: int, rng: np.random.Generator) -> ConvNet:
    """Draw the weights as He et al. (2015) do. `trunk` gives each layer's side, stride and number of filters."""
    layers, channels = [], 1
    for side, stride, n_filters in (*trunk, (1, 1, n_hidden), (1, 1, CHANNEL_BLOCK)):
        weights = rng.standard_normal((side, side, channels, n_filters), np.float32)
        weights *= np.sqrt(2 / (side * side * channels))
        layers.append(Layer(weights=weights, biases=np.zeros(n_filters, np.float32), stride=stride))
        channels = n_filters
    layers[-1]["weights"][:] = 0
    network = ConvNet(trunk=layers[:-2], head=layers[-2:])
    ignore_brightness(network)
    return network


def ignore_brightness(network: ConvNet) -> None:
    """Make each filter of the first layer sum to zero. Call it after each change of the weights."""
    weights = network["trunk"][0]["weights"]
    weights -= weights.mean(axis=(0, 1))


def parameters_of(network: ConvNet) -> list[Singles]:
    """Give views of all that learns: each layer's weights as a matrix, and then the head's biases."""
    matrices = [layer["weights"].reshape(-1, len(layer["biases"])) for layer in network["trunk"] + network["head"]]
    return matrices + [layer["biases"] for layer in network["head"]]


def backward(network: ConvNet, trace: Sequence[Singles], slopes: Singles) -> list[Singles]:
    """Give the gradients of `parameters_of`, from the `trace` of a forward pass and the loss's slope at each answer."""
    layers, gains = network["trunk"] + network["head"], trace[-1]
    of_weights, of_biases = [], []
    for index in reversed(range(len(layers))):
        weights, stride, values = layers[index]["weights"], layers[index]["stride"], trace[index]
        slopes = slopes.reshape(-1, weights.shape[3])
        of_weights.append(_patches(values, len(weights), stride).T @ slopes)
        if index >= len(network["trunk"]):
            of_biases.append(slopes.sum(axis=0))
        if index == 0:
            break
        of_patches = slopes @ weights.reshape(-1, weights.shape[3]).T
        rows = values.reshape(-1, values.shape[3])
        if index == len(network["trunk"]):  # through the normalisation
            of_patches = (of_patches - rows * (of_patches * rows).mean(axis=1, keepdims=True)) * gains[:, None]
        slopes = np.zeros_like(rows)
        _add_patches(of_patches, values, len(weights), stride, slopes)
    return of_weights[::-1] + of_biases[::-1]


@kernel
def _patches(values: Singles4, side: int, stride: int) -> Singles:
    """Give each patch that a filter sees as a row."""
    starts, rows, columns = patch_starts(values.shape, side, stride)
    flat, line, run = values.reshape(-1), values.shape[2] * values.shape[3], side * values.shape[3]
    patches = np.empty((len(values) * rows * columns, side * run), np.float32)
    for i in range(len(patches)):
        for y in range(side):
            for x in range(run):
                patches[i, np.uint64(y * run + x)] = flat[np.uint64(starts[i] + y * line + x)]
    return patches


@kernel
def _add_patches(patches: Singles2, values: Singles4, side: int, stride: int, out: OutSingles2) -> None:
    """Add rows such as `_patches` gives back to their places, except where the rectified `values` are off."""
    starts, _, _ = patch_starts(values.shape, side, stride)
    flat, sums = values.reshape(-1), out.reshape(-1)
    line, run = values.shape[2] * values.shape[3], side * values.shape[3]
    for i in range(len(patches)):
        for y in range(side):
            for x in range(run):
                sums[np.uint64(starts[i] + y * line + x)] += patches[i, np.uint64(y * run + x)]
    for i in range(len(flat)):
        sums[i] = sums[i] if flat[i] > 0 else 0
