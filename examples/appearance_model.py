"""Build appearance models, draw their modes, and follow an AAM's search in a person it has not seen.

Usage: python examples/appearance_model.py [FOLDER]
It writes mesh.png, appearance_modes.png and aam_search.png.
"""

import matplotlib.pyplot as plt
import numpy as np
from _faces import load_faces

from skaam import AAMFitter, AppearancePCA, GivenLandmarks, plot
from skaam.metrics import landmark_error

faces = load_faces()
train, test = faces.data[:-10], faces.data[-10:]  # the last five people stay unseen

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

figure, axes = plt.subplots(1, 2, figsize=(11, 5.5), layout="constrained")
plot.texture_modes(model, ax=axes[0]).set_title("texture", pad=20)
plot.appearance_modes(model, ax=axes[1]).set_title("shape and texture", pad=20)
figure.savefig("appearance_modes.png")

fitter = AAMFitter(n_jobs=-1).fit(train)
for name, shapes in [("at the start", fitter.predict_start(test)), ("after the search", fitter.predict(test))]:
    print(f"Mean error {name}: {landmark_error(test, shapes).mean():.2%}")

face = test[1]
figure, axes = plt.subplot_mosaic("ss;cr", figsize=(11, 5.2), height_ratios=(2, 3), layout="constrained")
plot.search(fitter, face, ax=axes["s"])
plot.reconstruction(fitter, face, ax=axes["r"])
fit = fitter.explain([face])[0]
for level in np.unique(fit.levels):
    (steps,) = np.nonzero(fit.levels == level)
    axes["c"].plot(steps - level, fit.costs[steps] / fit.costs[steps[0]], "o-", label=f"level {level}")
axes["c"].set(xlabel="iteration", ylabel="cost / the level's first cost")
axes["c"].legend()
figure.savefig("aam_search.png")
