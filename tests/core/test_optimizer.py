import numpy as np
import pytest
from numpy.testing import assert_allclose

from skaam._core.learning.optimizer import Adam, Muon, Optimizer, orthogonalised


@pytest.mark.parametrize("shape", [(40, 6), (6, 40), (3, 20, 8)])
@pytest.mark.parametrize("scale", [1e-6, 1e4])
def test_orthogonalising_keeps_the_singular_vectors_and_evens_the_values(shape, scale):
    left, _, right = np.linalg.svd(np.random.default_rng(0).normal(size=shape), full_matrices=False)
    values = np.geomspace(1, 0.01, right.shape[-2])
    found = left.mT @ orthogonalised((left * values @ right * scale).astype(np.float32)) @ right.mT
    assert_allclose(np.diagonal(found, axis1=-2, axis2=-1), 0.95, atol=0.3)
    assert_allclose(found * (1 - np.eye(len(values))), 0, atol=0.02)


@pytest.mark.parametrize("rule", [Adam, Muon])
def test_a_rule_finds_the_least_squares_solution(rule):
    rng = np.random.default_rng(0)
    inputs, targets = rng.standard_normal((50, 8), np.float32), rng.standard_normal((50, 3), np.float32)
    weights = np.zeros((8, 3), np.float32)
    optimizer = Optimizer([rule(weights, 0.02)], 300)
    for _ in range(300):
        optimizer.step([inputs.T @ (inputs @ weights - targets)])
    assert_allclose(weights, np.linalg.lstsq(inputs, targets)[0], atol=2e-3)


@pytest.mark.parametrize("rule", [Adam, Muon])
def test_with_no_gradient_only_the_decay_acts(rule):
    weights = np.ones((4, 2), np.float32)
    Optimizer([rule(weights, 0.1, decay=2.0)], 10, warm_up=2).step([np.zeros_like(weights)])
    assert_allclose(weights, 1 - 0.5 * 0.1 * 2.0)


def test_an_array_that_would_be_copied_is_refused():
    with pytest.raises(ValueError, match="C-ordered"):
        Adam(np.ones((4, 2), np.float32).T, 0.1)
