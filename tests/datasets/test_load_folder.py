import os
import unicodedata
import warnings
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from skaam.datasets import list_images, load_dataset, load_folder

pytestmark = pytest.mark.filterwarnings("error")
LITTER = [".DS_Store", "._1.jpg", "._1.pts", "Thumbs.db", "notes.txt", "__MACOSX/1.jpg", ".cache/1.jpg"]
COLUMNS = "x0,y0,x1,y1,x2,y2"


def pts(x):
    return f"version: 1\nn_points: 3\n{{\n{x + 1} 1\n5 1\n3 4\n}}\n"


def build(root, empty=(), files=None):
    """Images are empty files, which also proves that none is decoded."""
    for name, text in (dict.fromkeys(empty, "") | (files or {})).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return root


def first_xs(faces, root):
    return {
        face.image.relative_to(root).as_posix(): None if face.landmarks is None else face.landmarks[0, 0]
        for face in faces.data
    }


def labels_of(faces):
    return [faces.target_names[number] for number in faces.target]


def test_listing_skips_litter_and_names_what_it_cannot_take(tmp_path):
    build(tmp_path, [*LITTER, "10.jpg", "9.JPEG", "sub/顔 é.Png", "sub/a.jfif", "sub/b.avif", "phone.HEIC"])
    with pytest.warns(UserWarning, match="phone.HEIC"):
        assert [path.name for path in list_images(tmp_path)] == ["9.JPEG", "10.jpg", "a.jfif", "b.avif", "顔 é.Png"]
        assert len(list_images(tmp_path, recursive=False)) == 2


@pytest.mark.skipif(os.name != "posix", reason="needs links")
def test_listing_follows_links_but_not_in_circles(tmp_path):
    build(tmp_path, ["set/a.jpg", "elsewhere/b.jpg"])
    (tmp_path / "set" / "more").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "set" / "loop").symlink_to(tmp_path / "set")
    assert [path.name for path in list_images(tmp_path / "set")] == ["a.jpg", "b.jpg"]


@pytest.mark.parametrize(
    "files",
    [
        {"images/1.pts": pts(1), "images/É.PTS": pts(2)},
        {"marks/1.jpg.pts": pts(1), unicodedata.normalize("NFD", "marks/é.pts"): pts(2)},
        {"all.csv": f"image,{COLUMNS}\né,2,0,4,0,2,3\nD:\\old\\1.tif,1,0,4,0,2,3\n"},
        {"marks/all.csv": f"image,{COLUMNS}\n../images/é.PNG,2,0,4,0,2,3\n1.jpg,1,0,4,0,2,3\n", "images/1.pts": pts(1)},
    ],
)
def test_landmarks_are_paired_by_stem_wherever_they_lie(tmp_path, monkeypatch, files):
    notes = {"a.json": "{}", "a.xml": "<a/>", "a.csv": "café,2\n".encode("cp1252"), "b.csv": ""}
    boxes = {"boxes.csv": "image,split,subject,x0,y0,x1,y1\n1.jpg,train,a,0,0,5,5\n"}
    build(tmp_path / "set", [*LITTER, "images/0.jpg", "images/1.jpg", "images/é.PNG"], files | notes | boxes)
    monkeypatch.chdir(tmp_path / "set")
    for root in (tmp_path / "set", Path(), Path("../set")):
        faces = load_folder(root)
        assert first_xs(faces, root) == {"images/0.jpg": None, "images/1.jpg": 1, "images/é.PNG": 2}
        assert (faces.target, faces.groups, faces.target_names) == (None, None, None)


def test_equal_stems_are_told_apart_by_their_folders(tmp_path):
    images = [f"images/{split}/{label}/1.jpg" for split in ("test", "train") for label in ("happy", "sad")]
    build(tmp_path, images, {f"marks/{name[7:-4]}.pts": pts(x) for x, name in enumerate(images)})
    faces = load_folder(tmp_path)
    assert first_xs(faces, tmp_path) == {name: x for x, name in enumerate(images)}
    assert labels_of(faces) == ["happy", "sad"] * 2


def test_landmarks_whose_image_is_gone_never_go_to_a_namesake(tmp_path):
    build(tmp_path, ["happy/2.jpg", "sad/1.jpg"], {"happy/1.pts": pts(1)})
    with pytest.warns(UserWarning, match=r"not found.*1\.pts"):
        assert set(first_xs(load_folder(tmp_path), tmp_path).values()) == {None}


