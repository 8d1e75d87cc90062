"""The default classifier: linear support vector machines with calibrated probabilities."""

from collections.abc import Hashable, Sequence
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, softmax
from sklearn.base import ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from .._core.jit import Floats, Ints
from .._estimator import Estimator, check_choice, check_positive
from .calibration import inner_folds
from .machines import Machines, class_scores
from .scaler import FLOATS
from .targets import classes_of, units_of


class CalibratedSVC(ClassifierMixin, Estimator):
    """A linear `SVC` with calibrated probabilities, of which the highest is always the predicted class.

    One machine separates each pair of classes, and a class scores the margin of its worst pair. The probabilities
    are the softmax of the scores over one temperature, which is learned by cross-validation. A temperature cannot
    change the order of the classes, so calibration costs no accuracy, however small a class is.

    With a target of shape `(n, units)`, such as action units, each unit gets its own machine and temperature.

    Parameters
    ----------
    C : float, default=3.0
        The penalty for a face inside the margin. The default suits features with a total variance near 1.
    class_weight : "balanced", dict or None, default="balanced"
        As for `SVC`. Every key of a dict must be a class; for units, the keys are 0 and 1.
    weigh_features : bool, default=True
        First weigh each feature by how far the class means lie apart in it, for its spread. Most of a face's
        features tell only who it is. `False` gives a plain linear `SVC`.
    calibrate : bool, default=True
        `False` trains about four times faster, predicts the same classes and has no `predict_proba`.

    Attributes
    ----------
    classes_ : array of shape (n_classes,)
        The classes, sorted; or the units' numbers, from 0.
    multilabel_ : bool
        Whether the target had a column for each unit.
    coef_ : array of shape (n_pairs, n_features) or (units, n_features)
        The pairs run (0, 1), (0, 2), …, (1, 2), …, and a positive margin favours the first of a pair. For a unit, it
        means that the unit is present.
    intercept_ : array of shape (n_pairs,) or (units,)
        The machines' constant terms.
    temperature_ : float, array of shape (units,) or None
        What the scores are divided by.
    n_features_in_ : int
        The number of features.
    feature_names_in_ : array of shape (n_features,)
        Their names, if the table had any.

    See Also
    --------
    skaam.make_expression_pipeline : The pipeline that ends in this classifier.
    sklearn.svm.SVC : The machines.

    References
    ----------
    .. [1] C. Guo, G. Pleiss, Y. Sun and K. Q. Weinberger, "On calibration of modern neural networks", ICML, 2017.

    Examples
    --------
    >>> from skaam.classification import CalibratedSVC
    >>> model = CalibratedSVC().fit([[0], [1], [2], [7], [8], [9]], ["low"] * 3 + ["high"] * 3)
    >>> model.predict([[1.5]]).tolist(), model.predict_proba([[1.5]]).shape
    (['low'], (1, 2))
    """

    __metadata_request__fit: ClassVar = {"groups": True}

    def __init__(
        self,
        C: float = 3.0,
        *,
        class_weight: str | dict[Any, float] | None = "balanced",
        weigh_features: bool = True,
        calibrate: bool = True,
    ) -> None:
        self.C = C
        self.class_weight = class_weight
        self.weigh_features = weigh_features
        self.calibrate = calibrate

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__({"multilabel_": False, **state} if "classes_" in state else state)

    def fit(self, X: ArrayLike, y: ArrayLike, groups: Sequence[Hashable] | None = None) -> Self:
        """Learn the machines and the temperature.

        Parameters
        ----------
        X : array of shape (n, n_features)
            The features.
        y : array of shape (n,) or (n, units)
            The classes, or 0 and 1 for each unit.
        groups : sequence of length n, optional
            Each row's subject, or `None` where it is not known. The calibration keeps each subject in one inner fold.
            An expression pipeline passes the faces' subjects by itself.

        Returns
        -------
        self
            The fitted classifier.
        """
        check_positive("C", self.C)
        check_choice("weigh_features", self.weigh_features, True, False)
        check_choice("calibrate", self.calibrate, True, False)
        rows, labels = validate_data(self, X, y, dtype=FLOATS, order="C", multi_output=True)
        check_consistent_length(rows, groups)
        multilabel = labels.ndim == 2 and labels.shape[1] > 1
        classes, targets = units_of(labels) if multilabel else classes_of(labels)
        mean = rows.mean(axis=0)
        centred = np.subtract(rows, mean, out=np.empty(rows.shape, np.float32))
        weights = self._weights_by_number([0, 1] if multilabel else classes.tolist())
        machines = Machines(centred, self.C, weights, self.weigh_features)
        learned = [self._learn(machines, column, groups) for column in (targets.T if multilabel else [targets])]
        coefs, intercepts, temperatures = zip(*learned, strict=True)
        sign = -1 if multilabel else 1  # a machine favours its first class, which for a unit is its absence
        self.classes_, self.multilabel_ = classes, multilabel
        self.coef_ = sign * np.concatenate(coefs, dtype=np.float64)
        self.intercept_ = sign * np.concatenate(intercepts) - self.coef_ @ mean
        self.temperature_ = np.array(temperatures) if multilabel and self.calibrate else temperatures[0]
        return self

    def decision_function(self, X: ArrayLike) -> Floats:
        """Give the scores, which are margins.

        Parameters
        ----------
        X : array of shape (n, n_features)
            The features.

        Returns
        -------
        array of shape (n, n_classes), (n,) or (n, units)
            Each class's score; of two classes, the second's; or each unit's, which is above 0 where it is present.
        """
        scores = self._scores(X)
        return scores[:, 1] if len(self.classes_) == 2 and not self.multilabel_ else scores

    @available_if(lambda self: self.calibrate)
    def predict_proba(self, X: ArrayLike) -> Floats:
        """Give the probabilities.

        Parameters
        ----------
        X : array of shape (n, n_features)
            The features.

        Returns
        -------
        array of shape (n, n_classes) or (n, units)
            The probability of each class, in the order of `classes_`, or that each unit is present.
        """
        scores = self._scores(X)
        if self.temperature_ is None:
            raise NotFittedError("This CalibratedSVC was fitted with calibrate=False. Fit it again.")
        scores /= self.temperature_
        return expit(2 * scores) if self.multilabel_ else softmax(scores, axis=1)  # a unit's absence scores −score

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Give the most probable class.

        Parameters
        ----------
        X : array of shape (n, n_features)
            The features.

        Returns
        -------
        array of shape (n,) or (n, units)
            The classes, or 0 and 1 for each unit.
        """
        scores = self._scores(X)
        return (scores > 0).astype(int) if self.multilabel_ else self.classes_[scores.argmax(axis=1)]

    def _learn(self, machines: Machines, targets: Ints, groups: Sequence[Hashable] | None) -> tuple[Any, Any, Any]:
        """Give the weights, the intercepts and the temperature for one column of the target."""
        if targets.min() == targets.max():  # a rare unit, which this fold lacks: Laplace's rule gives its probability
            temperature = 2 / np.log(len(targets) + 1) if self.calibrate else None
            return np.zeros((1, self.n_features_in_)), [1.0 - 2 * targets[0]], temperature
        whole = machines.solve(targets, np.arange(len(targets)))
        return *whole, machines.temperature(targets, inner_folds(targets, groups), whole) if self.calibrate else None

    def _weights_by_number(self, classes: list[Any]) -> str | dict[int, float] | None:
        if not isinstance(self.class_weight, dict):
            check_choice("class_weight", self.class_weight, "balanced", None)
            return self.class_weight
        for label, weight in self.class_weight.items():
            if label not in classes:
                raise ValueError(f"class_weight names {label!r}, which is not one of the classes {classes}.")
            if not isinstance(weight, Real) or not 0 <= float(weight) < np.inf:
                raise ValueError(f"class_weight must give {label!r} a number that is not negative, not {weight!r}.")
        return {classes.index(label): weight for label, weight in self.class_weight.items()}

    def _scores(self, X: ArrayLike) -> Floats:
        check_is_fitted(self, "temperature_")
        rows = validate_data(self, X, reset=False, dtype=np.float64, order="C")
        # Unlike BLAS, einsum rounds a row the same way whatever other rows come with it.
        margins = np.einsum("nd,pd->np", rows, self.coef_) + self.intercept_
        return margins if self.multilabel_ else class_scores(margins, len(self.classes_))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags
