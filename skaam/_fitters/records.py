"""The base of steps whose output is a list of records, not a table."""

from dataclasses import asdict
from typing import Any, Self

import numpy as np
from sklearn import get_config
from sklearn.base import TransformerMixin
from sklearn.utils import Tags

from .._core.geometry.schemes import Scheme
from .._estimator import Estimator
from .._faces import FittedFace

_SCHEMES = ("scheme", "scheme_")


class RecordStep(TransformerMixin, Estimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """A transformer that `Pipeline.set_output` and `Pipeline.get_feature_names_out` pass over."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**{**options, "auto_wrap_output_keys": None})  # records never become a table

    def set_output(self, *, transform: str | None = None) -> Self:
        """Say whether the later steps give tables. This step gives `FittedFace` records in either case.

        Parameters
        ----------
        transform : {"default", "pandas", "polars"}, optional
            With "pandas", a `Series` of faces gives a `Series` of records with the same index, and not a list.

        Returns
        -------
        self
            This step.
        """
        if transform is not None:
            self._sklearn_output_config = {"transform": transform}  # the name under which `clone` keeps it
        return self

    def _like_input(self, X: Any, found: list[FittedFace]) -> Any:
        """Keep the index of a pandas `Series`, by which the later steps' tables are joined to others."""
        output = getattr(self, "_sklearn_output_config", {}).get("transform") or get_config()["transform_output"]
        if output != "pandas" or not hasattr(X, "iloc"):
            return found
        import pandas as pd

        return pd.Series(found, index=X.index, name=X.name, dtype=object)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Name the one thing that each face becomes.

        Parameters
        ----------
        input_features : None
            Ignored.

        Returns
        -------
        array of shape (1,)
            The name "fitted_face".
        """
        return np.array(["fitted_face"], dtype=object)

    def __getstate__(self) -> dict[str, Any]:
        # Saved as plain data, so that skops has only the estimator's own class to trust.
        state = super().__getstate__()
        return state | {name: asdict(state[name]) for name in _SCHEMES if isinstance(state.get(name), Scheme)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        for name in _SCHEMES:
            if isinstance(fields := getattr(self, name, None), dict):
                setattr(self, name, Scheme(**fields))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.no_validation = True
        return tags
