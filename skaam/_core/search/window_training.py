"""Train the stages of a window cascade. Each learns from the mistakes of the stages before it, and from its own."""

from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from ..image.sampling import Pyramid
from ..jit import Ints, Singles
from ..learning.convolution import ConvNet, forward, window_and_stride
from ..learning.convolution_training import backward, ignore_brightness, new_network, parameters_of
from ..learning.optimizer import Adam, Muon, Optimizer
from .windows import (
    N_ANSWERS,
    SCALE_FACTOR,
    Stage,
    Windows,
    corrected,
    cut_out,
    pack_stages,
    propose,
    sizes_between,
    wanted_answers,
)

_LEVELS = 2000  # a frame's values go up to 16, and are kept as 16-bit integers
_BATCH = 64  # frames that go through a network at once, outside training
_LENIENCY = 0.4  # lowers the thresholds in the search for false positives, so that near misses are learned too


class Scene(NamedTuple):
    """An image with all its objects marked. It may have none."""

    pyramid: Pyramid
    shape: tuple[int, int]
    objects: Windows
    sizes: tuple[float, float]  # the smallest and largest windows that are searched for false positives
    exact: bool = True  # if not, the objects' poses are too rough to teach the corrections
    unsure: Windows = np.empty((0, 2), complex)  # places that count neither as objects nor as background


@dataclass(frozen=True)
class StagePlan:
    """One stage's network, and how it is trained."""

    trunk: tuple[tuple[int, int, int], ...]
    """Each convolution's side, stride and number of filters."""
    size: float
    """An object's size in the window, in pixels."""
    threshold: float
    """The least log odds with which a window goes on."""
    n_rounds: int
    """Each round draws new windows on the objects, and looks for new false positives."""
    n_positives: int
    """Windows on objects in a round. There are twice as many on the background."""
    n_searches: int
    """The most scenes that a round searches for false positives."""
    n_hidden: int = 16
    """Units in the head."""
    batch: int = 192
    """Windows in a step."""
    rate: float = 0.01
    """The learning rate."""
    decay: float = 0.05
    """The weight decay."""
    correction_weight: float = 2.0
    """The weight in the loss of the corrections' errors, beside the cross-entropy."""
    jitter: tuple[float, float, float] = (0.04, 0.06, 0.08)
    """The spread in place, log size and angle that is added to what the earlier stages find."""
    covered: float = 0.25
    """The share of windows in which a patch is covered."""


