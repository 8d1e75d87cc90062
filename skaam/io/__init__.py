"""Read and write landmark files. The suffix picks the format."""

from ._read import read_landmarks
from ._write import write_landmarks

__all__ = ["read_landmarks", "write_landmarks"]
