import numpy as np
from numpy.testing import assert_array_equal

from skaam._core.jit import Singles, Singles2, kernel
from skaam._core.views import view


@kernel
def _block(values: Singles2, start: int, height: int) -> Singles:
    return view(values.copy(), start, (height, 2, 3))


def test_a_view_is_a_reshaped_slice_that_keeps_its_array_alive():
    values = np.arange(40, dtype=np.float32).reshape(5, 8)
    cases = [(0, 1), (7, 4), (34, 1), (40, 0)]
    blocks = [_block(values + start, start, height) for start, height in cases]
    for block, (start, height) in zip(blocks, cases, strict=True):
        assert_array_equal(block, (values + start).ravel()[start : start + 6 * height].reshape(height, 2, 3))
