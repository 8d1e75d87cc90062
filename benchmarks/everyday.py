"""The ready models on everyday photos, beside YuNet and MediaPipe.

python -m benchmarks.everyday [--parts wider points hard fairface portrait] [--fairface FOLDER --labels FOLDER]

The peers' model files, yunet.onnx and face_landmarker.task, lie in the folder of --environments.
"""

import argparse
import csv
import json
import subprocess
import time
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image

from scripts.teacher import points_of
from skaam import Face, clear_cache, load_pretrained
from skaam._images import load_grey, load_rgb
from skaam.metrics import landmark_error

from .cases import DRIVERS, add_folder_options, load_case
from .report import judged, print_table

EYES_AND_MOUTH = np.arange(36, 68)
HEADER = ["What", "Target", "Figure", ""]


def run_peer(options, peer, paths):
    """Give what a peer found in each photo, and its mean time in ms, without decoding."""
    model = options.environments / ("yunet.onnx" if peer == "yunet" else "face_landmarker.task")
    with TemporaryDirectory() as folder:
        out = Path(folder, "found.json")
        command = [options.environments / "mediapipe/bin/python", DRIVERS / "run_ready.py", peer, model, out, *paths]
        subprocess.run(command, check=True, capture_output=True)
        result = json.loads(out.read_text())
    return result["found"], 1000 * np.mean(result["seconds"][1:])


def timed(function, paths):
    """Run on each decoded colour photo once, as the peers do. Give the results, and the mean time in ms."""
    for path in paths[:20]:
        function(load_rgb(path))
    clear_cache()
    results, seconds = [], 0.0
    for photo in map(load_rgb, paths):
        began = time.process_time()
        results.append(function(photo))
        seconds += time.process_time() - began
    return results, 1000 * seconds / len(paths)


def overlaps(found, true):
    """Give the intersection over union of each found box with each true one."""
    found, true = np.reshape(found, (-1, 1, 4)), np.reshape(true, (1, -1, 4))
    shared = (np.minimum(found[..., 2:], true[..., 2:]) - np.maximum(found[..., :2], true[..., :2])).clip(0).prod(-1)
    return shared / (sum((boxes[..., 2:] - boxes[..., :2]).prod(-1) for boxes in (found, true)) - shared)


def wider_faces(options):
    faces = defaultdict(list)
    with (options.data / "wider/faces.csv").open() as file:
        for name, *numbers in list(csv.reader(file))[1:]:
            faces[options.data / "wider" / name].append(list(map(float, numbers)))
    return {path: np.array(rows) for path, rows in faces.items()}


def recall_and_false_boxes(found, faces):
    matches = [overlaps(boxes, rows[:, :4]) >= 0.3 for boxes, rows in zip(found, faces, strict=True)]
    hits = np.concatenate([match.any(axis=0)[rows[:, 4] > 0] for match, rows in zip(matches, faces, strict=True)])
    return 100 * hits.mean(), np.mean([(~match.any(axis=1)).sum() for match in matches])


def wider(options):
    faces, fitter = wider_faces(options), load_pretrained(options.model)
    found, ours = timed(lambda photo: [face.box for face in fitter.find_faces(photo)], list(faces))
    peer_found, theirs = run_peer(options, "yunet", list(faces))
    (recall, false), (peer_recall, peer_false) = (
        recall_and_false_boxes(f, faces.values()) for f in (found, peer_found)
    )
    yield judged("WIDER: recall, %", recall, low=88)
    yield judged("false boxes a photo", false, high=0.1)
    yield judged("times faster than YuNet", theirs / ours, low=2)
    figures = {"ms a photo": ours, "YuNet: recall, %": peer_recall, "false boxes": peer_false, "ms": theirs}
    yield from ((name, None, float(figure), None) for name, figure in figures.items())


def points(options):
    fitter = load_pretrained("landmarks68")
    for name, target in {"lfpw": 3.3, "helen": 3.6, "afw": 4.5}.items():
        test = load_case(options.data, name)[1]
        errors = 100 * landmark_error(test, fitter.predict(test))
        yield judged(f"{name}: mean error from the box (median {np.median(errors):.2f})", errors.mean(), high=target)


def inner_errors(true, found):
    """Give the mean error of the eye and mouth points, in % of the outer eye corners' distance. NaN is infinite."""
    true, found = np.array(true), np.array([face.landmarks for face in found])
    distances = np.linalg.norm(true - found, axis=2)[:, EYES_AND_MOUTH].mean(axis=1)
    return np.nan_to_num(100 * distances / np.linalg.norm(true[:, 36] - true[:, 45], axis=1), nan=np.inf)


