"""What `skaam predict` writes, and what it refuses to replace."""

import re
import shutil
import sys
from io import BytesIO, TextIOWrapper
from pathlib import Path, PureWindowsPath

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from PIL import Image

from skaam import load_pretrained
from skaam._analysis.drawing import common_folder, mark_face, path_below
from skaam._cli import main
from skaam.io import read_landmarks


@pytest.mark.parametrize("name", ["out.csv", "out.jsonl", "out.tps", "out.xml", "out.json"])
def test_only_an_empty_file_or_an_unedited_result_is_replaced(photo, predict, name):
    out = Path(name)
    out.touch()
    assert [predict(photo, "--largest", "-o", out)[0] for _ in range(2)] == [0, 0]
    result = out.read_text()
    one_digit = re.sub(r"\b1(\d\d\b)", r"2\1", result, count=1)
    for work in (one_digit, "file,label\na.png,happy\n"):
        out.write_text(work)
        code, _, err = predict(photo, "--largest", "-o", out)
        assert (code, "--force" in err, out.read_text()) == (1, True, work)
    assert predict(photo, "--largest", "-o", out, "--force")[0] == 0
    assert out.read_text() == result


@pytest.mark.parametrize("suffix", [".csv", ".jsonl"])
def test_a_table_from_elsewhere_is_judged_by_its_content(photo, portrait, predict, suffix):
    Image.fromarray(np.tile(portrait, (1, 3, 1))).save("three.png")
    predict("three.png", "gone.jpg", "-o", f"first{suffix}")
    result = Path(f"first{suffix}").read_text()
    lines = result.splitlines(keepends=True)
    table = pd.read_csv("first.csv") if suffix == ".csv" else pd.read_json("first.jsonl", lines=True)
    edits = [
        re.sub(r'"smiling"(?!:)', '"neutral"', result),
        "".join(lines[:-3] + lines[-2:]),
        result + "checked by Ann\n",
        result.replace("\n", ',"note"\n'),
        table.to_csv(index=False) if suffix == ".csv" else table.to_json(orient="records", lines=True),
    ]
    for number, text in enumerate([result, *edits]):
        Path(f"{number}{suffix}").write_text(text)
        assert predict(photo, "--largest", "-o", f"{number}{suffix}")[0] == (1 if number else 0)


def test_a_table_of_the_first_release_may_be_replaced(photo, predict):
    Path("old.csv").write_text(
        '"image","confidence","box_left","box_top","box_right","box_bottom","x0","y0","x1","y1","x2","y2",'
        '"frame","face","label","p_neutral","p_smiling","error"\n'
        '"a.png",0.9991,1.5,2.0,9.25,9.75,1.0,2.0,3.0,4.0,5.5,6.01,"",0,"smiling",0.0001,0.9999,""\n'
    )
    assert predict(photo, "--largest", "-o", "old.csv")[0] == 0


@pytest.mark.parametrize("name", ["out.csv", "out.tps"])
def test_a_run_in_which_all_fails_replaces_nothing(photo, predict, name):
    predict(photo, "--largest", "-o", name)
    result = Path(name).read_bytes()
    photo.write_bytes(b"damaged")
    code, _, err = predict(photo, "-o", name, "--force")
    assert (code, "Did not write" in err, "a.png: " in err, Path(name).read_bytes()) == (1, True, True, result)


@pytest.mark.parametrize("suffix", [".tps", ".xml", ".json", ".csv"])
def test_landmark_files_read_back_from_another_folder(photo, predict, suffix):
    name = "Screenshot at 9.41\u202fAM.png"
    photo.rename(name)
    Path("out").mkdir()
    assert predict(name, "--largest", "-o", f"out/points{suffix}")[0] == 0
    (face,) = read_landmarks(f"out/points{suffix}")
    assert Path(face.image).samefile(name)
    assert_allclose(face.landmarks, load_pretrained("landmarks").predict([name])[0], atol=0.51)
    assert name in predict(name, "--largest")[1]


def test_a_landmark_file_takes_no_video(photo, predict):
    Path("clip.mp4").touch()
    code, _, err = predict(".", "--largest", "-o", "out.tps")
    assert (code, "clip.mp4: it is a video" in err, len(read_landmarks("out.tps"))) == (3, True, 1)


def test_printed_csv_is_utf8_under_a_windows_code_page(photo, monkeypatch):
    photo.rename("colère 喜.png")
    monkeypatch.setattr(sys, "stdout", TextIOWrapper(printed := BytesIO(), "cp1252", newline="\r\n"))
    assert main(["predict", "colère 喜.png", "--largest", "--format", "csv"]) == 0
    Path("out.csv").write_bytes(printed.getvalue())
    assert Path(read_landmarks("out.csv")[0].image).samefile("colère 喜.png")


def test_searches_start_from_the_boxes_in_a_file(photo, portrait, predict):
    Image.fromarray(np.tile(portrait, (1, 3, 1))).save("three.png")
    shutil.copy(photo, "unboxed.png")
    Path("boxes.csv").write_text(
        "image,x0,y0,x1,y1\nthree.png,640,70,750,180\na.png,80,70,190,180\nthree.png,80,70,190,180\n"
    )
    assert predict("--boxes", "boxes.csv", "-o", "out.csv", "--draw", "drawn", "--numbers")[0] == 0
    rows = pd.read_csv("out.csv")
    assert [*zip(rows["face"], rows["x0"] // 280, strict=True)] == [(0, 2), (1, 0), (0, 0)]
    assert sorted(path.name for path in Path("drawn").iterdir()) == ["a.png.skaam.jpg", "three.png.skaam.jpg"]
    code, out, err = predict("a.png", "unboxed.png", "--boxes", "boxes.csv")
    assert (code, "three" in out, "unboxed.png: boxes.csv has no box for it" in err) == (3, False, True)
    with pytest.raises(SystemExit, match="2"):
        predict()


def test_drawings_of_two_drives_do_not_collide():
    paths = [PureWindowsPath(name) for name in (r"C:\set\a.jpg", r"D:\set\a.jpg", r"\\lab\share\set\a.jpg")]
    root = common_folder([path.parent for path in paths])
    assert [path_below(path, root).as_posix() for path in paths] == [
        "C/set/a.jpg",
        "D/set/a.jpg",
        "lab/share/set/a.jpg",
    ]
    assert common_folder([paths[0].parent, PureWindowsPath(r"C:\set\b")]) == paths[0].parent


def test_a_drawing_shows_uncertainty_and_numbers_where_asked():
    def drawn(**options):
        mark_face(picture := Image.new("RGB", (200, 200)), np.array([[30.0, 30], [170, 30], [100, 170]]), **options)
        return np.argwhere(np.asarray(picture)[..., 0] > 128)[:, ::-1]  # the dots are green

    assert not len(drawn())
    assert_allclose(np.hypot(*(drawn(uncertainty=np.array([0.1, 6, 0.1])) - [170, 30]).T), 12, atol=1.5)
    assert len({(x // 67, y // 100) for x, y in drawn(numbers=True)}) == 3
