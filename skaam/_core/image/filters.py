"""Banks of linear filters, Gabor and Haar-like, applied to an upright patch around each point."""

from functools import cache

import numpy as np

from ..jit import Floats, Singles
from .sampling import Pyramid, sample_frame

_GABOR_SIDE = 41
GABOR_WAVELENGTHS = 4 * np.sqrt(2) ** np.arange(5)  # pixels
GABOR_ANGLES = np.arange(8) * 22.5  # degrees
_HAAR_CELLS, _HAAR_CELL_SIDE = 4, 6
_NOISE_FLOOR = 1.0  # grey levels, so that a flat patch gives zeros and not amplified noise


@cache
def gabor_bank() -> np.ndarray:
    """Give 5 wavelengths × 8 orientations of complex Gabor kernels, `(40, side, side)`, blind to brightness."""
    from skimage.filters import gabor_kernel

    kernels = []
    for wavelength in GABOR_WAVELENGTHS:
        for theta in np.radians(GABOR_ANGLES):
            kernel = np.pad(gabor_kernel(1 / wavelength, theta, bandwidth=1.5), _GABOR_SIDE // 2)
            top, left = (np.array(kernel.shape) - _GABOR_SIDE) // 2
            kernel = kernel[top : top + _GABOR_SIDE, left : left + _GABOR_SIDE]
            kernels.append(kernel - np.abs(kernel) * kernel.sum() / np.abs(kernel).sum())
    return np.array(kernels, dtype=np.complex64)


@cache
def haar_bank() -> Singles:
    """Give every Haar-like feature of two, three or four rectangles on a grid of cells, `(n, side, side)`."""
    from skimage.feature import haar_like_feature
    from skimage.transform import integral_image

    # The features are linear, so their answers to one lit cell at a time are their weights.
    impulses = np.eye(_HAAR_CELLS**2).reshape(-1, _HAAR_CELLS, _HAAR_CELLS)
    answers = [haar_like_feature(integral_image(cell), 0, 0, _HAAR_CELLS, _HAAR_CELLS) for cell in impulses]
    weights = np.kron(np.transpose(answers).reshape(-1, _HAAR_CELLS, _HAAR_CELLS), np.ones((_HAAR_CELL_SIDE,) * 2))
    light, dark = np.maximum(weights, 0), np.maximum(-weights, 0)
    means = light / light.sum(axis=(1, 2), keepdims=True) - dark / dark.sum(axis=(1, 2), keepdims=True)
    return means.astype(np.float32)


def filter_patches(pyramid: Pyramid, points: Floats, step: complex, bank: np.ndarray) -> Singles:
    """Give `(k, filters)` responses, with contrast removed, of patches whose pixels lie `step` apart.

    A complex filter gives its magnitude.
    """
    side = bank.shape[1]
    corner = step * complex(side - 1, side - 1) / 2
    patches = np.array([sample_frame(pyramid, step, complex(x, y) - corner, side, side).ravel() for x, y in points])
    responses = patches @ bank.reshape(len(bank), -1).T
    responses = np.abs(responses) if np.iscomplexobj(responses) else responses
    return responses / np.sqrt(np.mean(responses**2, axis=1, keepdims=True) + _NOISE_FLOOR**2)
