"""What the plots share."""

from typing import Any

import numpy as np
from matplotlib import pyplot as plt
from matplotlib.axes import Axes

from .._core.geometry.schemes import Scheme, known_scheme
from .._core.jit import Floats


def axes_or_new(ax: Axes | None, figsize: tuple[float, float] | None = None) -> Axes:
    return plt.subplots(figsize=figsize, layout="constrained")[1] if ax is None else ax


def as_picture(ax: Axes) -> Axes:
    """Give the axes an image's coordinates, and no frame."""
    ax.set_aspect("equal")
    ax.set_axis_off()
    if not ax.yaxis_inverted():
        ax.invert_yaxis()
    return ax


def scheme_for(points: Floats, *faces: Any) -> Scheme | None:
    """Give the scheme that one of the faces carries, or else the face scheme that the points follow."""
    carried = (scheme for face in faces if (scheme := getattr(face, "scheme", None)))
    return next((scheme for scheme in carried if scheme.n_points in (None, len(points))), None) or known_scheme(points)


def draw_shape(
    ax: Axes,
    points: Floats,
    color: Any,
    markersize: float = 2.5,
    like: Floats | None = None,
    scheme: Scheme | None = None,
) -> None:
    """Draw points, joined along the outlines of `scheme`, or of the one that they or the shape `like` follow."""
    scheme = scheme or known_scheme(points if like is None else like)
    if scheme is not None and scheme.outlines:
        gap = np.full((1, 2), np.nan)
        joined = np.concatenate([part for outline in scheme.outlines for part in (points[outline], gap)])
        ax.plot(*joined.T, color=color, linewidth=0.8)
    ax.plot(*points.T, "o", color=color, markersize=markersize, markeredgewidth=0)
