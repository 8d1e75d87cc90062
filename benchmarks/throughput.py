"""Two cores, a cluster, large photos, and the feature steps beside their peers; each figure beside its target.

python -m benchmarks.throughput [--parts search training steps cluster] [--environments FOLDER]
"""

import argparse
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import joblib
import numpy as np
from distributed import Client, LocalCluster
from PIL import Image
from skimage.transform import PiecewiseAffineTransform, warp
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

import skaam
from skaam._images import load_grey
from skaam._parallel import map_faces
from skaam.datasets import load_imm

from .cases import add_folder_options, load_case
from .report import judged, print_table, race, seconds
from .scaling import FITTERS, varied_shapes

TIME_MENPO = """
import sys, time, numpy as np
from menpo.shape import PointCloud
from menpo.transform import GeneralizedProcrustesAnalysis
clouds = [PointCloud(shape) for shape in np.load(sys.argv[1])]
began = time.perf_counter()
GeneralizedProcrustesAnalysis(clouds)
print(time.perf_counter() - began)
"""


def with_jobs(n_jobs, fitter, method, faces):
    return lambda: getattr(fitter.set_params(n_jobs=n_jobs), method)(faces)


def searching(imm):
    paths, matrix = [face.image for face in imm.data] * 2, np.ones((400, 400), np.float32)
    products = [partial(map_faces, lambda _: (matrix @ matrix).shape, paths, n_jobs=n) for n in (1, 2)]
    yield "The machine's limit: matrix products on two threads over one", None, race(*products, 9)[0], None
    for kind in FITTERS:
        fitter = kind().fit(imm.data[:120])
        gain, one = race(*(with_jobs(n, fitter, "predict", paths) for n in (1, 2)), 9)
        yield judged(f"{kind.__name__}, 640×480 paths, n_jobs=2 over 1 ({1000 * one / len(paths):.1f} ms)", gain, 1.8)

    def grid(n_jobs):
        pipe = make_pipeline(skaam.ASMFitter(n_jobs=n_jobs), skaam.ProcrustesAligner(), skaam.ShapePCA(), SVC())
        search = GridSearchCV(pipe, {"shapepca__f_v": [0.9]}, cv=GroupKFold(4), n_jobs=2, refit=False)
        search.fit(imm.data, imm.target, groups=imm.groups)

    grid(2)  # starts the processes
    share = race(partial(grid, 2), partial(grid, 1), 3)[0]
    yield judged("Inside GridSearchCV(n_jobs=2), time with the fitter's n_jobs=2 over 1", share, high=1)


def training(lfpw):
    for kind in FITTERS:
        fitter = kind().fit(lfpw[:10])  # compiles
        gain, one = race(*(with_jobs(n, fitter, "fit", lfpw) for n in (1, 2)), 3)
        yield judged(f"{kind.__name__}, training on LFPW, n_jobs=2 over 1 ({one:.1f} s)", gain, low=1.5)


def alignment(lfpw, folder, python):
    shapes = varied_shapes(lfpw, 10_000)
    np.save(folder / "shapes.npy", shapes)
    theirs = float(subprocess.check_output([python, "-W", "ignore", "-c", TIME_MENPO, folder / "shapes.npy"]))
    ours = seconds(partial(skaam.ProcrustesAligner().fit_transform, shapes))
    return judged(
        f"menpo's Procrustes over ProcrustesAligner ({1000 * ours:.0f} ms), 10,000 shapes", theirs / ours, low=20
    )


def warping(lfpw):
    faces = [skaam.FittedFace(load_grey(face.image), face.landmarks, 1.0) for face in lfpw[:100]]
    normalizer = skaam.TextureNormalizer().fit(faces)
    vertices = normalizer.texture_model_["mesh"]["vertices"]
    transforms = [PiecewiseAffineTransform.from_estimate(vertices, face.landmarks) for face in faces]
    theirs = seconds(
        lambda: [warp(f.image, t, output_shape=normalizer.mask_.shape) for f, t in zip(faces, transforms, strict=True)]
    )
    ours = seconds(partial(normalizer.transform, faces))
    return judged(f"scikit-image's warp over TextureNormalizer ({10 * ours:.2f} ms a face)", theirs / ours, low=20)


def large_photo(imm, folder):
    path, fitter = folder / "large.jpg", skaam.load_pretrained("landmarks")
    pixels = np.asarray(Image.open(imm.data[0].image).resize((4000, 3000)))
    grain = np.random.default_rng(0).normal(0, 3, pixels.shape)  # or it would decode faster than a real photo
    Image.fromarray(np.clip(pixels + grain, 0, 255).astype(np.uint8)).save(path, quality=92)
    ours, decoding = seconds(lambda: fitter.predict([path]), 7), seconds(lambda: Image.open(path).load(), 7)
    return judged(f"A 12-megapixel JPEG to points ({1000 * ours:.0f} ms) over decoding it", ours / decoding, high=1.2)


def cluster(imm, folder):
    fitter = skaam.load_pretrained("landmarks")

    def new_paths():
        """Give each photo new names, so that no process has its pixels in skaam's cache."""
        links = Path(tempfile.mkdtemp(dir=folder))
        paths = [links / f"{number}.jpg" for number in range(10 * len(imm.data))]
        for path, face in zip(paths, imm.data * 10, strict=True):
            path.symlink_to(Path(face.image).resolve())
        return paths

    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    gains = []
    for _ in range(5):  # even an idle cluster takes processor time, so the one thread runs without it
        alone = seconds(partial(fitter.predict, new_paths()), 1)
        with LocalCluster(**options) as workers, Client(workers), joblib.parallel_config(backend="dask", n_jobs=-1):
            fitter.predict(new_paths()[:400])  # each worker imports skaam and loads the kernels
            gains.append(alone / seconds(partial(fitter.predict, new_paths()), 1))
    yield judged("Two Dask workers over one thread, 2,400 paths", np.median(gains), low=1.7)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add_folder_options(parser)
    parts = ("search", "training", "steps", "cluster")
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    options = parser.parse_args()
    imm, lfpw = load_imm(options.data / "imm"), load_case(options.data, "lfpw")[0]

    def rows(folder):
        if "search" in options.parts:
            yield from searching(imm)
        if "training" in options.parts:
            yield from training(lfpw)
        if "steps" in options.parts:
            yield alignment(lfpw, folder, options.environments / "menpo/bin/python")
            yield warping(lfpw)
            yield large_photo(imm, folder)
        if "cluster" in options.parts:
            yield from cluster(imm, folder)

    with tempfile.TemporaryDirectory() as folder, threadpool_limits(1):
        print_table(["What", "Target", "Figure", ""], rows(Path(folder)))


if __name__ == "__main__":
    main()
