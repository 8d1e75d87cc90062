"""Label photos with MediaPipe's face landmarker, the teacher of the ready models.

It needs `pip install mediapipe==0.10.21 ai-edge-litert`.

Usage: python scripts/label_faces.py face_landmarker.task OUT.npz FOLDER [--margin PIXELS] [--insist]

OUT.npz has a row for each JPEG file below FOLDER, with NaN where the teacher saw no face:

    names     (n,)         the path from FOLDER
    meshes    (n, 478, 3)  x, y and depth in the photo's pixels
    scores    (n, 52)      the action scores, named by `score_names`
    turns     (n, 3, 3)    the head's rotation
    insisted  (n,)         whether the landmarker gave up, so that the row has at most a mesh, from `insist`

The file is saved every 2,000 photos, and a second run goes on from there.
"""

import argparse
from pathlib import Path
from zipfile import ZipFile

import mediapipe
import numpy as np
from ai_edge_litert.interpreter import Interpreter
from mediapipe.tasks.python import BaseOptions, vision
from mediapipe.tasks.python.vision.face_landmarker import Blendshapes
from PIL import Image

SAVE_EVERY = 2000
SHAPES = {"meshes": (478, 3), "scores": (52,), "turns": (3, 3)}
SIDE = 256  # of the mesh network's input
FOREHEAD, CHIN = 10, 152
CHECKED = [33, 133, 61, 98, 1, 327, 291, 362, 263]  # corners of the eyes, mouth and nose; reversed, their mirror images
LEAST_PRESENCE, AGREEMENT = -11, 0.025


def make_teacher(model):
    options = vision.FaceLandmarkerOptions(
        BaseOptions(str(model)),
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


def mesh_network(model):
    """Take the network that places the mesh out of the landmarker's file."""
    network = Interpreter(model_content=ZipFile(model).read("face_landmarks_detector.tflite"), num_threads=1)
    network.allocate_tensors()
    return network


def mesh_in(network, picture, across, down, centre):
    """Give the mesh, and the log odds of a face, in the square that has these two sides and this centre."""
    across, down, corner = across / SIDE, down / SIDE, centre - (across + down) / 2
    to_picture = (across.real, down.real, corner.real, across.imag, down.imag, corner.imag)
    square = picture.transform((SIDE, SIDE), Image.Transform.AFFINE, to_picture, Image.Resampling.BILINEAR)
    network.set_tensor(network.get_input_details()[0]["index"], np.asarray(square, np.float32)[None] / 255)
    network.invoke()
    mesh, presence = (network.get_tensor(output["index"]) for output in network.get_output_details()[:2])
    x, y, depth = mesh.reshape(-1, 3).T
    return corner + x * across + y * down, depth * abs(across), presence.item()


def insist(network, photo):
    """Place the mesh on a face that fills the photo, mostly a profile. Keep it if the mirror image gives the same."""
    margin = len(photo) // 2
    picture = Image.fromarray(np.pad(photo, ((margin, margin), (margin, margin), (0, 0)), mode="edge"))
    side = 1.34 * len(photo)
    points, _, _ = mesh_in(network, picture, side, 1j * side, complex(*picture.size) / 2)
    turn = np.exp(1j * np.angle((points[CHIN] - points[FOREHEAD]) / 1j))
    upright = np.c_[(points / turn).real, (points / turn).imag]
    side = 1.5 * np.ptp(upright, axis=0).max() * turn
    centre = turn * complex(*(upright.min(axis=0) + upright.max(axis=0))) / 2
    points, depth, presence = mesh_in(network, picture, side, 1j * side, centre)
    if presence < LEAST_PRESENCE:
        return None
    mirrored, _, _ = mesh_in(network, picture, -side, 1j * side, centre)
    if np.abs(points[CHECKED] - mirrored[CHECKED[::-1]]).mean() > AGREEMENT * abs(side):
        return None
    return (np.c_[points.real - margin - 0.5, points.imag - margin - 0.5, depth],)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--margin", type=int, default=40, help="edge pixels to repeat on each side")
    parser.add_argument("--insist", action="store_true", help="try a missed face of a tight crop again")
    options = parser.parse_args()

    names = sorted(path.relative_to(options.folder).as_posix() for path in options.folder.rglob("*.jpg"))
    labels = {key: np.full((len(names), *shape), np.nan, np.float32) for key, shape in SHAPES.items()}
    labels |= {"names": names, "score_names": [shape.name for shape in Blendshapes], "done": 0}
    labels["insisted"] = np.zeros(len(names), bool)
    if options.out.exists():
        labels = dict(np.load(options.out))
    teacher, network = make_teacher(options.model), mesh_network(options.model)
    for row in range(int(labels["done"]), len(names)):
        photo = np.asarray(Image.open(options.folder / names[row]).convert("RGB"))
        found = label(teacher, photo, options.margin)
        if found is None and options.insist:
            found, labels["insisted"][row] = insist(network, photo), True
        for key, value in zip(SHAPES, found or (), strict=False):
            labels[key][row] = value
        if (row + 1) % SAVE_EVERY == 0 or row + 1 == len(names):
            draft = options.out.with_suffix(".part.npz")
            np.savez(draft, **(labels | {"done": row + 1}))
            draft.replace(options.out)


if __name__ == "__main__":
    main()
