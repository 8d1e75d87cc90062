"""Turn the teacher's meshes into the points of a scheme.

Each point is a fixed mix of nearby vertices. The jaw of a turned face is marked on its outline, which slides over the
cheek, so a jaw point's mix also takes in the vertex of its row that lies farthest out. `mesh_points.json` holds the
mixes. They are a convention, set by comparing the teacher with people's annotations:

    python scripts/teacher.py LABELS_FOLDER DATA_FOLDER

It reads `lfpw.npz` (LFPW's training split) and `muct.npz` from `label_faces.py`, and those sets from DATA_FOLDER.
"""

import json
import sys
from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

TABLE = Path(__file__).with_name("mesh_points.json")
N_VERTICES, N_NEAREST = 8, 30  # in a mix, and those that it may choose from
RIDGE = 2e-5
EYE_CORNERS = (33, 263)  # of the mesh
ROW_HEIGHT, SOFTNESS = 0.07, 0.012  # in distances between the eye corners


def points_of(meshes, n_points):
    """Give `(n, n_points, 2)` points for `(n, 478, 3)` meshes, in the scheme of 68 or of 76 points."""
    return _mixed(meshes, json.loads(TABLE.read_text(encoding="utf-8"))[str(n_points)])


def _mixed(meshes, table):
    flat = _flat(meshes)
    points = [_ingredients(flat, entry) @ entry["weights"] for entry in table]
    return np.ascontiguousarray(np.stack([np.real(points).T, np.imag(points).T], axis=-1))


def _flat(meshes):
    return meshes[..., 0] + 1j * meshes[..., 1]


def _ingredients(flat, entry):
    vertices = flat[:, entry["vertices"]]
    if not entry["row"]:
        return vertices
    across = flat[:, EYE_CORNERS[1]] - flat[:, EYE_CORNERS[0]]
    height = np.abs(flat[:, 152] - flat[:, 10])  # from forehead to chin, which a turn does not shorten
    row = flat[:, entry["row"]]
    outwards = entry["side"] * (row * (np.abs(across) / across / height * 2)[:, None]).real
    shares = np.exp((outwards - outwards.max(axis=1, keepdims=True)) / SOFTNESS)
    return np.c_[vertices, (row * shares).sum(axis=1) / shares.sum(axis=1)]


def fit_table(meshes, shapes, mirror, jaw):
    """Choose each point's mix on the faces and their mirror images, so that the table is symmetric."""
    flat, truth = _flat(meshes).astype(complex), _flat(shapes)
    left, right = (flat[:, [corner]] for corner in EYE_CORNERS)
    flat, truth = ((points - (left + right) / 2) / (right - left) for points in (flat, truth))
    frontal = np.argsort(np.abs(flat[:, 1].real))[: len(flat) // 4]
    mean = flat[frontal].mean(axis=0)
    places = np.c_[mean.real, mean.imag]
    partners = linear_sum_assignment(cdist(places, places * [-1, 1], "sqeuclidean"))[1]
    flat, truth = np.r_[flat, -flat[:, partners].conj()], np.r_[truth, -truth[:, mirror].conj()]
    table = []
    for point, wanted in enumerate(truth.T):
        known, wanted = flat[~np.isnan(wanted)], wanted[~np.isnan(wanted)]
        nearest = np.median(np.abs(known - wanted[:, None]), axis=0).argsort()[:N_NEAREST].tolist()
        place = mean[nearest[0]]
        entry = {"vertices": nearest[:1], "row": [], "side": int(np.sign(place.real))}
        if point in jaw and abs(place.real) > 0.3:
            beside = (np.abs(mean.imag - place.imag) < ROW_HEIGHT) & (mean.real / place.real > 0.55)
            entry["row"] = np.flatnonzero(beside).tolist()
        for _ in range(N_VERTICES - 1):
            tries = [entry | {"vertices": [*entry["vertices"], vertex]} for vertex in nearest]
            entry = min(tries, key=lambda each: _solve(_ingredients(known, each), wanted, 1)[1])
        weights = _solve(_ingredients(known, entry), wanted, 6)[0].round(4)
        table.append(entry | {"weights": [round(1 - weights[1:].sum(), 4), *weights[1:].tolist()]})
    return table


def _solve(ingredients, wanted, n_rounds):
    """Give weights that sum to 1 and about minimise the mean distance, and that distance."""
    offsets, gap = ingredients[:, 1:] - ingredients[:, :1], wanted - ingredients[:, 0]
    distances = np.abs(gap)
    for _ in range(n_rounds):
        trust = 1 / (distances + 0.02)
        weighted = offsets.conj().T * trust / trust.sum()
        weights = np.linalg.solve((weighted @ offsets).real + RIDGE * np.eye(len(weighted)), (weighted @ gap).real)
        distances = np.abs(offsets @ weights - gap)
    return np.r_[1 - weights.sum(), weights], distances.mean()


def annotated(labels, faces):
    """Give the meshes and the annotations of the faces in which the teacher found the annotated one."""
    by_name = {Path(face.image).name: face.landmarks for face in faces if face.landmarks is not None}
    pairs = [
        (mesh, by_name[name]) for name, mesh in zip(labels["names"], labels["meshes"], strict=True) if name in by_name
    ]
    meshes, shapes = map(np.array, zip(*pairs, strict=True))
    gaps = np.linalg.norm(meshes[..., :2].mean(axis=1) - np.nanmean(shapes, axis=1), axis=1)
    same = gaps < 0.2 * np.ptp(meshes[..., 1], axis=1)
    return meshes[same], shapes[same]


def main():
    from skaam._core.geometry.schemes import KNOWN_SCHEMES
    from skaam.datasets import load_folder, load_muct

    labels, data = map(Path, sys.argv[1:])
    tables = {}
    for name, faces in {"lfpw": load_folder(data / "lfpw/trainset"), "muct": load_muct(data / "muct")}.items():
        meshes, shapes = annotated(np.load(labels / f"{name}.npz"), faces.data)
        scheme = KNOWN_SCHEMES[shapes.shape[1]]
        tables[shapes.shape[1]] = table = fit_table(meshes, shapes, scheme["mirror"], scheme["jaw"])
        sizes = np.abs(np.diff(_flat(meshes)[:, EYE_CORNERS]))
        errors = np.linalg.norm(_mixed(meshes, table) - shapes, axis=2) / sizes
        print(
            f"{name}: {np.nanmean(errors):.2%} of the eye corners' distance; jaw {np.nanmean(errors[:, scheme['jaw']]):.2%}"
        )
    TABLE.write_text(json.dumps(tables, separators=(",", ":")).replace("},", "},\n") + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