@pytest.mark.parametrize(
    ("images", "files", "message"),
    [
        (["1.jpg", "1.png"], {"1.pts": pts(1)}, r"could be .*1\.jpg or .*1\.png"),
        (["a/1.jpg", "b/1.jpg"], {"marks/1.pts": pts(1)}, "could be"),
        (["1.jpg"], {"1.pts": pts(1), "old/1.pts": pts(2)}, "different landmarks"),
        (["a/1.jpg", "b/1.jpg"], {"l.csv": "file,label\n1.jpg,x\n"}, r"l\.csv: line 2.*could be"),
        (["1.jpg"], {"l.csv": "file,label\n1.jpg,x\n1.jpg,y\n"}, "line 3.*line 2"),
        (["1.jpg"], {"l.csv": "file,label\n1.jpg,x\n", "m.csv": "file,label\n1.jpg,y\n"}, "Choose one"),
        (["1.jpg"], {"l.csv": "file,label\n2.jpg,x\n"}, "none of its rows"),
        (["1.jpg", "2.jpg"], {"l.csv": "file,label,subject\n1.jpg,x,a\n2.jpg,y,\n"}, r"2\.jpg has no subject"),
        (["notes.txt"], {}, "no images"),
    ],
)
def test_ambiguity_is_an_error(tmp_path, images, files, message):
    with pytest.raises(ValueError, match=message):
        load_folder(build(tmp_path, images, files))


def test_landmark_files_can_be_chosen(tmp_path):
    build(tmp_path, ["1.jpg"], {"new/1.pts": pts(1), "1.tem": "3\n2 0\n4 0\n2 3\n"})
    for choice, x in (("*.tem", 2), ("new", 1), (tmp_path / "1.tem", 2), (False, None)):
        assert first_xs(load_folder(tmp_path, landmarks=choice), tmp_path) == {"1.jpg": x}
    with pytest.raises(ValueError, match="matches no"):
        load_folder(tmp_path, landmarks="*.tps")


@pytest.mark.parametrize(
    "table",
    [
        "file,label,subject\n2.jpg,sad,007\n1.jpg,=happy,b\n",
        "\ufeffStudy 3\r\n\r\n Person ; Emotion ; File name \r\n007 ; sad ; 2\r\n;;\r\nb;'=happy;photos\\1.JPG\r\n",
    ],
)
def test_labels_and_subjects_from_a_table(tmp_path, table):
    faces = load_dataset(build(tmp_path, ["photos/1.jpg", "photos/2.jpg"], {"labels.csv": table}))
    assert (labels_of(faces), faces.groups.tolist(), faces.layout) == (["=happy", "sad"], ["b", "007"], "folder")
    assert load_folder(tmp_path, labels=False).target is None


def test_class_folders_take_subjects_from_a_table_or_a_pattern(tmp_path):
    build(tmp_path, ["sad/p1_a.jpg", "happy/deep/p2_b.jpg"], {"who.csv": "file,subject\np1_a.jpg,A\np2_b.jpg,B\n"})
    faces = load_folder(tmp_path)
    assert (labels_of(faces), faces.groups.tolist()) == (["happy", "sad"], ["B", "A"])
    assert load_folder(tmp_path, subject_pattern=r"p(\d)").groups.tolist() == ["2", "1"]


@pytest.mark.parametrize(
    ("images", "files", "message", "labels"),
    [
        (["1.jpg", "2.jpg"], {"l.csv": "file,label\n1.jpg,x\n"}, r"no label.*2\.jpg", ["x"]),
        (["1.jpg"], {"l.csv": "file,label\n1.jpg,x\n2.jpg,y\n"}, r"2\.jpg \(line 3\)", ["x"]),
        (["1.jpg", "2.jpg"], {"l.csv": "file,label\n1.jpg,x\n2.jpg,X.\n"}, "differ only", ["x", "X."]),
        (["a/1.jpg", "b/1.jpg", "cover.png"], {}, "no label.*cover", ["a", "b"]),
        (["1.jpg"], {"l.csv": "file,mood\n1.jpg,x\n"}, "mood went unused", None),
        (["1.jpg"], {"landmarks.csv": "1.jpg,1,2,3,4,5,6\n"}, "Took no landmarks", None),
        (["1.jpg"], {"r.csv": f"image,confidence,label,{COLUMNS}\n1.jpg,1,x,1,2,3,4,5,6\n"}, "found points", None),
        (["1.jpg"], {"a.tps": "LM=3\n1 2\n3 4\n5 1\nIMAGE=1.jpg\n"}, r"cannot be read.*1\.jpg", None),
    ],
)
def test_nothing_is_left_out_without_a_word(tmp_path, images, files, message, labels):
    with pytest.warns(UserWarning, match=message):
        faces = load_folder(build(tmp_path, images, files))
    assert (faces.target_names and labels_of(faces)) == labels


def test_shapes_load_without_any_image(tmp_path):
    build(tmp_path, files={"a.pts": pts(1), "b.pts": pts(2), "labels.csv": "id,class\nb,x\na,y\n"})
    faces = load_folder(tmp_path)
    assert [(face.image, face.landmarks[0, 0]) for face in faces.data] == [(None, 1), (None, 2)]
    assert labels_of(faces) == ["y", "x"]


@given(st.lists(st.sampled_from([*',;"\n\r\0 /\\x', "1.jpg", "1.jpg,x\n", "..", "file", "label", "9" * 300])))
def test_any_label_table_gives_a_result_or_a_value_error(tmp_path, pieces):
    build(tmp_path, ["1.jpg"], {"l.csv": "file,label\n" + "".join(pieces)})
    try:
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            assert len(load_folder(tmp_path).data) == 1
    except ValueError as error:
        assert "l.csv" in str(error)
