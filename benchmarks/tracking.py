"""Measure `track` against fitting each frame alone, and print the tables of docs/benchmarks.md.

python -m benchmarks.tracking [DATA]           clips made from IMM's test people
python -m benchmarks.tracking --clip FOLDER    a real clip: frames with their .pts files, such as Talking Face
"""

import argparse
import os
import time
from functools import partial
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from skaam import AAMFitter, ASMFitter, CascadeFitter, DAAMFitter, Face
from skaam._core.geometry.errors import object_sizes
from skaam.datasets import load_folder

from .cases import load_case
from .report import print_table
from .sequences import HEIGHT, SCENES, WIDTH, by_person, make_clip

FITTERS = {"ASM": ASMFitter, "AAM": AAMFitter, "DAAM": DAAMFitter, "Cascade": CascadeFitter}
PUBLISHED = partial(DAAMFitter, metric="riemann", weighting="linear", shape_prior=False)
_N_PEOPLE = 4
_TRAINING_FRAMES = 40
_STILLS_HEADER = [
    "Model",
    *(f"{measure}: {way}" for measure in ("Error", "Motion", "ms") for way in ("alone", "true box", "tracked")),
]
_SCENES_HEADER = ["Model", "Light", "Occluder", "Exit", "Lost in view", "Seen while away", "Frames to find again"]


def tracked(fitter, clip):
    return [face.landmarks for face in fitter.track(face.image for face in clip)]


def alone(fitter, clip):
    return fitter.predict([face.image for face in clip])


def in_true_boxes(fitter, clip):
    """Stills from a start that no detector could give: the square around the true points."""
    points = np.array([face.landmarks for face in clip])
    centres, halves = (points.min(axis=1) + points.max(axis=1)) / 2, np.ptp(points, axis=1).max(axis=1)[:, None] / 2
    boxes = np.c_[centres - halves, centres + halves]
    return fitter.predict([Face(face.image, box=box) for face, box in zip(clip, boxes, strict=True)])


def run(way, fitters, clips):
    """Give the true and found points, `(clips, frames, k, 2)`, and the milliseconds a frame."""
    way(fitters[0], clips[0][:3])  # compile first
    began = time.process_time()
    found = np.array([way(fitter, clip) for fitter, clip in zip(fitters, clips, strict=True)])
    elapsed = time.process_time() - began
    return np.array([[face.landmarks for face in clip] for clip in clips]), found, 1e3 * elapsed / found[..., 0, 0].size


def errors(truth, found):
    """Give the mean error of the points, and of their moves between frames, in % of the true shape's diagonal."""
    sizes = object_sizes(truth.reshape(-1, *truth.shape[2:]), None).reshape(*truth.shape[:2], 1)
    misses = found - truth
    places, moves = np.linalg.norm(misses, axis=-1), np.linalg.norm(np.diff(misses, axis=1), axis=-1)
    return 100 * np.nanmean(places / sizes), 100 * np.nanmean(moves / sizes[:, 1:])


def against_stills(fitters, clips, unscored=()):
    columns = []
    for way in (alone, in_true_boxes, tracked):
        truth, found, milliseconds = run(way, fitters, clips)
        found[:, unscored] = np.nan
        error, motion = errors(truth, found)
        columns.append([f"{error:.2f}", f"{motion:.3f}", f"{milliseconds:.2f}"])
    return [cell for row in zip(*columns, strict=True) for cell in row]


def in_hard_scenes(fitters, clips):
    cells, lost, imagined, delays = [], 0, 0, []
    for scene in SCENES[1:]:
        truth, found, _ = run(tracked, fitters, clips[scene])
        inside, seen = ((truth >= 0) & (truth < (WIDTH, HEIGHT))).all(axis=-1), ~np.isnan(found[..., 0, 0])
        in_view, away = inside.all(axis=-1), ~inside.any(axis=-1)
        cells.append(f"{errors(truth, found)[0]:.2f}")
        lost, imagined = lost + (in_view & ~seen).sum(), imagined + (away & seen).sum()
        for clip in np.flatnonzero(away.any(axis=1)):
            gone = away[clip].argmax()
            back = gone + in_view[clip, gone:].argmax()
            delays.append(np.r_[seen[clip, back:], True].argmax())
    return [*cells, lost, imagined, max(delays)]


def made_clips(data):
    train, test = load_case(data, "imm")
    people = by_person(test)[:_N_PEOPLE]
    clips = {scene: [make_clip(photos, scene, seed) for seed, photos in enumerate(people)] for scene in SCENES}
    models = {name: [make(on_failure="nan").fit(train)] * len(people) for name, make in FITTERS.items()}
    for name, make in (("DAAM, one person", DAAMFitter), ("Published DAAM, one person", PUBLISHED)):
        models[name] = [make(on_failure="nan").fit(photos) for photos in people]
    print_table(_STILLS_HEADER, [[name, *against_stills(each, clips["motion"])] for name, each in models.items()])
    print_table(_SCENES_HEADER, [[name, *in_hard_scenes(each, clips)] for name, each in models.items()])


def real_clip(folder):
    """Train on frames spread evenly over the clip, and score the others."""
    clip = [face for face in load_folder(folder).data if face.landmarks is not None]
    chosen = np.unique(np.linspace(0, len(clip) - 1, min(_TRAINING_FRAMES, len(clip) // 5)).astype(int))
    rows = []
    for name, make in {**FITTERS, "Published DAAM": PUBLISHED}.items():
        fitter = make(on_failure="nan").fit([clip[index] for index in chosen])
        rows.append([name, *against_stills([fitter], [clip], chosen)])
    print_table(_STILLS_HEADER, rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", nargs="?", type=Path, default=os.environ.get("SKAAM_DATA", "data"))
    parser.add_argument("--clip", type=Path)
    arguments = parser.parse_args()
    with threadpool_limits(1):
        real_clip(arguments.clip) if arguments.clip else made_clips(arguments.data)


if __name__ == "__main__":
    main()
