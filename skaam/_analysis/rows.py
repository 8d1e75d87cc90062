"""One face's result, and the columns that it is given in."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from .._core.jit import Floats
from .._faces import Box, Face
from .text import ranked

BOX_COLUMNS = ("box_left", "box_top", "box_right", "box_bottom")


@dataclass(frozen=True)
class Row:
    """One face, or the reason why a file or frame has none."""

    image: str | int  # a file's name, or the place of an image in memory among the sources
    frame: int | None = None
    face: int | None = None
    confidence: float = 0.0
    box: Box | None = None
    points: Floats | None = None
    label: str | None = None
    probabilities: dict[str, float] = field(default_factory=dict)
    error: str | None = None
    time: float | None = None
    actions: dict[str, float] = field(default_factory=dict)
    uncertainty: Floats | None = None
    name: str | None = None  # this and `scale` are the `Face`'s, for the landmark formats that keep them
    scale: float | None = None

    def verdict(self, count: int | None = None) -> str:
        return ranked(self.probabilities, count) or self.label or ""

    def as_face(self) -> Face:
        """Give the found points of a photo as annotations, for a landmark file."""
        return Face(str(self.image), self.points, self.box, name=self.name, scale=self.scale)


@dataclass(frozen=True)
class Columns:
    """The flat form of a model's rows. New columns go after `error`, so that the earlier ones keep their places."""

    n_points: int
    classes: tuple[str, ...] = ()
    actions: tuple[str, ...] = ()
    has_uncertainty: bool = False

    @cached_property
    def names(self) -> list[str]:
        points = [f"{axis}{point}" for point in range(self.n_points) for axis in "xy"]
        shares = [f"p_{name}" for name in self.classes]
        errors = [f"uncertainty{point}" for point in range(self.n_points * self.has_uncertainty)]
        first = ["image", "confidence", *BOX_COLUMNS, *points, "frame", "face", "label", *shares, "error"]
        return [*first, "time", *self.actions, *errors]

    def values(self, row: Row, missing: Any = math.nan) -> list[Any]:
        """Give a value for each name. A measure that the row lacks is `missing`, and anything else is None."""
        n_errors = self.n_points * self.has_uncertainty
        return [
            row.image,
            row.confidence,
            *(row.box or [missing] * len(BOX_COLUMNS)),
            *([missing] * 2 * self.n_points if row.points is None else row.points.ravel().tolist()),
            row.frame,
            row.face,
            row.label,
            *(row.probabilities.get(name, missing) for name in self.classes),
            row.error,
            row.time,
            *(row.actions.get(name, missing) for name in self.actions),
            *([missing] * n_errors if row.uncertainty is None else row.uncertainty.tolist()),
        ]
