import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from skaam.io import read_landmarks

NAN = np.nan
POINTS = [[10.5, 20], [30, 40], [50, 5]]
COCO = {
    "images": [{"id": 7, "file_name": "a.png", "width": 100, "height": 50}],
    "annotations": [{"image_id": 7, "bbox": [5, 2, 50, 40], "keypoints": [10.5, 20, 2, 30, 40, 1, 50, 5, 2]}],
}
# The same three points on the 100×50 image a.png, written out as each format's tools do.
SAMPLES = {
    "a.pts": "version: 1\nn_points:  3\n{\n11.5 21\n31 41\n51 6\n}\n",
    "a.tem": "3\n10.5\t20\n30\t40\n50\t5\n1\n0\n2\n0 1\n",
    "a_landmarks.txt": "   1.0500000e+01   2.0000000e+01\n   3.0e+01   4.0e+01\n   5.0e+01   5.0e+00\n",
    "b.asf": "# points\n3\n\n0 4 0.105 0.4 0 0 1\n0 4 0.3 0.8 1 0 2\n0 4 0.5 0.1 2 1 2 0 0 0\n# image\na.png\n",
    "b.tps": "lm=3\n10.5 30.\n30 10\n50 45\nCURVES=1\nPOINTS=2\n1 2\n3 4\nImage=a.png\nID=0\nSCALE=0.01\n",
    "b.csv": "image,x0,y0,x1,y1,x2,y2\na.png,10.5,20,30,40,50,5\n",
    "a.ljson": json.dumps({"groups": {"g": {"landmarks": {"points": [[20, 10.5], [40, 30], [5, 50]]}}}}, indent=1),
    "b.json": json.dumps(COCO, indent=1),
    "b.xml": "<dataset><images><image file='a.png'>\n<box top='2' left='5' width='51' height='41'>\n"
    "<part name='10' x='50' y='5'/>\n<part name='8' x='10.5' y='20'/>\n<part name='9' x='30' y='40'/>\n"
    "</box></image></images></dataset>",
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("landmarks")
    Image.new("L", (100, 50)).save(folder / "a.png")
    return folder


@pytest.fixture(scope="module")
def read(folder):
    def write_and_read(name, content, **options):
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_landmarks(folder / name, **options)

    return write_and_read


@pytest.mark.parametrize("name", SAMPLES)
@pytest.mark.parametrize(("start", "line_end"), [("", "\n"), ("\ufeff", "\r\n"), ("\n", "\r"), (" ", " \n\n\t")])
def test_every_format_gives_the_same_points_however_it_was_saved(read, folder, name, start, line_end):
    (face,) = read(name, start + SAMPLES[name].replace("\n", line_end))
    np.testing.assert_allclose(face.landmarks, POINTS)
    assert face.image == folder / "a.png"
    assert face.box == ((5, 2, 55, 42) if name.endswith((".json", ".xml")) else None)


@pytest.mark.parametrize("name", ["a.pts", "a.tem", "b.tps", "b.asf"])
def test_decimal_commas(read, name):
    (face,) = read(name, SAMPLES[name].replace(".", ",").replace("a,png", "a.png"))
    np.testing.assert_allclose(face.landmarks, POINTS)


@pytest.mark.parametrize(
    "table",
    [
        "Wings, 2020\n\nID;X1;Y1;X2;Y2;X3;Y3\n;;;;;;\na.png;10,5;20;30;40;50;5\n",
        "sep=\t\nFile Name\tx_0\tx_1\tx_2\ty_0\ty_1\ty_2\na\t10.5\t30\t50\t20\t40\t5\n",
        ' y10 , x10 , x9 , y9 , x8 , y8 , image ,\n 5 , 50 , 30 , 40 , "10,5" , 20 , "A.PNG" ,\n',
        "photo,nose_x,nose_y,chin_x,chin_y,ear_x,ear_y\n,px,px,px,px,px,px\nC:\\old\\a.png,10.5,20,30,40,50,5",
        "name,x_0,x_1,x_2,y_0,y_1,y_2,X_0,Y_0,Z_0\na.png,10.5,30,50,20,40,5,1,2,3\n",
    ],
)
def test_tables_follow_their_header(read, folder, table):
    (face,) = read("b.csv", table)
    assert (face.landmarks.tolist(), face.image) == (POINTS, folder / "a.png")


def test_a_total_row_is_no_shape(read):
    with pytest.warns(UserWarning, match="line 3"):
        assert len(read("b.csv", SAMPLES["b.csv"] + "Total,10.5,20,30,40,50,5\n")) == 1


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("b.tps", "30 10", "-1 -1"),
        ("b.csv", "30,40", ","),
        ("b.csv", "30,40", "NA,40"),
        ("a.pts", "31 41", "nan nan"),
        ("a.ljson", "40,", "null,"),
        ("b.json", " 1,", " 0,"),
    ],
)
def test_missing_points_are_nan(read, name, old, new):
    (face,) = read(name, SAMPLES[name].replace(old, new))
    np.testing.assert_array_equal(face.landmarks, [POINTS[0], [NAN, NAN], POINTS[2]])


