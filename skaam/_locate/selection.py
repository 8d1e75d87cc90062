"""Choosing among the searches that an image's candidates led to."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .._core.geometry.procrustes import find_pose
from .._core.image.sampling import Pyramid
from .._core.jit import Floats
from .boxes import Candidate
from .confidence import CONFIDENT
from .detection import Round

_CONFIDENCE_WEIGHT = 0.5  # of a fit's log odds, beside the detector's
_LEAST_DOUBT = 0.01  # a confidence counts as at least this, and as at most 1 minus this

PROOF = _CONFIDENCE_WEIGHT * math.log(1 / _LEAST_DOUBT - 1)
"""A candidate with more evidence than this is an object, whatever its fit."""

SURE = 0.95
"""A less confident fit is compared with those from other starts."""

_SAME_OBJECT = 0.4  # the mean distance between two fits, in object sizes
_SIZE_DOUBT = 0.75  # a candidate's size may be as little as this share of its fit's


@dataclass
class Fit:
    """One search, in the image's coordinates."""

    pyramid: Pyramid
    start: Floats
    points: Floats
    assess: Callable[[], float]
    trace: Any = None  # what the search saw on its way, if its caller asked for that
    evidence: float = 0.0  # that of the candidate from which it began

    @cached_property
    def confidence(self) -> float:
        """Computed on demand, since `predict` has no use for it."""
        return self.assess()

    @cached_property
    def size(self) -> float:
        """Three standard deviations of the start, once it is aligned to the points: about the object's extent."""
        return 3 * abs(find_pose(self.start, self.points)[0]) * math.sqrt(float(self.start.var(axis=0).sum()))

    @property
    def is_object(self) -> bool:
        """Whether the detector and the fit together say that an object is there. Its points may still be wrong."""
        confidence = min(max(self.confidence, _LEAST_DOUBT), 1 - _LEAST_DOUBT)
        return self.evidence + _CONFIDENCE_WEIGHT * math.log(confidence / (1 - confidence)) >= 0

    @property
    def is_good(self) -> bool:
        return self.confidence >= CONFIDENT and self.is_object

    @property
    def is_sure(self) -> bool:
        """Whether the search may stop. A face that is upside down can give a good upright fit, but not a sure one."""
        return self.confidence >= SURE and self.is_object

    @cached_property
    def centre(self) -> complex:
        return complex(*self.points.mean(axis=0))

    def is_near(self, other: "Fit") -> bool:
        """Say whether two fits are of one object. Fits that differ only by a turn are."""
        limit, gap = _SAME_OBJECT * max(self.size, other.size), abs(self.centre - other.centre)
        if gap > limit:  # the points' mean distance is no less than their centres', and costs far more
            return False
        return 2 * gap <= limit or np.linalg.norm(self.points - other.points, axis=1).mean() <= limit


def largest_fit(rounds: Iterable[Round], search: Callable[[Candidate], Fit]) -> tuple[Fit | None, list[Fit]]:
    """Search as few candidates as it takes to find the largest good fit. Give that, if any, and all that were made."""
    tried: list[Fit] = []
    largest = 0.0  # of the candidates that led to a sure fit
    for candidates, covered in rounds:
        for candidate in sorted(candidates, key=lambda candidate: -candidate.size):
            if candidate.size < _SIZE_DOUBT * largest:
                break
            tried.append(search(candidate))
            largest = max(largest, candidate.size * tried[-1].is_sure)
        if _SIZE_DOUBT * largest > covered:
            break
    return next(iter(distinct_fits(tried)), None), tried


def distinct_fits(fits: Iterable[Fit], *, with_doubtful: bool = False) -> list[Fit]:
    """Keep the best fit of each object, largest first. `with_doubtful` adds, after them, objects with no good fit."""
    kept: list[Fit] = []
    for fit in sorted(fits, key=lambda fit: (not fit.is_good, -fit.confidence)):
        counts = fit.is_object if with_doubtful else fit.is_good
        if counts and not any(map(fit.is_near, kept)):
            kept.append(fit)
    return kept if len(kept) < 2 else sorted(kept, key=lambda fit: (not fit.is_good, -fit.size))
