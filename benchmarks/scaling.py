"""Time every public door on a small input and on ten times as much, with the peak of traced memory.

python -m benchmarks.scaling [--only WORD …]
"""

import argparse
import contextlib
import io
import tempfile
import tracemalloc
from dataclasses import replace
from functools import cache, partial
from itertools import cycle, islice
from pathlib import Path

import matplotlib
import numpy as np
from PIL import Image
from skimage.data import astronaut
from threadpoolctl import threadpool_limits

import skaam
from skaam import Face, FittedFace, datasets, metrics, plot
from skaam._cli import main as command
from skaam.io import read_landmarks, write_landmarks

from .cases import add_folder_options
from .report import print_table, seconds

FITTERS = (skaam.CascadeFitter, skaam.ASMFitter, skaam.AAMFitter, skaam.DAAMFitter)


def repeated(items, count):
    return list(islice(cycle(items), count))


def varied_shapes(faces, count):
    shapes = np.array(repeated([face.landmarks for face in faces], count))
    return shapes + np.random.default_rng(0).normal(0, 1, shapes.shape)


# Each door is (name, small count, prepare), and prepare(count) gives the call to time.
def fitter_doors(london):
    sets = {189: london, 5: [replace(face, landmarks=face.landmarks[[0, 1, 55, 87, 93]]) for face in london]}
    for kind in FITTERS:
        for n_points, faces in sets.items():
            name, fitted = f"{kind.__name__}, {n_points} points", cache(partial(kind().fit, faces))
            paths = partial(repeated, [face.image for face in faces])
            yield f"{name}: fit", 10, lambda n, kind=kind, faces=faces: partial(kind().fit, faces[:n])
            yield f"{name}: transform", 20, lambda n, f=fitted, paths=paths: partial(f().transform, paths(n))
            if n_points == 189:
                frame = np.asarray(Image.open(faces[0].image).convert("L"))
                yield f"{name}: track", 20, lambda n, f=fitted, frame=frame: partial(count, f().track, [frame] * n)
                extra = {"AAMFitter": "explain", "DAAMFitter": "landmark_weights", "CascadeFitter": "score"}
                method = extra.get(kind.__name__, "predict_start")
                yield f"{name}: {method}", 10, lambda n, f=fitted, m=method, X=faces: partial(getattr(f(), m), X[:n])


def count(function, *arguments):
    return sum(1 for _ in function(*arguments))


