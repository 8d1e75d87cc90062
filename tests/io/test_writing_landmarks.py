import csv
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

from skaam import Face, FittedFace
from skaam.io import read_landmarks, write_landmarks

POINTS = np.array([[10 / 3, 20.25], [np.nan, np.nan], [0, 49], [99, 0], [np.nan, np.nan]])
SETS = [".tps", ".xml", ".json", ".csv"]
NAMING = [*SETS, ".asf", ".ljson"]


def save_image(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("L", (100, 50)).save(path)
    return path


def round_trip(path, faces, **options):
    write_landmarks(path, faces, **options)
    back = read_landmarks(path)
    for face, read in zip(faces, back, strict=True):
        if face.landmarks is None or np.isnan(face.landmarks).all():
            assert read.landmarks is None
        else:
            np.testing.assert_allclose(read.landmarks, face.landmarks, atol=1e-11)
    return back


@pytest.mark.parametrize("suffix", [".pts", ".TEM"])
def test_a_file_beside_its_image_reads_back(tmp_path, suffix):
    image = save_image(tmp_path / "Zoë 顔.v2.JPG")
    assert round_trip(image.with_suffix(suffix), [FittedFace(image, POINTS, 0.9)])[0].image == image


@pytest.mark.parametrize("suffix", NAMING)
@pytest.mark.parametrize("name", ["../photos/Zoë 顔 & 'co'.PNG", "#1.png", " a,b;c.png", "=1+1.png", "nan.png"])
def test_a_file_finds_its_images_again_after_both_have_moved(tmp_path, suffix, name):
    before, after = tmp_path / "before" / "out", tmp_path / "after" / "out"
    before.mkdir(parents=True)
    write_landmarks(before / f"set{suffix}", [Face(save_image(before / name), POINTS)])
    before.parent.rename(after.parent)
    (face,) = read_landmarks(after / f"set{suffix}")
    assert face.image.samefile(after / name) and face.box is None
    np.testing.assert_allclose(face.landmarks, POINTS, atol=1e-11)


@pytest.mark.parametrize("suffix", SETS)
def test_a_mixed_set_keeps_every_face_in_its_place(tmp_path, suffix):
    first, second, pixels = save_image(tmp_path / "1.png"), save_image(tmp_path / "2.png"), np.zeros((50, 100))
    faces = [
        FittedFace(pixels, POINTS * np.nan, 0.0),
        Face(first, POINTS, box=(0.5, 1.25, 80, 45)),
        Face(first, POINTS / 2),
        Face(second),
        Face(pixels, POINTS),
        Face(None, POINTS),
    ]
    back = round_trip(tmp_path / f"set{suffix}", faces)
    assert [face.image for face in back] == [None, first, first, second, None, None]
    assert [face.box for face in back[1:3]] == [None if suffix == ".tps" else faces[1].box, None]


def test_asf_needs_a_size_and_keeps_it(tmp_path):
    with pytest.raises(ValueError, match="image_size"):
        write_landmarks(tmp_path / "a.asf", Face(None, POINTS))
    assert round_trip(tmp_path / "a.asf", [Face(None, POINTS)], image_size=(100, 50))[0].image is None


def test_dlib_gets_whole_numbers_and_names_that_sort_as_text(tmp_path):
    points = np.arange(378).reshape(189, 2) + 0.25
    round_trip(tmp_path / "a.xml", [Face(None, points)])
    parts = sorted(ElementTree.parse(tmp_path / "a.xml").iter("part"), key=lambda part: part.get("name"))
    assert [[int(part.get("x")), int(part.get("y"))] for part in parts] == (points - 0.25).tolist()


def test_a_point_moved_in_another_tool_wins_over_its_old_exact_value(tmp_path):
    write_landmarks(tmp_path / "a.xml", Face(None, POINTS))
    (tmp_path / "a.xml").write_text((tmp_path / "a.xml").read_text().replace('x="3"', 'x="8"'))
    assert read_landmarks(tmp_path / "a.xml")[0].landmarks[0].tolist() == [8, 20]


def test_names_and_subjects_are_no_formulas_and_read_back(tmp_path):
    texts = ["=1+1", "+1", "-1", "@A1", "'=1", "'plain", 'a;=1,"b"', 'a" ,b']
    faces = [Face(tmp_path / f"{text}.png", -POINTS, subject=text) for text in texts]
    back = round_trip(tmp_path / "a.csv", faces)
    assert [(face.image, face.subject) for face in back] == [(face.image, face.subject) for face in faces]
    with (tmp_path / "a.csv").open() as file:
        assert not any(row[key][0] in "=+-@" for row in csv.DictReader(file) for key in ("image", "subject"))


@pytest.mark.parametrize(
    ("suffix", "faces", "message"),
    [
        (".tps", [Face("gone.png", POINTS)], "image_size"),
        (".tps", [Face(None, POINTS, name="a\nLM=3")], "control character"),
        (".pts", [Face(None, POINTS)] * 2, "one shape"),
        (".pts", [Face("a.png")], "no landmarks"),
        (".ljson", [Face("a.png", POINTS), Face("b.png", POINTS)], "one image"),
        (".csv", [Face(None, POINTS), Face(None, POINTS[:4])], "one scheme"),
        (".asf", [Face("a\nb.png", POINTS)], "control character"),
        (".csv", [], "no faces"),
        (".txt", [Face(None, POINTS)], "does not write"),
        (".png", [Face(None, POINTS)], "suffix"),
    ],
)
def test_a_refusal_leaves_the_earlier_file(tmp_path, suffix, faces, message):
    path = tmp_path / f"a{suffix}"
    path.write_text("earlier")
    with pytest.raises(ValueError, match=message):
        write_landmarks(path, faces)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]
