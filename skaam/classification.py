"""The last steps of an expression pipeline. They take any table of numbers."""

from itertools import combinations
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax
from sklearn.base import ClassifierMixin, OneToOneFeatureMixin, TransformerMixin
from sklearn.exceptions import NotFittedError
from sklearn.svm import SVC
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from ._core.jit import Floats, Ints
from ._estimator import Estimator, check_choice, check_positive

__all__ = ["BlockScaler", "CalibratedSVC"]

_FLOATS = [np.float64, np.float32]
_N_FOLDS = 5
_MOST_GRAM_ROWS = 12_000  # their products take 1.2 GB
_LOG_TEMPERATURES = (-7.0, 7.0)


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
        check_positive("weight", self.weight)
        rows = validate_data(self, X, dtype=_FLOATS)
        self.mean_ = rows.mean(axis=0)
        centred = rows - self.mean_
        spread = float(np.sqrt(np.einsum("nd,nd->d", centred, centred).sum() / len(rows)))
        is_constant = spread <= 100 * np.finfo(rows.dtype).eps * np.linalg.norm(self.mean_)
        self.scale_ = float(self.weight) / (1.0 if is_constant else spread)
        return self

    def transform(self, X: ArrayLike) -> Floats:
        """Centre and scale."""
        check_is_fitted(self)
        centred = validate_data(self, X, reset=False, dtype=_FLOATS) - self.mean_
        return np.multiply(centred, self.scale_, out=centred)


class CalibratedSVC(ClassifierMixin, Estimator):
    """A linear `SVC` with calibrated probabilities, of which the highest is always the predicted class.

    One machine separates each pair of classes, and a class scores the margin of its worst pair. The probabilities
    are the softmax of the scores over one temperature, which is learned by cross-validation. A temperature cannot
    change the order of the classes, so calibration costs no accuracy, however small a class is.

    Parameters
    ----------
    C : float, default=3.0
        The penalty for a face inside the margin. The default suits features with a total variance near 1.
    class_weight : "balanced", dict or None, default="balanced"
        As for `SVC`.
    weigh_features : bool, default=True
        First weigh each feature by how far the class means lie apart in it, for its spread. Most of a face's
        features tell only who it is. `False` gives a plain linear `SVC`.
    calibrate : bool, default=True
        `False` trains about four times faster, predicts the same classes and has no `predict_proba`.

    Attributes
    ----------
    classes_ : array of shape (n_classes,)
    coef_ : array of shape (n_pairs, n_features)
    intercept_ : array of shape (n_pairs,)
        The pairs run (0, 1), (0, 2), …, (1, 2), …, and a positive margin favours the first of a pair.
    temperature_ : float or None

    Examples
    --------
    >>> from skaam.classification import CalibratedSVC
    >>> model = CalibratedSVC().fit([[0], [1], [2], [7], [8], [9]], ["low"] * 3 + ["high"] * 3)
    >>> model.predict([[1.5]]).tolist(), model.predict_proba([[1.5]]).shape
    (['low'], (1, 2))
    """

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

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn the machines and the temperature."""
        check_positive("C", self.C)
        check_choice("weigh_features", self.weigh_features, True, False)
        check_choice("calibrate", self.calibrate, True, False)
        rows, labels = validate_data(self, X, y, dtype=_FLOATS, order="C")
        check_classification_targets(labels)
        classes, targets = np.unique(labels, return_inverse=True)
        if len(classes) < 2:
            raise ValueError(f"A classifier needs at least 2 classes, but got 1 class: {classes[0]}.")
        self.classes_ = classes
        self.coef_, self.intercept_ = self._solve(rows, targets)
        self.temperature_ = self._calibrate(rows, targets) if self.calibrate else None
        return self

    def decision_function(self, X: ArrayLike) -> Floats:
        """Give each class's score, `(n, n_classes)`; of two classes, the second's, `(n,)`."""
        scores = self._scores_of(X)
        return scores[:, 1] if len(self.classes_) == 2 else scores

    @available_if(lambda self: self.calibrate)
    def predict_proba(self, X: ArrayLike) -> Floats:
        """Give the probabilities, `(n, n_classes)`, in the order of `classes_`."""
        scores = self._scores_of(X)
        if self.temperature_ is None:
            raise NotFittedError("This CalibratedSVC was fitted with calibrate=False. Fit it again.")
        return softmax(scores / self.temperature_, axis=1)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Give the most probable class."""
        best = self._scores_of(X).argmax(axis=1)
        return self.classes_[best]

    def _calibrate(self, rows: Floats, targets: Ints) -> float:
        folds, margins = _folds_of_neighbours(targets), rows @ self.coef_.T + self.intercept_
        for fold in np.unique(folds[folds >= 0]):
            coef, intercept = self._solve(rows[folds != fold], targets[folds != fold])
            margins[folds == fold] = rows[folds == fold] @ coef.T + intercept
        return _best_temperature(self._scores(margins), targets)

    def _solve(self, rows: Floats, targets: Ints) -> tuple[Floats, Floats]:
        """Give each pair's weights for the rows as they are, and its intercept."""
        mean = rows.mean(axis=0)
        rows = rows - mean
        gains = _relevance(rows, targets) if self.weigh_features else 1.0
        rows *= gains
        weights = self.class_weight
        if isinstance(weights, dict):
            weights = {number: weights.get(label, 1.0) for number, label in enumerate(self.classes_.tolist())}
        # With thousands of features, one product of all rows is far faster than libsvm's own.
        use_gram = len(rows) <= _MOST_GRAM_ROWS
        svc = SVC(C=self.C, kernel="precomputed" if use_gram else "linear", class_weight=weights)
        svc.fit(rows @ rows.T if use_gram else rows, targets)
        duals = np.zeros((len(svc.intercept_), len(rows)), rows.dtype)
        for pair, (first, second) in enumerate(combinations(range(len(self.classes_)), 2)):
            for own, line in ((first, second - 1), (second, first)):  # libsvm's layout
                members = targets[svc.support_] == own
                duals[pair, svc.support_[members]] = svc.dual_coef_[line, members]
        sign = -1 if len(self.classes_) == 2 else 1  # scikit-learn turns a lone machine round
        coef = sign * (duals @ rows * gains).astype(np.float64)
        return coef, sign * svc.intercept_ - coef @ mean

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


def _relevance(centred: Floats, targets: Ints) -> Floats:
    """Give each feature the spread of its class means over its whole spread, scaled to keep the total variance."""
    members = (targets == np.unique(targets)[:, None]).astype(centred.dtype)
    between = (members @ centred / members.sum(axis=1, keepdims=True)).var(axis=0)
    total = np.einsum("nd,nd->d", centred, centred) / len(centred)
    if not between.sum() > 0:
        return np.ones_like(total)
    return np.sqrt(np.divide(between, total, out=np.zeros_like(total), where=total > 0) * (total.sum() / between.sum()))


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