def ready_doors(folder):
    fitter, smile, photo = skaam.load_pretrained("landmarks"), skaam.load_pretrained("smile"), astronaut()
    Image.fromarray(photo).resize((4000, 3000)).save(folder / "large.jpg", quality=92)
    yield "Ready model: predict, 12-megapixel JPEGs", 2, lambda n: partial(fitter.predict, [folder / "large.jpg"] * n)
    yield "Ready model: predict, one face a call", 20, lambda n: lambda: [fitter.predict([photo]) for _ in range(n)]
    yield (
        "Smile model: predict_proba, one face a call",
        20,
        lambda n: lambda: [smile.predict_proba([photo]) for _ in range(n)],
    )
    head = photo[20:240, 120:330]
    yield (
        "Ready model: find_faces in a group",
        4,
        lambda n: partial(fitter.find_faces, np.tile(head, (2 + n // 15, n // (2 + n // 15), 1))),
    )


def feature_doors(muct):
    shapes = partial(varied_shapes, muct)
    aligned = lambda n: skaam.ProcrustesAligner().fit_transform(shapes(n))
    for weights in (None, "variance"):
        aligner = skaam.ProcrustesAligner(weights)
        yield f"{aligner}: fit_transform", 10_000, lambda n, a=aligner: partial(a.fit_transform, shapes(n))
    records = lambda n: [Face(None, shape) for shape in shapes(n)]
    yield "GivenLandmarks: transform", 10_000, lambda n: partial(skaam.GivenLandmarks().transform, records(n))
    yield "ShapePCA: fit_transform", 10_000, lambda n: partial(skaam.ShapePCA().fit_transform, aligned(n))
    yield "landmark_error", 10_000, lambda n: partial(metrics.landmark_error, shapes(n), shapes(n))
    found = [FittedFace(face.image, face.landmarks, 1.0) for face in muct]
    with_neutrals = [replace(face, neutral=found[row // 10 * 10]) for row, face in enumerate(found)]
    steps = [
        skaam.TextureNormalizer(),
        skaam.AppearancePCA(),
        *map(skaam.TextureDescriptor, ("gradient", "gabor", "haar")),
    ]
    for step in [*steps, skaam.NeutralDifference(skaam.TextureNormalizer())]:
        name = " ".join(repr(step).split())
        yield f"{name}: fit_transform", 100, lambda n, step=step: partial(step.fit_transform, with_neutrals[:n])
    for step in steps[:2]:
        prepare = lambda n, step=step: partial(
            step.inverse_transform, step.fit_transform(found[:100])[np.arange(n) % 100]
        )
        yield f"{step}: inverse_transform", 100, prepare
    pipeline = skaam.make_expression_pipeline(skaam.GivenLandmarks())
    yield "Expression pipeline: fit", 70, lambda n: partial(pipeline.fit, muct[:n], np.arange(n) % 7)


def file_doors(folder, data, muct):
    def bare(n):
        return [Face(muct[0].image, np.abs(shape[:12]) % 400) for shape in varied_shapes(muct, n)]

    def reading(path, n):
        write_landmarks(path, bare(n))
        return partial(read_landmarks, path)

    for suffix in (".csv", ".tps", ".xml", ".json"):
        path = folder / f"shapes{suffix}"
        yield f"write_landmarks, {suffix}", 2000, lambda n, path=path: partial(write_landmarks, path, bare(n))
        yield f"read_landmarks, {suffix}", 2000, partial(reading, path)
    drawn = datasets.make_faces(1)

    @cache
    def tree(n):
        for number, face in enumerate(repeated(drawn.data, n)):
            path = folder / str(n) / drawn.target_names[number % 7] / f"S{number // 7:03}_{number % 7:03}_00000010.png"
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(face.image).save(path)
            write_landmarks(path.with_suffix(".pts"), face)
        return folder / str(n)

    for load in (datasets.load_folder, datasets.load_ckplus):
        yield load.__name__, 35, lambda n, load=load: partial(load, tree(n))
    for load, name in ((datasets.load_imm, "imm"), (datasets.load_muct, "muct")):
        yield f"{load.__name__}, calls", 1, lambda n, load=load, name=name: lambda: count(map, load, [data / name] * n)
    yield "make_faces, people", 2, lambda n: partial(datasets.make_faces, n)
    for words in (
        ["predict", "--largest"],
        ["predict"],
        ["evaluate", "--folds", "5"],
        ["train", "-o", folder / "m.joblib"],
    ):
        name = " ".join(word for word in map(str, words) if "joblib" not in word)
        yield f"skaam {name}", 35, lambda n, words=words: partial(run_command, *words, "-j", "1", "-q", tree(n))


def run_command(*words):
    """Finding no face is no failure here."""
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()) as messages:
        code = command([*map(str, words)])
    if code and "skaam: error" in messages.getvalue():
        raise RuntimeError(messages.getvalue())


def drawn(function, *arguments):
    function(*arguments).figure.canvas.draw()
    matplotlib.pyplot.close("all")


def plot_doors(muct):
    found = [FittedFace(face.image, face.landmarks, 1.0) for face in muct[:200]]
    yield "plot.shapes", 10_000, lambda n: partial(drawn, plot.shapes, varied_shapes(muct, n))
    yield "plot.landmarks, shapes", 10, lambda n: partial(drawn, plot.landmarks, muct[0], varied_shapes(muct, n))
    yield "plot.error_curves", 10_000, lambda n: partial(drawn, plot.error_curves, np.linspace(0, 0.1, n))
    yield "plot.track", 20, lambda n: partial(drawn, plot.track, found[:n])
    pca, model = (
        cache(lambda: skaam.ShapePCA().fit(varied_shapes(muct, 200))),
        cache(partial(skaam.AppearancePCA().fit, found)),
    )
    for function, fitted in ((plot.shape_modes, pca), (plot.texture_modes, model), (plot.appearance_modes, model)):
        yield f"plot.{function.__name__}, modes", 1, lambda n, f=function, fitted=fitted: partial(drawn, f, fitted(), n)
    aam, daam = (cache(partial(kind().fit, muct[:20])) for kind in FITTERS[2:])
    for function, fitted in (
        *((each, aam) for each in (plot.search, plot.reconstruction)),
        *((each, daam) for each in (plot.response_maps, plot.landmark_weights)),
    ):
        prepare = lambda n, f=function, fitted=fitted: lambda: [drawn(f, fitted(), face) for face in muct[:n]]
        yield f"plot.{function.__name__}, calls", 1, prepare


def peak_megabytes(call):
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def measure(name, small, prepare):
    times, peaks = [], []
    for size in (small, 10 * small):
        call = prepare(size)
        peaks.append(peak_megabytes(call))  # which also warms it up
        first = seconds(call, 1)
        times.append(min(first, seconds(call, 2)) if first < 0.3 else first)
    growth = times[1] / times[0]
    return name, f"{small:,}", 1000 * times[0], 1000 * times[1], growth, "" if growth <= 11 else "MISSED", *peaks


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add_folder_options(parser)
    parser.add_argument("--only", nargs="+", default=[""], help="time the rows whose names hold one of these words")
    options = parser.parse_args()
    matplotlib.use("agg")
    london = datasets.load_folder(options.data / "london/neutral_front").data
    muct = [face for face in datasets.load_muct(options.data / "muct").data if not np.isnan(face.landmarks).any()]
    with tempfile.TemporaryDirectory() as name, threadpool_limits(1):
        folder = Path(name)
        doors = [*fitter_doors(london), *ready_doors(folder), *feature_doors(muct)]
        doors += [*file_doors(folder, options.data, muct), *plot_doors(muct)]
        header = ["What", "n", "ms", "ms for 10 n", "Growth", "Target ≤ 11", "Peak MB", "Peak MB for 10 n"]
        print_table(header, (measure(*door) for door in doors if any(word in door[0] for word in options.only)))


if __name__ == "__main__":
    main()
