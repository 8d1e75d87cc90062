"""Time one program with whichever skaam is on the path. `benchmarks.folds` runs this.

It uses only what skaam 0.1.0 has, and prints the seconds and the accuracy.
"""

import re
import sys
import time
from contextlib import redirect_stdout
from io import StringIO
from itertools import islice
from pathlib import Path

import numpy as np
from sklearn.model_selection import GridSearchCV, GroupKFold, LeaveOneGroupOut, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

import skaam
from skaam._cli import main
from skaam.datasets import load_imm


def leave_one_subject_out(folder, clock, n_folds=None):
    """With `n_folds`, only the first folds are run, and the later ones among them stand for the rest."""
    photos = sorted(Path(folder).glob("*/*.png"), key=lambda path: path.name)
    labels, subjects = np.array([path.parent.name for path in photos]), [path.name[:4] for path in photos]
    pipeline = skaam.make_expression_pipeline(skaam.load_pretrained("landmarks"))
    pipeline.fit(photos[:20], labels[:20])  # compiles, or loads the kernels
    began = start(clock)
    if n_folds is None:
        predicted = cross_val_predict(pipeline, photos, labels, groups=subjects, cv=LeaveOneGroupOut())
        return clock() - began, np.mean(predicted == labels)
    first, *later = islice(LeaveOneGroupOut().split(photos, labels, subjects), int(n_folds))
    cross_val_score(pipeline, photos, labels, cv=[first], error_score="raise")
    between = clock()
    scores = cross_val_score(pipeline, photos, labels, cv=later, error_score="raise")
    return between - began + (clock() - between) / len(later) * (len(set(subjects)) - 1), scores.mean()


def evaluate_command(folder, clock):
    """The whole command but for Python's imports, after a short run that compiles or loads the kernels."""
    with redirect_stdout(StringIO()):
        main(["evaluate", folder, "--classes", "contempt", "fear", "--folds", "2", "-j", "1", "-q"])
    with redirect_stdout(StringIO()) as printed:
        began = start(clock)
        main(["evaluate", folder, "-j", "1", "-q"])
    return clock() - began, float(re.search(r"([.\d]+)%", printed.getvalue().partition("\nready")[2])[1]) / 100


def grid(folder, clock):
    """The grid of examples/smile_or_neutral.py."""
    imm = load_imm(folder)
    rows = np.flatnonzero(imm.target < 2)
    faces = [skaam.Face(imm.data[row].image, imm.data[row].landmarks, subject=imm.groups[row]) for row in rows]
    pipeline = make_pipeline(skaam.ASMFitter(), skaam.ProcrustesAligner(), skaam.ShapePCA(), SVC())
    pipeline.fit(faces[:10], imm.target[rows[:10]])
    values = {"asmfitter__profile_length": [3, 5, 7], "shapepca__f_v": [0.90, 0.95, 0.98]}
    search = GridSearchCV(pipeline, values, cv=GroupKFold(5), error_score="raise")
    began = start(clock)
    search.fit(faces, imm.target[rows], groups=imm.groups[rows])
    return clock() - began, search.best_score_


def start(clock):
    if hasattr(skaam, "clear_cache"):
        skaam.clear_cache()
    return clock()


if __name__ == "__main__":
    program, clock_name, folder, *rest = sys.argv[1:]
    programs = {"cross-validation": leave_one_subject_out, "evaluate": evaluate_command, "grid": grid}
    print(*programs[program](folder, getattr(time, clock_name), *rest))
