import pickle
import re
from pathlib import Path

import joblib
import numpy as np
import pytest
from helpers import with_few_points
from PIL import Image

from skaam import ASMFitter, Face
from skaam.datasets import make_faces
from skaam.io import write_landmarks


def save(image, *parts):
    path = Path(*parts)
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(image).save(path)
    return path


def crop(face):
    (left, top), (right, bottom) = face.landmarks.min(axis=0), face.landmarks.max(axis=0)
    return np.asarray(Image.fromarray(face.image).resize((48, 48), box=(left, top, right, bottom)))


def test_evaluate_recognises_ckplus_and_writes_a_report(ckplus, run):
    outputs = ["--report", "a b.html", "--predictions", "all.csv", "--figures", "figures", "--no-photos"]
    code, out, err = run("evaluate", ckplus, "--paper", "--no-contempt", *outputs)
    assert code == 3
    assert "18 faces of 3 subjects in 6 classes; leave-one-subject-out" in out
    assert all(name in out for name in ("ready, gradient+shape", "given, shape_change+texture_change", "surprise"))
    assert "S002_006_00000002.png: its image cannot be read" in err
    page = Path("a b.html").read_text(encoding="utf-8")
    assert "S002_006_00000002.png" in page
    assert f"skaam evaluate {ckplus} --paper --no-contempt --report &#x27;a b.html&#x27;" in page
    assert "image/jpeg" not in page
    assert len(Path("all.csv").read_text(encoding="utf-8").splitlines()) == 1 + 4 * 18
    figure = Path("figures/skaam-confusion-4.svg")
    figure.write_bytes(figure.read_bytes() + b"<!-- edited -->")
    assert "--force" in run("evaluate", ckplus, *outputs)[2]


def test_shuffling_is_stated(ckplus, run):
    out = run("evaluate", ckplus, "--fitter", "given", "--features", "shape", "--shuffle-labels", "--folds", 2)[1]
    assert "2 folds by subject, with shuffled labels" in out


def test_a_trained_model_predicts_names_and_holds_no_path(ckplus, run):
    code, out, _ = run("train", ckplus, "--fitter", "asm", "--classes", "happiness", "surprise", "-o", "m.joblib")
    assert (code, "trained on 5 faces" in out) == (3, True)
    model = joblib.load("m.joblib")
    assert (model[0].on_failure, model[0].n_jobs) == ("raise", None)
    assert not any(text in pickle.dumps(model) for text in (b"S000", b"skaam._"))
    assert model.predict([ckplus / "images/S000/004/S000_004_00000002.png"]).tolist() == ["happiness"]
    out = run("evaluate", ckplus, "--model", "m.joblib")[1]
    assert all(words in out for words in ("6 faces of 3 subjects in 2 classes", "100.0%", "15 faces were not tested"))
    assert "--folds does not apply" in run("evaluate", ckplus, "--model", "m.joblib", "--folds", 2)[2]


@pytest.mark.parametrize(("suffix", "expected"), [(".pts", "the fitter 'asm'"), (None, "a, b with the fitter 'ready'")])
def test_train_learns_what_the_data_has(run, suffix, expected):
    for number, face in enumerate(make_faces(1).data):
        path = save(face.image, "data", "" if suffix else "ab"[number % 2], f"{number}.png")
        if suffix:
            write_landmarks(path.with_suffix(suffix), face)
    assert expected in run("train", "data", "-o", "m.joblib", *["--fitter", "asm"] * bool(suffix))[1]
    assert isinstance(joblib.load("m.joblib"), ASMFitter) == bool(suffix)
    assert ("68 points" if suffix else "%") in run("predict", path, "-m", "m.joblib", "--largest")[1]


@pytest.mark.parametrize("classifier", ["svc", "network"])
def test_a_model_from_crops_reads_crops_and_whole_photos(faces, run, monkeypatch, classifier):
    monkeypatch.setattr("skaam._evaluation.recipe.NETWORK_FROM", 9 if classifier == "network" else 10)
    chosen = np.flatnonzero(np.isin(faces.labels, ["anger", "surprise"]))
    for row in chosen:
        part, name = ("train", faces.labels[row]) if row < 28 else ("test", faces.labels[row].upper())
        save(crop(faces.data[row]), part, name, f"{row}.png")
    save(np.zeros((48, 48), np.uint8), "train", "anger", "black.png")
    code, out, _ = run("train", "train", "--cropped", "-o", "m.joblib")
    assert (code, "trained on 9 faces" in out) == (0, True)
    assert ("a network" in out) == (classifier == "network")
    photos = [faces.data[row].image for row in chosen[-4:]]
    assert joblib.load("m.joblib").predict(photos).tolist() == faces.labels[chosen[-4:]].tolist()
    saved, fresh = (
        run("evaluate", *data, "--cropped")[1]
        for data in (["test", "-m", "m.joblib"], ["train", "--test", "test", "--report", "r.html"])
    )
    assert all("4 faces in 2 classes" in out and "100.0% (" in out for out in (saved, fresh))
    assert ("network" in fresh) == (classifier == "network")
    assert "What the classifier relies on" in Path("r.html").read_text(encoding="utf-8")


