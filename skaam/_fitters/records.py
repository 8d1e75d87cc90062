"""The base of steps whose output is a list of records, not a table."""

from typing import Any, Self

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.utils import Tags

from .._estimator import Estimator


class RecordStep(TransformerMixin, Estimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """A transformer that `Pipeline.set_output` and `Pipeline.get_feature_names_out` pass over."""

    def set_output(self, *, transform: str | None = None) -> Self:
        """Change nothing: the output is always a list of `FittedFace`."""
        return self

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Name the one thing that each face becomes."""
        return np.array(["fitted_face"], dtype=object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.no_validation = True
        return tags