@dataclass(frozen=True)
class WindowTrainer:
    """The scenes from which a cascade learns, and what varies in them."""

    scenes: Sequence[Scene]  # whose objects are the positives
    backgrounds: Sequence[Scene]  # which are searched for false positives
    rng: np.random.Generator
    tilt: float  # the spread, in radians, of the turns that are added to the objects' own angles
    symmetric: bool  # whether an object's mirror image about its vertical axis is an object too

    def learn_stage(self, earlier: list[Stage], plan: StagePlan, network: ConvNet | None = None) -> Stage:
        """Train the stage that follows `earlier`, from random weights or by changing a trained `network`."""
        network = network or new_network(plan.trunk, plan.n_hidden, self.rng)
        stage = Stage(network=network, size=plan.size, threshold=plan.threshold)
        *matrices, last, hidden_biases, last_biases = parameters_of(network)
        rules = [Muon(matrix, plan.rate, decay=plan.decay) for matrix in matrices]
        others = [Adam(array, plan.rate) for array in (last, hidden_biases, last_biases)]
        n_steps = 3 * plan.n_positives // plan.batch
        optimizer = Optimizer([*rules, *others], plan.n_rounds * n_steps)
        side = window_and_stride(network)[0]
        negatives = np.empty((0, side, side), np.int16)
        for _ in range(plan.n_rounds):
            positives, wanted = self._positives(earlier, stage, plan)
            negatives = self._hardest(network, np.r_[negatives, self._negatives(earlier, stage, plan)], plan)
            counts = n_steps, plan.batch // 3
            for on, off in zip(
                self._batches(len(positives), *counts),
                self._batches(len(negatives), counts[0], 2 * counts[1]),
                strict=True,
            ):
                frames, goals = self._altered(np.r_[positives[on], negatives[off]], wanted[on], plan)
                trace: list[Singles] = []
                answers = forward(network, frames, trace)[:, 0, 0]
                optimizer.step(backward(network, trace, loss_slopes(answers, goals, plan.correction_weight)))
                ignore_brightness(network)
        return stage

    def _batches(self, count: int, n_batches: int, size: int) -> Ints:
        return np.resize(self.rng.permutation(count), (n_batches, size))

    def _positives(self, earlier: list[Stage], stage: Stage, plan: StagePlan) -> tuple[np.ndarray, Singles]:
        """Cut out the windows that the first stage's grid and the later corrections would put on the objects."""
        rng, count = self.rng, plan.n_positives
        owners = np.repeat(np.arange(len(self.scenes)), [len(scene.objects) for scene in self.scenes])
        drawn = np.sort(np.resize(rng.permutation(len(owners)), count))
        rows, objects = owners[drawn], np.concatenate([scene.objects for scene in self.scenes])[drawn]
        first = (earlier or [stage])[0]
        reach = 0.55 * window_and_stride(first["network"])[1] / first["size"]
        turns = self.tilt * rng.standard_t(5, count)  # a few are tilted much more than most
        scales = np.abs(objects[:, 0]) * SCALE_FACTOR ** rng.uniform(-0.6, 0.6, count) * np.exp(1j * turns)
        windows = np.c_[scales, objects[:, 1] + scales * (rng.uniform(-reach, reach, (count, 2)) @ [1, 1j])]
        for each in earlier:
            windows = corrected(windows, _answers(each["network"], _frames(self.scenes, rows, windows, each)))
        if earlier:
            shift, size, angle = rng.standard_normal((3, 2, count)) * np.array(plan.jitter)[:, None, None]
            windows[:, 1] += windows[:, 0] * (shift[0] + 1j * shift[1])
            windows[:, 0] *= np.exp(size[0] + 1j * angle[0])
        wanted = wanted_answers(windows, objects)
        near = (np.abs(wanted[:, :3]) < 0.4).all(axis=1)
        wanted[~np.array([scene.exact for scene in self.scenes])[rows]] = np.nan
        return _frames(self.scenes, rows[near], windows[near], stage), wanted[near]

    def _negatives(self, earlier: list[Stage], stage: Stage, plan: StagePlan) -> np.ndarray:
        """Cut out windows away from the objects that the cascade lets through, and some at random."""
        stages = pack_stages(earlier or [_without_corrections(stage)])
        is_untrained = not earlier and not stage["network"]["head"][-1]["weights"].any()
        n_random = 2 * plan.n_positives // plan.n_searches // (1 if is_untrained else 8) + 1
        frames, count = [], 0
        for scene in self._views(plan.n_searches):
            windows = self._random_windows(scene, n_random)
            if not is_untrained:
                smallest, largest = scene.sizes
                sizes = sizes_between(smallest * SCALE_FACTOR ** self.rng.uniform(-0.5, 0.5), largest)
                windows = np.r_[windows, propose(stages, scene.pyramid, scene.shape, sizes, _LENIENCY)[0]]
            windows = windows[_is_background(windows, scene)]
            frames.append(_frames([scene], np.zeros(len(windows), int), windows, stage))
            count += len(windows)
            if count > 6 * plan.n_positives:
                break
        return np.concatenate(frames)

    def _hardest(self, network: ConvNet, frames: np.ndarray, plan: StagePlan) -> np.ndarray:
        """Draw frames without replacement, each with a weight that grows with its score."""
        if len(frames) <= 2 * plan.n_positives:
            return frames
        keys = np.log(expit(_answers(network, frames)[:, 0]) + 0.01) + self.rng.gumbel(size=len(frames))
        return frames[np.argsort(-keys)[: 2 * plan.n_positives]]

    def _views(self, count: int) -> Iterator[Scene]:
        """Yield backgrounds, each turned a little, stretched and perhaps mirrored about its middle."""
        for row in np.resize(self.rng.permutation(len(self.backgrounds)), count).tolist():
            scene, turn = self.backgrounds[row], np.exp(1j * self.rng.uniform(-0.4, 0.4))
            stretch = np.exp(self.rng.uniform(-0.15, 0.15) * np.array([1, -1])) * [self.rng.choice([-1, 1]), 1]
            matrix = np.array([[turn.real, -turn.imag], [turn.imag, turn.real]]) * stretch
            (pixels, levels, to_finest), middle = scene.pyramid, (np.array(scene.shape[::-1]) - 1) / 2
            back = np.linalg.inv(matrix)
            to_finest = np.c_[to_finest[:, :2] @ back, to_finest @ [*(middle - back @ middle), 1]]
            marked = np.r_[scene.objects, scene.unsure]
            marked[:, 1] = ((np.c_[marked[:, 1].real, marked[:, 1].imag] - middle) @ matrix.T + middle) @ [1, 1j]
            n_objects = len(scene.objects)
            yield scene._replace(
                pyramid=(pixels, levels, to_finest), objects=marked[:n_objects], unsure=marked[n_objects:]
            )

    def _random_windows(self, scene: Scene, count: int) -> Windows:
        low, high = np.log(scene.sizes)
        sizes = np.exp(self.rng.uniform(low, high, count))
        return np.c_[sizes, (self.rng.random((count, 2)) * scene.shape) @ [1j, 1]]

    def _altered(self, frames: np.ndarray, wanted: Singles, plan: StagePlan) -> tuple[Singles, Singles]:
        """Mirror some frames, cover parts of some with background, and vary the light and the noise."""
        rng, (count, side, _) = self.rng, frames.shape
        if self.symmetric:
            frames[::2] = frames[::2, :, ::-1]
            wanted[::2] *= [-1, 1, 1, 1, -1]
        ramp = np.linspace(-1, 1, side, dtype=np.float32)
        covered = np.flatnonzero(rng.random(count) < plan.covered)
        centres, radii = rng.uniform(-1, 1, (2, len(covered), 1)), rng.uniform(0.2, 0.7, (2, len(covered), 1))
        across, down = ((ramp - centres) / radii) ** 2
        covers = frames[rng.integers(len(wanted), count, len(covered)), ::-1]
        frames[covered] = np.where(across[:, None] + down[..., None] < 1, covers, frames[covered])

        # Flat patches stay flat in half the frames, as they are in clean photos.
        changes = rng.standard_normal((5, count, 1, 1), np.float32) * (rng.random((count, 1, 1)) < 0.5)
        gamma, right, below, gain, noise = changes
        values = frames * np.float32(1 / (16 * _LEVELS))
        values *= 1 + 0.35 * np.tanh(gamma) * (values - 1)
        values *= (1 + 0.15 * np.tanh(right) * ramp) * (16 * np.exp(-0.35 * np.abs(gain)))
        values *= 1 + 0.1 * np.tanh(below) * ramp[:, None]
        values += 0.08 * noise * rng.standard_normal((side, side), np.float32)
        return values, wanted