def test_evaluate_measures_a_fitter_where_there_are_no_labels(faces, run):
    objects = with_few_points(faces.data[:12])
    marked = [
        Face(save(face.image, "data", f"{row}.png").absolute(), face.landmarks) for row, face in enumerate(objects)
    ]
    write_landmarks("data/points.csv", marked)
    code, out, _ = run("evaluate", "data", "--fitter", "asm", "--folds", 2, "--scale", 0.5, "--tolerance", 1, 1000)
    assert code == 0
    assert "12 objects with 9 points; 2 folds by image; errors in units of the scale" in out
    assert all(words in out for words in ("Within 1000", "100.0%", "Errors by point", "Worst images", "Expected"))
    measured = 2 * float(re.search(r"\nasm +([.\d]+)", out)[1])  # in pixels
    estimate = re.search(r"about ([.\d]+) pixels", run("train", "data", "--fitter", "asm", "-o", "m.joblib")[1])
    assert measured / 3 < float(estimate[1]) < 3 * measured


def test_corrected_points_train_a_fitter_and_the_user_decides_on_the_offenders(faces, run):
    marked = []
    for row, face in enumerate(with_few_points(faces.data[:14])):
        points = face.landmarks * ([-1, 1] if row in (3, 9) else 1) + ([len(face.image[0]), 0] if row in (3, 9) else 0)
        marked.append(Face(save(face.image, "data", f"{row}.png").absolute(), points, scale=0.25))
    write_landmarks("corrected.tps", marked)
    data = ["data", "--landmarks", "corrected.tps", "--fitter", "asm"]
    for command in (["evaluate", *data, "--folds", 2], ["train", *data, "-o", "m.joblib"]):
        code, _, err = run(*command)
        assert (code, "3.png" in err, "9.png" in err, "--on-bad-annotation 'drop'" in err) == (1, True, True, True)
        code, out, err = run(*command, "--on-bad-annotation", "drop")
        assert (code, "Set aside (2)" in err, "9.png: its annotation is a mirror image" in err) == (3, True, True)
    assert "trained on 12 faces" in out
    pixels, scaled = map(float, re.search(r"([.\d]+) pixels \(([.\d]+) in the unit of the scale", out).groups())
    assert scaled == pytest.approx(pixels / 4, rel=0.02)
    assert "trained on 14 faces" in run(*command, "--on-bad-annotation", "keep")[1]
    assert "would be overwritten" in run("train", *data, "-o", "corrected.tps")[2]


def test_action_units_are_evaluated_and_trained(ckplus, run):
    data = [ckplus, "--action-units", "--classes", "AU4", "AU25"]
    out = run("evaluate", *data, "--fitter", "given")[1]
    assert "21 faces of 3 subjects with 2 action units; leave-one-subject-out" in out
    assert float(re.search(r"AU25 +5 +([.\d]+)", out)[1]) > 0.9
    assert "for AU4, AU25" in run("train", *data, "-o", "m.joblib")[1]
    assert re.search(r"AU25 +5 +1.000", run("evaluate", *data, "--model", "m.joblib")[1])
    other = run("evaluate", ckplus, "--action-units", "--classes", "AU1", "AU25", "--model", "m.joblib")[1]
    assert ("AU1 " in other, bool(re.search(r"AU25 +5 +1.000", other))) == (False, True)


def test_results_in_the_data_folder_do_not_change_the_data(faces, run):
    for row in range(14):
        path = save(faces.data[row].image, "data", "ab"[row % 2], f"face{row}.png")
        write_landmarks(path.with_suffix(".pts"), faces.data[row])
    commands = [
        ["evaluate", "data", "--fitter", "given", "--folds", 2, "--predictions", "data/results.csv"],
        ["shapes", "data", "-o", "data/shapes.csv"],
    ]
    first, second = ([run(*command) for command in commands] for _ in range(2))
    assert first == second
    assert [code for code, *_ in first] == [0, 0]
