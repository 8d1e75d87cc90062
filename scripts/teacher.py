"""Turn the teacher's meshes into the points of a scheme.

Each point is a fixed mix of a few vertices, and slides a little as the head turns. The jaw of a turned face is marked
on its outline, so a jaw point's mix also takes in the vertex of its row that lies farthest out. `mesh_points.json`
holds the mixes. They are a convention, set by comparing the teacher with people's annotations:

    python scripts/teacher.py lfpw.npz LFPW_FOLDER/trainset
    python scripts/teacher.py muct.npz MUCT_FOLDER

The first argument comes from `label_faces.py`.
"""

import json
import sys
from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from skaam._core.geometry.schemes import known_scheme, mirror_order, spread_points
from skaam.datasets import load_dataset

TABLE = Path(__file__).with_name("mesh_points.json")
N_VERTICES = 16  # in a mix
N_NEAREST, N_SPREAD = 30, 50  # the vertices that it may choose from: those nearest to it, and some all over the face
RIDGE = 2e-5
EYE_CORNERS, FOREHEAD, CHIN = (33, 263), 10, 152  # of the mesh
ROW_HEIGHT, SOFTNESS = 0.07, 0.012  # in distances between the eye corners
WIDEST_TURN = 0.65  # the sine of the largest yaw that the annotations show often; points slide no further


def points_of(meshes, n_points):
    """Give `(n, n_points, 2)` points for `(n, 478, 3)` meshes, in the scheme of 68 or of 76 points."""
    return _mixed(meshes, json.loads(TABLE.read_text(encoding="utf-8"))[str(n_points)])


def _mixed(meshes, table):
    flat, turns = _flat(meshes), _turns(meshes)
    with np.errstate(invalid="ignore"):  # a face that the teacher missed stays NaN
        points = [_ingredients(flat, turns, entry) @ entry["weights"] for entry in table]
    return np.ascontiguousarray(np.stack([np.real(points).T, np.imag(points).T], axis=-1))


def _turns(meshes):
    across = meshes[:, EYE_CORNERS[1]] - meshes[:, EYE_CORNERS[0]]
    return np.clip(across[:, 2] / np.linalg.norm(across, axis=1), -WIDEST_TURN, WIDEST_TURN)


def _flat(meshes):
    return meshes[..., 0] + 1j * meshes[..., 1]


def _ingredients(flat, turns, entry):
    """Give what a point mixes: its vertices, the outermost of its row, and its first vertex slid in four ways."""
    vertices, down = flat[:, entry["vertices"]], flat[:, [CHIN]] - flat[:, [FOREHEAD]]
    slid = vertices[:, :1] + down * np.c_[turns, np.abs(turns), 1j * turns, 1j * np.abs(turns)]
    if not entry["row"]:
        return np.c_[vertices, slid]
    across, row = flat[:, [EYE_CORNERS[1]]] - flat[:, [EYE_CORNERS[0]]], flat[:, entry["row"]]
    outwards = entry["side"] * (row * np.abs(across) / across).real * 2 / np.abs(down)
    shares = np.exp((outwards - outwards.max(axis=1, keepdims=True)) / SOFTNESS)
    return np.c_[vertices, (row * shares).sum(axis=1) / shares.sum(axis=1), slid]


def fit_table(meshes, shapes, scheme):
    """Choose each point's mix on the faces and their mirror images, so that the table is symmetric."""
    flat, truth, turns = _flat(meshes).astype(complex), _flat(shapes), _turns(meshes)
    left, right = (flat[:, [corner]] for corner in EYE_CORNERS)
    flat, truth = ((points - (left + right) / 2) / (right - left) for points in (flat, truth))
    mean = flat[np.argsort(np.abs(turns))[: len(flat) // 4]].mean(axis=0)
    places = np.c_[mean.real, mean.imag]
    partners = linear_sum_assignment(cdist(places, places * [-1, 1], "sqeuclidean"))[1]
    mirrored = -truth[:, mirror_order(scheme, truth.shape[1])].conj()
    flat, truth, turns = np.r_[flat, -flat[:, partners].conj()], np.r_[truth, mirrored], np.r_[turns, -turns]
    spread, eyes = spread_points(places, N_SPREAD).tolist(), [*scheme.parts[0], *scheme.parts[1]]
    table = []
    for point, wanted in enumerate(truth.T):
        rows = ~np.isnan(wanted)
        known, wanted = (flat[rows], turns[rows]), wanted[rows]
        nearest = np.abs(known[0] - wanted[:, None]).mean(axis=0).argsort()[:N_NEAREST].tolist()
        choices = nearest if point in eyes else [*dict.fromkeys(nearest + spread)]  # an eye must wink alone
        place = mean[nearest[0]]
        entry = {"vertices": choices, "row": [], "side": int(np.sign(place.real))}
        if point in scheme.jaw and abs(place.real) > 0.3:
            beside = (np.abs(mean.imag - place.imag) < ROW_HEIGHT) & (mean.real / place.real > 0.55)
            entry["row"] = np.flatnonzero(beside).tolist()
        entry["vertices"] = [choices[i] for i in _best_columns(_ingredients(*known, entry), wanted, len(choices))]
        weights = _solve(_ingredients(*known, entry), wanted).round(4)
        table.append(entry | {"weights": [round(1 - weights[1:].sum(), 4), *weights[1:].tolist()]})
    return table


def _best_columns(ingredients, wanted, n_choices):
    """Choose greedily among the first `n_choices` ingredients. The very first and the later ones are always used."""
    offsets, gap = ingredients - ingredients[:, :1], wanted - ingredients[:, 0]
    gram, products = _normal_equations(offsets, gap, np.abs(gap - gap.mean()))
    chosen, always = [0], list(range(n_choices, len(gram)))

    def explained(column):
        columns = [*chosen, *always, column]
        return products[columns] @ np.linalg.solve(gram[np.ix_(columns, columns)], products[columns])

    while len(chosen) < N_VERTICES:
        chosen.append(max(set(range(n_choices)) - set(chosen), key=explained))
    return chosen


def _normal_equations(offsets, gap, distances):
    trust = 1 / (distances + 0.02)
    weighted = offsets.conj().T * trust / trust.sum()
    return (weighted @ offsets).real + RIDGE * np.eye(len(weighted)), (weighted @ gap).real


def _solve(ingredients, wanted):
    """Give weights that sum to 1 and about minimise the mean distance, by reweighted least squares."""
    offsets, gap = ingredients[:, 1:] - ingredients[:, :1], wanted - ingredients[:, 0]
    distances = np.abs(gap)
    for _ in range(6):
        weights = np.linalg.solve(*_normal_equations(offsets, gap, distances))
        distances = np.abs(offsets @ weights - gap)
    return np.r_[1 - weights.sum(), weights]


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
    meshes, shapes = annotated(np.load(sys.argv[1]), load_dataset(sys.argv[2]).data)
    tables = json.loads(TABLE.read_text(encoding="utf-8"))
    tables[str(shapes.shape[1])] = table = fit_table(meshes, shapes, known_scheme(shapes[0]))
    errors = np.linalg.norm(_mixed(meshes, table) - shapes, axis=2) / np.abs(np.diff(_flat(meshes)[:, EYE_CORNERS]))
    print(f"The teacher is {np.nanmean(errors):.2%} of the eye corners' distance from the annotations.")
    TABLE.write_text(json.dumps(tables, separators=(",", ":")).replace("},", "},\n") + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
