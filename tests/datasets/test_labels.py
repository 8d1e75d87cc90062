"""Classes, subjects and splits are the right ones, or the folder is refused with the cause."""

import openpyxl
import pytest
from test_load_folder import COLUMNS, build

from skaam._files import csv_line
from skaam.datasets import load_dataset, load_folder
from skaam.datasets._classes import class_key

pytestmark = pytest.mark.filterwarnings("error")
BY_PERSON = ["ann/1.jpg", "ann/2.jpg", "bob/3.jpg", "bob/4.jpg"]
BY_CLASS = ["happy/1.jpg", "sad/2.jpg", "happy/3.jpg", "sad/4.jpg"]
ROWS = "1.jpg,colère,ann\n2.jpg,joie,ann\n3.jpg,colère,bob\n4.jpg,joie,bob\n"
RIGHT = (["colère", "joie"] * 2, ["ann", "ann", "bob", "bob"])


def tags(faces):
    return faces.labels.tolist(), None if faces.groups is None else faces.groups.tolist()


def crossed(outer, inner):
    return [f"{first}/{second}/1.jpg" for first in outer.split() for second in inner.split()]


@pytest.mark.parametrize(
    "files",
    [
        {"labels.csv": "file,emotion_label,subject\n" + ROWS},
        {"labels.csv": ("Image,Facial expression,Actor ID\n" + ROWS).encode("cp1252")},
        {"labels.tsv": ("file,label,actor\n" + ROWS).replace(",", "\t").encode("utf-16")},
        {"a.csv": "file,label,note\n" + ROWS, "b.csv": "file,note,person\n" + ROWS},
        {
            "t.csv": "file,label,subject\n" + ROWS,
            "notes.csv": b"\x81\0",
            "b.json": "{,",
            "c.csv": "id,todo\n1,a\n2,b\n3,a",
        },
    ],
)
def test_a_table_wins_over_one_folder_a_person(tmp_path, files):
    assert tags(load_dataset(build(tmp_path, BY_PERSON, files))) == RIGHT


def test_labels_from_a_workbook(tmp_path):
    book = openpyxl.Workbook()
    for line in ("file,emotion,actor\n" + ROWS).split():
        book.active.append(line.split(","))
    book.save(tmp_path / "study.xlsx")
    assert tags(load_dataset(build(tmp_path, BY_PERSON))) == RIGHT


@pytest.mark.parametrize(
    ("images", "files", "message"),
    [
        (BY_PERSON, {"t.csv": "file,mood,subject\n" + ROWS}, "columns file, mood, subject, of which mood"),
        (BY_PERSON, {"t.csv": "Datei;Gefühl;Wer\n" + ROWS.replace(",", ";")}, "Datei, Gefühl, Wer"),
        (BY_PERSON, {"list.txt": ROWS.replace(",", " ")}, r"list\.txt lists the images"),
        (BY_PERSON, {"t.xls": ROWS.encode("utf-16-le")}, r"t\.xls may list"),
        (BY_PERSON, {"t.csv": b"file,label\n1.jpg,\x81\x40\n"}, "Save it again as UTF-8"),
        (BY_PERSON, {"labels.json": '{"1.jpg": "happy"}'}, r"labels\.json may list"),
        (BY_PERSON, {"t.csv": "file,true_label,class_label\n" + ROWS}, "true_label or class_label"),
        (BY_PERSON, {"t.csv": "file,label\n1.jpg,\n2.jpg,#REF!\n"}, "column label is empty"),
        (BY_PERSON, {"labels.csv": ""}, "is empty"),
        (BY_CLASS, {"t.csv": "file,note,who\n" + ROWS}, "of which who"),
        (["1.jpg"], {"labels.csv": "1.jpg,x\n"}, r"labels\.csv lists the images"),
        (crossed("ann bob", "happy sad"), {}, r"\(ann, bob\).*\(happy, sad\)"),
        (crossed("a b", "cat dog"), {}, r"\(a, b\).*\(cat, dog\)"),
    ],
)
def test_doubtful_classes_and_subjects_are_refused(tmp_path, images, files, message):
    with pytest.raises(ValueError, match=message):
        load_dataset(build(tmp_path, images, files))
    assert len(load_folder(tmp_path, labels=False).data) == len(images)


