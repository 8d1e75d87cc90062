"""Shape-free textures: grey levels inside the mean shape, with the lighting removed as g = (g_im − β) / α."""

from typing import TypedDict

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import distance_transform_edt

from ..jit import Floats, Grey, Singles, Singles1, kernel
from .warp import Mesh, lay_mesh, warp_image

_LEAST_COSINE = 0.3  # without it, a texture unlike the mean gets α ≤ 0 and the mean diverges
_FLAT = 1e-3  # grey levels; less contrast than this is rounding
_MAX_ROUNDS = 50
_TOLERANCE = 1e-6
_BLEED = 1.5  # pixels; interpolation at a drawn shape's edge must not meet the background


class TextureModel(TypedDict):
    """Where a texture's pixels lie, and how it is lit."""

    mesh: Mesh
    mean: Singles  # ḡ, of zero mean and unit norm
    gain: float  # the typical α
    offset: float  # the typical β


def sample_texture(image: Grey, points: Floats, mesh: Mesh) -> Singles:
    """Read g_im: the grey levels under the mesh's pixels, row by row."""
    return warp_image(image, points, mesh)[mesh["owners"] >= 0]


@kernel
def find_lighting(texture: Singles1, mean: Singles1) -> tuple[float, float]:
    """Give α = max(g_im · ḡ, 0.3 ‖g_im − β‖) and β, the mean of g_im. A flat texture has an infinite α."""
    offset = along = squares = 0.0
    for i in range(len(texture)):
        offset += texture[i]
    offset /= len(texture)
    for i in range(len(texture)):
        along += (texture[i] - offset) * mean[i]
        squares += (texture[i] - offset) ** 2
    return max(along, _LEAST_COSINE * np.sqrt(squares)) if squares > _FLAT**2 * len(texture) else np.inf, offset


def remove_lighting(texture: Singles, mean: Singles) -> Singles:
    """g = (g_im − β) / α."""
    gain, offset = find_lighting(texture, mean)
    return (texture - offset) / gain


def fit_texture_model(textures: Singles, mesh: Mesh) -> TextureModel:
    """Find the ḡ that is the mean of `(n, pixels)` textures once they are normalised to it."""
    mean = np.zeros(textures.shape[1], np.float32)  # so the first round weighs each texture by its contrast alone
    for _ in range(_MAX_ROUNDS):
        gains, offsets = np.array([find_lighting(texture, mean) for texture in textures]).T
        total = np.einsum("n,np->p", 1 / gains, textures)
        total -= total.mean()
        previous, mean = mean, (total / (np.linalg.norm(total) or 1.0)).astype(np.float32)
        if np.linalg.norm(mean - previous) < _TOLERANCE:
            break
    gain = float(np.median(np.nan_to_num(gains, posinf=0.0)))
    return TextureModel(mesh=mesh, mean=mean, gain=gain, offset=float(np.median(offsets)))


def to_picture(levels: NDArray[np.floating], mesh: Mesh) -> Grey:
    """Lay `(…, pixels)` grey levels out in the mesh's frame, on black."""
    picture = np.zeros((*levels.shape[:-1], *mesh["owners"].shape), np.uint8)
    picture[..., mesh["owners"] >= 0] = np.clip(np.rint(levels), 0, 255)
    return picture


def draw_texture(levels: NDArray[np.floating], mesh: Mesh, points: Floats, height: int, width: int) -> Grey:
    """Draw a texture's grey levels on the shape `points`, in a black picture."""
    picture = np.zeros((height, width), np.uint8)
    corner = np.clip(np.floor(points.min(axis=0) - _BLEED), 0, (width, height)).astype(int)
    right, bottom = np.clip(np.ceil(points.max(axis=0) + _BLEED) + 1, 0, (width, height)).astype(int)
    window = picture[corner[1] : bottom, corner[0] : right]
    target = lay_mesh(points - corner, mesh["triangles"], *window.shape)
    if (target["owners"] >= 0).any():
        drawn = warp_image(_extended(to_picture(levels, mesh), mesh, np.inf), mesh["vertices"], target)
        window[:] = np.rint(_extended(drawn, target, _BLEED))
    return picture


def _extended(frame: np.ndarray, mesh: Mesh, reach: float) -> np.ndarray:
    """Give each pixel within `reach` of the mesh the value of the nearest pixel inside it."""
    distances, nearest = distance_transform_edt(mesh["owners"] < 0, return_indices=True)
    return np.where(distances <= reach, frame[tuple(nearest)], frame)
