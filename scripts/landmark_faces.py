"""The training faces of the ready landmark models. Each has MUCT's 76 points, and then the usual 68."""

import numpy as np
from augmentation import FACE, SIDE, framed, hindered, out_of_the_studio, reshaped
from photos import blended, faceless, labelled_sets
from PIL import Image
from tqdm import tqdm

from skaam import Face
from skaam._core.geometry.pdm import complete_shapes, reference_shape
from skaam._core.geometry.procrustes import as_complex, find_pose, undo_pose
from skaam._images import load_grey
from skaam.datasets import load_muct

N_FAIRFACE, MUCT_COPIES, LONDON_COPIES = 30_000, 2, 5
RESHAPED_SHARE = 0.2  # of FairFace's frontal faces
ANNOTATION_NOISE = 0.004  # of a point, in face sizes


def carrier(reference, shapes76, shapes68):
    """Give the `(68, 76)` matrix that carries moves of the 76 points over to the 68."""
    poses = [find_pose(reference, shape) for shape in shapes76]
    own, other = (
        as_complex(np.array([undo_pose(shape, *pose) for shape, pose in zip(shapes, poses, strict=True)]))
        for shapes in (shapes76, shapes68)
    )
    matrix = np.zeros((68, 76))
    for point, wanted in enumerate(other.T):
        nearest = np.abs(own - wanted[:, None]).mean(axis=0).argsort()[:8]
        offsets = own[:, nearest] - wanted[:, None]
        weights = np.linalg.solve(
            (offsets.conj().T @ offsets).real / len(own) + ANNOTATION_NOISE**2 * np.eye(8), np.ones(8)
        )
        matrix[point, nearest] = weights / weights.sum()
    return matrix


def fairface_rows(fairface, rng):
    """Draw faces, with more weight on sharp ones and on the rare wide mouths, closed eyes and turned heads."""
    scores = dict(zip(fairface.labels["score_names"], np.nan_to_num(fairface.labels["scores"]).T, strict=True))
    detail = np.array([path.stat().st_size for path in fairface.paths])  # a blurred photo makes a small file
    closed = np.maximum(scores["EYE_BLINK_LEFT"], scores["EYE_BLINK_RIGHT"]) > 0.6
    weights = (detail / detail.mean()) ** 2 * ~np.isnan(fairface.points[:, 0, 0])
    weights *= 1 + 6 * (scores["JAW_OPEN"] > 0.3) + 2 * closed + 0.5 * fairface.labels["insisted"]
    counts = np.minimum(weights * N_FAIRFACE / weights.sum() + rng.random(len(weights)), 8).astype(int)
    return np.repeat(np.arange(len(counts)), counts)


def box_like_a_detectors(points, rng):
    """Give mostly the square around the points, and sometimes a box from hair to chin or a tight one."""
    low, high, draw = points.min(axis=0), points.max(axis=0), rng.random()
    middle, half = (low + high) / 2, (high - low).max() / 2
    if draw < 0.15:
        growth = rng.uniform(0.2, 0.85)
        middle, half = middle - (0, 0.7 * growth * half), half * (1 + growth)
    elif draw < 0.3:
        half *= rng.uniform(0.75, 1)
    middle, half = middle + rng.normal(0, 0.05 * half, 2), half * rng.lognormal(0, 0.04)
    return (*(middle - half), *(middle + half))


def training_faces(options):
    """Yield them. MUCT's points were placed by people, and all others are model-labelled."""
    rng, scenes = np.random.default_rng(0), faceless(options.data)
    (fairface, muct, london), (fairface68, muct68, london68) = labelled_sets(options, 76), labelled_sets(options, 68)
    annotated = load_muct(options.data / "muct").data
    marked = np.array([face.landmarks for face in annotated])
    reference, some = reference_shape(marked), np.flatnonzero(~fairface.labels["insisted"])[:8000]
    carry = carrier(reference, fairface.points[some], fairface68.points[some])

    def finished(pixels, shape76, shape68, subject):
        image, mapped = framed(hindered(pixels, shape76, scenes, rng), shape76, rng)
        points = mapped(np.r_[shape76, shape68])
        return Face(image, points, box_like_a_detectors(points[76:], rng), subject)

    def studio(path, shape76, offsets, subject, n_copies):
        image = load_grey(path)
        yield Face(path, np.r_[shape76, carry @ shape76 + offsets], box_like_a_detectors(shape76, rng), subject)
        scale = find_pose(reference, shape76)[0]
        for _ in range(n_copies):
            pixels, moved = reshaped(image, shape76, reference, rng, turning=rng.random() < 0.6)
            moved68 = carry @ moved + undo_pose(offsets, scale / FACE, 0j)
            yield finished(out_of_the_studio(pixels, moved, scenes, rng), moved, moved68, subject)

    rows = {path.name: row for row, path in enumerate(muct.paths)}
    for face, shape in zip(tqdm(annotated, "MUCT", disable=None), complete_shapes(marked, reference), strict=True):
        row = rows[face.image.name]
        offsets = np.nan_to_num(muct68.points[row] - carry @ muct.points[row])
        yield from studio(face.image, shape, offsets, face.subject, rng.integers(MUCT_COPIES) + 1)
    for path, shape76, shape68 in zip(london.paths, london.points, london68.points, strict=True):
        yield from studio(path, shape76, shape68 - carry @ shape76, f"london {path.name[:3]}", LONDON_COPIES)

    for row in tqdm(fairface_rows(fairface, rng), "FairFace", disable=None):
        shape76, shape68 = fairface.points[row], fairface68.points[row]
        side = int(np.clip(224 * FACE / np.ptp(shape76, axis=0).max(), 120, 200))
        crop = np.asarray(Image.fromarray(load_grey(fairface.paths[row])).resize((side, side)), np.float32)
        shape76, shape68 = ((shape + 0.5) * side / 224 - 0.5 for shape in (shape76, shape68))
        pixels, corner = blended(crop, shape76, SIDE, scenes, rng)
        shape76, shape68 = shape76 + corner, shape68 + corner
        if abs(fairface.labels["turns"][row, 0, 2]) < 0.3 and rng.random() < RESHAPED_SHARE:
            offsets = undo_pose(shape68 - carry @ shape76, find_pose(reference, shape76)[0] / FACE, 0j)
            pixels, shape76 = reshaped(pixels.clip(0, 255).astype(np.uint8), shape76, reference, rng, turning=False)
            yield finished(pixels, shape76, carry @ shape76 + offsets, int(row))
        else:
            yield finished(pixels / 255, shape76, shape68, int(row))
