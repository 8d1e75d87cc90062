"""Plots of points, shapes and their errors."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle
from matplotlib.ticker import PercentFormatter
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from .._core.geometry.errors import FAILURE
from .._faces import Face, FittedFace, naming, shapes_of
from .._features.shape import ShapePCA
from .._images import ImageLike, load_rgb
from ._axes import as_picture, axes_or_new, draw_shape

_MOST_SHAPES = 2000  # more only blacken the picture


def landmarks(
    face: Face | FittedFace | ImageLike, points: ArrayLike | None = None, *, color: Any = "lime", ax: Axes | None = None
) -> Axes:
    """Draw a face's photo, with its box and its points, or with other `(k, 2)` or `(n, k, 2)` `points`.

    Examples
    --------
    >>> from skaam import datasets, plot
    >>> ax = plot.landmarks(datasets.make_faces(1).data[0])
    """
    ax = axes_or_new(ax)
    face = face if isinstance(face, (Face, FittedFace)) else Face(face)
    if face.image is not None:
        with naming(face):
            ax.imshow(load_rgb(face.image))
    if isinstance(face, Face) and face.box is not None:
        x0, y0, x1, y1 = face.box
        ax.add_patch(Rectangle((x0, y0), x1 - x0, y1 - y0, fill=False, edgecolor=color, linestyle=":"))
    shown = face.landmarks if points is None else points
    if shown is not None:
        for shape in np.array(shown, dtype=float, ndmin=3):
            draw_shape(ax, shape, color)
    return as_picture(ax)


def shapes(X: Sequence[Face] | Sequence[FittedFace] | ArrayLike, *, ax: Axes | None = None) -> Axes:
    """Draw faces' points, `(n, k, 2)` or `(n, 2k)` on top of each other, with their average: before or after alignment.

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
    draw_shape(ax, np.nanmean(stack, axis=0), "black")
    return as_picture(ax)


def shape_modes(pca: ShapePCA, n_modes: int = 3, *, n_std: float = 3.0, ax: Axes | None = None) -> Axes:
    """Draw a fitted `ShapePCA`'s first modes, one a row: at −`n_std` σ, the mean, and at +`n_std` σ.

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
    """Draw the share of faces within each error, for one array from `landmark_error` or for several by name.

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
