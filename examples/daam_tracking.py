"""Train a DAAM, look at its response maps and landmark weights, and track a clip.

Usage: python examples/daam_tracking.py [FOLDER]
It writes response_maps.png, landmark_weights.png and track.png.
"""

import numpy as np
from _faces import load_faces
from PIL import Image, ImageDraw

from skaam import DAAMFitter, plot

faces = load_faces()
fitter = DAAMFitter(n_jobs=-1).fit(faces.data[:-2])  # the last person stays unseen
face = faces.data[-1]
shown = [3, 8, 13, 19, 24, 30, 33, 36, 45, 48, 54, 57]
plot.response_maps(fitter, face.image, shown).figure.savefig("response_maps.png")

photo = (Image.fromarray(face.image) if isinstance(face.image, np.ndarray) else Image.open(face.image)).convert("RGB")
covered = photo.copy()
x, y = face.landmarks[3]  # on the jaw
radius = 0.2 * np.ptp(face.landmarks[:, 0])
ImageDraw.Draw(covered).circle((x, y), radius, fill="steelblue")
print("Probably hidden:", np.flatnonzero(fitter.landmark_weights([covered])[0] < 0.2))
plot.landmark_weights(fitter, covered).figure.savefig("landmark_weights.png")


def frames():
    """The face sways, leaves the picture and comes back. `track` also takes the path of a video file."""
    for time in np.linspace(0, 1, 120):
        away = np.interp(time, [0.3, 0.5, 0.6, 0.8], [0, photo.width, photo.width, 0])
        yield photo.rotate(15 * np.sin(4 * np.pi * time), Image.Resampling.BILINEAR, translate=(away, 0))


plot.track(fitter.track(frames())).figure.savefig("track.png")
