"""Plots of the difference between shapes, as geometric morphometrics draws it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from numpy.typing import ArrayLike
from scipy.interpolate import RBFInterpolator
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial.distance import cdist

from .._core.geometry.procrustes import apply_pose, find_pose
from .._core.geometry.schemes import Scheme
from .._core.jit import Floats
from .._estimator import check_count, check_positive
from .._faces import Face, FittedFace, name_of, stack_shapes
from ._axes import as_picture, axes_or_new, draw_shape, scheme_for

Shape = Face | FittedFace | ArrayLike

_MARGIN = 0.1  # of the shape's longer side, covered by the grid around it
_SAMPLES_A_CELL = 8
_MOST_CELLS = 200


def deformation_grid(
    source: Shape, target: Shape, *, magnification: float = 1.0, n_cells: int = 20, ax: Axes | None = None
) -> Axes:
    """Draw a square grid on one shape, bent by the thin-plate spline that takes its points to another's.

    Parameters
    ----------
    source : Face, FittedFace, or array of shape (k, 2) or (2k,)
        The shape on which the grid is square, often a `ProcrustesAligner`'s `mean_shape_`.
    target : Face, FittedFace, or array of shape (k, 2) or (2k,)
        The shape that is drawn. It is first aligned to `source`. Points that either lacks are left out.
    magnification : float, default=1.0
        The factor by which the difference is exaggerated.
    n_cells : int, default=20
        The number of cells along the grid's longer side.
    ax : matplotlib.axes.Axes, optional
        Where to draw. The default is a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes.

    See Also
    --------
    wireframe : Draw shapes on top of each other.

    References
    ----------
    .. [1] F. L. Bookstein, "Principal warps: thin-plate splines and the decomposition of deformations", IEEE
       Transactions on Pattern Analysis and Machine Intelligence 11(6), 1989.

    Examples
    --------
    >>> from skaam import datasets, plot
    >>> faces = datasets.make_faces(1).data
    >>> ax = plot.deformation_grid(faces[0], faces[4], magnification=2)
    """
    check_count("n_cells", n_cells, 1, _MOST_CELLS)
    start, end = _superimposed([source, target], magnification)
    known = np.flatnonzero(~np.isnan(start + end)[:, 0])
    known = known[np.unique(start[known], axis=0, return_index=True)[1]]  # closed lips can have two points in one place
    if len(known) < 3 or np.linalg.matrix_rank(start[known] - start[known].mean(axis=0)) < 2:
        raise ValueError("A deformation grid needs three points that both shapes have, and that are not on one line.")
    spline = RBFInterpolator(start[known], end[known], kernel="thin_plate_spline")
    low, high = start[known].min(axis=0), start[known].max(axis=0)
    sides = high - low + 2 * _MARGIN * (high - low).max()
    counts = np.ceil(n_cells * (sides / sides.max())).astype(int)
    xs, ys = (np.linspace(-count, count, count * _SAMPLES_A_CELL + 1) / 2 * sides.max() / n_cells for count in counts)
    grid = np.stack(np.meshgrid(xs, ys), axis=-1) + (low + high) / 2
    lines = [*grid[::_SAMPLES_A_CELL], *grid.swapaxes(0, 1)[::_SAMPLES_A_CELL]]
    ax = axes_or_new(ax)
    ax.add_collection(LineCollection([spline(line) for line in lines], colors="0.6", linewidths=0.6))
    draw_shape(ax, end, "black", 4, scheme=scheme_for(start, source, target))
    return as_picture(ax)


def wireframe(
    shapes: Sequence[Shape] | ArrayLike,
    *,
    links: Sequence[Sequence[int]] | None = None,
    labels: Sequence[str] | None = None,
    magnification: float = 1.0,
    ax: Axes | None = None,
) -> Axes:
    """Draw a few shapes on top of each other, with their points joined. The others are aligned to the first.

    Parameters
    ----------
    shapes : list of Face, FittedFace or arrays of shape (k, 2) or (2k,)
        The reference, which is drawn in grey, and the shapes to compare with it.
    links : list of lists of int, optional
        The points to join, as pairs or longer paths. The default is the outlines of the shapes' scheme, or else the
        shortest lines that connect all the points.
    labels : list of str, optional
        A name for each shape, for a legend.
    magnification : float, default=1.0
        The factor by which the differences from the first shape are exaggerated.
    ax : matplotlib.axes.Axes, optional
        Where to draw. The default is a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes.

    See Also
    --------
    deformation_grid : Draw the difference of two shapes as a bent grid.
    shapes : Draw the scatter of many shapes.

    Examples
    --------
    >>> from skaam import datasets, plot
    >>> faces = datasets.make_faces(1)
    >>> ax = plot.wireframe(faces.data[:2], labels=faces.labels[:2])
    """
    items: list[Any] = list(shapes)  # type: ignore[arg-type]
    stack = _superimposed(items, magnification)
    if labels is not None and len(labels) != len(stack):
        raise ValueError(f"Expected a label for each of the {len(stack)} shapes, but got {len(labels)}.")
    if links is None:
        known = scheme_for(stack[0], *items)
        links = known.outlines if known and known.outlines else _shortest_links(stack[0])
    scheme = Scheme(outlines=[list(link) for link in links], n_points=stack.shape[1])
    ax, dots = axes_or_new(ax), []
    for number, shape in enumerate(stack):
        draw_shape(ax, shape, f"C{number - 1}" if number else "0.6", 4, scheme=scheme)
        dots.append(ax.lines[-1])
    if labels is not None:
        for text in ax.legend(dots, [*map(str, labels)], loc="upper left", bbox_to_anchor=(1, 1)).get_texts():
            text.set_parse_math(False)
    return as_picture(ax)


def _superimposed(items: Sequence[Any], magnification: float) -> Floats:
    """Align the shapes to the first, and exaggerate their differences from it."""
    check_positive("magnification", magnification)
    if not items or any(np.shape(item) == (2,) for item in items):
        raise ValueError("Expected a list of shapes. Put a single shape in a list: [shape].")
    faces = [item if isinstance(item, (Face, FittedFace)) else Face(None, _unflattened(item)) for item in items]
    points = [np.empty((0, 2)) if face.landmarks is None else face.landmarks for face in faces]
    first, *others = stack_shapes(points, [name_of(face, index) for index, face in enumerate(faces)])
    aligned = [apply_pose(shape, *find_pose(shape, first)) for shape in others]
    return np.array([first, *(shape + (magnification - 1) * np.nan_to_num(shape - first) for shape in aligned)])


def _unflattened(shape: ArrayLike) -> Floats:
    points = np.asarray(shape, dtype=np.float64)
    return points.reshape(-1, 2) if points.ndim == 1 and len(points) % 2 == 0 else points


def _shortest_links(shape: Floats) -> list[list[int]]:
    distances = np.nan_to_num(cdist(shape, shape))  # a distance of 0 is no link
    return np.transpose(minimum_spanning_tree(distances).nonzero()).tolist()
