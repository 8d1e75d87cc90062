"""Follow two people through a video, and draw their smiles over time. It needs `skaam[video]`.

Usage: python examples/time_line.py [FOLDER]
It makes the video, smiles.mp4, by morphing between each person's two photos. It writes time_line.png.
"""

import av
import matplotlib.pyplot as plt
import numpy as np
from _faces import load_faces
from PIL import Image
from scipy.interpolate import RBFInterpolator
from scipy.ndimage import map_coordinates

from skaam import analyze, plot

SIDE, RATE = 256, 20
TIMES = np.arange(4 * RATE + 1) / RATE


def square_around(face):
    """Give the grey levels around a face, and its points there as (row, column)."""
    photo = Image.fromarray(face.image) if isinstance(face.image, np.ndarray) else Image.open(face.image)
    side = round(1.7 * np.ptp(face.landmarks[:, 0]))
    corner = np.round(face.landmarks.mean(axis=0) - side / 2)
    square = photo.convert("L").crop((*corner, *(corner + side))).resize((SIDE, SIDE))
    return np.asarray(square, float), (face.landmarks - corner)[:, ::-1] * SIDE / side


def morph(neutral, smiling, shares):
    """Yield a picture for each share of the way from one photo to the other."""
    (first, start), (second, end) = square_around(neutral), square_around(smiling)
    pixels = np.indices((SIDE, SIDE))
    spline = RBFInterpolator((start + end) / 2, end - start, smoothing=10)
    move = spline(pixels.reshape(2, -1).T).T.reshape(pixels.shape)
    for share in shares:
        before = map_coordinates(first, pixels - share * move, order=1, mode="nearest")
        after = map_coordinates(second, pixels + (1 - share) * move, order=1, mode="nearest")
        yield ((1 - share) * before + share * after).astype(np.uint8)


faces = load_faces().data
left = morph(*faces[16:18], np.interp(TIMES, [0.3, 1.0, 1.6, 2.3], [0, 1, 1, 0]))
right = morph(*faces[6:8], np.interp(TIMES, [1.4, 2.4, 3.2, 3.8], [0, 1, 1, 0]))
frames = [np.hstack(pair) for pair in zip(left, right, strict=True)]
with av.open("smiles.mp4", "w") as video:
    stream = video.add_stream("libx264", rate=RATE, width=2 * SIDE, height=SIDE)
    for frame in frames:
        video.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format="gray")))
    video.mux(stream.encode())

rows = list(analyze("smiles.mp4", actions=True))

figure, axes = plt.subplot_mosaic("0123;tttt", figsize=(10, 4.2), height_ratios=(1, 2), layout="constrained")
for place, number in enumerate(range(0, 4 * RATE, RATE)):
    ax = axes[str(place)]
    ax.imshow(frames[number], cmap="gray", vmin=0, vmax=255)
    for row in rows:
        if row["frame"] == number and not row["error"]:
            ax.text(row["box_left"], SIDE + 8, f"face {row['face']}", va="top", fontsize=9)
    ax.set_title(f"{TIMES[number]:.0f} s")
    ax.set_axis_off()
plot.time_line(rows, ["smile", "lips_part", "lid_tighten"], ax=axes["t"])
figure.savefig("time_line.png")
