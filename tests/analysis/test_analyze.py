import gc
import json
import os
import pickle
import tracemalloc
from io import StringIO
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from PIL import Image, ImageSequence
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from skaam import CascadeFitter, Face, ProcrustesAligner, analyze, load_pretrained
from skaam._analysis import reader
from skaam._video import video_writer


def points_of(row):
    return np.array([value for name, value in row.items() if name[0] in "xy" and name[1:].isdigit()]).reshape(-1, 2)


def write_clip(path, frames, times=None):
    with video_writer(path) as add:
        for index, frame in enumerate(frames):
            add(frame, times[index] if times else index / 25)
    return path


def test_the_rows_are_those_of_the_commands_csv(photo, portrait, predict):
    sources = [photo, "gone.jpg", write_clip("clip.mp4", [portrait, 0 * portrait])]
    printed = pd.read_csv(StringIO(predict(*sources, "--format", "csv")[1]))
    rows = pd.DataFrame(analyze(sources))
    pd.testing.assert_frame_equal(rows, printed, check_dtype=False, atol=0.006)
    assert rows["error"].isna().tolist() == [True, False, True, False]


def test_it_gives_what_the_model_gives_and_leaves_the_model_alone(photo):
    model = load_pretrained("smile", n_jobs=2, verbose=True)
    state = pickle.dumps(model)
    (row,) = analyze(photo, model, largest=True)
    assert pickle.dumps(model) == state
    assert_allclose(points_of(row), model[0].predict([photo])[0])
    assert row["p_smiling"] == pytest.approx(model.predict_proba([photo])[0, 1])


def test_a_face_is_searched_once(portrait, monkeypatch):
    (row,) = analyze(portrait)
    box, searches, search = (
        [row[f"box_{side}"] for side in ("left", "top", "right", "bottom")],
        [],
        CascadeFitter.search,
    )
    monkeypatch.setattr(CascadeFitter, "search", lambda *arguments: searches.append(1) or search(*arguments))
    model = load_pretrained("smile", detector=lambda _: [box])
    assert [row["label"] for row in analyze(portrait, model)] == ["smiling"]
    assert len(searches) == 1


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_an_iterator_may_reuse_its_buffer(portrait, n_jobs):
    frames = [np.roll(portrait, shift, axis=1) for shift in (0, 20, 40)]

    def reusing():
        buffer = np.empty_like(portrait)
        for frame in frames:
            buffer[:] = frame
            yield buffer

    Image.fromarray(frames[0]).save("a.png", save_all=True, append_images=[*map(Image.fromarray, frames[1:])])
    expected = pd.DataFrame(analyze(frames, largest=True))
    assert expected["image"].tolist() == [0, 1, 2]
    with Image.open("a.png") as animation:
        for iterator in (reusing(), ImageSequence.Iterator(animation)):
            assert pd.DataFrame(analyze(iterator, largest=True, n_jobs=n_jobs)).equals(expected)
    tracked = list(load_pretrained("landmarks").track(reusing()))
    assert all(np.array_equal(face.image, frame) for face, frame in zip(tracked, frames, strict=True))


