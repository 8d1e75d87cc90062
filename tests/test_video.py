import sys
import wave

import av
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from skaam._video import read_frames

FRAMES = np.random.default_rng(0).integers(0, 256, (5, 32, 48, 3), dtype=np.uint8)


def write_video(path, frames, rotation=0):
    """PNG frames are lossless."""
    with av.open(str(path), "w") as container:
        stream = container.add_stream("png", rate=25)
        stream.height, stream.width, stream.pix_fmt = *frames[0].shape[:2], "rgb24"
        if rotation:
            if not hasattr(stream, "set_display_rotation"):
                pytest.skip("this PyAV can read a rotation, but not write one")
            stream.set_display_rotation(rotation)
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format="rgb24")))
        container.mux(stream.encode())
    return path


@pytest.mark.parametrize("turns", [0, 1, 2, -1])
def test_frames_come_in_order_and_upright(tmp_path, turns):
    stored = np.ascontiguousarray(np.rot90(FRAMES, -turns, axes=(1, 2)))
    assert_array_equal(list(read_frames(write_video(tmp_path / "clip.mov", stored, 90 * turns))), FRAMES)


def test_a_missing_or_unreadable_file_is_named(tmp_path):
    (tmp_path / "notes.mp4").write_text("no video")
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "folder.mp4").mkdir()
    for name in ("absent", "notes", "empty", "folder"):
        with pytest.raises(ValueError, match=rf"{name}\.mp4 cannot be read as a video"):
            next(read_frames(tmp_path / f"{name}.mp4"))


def test_damage_is_reported_after_the_frames_before_it(tmp_path):
    path = write_video(tmp_path / "clip.mov", FRAMES)
    *before, last = path.read_bytes().split(b"IHDR")
    path.write_bytes(b"IHDR".join(before) + b"\xff" * 24 + last[20:])
    frames = read_frames(path)
    assert_array_equal(next(frames), FRAMES[0])
    with pytest.raises(ValueError, match=r"clip\.mov cannot be read as a video after frame 3"):
        list(frames)


def test_sound_alone_is_no_video(tmp_path):
    with wave.open(str(tmp_path / "voice.wav"), "wb") as file:
        file.setparams((1, 2, 8000, 0, "NONE", ""))
        file.writeframes(bytes(1600))
    with pytest.raises(ValueError, match=r"voice\.wav holds no video frames"):
        next(read_frames(tmp_path / "voice.wav"))


def test_without_pyav_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "av", None)
    with pytest.raises(ImportError, match=r"skaam\[video\]"):
        next(read_frames("clip.mp4"))
