"""Choosing among the searches that an image's candidate boxes led to."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .._core.image.sampling import Pyramid
from .._core.jit import Floats
from .confidence import CONFIDENT

_SURE = 0.9  # beyond this, the rest of a sweep is not worth waiting for
_HOPELESS = 0.001
_CHANCE_VOTES = 3  # so many boxes can lead to the same points where there is no face
_ODDS_A_VOTE = 2.0  # each further one multiplies the odds by this
_AGREEING, _SAME_OBJECT = 0.1, 0.4  # mean distances between two fits, in object sizes


@dataclass
class Fit:
    """One search, in the image's coordinates."""

    pyramid: Pyramid
    start: Floats
    points: Floats
    assess: Callable[[], float]
    long_shot: bool = False  # for small or grid boxes: there are many of them, so they need a higher confidence
    trace: Any = None  # what the search saw on its way, if its caller asked for that

    @cached_property
    def confidence(self) -> float:
        """Computed on demand, since `predict` has no use for it."""
        return self.assess()

    @cached_property
    def size(self) -> float:
        return float(np.ptp(self.start, axis=0).max())

    @property
    def is_sure(self) -> bool:
        return self.confidence >= _SURE

    def distance(self, other: "Fit") -> float:
        return float(np.linalg.norm(self.points - other.points, axis=1).mean()) / max(self.size, other.size)


def main_fit(rounds: Iterable[Iterable[Fit]], must_be_likely: bool) -> Fit | None:
    """Take the first sure fit, or else the best of the first round that has a likely one."""
    seen: list[Fit] = []
    for fits in rounds:
        for fit in fits:
            if fit.is_sure:
                return fit
            seen.append(fit)
        likely = [fit for fit in _best_first(seen) if _is_likely(fit, seen)]
        if likely:
            return likely[0]
    return None if must_be_likely or not seen else _best_first(seen)[0]


def distinct_fits(fits: Iterable[Fit]) -> list[Fit]:
    """Keep the best fit of each likely object, largest first."""
    seen = _best_first(fits)
    kept: list[Fit] = []
    for fit in seen:
        if all(fit.distance(other) > _SAME_OBJECT for other in kept) and _is_likely(fit, seen):
            kept.append(fit)
    return sorted(kept, key=lambda fit: -fit.size)


def _best_first(fits: Iterable[Fit]) -> list[Fit]:
    return sorted(fits, key=lambda fit: -fit.confidence)


def _is_likely(fit: Fit, seen: list[Fit]) -> bool:
    """A face unlike the training ones has a low confidence, but the detector finds it again and again."""
    if fit.is_sure or fit.confidence < _HOPELESS:
        return fit.is_sure
    votes = sum(fit.distance(other) < _AGREEING for other in seen)
    needed, worth = (_SURE, 0.5) if fit.long_shot else (CONFIDENT, 1.0)
    return _odds(fit.confidence) * _ODDS_A_VOTE ** min(worth * max(votes - _CHANCE_VOTES, 0), 20) >= _odds(needed)


def _odds(probability: float) -> float:
    return probability / (1 - probability)
