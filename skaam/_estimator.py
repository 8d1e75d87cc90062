"""What every skaam estimator shares: versioned state and parameter checks."""

import inspect
import math
from numbers import Integral, Real
from typing import Any

from sklearn.base import BaseEstimator

FORMAT_VERSION = 2


class Estimator(BaseEstimator):
    """An estimator whose saved state says which format it has."""

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "skaam_format": FORMAT_VERSION}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        version = state.pop("skaam_format")
        if version > FORMAT_VERSION:
            raise ValueError(
                f"This {type(self).__name__} was saved in format {version} by a newer skaam, "
                f"and this skaam reads formats up to {FORMAT_VERSION}. Upgrade skaam to load it."
            )
        if version < FORMAT_VERSION:
            self._migrate(state, version)
        for name, parameter in inspect.signature(type(self).__init__).parameters.items():
            if parameter.default is not parameter.empty:  # a parameter that is newer than the saved model
                state.setdefault(name, parameter.default)
        super().__setstate__(state)

    def _migrate(self, state: dict[str, Any], version: int) -> None:
        """Bring `state`, which was saved in an older format and may be unfitted, up to date in place.

        An override calls `super()._migrate` too. Parameters that are still missing afterwards get their defaults.
        """


def check_fraction(name: str, value: Any) -> None:
    """Require a number in (0, 1]."""
    check_positive(name, value, 1)


def check_positive(name: str, value: Any, most: float = math.inf) -> None:
    """Require a finite number above 0, and at most `most`."""
    if (
        isinstance(value, bool)
        or not isinstance(value, Real)
        or not (0 < float(value) <= most and math.isfinite(value))
    ):
        limit = f" and at most {most:g}" if math.isfinite(most) else ""
        raise ValueError(f"{name} must be a number above 0{limit}, but is {value!r}.")


def check_count(name: str, value: Any, least: int, most: int) -> None:
    """Require a whole number from `least` to `most`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) <= most:
        raise ValueError(f"{name} must be a whole number from {least} to {most}, but is {value!r}.")


def check_choice(name: str, value: Any, *choices: str | bool | None) -> None:
    """Require one of `choices`."""
    if not any(value is choice or (isinstance(value, str) and value == choice) for choice in choices):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, but is {value!r}.")
