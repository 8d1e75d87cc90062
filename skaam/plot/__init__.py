"""Pictures of faces, models and errors. Each function takes `ax=` and returns it."""

from ._appearance import appearance_modes, mean_face, mesh, reconstruction, search, texture_modes
from ._shapes import error_curves, landmarks, shape_modes, shapes

__all__ = [
    "appearance_modes",
    "error_curves",
    "landmarks",
    "mean_face",
    "mesh",
    "reconstruction",
    "search",
    "shape_modes",
    "shapes",
    "texture_modes",
]
