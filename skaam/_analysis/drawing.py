"""Mark faces on their photos with Pillow, which is many times faster than a figure."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from .._core.geometry.schemes import known_scheme
from .._core.jit import Floats
from .._files import whole_file
from .._images import ImageLike, load_rgb
from .text import printable

_COLOUR = "lime"


def mark_face(picture: Image.Image, points: Floats, caption: str = "") -> None:
    """Draw points, their outlines if the scheme is known, and a caption above them."""
    pen, scheme = ImageDraw.Draw(picture), known_scheme(points)
    known = ~np.isnan(points[:, 0])
    size = float(np.ptp(points[known], axis=0).max())
    for outline in scheme.outlines if scheme and known.all() else ():
        pen.line(points[outline].round().ravel().tolist(), fill=_COLOUR, width=max(1, round(size / 300)))
    for point in points[known]:
        pen.circle(point.round().tolist(), max(1, size / 130), fill=_COLOUR)
    if caption:
        font, caption = ImageFont.load_default(float(np.clip(size / 9, 11, 200))), printable(caption)
        _, _, width, height = font.getbbox(caption)
        place = points[known].min(axis=0) - (0, 2 * height)
        left, top = np.maximum(np.minimum(place, (picture.width - width, picture.height - height)), 0).tolist()
        pen.rectangle((left, top, left + width, top + height + 2), fill="black")
        pen.text((left, top), caption, fill="white", font=font)


def save_drawing(image: ImageLike, faces: Sequence[tuple[Floats, str]], path: Path) -> None:
    """Write a JPEG of the image with each face's points and caption."""
    picture = Image.fromarray(load_rgb(image))
    for points, caption in faces:
        mark_face(picture, points, caption)
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.is_symlink():  # it could lead to an input
        path.unlink()
    with whole_file(path, "wb") as file:
        picture.save(file, "JPEG", quality=90)


def portrait(image: ImageLike | None, points: Floats, side: int) -> Image.Image:
    """Cut out the square around a face, with its points."""
    low, high = np.nanmin(points, axis=0), np.nanmax(points, axis=0)
    extent = 1.4 * (high - low).max()
    corner = (low + high - extent) / 2
    picture = Image.new("RGB", (side, side))
    if image is not None:
        box = (*corner, *(corner + extent))
        picture = (
            Image.fromarray(load_rgb(image))
            .transform((2 * side,) * 2, Image.Transform.EXTENT, box, Image.Resampling.BILINEAR)
            .reduce(2)
        )
    mark_face(picture, (points + 0.5 - corner) * side / extent - 0.5)
    return picture
