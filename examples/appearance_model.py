"""Build appearance models of IMM, draw their modes, and follow an AAM's search in a person it has not seen.

Usage: python examples/appearance_model.py [IMM_FOLDER]
"""

import os
import sys

import matplotlib.pyplot as plt
import numpy as np

from skaam import AAMFitter, AppearancePCA, GivenLandmarks, plot
from skaam.datasets import load_imm
from skaam.metrics import landmark_error

imm = load_imm(sys.argv[1] if len(sys.argv) > 1 else f"{os.environ['SKAAM_DATA']}/imm")
unseen = np.isin(imm.groups, np.unique(imm.groups)[-5:])
train, test = ([imm.data[row] for row in np.flatnonzero(rows)] for rows in (~unseen, unseen))

annotated = GivenLandmarks().transform(train)
model = AppearancePCA(resolution=128, n_jobs=-1).fit(annotated)
print(
    f"{model.n_shape_components_} shape and {model.n_texture_components_} texture parameters "
    f"combine into {model.n_components_}"
)

figure, axes = plt.subplots(1, 3, figsize=(11, 4), layout="constrained")
plot.mesh(model, annotated[1], ax=axes[0]).set_title("the mesh on a photo")
plot.mesh(model, ax=axes[1]).set_title("on the mean shape")
plot.mean_face(model, ax=axes[2]).set_title("the mean face")
figure.savefig("mesh.png")

figure, axes = plt.subplots(1, 2, figsize=(12, 6), layout="constrained")
plot.texture_modes(model, ax=axes[0]).set_title("texture", pad=20)
plot.appearance_modes(model, ax=axes[1]).set_title("shape and texture", pad=20)
figure.savefig("appearance_modes.png")

fitter = AAMFitter(n_jobs=-1).fit(train)
for name, shapes in [("at the start", fitter.predict_start(test)), ("after the search", fitter.predict(test))]:
    print(f"Mean error {name}: {landmark_error(test, shapes).mean():.2%}")

face = test[1]
figure, axes = plt.subplot_mosaic("ss;cr", figsize=(13, 6), layout="constrained")
plot.search(fitter, face, ax=axes["s"])
plot.reconstruction(fitter, face, ax=axes["r"])
fit = fitter.explain([face])[0]
for level in np.unique(fit.levels):
    (steps,) = np.nonzero(fit.levels == level)
    axes["c"].plot(steps - level, fit.costs[steps] / fit.costs[steps[0]], "o-", label=f"level {level}")
axes["c"].set(xlabel="iteration", ylabel="cost, relative to the level's first")
axes["c"].legend()
figure.savefig("aam_search.png")
