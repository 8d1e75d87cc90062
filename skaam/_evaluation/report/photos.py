"""The report's cut-outs of faces."""

from io import BytesIO

import numpy as np
from PIL import Image, ImageDraw

from ..._analysis.drawing import mark_face
from ..._core.jit import Floats
from ..._faces import FittedFace
from ..._images import load_rgb

_MARGIN = 1.3  # the picture's side over the points' extent


def portrait(face: FittedFace, side: int, true: Floats | None = None) -> bytes:
    """Cut out the square around a face as a JPEG, with its points. Red lines lead to the `true` ones."""
    shown = face.landmarks if true is None else np.r_[face.landmarks, true]
    low, high = np.nanmin(shown, axis=0), np.nanmax(shown, axis=0)
    extent = _MARGIN * (high - low).max()
    corner, zoom = (low + high - extent) / 2, side / extent
    picture = Image.new("RGB", (side, side))
    if face.image is not None:
        photo, box = Image.fromarray(load_rgb(face.source)), (*corner, *(corner + extent))
        picture = photo.transform((2 * side,) * 2, Image.Transform.EXTENT, box, Image.Resampling.BILINEAR).reduce(2)
    found, annotated = np.split((shown + 0.5 - corner) * zoom - 0.5, [len(face.landmarks)])
    uncertainty = None if face.uncertainty is None else face.uncertainty * zoom
    mark_face(picture, found, scheme=face.scheme, uncertainty=uncertainty)
    pen = ImageDraw.Draw(picture)
    for start, end in zip(found.tolist(), annotated.tolist(), strict=False):
        if not np.isnan(end[0]):
            pen.line([*start, *end], fill="red", width=2)
    buffer = BytesIO()
    picture.save(buffer, "JPEG", quality=90, subsampling=0)
    return buffer.getvalue()
