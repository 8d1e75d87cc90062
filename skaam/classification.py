"""The last steps of an expression pipeline. They take any table of numbers."""

from itertools import combinations
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax
from sklearn.base import ClassifierMixin, OneToOneFeatureMixin, TransformerMixin
from sklearn.svm import SVC
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from ._core.jit import Floats, Ints
from ._estimator import Estimator

__all__ = ["BlockScaler", "CalibratedSVC"]

_N_FOLDS = 5
_MOST_GRAM_ROWS = 12_000  # their products take 1.2 GB
_LOG_TEMPERATURES = (-7.0, 7.0)


def _check_positive(name: str, value: Any) -> None:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < np.inf:
        raise ValueError(f"{name} must be a number above 0, but is {value!r}.")


class BlockScaler(OneToOneFeatureMixin, TransformerMixin, Estimator):
    """Centre a block of features, and scale it as a whole, so that blocks of any unit and length can be joined.

    Parameters
    ----------
    weight : float, default=1.0
        The square root of the total variance that the block is given.

    Attributes
    ----------
    mean_ : array of shape (n_features,)
    scale_ : float
        The factor.

    Examples
    --------
    >>> from skaam.classification import BlockScaler
    >>> BlockScaler().fit_transform([[0, 0], [6, 8]]).round(3).tolist()
    [[-0.6, -0.8], [0.6, 0.8]]
    """

    def __init__(self, weight: float = 1.0) -> None:
        self.weight = weight

    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        """Learn the mean and the total variance. `y` is ignored."""
        _check_positive("weight", self.weight)
        rows = validate_data(self, X, dtype=np.float64)
        self.mean_ = rows.mean(axis=0)
        spread = float(np.sqrt(rows.var(axis=0).sum()))
        is_constant = spread <= 1e-12 * np.linalg.norm(self.mean_)
        self.scale_ = float(self.weight) / (1.0 if is_constant else spread)
        return self

    def transform(self, X: ArrayLike) -> Floats:
        """Centre and scale."""
        check_is_fitted(self)
        return (validate_data(self, X, reset=False) - self.mean_) * self.scale_


