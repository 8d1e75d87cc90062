"""Whether each person keeps one `face` number, on clips in which London portraits cross, leave, return and are cut.

python -m benchmarks.crowds [--clips N] [--save FOLDER]
"""

import argparse
import tempfile
from collections import Counter, defaultdict
from itertools import product
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter
from threadpoolctl import threadpool_limits

from skaam import analyze
from skaam._video import video_writer

from .cases import add_folder_options
from .report import print_table

WIDTH, HEIGHT, N_FRAMES, RATE = 640, 360, 90, 30
_HEAD = (0.2, 0.08, 0.8, 0.92)  # the part of a portrait that is cut out, in its sides
_FACE_RADIUS = 0.19  # in a portrait's sides, around its centre
_NOISE = 3.0  # grey levels

# For each person, from back to front: times from 0 to 1, and the portrait's x at each. NaN hides the person.
SCENES = {
    "cross": [([0, 1], [110, 530]), ([0, 1], [530, 110])],
    "pass in front": [([0, 1], [320, 320]), ([0, 0.5, 1], [80, 560, 80])],
    "leave and return": [([0, 0.3, 0.55, 0.9], [200, -150, -150, 200]), ([0, 1], [450, 480])],
    "take the other's place": [
        ([0, 0.25, 0.7, 0.95], [200, -150, -150, 200]),
        ([0.2, 0.45, 0.5, 0.7], [-150, 200, 200, 520]),
    ],
    "cut to another and back": [
        ([0, 0.33, 0.331, 0.669, 0.67], [320, 320, np.nan, np.nan, 320]),
        ([0.33, 0.331, 0.669, 0.67], [np.nan, 320, 320, np.nan]),
    ],
}


def portraits(data):
    """Give each person's neutral and smiling photo."""
    folders = [sorted((data / "london" / name).glob("*.jpg")) for name in ("neutral_front", "smiling_front")]
    return list(zip(*folders, strict=True))


def make_clip(path, people, scene, rng):
    """Write a video, and give each frame's `{person: (x, y, radius, is wholly visible)}`.

    Each person sways, and smiles from a moment of their own on, so that many return with another expression.
    """
    count = len(people)
    sides, phases, smiles = rng.integers(200, 280, count), rng.uniform(0, 2 * np.pi, count), rng.random(count)
    photos = [[Image.open(p).resize((side, side)) for p in pair] for pair, side in zip(people, sides, strict=True)]
    truths = []
    with video_writer(path) as add:
        for frame in range(N_FRAMES):
            time, canvas, truth = frame / N_FRAMES, Image.new("RGB", (WIDTH, HEIGHT), (150, 155, 160)), {}
            for person, ((times, xs), side) in enumerate(zip(SCENES[scene], sides, strict=True)):
                x, sway = np.interp(time, times, xs), np.sin(9 * time + phases[person])
                if np.isnan(x):
                    continue
                y, radius, mask = HEIGHT / 2 + 6 * sway, _FACE_RADIUS * side, Image.new("L", (side, side))
                ImageDraw.Draw(mask).ellipse([side * edge for edge in _HEAD], 255)
                head = photos[person][int(time > smiles[person])].rotate(8 * sway, Image.Resampling.BILINEAR)
                canvas.paste(head, (round(x - side / 2), round(y - side / 2)), mask.filter(ImageFilter.BoxBlur(2)))
                for other, (ox, oy, other_radius, _) in truth.items():
                    if abs(ox - x) < other_radius + side * (0.5 - _HEAD[0]):
                        truth[other] = ox, oy, other_radius, False
                truth[person] = x, y, radius, radius < x < WIDTH - radius
            noise = _NOISE * rng.standard_normal((HEIGHT, WIDTH, 1), np.float32)
            add(np.clip(np.asarray(canvas) + noise, 0, 255).astype(np.uint8), frame / RATE)
            truths.append(truth)
    return truths


def tally(rows, truths):
    """Count the visible faces, those with a row, the numbers that two people had, and the further numbers of one."""
    found, owners = set(), defaultdict(Counter)
    for row in rows:
        if row["error"] is None:
            x = (row["box_left"] + row["box_right"]) / 2
            near = [one for one, (at, _, radius, _) in truths[row["frame"]].items() if abs(at - x) < radius]
            person = max(near, default=None)  # the one in front
            if len(near) > 1:  # a face that peeps out behind another is nearer to its own place
                gaps = {one: abs(truths[row["frame"]][one][0] - x) for one in near}
                person = person if gaps[person] < truths[row["frame"]][person][2] / 2 else min(near, key=gaps.get)
            owners[row["face"]][person] += 1
            found.add((row["frame"], person))
    visible = {(frame, one) for frame, truth in enumerate(truths) for one, (*_, whole) in truth.items() if whole}
    n_people = len(set().union(*owners.values()) - {None})
    swaps = sum(len(counts.keys() - {None}) > 1 for counts in owners.values())
    return np.array([len(visible), len(visible & found), swaps, max(len(owners) - n_people, 0)])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add_folder_options(parser)
    parser.add_argument("--clips", type=int, default=10, help="of each scene, each with other people")
    parser.add_argument("--save", type=Path, help="keep the clips in this folder")
    options = parser.parse_args()
    people, totals = portraits(options.data)[51:], defaultdict(int)  # the first 51 served to set the limits
    with tempfile.TemporaryDirectory() as folder, threadpool_limits(1):
        for (kind, scene), number in product(enumerate(SCENES), range(options.clips)):
            rng, path = np.random.default_rng([kind, number]), Path(options.save or folder, f"{kind}-{number}.mp4")
            truths = make_clip(path, [people[row] for row in rng.choice(len(people), 2, replace=False)], scene, rng)
            counts = tally(analyze(path), truths)
            totals[scene] += counts
        totals["all"] = sum(totals.values())
    header = ["Scene", "Visible faces", "With a row, % (target ≥ 95)", "Swaps (target 0)", "Needless new numbers"]
    print_table(header, ([scene, n, 100 * float(rows / n), *rest] for scene, (n, rows, *rest) in totals.items()))


if __name__ == "__main__":
    main()
