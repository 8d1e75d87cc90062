"""Mark faces on their photos and videos with Pillow, which is many times faster than a figure."""

import errno
import os
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from pathlib import Path, PurePath
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from .._core.geometry.schemes import Scheme, known_scheme
from .._core.jit import Floats
from .._files import whole_file
from .._video import Frame, Pixels, video_writer
from .inputs import DRAWING_ENDINGS, DRAWN_PHOTO, DRAWN_VIDEO, absolute
from .rows import Row
from .text import printable

_COLOURS = ("lime", "cyan", "magenta", "dodgerblue", "hotpink", "white")  # one for each person of a video
_RING_COLOUR, _DOUBTFUL_COLOUR = "darkorange", "red"
_RING_RADIUS = 2  # expected errors, so that most true points lie within the ring
_MOST_RINGS = 20  # more would hide a face


def mark_face(
    picture: Image.Image,
    points: Floats,
    caption: str = "",
    *,
    scheme: Scheme | None = None,
    uncertainty: Floats | None = None,
    numbers: bool = False,
    colour: str = _COLOURS[0],
) -> None:
    """Draw points, their outlines and a caption. Rings show the uncertainty of the least certain points."""
    pen, scheme = ImageDraw.Draw(picture), scheme or known_scheme(points)
    known = ~np.isnan(points[:, 0])
    size = float(np.ptp(points[known], axis=0).max())
    radius, width = max(1, size / 130), max(1, round(size / 300))
    for outline in scheme.outlines if scheme and known.all() else ():
        pen.line(points[outline].round().ravel().tolist(), fill=colour, width=width)
    dot = radius if uncertainty is None else max(radius / 3, 1)
    rings = np.zeros(len(points)) if uncertainty is None else _RING_RADIUS * uncertainty
    for index in rings.argsort()[-_MOST_RINGS:]:
        if known[index] and rings[index] > dot:
            pen.circle(points[index].round().tolist(), float(rings[index]), outline=_RING_COLOUR, width=width)
    label_size = round(np.clip(size / 4 / np.sqrt(len(points)), 9, size / 60 + 9))
    for index in np.flatnonzero(known):
        x, y = points[index].round().tolist()
        pen.circle((x, y), dot, fill=colour)
        if numbers:
            label = _label(int(index), label_size)
            picture.paste(label, (round(x + dot), round(y) + 1 - label.height), label)
    if caption:
        font, caption = _font(round(np.clip(size / 9, 11, 200))), printable(caption)
        _, _, length, height = font.getbbox(caption)
        place = points[known].min(axis=0) - (0, 2 * height)
        left, top = np.maximum(np.minimum(place, (picture.width - length, picture.height - height)), 0).tolist()
        pen.rectangle((left, top, left + length, top + height + 2), fill="black")
        pen.text((left, top), caption, fill="white", font=font)


@lru_cache(32)
def _font(size: int) -> Any:
    return ImageFont.load_default(size)


@lru_cache(2048)
def _label(number: int, size: int) -> Image.Image:
    """Draw a point's number on a clear background. Pasting it is many times faster than drawing it again."""
    left, top, right, bottom = _font(size).getbbox(str(number), stroke_width=1)
    label = Image.new("RGBA", (right - left, bottom - top))
    ImageDraw.Draw(label).text((-left, -top), str(number), "white", _font(size), stroke_width=1, stroke_fill="black")
    return label


class Drawer:
    """Writes marked copies into a folder. They keep the folders of the inputs called `names`, so that none collide."""

    def __init__(self, folder: Path, names: Sequence[Any], scheme: Scheme, numbers: bool = False) -> None:
        paths = [absolute(name) for name in names]
        for path in paths:
            if os.path.realpath(path).endswith(DRAWING_ENDINGS):
                raise ValueError(f"{path} is named like a drawing, and a new one could overwrite it. Leave it out.")
        self._root = common_folder([path if os.path.isdir(path) else path.parent for path in paths])  # noqa: PTH112
        self._folder, self._scheme, self._numbers = folder, scheme, numbers

    def save_photo(self, source: Path, pixels: Pixels, rows: Sequence[Row]) -> None:
        """Write a JPEG of a photo with its rows."""
        with _unless_name_too_long(source), whole_file(self._make_way(source, DRAWN_PHOTO), "wb") as file:
            self._marked(pixels, rows).save(file, "JPEG", quality=90)

    @contextmanager
    def video(self, source: Path) -> Iterator[Callable[[Frame, Sequence[Row]], None]]:
        """Give a function that adds a frame with its rows to an MP4 file. With no frame, no file is written."""
        with ExitStack() as files:
            add, is_first = None, True

            def draw(frame: Frame, rows: Sequence[Row]) -> None:
                nonlocal add, is_first
                if is_first:
                    is_first = False
                    with _unless_name_too_long(source):
                        add = files.enter_context(video_writer(self._make_way(source, DRAWN_VIDEO)))
                if add:
                    add(np.asarray(self._marked(frame.rgb(), rows)), frame.time)

            yield draw

    def _marked(self, pixels: Pixels, rows: Sequence[Row]) -> Image.Image:
        picture = Image.fromarray(pixels)
        for row in rows:
            if row.points is not None and row.face is not None:
                in_video = row.frame is not None
                caption = f"{row.face}: {row.verdict(1)}".strip(": ") if in_video else row.verdict(2)
                colour = _DOUBTFUL_COLOUR if row.error else _COLOURS[in_video * row.face % len(_COLOURS)]
                style: dict[str, Any] = {"scheme": self._scheme, "numbers": self._numbers, "colour": colour}
                mark_face(picture, row.points, caption, uncertainty=row.uncertainty, **style)
        return picture

    def _make_way(self, source: Path, ending: str) -> Path:
        path = Path(f"{self._folder / path_below(source, self._root)}{ending}")
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.is_symlink():  # it could lead to an input
            path.unlink()
        return path


def common_folder(folders: Sequence[PurePath]) -> PurePath | None:
    """Give the deepest folder that holds all of them, or None if they are on several drives."""
    above = folders[0], *folders[0].parents
    return next((top for top in above if all(folder.is_relative_to(top) for folder in folders)), None)


def path_below(path: PurePath, root: PurePath | None) -> PurePath:
    """Give the path from `root`. Without one, the drive's name is the first folder."""
    return path.relative_to(root) if root else type(path)(*re.findall(r"[\w.$-]+", path.anchor), *path.parts[1:])


@contextmanager
def _unless_name_too_long(source: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno != errno.ENAMETOOLONG:  # any other fault, such as a full disk, would hit every drawing
            raise
        warnings.warn(f"{source} is not drawn, as its name is too long.", stacklevel=2)
