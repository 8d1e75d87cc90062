"""What several test files share."""

import os
import subprocess
import sys
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from skimage.transform import SimilarityTransform

import skaam
from skaam._fitters import registry
from skaam.datasets import make_faces

ROOT = Path(__file__).parents[1]
FITTERS = [entry.class_name for entry in registry.FITTERS.values()]


@cache
def drawn_faces():
    """Seven synthetic people, in seven expressions each."""
    return make_faces(7).data


@cache
def trained(name):
    """Give a fitter by name, trained once on all drawn faces but the last person's. Tests must not change it."""
    return getattr(skaam, name)().fit(drawn_faces()[:-7])


def write_video(path, frames, rotation=0, hflip=False):
    """PNG frames are lossless."""
    import av

    with av.open(str(path), "w") as container:
        stream = container.add_stream("png", rate=25, width=frames[0].shape[1], height=len(frames[0]), pix_fmt="rgb24")
        if rotation or hflip:
            stream.set_display_rotation(rotation, hflip=hflip)
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format="rgb24")))
        container.mux(stream.encode())
    return path


def run_python(*arguments, cwd=None, check=True, **environment):
    """Run a new interpreter that imports this checkout."""
    environment = {**os.environ, "PYTHONPATH": str(ROOT), "MPLBACKEND": "agg", **environment}
    result = subprocess.run(
        [sys.executable, *map(str, arguments)], cwd=cwd, env=environment, capture_output=True, text=True, check=False
    )
    assert not check or result.returncode == 0, result.stdout + result.stderr
    return result


def random_similarity(rng):
    return SimilarityTransform(scale=rng.uniform(0.2, 5), rotation=rng.uniform(-3, 3), translation=rng.normal(0, 50, 2))


def random_shapes(n=30, k=9, seed=0):
    """Variations on one shape, each in a pose of its own."""
    rng = np.random.default_rng(seed)
    base = rng.normal(size=(k, 2))
    return np.array([random_similarity(rng)(base + rng.normal(0, 0.08, (k, 2))) for _ in range(n)])


def with_few_points(faces):
    """Keep nine of 68 points: the scheme is then unknown, and training is quick."""
    return [replace(face, landmarks=face.landmarks[[2, 8, 14, 19, 30, 36, 45, 48, 54]], neutral=None) for face in faces]
