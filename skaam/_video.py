"""A video file in, upright frames with their times out, one at a time; and back."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageSequence

from ._files import PathLike, whole_file
from ._images import PILLOW_ERRORS, load_grey, load_rgb

Pixels = NDArray[np.uint8]

VIDEO_SUFFIXES = frozenset(
    {".3g2", ".3gp", ".avi", ".flv", ".m2t", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg"}
    | {".mts", ".mxf", ".ogv", ".vob", ".webm", ".wmv"}
)
_ANIMATION_SUFFIXES = frozenset({".gif", ".png", ".webp"})
_UNTIMED_MILLISECONDS = 100  # what browsers give a frame of an animation that states no duration
_WITH_LUMA_PLANE = frozenset({f"yuv{j}{n}p" for j in ("", "j") for n in (411, 420, 422, 440, 444)} | {"nv12", "nv21"})
_TRANSPORT_PACKET_BYTES = (188, 192, 204)
_NEARLY_SQUARE = 0.01  # scaling a video to even sides leaves its pixels this far from square
_ASF_FILE_PROPERTIES = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")  # the file's size is 24 bytes after this ID
_TICK = Fraction(1, 60_000)  # of written times: exact for the usual rates, 29.97 included


class Frame(NamedTuple):
    """One frame as a player shows it. Its pixels are converted when asked for."""

    time: float  # in seconds since the first frame
    grey: Callable[[], Pixels]  # (height, width), in the file's own range of levels
    rgb: Callable[[], Pixels]  # (height, width, 3)


def is_video(path: PathLike) -> bool:
    """Tell a video from a photo. A GIF, PNG or WebP file is a video if it has several frames."""
    suffix = Path(path).suffix.lower()
    if suffix in _ANIMATION_SUFFIXES and os.path.isfile(path):  # noqa: PTH113 (never raises)
        with suppress(*PILLOW_ERRORS), Image.open(path) as picture:
            return picture.format in ("GIF", "PNG", "WEBP") and getattr(picture, "is_animated", False)
    return suffix in VIDEO_SUFFIXES


def read_video(path: PathLike, n_threads: int = 1) -> Iterator[Frame]:
    """Yield the frames that can be decoded, and then raise a `ValueError` if the file is damaged or cut short."""
    frames = _animation_frames(path) if Path(path).suffix.lower() in _ANIMATION_SUFFIXES else _frames(path, n_threads)
    n_frames = 0
    try:
        for frame in frames:
            n_frames += 1
            yield frame
    except PILLOW_ERRORS as error:
        where = f" after frame {n_frames - 1}" if n_frames else ""
        cause = getattr(error, "strerror", None) or error
        raise ValueError(f"{path} cannot be read as a video{where} ({cause}).") from error
    if not n_frames:
        raise ValueError(f"{path} holds no video frames.")


def _import_av(path: PathLike) -> Any:
    try:
        import av
    except ImportError as error:
        raise ImportError(f"The video {path} needs PyAV. Install it: pip install 'skaam[video]'") from error
    return av


def _animation_frames(path: PathLike) -> Iterator[Frame]:
    milliseconds = 0
    with Image.open(path) as animation:
        for picture in ImageSequence.Iterator(animation):
            pixels = load_rgb(picture)
            yield Frame(milliseconds / 1000, partial(load_grey, pixels), pixels.copy)
            milliseconds += picture.info.get("duration") or _UNTIMED_MILLISECONDS


def _frames(path: PathLike, n_threads: int) -> Iterator[Frame]:
    av = _import_av(path)
    try:
        # FFmpeg would take a name as a URL if it could, so it gets an open file.
        with Path(path).open("rb") as file, av.open(file, "r") as container:
            if not container.streams.video:
                return
            stream = container.streams.video[0]
            decoder = stream.codec_context
            if decoder is None:
                raise ValueError("PyAV has no decoder for it")
            decoder.thread_count, decoder.thread_type = n_threads, "AUTO"
            rotation, matrix, aspect = None, np.eye(2), _pixel_aspect(stream)
            for time, frame in _timed(_decoded(av, container, stream), container, stream):
                # Reading the side data ties a frame into a cycle that only the garbage collector frees.
                if frame.rotation != rotation:
                    rotation, matrix = frame.rotation, _display_matrix(frame)
                if abs(aspect - 1) > _NEARLY_SQUARE:  # as in DV and AVCHD, whose faces are stored too narrow or wide
                    frame = frame.reformat(width=2 * round(frame.width * aspect / 2))
                yield Frame(time, partial(_grey, frame, matrix), partial(_rgb, frame, matrix))
            if container.format.name == "asf":
                _check_asf_size(file, container.size)
    except av.FFmpegError as error:
        raise ValueError(error.strerror or error) from error


def _decoded(av: Any, container: Any, stream: Any) -> Iterator[Any]:
    """Decode past damage, and raise at the end."""
    n_packets, lead, end, longest, fault = 0, 0.0, 0.0, 0.0, None
    for packet in container.demux():  # of all streams, since the sound may outlast the pictures
        stamp = packet.dts if packet.pts is None else packet.pts
        if stamp is not None:
            start, duration = float(stamp * packet.time_base), float((packet.duration or 0) * packet.time_base)
            if packet.stream is stream:
                longest = max(longest, duration, start - end if n_packets else 0)
            elif packet.stream.type == "audio":  # an encoder's warm-up lies before zero, and may count in the header
                lead = max(lead, -start)
            end = max(end, start + duration)
        if packet.stream is not stream:
            continue
        n_packets += packet.size > 0
        if packet.is_corrupt and packet.pos is not None and packet.pos + packet.size >= container.size:
            fault = "the file ends inside a frame"
            continue
        try:
            yield from packet.decode()
        except av.FFmpegError as error:
            fault = fault or f"some frames are damaged: {error.strerror or error}"
    promised = _promised_seconds(container, stream, n_packets)
    if promised > lead + end + 2 * longest:
        fault = f"the file is cut short: it holds {end:.2f} of its {promised:.2f} seconds"
    if container.format.name == "mpegts" and all(container.size % size for size in _TRANSPORT_PACKET_BYTES):
        fault = "the file is cut short"
    if fault:
        raise ValueError(fault)


def _check_asf_size(file: BinaryIO, size: int) -> None:
    """FFmpeg hides the stated length of a WMV file that is too short for it."""
    file.seek(0)
    _, _, properties = file.read(65_536).partition(_ASF_FILE_PROPERTIES)
    if int.from_bytes(properties[24:32], "little") > size:
        raise ValueError("the file is cut short")


def _promised_seconds(container: Any, stream: Any, n_packets: int) -> float:
    """Return the length in the file's header, or 0 if it has none or every frame that it lists has come."""
    kind = container.format.name.split(",")[0]
    if kind not in ("avi", "mov", "matroska", "flv") or 0 < stream.frames <= n_packets:
        return 0.0
    # FFmpeg shortens the duration of an AVI file to suit its size, but keeps the count of frames.
    return float(stream.frames * stream.time_base) if kind == "avi" else (container.duration or 0) / 1e6


