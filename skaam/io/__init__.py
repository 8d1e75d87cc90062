"""Read and write landmark files. The suffix picks the format."""

from ._read import read_boxes, read_landmarks
from ._write import write_landmarks

__all__ = ["read_boxes", "read_landmarks", "write_landmarks"]
