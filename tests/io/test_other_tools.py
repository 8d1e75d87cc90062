"""Files as annotation tools, trackers and spreadsheets write them."""

import json

import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from skaam import Face, GivenLandmarks, ProcrustesAligner
from skaam.datasets import load_folder
from skaam.io import _json, read_boxes, read_landmarks, write_landmarks
from skaam.io._formats import SET_SUFFIXES
from skaam.io._text import decoded

pytestmark = pytest.mark.filterwarnings("error")
POINTS = [[10, 10], [50, 10], [30, 60]]
CELLS = "10,10,50,10,30,60"
DEEPLABCUT = "scorer,,,me,me,me,me,me,me\nbodyparts,,,c,c,b,b,a,a\ncoords,,,x,y,x,y,x,y\n"


def labelme(*marks, image="a.jpg"):
    shapes = [{"label": label, "points": [at], "group_id": group, "shape_type": "point"} for label, at, group in marks]
    return json.dumps({"imagePath": image, "imageHeight": 80, "imageWidth": 100, "shapes": shapes})


def cvat(content):
    return f'<annotations><image name="a.jpg" width="100" height="80">{content}</image></annotations>'


CVAT_POINTS = "".join(f'<points label="p{i}" points="{x},{y}"/>' for i, (x, y) in reversed(list(enumerate(POINTS))))
OPENFACE = "x_0, x_1, x_2, y_0, y_1, y_2, X_0, Y_0, Z_0"
SAMPLES = [
    ("s.tps", "LM=3\n10 70\n50 70\n30 20\nSCALE=0.1\nID=a.jpg\n"),
    ("s.tps", "LM=3\n10 70\n50 70\n30 20\nIMAGE=a.jpg\nCOMMENT=mâle\n".encode("cp1252")),
    ("t.csv", f"image,bbox_x,bbox_y,bbox_w,bbox_h,ear_x,ear_y,eye_x,eye_y,nose_x,nose_y\na.jpg,1,2,60,60,{CELLS}"),
    ("t.csv", "FaceRectX,x_0,x_1,x_2,y_0,y_1,y_2,input\n12.5,10,50,30,10,10,60,a.jpg"),
    ("t.csv", f",x0,y0,x1,y1,x2,y2,source\n0,{CELLS},a.jpg"),
    ("t.tsv", f"image,x0,y0,x1,y1,x2,y2\na.jpg,{CELLS}".replace(",", "\t").encode("utf-16")),
    ("a.csv", f"face, confidence, {OPENFACE}\n0, 0.98, 10, 50, 30, 10, 10, 60, 1, 2, 3"),
    ("CollectedData_me.csv", f"{DEEPLABCUT}labeled-data,v,a.jpg,{CELLS}"),
    ("CollectedData_me.csv", DEEPLABCUT.replace(",,,", ",") + f"labeled-data\\v\\a.jpg,{CELLS}"),
    ("a.json", labelme(("p2", POINTS[1], None), ("p10", POINTS[2], None), ("p1", POINTS[0], None))),
    ("annotations.xml", cvat('<points label="f" points="10,10;50,10;30,60"/>')),
    ("annotations.xml", cvat(CVAT_POINTS)),
    ("annotations.xml", cvat(f'<skeleton label="f">{CVAT_POINTS}</skeleton>')),
]


@pytest.fixture
def put(tmp_path):
    for name in ("0.jpg", "a.jpg"):
        Image.new("L", (100, 80)).save(tmp_path / name)

    def write(name, content):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return write


@pytest.mark.parametrize(("name", "content"), SAMPLES, ids=range(len(SAMPLES)))
def test_points_and_image_are_right_alone_and_in_a_folder(put, tmp_path, name, content):
    (alone,) = read_landmarks(put(name, content))
    other, in_folder = load_folder(tmp_path).data
    assert other.landmarks is None
    for face in (alone, in_folder):
        assert (face.image, face.landmarks.tolist()) == (tmp_path / "a.jpg", POINTS)


