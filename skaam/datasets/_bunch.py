"""What every loader returns."""

from collections.abc import Sequence

import numpy as np
from sklearn.utils import Bunch

from .._faces import Face
from ..io._records import natural_order


def as_bunch(
    faces: list[Face],
    labels: Sequence[str] | None = None,
    names: Sequence[str] | None = None,
    split: Sequence[str] | None = None,
) -> Bunch:
    """Number the labels in the order of `names`, or by name, and take the groups from the faces' subjects."""
    target = None
    if labels is not None:
        names = list(names or sorted(set(labels), key=natural_order))
        numbers = {name: number for number, name in enumerate(names)}
        target = np.array([numbers[label] for label in labels], dtype=np.intp)
    subjects = [face.subject for face in faces]
    return Bunch(
        data=faces,
        labels=None if labels is None else np.array(labels),
        target=target,
        target_names=names,
        groups=None if None in subjects else np.array(subjects),
        split=None if split is None else np.array(split),
    )