class CalibratedSVC(ClassifierMixin, Estimator):
    """A linear `SVC` with calibrated probabilities, of which the highest is always the predicted class.

    One machine separates each pair of classes, and a class scores the margin of its worst pair. The probabilities
    are the softmax of the scores over one temperature, which is learned by cross-validation. A temperature cannot
    change the order of the classes, so calibration costs no accuracy, however small a class is.

    Parameters
    ----------
    C : float, default=10.0
        The penalty for a face inside the margin. The default suits features with a total variance near 1.
    class_weight : "balanced", dict or None, default="balanced"
        As for `SVC`.

    Attributes
    ----------
    classes_ : array of shape (n_classes,)
    coef_ : array of shape (n_pairs, n_features)
    intercept_ : array of shape (n_pairs,)
        The pairs run (0, 1), (0, 2), …, (1, 2), …, and a positive margin favours the first of a pair.
    temperature_ : float

    Examples
    --------
    >>> from skaam.classification import CalibratedSVC
    >>> model = CalibratedSVC().fit([[0], [1], [2], [7], [8], [9]], ["low"] * 3 + ["high"] * 3)
    >>> model.predict([[1.5]]).tolist(), model.predict_proba([[1.5]]).shape
    (['low'], (1, 2))
    """

    def __init__(self, C: float = 10.0, *, class_weight: str | dict[Any, float] | None = "balanced") -> None:
        self.C = C
        self.class_weight = class_weight

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn the machines and the temperature."""
        _check_positive("C", self.C)
        rows, labels = validate_data(self, X, y, dtype=np.float64, order="C")
        check_classification_targets(labels)
        classes, targets = np.unique(labels, return_inverse=True)
        if len(classes) < 2:
            raise ValueError(f"A classifier needs at least 2 classes, but got 1 class: {classes[0]}.")
        self.classes_ = classes
        # With thousands of features, one product of all rows is a hundred times faster than libsvm's own.
        gram = rows @ rows.T if len(rows) <= _MOST_GRAM_ROWS else None
        duals, self.intercept_ = self._solve(rows, gram, targets, np.ones(len(rows), bool))
        self.coef_ = duals @ rows

        folds, margins = _folds_of_neighbours(targets), rows @ self.coef_.T + self.intercept_
        for fold in np.unique(folds[folds >= 0]):
            held_out = folds == fold
            duals, intercepts = self._solve(rows, gram, targets, ~held_out)
            products = rows[held_out] @ (duals @ rows).T if gram is None else gram[held_out] @ duals.T
            margins[held_out] = products + intercepts
        self.temperature_ = _best_temperature(self._scores(margins), targets)
        return self

    def decision_function(self, X: ArrayLike) -> Floats:
        """Give each class's score, `(n, n_classes)`; of two classes, the second's, `(n,)`."""
        scores = self._scores_of(X)
        return scores[:, 1] if len(self.classes_) == 2 else scores

    def predict_proba(self, X: ArrayLike) -> Floats:
        """Give the probabilities, `(n, n_classes)`, in the order of `classes_`."""
        return softmax(self._scores_of(X) / self.temperature_, axis=1)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Give the most probable class."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def _solve(self, rows: Floats, gram: Floats | None, targets: Ints, used: np.ndarray) -> tuple[Floats, Floats]:
        """Train on the `used` rows. Give each pair's dual weights over all rows, and its intercept."""
        weights = self.class_weight
        if isinstance(weights, dict):
            weights = {number: weights.get(label, 1.0) for number, label in enumerate(self.classes_.tolist())}
        svc = SVC(C=self.C, kernel="linear" if gram is None else "precomputed", class_weight=weights)
        svc.fit(rows[used] if gram is None else gram[used][:, used], targets[used])
        support = np.flatnonzero(used)[svc.support_]
        duals = np.zeros((len(svc.intercept_), len(rows)))
        for pair, (first, second) in enumerate(combinations(range(len(self.classes_)), 2)):
            for own, line in ((first, second - 1), (second, first)):  # libsvm's layout
                members = targets[support] == own
                duals[pair, support[members]] = svc.dual_coef_[line, members]
        sign = -1 if len(self.classes_) == 2 else 1  # scikit-learn turns a lone machine round
        return sign * duals, sign * svc.intercept_

    def _scores_of(self, X: ArrayLike) -> Floats:
        check_is_fitted(self, "temperature_")
        rows = validate_data(self, X, reset=False, dtype=np.float64, order="C")
        # Unlike BLAS, einsum rounds a row the same way whatever other rows come with it.
        return self._scores(np.einsum("nd,pd->np", rows, self.coef_) + self.intercept_)

    def _scores(self, margins: Floats) -> Floats:
        n_classes = len(self.classes_)
        first, second = np.triu_indices(n_classes, 1)
        table = np.full((len(margins), n_classes, n_classes), np.inf)
        table[:, first, second], table[:, second, first] = margins, -margins
        return table.min(axis=2)


def _folds_of_neighbours(targets: Ints) -> Ints:
    """Cut each class into runs, since neighbouring rows often show one person. A class of one is never held out."""
    folds = np.full(len(targets), -1)
    for target in np.flatnonzero(np.bincount(targets) > 1):
        members = np.flatnonzero(targets == target)
        folds[members] = np.arange(len(members)) * _N_FOLDS // len(members)
    return folds


def _best_temperature(scores: Floats, targets: Ints) -> float:
    """Minimise the log loss. As in Platt's method the labels are softened, so that no data set gives certainty."""
    n_rows, n_classes = scores.shape
    doubt = 1 / (n_rows + 2)
    wanted = np.where(np.arange(n_classes) == targets[:, None], 1 - doubt, doubt / (n_classes - 1))

    def loss(log_temperature: float) -> float:
        return -(wanted * log_softmax(scores / np.exp(log_temperature), axis=1)).sum()

    return float(np.exp(minimize_scalar(loss, bounds=_LOG_TEMPERATURES, options={"xatol": 1e-3}).x))
