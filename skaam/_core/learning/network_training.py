"""Train the small network: scale its inputs, run it forward, find the gradients, and pack the result.

Each point's units, and their rows of the joint layer, depend on no other point. The points are therefore trained in
parts, which can run side by side, and which meet only to add up their sums.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .. import lanes
from ..jit import Floats, Ints, Ints1, OutSingles3, Singles, Singles2, kernel
from .losses import Loss, distance_loss
from .network import LEVELS_PER_UNIT, UNIT_BLOCK, Int8, Int8s3, Network, apply_to_compact, to_halves
from .optimizer import Adam, Muon, Optimizer

Map: TypeAlias = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]

_SCALING_ROWS = 1000  # are enough to find the inputs' mean and spread
_FIRST_SPREAD = 0.3  # of a unit's sum before training, for inputs with a spread of 1


class Plan(NamedTuple):
    """A network's size, and how it is trained."""

    n_units: int  # for each point; a multiple of 16
    n_epochs: float
    dropout: float  # the share of points that each step hides, so that the others learn to make up for them
    n_joint_units: int = 0  # with none, the network is shallow
    joint_dropout: float = 0.0  # the share of the joint units that each step hides
    batch_size: int = 128
    fewest_steps: int = 60
    rate: float = 4e-3  # the learning rate of the points' units and of all biases
    joint_rate: float = 1.2e-3  # that of the later layers, whose sums have far more terms
    decay: float = 1.0  # of the weights, for each unit of learning rate
    orthogonal: bool = False  # Muon for the points' units, which helps a deep network but not a shallow one
    n_parts: int = 1  # they change the rounding, so their number must not follow that of the threads


class Scaling(NamedTuple):
    """Brings the inputs to a spread of 1: `(descriptors - mean) * gain`, and `extra * extra_gain`."""

    mean: Singles
    gain: float
    extra_gain: float


class Layer(NamedTuple):
    weights: Singles
    biases: Singles


class Part:
    """Some points' units, and their rows of the joint layer. The last part also has the rows of the extra inputs."""

    def __init__(self, layers: list[Layer], first: int, end: int) -> None:
        n_points, _, self._n_units = layers[0].weights.shape
        self.points, self._has_extra = slice(first, end), end == n_points
        units = slice(first * self._n_units, end * self._n_units)
        self.local, self.biases = layers[0].weights[self.points], layers[0].biases[units]
        self.joint = layers[1].weights[units.start :] if self._has_extra else layers[1].weights[units]

    def forward(self, batch: Singles, extra: Singles, kept: Singles) -> Singles:
        """Give its share of the joint layer's sums, for its `(points, rows, length)` batch.

        `kept` is dropout's factor for each row and each point of the whole network.
        """
        n_points, n_rows, _ = batch.shape
        sums: Singles = np.empty((n_rows, n_points, self._n_units), batch.dtype)
        np.matmul(batch, self.local, out=sums.swapaxes(0, 1))
        sums = sums.reshape(n_rows, -1)
        sums += self.biases
        self._batch, self._gates = batch, kept[:, self.points].repeat(self._n_units, axis=1) * (sums > 0)
        sums *= self._gates
        self._units = np.concatenate([sums, extra], axis=1) if self._has_extra and extra.size else sums
        return self._units @ self.joint

    def gradients(self, slopes: Singles) -> list[Singles]:
        """Give those of `local`, `biases` and `joint`, from the loss's slopes at the joint layer's sums."""
        own = slopes @ self.joint[: len(self.biases)].T  # the extra inputs need none
        own *= self._gates
        by_point = own.reshape(len(own), len(self._batch), -1).swapaxes(0, 1)
        return [self._batch.mT @ by_point, own.sum(axis=0), self._units.T @ slopes]


