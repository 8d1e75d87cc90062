"""Plots of what the DAAM sees, and of tracks."""

from collections.abc import Iterable, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Ellipse

from .._estimator import check_count
from .._faces import FaceLike, FittedFace, naming
from .._fitters.daam.fitter import DAAMFitter
from .._images import load_rgb
from ._axes import as_picture, axes_or_new, draw_shape
from ._shapes import landmarks

_COLUMNS = 4
_SHOWN_MAPS = 12
_GAP = 1.15  # tiles between the starts of two


def response_maps(
    fitter: DAAMFitter, face: FaceLike, points: Sequence[int] | None = None, *, level: int = -1, ax: Axes | None = None
) -> Axes:
    """Draw a base frame, and beside it the response maps of some points.

    A map is bright where the patch matches. Dots are its modes, ellipses its clusters, and the cross is where the
    point wanted to go.

    Parameters
    ----------
    fitter : DAAMFitter
        A trained fitter.
    face : Face, path, array or Pillow image
        The face to search.
    points : list of int, optional
        The points whose maps are shown. The default is a dozen.
    level : int, default=-1
        The level of the search; the default is the finest.
    ax : matplotlib.axes.Axes, optional
        Where to draw. The default is a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes.

    See Also
    --------
    landmark_weights : How much each point counted.

    Examples
    --------
    >>> from skaam import DAAMFitter, datasets, plot
    >>> faces = datasets.make_faces(3).data
    >>> ax = plot.response_maps(DAAMFitter().fit(faces[1:]), faces[0], [8, 30, 36, 48])
    """
    seen = fitter.response_maps(face, level)
    n_points, side = seen.distances.shape[:2]
    shown = list(range(0, n_points, -(-n_points // _SHOWN_MAPS)) if points is None else points)
    for point in shown:
        check_count("A point's index", point, 0, n_points - 1)
    ax = axes_or_new(ax, (10, 4.6))
    height, width = seen.frame.shape
    ax.imshow(seen.frame, cmap="gray")
    draw_shape(ax, seen.points, "lime", 2, scheme=fitter.scheme_)
    zoom = height / (max(-(-len(shown) // _COLUMNS), 2) * _GAP * side)
    for tile, point in enumerate(shown):
        ax.annotate(str(point), seen.points[point], color="yellow", fontsize=9)
        row, column = divmod(tile, _COLUMNS)
        left, top = np.array([width, 0]) + zoom * side * (_GAP * np.array([column, row]) + _GAP - 1)
        extent = (left, left + zoom * side, top + zoom * side, top)
        ax.imshow(seen.distances[point], cmap="viridis_r", extent=extent)
        ax.text(left, top, str(point), va="bottom", fontsize=9)
        shift = np.array([left, top]) + zoom * (0.5 - seen.origins[point])
        ax.plot(*(seen.modes[point] * zoom + shift).T, "k.", markersize=3)
        ax.plot(*(seen.targets[point] * zoom + shift), "rx")
        for _, x, y, xx, xy, yy in seen.clusters[point]:
            variances, axes = np.linalg.eigh([[xx, xy], [xy, yy]])
            angle = np.degrees(np.arctan2(axes[1, 0], axes[0, 0]))
            centre = tuple(np.array([x, y]) * zoom + shift)
            ax.add_patch(Ellipse(centre, *4 * zoom * np.sqrt(variances), angle=angle, fill=False, edgecolor="black"))
    ax.set(xlim=(-0.5, width + min(len(shown), _COLUMNS) * _GAP * zoom * side), ylim=(height, -0.5))
    return as_picture(ax)


def landmark_weights(fitter: DAAMFitter, face: FaceLike, *, ax: Axes | None = None) -> Axes:
    """Draw the points found in a face, coloured by their weight. Hidden and misplaced points are red.

    Parameters
    ----------
    fitter : DAAMFitter
        A trained fitter.
    face : Face, path, array or Pillow image
        The face to search.
    ax : matplotlib.axes.Axes, optional
        Where to draw. The default is a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes.

    See Also
    --------
    response_maps : What the search saw at each point.

    Examples
    --------
    >>> from skaam import DAAMFitter, datasets, plot
    >>> faces = datasets.make_faces(3).data
    >>> ax = plot.landmark_weights(DAAMFitter().fit(faces[1:]), faces[0])
    """
    (found,), (weights,) = fitter.transform([face]), fitter.landmark_weights([face])
    ax = landmarks(found, np.empty((0, 0, 2)), ax=ax)
    x, y = found.landmarks.T
    dots = ax.scatter(x, y, c=weights, cmap="RdYlBu", vmin=0, vmax=0.7, s=22, edgecolors="black", lw=0.4)
    ax.figure.colorbar(dots, ax=ax, label="weight", shrink=0.7, extend="max")
    return ax


def track(faces: Iterable[FittedFace], n_frames: int = 8, *, ax: Axes | None = None) -> Axes:
    """Draw frames from all along what a fitter's `track` yields, with their numbers, points and confidences.

    It keeps few frames in memory, however long the track is.

    Parameters
    ----------
    faces : iterable of FittedFace
        What a fitter's `track` yields.
    n_frames : int, default=8
        How many frames to show.
    ax : matplotlib.axes.Axes, optional
        Where to draw. The default is a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes.

    See Also
    --------
    landmarks : Draw one face.

    Examples
    --------
    >>> from skaam import ASMFitter, datasets, plot
    >>> faces = datasets.make_faces(3).data
    >>> ax = plot.track(ASMFitter().fit(faces).track(faces[:4]))
    """
    check_count("n_frames", n_frames, 1, 100)
    kept, stride = [], 1
    for index, face in enumerate(faces):
        if index % stride == 0:
            with naming(face, index):
                kept.append((index, face, load_rgb(face.source).copy()))  # a camera may reuse its buffer
        if len(kept) > 4 * n_frames:
            kept, stride = kept[::2], 2 * stride
    if not kept:
        raise ValueError("Expected the faces that a fitter's track yields, but got none. An iterator runs only once.")
    shown = [kept[row] for row in np.linspace(0, len(kept) - 1, min(n_frames, len(kept))).round().astype(int)]
    cell = np.max([image.shape[1::-1] for _, _, image in shown], axis=0) * (1.02, _GAP)
    extent = cell * (min(len(shown), _COLUMNS), -(-len(shown) // _COLUMNS))
    ax = axes_or_new(ax, (12, min(12 * extent[1] / extent[0], 24)))
    for tile, (index, face, image) in enumerate(shown):
        left, top = cell * divmod(tile, _COLUMNS)[::-1]
        ax.imshow(image, extent=(left - 0.5, left + image.shape[1] - 0.5, top + image.shape[0] - 0.5, top - 0.5))
        lost = np.isnan(face.landmarks).all()
        ax.text(left, top, f"frame {index}: " + ("no face" if lost else f"{face.confidence:.2f}"), va="bottom")
        if not lost:
            draw_shape(ax, face.landmarks + np.array([left, top]), "lime", 1.5, scheme=face.scheme)
    ax.set(xlim=(0, extent[0]), ylim=(extent[1] - cell[1] * 0.12, -cell[1] * 0.12))
    return as_picture(ax)