def test_a_trackers_frames_are_no_images_and_its_failures_no_points(put):
    rows = "1, 0.9, 1, 10, 50, 30, 10, 10, 60, 1, 2, 3\n0, 0.1, 0, 1, 2, 3, 4, 5, 6, 0, 0, 0"
    found, lost = read_landmarks(put("a.csv", f"frame, confidence, success, {OPENFACE}\n{rows}"))
    assert (found.image, found.landmarks.tolist(), lost.image, lost.landmarks) == (None, POINTS, None, None)


def test_deeplabcut_gives_each_animal_that_is_there(put):
    header = (
        f"scorer{',me' * 12}\nindividuals{',m1' * 6}{',m2' * 6}\nbodyparts{',a,a,b,b,c,c' * 2}\ncoords{',x,y' * 6}\n"
    )
    faces = read_landmarks(put("c.csv", f"{header}a.jpg,{CELLS},1,2,,,5,6\n0.jpg,,,,,,,{CELLS}\n"))
    assert [(face.image.name, face.name) for face in faces] == [("a.jpg", "m1"), ("a.jpg", "m2"), ("0.jpg", "m2")]
    assert_array_equal(faces[1].landmarks, [[1, 2], [np.nan, np.nan], [5, 6]])


def test_a_point_that_one_file_lacks_keeps_its_place(put, tmp_path):
    put("0.json", labelme(("a", [1, 1], None), ("b", [2, 2], None), ("d", [4, 4], None), image="0.jpg"))
    put(
        "a.json",
        labelme(*[(name, [x, x], group) for group in (1, 2) for name, x in zip("acd", (1, 3, 4), strict=True)]),
    )
    xs = [face.landmarks[:, 0] for face in load_folder(tmp_path).data]
    assert_array_equal(xs, [[1, 2, np.nan, 4], [1, np.nan, 3, 4], [1, np.nan, 3, 4]])


def test_two_objects_without_groups_are_refused(put):
    with pytest.raises(ValueError, match=r"2 points are called 'a'.*group"):
        read_landmarks(put("a.json", labelme(*[(name, [1, 1], None) for name in "abab"])))


def test_a_workbook_is_a_table(put, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    sheet = book.create_sheet()
    for row in (["Wings"], [], ["id", "x1", "y1", "x2", "y2", "x3", "y3"], ["a.jpg", 1.125, 2, 3, 4]):
        sheet.append(row)
    book.save(tmp_path / "t.xlsx")
    assert_array_equal(read_landmarks(tmp_path / "t.xlsx")[0].landmarks, [[1.125, 2], [3, 4], [np.nan, np.nan]])


@given(st.text("é€œ#{§±,1 \n\tÃx顔\u202f", min_size=1), st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))
def test_unicode_text_is_never_misread(tmp_path_factory, text, encoding):
    path = tmp_path_factory.getbasetemp() / "text"
    path.write_bytes(text.encode(encoding))
    assert decoded(path)[0] == text


@pytest.mark.parametrize("text", ["colère", "§ größe € œ", "ÿ"])
def test_windows_text_is_read(put, text):
    assert decoded(put("t.csv", text.encode("cp1252")))[0] == text


def test_json_that_would_fill_the_memory_is_refused(put):
    with pytest.raises(ValueError, match="lists and objects"):
        read_landmarks(put("t.json", "[" + "[]," * _json.MAX_CONTAINERS + "[]]"))
    with put("t.json", "").open("wb") as file:
        file.truncate(_json.MAX_BYTES + 1)
    with pytest.raises(ValueError, match="up to 100,000,000"):
        read_landmarks(file.name)


def test_only_a_pair_of_minus_ones_or_na_is_missing_in_tps(put):
    (face,) = read_landmarks(put("c.tps", "LM=5\n-1.5 2.2\n-1 3\n0.5 -2.4\n-1 -1\nNA NA\nID=a\n"))
    assert_array_equal(face.landmarks, [[-1.5, -2.2], [-1, -3], [0.5, 2.4], [np.nan] * 2, [np.nan] * 2])
    assert face.image is None


