"""Measure the ready smile and actions models on faces that they never saw.

python -m benchmarks.ready_expressions --fer2013 FER --fairface FAIRFACE --labels LABELS

FER has the folder `test`, and FAIRFACE the folder `val`. LABELS holds `fairface-val.npz` from scripts/label_faces.py.
A part whose folders are not given is left out.
"""

import argparse
import csv
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from skaam import load_pretrained
from skaam._features.actions import NAMES
from skaam._images import load_grey
from skaam.datasets import load_imm

from .cases import add_folder_options
from .report import judged, print_table, seconds
from .teacher_actions import teacher_actions

HEADER = ("What", "Target", "Figure", "")
LEAST_CORRELATIONS = {"smile": 0.96} | {name: 0.9 for name in NAMES if {"brow", "lid", "blink"} & {*name.split("_")}}
TURNS = (-25, -10, 10, 25)  # degrees, clockwise
CAMERAS = {"b": "to one side", "c": "farther to that side", "d": "below", "e": "above"}  # MUCT's, against camera a


def masked(face, number):
    """Draw a plain mask from the nose to the chin, in one of a few greys."""
    picture, points = Image.fromarray(load_grey(face.source)), face.landmarks
    outline = np.r_[points[2:13], [(points[[31, 36]].mean(axis=0) + 2 * points[67]) / 3]]
    ImageDraw.Draw(picture).polygon(outline.ravel().tolist(), fill=(30, 130, 190, 235)[number // 2 % 4])
    return picture


def smile_on_imm(folder):
    model, imm = load_pretrained("smile", on_failure="nan"), load_imm(folder)
    rows = np.flatnonzero(imm.target < 2)
    faces = model["fitter"].transform([imm.data[row].image for row in rows])
    right = model[1:].predict(faces) == model.classes_[imm.target[rows]]
    yield judged("Smile, accuracy on IMM", 100 * right.mean(), 95, unit="%")
    shares = model.predict_proba([masked(face, number) for number, face in enumerate(faces)])
    yield "Smile on IMM with masks: faces found", "", int(np.isfinite(shares[:, 0]).sum()), ""
    yield judged("… of which get a probability above 0.8", 100 * (shares.max(axis=1) > 0.8).mean(), high=5, unit="%")
    one = [replace(faces[0], image=load_grey(faces[0].source))]
    for name, method in {"smile": model[1:].predict_proba, "actions": load_pretrained("actions")[1:].transform}.items():
        yield f"Time of {name} for one found face, ms", "", 1000 * seconds(lambda: method(one), 200), ""  # noqa: B023


def smile_on_fer2013(folder):
    model = load_pretrained("smile", detector="cropped")
    paths = [path for path in sorted(folder.glob("test/*/*.jpg")) if path.name.count(".jpg") == 1]
    classes, smiling = np.array([path.parent.name for path in paths]), 100 * (model.predict(paths) == "smiling")
    yield judged("FER2013's happy crops called smiling", smiling[classes == "happy"].mean(), 80, unit="%")
    cross = np.isin(classes, ["angry", "disgust"])
    yield judged("… angry or disgusted", smiling[cross].mean(), high=10, unit="%")
    for name in sorted(set(classes) - {"happy"}):
        yield f"… {name}", "", float(smiling[classes == name].mean()), ""


def actions_on_fairface(folder, labels):
    """Compare with the teacher on all the faces that it scored, and by group if FairFace's table is there."""
    wanted = teacher_actions(labels)
    scored = ~np.isnan(wanted[:, 0])
    wanted, names = wanted[scored], labels["names"][scored]
    found = load_pretrained("actions", detector="cropped").transform([folder / "val" / name for name in names])
    yield "FairFace's val: faces that the teacher scored", "", len(names), ""
    for name, own, theirs in zip(NAMES, found.T, wanted.T, strict=True):
        if name in ("yaw", "pitch", "roll"):
            yield judged(f"{name}, mean difference", np.abs(own - theirs).mean(), high=2.5, unit="°")
        else:
            yield judged(f"{name}, correlation", np.corrcoef(own, theirs)[0, 1], LEAST_CORRELATIONS.get(name, 0.8))
    for table in [*folder.glob("*val.csv"), *folder.parent.glob("*val.csv")][:1]:
        with table.open(encoding="utf-8", newline="") as file:
            people = {Path(row["file"]).name: row for row in csv.DictReader(file)}
        for column in ("gender", "race"):
            groups = np.array([people[name][column] for name in names])
            for group in np.unique(groups):
                pairs = zip(found[groups == group, 3:].T, wanted[groups == group, 3:].T, strict=True)
                yield f"{group}, mean correlation", "", float(np.mean([np.corrcoef(*p)[0, 1] for p in pairs])), ""


def pose_on_muct(folder):
    """Check the angles where they are known without the teacher: between MUCT's cameras, and in turned copies."""
    model, fronts = load_pretrained("actions"), sorted(folder.glob("jpg/i????a-*.jpg"))[::8]
    angles = model.transform(fronts)[:, :3]
    for camera, place in CAMERAS.items():
        change = model.transform([p.with_name(p.name.replace("a-", f"{camera}-")) for p in fronts])[:, :3] - angles
        axis = int(camera in "de")
        figures = np.nanpercentile(change[:, axis], [5, 50, 95])
        yield (
            f"{NAMES[axis]} from the camera {place}: 5%, median, 95%",
            "",
            "{:.1f}, {:.1f}, {:.1f}".format(*figures),
            "",
        )
    photos = [Image.open(path) for path in fronts[::3]]
    turned = [model.transform([photo.rotate(-turn, Image.Resampling.BILINEAR) for photo in photos]) for turn in TURNS]
    errors = np.abs([each[:, :3] - angles[::3] - (0, 0, turn) for each, turn in zip(turned, TURNS, strict=True)])
    for name, error in zip(NAMES, np.nanmean(errors, axis=(0, 1)), strict=False):
        yield f"{name} in photos turned by up to {max(TURNS)}°, mean error", "", float(error), ""


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add_folder_options(parser)
    for name in ("--fer2013", "--fairface", "--labels"):
        parser.add_argument(name, type=Path)
    options = parser.parse_args()
    print_table(HEADER, smile_on_imm(options.data / "imm"))
    if options.fer2013:
        print_table(HEADER, smile_on_fer2013(options.fer2013))
    if options.fairface and options.labels:
        print_table(HEADER, actions_on_fairface(options.fairface, np.load(options.labels / "fairface-val.npz")))
    print_table(HEADER, pose_on_muct(options.data / "muct"))


if __name__ == "__main__":
    main()
