"""Any image in, upright 8-bit pixels out."""

import os
import struct
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image

ImageLike: TypeAlias = str | os.PathLike[str] | NDArray[Any] | Image.Image
IMAGE_TYPES = (str, os.PathLike, np.ndarray, Image.Image)
IMAGE_SUFFIXES = frozenset(
    {".avif", ".bmp", ".gif", ".jfif", ".jp2", ".jpe", ".jpeg", ".jpg", ".pbm", ".pgm", ".png", ".pnm", ".ppm"}
    | {".tif", ".tiff", ".webp"}
)
MAX_PIXELS = 170_000_000
# Pillow's parsers meet a damaged file with any of these.
PILLOW_ERRORS = (OSError, SyntaxError, ValueError, EOFError, IndexError, struct.error, Image.DecompressionBombError)

_WHITE_LEVELS = (1, 255, 1023, 4095, 16383, 65535)
_LUMA_ONLY_PIXELS = 4_000_000  # above this, skipping a JPEG's colour is worth a grey level of rounding
_READ_BYTES = 2**18  # at a time, since each read lets another thread take the GIL
_TURNS = {  # by EXIF orientation
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_LOADING = threading.Lock()


class ImageError(ValueError):
    """An image cannot be used. The message gives the cause, and the caller adds whose image it is."""


def load_grey(image: ImageLike | None) -> NDArray[np.uint8]:
    """Return the image as people see it, as a C-ordered `(height, width)` array that callers must not change."""
    return _load(image, "L")


def load_rgb(image: ImageLike | None) -> NDArray[np.uint8]:
    """Return the image as people see it, as a `(height, width, 3)` array for drawing."""
    return _load(image, "RGB")


def image_size(image: ImageLike) -> tuple[int, int]:
    """Return the upright `(width, height)`, without decoding where the format allows."""
    if isinstance(image, np.ndarray):
        height, width = _channels_last(image).shape[:2]
        return width, height
    with _opened(image) as picture:
        # Pillow already gives a TIFF's upright size.
        on_its_side = picture.format != "TIFF" and _orientation(picture) in (5, 6, 7, 8)
        return (picture.height, picture.width) if on_its_side else picture.size


def is_exif_turned(image: ImageLike | None) -> bool:
    """Say whether the image is stored otherwise than people see it."""
    if image is None or isinstance(image, np.ndarray):
        return False
    with _opened(image) as picture:
        return _orientation(picture) != 1


def _orientation(picture: Image.Image) -> int:
    """Viewers show a photo with broken EXIF as it is stored."""
    if picture.format == "PNG" and "exif" not in picture.info:
        picture.load()  # as `getexif` would, but damaged pixels must not pass for broken EXIF
    try:
        orientation = picture.getexif().get(ExifTags.Base.Orientation, 1)
    except (*PILLOW_ERRORS, TypeError):
        return 1
    return orientation if orientation in _TURNS else 1


def _load(image: ImageLike | None, mode: str) -> NDArray[np.uint8]:
    if image is None:
        raise ImageError("it is a bare shape, with no image")
    if isinstance(image, np.ndarray):
        pixels = _to_8_bits(_channels_last(image))
        if pixels.ndim == 2 and mode == "L":
            return np.ascontiguousarray(pixels)
        if mode == "L":
            from ._core.image.colour import luma  # here, so that reading a landmark file need not import numba

            return luma(np.ascontiguousarray(pixels).reshape(-1)).reshape(pixels.shape[:2])
        return np.asarray(Image.fromarray(pixels).convert(mode))
    with _opened(image) as picture:
        if picture is not image and picture.width * picture.height > _LUMA_ONLY_PIXELS:
            picture.draft(mode, None)
        tags = getattr(picture, "tag_v2", {})
        is_deep = 16 in tags.get(ExifTags.Base.BitsPerSample, ()) or any(
            ";16" in str(tile[3]) for tile in getattr(picture, "tile", ())[:1]
        )
        picture.load()
        orientation = _orientation(picture)
        if orientation != 1:
            picture = picture.transpose(_TURNS[orientation])
        if picture.mode.startswith(("I", "F")):  # Pillow's own conversion would clip these to white
            pixels = _load(np.asarray(picture), mode)
            white_is_zero = tags.get(ExifTags.Base.PhotometricInterpretation) == 0  # Pillow inverts only 8 bits
            return ~pixels if white_is_zero else pixels
        pixels = np.asarray(picture if picture.mode == mode else picture.convert(mode))
        if is_deep and np.asarray(picture)[..., :3].max() < 64:
            raise ImageError(
                "its image holds 14 bits or fewer in 16-bit colour channels, of which Pillow reads only the top 8. "
                "Save it in grey, or with 8 bits a channel"
            )
        return pixels


@contextmanager
def _opened(image: str | os.PathLike[str] | Image.Image) -> Iterator[Image.Image]:
    # Given a file's name, Pillow maps the file into memory, which scrambles a turned TIFF.
    try:
        if isinstance(image, Image.Image):
            with _LOADING:  # several faces, on several threads, may share one image that is not decoded yet
                _check_size(*image.size)
                name = vars(image).get("filename")
                try:
                    vars(image).update({"filename": ""} if name else {})
                    image.load()
                finally:
                    vars(image).update({"filename": name} if name else {})
            yield image
        else:
            with Path(image).open("rb", _READ_BYTES) as file, Image.open(file) as picture:
                _check_size(*picture.size)
                yield picture
    except ImageError:
        raise
    except Image.UnidentifiedImageError as error:
        raise ImageError("its image cannot be read (cannot identify the file's format)") from error
    except PILLOW_ERRORS as error:
        raise ImageError(f"its image cannot be read ({getattr(error, 'strerror', None) or error})") from error


def _check_size(width: int, height: int) -> None:
    if min(width, height) < 2 or width * height > MAX_PIXELS:
        raise ImageError(f"its image has {width}×{height} pixels, and skaam takes from 2×2 to {MAX_PIXELS:,}")


def _channels_last(pixels: NDArray[Any]) -> NDArray[Any]:
    """Check an array, and give it the shape `(h, w)` or `(h, w, 3)`."""
    if pixels.ndim == 3 and pixels.shape[0] <= 4 < pixels.shape[2]:
        pixels = np.moveaxis(pixels, 0, 2)
    if pixels.dtype.kind not in "buif" or not (pixels.ndim == 2 or (pixels.ndim == 3 and 1 <= pixels.shape[2] <= 4)):
        raise ImageError(
            f"its image is an array of {pixels.dtype} with shape {pixels.shape}; "
            "expected numbers with shape (height, width) or (height, width, 1 to 4 channels)"
        )
    _check_size(pixels.shape[1], pixels.shape[0])
    if pixels.ndim == 3:
        return pixels[..., :3] if pixels.shape[2] >= 3 else pixels[..., 0]
    return pixels


def _to_8_bits(pixels: NDArray[Any]) -> NDArray[np.uint8]:
    """Scale from a usual range (0–1, 0–255, 10 to 16 bits) if the levels fill one, and stretch them if not."""
    if pixels.dtype == np.uint8:
        return pixels
    darkest, brightest = float(pixels.min()), float(pixels.max())
    if not np.isfinite(brightest - darkest):
        raise ImageError("its image holds NaN or infinite values")
    white = next((level for level in _WHITE_LEVELS if level / 4 < brightest <= level), None)
    if white is not None and darkest >= 0:
        darkest, brightest = 0.0, white
    levels = np.subtract(pixels, darkest, dtype=np.result_type(pixels.dtype, np.float32))
    levels /= (brightest - darkest or 1.0) / 255
    return np.rint(levels, out=levels).astype(np.uint8)
