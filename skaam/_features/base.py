"""The base of steps that give a table of numbers."""

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from .._estimator import Estimator


class FeatureStep(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):
    """A transformer with numbered output columns. A subclass gives their count as `_n_features_out`."""

    def get_feature_names_out(self, input_features: object = None) -> np.ndarray:
        """Name the output columns after the class.

        Parameters
        ----------
        input_features : array of str, optional
            The input's names. They are only checked.

        Returns
        -------
        array of str
            The class's name in lower case, with each column's number.
        """
        return super().get_feature_names_out(input_features if hasattr(self, "n_features_in_") else None)
