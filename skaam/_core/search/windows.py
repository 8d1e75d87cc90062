"""Find objects with a cascade of small convolutional networks, after Li et al. (2015) and Shi et al. (2018).

The first network slides over the image at several scales. Each later one judges the windows that are left, more
closely and turned upright. Every network also corrects the window's place, size and angle.

Windows are rows of an `(n, 2)` complex array, each a pose: the object's size and angle, and its centre.
"""

from collections.abc import Iterator
from typing import Annotated, TypeAlias, TypedDict

import numpy as np
from numpy.typing import NDArray

from ..geometry.procrustes import Pose, find_pose, undo_pose
from ..image.sampling import Pyramid, sample_frame
from ..jit import Floats, Ints, Ints1, Singles, Singles1, Singles2, inlined, kernel, reads
from ..learning.convolution import ConvNet, forward, window_and_stride
from ..views import view

Windows: TypeAlias = Annotated[NDArray[np.complex128], reads(np.complex128, 2)]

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


def window_around(reference: Floats, points: Floats) -> Pose:
    """Give the square around the points, tilted as they are against the `reference` shape."""
    scale = find_pose(reference, points)[0]
    turn = scale / abs(scale)
    upright = undo_pose(points, turn, 0j)
    low, high = upright.min(axis=0), upright.max(axis=0)
    return turn * float((high - low).max()), turn * complex(*(low + high)) / 2


def find_objects(
    stages: list[Stage], pyramid: Pyramid, shape: tuple[int, ...], sizes: list[float], leniency: float = 0.0
) -> tuple[Windows, Singles]:
    """Give the poses and log odds of the objects of about these `sizes` in an image of `shape`, best first.

    `leniency` lowers every threshold.
    """
    windows, scores = propose(stages, pyramid, shape, sizes, leniency)
    kept = distinct(windows, np.arange(len(windows)), _SAME_OBJECT, False)
    return windows[kept], scores[kept]


def propose(
    stages: list[Stage], pyramid: Pyramid, shape: tuple[int, ...], sizes: list[float], leniency: float
) -> tuple[Windows, Singles]:
    """Give the windows that pass all `stages`, best first. An object may have several."""
    first_leniency = min(leniency, _MOST_FIRST_LENIENCY)
    strips = [strip for size in sizes for strip in scan(stages[0], pyramid, shape, size, first_leniency)]
    windows, scores = (np.concatenate(parts) for parts in zip(*strips, strict=True))
    for stage in stages:
        if stage is not stages[0] and len(windows):
            windows, scores = judge(stage, pyramid, windows)
            likely = scores > stage["threshold"] - leniency
            windows, scores = windows[likely], scores[likely]
        kept = distinct(windows, np.argsort(-scores, kind="stable"), _SAME_WINDOW, True)
        windows, scores = windows[kept], scores[kept]
    return windows, scores


def sizes_between(smallest: float, largest: float) -> list[float]:
    """Give the sizes to scan for, so that objects from `smallest` to `largest` are covered. There is at least one."""
    count = max(int(np.ceil(np.log(largest / smallest) / np.log(SCALE_FACTOR))), 1)
    return [smallest * SCALE_FACTOR ** (index + 0.5) for index in range(count)]


