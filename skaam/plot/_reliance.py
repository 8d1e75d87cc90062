"""Plot which parts of the face a classifier relies on."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter
from scipy.spatial.distance import cdist
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from .._core.geometry.pdm import reference_shape
from .._core.jit import Floats, Ints
from .._faces import FaceLike, FittedFace, as_list, shapes_of
from .._features.neutral import NeutralDifference
from .._features.texture import TextureNormalizer
from ._axes import as_picture, axes_or_new, draw_shape, scheme_for

_MOST_FACES = 100
_POINT_IN_A_NAME = re.compile(r"(?:^|__)(?:point(\d+)_\w|[xy](\d+)$)")


def reliance(
    pipeline: Pipeline, faces: Iterable[FaceLike | FittedFace], *, label: Any = None, ax: Axes | None = None
) -> Axes:
    """Draw, on the mean shape, how much a fitted expression pipeline relies on each point.

    The features of one point at a time are set to their mean over the faces. The point's share is how far that moves
    the classifier's scores, as a root mean square, over the sum for all points. A pixel of a texture belongs to its
    nearest point. The blocks "shape_pca" and "appearance" belong to no point, and are not shown.

    Parameters
    ----------
    pipeline : Pipeline
        A fitted expression pipeline, with any classifier.
    faces : list of Face, FittedFace, paths, arrays or Pillow images
        Faces of all the classes, such as the training faces. Up to 100 of them are used, and no photo is drawn.
    label : class, optional
        The one class, or action unit's column, whose score counts. The default is all of them.
    ax : matplotlib.axes.Axes, optional
        Where to draw. The default is a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes.

    See Also
    --------
    skaam.TextureDescriptor : Its column names say the point and the cell.

    Examples
    --------
    >>> from skaam import GivenLandmarks, datasets, make_expression_pipeline, plot
    >>> faces = datasets.make_faces(2)
    >>> pipeline = make_expression_pipeline(GivenLandmarks()).fit(faces.data, faces.labels)
    >>> ax = plot.reliance(pipeline, faces.data)
    """
    check_is_fitted(pipeline)
    if "features" not in getattr(pipeline, "named_steps", ()):
        raise ValueError("Expected an expression pipeline, which has a step named 'features'.")
    place = list(pipeline.named_steps).index("features")
    found = _some_found_faces(pipeline[:place], faces)
    mean_shape = reference_shape(shapes_of(found))
    blocks = getattr(pipeline[place], "transformer_list", [("", pipeline[place])])
    owners = np.concatenate([_points_of_columns(block) for _, block in blocks])
    if (owners < 0).all():
        raise ValueError("None of this pipeline's features belongs to a point, so there is nothing to draw.")
    changes = _score_changes(pipeline[place + 1 :], pipeline[place].transform(found), owners, len(mean_shape), label)
    shares = changes / (changes.sum() or 1.0)
    ax, order = axes_or_new(ax), np.argsort(shares)
    draw_shape(ax, mean_shape, "0.7", 2, scheme=scheme_for(mean_shape, found[0]))
    areas = 250 * shares[order] / (shares.max() or 1.0)
    x, y = mean_shape[order].T
    dots = ax.scatter(x, y, s=areas, c=shares[order], cmap="viridis", vmin=0, linewidths=0, zorder=3)
    ax.figure.colorbar(dots, ax=ax, label="share of the reliance", format=PercentFormatter(1), shrink=0.8)
    return as_picture(ax)


def _some_found_faces(finder: Pipeline, faces: Iterable[Any]) -> list[FittedFace]:
    items = as_list(faces)
    # At random, since a set may repeat its classes with any period.
    items = [items[row] for row in np.sort(np.random.default_rng(0).permutation(len(items))[:_MOST_FACES])]
    found = items if not items or isinstance(items[0], FittedFace) or not len(finder) else finder.transform(items)
    found = [face for face in found if not getattr(face, "failure", None)]
    if len(found) < 2:
        raise ValueError(f"The picture needs at least 2 faces that are found, but got {len(found)}.")
    return found


def _points_of_columns(block: Any) -> Ints:
    """Give the point that each of a block's columns belongs to, or −1."""
    if isinstance(block, str):  # "drop"
        return np.empty(0, int)
    step = block[0] if isinstance(block, Pipeline) else block
    step = step.transformer_ if isinstance(step, NeutralDifference) else step
    names = block.get_feature_names_out()
    if isinstance(step, TextureNormalizer) and len(names) == step.mask_.sum():
        return cdist(np.argwhere(step.mask_)[:, ::-1], step.texture_model_["mesh"]["vertices"]).argmin(axis=1)
    if len(names) and names[0] == "texturedescriptor0":  # saved by skaam 0.1
        return np.repeat(step.points_, len(names) // len(step.points_))
    matches = map(_POINT_IN_A_NAME.search, names)
    return np.array([int(match[1] or match[2]) if match else -1 for match in matches])


def _score_changes(classifier: Pipeline, table: Any, owners: Ints, n_points: int, label: Any) -> Floats:
    classes = classifier.classes_.tolist()
    if label is not None and label not in classes:
        raise ValueError(f"label must be one of the classes {classes}, but is {label!r}.")
    method = classifier.decision_function if hasattr(classifier, "decision_function") else classifier.predict_proba

    def scores(rows: Any) -> Floats:
        every = method(rows)
        return every if label is None or every.ndim == 1 else every[:, classes.index(label)]

    usual, means, changes = scores(table), np.asarray(table).mean(axis=0), np.zeros(n_points)
    for point in np.unique(owners[owners >= 0]):
        without, columns = table.copy(), np.flatnonzero(owners == point)
        getattr(without, "iloc", without)[:, columns] = means[columns]
        changes[point] = np.sqrt(np.mean((scores(without) - usual) ** 2))
    return changes
