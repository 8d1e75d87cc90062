"""Paint a face around its 68 points."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image, ImageDraw

Floats = NDArray[np.float64]

_OVERSAMPLING = 3  # Pillow draws on whole pixels, without smoothing


class Looks(NamedTuple):
    """What stays the same in all the photos of one person, besides the shape."""

    skin: Floats
    hair: Floats
    iris: Floats
    shirt: Floats
    hair_length: float
    hairline: float
    brow_thickness: float
    spots: Floats  # each row weighs the 68 points, so that a freckle moves with the skin


def draw_looks(rng: np.random.Generator) -> Looks:
    """Choose a person's colours, hair and freckles at random."""
    skin = _blend((248, 212, 186), (125, 82, 58), rng.uniform())
    n_spots = rng.integers(30)
    corners = np.array([(2, 31, 41), (14, 35, 46), (3, 5, 31), (13, 11, 35), (6, 10, 57)])[
        rng.integers(5, size=n_spots)
    ]
    spots = np.zeros((n_spots, 68))
    np.put_along_axis(spots, corners, rng.dirichlet([2, 2, 2], n_spots), axis=1)
    return Looks(
        skin=skin,
        hair=skin * _blend((0.12, 0.12, 0.13), (0.6, 0.46, 0.28), rng.uniform()),
        iris=_blend((60, 35, 20), (70, 105, 125), rng.uniform()),
        shirt=rng.uniform(30, 220, 3),
        hair_length=rng.choice([0.1, 0.3, 1.0, 1.5]),
        hairline=rng.uniform(0.7, 0.95),
        brow_thickness=rng.uniform(0.05, 0.1),
        spots=spots,
    )


def paint(points: Floats, looks: Looks, size: int, rng: np.random.Generator) -> NDArray[np.uint8]:
    """Return an RGB portrait whose features lie at `points`, in random surroundings and light."""
    side = size * _OVERSAMPLING
    backdrop = rng.uniform(60, 200, 3) + rng.normal(0, 22, (5, 5, 1))
    canvas = Image.fromarray(backdrop.clip(0, 255).astype(np.uint8)).resize((size, size), Image.Resampling.BILINEAR)
    canvas = canvas.resize((side, side), Image.Resampling.NEAREST)
    enlarged = (points + 0.5) * _OVERSAMPLING
    brush = _Brush(canvas, unit=float(np.linalg.norm(enlarged[16] - enlarged[0])) / 2)
    _paint_head(brush, enlarged, looks)
    _paint_nose_and_mouth(brush, enlarged, looks)
    for eye, brow in ((enlarged[36:42], enlarged[17:22]), (enlarged[42:48], enlarged[22:27])):
        _paint_eye(brush, eye, looks)
        brush.stroke(_curve(brow), looks.hair, looks.brow_thickness)

    x, y = (np.arange(size, dtype=np.float32) - points[30, :, None].astype(np.float32)) / size
    slope_x, slope_y = rng.normal(0, (0.45, 0.25)).tolist()
    light = rng.uniform(0.8, 1.1) * np.outer(np.exp(slope_y * y - y**2), np.exp(slope_x * x - 2 * x**2))
    noise = rng.uniform(1, 4) * rng.standard_normal((size, size, 1), dtype=np.float32)
    return (np.asarray(canvas.reduce(_OVERSAMPLING)) * light[..., None] + noise).clip(0, 255).astype(np.uint8)


class _Brush:
    """Draws with lengths in `unit`s, half a head's width."""

    def __init__(self, canvas: Image.Image, unit: float) -> None:
        self.draw = ImageDraw.Draw(canvas)
        self.unit = unit

    def fill(self, outline: ArrayLike, colour: ArrayLike) -> None:
        self.draw.polygon(np.ravel(outline).tolist(), fill=_rgb(colour))

    def stroke(self, path: ArrayLike, colour: ArrayLike, width: float) -> None:
        self.draw.line(np.ravel(path).tolist(), fill=_rgb(colour), width=max(1, round(width * self.unit)))

    def dot(self, centre: Floats, colour: ArrayLike, radius: float) -> None:
        self.draw.circle(centre.tolist(), radius * self.unit, fill=_rgb(colour))


