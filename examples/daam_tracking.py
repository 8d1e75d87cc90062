"""Train a DAAM on IMM, look at its response maps and landmark weights, and track a clip.

Usage: python examples/daam_tracking.py [IMM_FOLDER]
It writes response_maps.png, landmark_weights.png and track.png.
"""

import os
import sys

import numpy as np
from PIL import Image, ImageDraw

from skaam import DAAMFitter, plot
from skaam.datasets import load_imm

imm = load_imm(sys.argv[1] if len(sys.argv) > 1 else f"{os.environ['SKAAM_DATA']}/imm")
fitter = DAAMFitter(n_jobs=-1).fit(imm.data[:-6])  # the last person stays unseen
face = imm.data[-6]
plot.response_maps(fitter, face.image).figure.savefig("response_maps.png")

photo = Image.open(face.image)
covered = photo.copy()
x, y = face.landmarks[3]  # on the jaw
ImageDraw.Draw(covered).ellipse([x - 45, y - 55, x + 55, y + 35], fill="steelblue")
print("Probably hidden:", np.flatnonzero(fitter.landmark_weights([covered])[0] < 0.2))
plot.landmark_weights(fitter, covered).figure.savefig("landmark_weights.png")


def frames():
    """The face sways, leaves the picture and comes back. `track` also takes the path of a video file."""
    for time in np.linspace(0, 1, 120):
        away = np.interp(time, [0.3, 0.5, 0.6, 0.8], [0, 500, 500, 0])
        yield photo.rotate(15 * np.sin(4 * np.pi * time), Image.Resampling.BILINEAR, translate=(away, 0))


plot.track(fitter.track(frames())).figure.savefig("track.png")
