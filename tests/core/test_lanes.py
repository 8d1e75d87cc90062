import numba
import numpy as np
import pytest
from numba.core.errors import TypingError
from numpy.testing import assert_allclose, assert_array_equal
from scipy.ndimage import map_coordinates

from skaam._core import lanes
from skaam._core.learning.network import from_halves, to_halves

RNG = np.random.default_rng(0)


@numba.njit
def copy(source, index, out):
    lanes.store(out, 1, lanes.load(source, index))


@pytest.mark.parametrize("dtype", [np.float32, np.int8, np.int16])
def test_load_and_store_move_eight_values_at_any_flat_index(dtype):
    source, out = np.arange(-6, 6).astype(dtype).reshape(3, 4), np.full(10, 99, np.float32)
    copy(source, 3, out)
    assert out.tolist() == [99, *range(-3, 5), 99]


@pytest.mark.parametrize("source", [np.zeros(16), np.zeros(32, np.float32)[::2]], ids=["float64", "strided"])
def test_an_array_that_would_be_misread_does_not_compile(source):
    with pytest.raises(TypingError):
        copy(source, 0, np.zeros(10, np.float32))


def test_bounds_checks_cover_the_last_lane():
    checked, source, out = numba.njit(boundscheck=True)(copy.py_func), *np.zeros((2, 10), np.float32)
    checked(source, 2, out)
    with pytest.raises(IndexError):
        checked(source, 3, out)


def test_the_arithmetic_is_numpys():
    @numba.njit
    def compute(pair, out):
        a, b = lanes.load(pair, 0), lanes.load(pair, 8)
        summed = lanes.splat(2)
        summed += a
        for row, value in enumerate((summed, a - b, 3 * a, a / b, 1 - a, lanes.sqrt(a), lanes.maximum(a, b))):
            lanes.store(out, 8 * row, value)
        return lanes.total(b)

    pair, out = RNG.uniform(0.1, 2, (2, 8)).astype(np.float32), np.empty((7, 8), np.float32)
    a, b = pair
    a[0] = np.nan
    assert compute(pair, out) == pytest.approx(b.sum())
    assert_allclose(out, [2 + a, a - b, 3 * a, a / b, 1 - a, np.sqrt(a), np.fmax(a, b)], rtol=1e-6)


def test_halves_load_as_even_and_odd_values_and_interleave_back():
    @numba.njit
    def split_and_join(halves, out):
        even, odd = lanes.load_halves(halves, 3)
        first, last = lanes.interleave(even, odd)
        for row, value in enumerate((even, odd, first, last)):
            lanes.store(out, 8 * row, value)

    halves, out = to_halves(RNG.normal(size=19)), np.empty(32, np.float32)
    split_and_join(halves, out)
    values = from_halves(halves)[3:]
    assert_array_equal(out, np.r_[values[::2], values[1::2], values])


def test_interpolation_is_bilinear_and_continues_the_edges():
    @numba.njit(boundscheck=True)
    def sample(image, xs, ys, out):
        for i in range(0, len(xs), 8):
            lanes.store(out, i, lanes.interpolate(image, lanes.load(xs, i), lanes.load(ys, i)))

    image, out = RNG.integers(256, size=(5, 7), dtype=np.uint8), np.empty(200, np.float32)
    xs, ys = RNG.uniform(-3, 9, (2, 200)).astype(np.float32)
    xs[:4], ys[:4] = [6, 0, 1e30, np.nan], [4, 0, -np.inf, np.nan]
    sample(image, xs, ys, out)
    places = np.clip(np.nan_to_num([ys, xs]), -9, 9)
    assert_allclose(out, map_coordinates(image.astype(float), places, order=1, mode="nearest"), atol=1e-3)


def test_pixels_are_copied_and_halved_sixteen_at_a_time():
    @numba.njit
    def copy_and_halve(source, out):
        lanes.copy_pixels(source, 5, out, 0)
        lanes.halve_pixels(source, 3, 40, out, 16)

    image, out = RNG.integers(256, size=(2, 40), dtype=np.uint8), np.empty(32, np.uint8)
    copy_and_halve(image.ravel(), out)
    assert_array_equal(out, np.r_[image[0, 5:21], np.floor(image[:, 3:35].reshape(2, 16, 2).mean(axis=(0, 2)) + 0.5)])