def test_boxes_choose_the_faces_and_their_order(portrait):
    Image.fromarray(np.tile(portrait, (1, 3, 1))).save("three.png")
    rows = list(analyze([Face("three.png", box=(left + 80, 70, left + 190, 180)) for left in (560, 0)]))
    assert [(row["face"], row["label"], row["x0"] // 280) for row in rows] == [(0, "smiling", 2), (1, "smiling", 0)]


def test_a_cropped_image_always_gets_a_result(portrait):
    flat, crop = np.full((48, 48), 128, np.uint8), portrait[60:190, 70:200]
    rows = list(analyze([flat, crop, write_clip("crops.mp4", [crop, 0 * crop])], cropped=True))
    assert [(row["face"], row["error"], np.isfinite(row["p_smiling"])) for row in rows] == [(0, None, True)] * 4
    assert rows[1]["label"] == "smiling"
    assert next(analyze(flat))["label"] is None


def test_rows_have_the_frames_own_times_in_any_kind_of_video(portrait):
    times = [0, 0.04, 0.5, 0.52]
    frames = [np.roll(portrait, shift, axis=1) for shift in range(4)]
    pictures = [*map(Image.fromarray, frames)]
    pictures[0].save("clip.gif", save_all=True, append_images=pictures[1:], duration=[40, 460, 20, 20])
    write_clip("clip.3gp", frames, times)
    rows = pd.DataFrame(analyze("."))
    assert rows[["frame", "face"]].to_numpy().tolist() == [[frame, 0] for frame in range(4)] * 2
    assert_allclose(rows["time"], times * 2)


def test_half_a_video_gives_its_frames_and_then_the_damage(portrait, predict):
    av = pytest.importorskip("av")
    with av.open("clip.avi", "w") as file:
        stream = file.add_stream("mjpeg", rate=25, width=280, height=280, pix_fmt="yuvj420p")
        for _ in range(40):
            file.mux(stream.encode(av.VideoFrame.from_ndarray(portrait)))
    os.truncate("clip.avi", Path("clip.avi").stat().st_size // 2)
    *frames, last = analyze("clip.avi")
    assert 10 < len(frames) < 21
    assert [(row["frame"], row["error"]) for row in frames] == [(frame, None) for frame in range(len(frames))]
    assert (last["frame"], "cut short" in last["error"]) == (None, True)
    assert predict("clip.avi", "--draw", "drawn")[0] == 3
    assert Path("drawn/clip.avi.skaam.mp4").exists()


def test_a_long_video_needs_no_garbage_collector(portrait):
    rows, sizes = analyze(write_clip("clip.mp4", [portrait] * 200)), {}
    gc.disable()
    tracemalloc.start()
    try:
        for row in rows:
            sizes[row["frame"]] = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
        gc.enable()
    assert sizes[144] - sizes[48] < 8 * 280 * 280


def test_a_later_change_of_folder_or_a_process_backend_changes_nothing(photo):
    expected = list(analyze([photo, "."], largest=True))
    rows = analyze([photo, "."], largest=True)
    Path("elsewhere").mkdir()
    os.chdir("elsewhere")
    with joblib.parallel_config(backend="multiprocessing", n_jobs=2):
        assert pd.DataFrame(rows).equals(pd.DataFrame(expected))


def test_bad_arguments_are_refused_at_the_call(photo):
    for arguments, error, message in (
        (["gone.jpg"], ValueError, "gone.jpg does not exist"),
        ([photo, "smile"], ValueError, "starts with str"),
        ([photo, CascadeFitter()], ValueError, "not fitted"),
        ([{"data": [photo]}], TypeError, "Pass its `data`"),
    ):
        with pytest.raises(error, match=message):
            analyze(*arguments)
    with pytest.raises(ValueError, match="points must be one of"):
        analyze(photo, points=5)
    with pytest.raises(TypeError, match="Source 1 is a NoneType"):
        list(analyze([photo, None]))


def test_a_fitter_alone_gives_its_points_with_their_uncertainty(trained, drawn, predict):
    fitter, image = trained("CascadeFitter"), drawn[1][0].image
    (row,), (face,) = analyze(image, fitter, largest=True), fitter.transform([image])
    assert_allclose([row[f"uncertainty{point}"] for point in range(68)], face.uncertainty)
    assert (row["label"], row["error"]) == (None, None)
    joblib.dump(fitter, "m.joblib")
    Image.fromarray(image).save("a.png")
    assert (
        f"point {face.uncertainty.argmax()} is the least certain" in predict("a.png", "-m", "m.joblib", "--largest")[1]
    )
    printed = json.loads(predict("a.png", "-m", "m.joblib", "--largest", "--format", "jsonl")[1])
    assert_allclose(printed["uncertainty"], face.uncertainty, atol=0.006)


def test_other_points_leave_the_classes_to_the_models_own_fitter(trained, drawn):
    labels = np.arange(len(drawn[0])) % 7
    model = make_pipeline(FrozenEstimator(trained("CascadeFitter")), ProcrustesAligner(), SVC(C=100)).fit(
        drawn[0], labels
    )
    rows = list(analyze([face.image for face in drawn[1]], model, largest=True, points=76))
    assert {len(points_of(row)) for row in rows} == {76}
    assert np.mean([int(row["label"]) for row in rows] == model.predict(drawn[1])) > 0.8
    with pytest.raises(ValueError, match="finds 68 points, not 76"):
        analyze([], trained("CascadeFitter"), points=76)


def test_the_smile_and_the_actions_share_one_search_for_their_own_points(photo, monkeypatch):
    searches, search = [], reader._search
    monkeypatch.setattr(reader, "_search", lambda *arguments: searches.append(1) or search(*arguments))
    (row,), (usual,) = analyze(photo, points=68, actions=True), analyze(photo, actions=True)
    assert len(searches) == 1
    assert row["yaw"] == pytest.approx(usual["yaw"], abs=2)


def test_68_points_come_with_the_smile(photo, portrait):
    (usual,), (row, frame) = analyze(photo), analyze([photo, write_clip("clip.mp4", [portrait])], points=68)
    assert_allclose(points_of(row), load_pretrained("landmarks68").predict([photo])[0], atol=1)
    assert [row["p_smiling"], frame["p_smiling"]] == pytest.approx([usual["p_smiling"]] * 2, abs=0.1)
