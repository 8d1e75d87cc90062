"""Pictures of faces, models and errors. Each function takes `ax=` and returns it."""

from ._appearance import appearance_modes, mean_face, mesh, reconstruction, search, texture_modes
from ._daam import landmark_weights, response_maps, track
from ._morphometrics import deformation_grid, wireframe
from ._reliance import reliance
from ._shapes import error_curves, landmarks, shape_modes, shapes
from ._time_line import time_line

__all__ = [
    "appearance_modes",
    "deformation_grid",
    "error_curves",
    "landmark_weights",
    "landmarks",
    "mean_face",
    "mesh",
    "reconstruction",
    "reliance",
    "response_maps",
    "search",
    "shape_modes",
    "shapes",
    "texture_modes",
    "time_line",
    "track",
    "wireframe",
]
