"""Check and number what a classifier is to learn."""

from typing import Any

import numpy as np
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from .._core.jit import Ints


def classes_of(labels: np.ndarray) -> tuple[np.ndarray, Ints]:
    """Give the classes, and each row's number among them."""
    labels = column_or_1d(labels, warn=True)
    check_classification_targets(labels)
    classes, targets = np.unique(labels, return_inverse=True)
    if len(classes) < 2:
        raise ValueError(f"A classifier needs at least 2 classes, but got 1 class: {classes[0]}.")
    return classes, targets


def units_of(labels: Any) -> tuple[np.ndarray, Ints]:
    """Give the units' numbers, and the `(n, units)` table of 0 and 1."""
    labels = labels.toarray() if hasattr(labels, "toarray") else labels
    if not np.isin(labels, (0, 1)).all():
        raise ValueError(f"A target of shape {labels.shape} must hold 0 and 1 only, for a unit absent or present.")
    return np.arange(labels.shape[1]), labels.astype(int)