class Head:
    """The joint layer's biases, and a deep network's last layer."""

    def __init__(self, layers: list[Layer], dropout: float) -> None:
        self.biases, self.last, self._dropout = layers[1].biases, layers[2] if len(layers) > 2 else None, dropout

    def forward(self, shares: Iterable[Singles], rng: np.random.Generator) -> Singles:
        """Give the outputs, from the parts' shares of the sums."""
        sums = sum(shares, self.biases)
        if self.last is None:
            return sums
        self._gates = dropout_factors(sums.shape, self._dropout, rng) * (sums > 0)
        self._units = sums * self._gates
        return self._units @ self.last.weights + self.last.biases

    def gradients(self, slopes: Singles) -> tuple[list[Singles], Singles]:
        """Give those of `biases` and of `last`, and the slopes at the joint layer's sums, from those at the outputs."""
        if self.last is None:
            return [slopes.sum(axis=0)], slopes
        earlier = slopes @ self.last.weights.T * self._gates
        return [earlier.sum(axis=0), self._units.T @ slopes, slopes.sum(axis=0)], earlier


def dropout_factors(shape: tuple[int, ...], dropout: float, rng: np.random.Generator) -> Singles:
    """Draw 0 for each unit that is hidden, and for the others the factor that makes up for those."""
    return (rng.random(shape, np.float32) >= dropout) * np.float32(1 / (1 - dropout))


def fit_network(
    descriptors: Int8,
    moves: Floats,
    plan: Plan,
    rng: np.random.Generator,
    *,
    extra: Singles | None = None,
    known: np.ndarray | None = None,
    smoothing: float = 0.1,
    run: Map = map,
) -> tuple[Network, Singles]:
    """Learn a network that minimises the distance to `(n, k, 2)` moves at the `known` points.

    Also give the fitted moves. The distance is rounded off within `smoothing` standard deviations of the moves. See
    `train_network` for the other arguments.
    """
    spread = float(moves.std() + 1e-9)
    loss = distance_loss(moves / spread, np.ones(moves.shape[:2]) if known is None else known, smoothing)
    network = train_network(descriptors, loss, plan, rng, extra=extra, unit=spread, run=run)

    def fitted(rows: slice) -> Singles:
        return apply_to_compact(network, descriptors[rows], None if extra is None else extra[rows])

    runs = [slice(*ends) for ends in _even_parts(len(moves), plan.n_parts)]
    return network, np.concatenate([*run(fitted, runs)]).reshape(moves.shape)