def upside_down(face):
    image = load_grey(face.image)
    return Face(np.ascontiguousarray(image[::-1, ::-1]), np.array(image.shape[::-1]) - 1 - face.landmarks)


def tight_crop(face):
    low, high = face.landmarks.min(axis=0), face.landmarks.max(axis=0)
    side = 0.88 * (high - low).max()
    corner = (low + high - side) / 2
    padded = Image.fromarray(np.pad(load_grey(face.image), 200, mode="edge"))
    crop = padded.resize((48, 48), Image.Resampling.BILINEAR, (*(corner + 200.5), *(corner + 200.5 + side)))
    return Face(np.asarray(crop), (face.landmarks - corner) * 48 / side - 0.5)


def head_box(face):
    low, high = face.landmarks.min(axis=0), face.landmarks.max(axis=0)
    return Face(face.image, face.landmarks, (*(low - (high - low) * (0.2, 0.6)), *(high + (high - low) * (0.2, 0.1))))


def hard_cases(fitter, faces):
    for change, target in {upside_down: 90, tight_crop: 95, head_box: 95}.items():
        changed = [change(face) for face in faces]
        found = fitter.transform(changed)
        errors = inner_errors([face.landmarks for face in changed], found)
        sure = np.array([face.confidence >= 0.5 for face in found])
        name = change.__name__.replace("_", " ")
        yield judged(f"{name}: right, %", 100 * np.mean(errors <= 10), low=target)
        yield judged(f"{name}: confidently wrong, %", 100 * np.mean(sure & (errors > 20)), high=1)


def hard(options):
    return hard_cases(load_pretrained("landmarks68", on_failure="nan"), load_case(options.data, "helen")[1])


def fairface(options):
    labels = np.load(options.labels / "fairface-val.npz")
    with (options.fairface / "fairface_label_val.csv").open() as file:
        people = {Path(row["file"]).name: row for row in csv.DictReader(file)}
    fitter, names = load_pretrained("landmarks68", on_failure="nan"), labels["names"]
    photos = (np.pad(load_grey(options.fairface / "fair_face/val" / name), 40, mode="edge") for name in names)
    found = [fitter.transform([photo])[0] for photo in photos]
    teacher = points_of(labels["meshes"], 68) + 40
    errors, taught = inner_errors(teacher, found), ~np.isnan(teacher[:, 0, 0])
    sure = np.array([face.confidence >= 0.5 for face in found])
    good = sure & (~taught | (errors <= 10))
    yield judged("FairFace: confident, and right where the teacher has points, %", 100 * good.mean(), low=93)
    yield judged("confidently wrong where it has points, %", 100 * np.mean((sure & (errors > 20))[taught]), high=1)
    shares = {"confident": sure, "the teacher has points": taught, "good where the teacher has points": good[taught]}
    yield from ((f"{name}, %", None, 100 * share.mean(), None) for name, share in shares.items())
    for column in ("race", "gender", "age"):
        groups = np.array([people[name][column] for name in names])
        by_group = {group: 100 * good[groups == group].mean() for group in np.unique(groups)}
        if column == "race":
            yield judged("largest gap between races, points", np.ptp(list(by_group.values())), high=3)
        for group, share in by_group.items():
            yield f"{group} (the teacher finds {100 * taught[groups == group].mean():.0f}%)", None, share, None


def portrait(options):
    paths, model = sorted((options.data / "imm").glob("*.jpg")), load_pretrained("smile")
    ours, theirs = timed(lambda photo: model.predict_proba([photo]), paths)[1], run_peer(options, "mediapipe", paths)[1]
    yield judged(f"640×480 to the smile: {ours:.2f} ms, MediaPipe {theirs:.2f}; times faster", theirs / ours, low=3)


def main():
    parts = {part.__name__: part for part in (wider, points, hard, fairface, portrait)}
    parser = argparse.ArgumentParser(description=__doc__)
    add_folder_options(parser)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--model", default="landmarks", help="the ready model whose find_faces is measured")
    parser.add_argument("--fairface", type=Path, help="the folder of fair_face/val and fairface_label_val.csv")
    parser.add_argument("--labels", type=Path, help="the folder of fairface-val.npz, from scripts/label_faces.py")
    options = parser.parse_args()
    for name in options.parts:
        print_table(HEADER, parts[name](options))


if __name__ == "__main__":
    main()
