"""Pictures of faces, models and errors. Each function takes `ax=` and returns it."""

from ._shapes import error_curves, landmarks, shape_modes, shapes

__all__ = ["error_curves", "landmarks", "shape_modes", "shapes"]