@pytest.mark.parametrize("image", ["IMAGE=a.jpg\n", "IMAGE=gone.jpg\n", ""])
def test_a_tps_file_survives_a_round_trip(put, image):
    text = f"LM=4\n10 70\n50 70\n30 20\n-1 -1\nCURVES=2\nPOINTS=2\n1 2\n3 4.5\nPOINTS=1\n5 6\n{image}"
    text += "ID=P_jordani 7\nSCALE=0.0123\n"
    path = put("s.tps", text * 2)
    for faces in (read_landmarks(path), GivenLandmarks().transform(read_landmarks(path))):
        write_landmarks(path, faces)
        assert path.read_text().replace("COMMENT=image size 100x80\n", "") == text * 2


@pytest.mark.parametrize("suffix", SET_SUFFIXES)
def test_aligned_shapes_names_and_scales_read_back(put, tmp_path, suffix):
    shapes = ProcrustesAligner().fit_transform(np.random.default_rng(0).normal(POINTS, 1, (4, 3, 2)))
    write_landmarks(tmp_path / f"s{suffix}", shapes)
    assert_allclose([face.landmarks.ravel() for face in read_landmarks(tmp_path / f"s{suffix}")], shapes, atol=1e-12)
    faces = [Face(None, [[-1, 1], [2, -3], [0, 2]], name="a.jpg", scale=0.25), Face(None, POINTS, name='=é "7"')]
    write_landmarks(tmp_path / f"s{suffix}", faces)
    for face, back in zip(faces, read_landmarks(tmp_path / f"s{suffix}"), strict=True):
        assert (back.image, back.name, back.scale) == (None, face.name, face.scale)
        assert_allclose(back.landmarks, face.landmarks, atol=1e-12)


def test_tps_holds_points_outside_the_image(put, tmp_path):
    write_landmarks(tmp_path / "s.tps", Face(tmp_path / "a.jpg", [[-3, 5], [-1, 81], [120, 90]]))
    assert_allclose(read_landmarks(tmp_path / "s.tps")[0].landmarks, [[-3, 5], [-1, 81], [120, 90]])


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("b.csv", "image,split,subject,x0,y0,x1,y1\na.jpg,train,,1,2,31,42"),
        ("b.csv", "filename;width;height;xmin;ymin;xmax;ymax\na.jpg;100;80;1;2;31;42"),
        ("b.csv", "image,x,y,w,h\n0.jpg,,,,\na.jpg,1,2,30,40"),
        ("b.csv", f"image,x0,y0,x1,y1,x2,y2,box_left,box_top,box_right,box_bottom\na.jpg,{CELLS},1,2,31,42"),
        ("b.xml", "<dataset><image file='a.jpg'><box left='1' top='2' width='31' height='41'/></image></dataset>"),
        ("b.xml", cvat('<box label="f" xtl="1" ytl="2" xbr="31" ybr="42"/>')),
        (
            "b.json",
            json.dumps(
                {"images": [{"id": 1, "file_name": "a.jpg"}], "annotations": [{"image_id": 1, "bbox": [1, 2, 30, 40]}]}
            ),
        ),
    ],
)
def test_boxes_are_read_without_points(put, tmp_path, name, content):
    (face,) = read_boxes(put(name, content))
    assert (face.image, face.box, face.landmarks) == (tmp_path / "a.jpg", (1, 2, 31, 42), None)


def test_points_are_not_taken_for_a_box(put):
    with pytest.raises(ValueError, match="expected a header with a box"):
        read_boxes(put("b.csv", f"image,x0,y0,x1,y1,x2,y2\na.jpg,{CELLS}"))


@pytest.mark.parametrize(("name", "shape", "first"), [("mice", (116, 4, 2), 21.521), ("skulls", (300, 19, 2), 415.75)])
def test_real_sets_load_whole(data, name, shape, first):
    faces = load_folder(data / name)
    points = np.array([face.landmarks for face in faces.data])
    assert (points.shape, points[0, 0, 0], faces.labels) == (shape, first, None)


def test_a_scale_with_a_unit_or_an_unknown_kind_of_mark_is_not_dropped(put):
    with pytest.raises(ValueError, match=r"line 2.*0\.1 mm"):
        read_landmarks(put("t.csv", f"scale,x0,y0,x1,y1,x2,y2\n0.1 mm,{CELLS}"))
    with pytest.raises(ValueError, match="no shape_type 'dot'"):
        read_landmarks(put("a.json", labelme(("a", [1, 1], None)).replace('"point"', '"dot"')))
