"""Time whole tasks through Python and through the commands, on a small input and on a large one.

python -m benchmarks.tasks [--only WORD …] [--profile]

A command runs in this process, so its time leaves out the imports, which `benchmarks.startup` measures.
"""

import argparse
import cProfile
import pstats
import tempfile
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import joblib
import matplotlib
import numpy as np
from PIL import Image
from sklearn.utils import Bunch
from threadpoolctl import threadpool_limits

import skaam
from skaam import Face, datasets, metrics, plot
from skaam._video import video_writer
from skaam.io import write_landmarks

from .cases import add_folder_options, load_case
from .report import print_table, seconds
from .scaling import count, drawn, repeated, run_command, varied_shapes


def command(*words):
    return partial(run_command, *words, "-q", *(() if words[0] == "shapes" else ("-j", "1")))


def linked(folder, names, photos):
    """Make a folder in which each name stands for a photo."""
    folder = Path(tempfile.mkdtemp(dir=folder))
    for name, photo in zip(names, photos, strict=True):
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).symlink_to(Path(photo).resolve())
    return folder


def collage(photos, n_faces, side):
    """Lay portraits side by side, each `side` pixels wide."""
    columns = int(np.ceil(np.sqrt(n_faces)))
    canvas = Image.new("RGB", (columns * side, -(-n_faces // columns) * side), "grey")
    for place, photo in enumerate(repeated(photos, n_faces)):
        canvas.paste(Image.open(photo).resize((side, side)), (place % columns * side, place // columns * side))
    return canvas


# Each task is (name, the small and the large count, prepare), and prepare(count) gives the call to time.
def photo_tasks(data, folder):
    portraits = datasets.list_images(data / "london/smiling_front")
    fitter, out = skaam.load_pretrained("landmarks68"), ("-o", folder / "out.csv", "--force")
    sets = {"portraits": "muct", "group photos": "wider", "faceless photos": "backgrounds"}
    for kind, name in sets.items():
        photos = datasets.list_images(data / name)
        some = lambda n, photos=photos: photos[:: len(photos) // n][:n]
        yield f"find_faces, {kind}", (10, 100), lambda n, s=some: partial(count, map, fitter.find_faces, s(n))
        yield f"analyze, {kind}", (10, 100), lambda n, s=some: partial(count, skaam.analyze, s(n))
        yield f"skaam predict, {kind}", (10, 100), lambda n, s=some: command("predict", *s(n), *out)
    muct = datasets.list_images(data / "muct")
    for options in (["--largest"], ["--points", "68", "--actions"], ["--draw", folder / "drawn", "--numbers"]):
        name = " ".join(word for word in options if isinstance(word, str))
        yield (
            f"skaam predict {name}, portraits",
            (10, 100),
            lambda n, o=options: command("predict", *muct[:n], *o, *out),
        )
    for suffix in (".jsonl", ".tps"):
        to = "-o", folder / f"out{suffix}", "--force"
        yield f"skaam predict -o {suffix}, portraits", (10, 100), lambda n, to=to: command("predict", *muct[:n], *to)
    helen = load_case(data, "helen")[1]
    crops = lambda n: [face.image for face in helen[:n]]
    yield "skaam predict --cropped, crops", (30, 300), lambda n: command("predict", "--cropped", *crops(n), *out)
    yield "Ready actions: transform, boxes", (30, 300), lambda n: partial(ready("actions").transform, helen[:n])

    def crowd(n):
        collage(portraits, n, 200).save(folder / f"crowd{n}.jpg", quality=90)
        return folder / f"crowd{n}.jpg"

    def enlarged(photo, megapixels):
        picture, path = Image.open(photo), folder / f"{Path(photo).stem}-{megapixels}.jpg"
        zoom = (1e6 * megapixels / picture.width / picture.height) ** 0.5
        picture.resize((round(zoom * picture.width), round(zoom * picture.height))).save(path, quality=90)
        return path

    yield "transform_all, faces in one photo", (40, 400), lambda n: partial(fitter.transform_all, crowd(n))
    yield "skaam predict, faces in one photo", (40, 400), lambda n: command("predict", crowd(n), *out)
    for kind, photo in (("a portrait", portraits[0]), ("no face", datasets.list_images(data / "backgrounds")[0])):
        yield (
            f"skaam predict, megapixels of {kind}",
            (2, 24),
            lambda n, p=photo: command("predict", enlarged(p, n), *out),
        )


def video_tasks(data, folder):
    portraits, out = datasets.list_images(data / "london/smiling_front"), ("-o", folder / "out.csv", "--force")
    empty = Image.open(datasets.list_images(data / "backgrounds")[0]).convert("RGB").resize((1400, 800))

    def clip(picture, n_frames):
        """Pan over a picture."""
        path = Path(tempfile.mkdtemp(dir=folder), "clip.mp4")
        with video_writer(path) as add:
            for frame in range(n_frames):
                left = round(40 + 40 * np.sin(frame / 15))
                add(np.asarray(picture.crop((left, 0, left + 1280, 720))), frame / 30)
        return path

    crowd = cache(lambda n: clip(collage(portraits, n, 240), 60))
    nobody, one = cache(partial(clip, empty)), cache(partial(clip, collage(portraits, 1, 720)))
    yield "skaam predict, people in 60 frames", (2, 9), lambda n: command("predict", crowd(n), *out)
    yield "skaam predict, 720p frames with nobody", (30, 300), lambda n: command("predict", nobody(n), *out)
    yield "track, 720p frames", (30, 300), lambda n: partial(count, ready("landmarks").track, one(n))
    yield "analyze, 720p frames", (30, 300), lambda n: partial(count, skaam.analyze, one(n))
    drawing = "--draw", folder / "drawn"
    yield "skaam predict --draw, 720p frames", (30, 300), lambda n: command("predict", one(n), *drawing, *out)
    clips = sorted((data / "clips").iterdir())
    yield "skaam predict --actions, filmed clips", (1, 5), lambda n: command("predict", *clips[:n], "--actions", *out)
    rows = cache(lambda: list(skaam.analyze(one(30))))
    later = lambda n: [row | {"time": place / 30} for place, row in enumerate(repeated(rows(), n))]
    yield "plot.time_line, rows", (3000, 30_000), lambda n: partial(drawn, plot.time_line, later(n))


def study_tasks(data, folder):
    """MUCT's five cameras are the classes."""
    muct = datasets.load_muct(data / "muct")
    faces = [Face(face.image, subject=subject) for face, subject in zip(muct.data, muct.groups, strict=True)]
    faces.sort(key=lambda face: Path(face.image).name)
    cameras = np.array([Path(face.image).name[5] for face in faces])
    names = [f"{camera}/{Path(face.image).name}" for camera, face in zip(cameras, faces, strict=True)]
    tree = cache(lambda n: (linked(folder, names[:n], [f.image for f in faces[:n]]), "--subject-pattern", r"i\d+"))
    pipeline, sizes = partial(skaam.make_expression_pipeline, ready("landmarks")), (100, 1000)
    units = np.random.default_rng(0).random((len(faces), 17)) < 0.2
    units[:, :5] = cameras[:, None] == np.unique(cameras)

    def evaluation(target, n):
        groups = np.array([face.subject for face in faces[:n]])
        return partial(skaam.evaluate, pipeline(), Bunch(data=faces[:n], target=target[:n], groups=groups), cv=5)

    yield "evaluate, five folds", sizes, partial(evaluation, cameras)
    yield "evaluate, 17 action units", sizes, partial(evaluation, units.astype(int))
    yield "Network pipeline: fit", sizes, lambda n: partial(pipeline(classifier="network").fit, faces[:n], cameras[:n])
    outputs = "--report", folder / "r.html", "--predictions", folder / "p.csv", "--figures", folder / "svg", "--force"
    yield "skaam evaluate --folds 5", sizes, lambda n: command("evaluate", *tree(n), "--folds", 5)
    yield "… with every output", sizes, lambda n: command("evaluate", *tree(n), "--folds", 5, *outputs)
    model = folder / "study.joblib"
    yield "skaam train", sizes, lambda n: command("train", *tree(n), "-o", model, "--force")
    yield "skaam train --tune", sizes, lambda n: command("train", *tree(n), "--tune", "-o", model, "--force")

    def table(n):
        pixels = " ".join(map(str, np.asarray(Image.open(faces[0].image).convert("L").resize((48, 48))).ravel()))
        lines = (f"{row % 7},{pixels},Training\n" for row in range(n))
        (folder / "fer2013.csv").write_text("emotion,pixels,Usage\n" + "".join(lines))
        return folder / "fer2013.csv"

    yield "load_fer2013, rows", (3600, 36_000), lambda n: partial(datasets.load_fer2013, table(n))


def object_tasks(data, folder):
    def annotated(faces, n):
        path = Path(tempfile.mkdtemp(dir=folder), "points.csv")
        write_landmarks(path, faces[:n])
        return path

    def saved(faces):
        path = Path(tempfile.mkdtemp(dir=folder), "model.joblib")
        joblib.dump(skaam.CascadeFitter(on_failure="nan").fit(faces[:30]), path)
        return path

    out = "-o", folder / "out.tps", "--force"
    for name, sizes in (("skulls", (15, 150)), ("mice", (15, 80))):
        faces = [replace(face, box=None) for face in load_case(data, name)[0]]
        images, model = [face.image for face in faces], cache(partial(saved, faces))
        points = partial(annotated, faces)
        yield f"CascadeFitter: fit, {name}", sizes, lambda n, faces=faces: partial(skaam.CascadeFitter().fit, faces[:n])
        yield f"transform, {name}", sizes, lambda n, m=model, i=images: partial(joblib.load(m()).transform, i[:n])
        yield f"skaam predict, {name}", sizes, lambda n, m=model, i=images: command("predict", *i[:n], "-m", m(), *out)
    report = "--report", folder / "mice.html", "--force"
    yield (
        "skaam evaluate --report, mice",
        (15, 40),
        lambda n: command("evaluate", data / "mice", "--landmarks", points(n), "--no-labels", "--folds", 2, *report),
    )

    shapes = partial(varied_shapes, load_case(data, "skulls")[0])
    records = lambda n: [Face(None, shape, name=str(row)) for row, shape in enumerate(shapes(n))]
    outputs, sizes = ("-o", folder / "shapes.csv", "-o", folder / "aligned.tps", "--force"), (2000, 20_000)
    yield "skaam shapes", sizes, lambda n: command("shapes", annotated(records(n), n), *outputs)
    yield "centroid_size", sizes, lambda n: partial(metrics.centroid_size, shapes(n))
    yield "variance_kept", sizes, lambda n: partial(metrics.variance_kept, shapes(n), shapes(n))
    pairs = lambda n: shapes(round(n**0.5))
    yield "procrustes_distances, pairs", (10**6, 10**7), lambda n: partial(metrics.procrustes_distances, pairs(n))
    two = lambda n: np.random.default_rng(0).random((n, 2)) + np.random.default_rng(1).normal(0, 0.002, (2, n, 2))
    yield "plot.deformation_grid, points", (30, 300), lambda n: partial(drawn, plot.deformation_grid, *two(n))
    yield "plot.wireframe, points", (30, 300), lambda n: partial(drawn, plot.wireframe, two(n))


ready = cache(skaam.load_pretrained)


def measure(name, sizes, prepare, profile):
    prepare(sizes[0])()  # compiles
    small, large = (1000 * seconds(prepare(size), 1) for size in sizes)
    if profile:
        with cProfile.Profile() as profiler:
            seconds(prepare(sizes[1]), 1)
        pstats.Stats(profiler).strip_dirs().sort_stats("cumulative").print_stats(profile)
    return name, f"{sizes[0]:,}", small, f"{sizes[1]:,}", large, (large - small) / (sizes[1] - sizes[0])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add_folder_options(parser)
    parser.add_argument("--only", nargs="+", default=[""], help="time the rows whose names hold one of these words")
    parser.add_argument("--profile", type=int, metavar="N", help="also list the N costliest functions of each row")
    options = parser.parse_args()
    matplotlib.use("agg")
    with tempfile.TemporaryDirectory() as folder, threadpool_limits(1):
        groups = photo_tasks, video_tasks, study_tasks, object_tasks
        tasks = (task for group in groups for task in group(options.data, Path(folder)))
        rows = (measure(*task, options.profile) for task in tasks if any(word in task[0] for word in options.only))
        print_table(["What", "Small", "ms", "Large", "ms", "ms for one more"], rows)


if __name__ == "__main__":
    main()
