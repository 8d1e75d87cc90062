import csv
import errno
import json
import os
import shutil
import tracemalloc
from io import StringIO
from pathlib import Path

import joblib
import numba
import numpy as np
import pytest
from helpers import run_python
from PIL import Image
from skimage.data import astronaut
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from skaam import GivenLandmarks, ProcrustesAligner, load_pretrained
from skaam._analysis import inputs, prediction
from skaam._analysis.reader import Reader
from skaam._analysis.rows import Row
from skaam._cli import console, main
from skaam._parallel import Workers
from skaam._video import read_video
from skaam.datasets import make_faces
from skaam.io import read_landmarks


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def skaam(capsys):
    def run(*arguments):
        code = main(list(map(str, arguments)))
        return code, *capsys.readouterr()

    return run


@pytest.fixture
def photos():
    Path("photos").mkdir()
    Image.fromarray(astronaut()[:280, 90:370]).save("photos/a.jpg")
    return Path("photos")


def rows_of(text):
    return [json.loads(line) for line in text.splitlines()]


def test_help_imports_nothing_heavy_and_warns_that_models_run_code():
    result = run_python("-X", "importtime", "-m", "skaam", "predict", "--help")
    assert "joblib file runs code" in " ".join(result.stdout.split())
    assert "skaam._cli" in result.stderr
    assert not any(name in result.stderr for name in ("numpy", "numba", "sklearn"))


def test_predict_as_a_program_needs_no_plots(photos):
    result = run_python("-X", "importtime", "-m", "skaam", "predict", photos / "a.jpg")
    assert "smiling" in result.stdout
    assert not any(name in result.stderr for name in ("matplotlib", "distributed"))


def test_compiling_is_announced_once(capsys):
    with console.notices(quiet=False):
        assert numba.njit(lambda: 1)() + numba.njit(lambda: 2)() == 3
    assert capsys.readouterr().err.count("Compiling") == 1


def test_each_bad_file_costs_only_its_row(photos, skaam):
    (photos / "cut.jpg").write_bytes((photos / "a.jpg").read_bytes()[:2000])
    for name in ("empty.png", "clip.mp4", "phone.heic", "notes.txt", "._a.jpg"):
        (photos / name).touch()
    Image.new("L", (90, 90), 128).save(photos / "flat.png")
    Path("nothing").mkdir()
    code, out, err = skaam("predict", photos, "gone.jpg", "nothing", photos / "a.jpg", "--format", "jsonl")
    first, *bad, last = rows_of(out)
    assert code == 3
    assert first == last
    assert first["label"] == "smiling"
    names = ["clip.mp4", "cut.jpg", "empty.png", "flat.png", "phone.heic", "gone.jpg", "nothing"]
    assert [Path(row["image"]).name for row in bad] == names
    assert all(
        not row["label"] and not row["probabilities"] and f"{row['image']}: {row['error']}" in err for row in bad
    )
    assert skaam("predict", photos / "flat.png")[0] == skaam("predict", "gone.jpg")[0] == 1


def test_a_doubtful_fit_keeps_its_points_but_gets_no_class(photos, skaam, monkeypatch):
    monkeypatch.setattr("skaam._locate.locator.Locator.confidence", lambda *_: 0.3)
    (row,) = rows_of(skaam("predict", photos, "--format", "jsonl")[1])
    assert (len(row["points"]), row["label"], "doubtful" in row["error"]) == (76, None, True)


def test_every_face_gets_a_row_and_a_drawing(photos, skaam):
    Image.fromarray(np.tile(astronaut()[:280, 90:370], (1, 2, 1))).save(photos / "two.png")
    before = {path: path.read_bytes() for path in photos.iterdir()}
    for _ in range(2):  # the second run must not take the drawings for photos
        rows = rows_of(skaam("predict", photos, "--format", "jsonl", "--draw", photos)[1])
        assert [row["face"] for row in rows] == [0, 0, 1]
    assert abs(rows[1]["box"][0] - rows[2]["box"][0]) == pytest.approx(280, abs=5)
    assert all(path.read_bytes() == content for path, content in before.items())
    drawing = np.asarray(Image.open(photos / "two.png.skaam.jpg"), int)
    x, y = np.round([row["points"] for row in rows[1:]]).astype(int).T
    assert np.mean(drawing[y, x, 1] - drawing[y, x, 0]) > 40
    assert len(skaam("predict", photos / "two.png", "--largest", "--format", "jsonl")[1].splitlines()) == 1


def test_the_csv_reads_back_as_landmarks_and_holds_no_formula(photos, skaam):
    shutil.copy(photos / "a.jpg", "=1+1;é.jpg")
    Path("out").mkdir()
    assert skaam("predict", photos, "gone.jpg", "--largest", "-o", "out/faces.csv")[0] == 3
    face, gone = read_landmarks("out/faces.csv")
    model = load_pretrained("smile")
    assert Path(face.image).samefile(photos / "a.jpg")
    assert gone.landmarks is None
    np.testing.assert_allclose(face.landmarks, model[0].predict([photos / "a.jpg"])[0], atol=0.006)
    np.testing.assert_allclose(model[0].predict([face])[0], face.landmarks, atol=3)
    (row,) = csv.DictReader(StringIO(skaam("predict", "=1+1;é.jpg", "--largest", "--format", "csv")[1]))
    assert row["image"] == "'=1+1;é.jpg"
    assert float(row["p_smiling"]) == pytest.approx(model.predict_proba([photos / "a.jpg"])[0, 1], abs=1e-4)


def test_a_name_too_long_for_its_drawing_keeps_its_row(photos, skaam):
    (photos / "a.jpg").rename(photos / f"{'a' * 250}.jpg")
    code, out, err = skaam("predict", photos, "--largest", "--draw", "drawn")
    assert (code, "smiling" in out, "is not drawn" in err) == (0, True, True)


