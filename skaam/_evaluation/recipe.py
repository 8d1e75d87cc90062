"""The models that the commands name, and the one choice of defaults that `evaluate` and `train` share."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.utils import Bunch

from .._core.geometry.schemes import known_scheme
from .._faces import Face
from .._fitters.given import GivenLandmarks
from .._fitters.registry import DEFAULT_FITTER, FITTERS, fitter_class
from .._pretrained import READY_FITTERS, load_pretrained
from .._recipes import DEFAULT_FEATURES, make_expression_pipeline
from .data import part_of

PAPER_FEATURES = ("shape_change", "texture_change", "shape_change+texture_change")
C_GRID = (3.0, 1.0, 10.0, 0.3, 100.0)  # the default first, which wins a tie
NETWORK_FROM = 5000
"""The number of training faces from which the network is the default classifier."""

_USUAL_POINTS = 76
_INNER_FOLDS = 3
_ANNOTATED_THROUGHOUT = 0.9  # of the faces
_SHAPES_ASKED = 100  # for their scheme; one that has a face's symmetry is enough


@dataclass(frozen=True)
class Recipe:
    """A model in the commands' words. `None` stands for what suits the data."""

    fitter: str | None = None
    features: str | None = None
    classifier: str | None = None
    points: int | None = None  # of the ready fitter
    cropped: bool = False
    tune: bool = False
    own_points: bool = False  # whoever names a file of points wants a fitter to learn them
    on_bad_annotation: str = "raise"
    by_subject: bool = False  # whether tuning can split by subject

    def suited_to(self, dataset: Bunch) -> "Recipe":
        """Fill in the defaults. Data with no labels gets a fitter alone."""
        dataset = part_of(dataset, "train")
        faces, labelled = dataset.data, dataset.target is not None
        shapes = [face.landmarks for face in faces if face.landmarks is not None]
        if not labelled and not shapes:
            raise ValueError("The data has neither labels nor landmarks, so there is nothing to learn or to measure.")
        face_shape = next((shape for shape in shapes[:_SHAPES_ASKED] if known_scheme(shape)), ())
        is_other_object = len(shapes) > _ANNOTATED_THROUGHOUT * len(faces) and not len(face_shape)
        if _are_bare_shapes(faces):
            fitter = self.fitter or "given"
        else:
            is_ready = self.points or (labelled and not is_other_object and not self.own_points)
            fitter = self.fitter or ("ready" if is_ready else DEFAULT_FITTER)
        points = self.points or (len(face_shape) if len(face_shape) in READY_FITTERS else _USUAL_POINTS)
        if not labelled:
            if self.features or self.classifier or self.tune:
                warnings.warn("The data has no labels, so the options of the classifier have no effect.", stacklevel=2)
            if fitter == "given":
                raise ValueError("The data has no labels, and a fitter needs images to search.")
            return replace(self, fitter=fitter, points=points, features=None, classifier=None, tune=False)
        features = self.features or ("shape" if _are_bare_shapes(faces) else DEFAULT_FEATURES)
        is_large = len(faces) >= NETWORK_FROM and dataset.target.ndim == 1 and features == DEFAULT_FEATURES
        classifier = self.classifier or ("network" if is_large and not self.tune else "svc")
        if self.tune and classifier != "svc":
            raise ValueError("Tuning chooses the SVC's C, so it does not apply to the network.")
        by_subject = dataset.groups is not None
        return replace(
            self, fitter=fitter, features=features, classifier=classifier, points=points, by_subject=by_subject
        )

    @property
    def name(self) -> str:
        classifier = self.classifier if self.classifier != "svc" else "tuned" if self.tune else None
        return ", ".join(filter(None, [self.fitter, self.features, classifier]))

    def make_fitter(self) -> Any:
        settings = {"detector": "cropped"} if self.cropped else {}
        if self.fitter in FITTERS:
            return fitter_class(self.fitter)(**settings, on_bad_annotation=self.on_bad_annotation)
        if self.fitter == "given":
            return GivenLandmarks()
        if self.points not in READY_FITTERS:
            raise ValueError(f"The ready models have {' or '.join(map(str, READY_FITTERS))} points, not {self.points}.")
        return load_pretrained(READY_FITTERS[self.points], **settings)

    def make(self, fitter: Any) -> Any:
        """Make the model that starts with `fitter`."""
        if self.features is None:
            return fitter
        pipeline = make_expression_pipeline(fitter, features=self.features, classifier=self.classifier or "svc")
        if self.tune:
            folds = GroupKFold(_INNER_FOLDS) if self.by_subject else _INNER_FOLDS
            pipeline.set_params(classifier=GridSearchCV(pipeline[-1], {"C": C_GRID}, cv=folds, error_score="raise"))
        return pipeline

    def by_name(self) -> dict[str, Any]:
        return make_models([self])


def make_models(recipes: Iterable[Recipe]) -> dict[str, Any]:
    """Make the models by name. Those with the same kind of fitter get one object, and so share its searches."""
    fitters: dict[str | None, Any] = {}
    models = {}
    for recipe in recipes:
        if recipe.fitter not in fitters:
            fitters[recipe.fitter] = recipe.make_fitter()
        models[recipe.name] = recipe.make(fitters[recipe.fitter])
    return models


def _are_bare_shapes(faces: Sequence[Face]) -> bool:
    return all(face.image is None for face in faces)
