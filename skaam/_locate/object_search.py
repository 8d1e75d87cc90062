"""Learn a detector for an object that moves about in its images."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from .._cache import remembered_grey
from .._core.image.sampling import build_pyramid
from .._core.search.window_training import Scene, StagePlan, WindowTrainer
from .._core.search.windows import Stage, sizes_between, window_around
from .annotations import photo_of
from .training import TrainingSet


@dataclass(frozen=True)
class ObjectSearchSettings:
    """When `fit` learns a detector, and how."""

    least_shift: float = 0.6
    """An object moves if a tenth of them lie this many object sizes from their usual place in the frame."""
    least_turn: float = 1.0
    """It moves too if a tenth are turned this far from the usual, in radians. It is then sought at every angle."""
    least_growth: float = 1.8
    """And if a tenth are this many times larger or smaller than usual."""
    size_margin: float = 1.2
    """The search covers the sizes seen in training, and this factor beyond."""
    tilt: float = 0.15
    """The spread of the turns, in radians, that are added to an object that keeps its orientation."""
    most_images: int = 400
    """A larger set is sampled, which bounds the memory."""
    plans: tuple[StagePlan, ...] = (
        StagePlan(
            trunk=((4, 2, 16), (3, 2, 16), (3, 1, 32)), size=11.0, threshold=-3.0,
            n_rounds=3, n_positives=12_000, n_searches=60, n_hidden=32, batch=96, covered=0.1,
        ),
        StagePlan(
            trunk=((4, 2, 16), (3, 2, 32), (3, 1, 32), (3, 1, 64)), size=18.0, threshold=-3.0,
            n_rounds=3, n_positives=5_000, n_searches=100, n_hidden=32, batch=96, covered=0.1, jitter=(0.08, 0.1, 0.4),
        ),
    )  # fmt: skip
    """The stages of the detector."""


SETTINGS = ObjectSearchSettings()


def moves_about(errors: np.ndarray) -> bool:
    """Say whether the start cannot be trusted to undo these `errors` of a search from the whole image."""
    shift, growth = np.quantile(np.abs([errors[:, 1], np.log(np.abs(errors[:, 0]))]), 0.9, axis=1)
    return bool(shift > SETTINGS.least_shift or growth > np.log(SETTINGS.least_growth)) or _turns(errors[:, 0])


def _turns(scales: np.ndarray) -> bool:
    return bool(np.quantile(np.abs(np.angle(scales / (scales / np.abs(scales)).sum())), 0.9) > SETTINGS.least_turn)


def learn_object_search(training: TrainingSet) -> tuple[list[Stage], list[float]]:
    """Learn to find the annotated objects at the sizes and angles that they have. All else counts as background.

    Give the detector, and the sizes to scan for.
    """
    windows = np.array([window_around(training.reference, shape) for shape in training.shapes[: len(training.faces)]])
    smallest, largest = np.quantile(np.abs(windows[:, 0]), [0.01, 0.99]) * SETTINGS.size_margin ** np.array([-1, 1])
    rows_by_image = defaultdict(list)
    for row, face in enumerate(training.faces):
        rows_by_image[photo_of(face)].append(row)
    groups = list(rows_by_image.values())

    def scene(index: int) -> Scene:
        image = remembered_grey(training.faces[groups[index][0]].image)
        pyramid = build_pyramid(image, 0j, np.inf, smallest / SETTINGS.plans[-1].size)
        return Scene(pyramid, (image.shape[0], image.shape[1]), windows[groups[index]], (smallest, largest))

    scenes = training.map(scene, training.rng.permutation(len(groups))[: SETTINGS.most_images].tolist(), "Reading")
    tilt = 2 * np.pi if _turns(windows[:, 0]) else SETTINGS.tilt
    trainer = WindowTrainer(scenes, scenes, training.rng, tilt, symmetric=False)
    stages: list[Stage] = []
    for plan in SETTINGS.plans:
        stages.append(trainer.learn_stage(stages, plan))
    return stages, sizes_between(float(smallest), float(largest))
