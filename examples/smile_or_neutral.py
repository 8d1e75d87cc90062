"""Tune ASM → Procrustes → shape PCA → SVC on neutral and smiling faces, save it, and classify a photo.

Usage: python examples/smile_or_neutral.py [FOLDER]
It writes model.joblib.
"""

import joblib
from _faces import load_faces
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from skaam import ASMFitter, ProcrustesAligner, ShapePCA

faces = load_faces()

# The fitter learns from each training fold's annotations. In a test fold it finds the face and its points itself.
pipe = make_pipeline(ASMFitter(n_jobs=-1), ProcrustesAligner(), ShapePCA(), SVC())
grid = {"asmfitter__profile_length": [3, 5, 7], "shapepca__f_v": [0.90, 0.95, 0.98]}
search = GridSearchCV(pipe, grid, cv=GroupKFold(5), error_score="raise")
search.fit(faces.data[:-2], faces.labels[:-2], groups=faces.groups[:-2])  # the last person stays unseen
scores = search.cv_results_["mean_test_score"]
print(f"Accuracy {search.best_score_:.3f} with {search.best_params_}; {scores.mean():.3f} over the whole grid")

joblib.dump(search.best_estimator_, "model.joblib")
print("The last person's two photos are", joblib.load("model.joblib").predict(faces.data[-2:]))
