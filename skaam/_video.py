"""A video file in, upright frames out, one at a time."""

import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray


def read_frames(path: str | os.PathLike[str]) -> Iterator[NDArray[np.uint8]]:
    """Yield the frames as people see them, as `(height, width, 3)` RGB arrays. Errors come with the first frame."""
    try:
        import av
    except ImportError as error:
        raise ImportError(f"Reading the video {path} needs PyAV. Install it: pip install 'skaam[video]'") from error
    n_frames = 0
    try:
        # FFmpeg would take a name as a URL if it could, so it gets an open file.
        with Path(path).open("rb") as file, av.open(file, "r") as container:
            for frame in container.decode(video=0) if container.streams.video else ():
                pixels = np.rot90(frame.to_ndarray(format="rgb24"), round(frame.rotation / 90))
                n_frames += 1
                yield np.ascontiguousarray(pixels, dtype=np.uint8)
    except (OSError, av.FFmpegError) as error:
        where = f" after frame {n_frames - 1}" if n_frames else ""
        raise ValueError(f"{path} cannot be read as a video{where} ({error.strerror or error}).") from error
    if not n_frames:
        raise ValueError(f"{path} holds no video frames.")
