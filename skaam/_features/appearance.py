"""Appearance features: shape and texture in one set of parameters."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from .._core.geometry.pdm import to_model_frame
from .._core.image.texture import draw_texture
from .._core.jit import Floats
from .._core.learning.appearance import decode, encode, fit_appearance_model
from .._estimator import check_fraction
from .._faces import FittedFace, public
from .texture import TextureStep

_PICTURE = 1.75  # the side of a drawn face's picture, in object sizes: room for a head turned by 3σ


@public
class AppearancePCA(TextureStep):
    """The combined appearance model: give each face's parameters c, which set both its shape and its texture.

    It takes `FittedFace` records, runs one PCA on their aligned shapes and one on their normalised textures, and a
    third on the stacked parameters (W_s b_s, b_g).

    Parameters
    ----------
    f_v : float, default=0.98
        The fraction of the variance that each of the three PCAs keeps. 1.0 keeps all that vary.
    resolution : int, default=64
        The longer side of the mean shape, in pixels, from 8 to 1,024.
    n_jobs : int, optional
        Threads for reading and warping images; -1 uses all cores. Results do not depend on it.

    Attributes
    ----------
    n_components_ : int
        The length of c.
    n_shape_components_, n_texture_components_ : int
        The lengths of b_s and b_g.
    explained_variance_, explained_variance_ratio_ : arrays of shape (modes,)
        The variance of each parameter in c, and its share of the whole.
    shape_weight_ : float
        W_s, the square root of the total texture variance over the total shape variance.
    mean_shape_ : array of shape (k, 2)
        The mean shape, centred, with a longer side of 1.
    mask_ : boolean array of shape (height, width)
        Where a texture's pixels lie.
    appearance_model_ : dict
        The three PCAs, `shape`, `texture` and `combined`, each with its `mean`, `modes` and `variances`.
    shape_model_, texture_model_ : dict
        As for `TextureNormalizer`.

    See Also
    --------
    ShapePCA : The parameters b of the shape alone.
    AAMFitter : Find points with such a model.

    References
    ----------
    .. [1] T. F. Cootes, G. J. Edwards and C. J. Taylor, "Active appearance models", IEEE Transactions on Pattern
       Analysis and Machine Intelligence 23(6), 2001.

    Examples
    --------
    >>> from skaam import AppearancePCA, GivenLandmarks
    >>> from skaam.datasets import make_faces
    >>> faces = GivenLandmarks().transform(make_faces(2).data)
    >>> model = AppearancePCA().fit(faces)
    >>> drawn = model.inverse_transform(model.transform(faces))[0]
    >>> drawn.image.shape, drawn.landmarks.shape
    ((112, 112), (68, 2))
    """

    def __init__(self, f_v: float = 0.98, *, resolution: int = 64, n_jobs: int | None = None) -> None:
        self.f_v = f_v
        self.resolution = resolution
        self.n_jobs = n_jobs

    def _fit(self, X: Iterable[FittedFace]) -> Floats:
        """Learn the model, and give the parameters of the faces."""
        check_fraction("f_v", self.f_v)
        shapes, textures = self._fit_textures(X)
        if len(shapes) < 2:
            raise ValueError("AppearancePCA needs at least 2 faces to learn from, but got 1.")
        model, c = fit_appearance_model(self._aligned(shapes), textures, self.f_v)
        self.appearance_model_ = model
        self.shape_weight_, self.explained_variance_ = model["shape_weight"], model["combined"]["variances"]
        self.explained_variance_ratio_ = self.explained_variance_ / (model["combined"]["total_variance"] or 1.0)
        self.n_shape_components_ = len(model["shape"]["modes"])
        self.n_texture_components_ = len(model["texture"]["modes"])
        self.n_components_ = self._n_features_out = len(self.explained_variance_)
        return c

    def inverse_transform(self, X: ArrayLike) -> list[FittedFace]:
        """Draw the faces that have the given parameters.

        Parameters
        ----------
        X : array of shape (n, n_components)
            The parameters c.

        Returns
        -------
        list of FittedFace
            Each face's points, and a square uint8 picture of it, typically lit.
        """
        blocks = self._checked_blocks(X)
        mesh = self.texture_model_["mesh"]
        size = np.ptp(mesh["vertices"], axis=0).max()
        side = round(_PICTURE * (size + 1))
        middle = (self.mean_shape_.min(axis=0) + self.mean_shape_.max(axis=0)) / 2
        faces = []
        for c in blocks:
            for shape, texture in zip(*decode(self.appearance_model_, c), strict=True):
                points = (shape.reshape(-1, 2) - middle) * size + (side - 1) / 2
                faces.append(FittedFace(draw_texture(self._lit(texture), mesh, points, side, side), points, 1.0))
        return faces

    def _row(self, job: tuple[int, FittedFace, Floats]) -> Floats:
        return encode(self.appearance_model_, self._aligned(job[2][None])[0], super()._row(job))

    def _aligned(self, shapes: Floats) -> Floats:
        return to_model_frame(shapes, self.mean_shape_).reshape(len(shapes), -1)