def scan(
    stage: Stage, pyramid: Pyramid, shape: tuple[int, ...], size: float, leniency: float
) -> Iterator[tuple[Windows, Singles]]:
    """Slide a network over the image, and yield its likely windows and their log odds, a strip at a time."""
    (window, stride), step = window_and_stride(stage["network"]), size / stage["size"]
    spacing = stride * step
    rows, columns = (max(int((side - (1 - 2 * _OVERHANG) * size) / spacing), 0) + 2 for side in shape)
    first = complex(shape[1] - 1 - (columns - 1) * spacing, shape[0] - 1 - (rows - 1) * spacing) / 2
    at_once = max(_STRIP_PIXELS // (columns * stride**2), 1)
    for top in range(0, rows, at_once):
        centre, height = first + 1j * top * spacing, (min(at_once, rows - top) - 1) * stride + window
        corner = centre - step * complex(window - 1, window - 1) / 2
        frame = sample_frame(pyramid, complex(step), corner, height, (columns - 1) * stride + window)
        answers = forward(stage["network"], np.sqrt(frame, out=frame)[None])
        yield _likely(
            answers.reshape(-1, answers.shape[3]), columns, centre, spacing, size, stage["threshold"] - leniency
        )


def judge(stage: Stage, pyramid: Pyramid, windows: Windows) -> tuple[Windows, Singles]:
    """Give the corrected windows, and their log odds."""
    side, _ = window_and_stride(stage["network"])
    batches = (windows[first : first + _BATCH] for first in range(0, len(windows), _BATCH))
    answers = [forward(stage["network"], cut_out(pyramid, batch, side, stage["size"]))[:, 0, 0] for batch in batches]
    joined = np.concatenate(answers)
    return corrected(windows, joined), joined[:, 0]


@kernel
def cut_out(pyramid: Pyramid, windows: Windows, side: int, size: float) -> Singles:
    """Give what a network sees of each window: the square roots of the grey levels, which brings out dark faces."""
    frames = np.empty((len(windows), side, side), np.float32)
    for i in range(len(windows)):
        step = windows[i, 0] * (1 / size)
        frame = sample_frame(pyramid, step, windows[i, 1] - step * complex(side - 1, side - 1) * 0.5, side, side)
        for y in range(side):
            for x in range(side):
                frames[i, y, x] = np.sqrt(frame[y, x])
    return frames


@inlined
def _correct(scale: complex, centre: complex, answers: Singles1) -> tuple[complex, complex]:
    cosine, sine = float(answers[4]), float(answers[5])
    length = np.sqrt(cosine * cosine + sine * sine)
    turn = complex(cosine, sine) * (1 / length) if length > 0 else 1 + 0j
    return scale * turn * np.exp(float(answers[3])), centre + scale * complex(answers[1], answers[2])


@kernel
def corrected(windows: Windows, answers: Singles2) -> Windows:
    """Move each window to where its answers say that the object is."""
    moved = np.empty(windows.shape, np.complex128)
    for i in range(len(windows)):
        moved[i, 0], moved[i, 1] = _correct(windows[i, 0], windows[i, 1], answers[i])
    return moved


def wanted_answers(windows: Windows, objects: Windows) -> Singles:
    """Give the answers, after the log odds, for which `corrected` moves `windows` on to `objects`."""
    growth, offset = objects[:, 0] / windows[:, 0], (objects[:, 1] - windows[:, 1]) / windows[:, 0]
    turn = growth / np.abs(growth)
    return np.c_[offset.real, offset.imag, np.log(np.abs(growth)), turn.real, turn.imag].astype(np.float32)


def _likely(
    answers: Singles, columns: int, first: complex, spacing: float, size: float, threshold: float
) -> tuple[Windows, Singles]:
    places = np.flatnonzero(answers[:, 0] > threshold)
    windows, likely = np.empty((len(places), 2), complex), answers[places]
    windows[:, 0], windows[:, 1] = size, first + spacing * (places % columns + 1j * (places // columns))
    return corrected(windows, likely), likely[:, 0]


@kernel
def distinct(windows: Windows, order: Ints1, distance: float, by_size: bool) -> Ints:
    """Go through the windows in `order`, and keep each that is not within `distance` of one kept before.

    With `by_size`, windows of different sizes count as far apart; without it, one inside another is dropped.
    """
    kept, places, count = np.empty(len(order), np.int64), np.empty((3, len(order))), 0
    for index in order:
        x, y, size = windows[index, 1].real, windows[index, 1].imag, abs(windows[index, 0])
        n_near = 0
        for other in range(count):
            gap = (x - places[0, other]) ** 2 + (y - places[1, other]) ** 2 + by_size * (size - places[2, other]) ** 2
            n_near += gap < (distance * max(size, places[2, other])) ** 2
        if not n_near:
            kept[count], places[0, count], places[1, count], places[2, count] = index, x, y, size
            count += 1
    return view(kept, 0, (count,))
