"""The parameters and fitted attributes that all fitters share: their documentation and their checks."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any, TypeVar

from .._core.geometry.schemes import as_scheme
from .._estimator import check_choice
from .._locate.annotations import ACTIONS
from .._locate.placement import check_detector

_Class = TypeVar("_Class", bound=type)

_PARAMETERS = """scheme : Scheme, str or None, default=None
        What is known about the points: outlines, mirror pairs, names and the normaliser of errors. "ibug68", "muct76"
        and "imm58" name the built-in face schemes. `None` recognises those, and infers what it can for other shapes.
    detector : "auto", "face", "viola-jones", "cropped", None or callable, default="auto"
        Where to start in a face that has no box. "face" is the learned face detector, "viola-jones" the classic one,
        and `None` the whole image. "auto" takes "face" if it finds the objects in most training images. If not, it
        takes the whole image where the objects are framed alike, and learns a detector where they move about.
        "cropped" says that each image is one face: the image is its box, and every image gives a result.
        A callable takes a grey `uint8` array and returns boxes `(x0, y0, x1, y1)`.
    on_failure : {"raise", "nan"}, default="raise"
        For an unreadable image or one with no face: raise a `ValueError`, or give that face NaN points.
    on_bad_annotation : {"raise", "drop", "keep"}, default="raise"
        For training shapes that look mirrored, reordered or misplaced: raise a `ValueError` that lists them all,
        leave them out with a warning, or learn from them as they are.
    n_jobs : int, optional
        Threads for training and searching; -1 uses all cores. Results do not depend on it.
    random_state : int, RandomState or None, default=0
        Seeds the training. Searches are not random.
    verbose : bool or None, default=None
        Whether to show progress. `None` shows it on a terminal when the work is long."""

_ATTRIBUTES = """mean_shape_ : array of shape (k, 2)
        The mean shape, centred, with a longer side of 1.
    scheme_ : Scheme
        The scheme that was given or recognised, completed by what the mean shape shows.
    dropped_ : list of int
        The places in `X` of the faces that `on_bad_annotation="drop"` left out.
    resolution_ : float
        The object's size, in pixels, in the finest detail that a search reads.
    placement_ : dict
        Where the object sits in a box, and where boxes come from.
    start_ : dict
        The model that aligns the mean shape to the object before the search.
    confidence_ : dict
        The model that tells good fits from failed ones.
    uncertainty_ : dict or None
        The model of each point's expected error. It is `None` after training on fewer than four faces.
    held_out_error_, held_out_pixels_ : float or None
        The mean error to expect on new images, normalised as in `score` and in pixels. It is estimated from a quick
        training that held out a quarter of the subjects."""


def with_shared_docs(cls: _Class) -> _Class:
    """Fill in `{shared parameters}` and `{shared attributes}` in a fitter's docstring."""
    for mark, text in (("{shared parameters}", _PARAMETERS), ("{shared attributes}", _ATTRIBUTES)):
        if cls.__doc__ and mark in cls.__doc__:
            is_indented = f"    {mark}" in cls.__doc__  # Python 3.13 strips a docstring's indentation
            cls.__doc__ = cls.__doc__.replace(mark, text if is_indented else text.replace("\n    ", "\n"))
    return cls


def check_shared_parameters(params: Mapping[str, Any]) -> None:
    """Refuse a bad value of any shared parameter that `params` holds."""
    as_scheme(params.get("scheme"))
    check_detector(params.get("detector"))
    check_choice("on_failure", params.get("on_failure", "raise"), "raise", "nan")
    check_choice("on_bad_annotation", params.get("on_bad_annotation", "raise"), *ACTIONS)
    n_jobs, verbose = params.get("n_jobs"), params.get("verbose")
    if n_jobs is not None and not (isinstance(n_jobs, Integral) and n_jobs):
        raise ValueError(f"n_jobs must be None or a whole number other than 0, but is {n_jobs!r}.")
    if isinstance(verbose, str):
        raise ValueError(f"verbose must be True, False or None, but is {verbose!r}.")
