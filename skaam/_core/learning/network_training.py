"""Train the small network: scale its inputs, run it forward, find the gradients, and pack the result."""

from typing import Annotated, NamedTuple, TypeAlias

import numpy as np

from .. import lanes
from ..jit import Floats, Ints1, OutSingles3, Singles, Singles2, kernel, reads
from .losses import Loss, distance_loss
from .network import LEVELS_PER_UNIT, UNIT_BLOCK, Int8, Network, apply_to_compact, to_halves
from .optimizer import Adam, Muon, Optimizer, Rule

Int8s3: TypeAlias = Annotated[Int8, reads(np.int8, 3)]

_SMOOTHING = 0.1  # of the distance near 0, in standard deviations of the moves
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


class Scaling(NamedTuple):
    """Brings the inputs to a spread of 1: `(descriptors - mean) * gain`, and `extra * extra_gain`."""

    mean: Singles
    gain: float
    extra_gain: float


class Layer(NamedTuple):
    weights: Singles
    biases: Singles


class Pass(NamedTuple):
    """What a batch leaves behind on its way through the layers."""

    inputs: list[Singles]  # of each layer
    gates: list[Singles]  # the derivatives of each hidden layer's units by their sums
    outputs: Singles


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
    """Learn a shallow network that minimises the distance to `(n, k, 2)` moves at the `known` points.

    Also give the fitted moves. See `train_network` and `Plan` for the other arguments.
    """
    spread = float(moves.std() + 1e-9)
    loss = distance_loss(moves / spread, np.ones(moves.shape[:2]) if known is None else known, _SMOOTHING)
    network = train_network(descriptors, loss, Plan(n_units, n_epochs, dropout), rng, extra=extra, unit=spread)
    return network, apply_to_compact(network, descriptors, extra).reshape(moves.shape)


def train_network(
    descriptors: Int8,
    loss: Loss,
    plan: Plan,
    rng: np.random.Generator,
    *,
    extra: Singles | None = None,
    unit: float | np.ndarray = 1.0,
) -> Network:
    """Minimise a loss over `(n, points, length)` descriptors from `compact`, whose length is a multiple of 8.

    `extra`, `(n, m)`, skips the points' units. The finished network's outputs are multiplied by `unit`, so that the
    loss can work with a spread of 1.
    """
    n, n_points, length = descriptors.shape
    if length % lanes.WIDTH or plan.n_units % UNIT_BLOCK:
        raise ValueError(f"Descriptors come in multiples of {lanes.WIDTH} entries, and units of {UNIT_BLOCK}.")
    extra = np.empty((n, 0), np.float32) if extra is None else extra
    scaling = _find_scaling(descriptors, extra)
    layers = first_layers(n_points, length, extra.shape[1], loss.n_outputs, plan, rng)
    n_steps = max(int(plan.n_epochs * n) // plan.batch_size, plan.fewest_steps)
    optimizer = Optimizer(_rules(layers, plan), n_steps)
    order = np.concatenate([rng.permutation(n) for _ in range(n_steps * plan.batch_size // n + 1)])
    batch = np.empty((n_points, plan.batch_size, length), np.float32)
    for rows in order[: n_steps * plan.batch_size].reshape(n_steps, -1):
        _gather(descriptors, rows, scaling.mean, scaling.gain, batch)
        passed = forward(layers, batch, extra[rows] * scaling.extra_gain, plan, rng)
        optimizer.step(gradients(layers, passed, loss.evaluate(passed.outputs, rows)[1]))
    return _packed(layers, scaling, unit)


def _find_scaling(descriptors: Int8, extra: Singles) -> Scaling:
    some = descriptors[:: max(len(descriptors) // _SCALING_ROWS, 1)].astype(np.float32)
    mean = some.mean(axis=0)
    return Scaling(mean, 1 / float((some - mean).std() + 1), 1 / float(extra.std() + 1e-3) if extra.size else 1.0)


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


def _rules(layers: list[Layer], plan: Plan) -> list[Rule]:
    rules: list[Rule] = []
    for depth, (weights, biases) in enumerate(layers):
        rule = Muon if plan.orthogonal and not depth else Adam
        rules.append(rule(weights, plan.joint_rate if depth else plan.rate, decay=plan.decay))
        rules.append(Adam(biases, plan.rate, decay=plan.decay))
    return rules


def forward(layers: list[Layer], batch: Singles, extra: Singles, plan: Plan, rng: np.random.Generator) -> Pass:
    """Run a `(points, rows, length)` batch through the layers, with dropout."""

    def kept(shape: tuple[int, ...], dropout: float) -> Singles:
        return (rng.random(shape, np.float32) >= dropout) * np.float32(1 / (1 - dropout))

    n_points, n_rows, _ = batch.shape
    sums: Singles = np.empty((n_rows, n_points, plan.n_units), batch.dtype)
    np.matmul(batch, layers[0].weights, out=sums.swapaxes(0, 1))
    sums = sums.reshape(n_rows, -1)
    sums += layers[0].biases
    gates = [kept((n_rows, n_points), plan.dropout).repeat(plan.n_units, axis=1) * (sums > 0)]
    inputs = [batch, np.concatenate([sums * gates[0], extra], axis=1)]
    sums = inputs[1] @ layers[1].weights + layers[1].biases
    for weights, biases in layers[2:]:
        gates.append(kept(sums.shape, plan.joint_dropout) * (sums > 0))
        inputs.append(sums * gates[-1])
        sums = inputs[-1] @ weights + biases
    return Pass(inputs, gates, sums)


def gradients(layers: list[Layer], passed: Pass, slopes: Singles) -> list[Singles]:
    """Give the gradients of each layer's weights and biases in turn, from the loss's `slopes` at the outputs."""
    found: list[Singles] = []
    for depth in range(len(layers) - 1, 0, -1):
        found = [passed.inputs[depth].T @ slopes, slopes.sum(axis=0), *found]
        gates = passed.gates[depth - 1]
        slopes = slopes @ layers[depth].weights[: gates.shape[1]].T  # the extra inputs need none
        slopes *= gates
    batch = passed.inputs[0]
    by_point = slopes.reshape(len(slopes), len(batch), -1).swapaxes(0, 1)
    return [batch.mT @ by_point, slopes.sum(axis=0), *found]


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
def _gather(descriptors: Int8s3, rows: Ints1, mean: Singles2, gain: float, batch: OutSingles3) -> None:
    _, n_points, length = descriptors.shape
    for i in range(len(rows)):
        for point in range(n_points):
            for j in range(0, length, lanes.WIDTH):
                values = lanes.load(descriptors, (rows[i] * n_points + point) * length + j)
                values = (values - lanes.load(mean, point * length + j)) * gain
                lanes.store(batch, (point * len(rows) + i) * length + j, values)
