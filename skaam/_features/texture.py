"""Texture features: grey levels with shape and lighting removed."""

from abc import abstractmethod
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_array, check_is_fitted

from .._cache import remembered_grey
from .._core.image.texture import fit_texture_model, remove_lighting, sample_texture, to_picture
from .._core.image.warp import Mesh, mesh_around
from .._core.jit import Floats, Grey, Singles
from .._faces import FittedFace, naming, public
from .._parallel import map_faces, single_threaded_blas
from .base import ImageStep

_FEWEST_PIXELS = 3
_DRAWN_AT_ONCE = 16  # textures, whose temporaries then stay in the cache


class TextureStep(ImageStep):
    """A step that warps each face to the mean shape. A subclass says what becomes of the shapes and textures."""

    def fit(self, X: Iterable[FittedFace], y: Any = None) -> Self:
        """Learn from the faces.

        Parameters
        ----------
        X : list of FittedFace
            The found faces.
        y : None
            Ignored.

        Returns
        -------
        self
            The fitted step.
        """
        with single_threaded_blas():
            self._fit(X)
        return self

    def fit_transform(self, X: Iterable[FittedFace], y: Any = None) -> np.ndarray:
        """Learn from the faces and give their features, reading each image once.

        Parameters
        ----------
        X : list of FittedFace
            The found faces.
        y : None
            Ignored.

        Returns
        -------
        array of shape (n, n_features)
            The features.
        """
        with single_threaded_blas():
            return self._fit(X).astype(np.float64, copy=False)

    @abstractmethod
    def _fit(self, X: Iterable[FittedFace]) -> np.ndarray:
        """Learn from the faces, and give their rows."""

    def _fit_textures(self, X: Iterable[FittedFace]) -> tuple[Floats, Singles]:
        """Learn the mean shape and texture, and give the complete shapes and the normalised textures."""
        faces, shapes = self._fit_shapes(X)
        mesh = mesh_around(self.mean_shape_ * (self.resolution - 1))
        if (mesh["owners"] >= 0).sum() < _FEWEST_PIXELS:
            raise ValueError(f"The mean shape is too thin to hold a texture at resolution={self.resolution}.")
        self.mask_ = mesh["owners"] >= 0
        textures = np.array(self._map(partial(_read_texture, mesh), faces, shapes))
        self.texture_model_ = fit_texture_model(textures, mesh)
        for texture in textures:
            texture[:] = remove_lighting(texture, self.texture_model_["mean"])
        return shapes, textures

    def _rows(self, faces: list[FittedFace], shapes: Floats) -> np.ndarray:
        return np.array(self._map(self._row, faces, shapes), dtype=np.float64)

    def _row(self, job: tuple[int, FittedFace, Floats]) -> np.ndarray:
        return remove_lighting(_read_texture(self.texture_model_["mesh"], job), self.texture_model_["mean"])

    def _map(self, function: Callable[..., np.ndarray], faces: list[FittedFace], shapes: Floats) -> list[np.ndarray]:
        jobs = list(zip(range(len(faces)), faces, shapes, strict=True))
        return map_faces(function, jobs, n_jobs=self.n_jobs, label="Warping")

    def _checked_blocks(self, X: ArrayLike) -> list[Floats]:
        """Check the input of `inverse_transform`, and split its rows into those that are drawn together."""
        check_is_fitted(self)
        rows = check_array(X, dtype=np.float64)
        if rows.shape[1] != self._n_features_out:
            raise ValueError(f"Expected rows of {self._n_features_out} numbers, but got {rows.shape[1]}.")
        return np.array_split(rows, -(-len(rows) // _DRAWN_AT_ONCE))

    def _lit(self, textures: Floats) -> Floats:
        return textures * self.texture_model_["gain"] + self.texture_model_["offset"]


def _read_texture(mesh: Mesh, job: tuple[int, FittedFace, Floats]) -> Singles:
    index, face, points = job
    with naming(face, index):
        return sample_texture(remembered_grey(face.source), points, mesh)


@public
class TextureNormalizer(TextureStep):
    """Warp each face to the mean shape, and remove its lighting: g = (g_im − β) / α.

    It takes `FittedFace` records and gives `(n, pixels)`. β is the mean grey level, and α scales the texture so that
    g · ḡ = 1. A flat image gives zeros. Missing (NaN) points are put where the others make them most probable.

    Parameters
    ----------
    resolution : int, default=64
        The longer side of the mean shape, in pixels, from 8 to 1,024.
    n_jobs : int, optional
        Threads for reading and warping images; -1 uses all cores. Results do not depend on it.

    Attributes
    ----------
    mean_shape_ : array of shape (k, 2)
        The mean shape, centred, with a longer side of 1.
    mean_texture_ : array of shape (pixels,)
        ḡ, of zero mean and unit norm.
    mask_ : boolean array of shape (height, width)
        Where the pixels lie: `picture[mask_]` is in the order of a row.
    shape_model_ : dict
        The `mean`, `modes` and `variances` of the shapes, from which missing points are filled in.
    texture_model_ : dict
        The `mesh` of triangles, the `mean` texture, and the typical `gain` α and `offset` β.

    See Also
    --------
    AppearancePCA : Shape and texture in one set of parameters.
    TextureDescriptor : Gradients and filters around each point.

    References
    ----------
    .. [1] T. F. Cootes, G. J. Edwards and C. J. Taylor, "Active appearance models", ECCV, 1998.

    Examples
    --------
    >>> from skaam import GivenLandmarks, TextureNormalizer
    >>> from skaam.datasets import make_faces
    >>> faces = GivenLandmarks().transform(make_faces(1).data)
    >>> normalizer = TextureNormalizer(resolution=32)
    >>> pictures = normalizer.inverse_transform(normalizer.fit_transform(faces))
    >>> len(pictures), max(pictures[0].shape)
    (7, 32)
    """

    def __init__(self, resolution: int = 64, *, n_jobs: int | None = None) -> None:
        self.resolution = resolution
        self.n_jobs = n_jobs

    def _fit(self, X: Iterable[FittedFace]) -> Singles:
        _, textures = self._fit_textures(X)
        self.mean_texture_ = self.texture_model_["mean"]
        self._n_features_out = len(self.mean_texture_)
        return textures

    def inverse_transform(self, X: ArrayLike) -> Grey:
        """Draw textures in the mean shape, on black and typically lit.

        Parameters
        ----------
        X : array of shape (n, pixels)
            Normalised textures.

        Returns
        -------
        array of shape (n, height, width)
            The pictures, as uint8.
        """
        blocks, mesh = self._checked_blocks(X), self.texture_model_["mesh"]
        return np.concatenate([to_picture(self._lit(block), mesh) for block in blocks])