def _timed(frames: Iterator[Any], container: Any, stream: Any) -> Iterator[tuple[float, Any]]:
    """Follow the frames' own clock, and go on at the stream's rate where it is absent or jumps back."""
    usual_step = 1 / Fraction(stream.guessed_rate or 25)
    time, clock = Fraction(0), None
    for index, frame in enumerate(frames):
        ticks = frame.dts if container.format.name == "avi" else frame.pts  # AVI stores no presentation times
        now = None if ticks is None else ticks * stream.time_base
        if index:
            time += now - clock if now is not None and clock is not None and now > clock else usual_step
        clock = clock + usual_step if now is None and clock is not None else now
        yield float(time), frame


def _pixel_aspect(stream: Any) -> float:
    """Return a pixel's width over its height. An absurd one is a fault of the header."""
    aspect = float(stream.sample_aspect_ratio or 1)
    return aspect if 1 / 4 <= aspect <= 4 else 1.0


def _display_matrix(frame: Any) -> NDArray[Any]:
    """Return `m` such that the stored pixel (x, y) is shown at `(x, y) @ m`, up to a shift."""
    data = frame.side_data.get("DISPLAYMATRIX")
    return np.eye(2) if data is None else np.frombuffer(data, np.int32).reshape(3, 3)[:2, :2].astype(float)


def _upright(pixels: Pixels, matrix: NDArray[Any]) -> Pixels:
    if abs(matrix[0, 1]) > abs(matrix[0, 0]):
        pixels, matrix = pixels.swapaxes(0, 1), matrix[::-1]
    return np.ascontiguousarray(pixels[:: -1 if matrix[1, 1] < 0 else 1, :: -1 if matrix[0, 0] < 0 else 1])


def _rgb(frame: Any, matrix: NDArray[Any]) -> Pixels:
    return _upright(frame.to_ndarray(format="rgb24"), matrix)


def _grey(frame: Any, matrix: NDArray[Any]) -> Pixels:
    if frame.format.name not in _WITH_LUMA_PLANE:
        return load_grey(_rgb(frame, matrix))
    plane = frame.planes[0]
    luma = np.frombuffer(plane, np.uint8).reshape(-1, plane.line_size)[: frame.height, : frame.width]
    # Most files use the levels 16 to 235. Stretching them would take longer than a search, which ignores contrast.
    return _upright(luma, matrix)


@contextmanager
def video_writer(path: PathLike) -> Iterator[Callable[[Pixels, float], None]]:
    """Give `add(rgb, seconds)`, which appends a frame to an MP4 file that is written whole or not at all."""
    av = _import_av(path)
    with whole_file(path, "wb") as file, av.open(file, "w", format="mp4") as container:
        stream = container.add_stream("h264", options={"preset": "veryfast", "crf": "20", "bf": "0"})
        encoder = stream.codec_context
        stream.time_base = encoder.time_base = _TICK
        last, step = -1, round(1 / (25 * _TICK))

        def encode(frame: Any) -> None:
            for packet in stream.encode(frame):
                packet.duration = step  # only the last frame's counts, which a player would otherwise drop
                container.mux(packet)

        def add(rgb: Pixels, seconds: float) -> None:
            nonlocal last, step
            height, width = rgb.shape[:2]
            if height % 2 or width % 2:  # H.264 takes even sizes
                rgb = np.pad(rgb, ((0, height % 2), (0, width % 2), (0, 0)), mode="edge")
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(rgb), format="rgb24")
            frame.pts, frame.time_base = max(round(seconds / _TICK), last + 1), _TICK
            if last < 0:
                encoder.height, encoder.width, encoder.pix_fmt = *rgb.shape[:2], "yuv420p"
            else:
                step = frame.pts - last
            last = frame.pts
            encode(frame)

        yield add
        if last < 0:
            raise ValueError(f"{path}: there are no frames to write.")
        encode(None)
