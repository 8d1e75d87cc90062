"""Plots of texture and appearance models, and of an AAM's search."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from sklearn.utils import Bunch
from sklearn.utils.validation import check_is_fitted

from .._core.geometry.pdm import fill_shapes
from .._core.image.texture import to_picture
from .._core.jit import Floats, Grey
from .._core.learning.subspace import reconstruct
from .._estimator import check_count
from .._faces import FaceLike, FittedFace, as_faces, name_of, naming, shapes_of
from .._features.appearance import AppearancePCA
from .._features.texture import TextureStep
from .._fitters.aam.fitter import AAMFitter
from .._images import load_grey
from ._axes import as_picture, axes_or_new, draw_shape

_MOST_MODES = 100
_MARGIN = 0.15  # of the shapes' size, shown around them
_GAP = 1.04  # tile sizes from one tile to the next


def mean_face(model: TextureStep, *, ax: Axes | None = None) -> Axes:
    """Draw the mean texture, in the mean shape.

    Parameters
    ----------
    model : TextureNormalizer or AppearancePCA
        A fitted model.
    ax : matplotlib.axes.Axes, optional
        Where to draw. The default is a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes.

    See Also
    --------
    mesh : Add the triangles.

    Examples
    --------
    >>> from skaam import GivenLandmarks, TextureNormalizer, datasets, plot
    >>> ax = plot.mean_face(TextureNormalizer().fit(GivenLandmarks().transform(datasets.make_faces(1).data)))
    """
    check_is_fitted(model)
    return _tiles([[_texture_picture(model, model.texture_model_["mean"])]], [""], [""], ax)


def mesh(model: TextureStep, face: FittedFace | None = None, *, ax: Axes | None = None) -> Axes:
    """Draw the triangles by which a texture is warped.

    Parameters
    ----------
    model : TextureNormalizer or AppearancePCA
        A fitted model.
    face : FittedFace, optional
        A face to draw the triangles on. The default is the mean face.
    ax : matplotlib.axes.Axes, optional
        Where to draw. The default is a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes.

    See Also
    --------
    mean_face : Draw the mean face alone.

    Examples
    --------
    >>> from skaam import GivenLandmarks, TextureNormalizer, datasets, plot
    >>> faces = GivenLandmarks().transform(datasets.make_faces(1).data)
    >>> ax = plot.mesh(TextureNormalizer().fit(faces), faces[0])
    """
    check_is_fitted(model)
    if face is None:
        ax, points = mean_face(model, ax=ax), model.texture_model_["mesh"]["vertices"]
    else:
        points = fill_shapes(model.shape_model_, shapes_of([face], len(model.mean_shape_)))[0]
        with naming(face):
            window, corner = _window(points)
            ax, points = _tiles([[load_grey(face.source)[window]]], [""], [""], ax), points - corner
    ax.triplot(*points.T, model.texture_model_["mesh"]["triangles"], color="lime", linewidth=0.6)
    return ax


def texture_modes(model: AppearancePCA, n_modes: int = 3, *, n_std: float = 3.0, ax: Axes | None = None) -> Axes:
    """Draw the first modes of texture, in the mean shape.

    Parameters
    ----------
    model : AppearancePCA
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
    appearance_modes : The modes of shape and texture together.

    Examples
    --------
    >>> from skaam import AppearancePCA, GivenLandmarks, datasets, plot
    >>> ax = plot.texture_modes(AppearancePCA().fit(GivenLandmarks().transform(datasets.make_faces(2).data)))
    """
    check_is_fitted(model)
    textures = model.appearance_model_["texture"]
    rows = [_texture_picture(model, reconstruct(textures, b)) for b in _sweeps(textures["variances"], n_modes, n_std)]
    return _mode_tiles(rows, textures["variances"] / (textures["total_variance"] or 1.0), n_std, ax)


def appearance_modes(model: AppearancePCA, n_modes: int = 3, *, n_std: float = 3.0, ax: Axes | None = None) -> Axes:
    """Draw the first combined modes of shape and texture.

    Parameters
    ----------
    model : AppearancePCA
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
    shape_modes, texture_modes : The modes of either alone.

    Examples
    --------
    >>> from skaam import AppearancePCA, GivenLandmarks, datasets, plot
    >>> ax = plot.appearance_modes(AppearancePCA().fit(GivenLandmarks().transform(datasets.make_faces(2).data)))
    """
    check_is_fitted(model)
    sweeps = _sweeps(model.explained_variance_, n_modes, n_std)
    rows = [[load_grey(face.image) for face in model.inverse_transform(c)] for c in sweeps]
    return _mode_tiles(rows, model.explained_variance_ratio_, n_std, ax)


def search(fitter: AAMFitter, face: FaceLike, *, ax: Axes | None = None) -> Axes:
    """Draw an AAM's search in a face: its start, and the shape after each level.

    Parameters
    ----------
    fitter : AAMFitter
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
    reconstruction : What the model makes of the face.

    Examples
    --------
    >>> from skaam import AAMFitter, datasets, plot
    >>> faces = datasets.make_faces(2).data
    >>> ax = plot.search(AAMFitter().fit(faces[1:]), faces[0])
    """
    photo, fit = _explained(fitter, face)
    shapes = fit.path[np.r_[0, np.flatnonzero(np.diff(fit.levels)), -1]]
    window, corner = _window(shapes.reshape(-1, 2))
    ax = _tiles([[photo[window]] * len(shapes)], ["start", *(f"level {n}" for n in range(len(shapes) - 1))], [""], ax)
    for column, points in enumerate(shapes):
        draw_shape(
            ax, points - corner + (column * _GAP * photo[window].shape[1], 0), "lime", 1.5, scheme=fitter.scheme_
        )
    return ax


def reconstruction(fitter: AAMFitter, face: FaceLike, *, ax: Axes | None = None) -> Axes:
    """Draw a face's photo beside an AAM's reconstruction of it.

    Parameters
    ----------
    fitter : AAMFitter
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
    search : The steps of the search.

    Examples
    --------
    >>> from skaam import AAMFitter, datasets, plot
    >>> faces = datasets.make_faces(2).data
    >>> ax = plot.reconstruction(AAMFitter().fit(faces[1:]), faces[0])
    """
    photo, fit = _explained(fitter, face)
    window, _ = _window(fit.landmarks)
    return _tiles([[photo[window], fit.reconstruction[window]]], ["photo", "model"], [""], ax)


def _explained(fitter: AAMFitter, face: FaceLike) -> tuple[Grey, Bunch]:
    (face,) = as_faces([face])
    (fit,) = fitter.explain([face])
    if fit is None:
        raise ValueError(f"{name_of(face)} has no search to draw: its image is unreadable, or no face was found.")
    return load_grey(face.image), fit


def _window(points: Floats) -> tuple[tuple[slice, slice], np.ndarray]:
    """Give the rows and columns around the points, and the (x, y) of their first pixel."""
    margin = _MARGIN * np.ptp(points, axis=0).max()
    low = np.maximum(points.min(axis=0) - margin, 0).astype(int)
    high = np.maximum(points.max(axis=0) + margin, 0).astype(int) + 1
    return (slice(low[1], high[1]), slice(low[0], high[0])), low


def _texture_picture(model: TextureStep, textures: np.ndarray) -> Grey:
    return to_picture(model._lit(textures), model.texture_model_["mesh"])


def _sweeps(variances: Floats, n_modes: int, n_std: float) -> list[Floats]:
    """For each of the first modes, give the parameters at −`n_std` σ, at the mean and at +`n_std` σ."""
    check_count("n_modes", n_modes, 1, _MOST_MODES)
    return [np.outer([-n_std, 0, n_std], deviation) for deviation in np.diag(np.sqrt(variances))[:n_modes]]


def _mode_tiles(rows: Sequence[Sequence[Grey] | Grey], ratios: Floats, n_std: float, ax: Axes | None) -> Axes:
    labels = [f"mode {row + 1}\n{ratios[row]:.0%}" for row in range(len(rows))]
    return _tiles(rows, [f"−{n_std:g}σ", "mean", f"+{n_std:g}σ"], labels, ax)


def _tiles(
    rows: Sequence[Sequence[Grey] | Grey], titles: Sequence[str], labels: Sequence[str], ax: Axes | None
) -> Axes:
    """Draw grey pictures of one size in a grid. The first one's pixels keep their coordinates."""
    ax = axes_or_new(ax)
    height, width = rows[0][0].shape
    for row, (pictures, label) in enumerate(zip(rows, labels, strict=True)):
        top = row * _GAP * height - 0.5
        ax.text(-0.05 * width, top + height / 2, label, ha="right", va="center")
        for column, (picture, title) in enumerate(zip(pictures, titles, strict=True)):
            left = column * _GAP * width - 0.5
            ax.imshow(picture, cmap="gray", vmin=0, vmax=255, extent=(left, left + width, top + height, top))
            if row == 0:
                ax.text(left + width / 2, top - 0.02 * height, title, ha="center", va="bottom")
    ax.set(xlim=(-0.5, left + width), ylim=(top + height, -0.5))
    return as_picture(ax)