def test_dlib_boxes_may_lack_parts_or_be_ignored(read):
    box = "<box top='0' left='0' width='9' height='9'"
    more = f"{box}><part name='09' x='1' y='2'/></box>{box}/>{box} ignore='1'/></image>"
    _, partial, empty = read("b.xml", SAMPLES["b.xml"].replace("</image>", more))
    np.testing.assert_array_equal(partial.landmarks, [[NAN, NAN], [1, 2], [NAN, NAN]])
    assert (empty.landmarks, empty.box) == (None, (0, 0, 8, 8))


@pytest.mark.parametrize("encoding", ["utf-8", "latin-1"])
def test_names_that_dlib_saved_keep_their_accents(read, encoding):
    text = "<?xml version='1.0' encoding='ISO-8859-1'?>" + SAMPLES["b.xml"].replace("a.png", "é.png")
    assert read("b.xml", text.encode(encoding))[0].image.name == "é.png"


def test_two_images_with_the_stem_are_ambiguous_unless_one_is_named(tmp_path):
    for name in ("a.jpg", "a.PNG"):
        (tmp_path / name).touch()
    (tmp_path / "a.pts").write_text(SAMPLES["a.pts"])
    with pytest.raises(ValueError, match=r"a\.pts.*could be"):
        read_landmarks(tmp_path / "a.pts")
    (tmp_path / "b.csv").write_text(SAMPLES["b.csv"] + "a.jpg,1,2,3,4,5,6\n")
    assert [face.image.name for face in read_landmarks(tmp_path / "b.csv")] == ["a.PNG", "a.jpg"]


@pytest.mark.parametrize(
    "document",
    [
        {"version": 2, "landmarks": {"points": [[y, x] for x, y in POINTS]}},
        {"version": 1, "groups": [{"landmarks": [{"point": [y, x]}]} for x, y in POINTS]},
    ],
)
def test_older_ljson(read, document):
    assert read("a.ljson", json.dumps(document))[0].landmarks.tolist() == POINTS


def test_shapes_load_without_their_image(read):
    tps, asf = (SAMPLES[name].replace("a.png", "gone.png") for name in ("b.tps", "b.asf"))
    assert read("b.tps", tps)[0].landmarks[0].tolist() == [10.5, -30]
    for name, text in (("b.tps", tps), ("b.asf", asf)):
        np.testing.assert_allclose(read(name, text, image_size=(100, 50))[0].landmarks, POINTS)
    assert read("gone.pts", SAMPLES["a.pts"])[0].image is None


def test_heights_are_those_of_the_photo_as_people_see_it(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("L", (50, 100)).save(tmp_path / "a.jpg", exif=exif)
    (tmp_path / "b.tps").write_text(SAMPLES["b.tps"].replace("a.png", "a.jpg"))
    assert read_landmarks(tmp_path / "b.tps")[0].landmarks.tolist() == POINTS


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("a.pts", ":  3", ": 2", "line 2: it announces 2 points"),
        ("a.pts", "6\n}\n", "", "line 6: expected a point"),
        ("a.pts", "}\n", "", "closing brace"),
        ("a.pts", ":  3", ": 99999999999", "up to 10,000"),
        ("a.tem", "3\n10.5", "2\n10.5", "line 4"),
        ("a.tem", "3\n10.5", "99999999999\n10.5", "up to 10,000"),
        ("b.asf", "\n3\n", "\n2\n", "line 6"),
        ("b.asf", "a.png", "gone.png", "image_size"),
        ("b.tps", "lm=3", "lm=2", "line 4.*LM= count"),
        ("b.tps", "lm=3", "lm=99999999999", "up to 10,000"),
        ("b.tps", "lm=3", "LM3=3", "3-D"),
        ("b.tps", "30.\n", "30 1\n", "line 2.*3-D"),
        ("b.csv", "y2", "y2,z2", "3-D"),
        ("b.csv", "y2", "w", "x2 lacks"),
        ("b.csv", ",x2,y2", "", "3 points or more"),
        ("b.csv", "10.5", "10,5", "line 2: it has 8 cells"),
        ("b.csv", ",5\n", "", "line 2: it has 6 cells"),
        ("b.csv", "10.5", '"1,050"', "line 2.*decimals or thousands"),
        ("b.csv", "10.5", "10 px", "line 2.*'10 px'"),
        ("b.csv", "10.5", "inf", "line 2.*beyond"),
        ("b.csv", "a.png", '"a.png', "quotes"),
        ("b.json", "100", "200", "200×50.*100×50"),
        ("b.json", '"image_id": 7', '"image_id": 8', "image_id"),
        ("b.json", '"images"', '"photos"', "COCO"),
        ("a.ljson", SAMPLES["a.ljson"], "[" * 100_000, "nested"),
        ("b.xml", "name='9'", "name='8'", "line 2.*same name"),
        ("b.xml", "<dataset>", "<!DOCTYPE d [<!ENTITY e 'e'>]><dataset>", "entity"),
        ("b.xml", "</dataset>", "", "not valid XML"),
    ],
    ids=lambda value: value[:20],
)
def test_faults_are_named_with_their_file(read, name, old, new, message):
    with pytest.raises(ValueError, match=f"{name}: .*{message}"):
        read(name, SAMPLES[name].replace(old, new))


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
@pytest.mark.parametrize("name", ["b.csv", "b.tps", "b.asf", "b.json"])
def test_windows_encodings_are_read(read, name, encoding):
    (face,) = read(name, SAMPLES[name].replace("a.png", "colère.png").encode(encoding), image_size=(100, 50))
    assert face.image.name == "colère.png"


