"""Data sets as lists of `Face`."""

from ._synthetic import make_faces

__all__ = ["make_faces"]
