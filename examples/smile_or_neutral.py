"""Tune ASM → Procrustes → shape PCA → SVC on IMM's neutral and happy photos, save it, and classify a photo.

Usage: python examples/smile_or_neutral.py [IMM_FOLDER]
"""

import os
import sys

import joblib
import numpy as np
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from skaam import ASMFitter, Face, ProcrustesAligner, ShapePCA
from skaam.datasets import load_imm

imm = load_imm(sys.argv[1] if len(sys.argv) > 1 else f"{os.environ['SKAAM_DATA']}/imm")
rows = np.flatnonzero(imm.target < 2)
faces = [Face(imm.data[row].image, imm.data[row].landmarks, subject=imm.groups[row]) for row in rows]
labels = np.array(imm.target_names)[imm.target[rows]]

# The fitter learns from each training fold's annotations. In a test fold it finds the face and its points itself.
pipe = make_pipeline(ASMFitter(n_jobs=-1), ProcrustesAligner(), ShapePCA(), SVC())
grid = {"asmfitter__profile_length": [3, 5, 7], "shapepca__f_v": [0.90, 0.95, 0.98]}
search = GridSearchCV(pipe, grid, cv=GroupKFold(5), error_score="raise").fit(faces, labels, groups=imm.groups[rows])
scores = search.cv_results_["mean_test_score"]
print(f"Accuracy {search.best_score_:.3f} with {search.best_params_}; {scores.mean():.3f} over the whole grid")

joblib.dump(search.best_estimator_, "model.joblib")
photo = imm.data[-1].image  # a free expression, which the model has not seen
print(photo, "is", joblib.load("model.joblib").predict([photo])[0])
