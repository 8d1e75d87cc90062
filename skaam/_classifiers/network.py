"""The small network as a classifier, for large sets."""

from collections.abc import Hashable, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from .._core.jit import Floats, Ints
from .._core.learning.losses import cross_entropy
from .._core.learning.network import UNIT_BLOCK, Int8, Network, apply_to_compact
from .._core.learning.network_tables import column_scales, in_blocks, view_flags
from .._core.learning.network_training import Plan, train_network
from .._estimator import Estimator, check_count, check_positive
from .._parallel import map_faces, single_threaded_blas
from .calibration import N_FOLDS, best_temperature, inner_folds, subject_numbers, testable_rows
from .targets import classes_of, units_of

_DTYPES = [np.float64, np.float32, np.int8]
_LABEL_SMOOTHING = 0.1
_MOST_HELD_OUT = 500  # rows for each network: enough for one temperature, and too few to be missed in a large set
_BATCH_SIZES, _BATCHES_AN_EPOCH = (32, 256), 32
_FEWEST_STEPS, _FEWEST_QUICK_STEPS = 150, 600  # with many blocks, and with few
_MANY_BLOCKS = 8  # with fewer, no other block could make up for a hidden one, and each needs more units
_PLAN = Plan(
    n_units=32,
    n_epochs=0,
    dropout=0.2,
    joint_dropout=0.25,
    joint_rate=2e-3,
    decay=0.1,
    orthogonal=True,
)


