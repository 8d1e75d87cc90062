"""Telling the people of one video apart, by their looks and by where they were.

A view is the gradient descriptors at some of a face's points. Two views are compared on the half of the points that
agree best, so that a smile or a hand changes little. This is no face recognition: it holds for the same light and
camera, and for a pose in which the person has been seen before.
"""

from dataclasses import dataclass

import numpy as np

from .._core.geometry.procrustes import Pose, find_pose, take_points
from .._core.image.gradients import N_ORIENTATIONS, describe_upright
from .._core.image.sampling import Pyramid
from .._core.jit import Floats2, Ints1, Singles, Singles2, Singles3, kernel


@dataclass(frozen=True)
class IdentitySettings:
    """Distances between views are 1 minus a correlation."""

    n_points: int = 32
    """The points that a view describes."""
    limit: float = 0.07
    """Views further apart are two people's. In the London set, two people are typically 0.17 apart and hardly ever
    under 0.07, and one person's neutral and smiling photos 0.025. Two filmed frames in a row are up to 0.03 apart."""
    noise_margin: float = 0.05
    """Noise moves all views apart. The limit is this plus `noise_gain` times the step from frame to frame."""
    noise_gain: float = 1.3
    """Above 1, since the noise is judged by the nearest two frames."""
    n_steps: int = 8
    """The latest distances between frames in a row, from which the noise is judged."""
    new_view: float = 0.025
    """A view is remembered if it is this far from all the person's others."""
    n_views: int = 24
    """The most views that are remembered of one person."""
    cost_of_a_move: float = 0.005
    """What each face size between two places adds to the distance. It decides between people who look alike."""
    memory: int = 900
    """Frames after which an absent person is forgotten."""
    most_absent: int = 32
    """The most absent people who are remembered."""


SETTINGS = IdentitySettings()

_SIZE, _CELLS, _SPACING, _SIGMA = 64.0, 3, 8.0, 2.0  # of the descriptors, in pixels of the upright face


@dataclass(eq=False)
class Person:
    """Someone who was followed. A newcomer may turn out to be an earlier person, and is then merged into them."""

    views: Singles  # (n, points, features)
    first_frame: int
    first_pose: Pose
    last_frame: int  # with a confident fit
    last_pose: Pose
    is_settled: bool = False  # once their rows are out, they cannot become someone else
    limit: float = SETTINGS.limit  # the largest distance at which a view is theirs
    merged_into: "Person | None" = None

    @property
    def known(self) -> "Person":
        """The person that this one turned out to be."""
        return self.merged_into.known if self.merged_into else self

    def judge_noise(self, steps: tuple[float, ...]) -> None:
        """Set the limit from the latest distances between frames in a row. A single one could be a cut."""
        if len(steps) > 1:
            self.limit = max(SETTINGS.limit, SETTINGS.noise_margin + SETTINGS.noise_gain * min(steps))

    def distance(self, view: Singles) -> float:
        """Give the distance to their nearest view."""
        return view_distance(self.views, view)

    def remember(self, view: Singles) -> None:
        """Add a view if it is new. The first ones stay, since people return to their usual pose."""
        if self.distance(view) > SETTINGS.new_view:
            half = SETTINGS.n_views // 2
            self.views = np.array([*self.views[:half], *self.views[half:][1 - half :], view])

    def seen(self, frame: int, pose: Pose) -> None:
        """Note a confident fit, in any order of frames."""
        if frame >= self.last_frame:
            self.last_frame, self.last_pose = frame, pose
        if frame <= self.first_frame:
            self.first_frame, self.first_pose = frame, pose

    def absorb(self, newcomer: "Person") -> None:
        """Take over all that is known of a newcomer."""
        for view in newcomer.views:
            self.remember(view)
        self.seen(newcomer.last_frame, newcomer.last_pose)
        newcomer.merged_into = self


def returning_person(newcomer: Person, view: Singles, people: list[Person], by_looks: bool) -> Person | None:
    """Find who a newcomer is, among those who were last seen before the newcomer came."""
    costs = {}
    for person in people:
        if person.last_frame < newcomer.first_frame:
            distance = person.distance(view) if by_looks else 0.0
            if distance <= max(person.limit, newcomer.limit):
                move = abs(person.last_pose[1] - newcomer.first_pose[1]) / abs(person.last_pose[0])
                costs[person] = distance + SETTINGS.cost_of_a_move * move
    return min(costs, key=costs.__getitem__, default=None)


@kernel
def view_of(pyramid: Pyramid, mean_shape: Floats2, points: Floats2, chosen: Ints1) -> Singles:
    """Describe the `chosen` points of a face. Each row has a mean of 0 and a length of 1, unless it is flat."""
    view = np.empty((len(chosen), _CELLS**2 * N_ORIENTATIONS), np.float32)
    step = find_pose(mean_shape, points)[0] * (1 / _SIZE)
    describe_upright(pyramid, take_points(points, chosen), step, _CELLS, _SPACING, _SIGMA, view)
    n_features = view.shape[1]
    for row in range(len(view)):
        total = squares = 0.0
        for i in range(n_features):
            total, squares = total + view[row, i], squares + view[row, i] * view[row, i]
        gain = 1 / np.sqrt(max(squares - total * total / n_features, 1e-6))
        for i in range(n_features):
            view[row, i] = (view[row, i] - total / n_features) * gain
    return view


def view_distance(views: Singles, view: Singles) -> float:
    """Give the least, over `views`, of 1 minus the mean correlation of the better half of the points."""
    correlations = _correlations(views, view)
    correlations.sort()
    better = correlations[:, len(view) // 2 :]
    return 1 - float(better.sum(axis=1).max()) / better.shape[1]


@kernel
def _correlations(views: Singles3, view: Singles2) -> Singles:
    correlations = np.empty((len(views), len(view)), np.float32)
    for other in range(len(views)):
        for point in range(len(view)):
            total = np.float32(0)
            for i in range(view.shape[1]):
                total += views[other, point, i] * view[point, i]
            correlations[other, point] = total
    return correlations
