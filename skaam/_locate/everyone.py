"""Following everyone through a recorded video, with a number for each person.

Results come about a second late. That lets the detector run in only a few frames, since a face that it finds is also
followed back in time. It also gives a person who returns some frames in which to be recognised.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import count, islice
from typing import NamedTuple
from weakref import WeakKeyDictionary

from .._core.geometry.procrustes import Pose
from .._core.jit import Grey
from .._faces import Face, FittedFace
from .._video import Frame
from .crowd import SMALLEST_FACE, Crowd, Follow, overlap
from .identity import Person
from .locator import Locator

_LONGEST_DELAY, _SHORTEST_DELAY, _PIXELS_HELD = 32, 8, 70_000_000  # frames, frames, and pixels in all of them
_PIXELS_A_WAIT = 100_000  # the detector waits a frame for each of these, so its share of the time is small at any size
_SHORTEST_WAIT, _LONGEST_WAIT_SECONDS = 4, 0.5
_LARGE_FRAME = 1_500_000  # pixels; above it, every second run skips the smallest faces, which take most of the time
_GLIMPSE = 12  # frames: a newcomer who is gone sooner must have been in plain view to get a number
_SURE = 0.9  # the confidence of a face in plain view
_TOUCHING = 1.5  # face sizes between two faces, within which one's head may cover the other


class _Sighting(NamedTuple):
    first_seen_as: Person
    pose: Pose
    is_confident: bool
    face: FittedFace


@dataclass
class _Held:
    index: int
    frame: Frame
    grey: Grey
    sightings: list[_Sighting] = field(default_factory=list)

    def people(self) -> dict[Person, FittedFace]:
        """Give each person's face, largest first."""
        ranked = sorted(self.sightings, key=lambda seen: (not seen.is_confident, -abs(seen.pose[0])))
        people: dict[Person, FittedFace] = {}
        for seen in ranked:
            people.setdefault(seen.first_seen_as.known, seen.face)
        return people

    def shows_plainly(self, seen: _Sighting) -> bool:
        others = [other.pose for other in self.sightings if other is not seen]
        return seen.face.confidence >= _SURE and not any(overlap(seen.pose, pose, _TOUCHING) for pose in others)


def follow_everyone(
    locator: Locator, frames: Iterable[Frame], largest: bool = False
) -> Iterator[tuple[Frame, dict[int, FittedFace]]]:
    """Yield each frame with its faces by number. If `frames` raises a `ValueError`, all before it come first.

    With `largest`, only the person who is largest at first is given. Another stands in only during a long absence.
    """
    video, fault = _Video(locator, largest), None
    try:
        for frame in frames:
            yield from video.add(frame)
    except ValueError as error:
        fault = error
    yield from video.finish()
    if fault:
        raise fault


class _Video:
    def __init__(self, locator: Locator, largest: bool) -> None:
        self._locator, self._largest, self._crowd = locator, largest, Crowd(locator)
        self._held: deque[_Held] = deque()
        self._indices, self._new_numbers = count(), count()
        self._numbers: WeakKeyDictionary[Person, int] = WeakKeyDictionary()
        self._searched: tuple[int, float] | None = None  # the index and time of the last frame that was
        self._shown: Person | None = None
        self._min_size = SMALLEST_FACE  # of the last search

    def add(self, frame: Frame) -> Iterator[tuple[Frame, dict[int, FittedFace]]]:
        now = _Held(next(self._indices), frame, frame.grey())
        delay = min(max(_PIXELS_HELD // now.grey.size, _SHORTEST_DELAY), _LONGEST_DELAY)
        self._held.append(now)
        are_all_there = self._crowd.advance(now.grey, now.index)
        now.sightings = [self._sighting(follow, now) for follow in self._crowd.follows]
        wait = min(max(now.grey.size // _PIXELS_A_WAIT, _SHORTEST_WAIT), delay // 2)
        if self._searched is None or not are_all_there:
            self._search(SMALLEST_FACE)
        elif now.index - self._searched[0] >= wait or frame.time - self._searched[1] >= _LONGEST_WAIT_SECONDS:
            skips = now.grey.size > _LARGE_FRAME and self._min_size == SMALLEST_FACE
            self._search(2 * SMALLEST_FACE if skips else SMALLEST_FACE)
        while len(self._held) > delay:
            yield self._release()

    def finish(self) -> Iterator[tuple[Frame, dict[int, FittedFace]]]:
        if (
            self._held
            and self._searched
            and (self._searched[0] < self._held[-1].index or self._min_size > SMALLEST_FACE)
        ):
            self._search(SMALLEST_FACE)
        while self._held:
            yield self._release()

    def _search(self, min_size: int) -> None:
        now, crowd = self._held[-1], self._crowd
        self._searched, self._min_size = (now.index, now.frame.time), min_size
        if crowd.keep_to_focus() and not crowd.needs_bystanders:
            return
        for follow in crowd.search(now.grey, now.index, min_size):
            now.sightings.append(self._sighting(follow, now))
            self._follow_back(crowd.twin(follow))
        if self._largest and crowd.focus is None and now.sightings:
            crowd.focus = self._shown = next(iter(now.people()))
            crowd.focus.is_settled = True
            crowd.keep_to_focus()

    def _follow_back(self, follow: Follow) -> None:
        for held in islice(reversed(self._held), 1, None):
            sure = [seen for seen in held.sightings if seen.is_confident]
            if any(seen.first_seen_as.known is follow.person for seen in sure):
                return
            if not (self._crowd.step(follow, held.grey) and follow.is_recognised and follow.track.is_confident):
                return
            if any(overlap(seen.pose, follow.track.pose) for seen in sure):
                return
            self._crowd.note(follow, held.index)
            others = [seen for seen in held.sightings if not overlap(seen.pose, follow.track.pose)]
            held.sightings = [*others, self._sighting(follow, held)]

    def _sighting(self, follow: Follow, held: _Held) -> _Sighting:
        track = follow.track
        face = self._locator.report(Face(held.grey), track.fit, track.points)
        return _Sighting(follow.person, track.pose, track.is_confident, face)

    def _release(self) -> tuple[Frame, dict[int, FittedFace]]:
        people = {person: face for person, face in self._held[0].people().items() if not self._is_glimpse(person)}
        if self._largest:
            self._shown = self._choose(people)
            people = {person: face for person, face in people.items() if person is self._shown}
        for person in people:
            if person not in self._numbers:
                self._numbers[person], person.is_settled = next(self._new_numbers), True
        return self._held.popleft().frame, dict(sorted((self._numbers[one], face) for one, face in people.items()))

    def _is_glimpse(self, person: Person) -> bool:
        """Say whether a newcomer is likely a false fit, or a known person too hidden to be recognised."""
        if person.is_settled:
            return False
        own = [(held, seen) for held in self._held for seen in held.sightings if seen.first_seen_as.known is person]
        is_brief = len(own) < _GLIMPSE and own[-1][0] is not self._held[-1]
        return is_brief and not any(held.shows_plainly(seen) for held, seen in own)

    def _choose(self, people: dict[Person, FittedFace]) -> Person | None:
        """Prefer the person in focus, and wait for the one who is shown if they are about to return."""
        shown = self._shown and self._shown.known
        if self._crowd.focus in people:
            return self._crowd.focus
        if any(seen.first_seen_as.known is shown for held in self._held for seen in held.sightings):
            return shown
        return next(iter(people), shown)
