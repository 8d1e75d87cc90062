"""Checked access to JSON documents."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from ._records import Points
from ._text import decoded, shown

MAX_BYTES = 100_000_000  # JSON is parsed whole, into about ten times its size
MAX_CONTAINERS = 3_000_000

_KINDS: dict[type, str] = {dict: "an object", list: "a list", str: "a text"}


def load(path: Path) -> Any:
    text, _ = decoded(path)
    if text.count("[") + text.count("{") > MAX_CONTAINERS:  # each costs 30 times its two characters in memory
        raise ValueError(f"it has more than {MAX_CONTAINERS:,} lists and objects, which is skaam's limit. Split it")
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise ValueError(f"line {error.lineno}: it is not valid JSON ({error.msg})") from error
    except RecursionError as error:
        raise ValueError("its JSON is nested too deeply") from error


def field(parent: Any, key: str, kind: type, place: str, default: Any = None) -> Any:
    """Return `parent[key]`, which must be of `kind`. With a `default`, it may be absent or null."""
    if not isinstance(parent, dict):
        raise ValueError(f"{place}: expected an object, but got {shown(parent)}")
    value = default if parent.get(key) is None else parent[key]
    if not isinstance(value, kind):
        raise ValueError(f"{place}: expected {_KINDS[kind]} as {key!r}, but got {shown(value)}")
    return value


def numbers(values: Any, place: str) -> Points:
    """Turn a list into an array, with NaN for null."""
    try:
        return np.array(values, dtype=np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"{place}: expected numbers, but got {shown(values)}") from error
