"""Time the kernels' vector type against the plain loops that numba would otherwise compile.

python -m benchmarks.lanes
"""

import numba
import numpy as np

from skaam._core import lanes
from skaam._core.image.sampling import bilinear, sample_line
from skaam._core.learning.network import apply_network, from_halves, to_halves

from .report import print_table, seconds

fast = numba.njit(fastmath=True, error_model="numpy")


@fast
def lines_with_lanes(image, out):
    for y in range(len(out)):
        sample_line(image, complex(9.3, 0.9 * y), 0.9 + 0.1j, out, y * out.shape[1], out.shape[1])
    return out


@fast
def plain_lines(image, out):
    for y in range(len(out)):
        for x in range(out.shape[1]):
            out[y, x] = bilinear(image, complex(9.3, 0.9 * y) + x * (0.9 + 0.1j))
    return out


@fast
def cells_with_lanes(maps, places, out):
    for i, at in enumerate(places):
        left, right = lanes.load(maps, 8 * at), lanes.load(maps, 8 * at + 8)
        lanes.store(out, 8 * i, lanes.sqrt(left + (right - left) * 0.25))
    return out


@fast
def plain_cells(maps, places, out):
    for i, at in enumerate(places):
        for k in range(8):
            out[i, k] = np.sqrt(maps[at, k] + (maps[at + 1, k] - maps[at, k]) * np.float32(0.25))
    return out


@fast
def plain_network(descriptors, local, joint):
    """Its `local` is `(points, units, length)`, so that both inner loops are long enough to be vectorised."""
    outputs = np.zeros(joint.shape[1], np.float32)
    for point in range(len(local)):
        for unit in range(local.shape[1]):
            value = np.float32(0)
            for j in range(local.shape[2]):
                value += descriptors[point, j] * local[point, unit, j]
            if value > 0:
                for j in range(len(outputs)):
                    outputs[j] += value * joint[point * local.shape[1] + unit, j]
    return outputs


def compared(what, plain, with_lanes):
    np.testing.assert_allclose(plain().copy(), with_lanes(), rtol=1e-3, atol=0.02)
    times = [1e6 * seconds(function, 500) for function in (plain, with_lanes)]
    return what, *times, times[0] / times[1]


def rows():
    rng = np.random.default_rng(0)
    image, frame = rng.integers(256, size=(160, 160), dtype=np.uint8), np.empty((128, 128), np.float32)
    yield compared("Sample a 128×128 frame", lambda: plain_lines(image, frame), lambda: lines_with_lanes(image, frame))
    cells = rng.random((4096, 8), np.float32), rng.integers(4095, size=2816), np.empty((2816, 8), np.float32)
    yield compared("Blend 2,816 cells of 8 orientations", lambda: plain_cells(*cells), lambda: cells_with_lanes(*cells))
    descriptors, zeros = rng.standard_normal((44, 128), np.float32), np.zeros(704, np.float32)
    local, joint = to_halves(rng.normal(size=(44, 128, 16))), to_halves(rng.normal(size=(704, 136)))
    singles = from_halves(local).mT.copy(), from_halves(joint)
    yield compared(
        "One stage's network",
        lambda: plain_network(descriptors, *singles),
        lambda: apply_network(descriptors, zeros[:0], local, zeros, joint, zeros[:136]),
    )


if __name__ == "__main__":
    print_table(("Work", "Plain loops, µs", "With lanes, µs", "Gain"), rows())
