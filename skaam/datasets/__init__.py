"""Data sets as lists of `Face`."""

from ._ckplus import load_ckplus
from ._fer import load_fer2013
from ._folder import load_folder
from ._imm import load_imm
from ._layouts import detect_layout, load_dataset
from ._listing import list_images
from ._muct import load_muct
from ._synthetic import make_faces

__all__ = [
    "detect_layout",
    "list_images",
    "load_ckplus",
    "load_dataset",
    "load_fer2013",
    "load_folder",
    "load_imm",
    "load_muct",
    "make_faces",
]
