"""Label photos with MediaPipe's face landmarker, the teacher of the ready models. It needs `mediapipe==0.10.21`.

Usage: python scripts/label_faces.py face_landmarker.task OUT.npz FOLDER [--margin PIXELS] [--insist]

OUT.npz has a row for each JPEG file below FOLDER, with NaN where the teacher saw no face:

    names     (n,)         the path from FOLDER
    meshes    (n, 478, 3)  x, y and depth in the photo's pixels
    scores    (n, 52)      the action scores, named by `score_names`
    turns     (n, 3, 3)    the head's rotation
    insisted  (n,)         whether the face was found only by the second, less demanding try

The file is saved every 2,000 photos, and a second run goes on from there.
"""

import argparse
from pathlib import Path

import mediapipe
import numpy as np
from mediapipe.tasks.python import BaseOptions, vision
from mediapipe.tasks.python.vision.face_landmarker import Blendshapes
from PIL import Image

SAVE_EVERY = 2000
SHAPES = {"meshes": (478, 3), "scores": (52,), "turns": (3, 3)}


def make_teacher(model, threshold):
    options = vision.FaceLandmarkerOptions(
        BaseOptions(str(model)),
        min_face_detection_confidence=threshold,
        min_face_presence_confidence=threshold,
        output_face_blendshapes=True,
        output_facial_transformation_matrixes=True,
    )
    return vision.FaceLandmarker.create_from_options(options)


def label(teacher, photo, margin):
    """Give the mesh, the scores and the rotation, or None. The teacher misses a face that fills the photo."""
    padded = np.pad(photo, ((margin, margin), (margin, margin), (0, 0)), mode="edge")
    result = teacher.detect(mediapipe.Image(mediapipe.ImageFormat.SRGB, padded))
    if not result.face_landmarks:
        return None
    height, width = padded.shape[:2]
    mesh = np.array([(point.x, point.y, point.z) for point in result.face_landmarks[0]]) * (width, height, width)
    mesh[:, :2] -= margin + 0.5
    scores = [score.score for score in result.face_blendshapes[0]]
    return mesh, scores, result.facial_transformation_matrixes[0][:3, :3]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--margin", type=int, default=40, help="edge pixels to repeat on each side")
    parser.add_argument("--insist", action="store_true", help="try a missed photo again, with a low threshold")
    options = parser.parse_args()

    names = sorted(path.relative_to(options.folder).as_posix() for path in options.folder.rglob("*.jpg"))
    labels = {key: np.full((len(names), *shape), np.nan, np.float32) for key, shape in SHAPES.items()}
    labels |= {"names": names, "score_names": [shape.name for shape in Blendshapes], "done": 0}
    labels["insisted"] = np.zeros(len(names), bool)
    if options.out.exists():
        labels = dict(np.load(options.out))
    teacher, lenient = make_teacher(options.model, 0.5), make_teacher(options.model, 0.15)
    for row in range(int(labels["done"]), len(names)):
        photo = np.asarray(Image.open(options.folder / names[row]).convert("RGB"))
        found = label(teacher, photo, options.margin)
        if found is None and options.insist:
            found, labels["insisted"][row] = label(lenient, photo, 2 * options.margin), True
        for key, value in zip(SHAPES, found or (), strict=False):
            labels[key][row] = value
        if (row + 1) % SAVE_EVERY == 0 or row + 1 == len(names):
            draft = options.out.with_suffix(".part.npz")
            np.savez(draft, **(labels | {"done": row + 1}))
            draft.replace(options.out)


if __name__ == "__main__":
    main()
