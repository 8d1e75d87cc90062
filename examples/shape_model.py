"""Align shapes, draw the modes of their variation, and draw the deformation between two mean shapes.

Usage: python examples/shape_model.py [FOLDER]
It writes shape_modes.png and deformation_grid.png.
"""

import matplotlib.pyplot as plt
from _faces import load_faces

from skaam import GivenLandmarks, ProcrustesAligner, ShapePCA, plot

faces = load_faces()
aligned = ProcrustesAligner().fit_transform(GivenLandmarks().transform(faces.data))
pca = ShapePCA(f_v=0.95).fit(aligned)
print(f"{pca.n_components_} modes hold 95% of the variance of {len(aligned)} shapes")

figure, axes = plt.subplots(1, 2, figsize=(10, 5), layout="constrained")
plot.shapes(aligned, ax=axes[0]).set_title("aligned shapes and their mean")
plot.shape_modes(pca, ax=axes[1]).set_title("the first modes", pad=20)
figure.savefig("shape_modes.png")

neutral, smiling = (aligned[faces.labels == label].mean(axis=0).reshape(-1, 2) for label in ("neutral", "smiling"))
figure, axes = plt.subplots(1, 2, figsize=(10, 4.6), layout="constrained")
plot.wireframe([neutral, smiling], labels=["neutral", "smiling"], ax=axes[0]).set_title("the two mean shapes")
plot.deformation_grid(smiling, neutral, ax=axes[1]).set_title("from smiling to neutral")
figure.savefig("deformation_grid.png")
