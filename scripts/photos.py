"""The photos from which the ready face models learn, and a way to put a cropped face into a wider picture."""

import argparse
import csv
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFilter
from scipy.spatial import ConvexHull
from teacher import points_of

from skaam._images import load_grey

PEOPLE_IN_BACKGROUNDS = Path(__file__).with_name("background_faces.csv")
HELD_OUT = 10  # one background in this many is kept for choosing thresholds


class Labelled(NamedTuple):
    paths: list
    points: np.ndarray  # NaN where the teacher has none
    labels: dict  # the arrays of `label_faces.py`


def parser_for(description):
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder that holds backgrounds, london and muct")
    parser.add_argument("fairface", type=Path, help="the folder that holds FairFace's train")
    parser.add_argument("labels", type=Path, help="the folder of fairface-train.npz, london.npz and muct.npz")
    return parser


def labelled_sets(options, n_points):
    """Give FairFace's training part, MUCT and the London set with the teacher's points."""
    folders = {"fairface-train": options.fairface / "train", "muct": options.data / "muct/jpg"}
    sets = []
    for name, folder in (folders | {"london": options.data / "london"}).items():
        labels = dict(np.load(options.labels / f"{name}.npz"))
        points = points_of(labels.pop("meshes"), n_points)
        sets.append(Labelled([folder / name for name in labels["names"]], points, labels))
    return sets


def backgrounds(folder, held_out=False):
    """Give the background photos, each with the `(size, centre)` of the people's faces in it."""
    people = {}
    with PEOPLE_IN_BACKGROUNDS.open(encoding="utf-8") as file:
        for row in csv.DictReader(file):
            people.setdefault(row["image"], []).append((float(row["size"]), complex(float(row["x"]), float(row["y"]))))
    paths = sorted((folder / "backgrounds").glob("*.jpg"))
    chosen = [path for number, path in enumerate(paths) if (number % HELD_OUT == 0) == held_out]
    return [(load_grey(path), np.array(people.get(path.name, []), complex).reshape(-1, 2)) for path in chosen]


def faceless(folder):
    """Give the training backgrounds that show nobody's face."""
    return [image for image, people in backgrounds(folder) if not len(people)]


def clouds(cells, side, rng):
    """Draw smooth noise with about `cells` bumps along each side."""
    noise = Image.fromarray(rng.standard_normal(np.broadcast_to(cells, 2), np.float32))
    return np.asarray(noise.resize((side, side), Image.Resampling.BICUBIC))


def polygon(outline, side, blur=1.0):
    """Give a soft mask, from 0 to 1."""
    canvas = Image.new("L", (side, side))
    ImageDraw.Draw(canvas).polygon((outline + 0.5).ravel().tolist(), fill=255)
    return np.asarray(canvas.filter(ImageFilter.BoxBlur(blur)), np.float32) / 255


def patch_of(images, side, rng):
    """Cut a square of any size out of one of the images, and scale it to `side` pixels."""
    picture = Image.fromarray(images[rng.integers(len(images))])
    extent = rng.uniform(0.25, 1) * min(picture.size)
    left, top = rng.random(2) * (np.array(picture.size) - extent)
    patch = picture.resize((side, side), Image.Resampling.BILINEAR, (left, top, left + extent, top + extent))
    return np.asarray(patch, np.float32)[:, :: rng.choice([-1, 1])]


def blended(crop, points, side, scenes, rng):
    """Put a square crop in the middle of a background, with a ragged edge. Give the picture, and the crop's corner.

    A model that learned from bare crops would look for their edges. The outline of `points` stays whole.
    """
    size, corner = len(crop), (side - len(crop)) // 2
    wide = np.pad(crop, (corner, side - size - corner), mode="symmetric" if rng.random() < 0.5 else "edge")
    ramp = np.abs(np.arange(side, dtype=np.float32) - corner - (size - 1) / 2) / (size / 2)
    power = rng.choice([2, 4, 8])
    reach = (ramp[:, None] ** power + ramp**power) ** (1 / power)
    edge = rng.uniform(0.95, 1.15) + 0.08 * clouds(int(rng.integers(5, 14)), side, rng)
    share = np.clip(0.5 + (edge - reach) / rng.uniform(0.03, 0.3), 0, 1)
    if not np.isnan(points).any():
        outline = points[ConvexHull(points).vertices]
        share = np.maximum(
            share, polygon((outline - outline.mean(axis=0)) * 1.03 + outline.mean(axis=0) + corner, side)
        )
    scene = patch_of(scenes, side, rng)
    scene = scene * float((crop.mean() / (scene.mean() + 5)) ** rng.uniform(0.3, 1))
    return scene + (wide - scene) * share, corner