def test_folders_that_are_known_to_be_people_are_not_classes(tmp_path):
    with pytest.warns(UserWarning, match="not classes: ann, bob"):
        faces = load_folder(build(tmp_path, BY_PERSON, {"t.csv": "file,note,subject\n" + ROWS}))
    assert (faces.labels, faces.groups.tolist()) == (None, RIGHT[1])


def test_a_table_of_other_facts_does_not_stop_class_folders(tmp_path):
    build(tmp_path, BY_CLASS, {"notes.csv": "file,comment,sex\n" + ROWS})
    assert load_folder(tmp_path).target_names == ["happy", "sad"]


@pytest.mark.parametrize(
    ("outer", "inner", "splits"),
    [
        ("eval train", "happy sad", ["test", "train"]),
        ("PrivateTest PublicTest Training", "happy sad", ["test", "val", "train"]),
        ("external train", "happy sad", ["external", "train"]),
        ("happy sad", "test train", ["test", "train"]),
        ("happy sad", "ann bob", None),
    ],
)
def test_splits_and_people_are_not_classes(tmp_path, outer, inner, splits):
    faces = load_dataset(build(tmp_path, crossed(outer, inner)))
    assert faces.target_names == ["happy", "sad"]
    assert (None if faces.split is None else list(dict.fromkeys(faces.split))) == splits


def test_the_patterns_that_a_refusal_offers_work(tmp_path):
    build(tmp_path, crossed("ann bob", "happy sad"))
    with pytest.raises(ValueError) as refusal:
        load_dataset(tmp_path)
    outer, inner = str(refusal.value).split("'")[1:4:2]
    assert tags(load_dataset(tmp_path, label_pattern=inner, subject_pattern=outer)) == (["happy", "sad"] * 2, RIGHT[1])


def test_a_table_for_each_split(tmp_path):
    tables = {"train.csv": "file,label\n1.jpg,a\n2.jpg,b\n", "test.csv": "file,label\n3.jpg,a\n4.jpg,b\n"}
    faces = load_folder(build(tmp_path, BY_PERSON, tables))
    assert (faces.labels.tolist(), faces.split.tolist()) == (["a", "b"] * 2, ["train", "train", "test", "test"])


def test_deeplabcuts_videos_are_not_classes(tmp_path):
    assert load_folder(build(tmp_path, ["labeled-data/a/1.png", "labeled-data/b/1.png"])).labels is None


@pytest.mark.parametrize("forms", [("7", "7.0"), ("12", "1.2E+01"), ("07", "7"), ("Happy", "happy"), ("Cat", "CAT")])
def test_two_spellings_are_one_class_and_one_person(tmp_path, forms):
    rows = "".join(f"{number}.jpg,{name},{name}\n" for number, name in enumerate((*forms, "7.5", "70"), start=1))
    faces = load_folder(build(tmp_path, BY_PERSON, {"t.csv": "file,label,subject\n" + rows}))
    assert tags(faces) == ([forms[0], forms[0], "7.5", "70"],) * 2


def test_genotypes_stay_apart(tmp_path):
    with pytest.warns(UserWarning, match="kept apart"):
        faces = load_folder(build(tmp_path, ["1.jpg", "2.jpg"], {"t.csv": "file,label\n1.jpg,AaBb\n2.jpg,aabb\n"}))
    assert faces.target_names == ["AaBb", "aabb"]


def test_usual_spellings_match_across_sets():
    assert [*map(class_key, ["Angry", "HAPPY ", "side-lit", 7.0])] == [
        *map(class_key, ["anger", "happiness", "Side_lit", 7])
    ]
    assert len({*map(class_key, ["A+", "A-", "-1", "1", "sad", "not sad"])}) == 6


def test_labels_in_names_and_neutral_photos(tmp_path):
    names = ["a_Neutral1.jpg", "a_Neutral2.jpg", "a_sad.jpg", "b_Neutral.jpg", "b_sad.jpg", "c_sad.jpg"]
    faces = load_dataset(build(tmp_path, names), label_pattern="_([A-Za-z]+)", subject_pattern="^.")
    assert faces.labels.tolist() == ["Neutral", "Neutral", "sad", "Neutral", "sad", "sad"]
    neutrals = [face.neutral and face.neutral.image.name for face in faces.data]
    assert neutrals == [names[1], names[0], names[0], None, names[3], None]


