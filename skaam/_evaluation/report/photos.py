"""The report's cut-outs of faces."""

from io import BytesIO

import numpy as np
from PIL import Image, ImageDraw

from ..._analysis.drawing import mark_face
from ..._core.jit import Floats
from ..._faces import FittedFace
from ..._images import load_rgb

_MARGIN = 0.12  # on each side, of the points' longer extent


def portrait(face: FittedFace, width: int, true: Floats | None = None) -> bytes:
    """Cut a face out as a square JPEG, with its points. With `true` points, cut it closely, and lead to them in red."""
    shown = face.landmarks if true is None else np.r_[face.landmarks, true]
    low, high = np.nanmin(shown, axis=0), np.nanmax(shown, axis=0)
    extent = np.full(2, (1 + 2 * _MARGIN) * (high - low).max())
    if true is not None:
        extent[1] -= (high - low).max() - (high - low)[1]
    corner, zoom = (low + high - extent) / 2, width / extent[0]
    height = round(extent[1] * zoom)
    picture = Image.new("RGB", (width, height))
    if face.image is not None:
        photo, box = Image.fromarray(load_rgb(face.source)), (*corner, *(corner + extent))
        picture = photo.transform((2 * width, 2 * height), Image.Transform.EXTENT, box, Image.Resampling.BILINEAR)
        picture = picture.reduce(2)
    found, annotated = np.split((shown + 0.5 - corner) * zoom - 0.5, [len(face.landmarks)])
    uncertainty = None if face.uncertainty is None else face.uncertainty * zoom
    mark_face(picture, found, scheme=face.scheme, uncertainty=uncertainty)
    pen = ImageDraw.Draw(picture)
    for start, end in zip(found.tolist(), annotated.tolist(), strict=False):
        if not np.isnan(end[0]):
            pen.line([*start, *end], fill="red", width=3)
    buffer = BytesIO()
    picture.save(buffer, "JPEG", quality=90, subsampling=0)
    return buffer.getvalue()
