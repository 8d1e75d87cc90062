"""The combined appearance model: one PCA over the stacked parameters (W_s b_s, b_g) of shape and texture."""

from typing import TypedDict

import numpy as np

from ..jit import Floats, Singles
from .subspace import Subspace, fit_subspace, project, reconstruct


class AppearanceModel(TypedDict):
    """x = x̄ + P_s W_s⁻¹ Q_s c and g = ḡ + P_g Q_g c."""

    shape: Subspace
    texture: Subspace
    shape_weight: float  # W_s
    combined: Subspace


def fit_appearance_model(shapes: Floats, textures: Singles, f_v: float) -> tuple[AppearanceModel, Floats]:
    """Learn it from `(n, 2k)` aligned shapes and `(n, pixels)` normalised textures, and give their parameters c.

    Each PCA keeps `f_v`.
    """
    shape, texture = fit_subspace(shapes, f_v), fit_subspace(textures, f_v)
    both_vary = shape["total_variance"] > 0 and texture["total_variance"] > 0
    weight = float(np.sqrt(texture["total_variance"] / shape["total_variance"])) if both_vary else 1.0
    stacked = _stack(shape, texture, weight, shapes, textures)
    combined = fit_subspace(stacked, f_v)
    model = AppearanceModel(shape=shape, texture=texture, shape_weight=weight, combined=combined)
    return model, project(combined, stacked)


def _stack(shape: Subspace, texture: Subspace, weight: float, shapes: Floats, textures: Singles) -> Floats:
    return np.concatenate([weight * project(shape, shapes), project(texture, textures)], axis=-1)


def encode(model: AppearanceModel, shapes: Floats, textures: Singles) -> Floats:
    """Give the parameters c."""
    return project(model["combined"], _stack(model["shape"], model["texture"], model["shape_weight"], shapes, textures))


def decode(model: AppearanceModel, c: Floats) -> tuple[Floats, Floats]:
    """Give the flat shapes and the textures that have the parameters c."""
    weighted, b_g = np.split(reconstruct(model["combined"], c), [len(model["shape"]["modes"])], axis=-1)
    return reconstruct(model["shape"], weighted / model["shape_weight"]), reconstruct(model["texture"], b_g)
