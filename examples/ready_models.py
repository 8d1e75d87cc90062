"""Read 68 points, head pose and a smile from photos, with no training.

Usage: python examples/ready_models.py [FOLDER]
It writes ready_models.png.
"""

import matplotlib.pyplot as plt
import numpy as np
from _faces import load_faces

from skaam import analyze, plot

faces = load_faces().data
photos = [faces[row % len(faces)].image for row in (1, 14, 45, 38, 53)]

figure, axes = plt.subplots(1, len(photos), figsize=(10, 2.5), layout="constrained")
for ax, photo, row in zip(axes, photos, analyze(photos, largest=True, points=68, actions=True), strict=True):
    points = np.array([(row[f"x{point}"], row[f"y{point}"]) for point in range(68)])
    (x, y), reach = points.mean(axis=0), 0.75 * np.ptp(points[:, 0])
    plot.landmarks(photo, points, ax=ax).set(xlim=(x - reach, x + reach), ylim=(y + 0.9 * reach, y - 1.1 * reach))
    angles = ", ".join(f"{name} {round(row[name])}°" for name in ("yaw", "pitch", "roll"))
    ax.set_title(f"smiling {row['p_smiling']:.0%}\n{angles}", fontsize=9)
figure.savefig("ready_models.png", dpi=120)
