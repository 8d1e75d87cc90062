import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from skaam._core.learning.convolution import convolve, forward, window_and_stride
from skaam._core.learning.convolution_training import backward, new_network, parameters_of


@pytest.fixture
def network():
    rng = np.random.default_rng(0)
    network = new_network([(4, 2, 16), (3, 2, 32), (2, 1, 16)], 16, rng)
    for array in parameters_of(network)[-3:]:
        array += rng.normal(0, 0.3, array.shape)
    return network


@pytest.mark.parametrize(("side", "stride", "channels"), [(4, 2, 1), (3, 1, 16), (3, 2, 5), (1, 1, 32)])
def test_a_convolution_is_the_sum_over_each_patch(side, stride, channels):
    rng = np.random.default_rng(side)
    values, weights = (
        rng.standard_normal((2, 11, 8, channels), "f"),
        rng.standard_normal((side, side, channels, 32), "f"),
    )
    biases = rng.standard_normal(32, "f")
    patches = sliding_window_view(values, (side, side), axis=(1, 2))[:, ::stride, ::stride]
    expected = np.einsum("nrkcyx,yxcf->nrkf", patches, weights) + biases
    np.testing.assert_allclose(convolve(values, weights, biases, stride, -np.inf), expected, atol=1e-4)
    np.testing.assert_allclose(convolve(values, weights, biases, stride, 0.0), expected.clip(0), atol=1e-4)


def test_sliding_over_a_frame_equals_judging_each_window(network):
    frame = np.random.default_rng(1).uniform(0, 16, (24, 32)).astype("f")
    side, stride = window_and_stride(network)
    windows = sliding_window_view(frame, (side, side))[::stride, ::stride]
    alone = forward(network, windows.reshape(-1, side, side).copy())
    np.testing.assert_allclose(forward(network, frame[None])[0], alone.reshape(*windows.shape[:2], -1), atol=1e-4)


def test_brightness_and_contrast_change_no_answer(network):
    frames = np.random.default_rng(2).uniform(0, 16, (5, 12, 12)).astype("f")
    answers = forward(network, frames)
    assert answers.std(axis=0).mean() > 0.1
    np.testing.assert_allclose(forward(network, 3 * frames + 40), answers, atol=0.01)


def test_a_frame_smaller_than_the_window_is_refused(network):
    with pytest.raises(ValueError, match="smaller than the network's window"):
        forward(network, np.zeros((1, 9, 12), "f"))


def test_the_gradients_are_the_slopes_of_the_loss(network):
    rng, trace = np.random.default_rng(3), []
    frames, slopes = rng.uniform(0, 4, (6, 12, 12)).astype("f"), rng.standard_normal((6, 1, 1, 16), "f")
    forward(network, frames, trace)
    for array, gradient in zip(parameters_of(network), backward(network, trace, slopes), strict=True):
        step, losses = 1e-3 * gradient / np.linalg.norm(gradient), []
        for change in (step, -2 * step, step):
            array += change
            losses.append((forward(network, frames) * slopes).sum(dtype=float))
        assert (losses[0] - losses[1]) / 2e-3 == pytest.approx(np.linalg.norm(gradient), rel=0.03)
