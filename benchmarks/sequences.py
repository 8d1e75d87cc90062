"""Clips with exact landmarks, made by morphing between one IMM person's photos.

`python -m benchmarks.sequences [DATA]` saves a sheet of sample frames as sequences.png.
"""

import argparse
import os
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.ndimage import gaussian_filter
from scipy.special import expit

from skaam import Face
from skaam._core.geometry.procrustes import apply_pose
from skaam._core.image.warp import lay_mesh, triangulate, warp_image
from skaam._images import load_grey

from .cases import load_case

SCENES = ("motion", "light", "occluder", "exit")
N_FRAMES = 120
WIDTH, HEIGHT = 400, 300
_ZOOM = 0.62
_TOUR = (0, 1, 0, 2, 0, 3, 0)  # neutral, happy, neutral, turned one way, neutral, turned the other way, neutral
_LIT_TOUR = (0, 4, 1, 4, 2, 4, 0)  # photo 4 has a real spotlight from one side
_NOISE = 4.0  # grey levels
_FAR_CORNERS = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * 2000.0


def by_person(faces):
    """Group IMM faces by person, each in the order of their files."""
    people = {}
    for face in sorted(faces, key=lambda face: str(face.image)):
        people.setdefault(face.subject, []).append(face)
    return list(people.values())


def make_clip(photos, scene, seed=0):
    """Give a list of `Face`, whose landmarks are the truth. Every scene has the morph, the motion and the noise."""
    rng = np.random.default_rng(seed)
    images = [load_grey(photo.image) for photo in photos]
    vertices = [with_surroundings(photo.landmarks) for photo in photos]
    triangles, n_points = triangulate(vertices[0]), len(photos[0].landmarks)
    phases, occluder = rng.uniform(0, 2 * np.pi, 4), occluder_texture(rng)
    tour, clip = _LIT_TOUR if scene == "light" else _TOUR, []
    for index in range(N_FRAMES):
        time = index / N_FRAMES
        leg, progress = divmod(time * (len(tour) - 1), 1)
        share = (1 - np.cos(np.pi * progress)) / 2
        mix = {tour[int(leg)]: 1 - share, tour[int(leg) + 1]: share}
        shape = sum(weight * vertices[photo] for photo, weight in mix.items())
        shape = apply_pose(shape - shape[:n_points].mean(axis=0), *swaying_pose(time, phases, scene))
        mesh, points = lay_mesh(shape, triangles, HEIGHT, WIDTH), shape[:n_points]
        frame = sum(weight * warp_image(images[photo], vertices[photo], mesh) for photo, weight in mix.items())
        if scene == "light":
            frame = frame * _lighting(time, points)
        if scene == "occluder":
            crossing = np.ptp(points, axis=0).max() * np.array([4 * (time - 0.5), 0.2])  # the face's lower half
            frame = covered(frame, points.mean(axis=0) + crossing, points, occluder)
        clip.append(Face(with_noise(frame, rng), points))
    return clip


def with_noise(frame, rng):
    """Add a sensor's noise, and round to 8 bits."""
    return np.clip(np.rint(frame + _NOISE * rng.standard_normal(frame.shape, np.float32)), 0, 255).astype(np.uint8)


def with_surroundings(points):
    """Add a ring that carries the hair and neck along, and far corners that carry the background."""
    centre, size = points.mean(axis=0), np.ptp(points, axis=0).max()
    angles = np.linspace(0, 2 * np.pi, 12, endpoint=False)
    return np.r_[points, centre + 1.1 * size * np.c_[np.cos(angles), np.sin(angles)], centre + _FAR_CORNERS]


def swaying_pose(time, phases, scene):
    x, y, size, angle = np.sin(2 * np.pi * time * np.array([2.0, 3.0, 1.0, 2.5]) + phases)
    away = np.interp(time, [0.25, 0.45, 0.55, 0.75], [0, WIDTH, WIDTH, 0]) if scene == "exit" else 0
    return _ZOOM * np.exp(0.15 * size + 0.2j * angle), complex(WIDTH / 2 + 50 * x + away, HEIGHT / 2 + 20 * y)


def _lighting(time, points):
    """The room dims, and the soft edge of a shadow turns about the nose."""
    strength, angle = np.sin(np.pi * time) ** 2, 2 * np.pi * time
    y, x = np.ogrid[:HEIGHT, :WIDTH]
    (cx, cy), size = points.mean(axis=0), np.ptp(points, axis=0).max()
    shadow = expit(((x - cx) * np.cos(angle) + (y - cy) * np.sin(angle)) / (0.04 * size))
    return (1 - 0.4 * strength) * (1 - 0.6 * strength * shadow)


def occluder_texture(rng):
    clouds = gaussian_filter(rng.standard_normal((256, 256)), 4, mode="wrap")
    return np.clip(120 + 30 * clouds / clouds.std(), 0, 255)


def covered(image, centre, points, texture):
    """Lay a disc half as wide as the face on the image."""
    y, x = np.ogrid[: image.shape[0], : image.shape[1]]
    y, x = y - round(centre[1]), x - round(centre[0])
    inside = np.hypot(x, y) < np.ptp(points, axis=0).max() / 4
    return np.where(inside, texture[y % len(texture), x % len(texture)], image)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path, default=os.environ.get("SKAAM_DATA", "data"))
    photos = by_person(load_case(parser.parse_args().data, "imm")[1])[0]
    rows = [np.hstack([face.image for face in make_clip(photos, scene)[8::20]]) for scene in SCENES]
    Image.fromarray(np.vstack(rows)).save("sequences.png")


if __name__ == "__main__":
    main()
