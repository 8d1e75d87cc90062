"""What a fitter remembers for the next fold or the next cell of a grid: its searches, and its training."""

import pickle
from collections.abc import Callable, Hashable, Sequence
from numbers import Integral
from typing import Any

from .._cache import MODELS, SEARCHES, digest, image_key, remembered
from .._faces import Face, FittedFace, found_in
from .._locate.locator import NOT_FOUND

_SEARCH_FIELDS = ("landmarks", "confidence", "failure", "uncertainty")


def remembered_searches(
    fitter: Any, faces: Sequence[Face], search: Callable[[Sequence[int]], list[FittedFace]]
) -> list[FittedFace]:
    """Give what the fitter finds in each face, and call `search` with the places of only those that are new to it."""

    def settings() -> list[Hashable | None]:
        model = digest(_code_of(fitter), vars(fitter))
        return [model and (model, face.box) for face in faces]

    def search_for_fields(rows: Sequence[int]) -> list[dict[str, Any]]:
        return [{name: getattr(found, name) for name in _SEARCH_FIELDS} for found in search(rows)]

    def is_lasting(fields: dict[str, Any]) -> bool:
        """An unreadable image is tried again, and `on_failure="raise"` must name the face each time."""
        return not fields["failure"] or (fitter.on_failure == "nan" and fields["failure"] == NOT_FOUND.reason)

    if _is_self_contained(fitter):
        results = remembered(SEARCHES, [face.image for face in faces], settings, search_for_fields, is_lasting)
    else:
        results = search_for_fields(range(len(faces)))
    return [found_in(face, **fields, scheme=fitter.scheme_) for face, fields in zip(faces, results, strict=True)]


def fit_or_recall(fitter: Any, faces: Sequence[Face]) -> None:
    """Train a fitter, unless one with the same parameters has been trained on the same faces."""
    key = _training_key(fitter, faces)
    if key is not None and (stored := MODELS.get(key)):
        vars(fitter).update(pickle.loads(stored))
        return
    fitter.fit(faces)
    if key is not None and key == _training_key(fitter, faces):  # no file was replaced meanwhile
        MODELS.put(key, pickle.dumps({name: value for name, value in vars(fitter).items() if name.endswith("_")}, 5))


def _training_key(fitter: Any, faces: Sequence[Face]) -> bytes | None:
    if not _is_self_contained(fitter) or not isinstance(fitter.random_state, Integral):
        return None
    images = [image_key(face.image) for face in faces]
    numbers: dict[Hashable, int] = {}
    subjects = [numbers.setdefault(face if face.subject is None else face.subject, len(numbers)) for face in faces]
    annotations = [(face.landmarks, face.box, face.scale) for face in faces]
    parameters = fitter.get_params(deep=False)
    return None if None in images else digest(_code_of(fitter), parameters, images, subjects, annotations)


def _is_self_contained(fitter: Any) -> bool:
    """A user's own fitter or detector may depend on anything, so its results are never remembered."""
    return type(fitter).__module__ == "skaam" and not callable(fitter.detector)


def _code_of(fitter: Any) -> tuple[str, list[str]]:
    """Name the class, and the settings records that a script may have replaced on it."""
    return type(fitter).__name__, [repr(getattr(fitter, name)) for name in dir(fitter) if name.endswith("settings")]
