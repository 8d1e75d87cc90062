"""Find objects with a cascade of small convolutional networks, after Li et al. (2015) and Shi et al. (2018).

The first network slides over the image at several scales. Each later one judges the windows that are left, more
closely and turned upright. Every network also corrects the window's place, size and angle.

Windows are rows of an `(n, 2)` complex array, each a pose: the object's size and angle, and its centre.
"""

import math
from typing import NamedTuple, TypeAlias, TypedDict

import numpy as np

from ..geometry.procrustes import Pose, find_pose, undo_pose
from ..image.sampling import Pyramid, sample_frame
from ..jit import Complexes2, Floats, Floats1, Ints1, Singles, Singles1, Singles2, Singles3, brief_kernel, kernel
from ..learning.convolution import ConvNet, PackedNet, pack, run_layers, window_and_stride
from ..views import view

Windows: TypeAlias = Complexes2

N_ANSWERS = 6
"""The log odds of an object; its centre and its log size as seen from the window; the cosine and sine of its angle."""

SCALE_FACTOR = 2**0.5
"""From one scale of the first network to the next."""

_OVERHANG = 0.3  # object sizes by which the first network's windows may leave the image
_STRIP_PIXELS = 200_000  # of a frame that is scanned at once, which bounds the memory
_MOST_FIRST_LENIENCY = 0.5  # with more, the first network would pass nearly every window
_BATCH = 32  # windows that are judged at once, so that their values stay in the processor's cache
_SAME_WINDOW, _SAME_OBJECT = 0.25, 0.52  # distances between windows, in object sizes


class Stage(TypedDict):
    network: ConvNet
    size: float  # of an object in the network's window, in pixels
    threshold: float  # the least log odds with which a window goes on


class PackedStage(NamedTuple):
    """A stage, ready to search with."""

    network: PackedNet
    window: int
    stride: int
    size: float
    threshold: float


def pack_stages(stages: list[Stage]) -> list[PackedStage]:
    """Copy the stages' present weights."""
    return [
        PackedStage(pack(stage["network"]), *window_and_stride(stage["network"]), stage["size"], stage["threshold"])
        for stage in stages
    ]


def window_around(reference: Floats, points: Floats) -> Pose:
    """Give the square around the points, tilted as they are against the `reference` shape."""
    scale = find_pose(reference, points)[0]
    turn = scale / abs(scale)
    upright = undo_pose(points, turn, 0j)
    low, high = upright.min(axis=0), upright.max(axis=0)
    return turn * float((high - low).max()), turn * complex(*(low + high)) / 2


def find_objects(
    stages: list[PackedStage], pyramid: Pyramid, shape: tuple[int, ...], sizes: list[float], leniency: float = 0.0
) -> tuple[Windows, Singles]:
    """Give the poses and log odds of the objects of about these `sizes` in an image of `shape`, best first.

    `leniency` lowers every threshold.
    """
    windows, scores = propose(stages, pyramid, shape, sizes, leniency)
    return distinct(windows, scores, np.arange(len(windows)), _SAME_OBJECT, False)


def propose(
    stages: list[PackedStage], pyramid: Pyramid, shape: tuple[int, ...], sizes: list[float], leniency: float
) -> tuple[Windows, Singles]:
    """Give the windows that pass all `stages`, best first. An object may have several."""
    (network, window, stride, size, threshold), (height, width) = stages[0], shape
    threshold -= min(leniency, _MOST_FIRST_LENIENCY)
    found = _scan(network, window, stride, size, threshold, pyramid, height, width, np.array(sizes, float))
    found = _best_first(*found)
    for network, window, _, size, threshold in stages[1:]:
        if len(found[0]):
            found = _best_first(*judge(network, window, size, threshold - leniency, pyramid, found[0]))
    return found


def _best_first(windows: Windows, scores: Singles) -> tuple[Windows, Singles]:
    return distinct(windows, scores, (-scores).argsort(kind="stable"), _SAME_WINDOW, True)


def sizes_between(smallest: float, largest: float) -> list[float]:
    """Give the sizes to scan for, so that objects from `smallest` to `largest` are covered. There is at least one."""
    count = max(math.ceil(math.log(largest / smallest) / math.log(SCALE_FACTOR)), 1)
    return [smallest * SCALE_FACTOR ** (index + 0.5) for index in range(count)]