def test_odd_names_are_spelled_out(photos, skaam):
    (photos / "a.jpg").rename(photos / "a\x1b[2J\n.jpg")
    assert r"a\x1b[2J\n.jpg" in skaam("predict", photos)[1].splitlines()[1]
    assert skaam("predict", photos, os.fsdecode(b"caf\xe9.jpg"), "-o", "faces.csv")[0] == 3


def test_a_video_gives_a_row_a_frame(skaam):
    av = pytest.importorskip("av")
    photo = astronaut()[:280, 90:370]
    with av.open("clip.mp4", "w") as file:
        stream = file.add_stream("mpeg4", rate=10, width=280, height=280, bit_rate=4_000_000)
        for frame in (photo, photo, 0 * photo, photo):
            file.mux(stream.encode(av.VideoFrame.from_ndarray(np.ascontiguousarray(frame))))
        file.mux(stream.encode())
    code, out, _ = skaam("predict", "clip.mp4", "--format", "jsonl", "--draw", "drawn")
    assert code == 0
    assert [(row["frame"], row["label"]) for row in rows_of(out)] == [*enumerate(["smiling"] * 2 + [None, "smiling"])]
    assert [row["time"] for row in rows_of(out)] == [0, 0.1, 0.2, 0.3]
    drawn = list(read_video("drawn/clip.mp4.skaam.mp4"))
    x, y = np.round(rows_of(out)[3]["points"]).astype(int).T
    assert [frame.time for frame in drawn] == [0, 0.1, 0.2, 0.3]
    assert np.mean(drawn[3].rgb()[y, x] @ [-1, 1, 0]) > 40
    assert len(skaam("predict", ".", "--format", "jsonl")[1].splitlines()) == 4


@pytest.mark.parametrize(("fault", "code"), [(KeyboardInterrupt(), 130), (OSError(errno.ENOSPC, "Disk full"), 1)])
def test_a_stopped_run_leaves_the_earlier_file(photos, skaam, monkeypatch, fault, code):
    def stopping(*_):
        yield Row("a.jpg", error="unread")
        raise fault

    monkeypatch.setattr(prediction, "predict", stopping)
    Path("faces.csv").write_text("earlier")
    assert skaam("predict", photos, "-o", "faces.csv", "--force")[0] == code
    assert Path("faces.csv").read_text() == "earlier"
    assert sorted(path.name for path in Path().iterdir()) == ["faces.csv", "photos"]


def test_no_command_overwrites_an_input(photos, ckplus, skaam):
    Path("link.csv").symlink_to(photos / "a.jpg")
    Path("link.html").symlink_to(next(ckplus.rglob("*.png")))
    for command in (
        ["predict", photos / "a.jpg", "-o", "link.csv"],
        ["predict", photos, "-o", "link.csv"],
        ["train", ckplus, "-o", next(ckplus.rglob("*_emotion.txt"))],
        ["evaluate", ckplus, "--report", "link.html"],
    ):
        code, _, err = skaam(*command)
        assert (code, "would be overwritten" in err) == (1, True)
    with pytest.raises(SystemExit, match="2"):
        skaam("predict", photos, "-o", photos / "a.jpg")


def test_memory_does_not_grow_with_the_files(monkeypatch):
    monkeypatch.setattr(inputs, "_SORTED_AT_ONCE", 100)
    reader, peaks = Reader(load_pretrained("smile")), []
    monkeypatch.setattr(reader, "read_photo", lambda name, _: [Row(name, points=np.zeros((76, 2)))])
    for count in (10, 300, 3000):  # the first run pays for the imports
        Path(str(count)).mkdir()
        for number in range(count):
            Path(str(count), f"{number}.png").touch()
        tracemalloc.start()
        assert sum(1 for _ in prediction.predict(reader, inputs.list_inputs([str(count)]), Workers())) == count
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] - peaks[1] < 50 * 2700  # less than it takes to keep each file's name


def test_models_of_other_kinds_are_used_or_refused_clearly(photos, skaam):
    faces = make_faces(1)
    for fitter, code in ((load_pretrained("landmarks"), 0), (GivenLandmarks(), 1)):
        joblib.dump(make_pipeline(fitter, ProcrustesAligner(), SVC()).fit(faces.data, faces.target), "m.joblib")
        result = skaam("predict", photos, "-m", "m.joblib", "--format", "jsonl")
        assert result[0] == code
        assert "starts with GivenLandmarks" in result[2] if code else int(rows_of(result[1])[0]["label"]) in range(7)
    assert "cannot be loaded as a model" in skaam("predict", photos, "-m", photos / "a.jpg")[2]
    assert "neither labels nor landmarks" in skaam("train", photos, "-o", "m.joblib")[2]


def test_a_cluster_that_loses_a_worker_loses_no_row(photos, ckplus, skaam, monkeypatch):
    distributed = pytest.importorskip("distributed")
    for number in range(60):
        shutil.copy(photos / "a.jpg", photos / f"{number}.jpg")
    commands = [["predict", photos, "--largest"], ["evaluate", ckplus, "--fitter", "ready", "asm", "--folds", 2]]
    expected, predict, killed = [skaam(*command)[:2] for command in commands], prediction.predict, []

    def with_a_death(reader, files, workers, drawer):
        for number, row in enumerate(predict(reader, files, workers, drawer)):
            if number == 10:
                killed.append(min(workers.client.run(os.getpid).values()))
                os.kill(killed[0], 9)
            yield row

    monkeypatch.setattr(prediction, "predict", with_a_death)
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **loopback) as cluster:
        assert [skaam(*command, "--scheduler", cluster.scheduler_address)[:2] for command in commands] == expected
    assert killed
