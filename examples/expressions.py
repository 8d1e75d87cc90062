"""Tell neutral from happy on IMM with the expression pipeline, and compare other features and a neural network.

Usage: python examples/expressions.py [IMM_FOLDER]
"""

import os
import sys

import numpy as np
from matplotlib import pyplot as plt
from sklearn.model_selection import GroupKFold, cross_val_score
from sklearn.neural_network import MLPClassifier

from skaam import load_pretrained, make_expression_pipeline, plot
from skaam.datasets import load_imm

imm = load_imm(sys.argv[1] if len(sys.argv) > 1 else f"{os.environ['SKAAM_DATA']}/imm")
rows = np.flatnonzero(imm.target < 2)
photos, people = [imm.data[row].image for row in rows], imm.groups[rows]
labels = np.array(imm.target_names)[imm.target[rows]]

fitter = load_pretrained("landmarks", n_jobs=-1)
network = MLPClassifier((32,), solver="lbfgs", alpha=0.1, max_iter=2000, random_state=0)
pipelines = {
    "gradients and shape, SVC": make_expression_pipeline(fitter),
    "Gabor filters, SVC": make_expression_pipeline(fitter, features="gabor"),
    "Haar-like features, SVC": make_expression_pipeline(fitter, features="haar"),
    "shape, neural network": make_expression_pipeline(fitter, features="shape").set_params(classifier=network),
}
found = fitter.transform(photos)  # the ready fitter learns nothing, so one search serves every fold
for name, pipeline in pipelines.items():
    scores = cross_val_score(pipeline[1:], found, labels, groups=people, cv=GroupKFold(4), error_score="raise")
    print(f"{name}: {scores.mean():.1%}")

known = people != people[-1]
model = make_expression_pipeline(fitter).fit(np.array(photos)[known], labels[known])
figure, axes = plt.subplots(1, 2, figsize=(9, 3.8), layout="constrained")
for ax, face, shares in zip(axes, found[-2:], model.predict_proba(photos[-2:]), strict=True):
    title = ", ".join(f"{name} {share:.0%}" for name, share in zip(model.classes_, shares, strict=True))
    plot.landmarks(face, ax=ax).set_title(title)
figure.savefig("expressions.png")
