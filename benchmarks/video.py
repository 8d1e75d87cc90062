"""`skaam predict` beside MediaPipe on 1080p H.264, in which one London portrait slides over a plain background.

python -m benchmarks.video --landmarker face_landmarker.task [--python PYTHON_WITH_MEDIAPIPE]

Both are timed in processor seconds, with decoding, and without loading their models. skaam also writes its CSV file.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

import av
import numpy as np
from PIL import Image
from threadpoolctl import threadpool_limits

from skaam._cli import main as command

from .cases import DRIVERS, add_folder_options
from .report import ONE_THREAD, judged, print_table

N_FRAMES, N_FIRST_FRAMES = 330, 30
_WIDTH, _HEIGHT, _PORTRAIT = 1920, 1080, 800


def make_clip(path, photo, n_frames):
    """Encode it with x264's defaults."""
    portrait, top = Image.open(photo).convert("RGB").resize((_PORTRAIT,) * 2), (_HEIGHT - _PORTRAIT) // 2
    with av.open(str(path), "w") as file:
        stream = file.add_stream("libx264", rate=30, width=_WIDTH, height=_HEIGHT, pix_fmt="yuv420p")
        for frame in range(n_frames):
            canvas = Image.new("RGB", (_WIDTH, _HEIGHT), "grey")
            canvas.paste(portrait, (60 + 3 * frame, top))
            file.mux(stream.encode(av.VideoFrame.from_image(canvas)))
        file.mux(stream.encode())


def ours(short, long, options):
    """Give the milliseconds a frame, from the difference between a long clip and its first frames."""
    times = []
    for clip in (short, short, long):  # the first run compiles
        out, began = clip.with_suffix(".csv"), time.process_time()
        code = command(["predict", str(clip), "-j", "1", "-q", "-o", str(out), "--force", *options])
        times.append(time.process_time() - began)
    if code or len(out.read_text().splitlines()) != 1 + N_FRAMES:
        raise RuntimeError("skaam did not find one face in each frame.")
    return 1000 * (times[2] - times[1]) / (N_FRAMES - N_FIRST_FRAMES)


def theirs(clip, python, landmarker):
    out = clip.with_suffix(".json")
    arguments = [python, DRIVERS / "run_ready.py", "mediapipe-video", landmarker, out, clip]
    subprocess.run(arguments, check=True, capture_output=True, env=os.environ | ONE_THREAD)
    return 1000 * float(np.mean(json.loads(out.read_text())["seconds"][N_FIRST_FRAMES:]))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add_folder_options(parser)
    parser.add_argument("--landmarker", type=Path, required=True, help="MediaPipe's face_landmarker.task")
    parser.add_argument("--python", type=Path, help="default: that of the environment mediapipe")
    options = parser.parse_args()
    photo = min((options.data / "london/neutral_front").glob("*.jpg"))
    with tempfile.TemporaryDirectory() as folder, threadpool_limits(1):
        short, long = Path(folder, "short.mp4"), Path(folder, "long.mp4")
        make_clip(short, photo, N_FIRST_FRAMES)
        make_clip(long, photo, N_FRAMES)
        peer = theirs(long, options.python or options.environments / "mediapipe/bin/python", options.landmarker)
        default = ours(short, long, [])
        rows = [("MediaPipe, ms a frame", None, peer, None), ("`skaam predict`, ms a frame", None, default, None)]
        rows += [(f"… with `{more}`", None, ours(short, long, [more]), None) for more in ("--largest", "--actions")]
        print_table(["What", "Target", "Figure", ""], [*rows, judged("MediaPipe over skaam", peer / default, low=3)])


if __name__ == "__main__":
    main()