def _paint_head(brush: _Brush, points: Floats, looks: Looks) -> None:
    centre, right = (points[0] + points[16]) / 2, (points[16] - points[0]) / 2
    axes = np.array([right, (-right[1], right[0])])
    angle = np.linspace(0, np.pi, 21)
    dome = np.column_stack([np.cos(angle), -np.sin(angle)])
    mane = np.vstack([dome * (1.14, 1.3), [(-1.14, looks.hair_length), (1.14, looks.hair_length)]])
    brush.fill(centre + mane @ axes, looks.hair)
    brush.fill(centre + np.array([(-0.55, 0.8), (0.55, 0.8), (0.62, 2.2), (-0.62, 2.2)]) @ axes, 0.7 * looks.skin)
    shirt = np.array([(-0.6, 1.7), (0, 2.05), (0.6, 1.7), (1.9, 2.15), (2.2, 4), (-2.2, 4), (-1.9, 2.15)])
    brush.fill(centre + shirt @ axes, looks.shirt)
    outline = np.vstack([points[:17], centre + (dome * (1, looks.hairline + 0.1)) @ axes])
    for step in np.linspace(0, 1, 4):  # brighter towards the middle, as a round head is
        brush.fill(outline + 0.2 * step * (points[29] - outline), (0.88 + 0.12 * step) * looks.skin)
    for spot in looks.spots @ points:
        brush.dot(spot, 0.8 * looks.skin, 0.012)


def _paint_nose_and_mouth(brush: _Brush, points: Floats, looks: Looks) -> None:
    for wing, corner in ((31, 48), (35, 54)):
        flank = points[27] + 0.35 * (points[wing] - points[33])
        brush.fill([flank, points[wing], points[33], points[30]], 0.88 * looks.skin)
        fold = np.array([points[wing], points[corner]]) + 0.25 * (points[[wing, corner]] - points[[33, 62]])
        brush.stroke(fold, 0.9 * looks.skin, 0.03)
    brush.stroke(points[27:31], 1.08 * looks.skin, 0.07)
    brush.dot(points[30], 1.1 * looks.skin, 0.055)
    brush.stroke(_curve(points[31:36]), 0.62 * looks.skin, 0.035)
    for nostril in points[[32, 34]]:
        brush.dot(nostril, 0.35 * looks.skin, 0.03)

    lips = np.vstack([_curve(points[48:55]), _curve(points[[54, 55, 56, 57, 58, 59, 48]])])
    brush.fill(lips, looks.skin * (0.8, 0.52, 0.56))
    top, bottom = _curve(points[60:65]), _curve(points[[60, 67, 66, 65, 64]])
    brush.fill(np.vstack([top, bottom[::-1]]), (55, 22, 25))
    gap = float(np.linalg.norm(points[66] - points[62])) / brush.unit
    if gap > 0.04:
        teeth = top + min(0.7, 0.07 / gap) * (bottom - top)
        brush.fill(np.vstack([top, teeth[::-1]]), (232, 228, 215))
    brush.stroke(np.vstack([points[48], top, points[54]]), looks.skin * (0.4, 0.22, 0.24), 0.018)


def _paint_eye(brush: _Brush, eye: Floats, looks: Looks) -> None:
    upper, lower = _curve(eye[:4]), _curve(eye[[3, 4, 5, 0]])
    outline, centre = np.vstack([upper, lower]), eye.mean(axis=0)
    brush.fill(centre + (outline - centre) * (1.2, 1.9), 0.84 * looks.skin)
    brush.fill(outline, (235, 232, 228))
    opening = float(np.linalg.norm(eye[1] - eye[5])) / brush.unit
    radius = min(0.075, 0.6 * opening)
    brush.dot(centre, looks.iris, radius)
    brush.dot(centre, (12, 10, 10), 0.45 * radius)
    brush.stroke(lower, 0.6 * looks.skin, 0.015)
    brush.stroke(upper, 0.2 * looks.skin, 0.028)


def _curve(path: Floats) -> Floats:
    """Round a path off with cubic midpoints; it still passes through its own points."""
    padded = np.vstack([2 * path[0] - path[1], path, 2 * path[-1] - path[-2]])
    curve = np.repeat(path, 2, axis=0)[:-1]
    curve[1::2] = (9 * (padded[1:-2] + padded[2:-1]) - padded[:-3] - padded[3:]) / 16
    return curve


def _blend(first: ArrayLike, second: ArrayLike, share: float) -> Floats:
    return (1 - share) * np.asarray(first) + share * np.asarray(second)


def _rgb(colour: ArrayLike) -> tuple[int, ...]:
    return tuple(min(int(level), 255) for level in np.asarray(colour).tolist())
