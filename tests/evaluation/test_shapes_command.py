import csv
from pathlib import Path

import numpy as np
import pytest
from helpers import random_shapes
from scipy.spatial import procrustes
from sklearn.decomposition import PCA

from skaam import Face
from skaam.io import read_landmarks, write_landmarks


def columns_of(path):
    header, *rows = csv.reader(Path(path).read_text(encoding="utf-8").splitlines())
    return dict(zip(header, map(np.array, zip(*rows, strict=True)), strict=True))


def test_the_export_agrees_with_scipy_and_scikit_learn(run):
    shapes, names = random_shapes(12, 5), [f"=P_jordani_{number}" for number in range(12)]
    write_landmarks(
        "in.tps", [Face(None, shape, name=name, scale=0.5) for shape, name in zip(shapes, names, strict=True)]
    )
    code, out, _ = run("shapes", "in.tps", "-o", "all.csv", "-o", "aligned.tps")
    table, specimens = columns_of("all.csv"), read_landmarks("aligned.tps")
    aligned = np.transpose([table[f"{axis}{point}"] for point in range(5) for axis in "xy"]).astype(float)
    assert code == 0
    assert [face.name for face in specimens] == names == [name.removeprefix("'") for name in table["name"]]
    assert table["name"][0].startswith("'")
    np.testing.assert_allclose([face.landmarks.ravel() for face in specimens], aligned, atol=1e-6)
    assert max(procrustes(one, other.reshape(-1, 2))[2] for one, other in zip(shapes, aligned, strict=True)) < 1e-9
    sizes = 0.5 * np.linalg.norm(shapes - shapes.mean(axis=1, keepdims=True), axis=(1, 2))
    np.testing.assert_allclose(table["centroid_size"].astype(float), sizes, rtol=1e-5)
    distances = [procrustes(aligned.mean(axis=0).reshape(-1, 2), shape)[2] ** 0.5 for shape in shapes]
    np.testing.assert_allclose(table["procrustes_distance"].astype(float), distances, atol=1e-3)
    pca = PCA().fit(aligned)
    np.testing.assert_allclose(abs(table["pc2"].astype(float)), abs(pca.transform(aligned)[:, 1]), atol=1e-8)
    assert f"{pca.explained_variance_ratio_[0]:.1%}" in out
    assert run("shapes", "in.tps", "-o", "all.csv")[0] == 0
    assert "would be overwritten" in run("shapes", "in.tps", "-o", "in.tps")[2]


def test_mirrored_and_incomplete_specimens_are_named(run):
    shapes = random_shapes(12)
    shapes[3, :, 0] *= -1
    shapes[5, 0] = np.nan
    write_landmarks("in.tps", [Face(None, shape, name=f"wing{number}") for number, shape in enumerate(shapes)])
    code, _, err = run("shapes", "in.tps")
    assert (code, "wing3" in err, "--mirrored 'reflect'" in err) == (1, True, True)
    run("shapes", "in.tps", "--mirrored", "reflect", "-o", "all.csv")
    table = columns_of("all.csv")
    assert table["procrustes_distance"].astype(float) == pytest.approx(0, abs=0.2)
    assert (table["missing_points"][5], table["centroid_size"][5]) == ("1", "")
