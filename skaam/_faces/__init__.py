"""The two records that flow through a pipeline, and the checks on lists of them."""

from .._cache import PATH_TYPES
from .lists import as_faces, as_fitted_faces, as_list, detached
from .records import (
    MAX_COORDINATE,
    MAX_POINTS,
    Box,
    Face,
    FaceLike,
    FittedFace,
    as_box,
    found_in,
    has_no_points,
    is_relative_path,
    name_of,
    naming,
    public,
    unannotated,
)
from .shapes import check_shapes, shapes_of, stack_alike, stack_shapes

__all__ = [
    "MAX_COORDINATE",
    "MAX_POINTS",
    "PATH_TYPES",
    "Box",
    "Face",
    "FaceLike",
    "FittedFace",
    "as_box",
    "as_faces",
    "as_fitted_faces",
    "as_list",
    "check_shapes",
    "detached",
    "found_in",
    "has_no_points",
    "is_relative_path",
    "name_of",
    "naming",
    "public",
    "shapes_of",
    "stack_alike",
    "stack_shapes",
    "unannotated",
]