def train_network(
    descriptors: Int8,
    loss: Loss,
    plan: Plan,
    rng: np.random.Generator,
    *,
    extra: Singles | None = None,
    unit: float | np.ndarray = 1.0,
    run: Map = map,
) -> Network:
    """Minimise a loss over `(n, points, length)` descriptors from `compact`, whose length is a multiple of 8.

    `extra`, `(n, m)`, skips the points' units. The finished network's outputs are multiplied by `unit`, so that the
    loss can work with a spread of 1. `run` maps a function over the parts, and may do so on threads.
    """
    n, n_points, length = descriptors.shape
    if length % lanes.WIDTH or plan.n_units % UNIT_BLOCK:
        raise ValueError(f"Descriptors come in multiples of {lanes.WIDTH} entries, and units of {UNIT_BLOCK}.")
    extra = np.empty((n, 0), np.float32) if extra is None else extra
    scaling = _find_scaling(descriptors, extra)
    layers = first_layers(n_points, length, extra.shape[1], loss.n_outputs, plan, rng)
    n_steps = max(int(plan.n_epochs * n) // plan.batch_size, plan.fewest_steps)
    order = np.concatenate([rng.permutation(n) for _ in range(n_steps * plan.batch_size // n + 1)])
    parts = [Part(layers, *ends) for ends in _even_parts(n_points, plan.n_parts)]
    head, slopes = Head(layers, plan.joint_dropout), None
    owners: list[Part | Head] = [*parts, head]
    optimizers = {owner: _optimizer(owner, plan, n_steps) for owner in owners}
    batch = np.empty((n_points, plan.batch_size, length), np.float32)

    def advance(slopes: Singles | None, rows: Ints, more: Singles, kept: Singles, part: Part) -> Singles:
        """Learn from the last batch and run the next, so that the parts meet only once a step."""
        if slopes is not None:
            optimizers[part].step(part.gradients(slopes))
        _gather(descriptors, rows, part.points.start, scaling.mean, scaling.gain, batch[part.points])
        return part.forward(batch[part.points], more, kept)

    for rows in order[: n_steps * plan.batch_size].reshape(n_steps, -1):
        kept = dropout_factors((len(rows), n_points), plan.dropout, rng)
        shares = run(partial(advance, slopes, rows, extra[rows] * scaling.extra_gain, kept), parts)
        gradients, slopes = head.gradients(loss.evaluate(head.forward(shares, rng), rows)[1])
        optimizers[head].step(gradients)
    assert slopes is not None
    for part in parts:
        optimizers[part].step(part.gradients(slopes))
    return _packed(layers, scaling, unit)


def _even_parts(count: int, n_parts: int) -> Iterable[tuple[int, int]]:
    return pairwise(sorted({count * part // n_parts for part in range(n_parts + 1)}))


def _find_scaling(descriptors: Int8, extra: Singles) -> Scaling:
    some = descriptors[:: max(len(descriptors) // _SCALING_ROWS, 1)]
    mean = some.sum(axis=0, dtype=np.int32) / len(some)
    variance = np.mean(np.einsum("npl,npl->pl", some, some, dtype=np.int32) / len(some) - mean**2)
    extra_gain = 1 / float(extra.std() + 1e-3) if extra.size else 1.0
    return Scaling(mean.astype(np.float32), 1 / (float(max(variance, 0)) ** 0.5 + 1), extra_gain)


def first_layers(
    n_points: int, length: int, n_extra: int, n_outputs: int, plan: Plan, rng: np.random.Generator
) -> list[Layer]:
    """Give random hidden layers, and a last layer of zeros."""

    def random(*shape: int) -> Singles:
        return rng.standard_normal(shape, np.float32) * np.float32(_FIRST_SPREAD / np.sqrt(shape[-2]))

    layers = [Layer(random(n_points, length, plan.n_units), np.zeros(n_points * plan.n_units, np.float32))]
    n_inputs = n_points * plan.n_units + n_extra
    if plan.n_joint_units:
        layers.append(Layer(random(n_inputs, plan.n_joint_units), np.zeros(plan.n_joint_units, np.float32)))
        n_inputs = plan.n_joint_units
    return [*layers, Layer(np.zeros((n_inputs, n_outputs), np.float32), np.zeros(n_outputs, np.float32))]


def _optimizer(owner: Part | Head, plan: Plan, n_steps: int) -> Optimizer:
    """Give each array its rule, in the order of the owner's gradients."""
    adam, biases = partial(Adam, decay=plan.decay), Adam(owner.biases, plan.rate, decay=plan.decay)
    if isinstance(owner, Part):
        local = (Muon if plan.orthogonal else Adam)(owner.local, plan.rate, decay=plan.decay)
        return Optimizer([local, biases, adam(owner.joint, plan.joint_rate)], n_steps)
    last = [adam(owner.last.weights, plan.joint_rate), adam(owner.last.biases, plan.rate)] if owner.last else []
    return Optimizer([biases, *last], n_steps)


def _packed(layers: list[Layer], scaling: Scaling, unit: float | np.ndarray) -> Network:
    """Fold the scaling of the inputs and the outputs into the weights, and round those to 16 bits."""
    local, joint, last = layers[0].weights * scaling.gain, layers[1].weights, layers[-1]
    joint[len(layers[0].biases) :] *= scaling.extra_gain
    last.weights[:] *= unit
    last.biases[:] *= unit
    network = Network(
        local=to_halves(local * LEVELS_PER_UNIT),
        local_biases=layers[0].biases - (scaling.mean[:, None] @ local).ravel(),
        joint=to_halves(joint),
        joint_biases=layers[1].biases,
    )
    if len(layers) > 2:
        network["output"], network["output_biases"] = to_halves(last.weights), last.biases
    return network


@kernel
def _gather(descriptors: Int8s3, rows: Ints1, first: int, mean: Singles2, gain: float, batch: OutSingles3) -> None:
    """Fill the batch of the points from `first` on."""
    _, n_points, length = descriptors.shape
    for i in range(len(rows)):
        for point in range(len(batch)):
            for j in range(0, length, lanes.WIDTH):
                values = lanes.load(descriptors, (rows[i] * n_points + first + point) * length + j)
                values = (values - lanes.load(mean, (first + point) * length + j)) * gain
                lanes.store(batch, (point * len(rows) + i) * length + j, values)
