"""Following everyone in view, each as one person. The callers choose when to look for newcomers."""

from dataclasses import dataclass

from .._core.geometry.procrustes import Pose
from .._core.geometry.schemes import KNOWN_SCHEMES, spread_points
from .._core.jit import Grey, Singles
from .following import Track, neighbourhoods
from .identity import SETTINGS, Person, returning_person, view_distance, view_of
from .locator import Locator
from .selection import Fit, distinct_fits

SMALLEST_FACE = 40  # pixels

_SAME_PLACE = 0.4  # object sizes between two poses, in place and in size together
_RECENT_FRAMES = 60  # for this long, a lost person is also looked for where they were


@dataclass(eq=False)
class Follow:
    """A track, and who it shows."""

    track: Track
    first_seen_as: Person
    view: Singles  # in the latest frame
    trusted_view: Singles  # in the latest frame with a confident fit
    distance: float = 0.0  # from `view` to the person's views
    steps: tuple[float, ...] = ()  # the latest distances between its frames in a row

    @property
    def person(self) -> Person:
        return self.first_seen_as.known

    @property
    def is_recognised(self) -> bool:
        return self.distance <= self.person.limit


def overlap(one: Pose, other: Pose, reach: float = _SAME_PLACE) -> bool:
    """Say whether two poses are within `reach` object sizes. By default, they are then of one object."""
    sizes = abs(one[0]), abs(other[0])
    return abs(one[1] - other[1]) + abs(sizes[0] - sizes[1]) / 2 < reach * max(sizes)


class Crowd:
    """The tracks and the people of one video."""

    def __init__(self, locator: Locator) -> None:
        self.follows: list[Follow] = []
        self.focus: Person | None = None  # is never forgotten
        self._people: list[Person] = []
        self._locator, self._n_searches = locator, 0
        self._neighbours = neighbourhoods(locator.mean_shape, locator.scheme)
        self._chosen = spread_points(locator.mean_shape, SETTINGS.n_points)
        are_faces = locator.placement["source"] == "face" or locator.scheme.name in KNOWN_SCHEMES
        self._by_looks = are_faces and locator.detector != "cropped"  # two mice look more alike than one's postures
        # An object that has no looks to go by is known from a lost one only by having been in view all along.
        self.needs_bystanders = not are_faces and locator.detector != "cropped"

    def advance(self, image: Grey, frame: int) -> bool:
        """Move all tracks on to the next frame, and say whether each still shows its person."""
        before, moved = len(self.follows), [follow for follow in self.follows if self.step(follow, image)]
        self.follows, n_kept = [], 0
        # Where people cross, two tracks can end on one face. It is the one's who looks more like it.
        for follow in sorted(moved, key=lambda follow: (not follow.track.is_confident, follow.distance)):
            if self._is_taken(follow.track.pose):
                continue
            if follow.is_recognised:
                self.follows.append(follow)
                self.note(follow, frame)
                n_kept += 1
            elif follow.track.is_confident:
                self.admit(follow.track.fit, frame, follow.steps)
        self._recognise_newcomers(frame)
        return n_kept == before

    def step(self, follow: Follow, image: Grey) -> bool:
        """Move one track on to a neighbouring frame, and say whether a face is still there."""
        if not follow.track.advance(image):
            return False
        if self._by_looks:
            last, follow.view = follow.view, self._view(follow.track.fit)
            step = view_distance(last[None], follow.view)
            # A doubtful track may be sliding onto a passer-by, so only a confident view can vouch for a confident one.
            is_vouched = last is follow.trusted_view or not follow.track.is_confident
            latest = step if is_vouched else view_distance(follow.trusted_view[None], follow.view)
            follow.distance = min(follow.person.distance(follow.view), latest)
            follow.steps = (*follow.steps[1 - SETTINGS.n_steps :], step)
            follow.person.judge_noise(follow.steps)
        return True

    def note(self, follow: Follow, frame: int) -> None:
        """Learn from a track that shows its person."""
        if follow.track.is_confident:
            follow.trusted_view = follow.view
            follow.person.seen(frame, follow.track.pose)
            if self._by_looks:
                follow.person.remember(follow.view)

    def search(self, image: Grey, frame: int, min_size: float = SMALLEST_FACE) -> list[Follow]:
        """Look for faces that no track follows, and begin to follow them."""
        locator = self._locator
        lost = [person.last_pose for person in self._people if 0 < frame - person.last_frame <= _RECENT_FRAMES]
        again = [locator.fit_from_pose(image, pose) for pose in lost if not self._is_taken(pose)]
        fits = distinct_fits([*locator.new_fits(image, min_size, self._is_taken), *again])
        if not fits and not self.follows:
            fits = [*filter(None, [locator.recover(image, None, self._n_searches)])]
        self._n_searches += 1
        newcomers = [self.admit(fit, frame) for fit in fits if not self._is_taken(locator.pose_of(fit.points))]
        self._recognise_newcomers(frame)
        return newcomers

    def admit(self, fit: Fit, frame: int, steps: tuple[float, ...] = ()) -> Follow:
        """Begin to follow a face, as a newcomer's."""
        track, view = Track(self._locator, self._neighbours, fit), self._view(fit)
        person = Person(view[None], frame, track.pose, frame, track.pose)
        self._people.append(person)
        self.follows = [follow for follow in self.follows if not overlap(track.pose, follow.track.pose)]
        self.follows.append(Follow(track, person, view, view, steps=steps))
        return self.follows[-1]

    def twin(self, follow: Follow) -> Follow:
        """Make a second track from a new one's first frame, which can go back in time."""
        track = Track(self._locator, self._neighbours, follow.track.fit)
        return Follow(track, follow.person, follow.view, follow.view)

    def keep_to_focus(self) -> Follow | None:
        """If the person in focus is in view, give their track, and drop all others that are not needed."""
        follow = next((follow for follow in self.follows if follow.person is self.focus), None)
        self.follows = [follow] if follow and not self.needs_bystanders else self.follows
        return follow

    def _view(self, fit: Fit) -> Singles:
        return view_of(fit.pyramid, self._locator.mean_shape, fit.points, self._chosen)

    def _is_taken(self, pose: Pose) -> bool:
        return any(overlap(pose, follow.track.pose) for follow in self.follows)

    def _recognise_newcomers(self, frame: int) -> None:
        for follow in [follow for follow in self.follows if not follow.person.is_settled]:
            newcomer = follow.person
            if follow in self.follows and (
                known := returning_person(newcomer, follow.view, self._people, self._by_looks)
            ):
                self.follows = [other for other in self.follows if other.person is not known]  # a doubtful leftover
                known.absorb(newcomer)
                self._people.remove(newcomer)
        kept = [self.focus, *(follow.person for follow in self.follows)]
        absent = sorted((person for person in self._people if person not in kept), key=lambda p: -p.last_frame)
        for rank, person in enumerate(absent):
            if rank >= SETTINGS.most_absent or frame - person.last_frame > SETTINGS.memory:
                self._people.remove(person)
