import sys
import wave
from fractions import Fraction

import av
import numpy as np
import pytest
from helpers import write_video
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from skaam._video import is_video, read_video, video_writer

FRAMES = np.random.default_rng(0).integers(0, 256, (5, 32, 48, 3), dtype=np.uint8)


def read_frames(path):
    return (frame.rgb() for frame in read_video(path))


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


@pytest.mark.parametrize("turns", [0, 1, 2, -1])
def test_a_mirrored_video_comes_as_a_player_shows_it(tmp_path, turns):
    path = write_video(tmp_path / "clip.mov", FRAMES, 90 * turns, hflip=True)
    assert_array_equal(list(read_frames(path)), np.rot90(FRAMES, turns, axes=(1, 2))[:, :, ::-1])


def film(path, codec, n_frames=40, sound=0):
    rng = np.random.default_rng(0)
    options = {"movflags": "faststart"} if path.suffix in (".mp4", ".3gp") else {}  # so that half a file has a header
    with av.open(str(path), "w", options=options) as container:
        container.metadata["title"] = "caf__"
        stream = container.add_stream(codec, rate=25, width=128, height=96)
        if sound:
            voice = container.add_stream("aac", rate=8000, layout="mono")
            silence = av.AudioFrame.from_ndarray(np.zeros((1, 8000 * sound), np.float32), "fltp", "mono")
            silence.rate, silence.pts = 8000, 0
            container.mux([*voice.encode(silence), *voice.encode()])
        scene = rng.integers(0, 256, (96, 128 + n_frames, 3), dtype=np.uint8)
        for shift in range(n_frames):
            pixels = scene[:, shift : shift + 128] // 2 + rng.integers(0, 99, (96, 128, 1), dtype=np.uint8)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels)))
        container.mux(stream.encode())
    return path


@pytest.mark.parametrize(
    ("suffix", "codec"),
    [
        (".mp4", "h264"),
        (".mkv", "h264"),
        (".avi", "h264"),
        (".avi", "mpeg4"),
        (".m2ts", "h264"),
        (".3gp", "h263"),
        (".wmv", "wmv2"),
    ],
)
def test_a_whole_file_has_even_times_and_half_a_file_is_reported_after_its_frames(tmp_path, suffix, codec):
    path = film(tmp_path / f"clip{suffix}", codec)
    assert is_video(path)
    assert_allclose([frame.time for frame in read_video(path)], np.arange(40) / 25, atol=1e-3)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2 + 1])
    frames = []
    with pytest.raises(ValueError, match=r"after frame .*cut short"):
        for frame in read_video(path):
            frames.append(frame)
    assert 5 < len(frames) < 30


@pytest.mark.parametrize("suffix", [".mkv", ".mp4"])
def test_sound_that_outlasts_the_pictures_is_no_damage(tmp_path, suffix):
    assert len(list(read_video(film(tmp_path / f"clip{suffix}", "mpeg4", 10, sound=2)))) == 10


def test_a_title_need_not_be_utf8(tmp_path):
    path = film(tmp_path / "clip.avi", "mpeg4", 3)
    path.write_bytes(path.read_bytes().replace(b"caf__", b"caf\xe9s"))
    assert len(list(read_video(path))) == 3


def test_written_frames_keep_uneven_times_and_their_grey_levels(tmp_path):
    times = [0, 0.04, 0.05, 0.5, 0.55, 2]
    ramp = np.linspace(0, 255, 51).astype(np.uint8)[None, :, None].repeat(33, axis=0).repeat(3, axis=2)
    with video_writer(tmp_path / "clip.mp4") as add:
        for time in times:
            add(ramp, time)
    frames = list(read_video(tmp_path / "clip.mp4"))
    assert_allclose([frame.time for frame in frames], times, atol=1e-4)
    assert_allclose(frames[-1].grey()[:33, :51], 16 + ramp[..., 0] * (219 / 255), atol=4)
    assert_allclose(frames[-1].rgb()[:33, :51], ramp.astype(int), atol=5)


@pytest.mark.parametrize("suffix", [".gif", ".png", ".webp"])
def test_an_animation_is_a_video_and_a_still_is_not(tmp_path, suffix):
    first, *others = (Image.new("L", (8, 8), level) for level in (0, 100, 200))
    first.save(tmp_path / f"still{suffix}")
    first.save(tmp_path / f"a{suffix}", save_all=True, append_images=others, duration=[50, 200, 50], lossless=True)
    assert is_video(tmp_path / f"a{suffix}") and not is_video(tmp_path / f"still{suffix}")
    frames = list(read_video(tmp_path / f"a{suffix}"))
    assert [(frame.time, frame.grey()[0, 0]) for frame in frames] == [(0, 0), (0.05, 100), (0.25, 200)]


def test_pixels_that_are_not_square_are_shown_as_a_player_shows_them(tmp_path):
    stored = np.zeros((48, 48, 3), np.uint8)
    stored[8:40, 12:36] = 255  # a square, once each pixel is a third wider
    with av.open(str(tmp_path / "clip.m2ts"), "w") as container:
        stream = container.add_stream("mpeg2video", rate=25, width=48, height=48)
        stream.codec_context.sample_aspect_ratio = Fraction(4, 3)
        for frame in [*[av.VideoFrame.from_ndarray(stored) for _ in range(9)], None]:
            container.mux(stream.encode(frame))
    frame = next(read_video(tmp_path / "clip.m2ts"))
    assert frame.rgb().shape == (48, 64, 3)
    assert np.ptp(np.argwhere(frame.grey() > 128), axis=0).tolist() == [31, 31]
