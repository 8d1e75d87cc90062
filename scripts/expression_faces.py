"""The training faces of the ready smile and actions models, with the points that the ready fitter finds in them."""

import io
import pickle
from pathlib import Path
from typing import NamedTuple

import numpy as np
from photos import blended, clouds, faceless, labelled_sets, parser_for, patch_of, polygon
from PIL import Image, ImageFilter, ImageOps
from tqdm import tqdm

from skaam import Face, FittedFace, load_pretrained
from skaam._images import load_grey

CROP_SIDES = (36, 200)  # of a degraded copy, in pixels
MASKED_SHARE = 0.15  # of FairFace's faces get a further copy with a hidden mouth
LONDON_COPIES = 12
WORST_FIT = 0.08  # mean distance from the teacher's points, in face sizes; beyond it the scores are of something else
MOUTH, CHIN, NOSE_TIP, EYES = slice(48, 67), 7, 67, [31, 36]  # of MUCT's points


class Sample(NamedTuple):
    face: FittedFace
    source: str  # "fairface" or "london"
    row: int  # of the teacher's labels
    kind: str  # "plain", "degraded" or "masked"


def degraded(pixels, rng):
    """Change the tones, and add blur, noise and JPEG blocks."""
    picture = Image.fromarray((255 * (pixels.clip(0, 255) / 255) ** rng.lognormal(0, 0.25)).astype(np.uint8))
    if rng.random() < 0.4:
        picture = picture.filter(ImageFilter.GaussianBlur(rng.uniform(0.2, 0.5 + picture.width / 120)))
    if rng.random() < 0.2:
        picture = ImageOps.equalize(picture)
    noise = rng.standard_normal(pixels.shape, np.float32) * rng.exponential(1.5)
    picture = Image.fromarray((np.asarray(picture) + noise).clip(0, 255).astype(np.uint8))
    picture.save(file := io.BytesIO(), "JPEG", quality=int(rng.integers(50, 100)))
    return np.asarray(Image.open(file))


def with_hidden_mouth(pixels, points, scenes, rng):
    """Cover the mouth with a mask, a scarf, a bar or a thing, either plain with folds or cut from a background."""
    side, mouth = len(pixels), points[MOUTH]
    size, centre, draw = np.ptp(points, axis=0).max(), mouth.mean(axis=0), rng.random()
    if draw < 0.55:  # from the nose to below the chin, and out to the jaw
        top = points[NOSE_TIP] + rng.uniform(-0.1, 0.75) * (points[EYES].mean(axis=0) - points[NOSE_TIP])
        first = rng.integers(1, 4)
        jaw = centre + (points[first : 15 - first] - centre) * rng.uniform(0.9, 1.25)
        outline = np.r_[jaw, [top]]
    else:
        half = np.abs(mouth - centre).max(axis=0) + size * rng.uniform(0.05, [0.35, 0.2])
        turns = np.exp(2j * np.pi * (np.arange(4) + 0.5) / 4) * 2**0.5
        if draw > 0.75:
            turns = np.exp(2j * np.pi * np.arange(10) / 10) * rng.uniform(1.05, 1.4, 10)
        outline = centre + half * np.c_[turns.real, turns.imag]
    folds = clouds((int(rng.integers(4, 40)), int(rng.integers(2, 10))), side, rng)
    cover = rng.uniform(10, 245) + rng.exponential(8) * folds if rng.random() < 0.6 else patch_of(scenes, side, rng)
    return pixels + (cover - pixels) * polygon(outline, side, side / 200)


def copy_of(crop, points, scenes, rng, masked):
    """Shrink a square crop, put it into a background and degrade it. Give the face and the teacher's points in it."""
    side = int(np.exp(rng.uniform(*np.log(CROP_SIDES))))
    small = np.asarray(Image.fromarray(crop).resize((side, side), Image.Resampling.BILINEAR), np.float32)
    points, corner = (points + 0.5) * side / len(crop) - 0.5, 0
    if rng.random() < 0.6:
        small, corner = blended(small, points, int(1.3 * side), scenes, rng)
    points = points + corner
    return in_a_box(degraded(with_hidden_mouth(small, points, scenes, rng) if masked else small, rng), points, rng)


def in_a_box(image, points, rng):
    low, high = points.min(axis=0), points.max(axis=0)
    half = (high - low).max() / 2 * rng.lognormal(0, 0.05)
    middle = (low + high) / 2 + rng.normal(0, 0.06 * half, 2)
    return Face(image, box=(*(middle - half), *(middle + half))), points


def found_samples(options, fairface, london):
    rng, scenes, fitter = np.random.default_rng(0), faceless(options.data), load_pretrained("landmarks")

    def searched(source, row, kind, face, points):
        (found,) = fitter.transform([face])
        error = np.linalg.norm(found.landmarks - points, axis=1).mean() / np.ptp(points, axis=0).max()
        return [Sample(found, source, int(row), kind)] if error < WORST_FIT * (1 + (kind == "masked")) else []

    samples = []
    for row in tqdm(np.flatnonzero(~np.isnan(fairface.labels["scores"][:, 0])), "FairFace", disable=None):
        crop, points = load_grey(fairface.paths[row]), fairface.points[row]
        samples += searched("fairface", row, "plain", *in_a_box(crop, points, rng))
        for kind in ["degraded", "masked"][: 1 + (rng.random() < MASKED_SHARE)]:
            samples += searched("fairface", row, kind, *copy_of(crop, points, scenes, rng, kind == "masked"))
    for row, (path, points) in enumerate(zip(london.paths, london.points, strict=True)):
        photo, half = Image.fromarray(load_grey(path)), 0.62 * np.ptp(points, axis=0).max()
        corner = np.round((points.min(axis=0) + points.max(axis=0)) / 2 - half)
        crop, points = np.asarray(photo.crop((*corner, *(corner + int(2 * half))))), points - corner
        samples += searched("london", row, "plain", *in_a_box(crop, points, rng))
        for kind in ["degraded"] * LONDON_COPIES + ["masked"]:
            samples += searched("london", row, kind, *copy_of(crop, points, scenes, rng, kind == "masked"))
    return samples


def load_samples(description):
    """Read the command line. Give the samples, and FairFace and the London set with the teacher's labels."""
    parser = parser_for(description)
    parser.add_argument("--state", type=Path, default=Path("build/expression-faces.pickle"))
    options = parser.parse_args()
    fairface, _, london = labelled_sets(options, 76)
    if not options.state.exists():
        options.state.parent.mkdir(parents=True, exist_ok=True)
        options.state.write_bytes(pickle.dumps(found_samples(options, fairface, london)))
    with options.state.open("rb") as file:
        return pickle.load(file), fairface, london
