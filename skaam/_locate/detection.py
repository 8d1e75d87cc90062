"""Where to search in an image that has no box. Each kind of `detector` is a `Finder`."""

import cmath
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np

from .._core.image.sampling import build_pyramid
from .._core.jit import Grey
from .._core.search.windows import PackedStage, find_objects, pack_stages, sizes_between
from .._faces import as_box
from .._stored import load_arrays
from .boxes import Candidate, tilted_square, whole_image
from .viola_jones import viola_jones

FACE_DETECTOR = Path(__file__).parents[1] / "_pretrained" / "detector.npz"


@dataclass(frozen=True)
class FaceSearchSettings:
    """Which faces are looked for, and in what order. Sizes are shares of the image's shorter side."""

    bands: tuple[float, ...] = (1.3, 0.23, 0.08, 0.05)
    """The limits of the ranges of size that are scanned, one after another, for the largest face."""
    fewest_pixels: float = 18.0
    """No face smaller than this is looked for."""
    smallest_turned: float = 0.15
    """If there is no upright face, one on its side or upside down is looked for down to this size."""
    margin: float = 0.9
    """A scan for faces from some size on begins at this share of it, as a face is a little taller than wide."""
    turned_evidence: float = -0.7
    """The most log odds of a turned face. Four times as many places are tried, so its fit must be more confident."""
    whole_image_evidence: float = -0.7
    """The log odds that an image in which the detector finds nothing is a tight crop of a face."""
    leniency: float = 3.0
    """Last, the thresholds are lowered by this for large faces: a fitter may know faces that the detector does not."""
    lenient_evidence: float = -1.5
    """The log odds of such a face, which make it count only with a confidence of 0.95."""
    longest_crop: float = 1.6
    """The largest ratio of the sides of such a crop."""
    smallest_in_box: float = 0.42
    """The least size of a face in a user's box, as a share of the box's."""
    farthest_in_box: float = 0.35
    """And its greatest distance from the box's centre."""


SETTINGS = FaceSearchSettings()


class Round(NamedTuple):
    """One step of the search for the largest object."""

    candidates: list[Candidate]
    covered: float = 0.0  # no later round has an object larger than this


class Finder(Protocol):
    """A source of candidates."""

    @property
    def detects(self) -> bool:
        """Whether it can tell that an image holds no object. If not, the best fit counts, however doubtful."""

    def everything(self, image: Grey, min_size: float, tilt: float = 0.0) -> list[Candidate]:
        """Give the candidates for all objects from `min_size` pixels on, if they are tilted about so."""

    def rounds(self, image: Grey, covered: float = np.inf) -> Iterator[Round]:
        """Yield ever less likely or smaller candidates. Upright objects above `covered` have been ruled out."""


@dataclass(frozen=True)
class BoxFinder:
    """The boxes that a user's function gives, or else the whole image."""

    function: Callable[[Grey], Any] | None = None
    detects = False

    def everything(self, image: Grey, min_size: float, tilt: float = 0.0) -> list[Candidate]:
        if self.function is None:
            return [Candidate(whole_image(image.shape[1], image.shape[0]))]
        boxes = self.function(image)
        boxes = [] if boxes is None else [boxes] if np.shape(boxes) == (4,) else boxes
        return [Candidate(as_box(box, "The detector's result")) for box in boxes]

    def rounds(self, image: Grey, covered: float = np.inf) -> Iterator[Round]:
        if covered == np.inf:
            yield Round(self.everything(image, 0))


