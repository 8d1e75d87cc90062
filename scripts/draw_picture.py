"""Draw docs/landmarks.jpg: the ready model on scikit-image's astronaut, and a trained cascade on drawn faces."""

from pathlib import Path

from matplotlib import pyplot as plt
from skimage.data import astronaut

from skaam import CascadeFitter, load_pretrained, plot
from skaam.datasets import make_faces

drawn = make_faces(12, image_size=256).data
found = load_pretrained("landmarks").transform([astronaut()[25:215, 130:320]])
found += CascadeFitter().fit(drawn[:-21]).transform([drawn[-17], drawn[-8], drawn[-5]])
figure, axes = plt.subplots(1, 4, figsize=(10, 2.5), layout="constrained")
for face, ax in zip(found, axes, strict=True):
    plot.landmarks(face, ax=ax)
figure.savefig(Path(__file__).parents[1] / "docs/landmarks.jpg", dpi=100, pil_kwargs={"quality": 90})
