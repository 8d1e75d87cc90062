"""How well the fitters of classifiers found the faces."""

from typing import NamedTuple

import numpy as np

from ..._core.jit import Floats
from ..._fitters.base import Fitter
from ...metrics import landmark_error
from ..folds import Trial
from ..models import split_model, thawed
from ..results.base import Evaluation


class Searches(NamedTuple):
    confidences: Floats
    errors: Floats  # of the faces that are annotated with the fitter's points


def searches_of(result: Evaluation) -> dict[str, Searches]:
    """Give an entry for each fitter that searches, under the name of the first model that has it."""
    firsts: dict[int, Trial] = {}
    for trial in result.trials:
        if isinstance(fitter := thawed(split_model(trial.model)[0]), Fitter):
            firsts.setdefault(id(fitter), trial)
    searches = {}
    for trial in firsts.values():
        pairs = [(result.study.faces[row], found) for row, found in trial.found.items()]
        pairs = [(true, found) for true, found in pairs if np.asarray(true.landmarks).shape == found.landmarks.shape]
        errors = landmark_error(*zip(*pairs, strict=True)) if pairs else np.empty(0)
        searches[trial.name] = Searches(np.array([face.confidence for face in trial.found.values()]), errors)
    return searches