@dataclass(frozen=True)
class FaceFinder:
    """The learned face detector, or the lecture's."""

    is_learned: bool = True
    detects = True

    def everything(self, image: Grey, min_size: float, tilt: float = 0.0) -> list[Candidate]:
        smallest = max(SETTINGS.margin * min_size, SETTINGS.fewest_pixels)
        return self._scan(image, smallest, SETTINGS.bands[0] * min(image.shape), round(tilt / (np.pi / 2)) % 4)

    def rounds(self, image: Grey, covered: float = np.inf) -> Iterator[Round]:
        side = min(image.shape)
        limits = np.maximum(side * np.array(SETTINGS.bands), SETTINGS.fewest_pixels).tolist()
        largest = min(limits[0], SETTINGS.margin * covered)
        for smallest in limits[1:]:
            if smallest < SETTINGS.margin * largest:
                yield Round(self._scan(image, smallest, largest, 0), smallest)
                largest = smallest
        if self.is_learned:
            smallest = max(SETTINGS.smallest_turned * side, SETTINGS.fewest_pixels)
            turned = [each for quarters in (1, 2, 3) for each in self._scan(image, smallest, limits[0], quarters)]
            if max(image.shape) < SETTINGS.longest_crop * side:
                yield Round(
                    [Candidate(whole_image(image.shape[1], image.shape[0]), 0.0, SETTINGS.whole_image_evidence)]
                )
            yield Round([each._replace(evidence=min(each.evidence, SETTINGS.turned_evidence)) for each in turned])
            unusual = detect(face_stages(), image, sizes_between(limits[1], limits[0]), leniency=SETTINGS.leniency)
            yield Round([each._replace(evidence=SETTINGS.lenient_evidence) for each in unusual[:2]])

    def _scan(self, image: Grey, smallest: float, largest: float, quarters: int) -> list[Candidate]:
        if smallest >= largest:
            return []
        if not self.is_learned:
            return viola_jones(image, smallest, largest)
        return detect(face_stages(), image, sizes_between(smallest, largest), quarters)


@dataclass(frozen=True)
class ObjectFinder:
    """A detector that `fit` learned. It looks for the sizes and angles that it saw, whatever `min_size` says."""

    stages: list[PackedStage]
    sizes: list[float]
    detects = True

    def everything(self, image: Grey, min_size: float, tilt: float = 0.0) -> list[Candidate]:
        # It learned from few images, so the fit's confidence has the last word.
        return [each._replace(evidence=min(each.evidence, 1.0)) for each in detect(self.stages, image, self.sizes)]

    def rounds(self, image: Grey, covered: float = np.inf) -> Iterator[Round]:
        if covered == np.inf:
            yield Round(self.everything(image, 0))


@cache
def face_stages() -> list[PackedStage]:
    """Load the face detector, once in each process. Saved models do not hold it."""
    return pack_stages(load_arrays(FACE_DETECTOR))


def detect(
    stages: list[PackedStage], image: Grey, sizes: list[float], quarters: int = 0, leniency: float = 0.0
) -> list[Candidate]:
    """Find objects that are turned clockwise by so many quarters. No pixel is moved to turn the image."""
    pixels, levels, to_finest = build_pyramid(image, 0j, np.inf, sizes[0] / stages[-1].size)
    (height, width), turn = image.shape, 1j**quarters
    origin = complex((width - 1) * (quarters in (1, 2)), (height - 1) * (quarters in (2, 3)))
    if quarters:
        to_finest = to_finest @ [[turn.real, -turn.imag, origin.real], [turn.imag, turn.real, origin.imag], [0, 0, 1]]
    shape = (width, height) if quarters % 2 else (height, width)
    windows, scores = find_objects(stages, (pixels, levels, to_finest), shape, sizes, leniency)
    return [
        tilted_square((turn * scale, turn * centre + origin), score)
        for (scale, centre), score in zip(windows.tolist(), scores.tolist(), strict=True)
    ]


def candidates_in(finder: Finder, image: Grey, box: Candidate) -> Iterator[Candidate]:
    """Yield what the detector finds in a box. A face must be what the box was drawn around, and not a neighbour."""
    centre, reach, is_face = box.centre, 0.8 * box.size, isinstance(finder, FaceFinder)
    left, top = max(round(centre.real - reach), 0), max(round(centre.imag - reach), 0)
    right, bottom = max(round(centre.real + reach), 0), max(round(centre.imag + reach), 0)
    part = np.ascontiguousarray(image[top:bottom, left:right])
    if min(part.shape) < 2:
        return
    smallest = SETTINGS.smallest_in_box * box.size
    for tilt in (0, np.pi, np.pi / 2, -np.pi / 2) if is_face else (0,):
        for found in finder.everything(part, smallest, tilt):
            place, (x0, y0, x1, y1) = found.centre + complex(left, top), box.box
            is_central = abs(place - centre) < SETTINGS.farthest_in_box * box.size and found.size > smallest
            if is_central if is_face else x0 < place.real < x1 and y0 < place.imag < y1:
                yield tilted_square((cmath.rect(found.size, found.tilt), place))
