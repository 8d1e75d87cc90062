import csv

import numpy as np
import pytest
from helpers import ROOT

from skaam.datasets import detect_layout, load_folder, load_imm, load_muct

pytestmark = pytest.mark.filterwarnings("error")


def assert_points_fill_the_benchmark_boxes(faces, folder):
    with (ROOT / "benchmarks/splits" / f"{folder.name}.csv").open() as file:
        boxes = {folder / row["image"]: row for row in csv.DictReader(file)}
    offsets = []
    for face in faces:
        box = np.array([boxes[face.image][name] for name in ("x0", "y0", "x1", "y1")], dtype=float).reshape(2, 2)
        offsets.append((face.landmarks.min(axis=0) + face.landmarks.max(axis=0)) / 2 - box.mean(axis=0))
    assert np.abs(np.mean(offsets, axis=0)).max() < 1.5


def test_imm(data):
    imm = load_imm(data / "imm")
    assert imm.target.tolist() == [0, 1, 2, 3, 4, 5] * 40
    assert imm.target_names[:2] == ["neutral", "happy"]
    assert imm.groups.tolist() == [face.image.name[:2] for face in imm.data]
    assert all(face.neutral.image.name[:4] == f"{face.subject}-1" and face.box is None for face in imm.data)
    np.testing.assert_allclose(imm.data[0].landmarks[0], (0.35763609 * 640, 0.64077979 * 480))
    assert_points_fill_the_benchmark_boxes(imm.data, data / "imm")


def test_muct(data):
    muct = load_muct(data / "muct")
    assert (len(muct.data), len(set(muct.groups)), muct.target) == (3755, 276, None)
    assert muct.data[1].image.name == "i000qb-fn.jpg"
    np.testing.assert_array_equal(muct.data[1].landmarks[14:17], [(319, 353), (np.nan, np.nan), (313, 322)])


def test_lfpw_splits_are_neither_mixed_up_nor_classes(data):
    lfpw = load_folder(data / "lfpw")
    assert (len(lfpw.data), lfpw.target, lfpw.groups) == (1029, None, None)
    assert_points_fill_the_benchmark_boxes(lfpw.data, data / "lfpw")


def test_wings_are_turned_the_right_way_up(data):
    wings = load_folder(data / "wings")
    assert (len(wings.data), wings.target, wings.groups) == (58, None, None)
    assert wings.data[0].landmarks[0].tolist() == [290, 480 - 108]
    from_table = load_folder(data / "wings", landmarks=data / "formats" / "csv" / "csv-example.csv", y_up=True)
    np.testing.assert_array_equal([f.landmarks for f in from_table.data], [f.landmarks for f in wings.data])


def test_london_has_two_classes_and_points_for_one(data):
    london = load_folder(data / "london", subject_pattern=r"^(\d+)_")
    assert london.target_names == ["neutral_front", "smiling_front"]
    assert [face.landmarks is None for face in london.data] == london.target.astype(bool).tolist()
    assert (len(london.data), len(set(london.groups))) == (204, 102)


@pytest.mark.parametrize(("name", "layout"), [("imm", "imm"), ("muct", "muct"), ("wings", "folder")])
def test_layouts_are_recognised(data, name, layout):
    assert detect_layout(data / name) == layout
