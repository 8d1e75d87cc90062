"""The last steps of an expression pipeline. They take any table of numbers."""

from ._classifiers.network import NetworkClassifier
from ._classifiers.scaler import BlockScaler
from ._classifiers.svc import CalibratedSVC

__all__ = ["BlockScaler", "CalibratedSVC", "NetworkClassifier"]

for _name in __all__:
    globals()[_name].__module__ = __name__  # so that saved models never name a private file