@kernel
def _scan(
    network: PackedNet,
    window: int,
    stride: int,
    size_in_window: float,
    threshold: float,
    pyramid: Pyramid,
    height: int,
    width: int,
    sizes: Floats1,
) -> tuple[Windows, Singles]:
    """Slide a network over the image for objects of each size, and give its likely windows and their log odds."""
    most = count = 0
    for size in sizes:
        spacing = stride * (size / size_in_window)
        most += _n_places(height, size, spacing) * _n_places(width, size, spacing)
    windows, scores = np.empty((most, 2), np.complex128), np.empty(most, np.float32)
    for size in sizes:
        step = size / size_in_window
        spacing = stride * step
        rows, columns = _n_places(height, size, spacing), _n_places(width, size, spacing)
        left, top = (width - 1 - (columns - 1) * spacing) / 2, (height - 1 - (rows - 1) * spacing) / 2
        at_once, half = max(_STRIP_PIXELS // (columns * stride * stride), 1), step * (window - 1) / 2
        for row in range(0, rows, at_once):
            corner, n_rows = complex(left - half, top + row * spacing - half), min(at_once, rows - row)
            strip = _seen(
                pyramid, complex(step), corner, (n_rows - 1) * stride + window, (columns - 1) * stride + window
            )
            answers = _answers(network, view(strip, 0, (1, strip.shape[0], strip.shape[1])))
            for place in range(len(answers)):
                if answers[place, 0] > threshold:
                    centre = complex(left + spacing * (place % columns), top + spacing * (row + place // columns))
                    windows[count, 0], windows[count, 1] = _correct(complex(size), centre, answers, place)
                    scores[count] = answers[place, 0]
                    count += 1
    return view(windows, 0, (count, 2)), view(scores, 0, (count,))


@kernel
def _n_places(side: int, size: float, spacing: float) -> int:
    return max(int((side - (1 - 2 * _OVERHANG) * size) / spacing), 0) + 2


@kernel
def judge(
    network: PackedNet, window: int, size: float, threshold: float, pyramid: Pyramid, windows: Windows
) -> tuple[Windows, Singles]:
    """Give the corrected windows whose log odds are above `threshold`, and those odds."""
    moved, scores, count = np.empty(windows.shape, np.complex128), np.empty(len(windows), np.float32), 0
    for first in range(0, len(windows), _BATCH):
        batch = view(windows, 2 * first, (min(_BATCH, len(windows) - first), 2))
        answers = _answers(network, cut_out(pyramid, batch, window, size))
        for i in range(len(batch)):
            if answers[i, 0] > threshold:
                moved[count, 0], moved[count, 1] = _correct(batch[i, 0], batch[i, 1], answers, i)
                scores[count] = answers[i, 0]
                count += 1
    return view(moved, 0, (count, 2)), view(scores, 0, (count,))


@kernel
def _answers(network: PackedNet, frames: Singles3) -> Singles:
    """Give a row of answers for each window of the frames."""
    count, height, width = frames.shape
    answers = run_layers(network, view(frames, 0, (count, height, width, 1)), 0, len(network[1]))[0]
    return view(answers, 0, (answers.size // answers.shape[3], answers.shape[3]))


@kernel
def _seen(pyramid: Pyramid, step: complex, corner: complex, height: int, width: int) -> Singles:
    """Give what a network sees of a frame: the square roots of the grey levels, which brings out dark faces."""
    levels = view(sample_frame(pyramid, step, corner, height, width), 0, (height * width,))
    for i in range(len(levels)):
        levels[i] = np.sqrt(levels[i])
    return view(levels, 0, (height, width))


@kernel
def cut_out(pyramid: Pyramid, windows: Windows, side: int, size: float) -> Singles:
    """Give what a network sees of each window."""
    frames = np.empty((len(windows), side, side), np.float32)
    for i in range(len(windows)):
        step = windows[i, 0] * (1 / size)
        frame = _seen(pyramid, step, windows[i, 1] - step * complex(side - 1, side - 1) * 0.5, side, side)
        for y in range(side):
            for x in range(side):
                frames[i, y, x] = frame[y, x]
    return frames


@kernel
def _correct(scale: complex, centre: complex, answers: Singles2, row: int) -> tuple[complex, complex]:
    cosine, sine = np.float64(answers[row, 4]), np.float64(answers[row, 5])
    length = np.sqrt(cosine * cosine + sine * sine)
    turn = complex(cosine, sine) * (1 / length) if length > 0 else 1 + 0j
    growth, offset = np.exp(np.float64(answers[row, 3])), complex(answers[row, 1], answers[row, 2])
    return scale * turn * growth, centre + scale * offset


@kernel
def corrected(windows: Windows, answers: Singles2) -> Windows:
    """Move each window to where its answers say that the object is."""
    moved = np.empty(windows.shape, np.complex128)
    for i in range(len(windows)):
        moved[i, 0], moved[i, 1] = _correct(windows[i, 0], windows[i, 1], answers, i)
    return moved


def wanted_answers(windows: Windows, objects: Windows) -> Singles:
    """Give the answers, after the log odds, for which `corrected` moves `windows` on to `objects`."""
    growth, offset = objects[:, 0] / windows[:, 0], (objects[:, 1] - windows[:, 1]) / windows[:, 0]
    turn = growth / np.abs(growth)
    return np.c_[offset.real, offset.imag, np.log(np.abs(growth)), turn.real, turn.imag].astype(np.float32)


@brief_kernel
def distinct(
    windows: Windows, scores: Singles1, order: Ints1, distance: float, by_size: bool
) -> tuple[Windows, Singles]:
    """Go through the windows in `order`, and keep each that is not within `distance` of one kept before.

    With `by_size`, windows of different sizes count as far apart; without it, one inside another is dropped.
    """
    kept, kept_scores = np.empty(windows.shape, np.complex128), np.empty(len(windows), np.float32)
    places, count = np.empty((3, len(order))), 0
    for index in order:
        x, y, size = windows[index, 1].real, windows[index, 1].imag, abs(windows[index, 0])
        n_near = 0
        for other in range(count):
            gap = (x - places[0, other]) ** 2 + (y - places[1, other]) ** 2 + by_size * (size - places[2, other]) ** 2
            n_near += gap < (distance * max(size, places[2, other])) ** 2
        if not n_near:
            kept[count, 0], kept[count, 1], kept_scores[count] = windows[index, 0], windows[index, 1], scores[index]
            places[0, count], places[1, count], places[2, count] = x, y, size
            count += 1
    return view(kept, 0, (count, 2)), view(kept_scores, 0, (count,))
