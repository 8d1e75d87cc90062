"""The pipeline that knows about faces: who they show, and whether they were found."""

import warnings
from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn import get_config
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_consistent_length, check_is_fitted, has_fit_parameter

from ._core.geometry.errors import HOPELESS
from ._faces import FittedFace, as_list, has_no_points, name_of, public
from ._features.neutral import NeutralDifference

_MOST_NAMED = 5


def _last_step_has(method: str) -> Any:
    return available_if(lambda self: getattr(self.steps[-1][1], method) is not None)


@public
class ExpressionPipeline(Pipeline):
    """A scikit-learn `Pipeline` that gives no class to a face that was not found, and calibrates by subject.

    A face counts as not found if the fitter gave it no points, or a confidence below `min_confidence`. The fitter's
    `on_failure` says what follows. "raise" names the face in a `ValueError`. With "nan", and in a slice that takes
    `FittedFace` records, `fit` learns from the other faces, and the face's probabilities and scores are NaN.

    If the last step's `fit` takes `groups`, it gets the faces' subjects.

    Parameters
    ----------
    steps : list of (str, estimator)
        As for `Pipeline`. The step that finds the faces is named "fitter".
    min_confidence : float, default=0.01
        A fit below this confidence is hopeless. It does not apply to a fitter with `detector="cropped"`, for which
        every image is a face.
    transform_input : list of str, optional
        As for `Pipeline`.
    memory : str or joblib.Memory, optional
        As for `Pipeline`.
    verbose : bool, default=False
        As for `Pipeline`.

    See Also
    --------
    make_expression_pipeline : Make one with the best measured steps.

    Examples
    --------
    >>> import numpy as np
    >>> from skaam import Face, load_pretrained
    >>> wall = Face(np.full((200, 200), 128, np.uint8), box=(50, 50, 150, 150))
    >>> load_pretrained("smile", on_failure="nan").predict_proba([wall]).tolist()
    [[nan, nan]]
    """

    steps: list[tuple[str, Any]]

    def __init__(
        self,
        steps: list[tuple[str, Any]],
        *,
        min_confidence: float = HOPELESS,
        transform_input: list[str] | None = None,
        memory: Any = None,
        verbose: bool = False,
    ) -> None:
        super().__init__(steps, transform_input=transform_input, memory=memory, verbose=verbose)
        self.min_confidence = min_confidence

    def __getitem__(self, ind: Any) -> Any:
        part = super().__getitem__(ind)
        if isinstance(ind, slice):  # without its fitter, a slice cannot ask whether the faces are cropped
            part.min_confidence = self.min_confidence if "fitter" in part.named_steps else self._floor()
        return part

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Fit the steps in turn. A warning says how many faces were left out, as they were not found.

        Parameters
        ----------
        X : list of Face, paths, arrays or Pillow images
            The faces; `FittedFace` records if there is no fitter.
        y : array of shape (n,) or (n, units)
            The classes, or 0 and 1 for each action unit.
        **params : dict
            Parameters of the steps' `fit`, as for `Pipeline`.

        Returns
        -------
        self
            The fitted pipeline.
        """
        if not hasattr(self.steps[-1][1], "predict"):
            return super().fit(X, y, **params)
        n_first = self._n_finding_steps()
        first = self._plain([*self.steps[:n_first], ("(end)", "passthrough")])
        own = {key: params.pop(key) for key in list(params) if key.partition("__")[0] in first.named_steps}
        faces = first.fit_transform(X, y, **own)
        self.steps = first.steps[:-1] + list(self.steps[n_first:])
        faces, faults = self._judged(faces)
        if faults:
            check_consistent_length(faces, y)
            n_faces, kept = len(faces), _kept_rows(faces, faults)
            if not len(kept):
                raise ValueError(f"None of the {n_faces:,} faces was found. {_listed(faults)}")
            warnings.warn(f"{len(faults):,} of the {n_faces:,} faces are left out. {_listed(faults)}", stacklevel=2)
            faces, y, params = _take(faces, kept, n_faces), _take(y, kept, n_faces), _take(params, kept, n_faces)
        rest = self._plain(self.steps[n_first:]).fit(faces, y, **self._subjects(faces) | params)
        self.steps[n_first:] = rest.steps
        return self

    @_last_step_has("predict")
    def predict(self, X: Any, **params: Any) -> np.ndarray:
        """Give each face's class.

        Parameters
        ----------
        X : list of Face, paths, arrays or Pillow images
            The faces; `FittedFace` records if there is no fitter.
        **params : dict
            As for `Pipeline`.

        Returns
        -------
        array of shape (n,) or (n, units)
            The classes, with "" for a face that was not found.

        Raises
        ------
        ValueError
            If a face was not found and the classes are not names, since any number could pass for a class.
        """
        faces, faults = self._search(X)
        if faults and not all(isinstance(label, str) for label in getattr(self, "classes_", [None])):
            raise ValueError(
                f"{_listed(faults)} No number can stand for no class: train on names, or use predict_proba or "
                "decision_function, which give NaN."
            )
        return self._answers("predict", faces, faults, params)

    @_last_step_has("predict_proba")
    def predict_proba(self, X: Any, **params: Any) -> np.ndarray:
        """Give each face's probabilities.

        Parameters
        ----------
        X : list of Face, paths, arrays or Pillow images
            The faces; `FittedFace` records if there is no fitter.
        **params : dict
            As for `Pipeline`.

        Returns
        -------
        array of shape (n, n_classes) or (n, units)
            The probabilities in the order of `classes_`, with NaN for a face that was not found.
        """
        return self._answers("predict_proba", *self._search(X), params)

    @_last_step_has("predict_log_proba")
    def predict_log_proba(self, X: Any, **params: Any) -> np.ndarray:
        """Give the logarithms of each face's probabilities.

        Parameters
        ----------
        X : list of Face, paths, arrays or Pillow images
            The faces; `FittedFace` records if there is no fitter.
        **params : dict
            As for `Pipeline`.

        Returns
        -------
        array of shape (n, n_classes) or (n, units)
            The logarithms in the order of `classes_`, with NaN for a face that was not found.
        """
        return self._answers("predict_log_proba", *self._search(X), params)

    @_last_step_has("decision_function")
    def decision_function(self, X: Any, **params: Any) -> np.ndarray:
        """Give each face's scores.

        Parameters
        ----------
        X : list of Face, paths, arrays or Pillow images
            The faces; `FittedFace` records if there is no fitter.
        **params : dict
            As for `Pipeline`.

        Returns
        -------
        array of shape (n, n_classes), (n,) or (n, units)
            The last step's scores, with NaN for a face that was not found.
        """
        return self._answers("decision_function", *self._search(X), params)

    @_last_step_has("score")
    def score(self, X: Any, y: Any = None, sample_weight: Any = None, **params: Any) -> float:
        """Give the accuracy, in which a face that was not found counts as wrong.

        Parameters
        ----------
        X : list of Face, paths, arrays or Pillow images
            The faces; `FittedFace` records if there is no fitter.
        y : array of shape (n,) or (n, units)
            The true classes.
        sample_weight : array of shape (n,), optional
            How much each face counts.
        **params : dict
            As for `Pipeline`.

        Returns
        -------
        float
            The last step's score for the faces that were found, times their share.
        """
        faces, faults = self._search(X)
        if sample_weight is not None:
            params["sample_weight"] = sample_weight
        if not faults:
            return self._rest().score(faces, y, **params)
        check_consistent_length(faces, y, sample_weight)
        kept = _kept_rows(faces, faults)
        share = np.average(np.isin(np.arange(len(faces)), kept), weights=sample_weight)
        found, labels, params = (_take(each, kept, len(faces)) for each in (faces, y, params))
        return float(share and share * self._rest().score(found, labels, **params))

    def _plain(self, steps: list[tuple[str, Any]]) -> Pipeline:
        return Pipeline(steps, transform_input=self.transform_input, memory=self.memory, verbose=self.verbose)

    def _n_finding_steps(self) -> int:
        return next((place + 1 for place, (name, _) in enumerate(self.steps[:-1]) if name == "fitter"), 0)

    def _rest(self) -> Pipeline:
        return self._plain(self.steps[self._n_finding_steps() :])

    def _floor(self) -> float:
        if not isinstance(self.min_confidence, Real) or not 0 <= float(self.min_confidence) <= 1:
            raise ValueError(f"min_confidence must be a number from 0 to 1, but is {self.min_confidence!r}.")
        detector = getattr(dict(self.steps).get("fitter"), "detector", None)
        return 0.0 if isinstance(detector, str) and detector == "cropped" else self.min_confidence

    def _search(self, X: Any) -> tuple[Any, dict[int, str]]:
        for _, step in self.steps[: self._n_finding_steps()]:  # a Pipeline's checks would double one face's search
            X = X if step is None or step == "passthrough" else step.transform(X)
        return self._judged(X)

    def _judged(self, faces: Any) -> tuple[Any, dict[int, str]]:
        """Give the faces in a form that can be indexed, and say by row why some count as not found."""
        faces = as_list(faces) if hasattr(faces, "__next__") else faces
        if not isinstance(next(iter(faces), None) if np.iterable(faces) else None, FittedFace):
            return faces, {}  # a slice that takes a table, or bad input, which the next step names
        records = {row: face for row, face in enumerate(faces) if isinstance(face, FittedFace)}
        floor = self._floor()
        causes = {row: not_found_cause(face, floor) for row, face in records.items()}
        of_neutrals = {row: not_found_cause(face.neutral, floor) for row, face in records.items() if face.neutral}
        if any(of_neutrals.values()) and any(isinstance(p, NeutralDifference) for p in self.get_params().values()):
            causes |= {row: f"in its neutral, {why}" for row, why in of_neutrals.items() if why and not causes[row]}
        faults = {row: f"{name_of(records[row], row)}: {cause}." for row, cause in causes.items() if cause}
        if faults and getattr(dict(self.steps).get("fitter"), "on_failure", None) == "raise":
            raise ValueError(f"{_listed(faults)} Give the fitter on_failure='nan' to go on without such faces.")
        return faces, faults

    def _subjects(self, faces: Any) -> dict[str, Any]:
        """Give the parameter of `fit` that takes the subjects to the last step, if they are known and wanted."""
        name, last = self.steps[-1]
        subjects = [getattr(face, "subject", None) for face in faces] if np.iterable(faces) else []
        if all(subject is None for subject in subjects) or not has_fit_parameter(last, "groups"):
            return {}
        return {"groups" if get_config()["enable_metadata_routing"] else f"{name}__groups": subjects}

    def _answers(self, method: str, faces: Any, faults: dict[int, str], params: dict[str, Any]) -> np.ndarray:
        answer = getattr(self._rest(), method)
        if not faults:
            return answer(faces, **params)
        kept = _kept_rows(faces, faults)
        found = answer(_take(faces, kept, len(faces)), **params) if len(kept) else self._no_answers(method)
        answers = np.full((len(faces), *found.shape[1:]), "" if method == "predict" else np.nan, found.dtype)
        answers[kept] = found
        return answers

    def _no_answers(self, method: str) -> np.ndarray:
        """Give what `method` would for no face at all, which scikit-learn's steps refuse."""
        last = self.steps[-1][1]
        check_is_fitted(last)
        if method == "predict":
            return last.classes_[:0]
        is_one_score = method == "decision_function" and len(last.classes_) == 2
        return np.empty(0 if is_one_score and not getattr(last, "multilabel_", False) else (0, len(last.classes_)))


def not_found_cause(face: FittedFace, floor: float) -> str | None:
    if has_no_points(face):
        return face.failure or "no face was found in it"
    if face.confidence < floor:
        return f"no face was found in it (the fit has a confidence of {face.confidence:.1g}, below {floor:g})"
    return None


def _listed(faults: dict[int, str]) -> str:
    more = f" There are {len(faults) - _MOST_NAMED:,} more." if len(faults) > _MOST_NAMED else ""
    return " ".join(list(faults.values())[:_MOST_NAMED]) + more


def _kept_rows(faces: Any, faults: dict[int, str]) -> np.ndarray:
    return np.delete(np.arange(len(faces)), list(faults))


def _take(values: Any, rows: np.ndarray, n_faces: int) -> Any:
    """Keep some rows of whatever has one for each face: the faces, the target or parameters such as weights."""
    if isinstance(values, dict):
        return {name: _take(value, rows, n_faces) for name, value in values.items()}
    shape = (len(values),) if isinstance(values, (list, tuple, range)) else getattr(values, "shape", ())
    return _safe_indexing(values, rows) if shape[:1] == (n_faces,) else values
