"""A tour that needs no data: tune a pipeline on drawn faces, and run the ready models on a photo."""

from collections.abc import Callable
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from matplotlib.figure import Figure
from skimage.data import astronaut
from sklearn.metrics import ConfusionMatrixDisplay
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from . import plot
from ._analysis.reader import Reader
from ._faces import Face
from ._features.shape import ProcrustesAligner
from ._features.shape_pca import ShapePCA
from ._files import check_output, whole_file
from ._fitters.asm.fitter import ASMFitter
from .datasets import make_faces

_N_TRAINING, _N_TEST, _N_FOLDS = 18, 6, 3  # people, people, folds
_GRID = {"shapepca__f_v": [0.95, 0.98, 0.995], "svc__C": [1, 10]}


def run_demo(folder: Path, say: Callable[[str], None], n_jobs: int | None) -> None:
    """Tell each result as it comes, and write a picture into `folder` under a name that no file has."""
    check_output(_free_name(folder))
    faces = make_faces(_N_TRAINING + _N_TEST)
    labels, split = np.array(faces.target_names)[faces.target], np.sum(faces.groups < _N_TRAINING)
    say(f"Tuning ASM -> Procrustes -> ShapePCA -> SVC on {split} drawn faces in {len(faces.target_names)} expressions")
    with TemporaryDirectory() as cache:  # so that a fold's fitter serves the whole grid
        steps = ASMFitter(f_v=0.995, detector=None, n_jobs=n_jobs), ProcrustesAligner(), ShapePCA(whiten=True), SVC()
        search = GridSearchCV(make_pipeline(*steps, memory=cache), _GRID, cv=GroupKFold(_N_FOLDS), error_score="raise")
        search.fit(faces.data[:split], labels[:split], groups=faces.groups[:split])
    best, tested = search.best_estimator_, faces.data[split:]
    found = best[0].transform(tested)
    predicted = best[1:].predict(found)
    accuracy = np.mean(predicted == labels[split:])
    say(f"  best settings: {', '.join(f'{name}={value}' for name, value in search.best_params_.items())}")
    say(f"  cross-validated accuracy, {_N_FOLDS} folds by person: {search.best_score_:.1%}")
    say(f"  accuracy on {_N_TEST} other people: {accuracy:.1%} (drawn faces say nothing of accuracy on photos)")

    photo = astronaut()
    row = Reader(largest=True).read_photo("astronaut", [Face(photo)])[0]
    say(f"The ready models on scikit-image's astronaut photo: confidence {row.confidence:.2f}; {row.verdict()}")

    figure = Figure(figsize=(11, 10), layout="constrained")
    (drawn, modes), (matrix, real) = figure.subplots(2, 2)
    plot.landmarks(found[-1], ax=drawn).set_title(f"ASM on a new drawn face: {predicted[-1]}")
    plot.shape_modes(best["shapepca"], ax=modes).set_title("Modes of the found shapes")
    ConfusionMatrixDisplay.from_predictions(
        labels[split:], predicted, ax=matrix, cmap="Blues", colorbar=False, xticks_rotation=45
    )
    matrix.set_title(f"{_N_TEST} new drawn people: {accuracy:.0%}")
    plot.landmarks(photo, row.points, ax=real).set(
        title=f"Ready models: {row.verdict()}", xlim=(95, 355), ylim=(260, 0)
    )
    path = _free_name(folder)
    with whole_file(path, "wb") as file:
        figure.savefig(file, format="png", dpi=100)
    say(f"Wrote {path}")


def _free_name(folder: Path) -> Path:
    paths = (folder / f"skaam-demo{f'-{number}' if number > 1 else ''}.png" for number in count(1))
    return next(path for path in paths if not path.exists() and not path.is_symlink())