def test_files_past_a_limit_are_refused(read, tmp_path):
    with (tmp_path / "huge.pts").open("wb") as file:
        file.truncate(10_000_001)
    with pytest.raises(ValueError, match="up to 10,000,000"):
        read_landmarks(tmp_path / "huge.pts")
    with pytest.raises(ValueError, match="1,000,000 characters"):
        read("b.csv", "," * 1_000_001)
    box = "<box top='0' left='0' width='9' height='9' n_parts='10000'><part name='1' x='1' y='1'/></box>"
    with pytest.raises(ValueError, match="25,000,000 points"):
        read("b.xml", f"<dataset><image>{box * 2501}</image></dataset>")


SPLINTERS = [*"\n\0\"',;={}[]<>/\\-.09é", "", "nan", "1e999", "9" * 400, "null", "true", "[]", "{}", "LM=", "../"]
JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.just(10**400) | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.sampled_from(["id", "points", "x"]), inner),
    max_leaves=6,
)


def assert_result_or_named_error(read, name, content):
    try:
        faces = read(name, content)
    except ValueError as error:
        assert name in str(error)
    else:
        assert faces and all(face.landmarks is None or not np.isinf(face.landmarks).any() for face in faces)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", SAMPLES)
@settings(max_examples=80)
@given(
    st.lists(st.tuples(st.integers(0, 400), st.integers(0, 6), st.sampled_from(SPLINTERS) | st.binary()), max_size=3)
)
def test_damaged_files_give_a_result_or_a_value_error(read, name, edits):
    content = SAMPLES[name].encode()
    for place, length, new in edits:
        place %= len(content) + 1
        content = content[:place] + (new.encode() if isinstance(new, str) else new) + content[place + length :]
    assert_result_or_named_error(read, name, content)


@pytest.mark.parametrize("name", ["b.json", "a.ljson"])
@given(route=st.lists(st.integers(0, 8), max_size=6), value=JSON_VALUES)
def test_any_json_in_any_place_gives_a_result_or_a_value_error(read, name, route, value):
    top = parent = [json.loads(SAMPLES[name])]
    key = 0
    for step in route:
        if isinstance(parent[key], (dict, list)):
            parent = parent[key]
            key = (list(parent) if isinstance(parent, dict) else range(len(parent)))[step % len(parent)]
    parent[key] = value
    assert_result_or_named_error(read, name, json.dumps(top[0]))


@pytest.mark.parametrize(
    ("name", "n_faces", "n_points", "first"),
    [
        ("asf/01_01.asf", 1, 73, (0.31251052 * 640, 0.37090045 * 480)),
        ("coco/test_300w.json", 2, 68, (268, 398.882)),
        ("coco/test_fly.json", 2, 32, (146, 95)),
        ("csv/csv-example.csv", 58, 12, (290, 108)),
        ("imglab/training_with_face_landmarks.xml", 18, 68, (201, 107)),
        ("ljson/lenna.ljson", 1, 68, (200.534483, 268.62069)),
        ("pts/000731.pts", 1, 68, (353.32681, 276.170196)),
        ("pts/tongue.pts", 1, 19, (323.77, 672.85)),
        ("tem/_female_avg.tem", 1, 189, (496.98, 825.688)),
        ("tem/lisa1.tem", 1, 106, (219, 354)),
        ("tps/lm.tps", 2, 5, (726, 480 - 1580)),
        ("tps/sample_curve_data.tps", 1, 1, (150, 480 - 250)),
    ],
)
def test_files_of_other_tools(data, name, n_faces, n_points, first):
    faces = read_landmarks(data / "formats" / name, image_size=(640, 480))
    assert [len(face.landmarks) for face in faces] == [n_points] * n_faces
    np.testing.assert_allclose(faces[0].landmarks[0], first)


def test_files_of_other_tools_that_hold_something_else(data):
    formats = data / "formats"
    for name, cause in (("outlines.tps", "not landmarks"), ("Phacops_irregular_20230619.tps", "3-D")):
        with pytest.raises(ValueError, match=f"{name}.*{cause}"):
            read_landmarks(formats / "tps" / name)
    assert [face.landmarks for face in read_landmarks(formats / "imglab" / "training.xml")] == [None] * 18
    (pupils,) = read_landmarks(formats / "ljson" / "lenna.ljson", group="pupils")
    assert pupils.landmarks.tolist() == [[265, 265], [328, 265]]