class NetworkClassifier(ClassifierMixin, Estimator):
    """A neural network with two hidden layers and calibrated probabilities, for thousands of faces or more.

    It takes any table. The columns are standardised, and each block of 128, such as one point's descriptor, feeds
    rectified units of its own. All of those feed one joint layer. Several such networks are trained, and their scores
    are averaged. Each leaves out a few other rows, on which the temperature of the softmax is learned.

    Parameters
    ----------
    n_units : int, default=32
        The units of each block, a multiple of 16. A table of fewer than 8 blocks gets more.
    n_joint_units : int, default=256
        The units of the joint layer.
    n_epochs : float, default=8
        Passes over every view of every row. A small table gets more.
    n_networks : int, default=2
        How many networks are averaged, from 1 to 5.
    n_views : int, default=1
        How many views of one thing lie side by side in a row, as `FaceViews` gives two. Each is a training sample,
        and their scores are averaged. The network is told which view it sees, so a class may depend on the side.
    class_weight : "balanced", dict or None, default=None
        As for `SVC`. "balanced" trades accuracy for the recall of rare classes.
    n_jobs : int, optional
        Threads, each of which trains a network; -1 uses all cores. Results do not depend on it.
    random_state : int, RandomState or None, default=0
        Seeds the training.

    Attributes
    ----------
    classes_ : array of shape (n_classes,) or (units,)
        The classes, or the numbers of the units.
    multilabel_ : bool
        Whether the target had a column for each unit.
    mean_ : array of shape (n_features // n_views,)
        The mean of each column of a view.
    scale_ : array of shape (n_features // n_views,)
        Its standard deviation.
    networks_ : list of dict
        The weights.
    temperature_ : float
        What the scores are divided by before the softmax.
    n_features_in_ : int
        The number of features.
    feature_names_in_ : array of shape (n_features,)
        Their names, if the table had any.

    See Also
    --------
    CalibratedSVC : The classifier for small sets.
    skaam.FaceViews : The features that suit this classifier best.

    References
    ----------
    .. [1] N. Srivastava, G. Hinton, A. Krizhevsky, I. Sutskever and R. Salakhutdinov, "Dropout: a simple way to
       prevent neural networks from overfitting", Journal of Machine Learning Research 15, 2014.
    .. [2] C. Guo, G. Pleiss, Y. Sun and K. Q. Weinberger, "On calibration of modern neural networks", ICML, 2017.

    Examples
    --------
    >>> from skaam.classification import NetworkClassifier
    >>> rows, sides = [[-9], [-8], [-7], [-1], [0], [1], [7], [8], [9]], ["out"] * 3 + ["in"] * 3 + ["out"] * 3
    >>> NetworkClassifier().fit(rows, sides).predict([[-7.5], [0.5], [7.5]]).tolist()
    ['out', 'in', 'out']
    """

    def __init__(
        self,
        *,
        n_units: int = 32,
        n_joint_units: int = 256,
        n_epochs: float = 8,
        n_networks: int = 2,
        n_views: int = 1,
        class_weight: str | dict[Any, float] | None = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.n_units = n_units
        self.n_joint_units = n_joint_units
        self.n_epochs = n_epochs
        self.n_networks = n_networks
        self.n_views = n_views
        self.class_weight = class_weight
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, groups: Sequence[Hashable] | None = None) -> Self:
        """Learn the networks and the temperature.

        Parameters
        ----------
        X : array of shape (n, n_features)
            The features.
        y : array of shape (n,) or (n, units)
            The classes, or 0 and 1 for each unit.
        groups : sequence of length n, optional
            Each row's subject, or `None` where it is not known. The calibration leaves out whole subjects.
            An expression pipeline passes the faces' subjects by itself.

        Returns
        -------
        self
            The fitted classifier.
        """
        self._check_parameters()
        rows, labels = validate_data(self, X, y, dtype=_DTYPES, order="C", multi_output=True)
        check_consistent_length(rows, groups)
        multilabel = labels.ndim == 2 and labels.shape[1] > 1
        classes, targets = units_of(labels) if multilabel else classes_of(labels)
        answers = targets.reshape(len(rows), -1)  # a column for each question: the class, or each unit
        named = answers if multilabel else classes[answers]
        weights = np.column_stack([compute_sample_weight(self.class_weight, column) for column in named.T])
        if not np.all(np.isfinite(weights) & (weights >= 0)):
            raise ValueError(f"class_weight must hold numbers that are not negative, but is {self.class_weight!r}.")
        n_choices = 2 if multilabel else len(classes)
        shares = np.eye(n_choices)[answers] * (1 - _LABEL_SMOOTHING) + _LABEL_SMOOTHING / n_choices
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31))
        held_out = [_held_out(answers, groups, fold, rng) for fold in range(self.n_networks)]
        scores = self._learn(rows, shares, weights, held_out, rng).reshape(-1, n_choices)
        self.classes_, self.multilabel_ = classes, multilabel
        self.temperature_ = best_temperature(scores, answers[np.concatenate(held_out)].ravel()) if len(scores) else 1.0
        return self

    def decision_function(self, X: ArrayLike) -> Floats:
        """Give the scores, which are logarithms of odds before the calibration.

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
        return scores[..., 1] - scores[..., 0] if scores.shape[-1] == 2 else scores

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
        shares = softmax(self._scores(X) / self.temperature_, axis=-1)
        return shares[..., 1] if self.multilabel_ else shares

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
        best = self._scores(X).argmax(axis=-1)
        return best if self.multilabel_ else self.classes_[best]

    def _check_parameters(self) -> None:
        check_count("n_units", self.n_units, UNIT_BLOCK, 1024)
        if self.n_units % UNIT_BLOCK:
            raise ValueError(f"n_units must be a multiple of {UNIT_BLOCK}, but is {self.n_units}.")
        check_count("n_joint_units", self.n_joint_units, 1, 4096)
        check_positive("n_epochs", self.n_epochs, 10_000)
        check_count("n_networks", self.n_networks, 1, N_FOLDS)
        check_count("n_views", self.n_views, 1, 64)

    def _learn(
        self, rows: np.ndarray, shares: Floats, weights: Floats, held_out: list[Ints], rng: np.random.Generator
    ) -> Floats:
        """Train a network on `(n, questions, choices)` probabilities for each set of held-out rows, and score those."""
        if rows.shape[1] % self.n_views:
            raise ValueError(f"{rows.shape[1]} features cannot be split into n_views={self.n_views} equal views.")
        self.__dict__.pop("temperature_", None)  # an interrupted refit must not pass for a model
        self.mean_, self.scale_ = column_scales(rows.reshape(len(rows) * self.n_views, -1))
        views = in_blocks(rows, self.mean_, self.scale_)
        samples, flags = views.reshape(-1, *views.shape[2:]), view_flags(len(rows), self.n_views)
        plan = self._plan(*samples.shape[:2])

        def train(job: tuple[Ints, np.random.Generator]) -> Network:
            counted = weights.copy()
            counted[job[0]] = 0
            loss = cross_entropy(shares.repeat(self.n_views, axis=0), counted.repeat(self.n_views, axis=0))
            return train_network(samples, loss, plan, job[1], extra=flags)

        jobs = list(zip(held_out, rng.spawn(len(held_out)), strict=True))
        with single_threaded_blas():
            self.networks_ = map_faces(train, jobs, n_jobs=self.n_jobs, label="Training networks", shared_memory=True)
        pairs = zip(self.networks_, held_out, strict=True)
        return np.concatenate([_mean_scores([network], views[own]).ravel() for network, own in pairs])

    def _plan(self, n_samples: int, n_blocks: int) -> Plan:
        return _PLAN._replace(
            n_units=self.n_units * -(-_MANY_BLOCKS // n_blocks),
            n_joint_units=self.n_joint_units,
            n_epochs=self.n_epochs,
            dropout=_PLAN.dropout if n_blocks >= _MANY_BLOCKS else 0.0,
            fewest_steps=_FEWEST_STEPS if n_blocks >= _MANY_BLOCKS else _FEWEST_QUICK_STEPS,
            batch_size=int(np.clip(n_samples // _BATCHES_AN_EPOCH, *_BATCH_SIZES)),
        )

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "temperature_")

    def _scores(self, X: ArrayLike) -> Floats:
        """Give `(n, n_classes)` or `(n, units, 2)`."""
        if not self.__sklearn_is_fitted__():  # far quicker than the check itself
            check_is_fitted(self)
        rows: Any = X
        # Nothing can be wrong with such a table, and for one face the checks would take longer than the network.
        is_sound = type(X) is np.ndarray and X.dtype == np.int8 and X.shape[1:] == (self.n_features_in_,) and len(X)
        if not is_sound or hasattr(self, "feature_names_in_"):
            rows = validate_data(self, X, reset=False, dtype=_DTYPES)
        scores = _mean_scores(self.networks_, in_blocks(rows, self.mean_, self.scale_))
        return scores.reshape(len(rows), -1, 2) if self.multilabel_ else scores

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


def _mean_scores(networks: list[Network], views: Int8) -> Floats:
    """Average over the networks, and over the views of each row."""
    n_rows, n_views = views.shape[:2]
    samples, flags = views.reshape(-1, *views.shape[2:]), view_flags(n_rows, n_views)
    total = sum(apply_to_compact(network, samples, flags).astype(float) for network in networks)
    n_outputs = len(networks[0]["output_biases"])
    return np.reshape(total, (n_rows, n_views, n_outputs)).sum(axis=1) / (n_views * len(networks))


def _held_out(answers: Ints, groups: Sequence[Hashable] | None, fold: int, rng: np.random.Generator) -> Ints:
    """Give the rows of an inner fold, or in a large set those of some of its subjects."""
    targets = answers[:, answers.std(axis=0).argmax()]  # of several units, the most evenly split
    rows = testable_rows(targets, inner_folds(targets, groups), fold)
    if len(np.unique(np.delete(targets, rows))) < len(np.unique(targets)):
        return rows[:0]
    subjects = subject_numbers([None] * len(targets) if groups is None else groups)
    draws = rng.random(2 * len(targets))[np.where(subjects < 0, np.arange(-len(targets), 0), subjects)]
    return rows[draws[rows] * len(rows) < _MOST_HELD_OUT]
