"""Plots of points, shapes and their errors."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Circle, Rectangle
from matplotlib.patheffects import withStroke
from matplotlib.ticker import PercentFormatter
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from .._core.geometry.errors import FAILURE
from .._core.jit import Floats
from .._faces import Face, FittedFace, naming, shapes_of
from .._features.shape_pca import ShapePCA
from .._images import ImageLike, load_rgb
from ._axes import as_picture, axes_or_new, draw_shape, scheme_for

_MOST_SHAPES = 2000  # more only blacken the picture


def landmarks(
    face: Face | FittedFace | ImageLike,
    points: ArrayLike | None = None,
    *,
    color: Any = "lime",
    numbers: bool = False,
    uncertainty: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """Draw a face's photo, with its box and its points.

    Parameters
    ----------
    face : Face, FittedFace, path, array or Pillow image
        What to draw.
    points : array of shape (k, 2) or (n, k, 2), optional
        Points to draw in place of the face's own.
    color : matplotlib color, default="lime"
        The colour of the points and the box.
    numbers : bool, default=False
        Whether to write each point's index, from 0, beside it.
    uncertainty : bool, default=True
        Whether to circle each point of a `FittedFace` that has an `uncertainty`, with its expected error as the radius.
    ax : matplotlib.axes.Axes, optional
        Where to draw. The default is a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes.

    See Also
    --------
    shapes : Draw many shapes on top of each other.

    Examples
    --------
    >>> from skaam import datasets, plot
    >>> ax = plot.landmarks(datasets.make_faces(1).data[0])
    """
    ax = axes_or_new(ax)
    face = face if isinstance(face, (Face, FittedFace)) else Face(face)
    if face.image is not None:
        with naming(face):
            ax.imshow(load_rgb(face.source))
    if isinstance(face, Face) and face.box is not None:
        x0, y0, x1, y1 = face.box
        ax.add_patch(Rectangle((x0, y0), x1 - x0, y1 - y0, fill=False, edgecolor=color, linestyle=":"))
    shown = face.landmarks if points is None else points
    if shown is not None:
        for shape in np.array(shown, dtype=float, ndmin=3):
            draw_shape(ax, shape, color, scheme=scheme_for(shape, face))
            if numbers:
                _number_points(ax, shape, color)
    if uncertainty and points is None and isinstance(face, FittedFace) and face.uncertainty is not None:
        for centre, radius in zip(face.landmarks, face.uncertainty, strict=True):
            if np.isfinite([*centre, radius]).all():
                ax.add_patch(Circle(centre, radius, fill=False, edgecolor="orange", linewidth=0.7))
    return as_picture(ax)


def _number_points(ax: Axes, shape: Floats, color: Any) -> None:
    style = {"color": color, "fontsize": 7, "path_effects": [withStroke(linewidth=1.5, foreground="black")]}
    for number in np.flatnonzero(np.isfinite(shape).all(axis=1)):
        ax.annotate(str(number), shape[number], xytext=(2, 2), textcoords="offset points", **style)


def shapes(X: Sequence[Face] | Sequence[FittedFace] | ArrayLike, *, ax: Axes | None = None) -> Axes:
    """Draw shapes on top of each other, with their average.

    Parameters
    ----------
    X : list of faces, or array of shape (n, k, 2) or (n, 2k)
        The shapes, before or after alignment.
    ax : matplotlib.axes.Axes, optional
        Where to draw. The default is a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes.

    See Also
    --------
    wireframe : Compare a few shapes.

    Examples
    --------
    >>> from skaam import ProcrustesAligner, datasets, plot
    >>> points = [face.landmarks for face in datasets.make_faces(2).data]
    >>> before, after = plot.shapes(points), plot.shapes(ProcrustesAligner().fit_transform(points))
    """
    items: Any = X
    stack = shapes_of(items) if isinstance(items, list) and isinstance(items[0], (Face, FittedFace)) else np.asarray(X)
    stack = stack.astype(float).reshape(len(stack), -1, 2)
    ax = axes_or_new(ax)
    shown = stack[:: -(-len(stack) // _MOST_SHAPES)].reshape(-1, 2)
    ax.plot(*shown.T, "o", color="tab:blue", alpha=0.25, markersize=2, markeredgewidth=0)
    average = np.nanmean(stack, axis=0)
    draw_shape(ax, average, "black", scheme=scheme_for(average, next(iter(items))))
    return as_picture(ax)


def shape_modes(pca: ShapePCA, n_modes: int = 3, *, n_std: float = 3.0, ax: Axes | None = None) -> Axes:
    """Draw the first modes of a shape model.

    Parameters
    ----------
    pca : ShapePCA
        A fitted model.
    n_modes : int, default=3
        How many modes to draw, one a row.
    n_std : float, default=3.0
        How many standard deviations each side of the mean.
    ax : matplotlib.axes.Axes, optional
        Where to draw. The default is a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes.

    See Also
    --------
    deformation_grid : Draw a change of shape as a bent grid.

    Examples
    --------
    >>> from skaam import ProcrustesAligner, ShapePCA, datasets, plot
    >>> aligned = ProcrustesAligner().fit_transform([face.landmarks for face in datasets.make_faces(2).data])
    >>> ax = plot.shape_modes(ShapePCA().fit(aligned))
    """
    check_is_fitted(pca)
    ax = axes_or_new(ax)
    mean = pca.mean_.reshape(-1, 2)
    cell, centre = 1.45 * np.ptp(mean, axis=0), mean.mean(axis=0)
    for row in range(min(n_modes, pca.n_components_)):
        step = n_std * np.sqrt(pca.explained_variance_[row]) * pca.components_[row].reshape(-1, 2)
        for column, color in enumerate(("tab:blue", "black", "tab:red")):
            draw_shape(ax, mean - centre + (column - 1) * step + cell * (column, row), color, 2, like=mean)
        label = f"mode {row + 1}\n{pca.explained_variance_ratio_[row]:.0%}"
        ax.text(-0.55 * cell[0], row * cell[1], label, ha="right", va="center")
    for column, title in enumerate((f"−{n_std:g}σ", "mean", f"+{n_std:g}σ")):
        ax.text(column * cell[0], -0.5 * cell[1], title, ha="center")
    ax.update_datalim([(-cell[0], -0.65 * cell[1])])
    return as_picture(ax)


def error_curves(
    errors: ArrayLike | Mapping[str, ArrayLike], *, max_error: float = FAILURE, ax: Axes | None = None
) -> Axes:
    """Draw the share of faces within each error.

    Parameters
    ----------
    errors : array of shape (n,), or dict of such arrays
        What `landmark_error` gives; several by name for a legend.
    max_error : float, default=0.08
        Where the curves end.
    ax : matplotlib.axes.Axes, optional
        Where to draw. The default is a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes.

    See Also
    --------
    skaam.metrics.ced_auc : The area under a curve.

    Examples
    --------
    >>> from skaam import plot
    >>> ax = plot.error_curves({"start": [0.05, 0.07, 0.12], "search": [0.02, 0.03, 0.04]})
    """
    ax = axes_or_new(ax)
    named = errors if isinstance(errors, Mapping) else {"": errors}
    lines = []
    for values in named.values():
        ordered = np.sort(np.asarray(values, dtype=float))
        within = ordered[ordered <= max_error]
        shares = np.r_[np.arange(len(within) + 1), len(within)] / len(ordered)
        lines += ax.step(np.r_[0, within, max_error], shares, where="post")
    ax.set(xlim=(0, max_error), ylim=(0, 1.02), xlabel="mean point error", ylabel="faces within it")
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.grid(alpha=0.3)
    if isinstance(errors, Mapping):
        for text in ax.legend(lines, list(named), loc="lower right").get_texts():
            text.set_parse_math(False)
    return ax