def loss_slopes(answers: Singles, wanted: Singles, correction_weight: float) -> Singles:
    """Give the slopes of the cross-entropy and of the corrections' Huber loss.

    The first windows show objects, and have a row of `wanted` corrections each, which may be NaN.
    """
    slopes = np.zeros_like(answers)
    slopes[:, 0] = expit(answers[:, 0]) - (np.arange(len(answers)) < len(wanted))
    misses = np.nan_to_num(answers[: len(wanted), 1:N_ANSWERS] - wanted)
    slopes[: len(wanted), 1:N_ANSWERS] = correction_weight * np.clip(misses * [1, 1, 1, 0.5, 0.5], -0.2, 0.2)
    return slopes


def _is_background(windows: Windows, scene: Scene) -> np.ndarray:
    """A small part of an object is background, and so is a window in which the object is small or far off centre."""
    sizes, centres = np.abs(windows[:, :1]), windows[:, 1:]
    own, unsure = np.abs(scene.objects[:, 0]), np.abs(scene.unsure[:, 0])
    on_object = (np.abs(centres - scene.objects[:, 1]) < 0.5 * np.maximum(sizes, own)) & (
        np.abs(np.log(sizes / own)) < 0.7
    )
    return ~on_object.any(axis=1) & ~(np.abs(centres - scene.unsure[:, 1]) < (sizes + unsure) / 2).any(axis=1)


def _without_corrections(stage: Stage) -> Stage:
    """The first stage must learn from the windows that it saw, and not from where it moved them."""
    copy = deepcopy(stage)
    last = copy["network"]["head"][-1]
    last["weights"][..., 1:] = last["biases"][1:] = 0
    return copy


def _frames(scenes: Sequence[Scene], rows: Ints, windows: Windows, stage: Stage) -> np.ndarray:
    """Cut each window out of the scene of its row. `rows` rise."""
    side = window_and_stride(stage["network"])[0]
    frames = np.empty((len(rows), side, side), np.int16)
    starts = np.flatnonzero(np.diff(rows, prepend=-1)).tolist()
    for start, end in zip(starts, [*starts[1:], len(rows)], strict=False):
        frames[start:end] = (
            cut_out(scenes[rows[start]].pyramid, windows[start:end], side, stage["size"]) * _LEVELS + 0.5
        )
    return frames


def _answers(network: ConvNet, frames: np.ndarray) -> Singles:
    batches = (frames[first : first + _BATCH] * np.float32(1 / _LEVELS) for first in range(0, len(frames), _BATCH))
    return np.concatenate([forward(network, batch)[:, 0, 0] for batch in batches])