def test_corrected_predictions_are_annotations_when_named(tmp_path):
    name = "Screenshot 9.41.00\u202fAM.png"
    header = f"image,confidence,box_left,box_top,box_right,box_bottom,{COLUMNS},frame,face,label,error\n"
    rows = [[name, 0.9, 0, 0, 9, 9, x, 2, 3, 4, 5, 9, None, x, "smiling", None] for x in (0, 1)]
    table = header + "".join(map(csv_line, [*rows, ["b.png", 0, *[None] * 13, "no face"]]))
    faces = load_dataset(build(tmp_path, [name, "b.png", "b.png.skaam.jpg"], {"r.csv": table}), landmarks="r.csv")
    assert [(face.image.name, face.box) for face in faces.data] == [(name, None), (name, None), ("b.png", None)]
    assert ([face.landmarks[0, 0] for face in faces.data[:2]], faces.labels) == ([0, 1], None)


def test_a_landmark_file_replaces_a_known_sets_own(tmp_path):
    frame = "S005_001_00000011.png"
    build(tmp_path, [f"set/Happy/{frame}"], {"r.csv": f"image,{COLUMNS}\nset/Happy/{frame},1,2,3,4,5,9\n"})
    faces = load_dataset(tmp_path / "set", landmarks=tmp_path / "r.csv")
    assert (faces.data[0].landmarks[2].tolist(), *tags(faces)) == ([5, 9], ["happiness"], ["S005"])


@pytest.mark.parametrize("files", [{"1.txt": "0 0.5 0.5"}, {"1.mat": "x"}, {"via.json": '{"shape_attributes": 1}'}])
def test_annotations_that_are_not_read_are_named(tmp_path, files):
    with pytest.warns(UserWarning, match=f"look like annotations.*{next(iter(files))}"):
        load_folder(build(tmp_path, ["1.jpg"], files))


def test_fer2013(tmp_path):
    rows = "0,0 1 2 255,Training\n6,4 5 6 7,PublicTest\n3,1 1 1 1,PrivateTest\n"
    build(tmp_path, files={"fer2013.csv": "emotion,pixels,Usage\n" + rows})
    for faces in (load_dataset(tmp_path), load_dataset(tmp_path / "fer2013.csv"), load_folder(tmp_path)):
        assert (faces.labels.tolist(), faces.target.tolist()) == (["angry", "neutral", "happy"], [0, 6, 3])
        assert (faces.data[0].image.tolist(), faces.split.tolist()) == ([[0, 1], [2, 255]], ["train", "val", "test"])
    for bad in ("1 2 3", "1 2 3 256", "1 2 x 4"):
        build(tmp_path, files={"fer2013.csv": f"emotion,pixels\n0,{bad}\n"})
        with pytest.raises(ValueError, match=r"fer2013\.csv: line 2"):
            load_dataset(tmp_path)


def test_ckplus_action_units(tmp_path):
    frames = [f"images/S00{person}_001_0000000{frame}.png" for person in (1, 2) for frame in (1, 2, 9)]
    files = {
        "FACS/S001_001_00000009_facs.txt": "   1.2000000e+01   0.0000000e+00\n   6.0000000e+00   4.0000000e+00\n",
        "FACS/S002_001_00000009_facs.txt": "   1.2000000e+01   2.0000000e+00\n\n",
        "Emotion/S002_001_00000009_emotion.txt": "2",
    }
    faces = load_dataset(build(tmp_path, frames, files), target="action_units", include_neutral=True)
    assert (faces.target_names, faces.target.tolist()) == (["AU6", "AU12"], [[1, 1], [0, 1], [0, 0], [0, 0]])
    assert [face.image.stem[-1] + face.neutral.image.stem[-1] for face in faces.data] == ["91", "91", "12", "12"]
    assert load_dataset(tmp_path, target="action_units", include_contempt=False).groups.tolist() == ["S001"]
