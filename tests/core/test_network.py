import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax

from skaam._core.learning.losses import cross_entropy, distance_loss
from skaam._core.learning.network import (
    LEVELS_PER_UNIT,
    apply_to_compact,
    compact,
    from_format_1,
    from_halves,
    to_halves,
)
from skaam._core.learning.network_training import (
    Head,
    Layer,
    Part,
    Plan,
    dropout_factors,
    first_layers,
    fit_network,
    train_network,
)


def random_network(rng, n_units, n_extra, widths):
    network, n_inputs = {"local": to_halves(rng.normal(size=(3, 8, n_units)))}, 3 * n_units + n_extra
    network["local_biases"] = rng.standard_normal(3 * n_units, np.float32)
    for name, width in zip(("joint", "output"), widths, strict=False):
        network[name] = to_halves(rng.normal(size=(n_inputs, width)))
        network[f"{name}_biases"], n_inputs = rng.standard_normal(width, np.float32), width
    return network


@pytest.mark.parametrize("widths", [[1], [2], [47], [48], [49], [152], [5, 3], [64, 7]], ids=str)
@pytest.mark.parametrize(("n_units", "n_extra"), [(16, 0), (32, 5)])
def test_the_kernels_compute_the_matrix_products(widths, n_units, n_extra):
    rng = np.random.default_rng(0)
    network = random_network(rng, n_units, n_extra, widths)
    descriptors, extra = rng.integers(-127, 128, (4, 3, 8), np.int8), rng.standard_normal((4, n_extra), np.float32)
    sums = np.einsum("npl,plu->npu", descriptors / LEVELS_PER_UNIT, from_halves(network["local"])).reshape(4, -1)
    units = np.maximum(sums + network["local_biases"], 0)
    expected = np.c_[units, extra] @ from_halves(network["joint"]) + network["joint_biases"]
    if "output" in network:
        expected = np.maximum(expected, 0) @ from_halves(network["output"]) + network["output_biases"]
    for array in network.values():
        array.flags.writeable = False  # as in a memory map
    assert_allclose(apply_to_compact(network, descriptors, extra), expected, rtol=1e-4, atol=1e-4)


def test_halves_keep_eight_significant_bits():
    values = np.random.default_rng(0).normal(size=1000) * np.geomspace(1e-20, 1e20, 1000)
    assert_allclose(from_halves(to_halves(values)), values, rtol=2**-8)


def test_a_network_of_the_first_format_is_converted_bit_for_bit():
    def packed(halves):
        pairs = halves.astype(np.uint32).reshape(*halves.shape[:-1], -1, 2, 8)
        return (pairs[..., 0, :] | pairs[..., 1, :] << 16).reshape(*halves.shape[:-1], -1)

    network = random_network(np.random.default_rng(0), 32, 4, [50])
    old = network | {
        "local": packed(network["local"].reshape(3, 8, 2, 16).transpose(0, 2, 1, 3)),
        "joint": packed(np.pad(network["joint"], ((0, 0), (0, 46)))),
        "joint_biases": np.pad(network["joint_biases"], (0, 46)),
    }
    for name, array in from_format_1(old, 50).items():
        assert_array_equal(array, network[name], strict=True)


@pytest.mark.parametrize("n_joint_units", [0, 5])
@pytest.mark.parametrize("make_loss", [cross_entropy, lambda *data: distance_loss(*data, 0.1)])
def test_the_gradients_are_those_of_finite_differences(n_joint_units, make_loss):
    rng = np.random.default_rng(0)
    plan = Plan(n_units=4, n_epochs=1, dropout=0.3, n_joint_units=n_joint_units, joint_dropout=0.3)
    loss = make_loss(rng.dirichlet(np.ones(3), (6, 2)), rng.random((6, 2)))
    layers = [Layer(*(rng.normal(0, 0.5, a.shape) for a in layer)) for layer in first_layers(2, 3, 2, 6, plan, rng)]
    batch, extra, rows = rng.normal(size=(2, 6, 3)), rng.normal(size=(6, 2)), np.arange(6)

    parts, head = [Part(layers, 0, 1), Part(layers, 1, 2)], Head(layers, plan.joint_dropout)

    def run():
        same = np.random.default_rng(1)  # the same dropout each time
        kept = dropout_factors((6, 2), plan.dropout, same)
        return loss.evaluate(
            head.forward([part.forward(batch[part.points], extra, kept) for part in parts], same), rows
        )

    of_head, slopes = head.gradients(run()[1])
    local, biases, joint = map(np.concatenate, zip(*(part.gradients(slopes) for part in parts), strict=True))
    arrays = [array for layer in layers for array in layer]
    for array, gradient in zip(arrays, [local, biases, joint, *of_head], strict=True):
        for index in np.ndindex(array.shape):
            array[index] += 1e-6
            above = run()[0]
            array[index] -= 2e-6
            assert (above - run()[0]) / 2e-6 == pytest.approx(gradient[index], abs=1e-5)
            array[index] += 1e-6


def test_a_network_learns_a_rule_that_no_linear_map_can_and_ignores_unknown_targets():
    rng = np.random.default_rng(0)
    descriptors, extra = rng.uniform(0, 0.3, (3000, 2, 8)), rng.standard_normal((3000, 1), np.float32)
    rule = np.stack([np.abs(descriptors[..., 0] - 0.15), descriptors[:, ::-1, 1] + 0.02 * extra], axis=-1)
    known = rng.random((3000, 2)) < 0.4
    options = {"plan": Plan(16, 60, 0.0, n_parts=2), "rng": rng, "extra": extra, "known": known}
    _, found = fit_network(compact(descriptors), np.where(known[..., None], rule, 0.0), **options)
    assert (np.abs(found - rule).mean(axis=0) < 0.2 * rule.std(axis=0)).all()


def test_a_deep_network_learns_the_probabilities_of_a_rule_that_joins_two_points():
    rng = np.random.default_rng(0)
    signs = rng.random((1000, 2)) < 0.5
    descriptors = compact(rng.uniform(0, 0.05, (1000, 2, 8)) + 0.2 * signs[..., None])
    wanted = np.where((signs[:, :1] ^ signs[:, 1:]), [0.8, 0.2], [0.1, 0.9])
    plan = Plan(n_units=16, n_epochs=40, dropout=0.0, n_joint_units=32, joint_rate=4e-3)
    network = train_network(descriptors, cross_entropy(wanted[:, None], np.ones((1000, 1))), plan, rng)
    assert_allclose(softmax(apply_to_compact(network, descriptors), axis=1), wanted, atol=0.05)


def test_sizes_that_the_kernels_cannot_take_are_refused():
    with pytest.raises(ValueError, match="multiples of 8"):
        fit_network(np.zeros((4, 2, 6), np.int8), np.zeros((4, 2, 2)), Plan(16, 1, 0), None)
