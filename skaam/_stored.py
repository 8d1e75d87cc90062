"""Store a fitted estimator as a compressed .npz: arrays and one JSON text, with no pickle."""

import json
from collections.abc import Mapping
from pkgutil import resolve_name
from typing import Any

import numpy as np

from ._core.learning.network import from_halves, to_halves
from ._estimator import Estimator
from ._files import PathLike, whole_file

_OUTLINE = "outline"
_STEPS_PER_DEVIATION = 32


def save_arrays(estimator: Any, path: PathLike) -> None:
    """Write a skaam estimator, or any dict or list of them and of arrays, numbers, strings and `None`."""
    arrays: dict[str, Any] = {}
    outline = json.dumps(_outline(estimator, arrays))
    arrays[_OUTLINE] = np.frombuffer(outline.encode(), np.uint8)
    with whole_file(path, "wb") as file:
        np.savez_compressed(file, **arrays)


def coarsened(estimator: Any) -> Any:
    """Give a copy whose networks have weights of about 7 bits, which halves their file and hardly changes a result."""
    arrays: dict[str, Any] = {}
    outline = _outline(estimator, arrays)
    return _rebuilt(
        outline, {name: _coarse(array) if array.dtype == np.uint16 else array for name, array in arrays.items()}
    )


def _coarse(halves: np.ndarray) -> np.ndarray:
    """Round bfloat16 weights to multiples of a power of two. Few values are left, so they compress well."""
    weights = from_halves(halves)
    step = 2.0 ** np.round(np.log2(weights.std() / _STEPS_PER_DEVIATION + 1e-30))
    return to_halves(np.round(weights / step) * step + 0.0)


def load_arrays(path: PathLike) -> Any:
    """Read what `save_arrays` wrote."""
    with np.load(path, allow_pickle=False) as arrays:
        return _rebuilt(json.loads(arrays[_OUTLINE].tobytes()), arrays)


def _outline(value: Any, arrays: dict[str, Any]) -> Any:
    """Turn `value` into JSON's types, in which each object says what it stands for, and move its arrays to `arrays`."""
    if isinstance(value, (np.ndarray, np.generic)) and not value.dtype.hasobject:
        name = str(len(arrays))
        arrays[name] = value
        return {"array" if isinstance(value, np.ndarray) else "scalar": name}
    if value is None or isinstance(value, (bool, int, float, str)):
        return value
    if isinstance(value, Estimator):
        name = f"{type(value).__module__}.{type(value).__name__}".removeprefix("skaam.")
        return {"estimator": [name, _outline(value.__getstate__(), arrays)]}
    if isinstance(value, dict):
        return {"dict": [_outline(item, arrays) for item in value.items()]}
    if type(value) in (list, tuple):
        return {type(value).__name__: [_outline(item, arrays) for item in value]}
    raise TypeError(f"A model's state must be arrays, numbers, strings, dicts and lists, but it holds {value!r}.")


def _rebuilt(outline: Any, arrays: Mapping[str, np.ndarray]) -> Any:
    if not isinstance(outline, dict):
        return outline
    ((kind, content),) = outline.items()
    if kind in ("array", "scalar"):
        return arrays[content] if kind == "array" else arrays[content][()]
    if kind == "estimator":
        name, state = content
        estimator = object.__new__(resolve_name(f"skaam.{name}"))
        estimator.__setstate__(_rebuilt(state, arrays))
        return estimator
    return {"dict": dict, "list": list, "tuple": tuple}[kind](_rebuilt(item, arrays) for item in content)
