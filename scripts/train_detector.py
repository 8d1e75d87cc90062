"""Rebuild the face detector. It takes about half an hour on one core, and 3 GB.

Each stage is saved in --state when it is done, and a second run goes on from there.
"""

import pickle
from pathlib import Path

import numpy as np
from photos import backgrounds, blended, faceless, labelled_sets, parser_for, patch_of
from PIL import Image, ImageDraw, ImageFilter, ImageFont
from tqdm import tqdm

from skaam._core.geometry.pdm import reference_shape
from skaam._core.image.sampling import build_pyramid
from skaam._core.search.window_training import Scene, StagePlan, WindowTrainer
from skaam._core.search.windows import window_around
from skaam._images import load_grey

PLANS = (
    StagePlan(
        trunk=((4, 2, 16), (3, 2, 16), (3, 1, 32)), size=11.0, threshold=-1.8,
        n_rounds=14, n_positives=150_000, n_searches=1500, batch=768, covered=0.1, correction_weight=1.5,
    ),
    StagePlan(
        trunk=((4, 2, 16), (3, 2, 32), (3, 1, 32), (3, 1, 64)), size=17.0, threshold=-2.0,
        n_rounds=14, n_positives=80_000, n_searches=2500, n_hidden=32, batch=384, covered=0.2,
    ),
    StagePlan(
        trunk=((4, 2, 32), (3, 2, 48), (3, 1, 48), (3, 1, 64), (3, 1, 96)), size=23.0, threshold=0.0,
        n_rounds=24, n_positives=24_000, n_searches=2500, n_hidden=48, rate=0.006, jitter=(0.03, 0.05, 0.06),
    ),
)  # fmt: skip
TILT = 0.2
SIDE, CROP_SIDES = 104, (44, 66)  # of a scene with one face, and of FairFace's crop in it
USUAL_FACE = 0.78, 0.5 + 0.55j  # the size and centre of a face in FairFace's crop, where the teacher has no points
NO_OBJECT = np.empty((0, 2), complex)


def scene(pixels, objects=NO_OBJECT, smallest=14.0, **others):
    pixels = np.ascontiguousarray(np.clip(pixels, 0, 255), np.uint8)
    return Scene(build_pyramid(pixels, 0j, np.inf, 1.0), pixels.shape, objects, (smallest, min(pixels.shape)), **others)


def shrunk(path, points, zoom):
    picture = Image.fromarray(load_grey(path))
    size = round(picture.width * zoom), round(picture.height * zoom)
    return np.asarray(picture.resize(size, Image.Resampling.BICUBIC), np.float32), (points + 0.5) * zoom - 0.5


def degraded(pixels, rng):
    """Blur some scenes, and darken or flatten others, as distance, haze and back light do."""
    if rng.random() < 0.15:
        blur = ImageFilter.GaussianBlur(rng.uniform(0.5, 1.4))
        pixels = np.asarray(Image.fromarray(np.clip(pixels, 0, 255).astype(np.uint8)).filter(blur))
    return pixels * rng.uniform(0.5, 1) + rng.exponential(15) if rng.random() < 0.1 else pixels


def fairface_scenes(fairface, reference, scenes, rng):
    for path, points in zip(tqdm(fairface.paths, "Composing", disable=None), fairface.points, strict=True):
        crop, points = shrunk(path, points, rng.integers(*CROP_SIDES) / 224)
        pixels, corner = blended(crop, points, SIDE, scenes, rng)
        exact = not np.isnan(points).any()
        window = window_around(reference, points) if exact else np.multiply(USUAL_FACE, len(crop))
        yield scene(degraded(pixels, rng), np.array([window]) + [0, corner * (1 + 1j)], exact=exact)


def whole_scenes(photos, rows, reference, sizes, rng):
    """Give photos as they are, with necks, ears, hair and clothes, scaled so that the face has one of the `sizes`."""
    for row in rows:
        if not np.isnan(photos.points[row]).any():
            zoom = rng.uniform(*sizes) / np.ptp(photos.points[row], axis=0).max()
            pixels, points = shrunk(photos.paths[row], photos.points[row], zoom)
            yield scene(pixels, np.array([window_around(reference, points)]))


def turned(original, quarters):
    """A face on its side or upside down must not pass: it is found when the photo is turned."""
    return scene(np.rot90(pixels_of(original), quarters))


def cut(original, rng):
    """Let the photo end within the face on one side, or close around it on all."""
    ((scale, centre),) = original.objects
    reach = rng.uniform(0.4, 0.6, 4) if rng.random() < 0.3 else rng.permutation([rng.uniform(0.2, 0.55), 9, 9, 9])
    left, top, right, bottom = (
        ([centre.real, centre.imag] * 2 + abs(scale) * reach * [-1, -1, 1, 1]).clip(0).astype(int)
    )
    objects = original.objects - [0, complex(left, top)]
    return scene(pixels_of(original)[top:bottom, left:right], objects, exact=original.exact)


def pixels_of(original):
    return original.pyramid[0][: np.prod(original.shape)].reshape(original.shape)


def background_scenes(folder):
    """Give each background as it is, on its side and as a negative."""
    for image, people in backgrounds(folder):
        across = np.c_[people[:, 0], people[:, 1].imag + 1j * people[:, 1].real]
        yield from (scene(image, unsure=people), scene(image.T, unsure=across))
        if not len(people):
            yield from (scene(image[::-1]), scene(255 - image))


def writing(scenes, rng):
    """Draw letters, digits and rings, as on signs and shirts, of which the backgrounds have few."""
    picture = Image.fromarray(
        (patch_of(scenes, 240, rng) * rng.random() ** 2 + rng.uniform(0, 120)).clip(0, 255)
    ).convert("L")
    pen = ImageDraw.Draw(picture)
    for _ in range(rng.integers(4, 25)):
        size, grey = 70 * rng.uniform(0.35, 1) ** 2, int(rng.choice([rng.integers(70), rng.integers(170, 256)]))
        lines = ("".join(map(chr, rng.integers(33, 123, rng.integers(1, 9)))) for _ in range(rng.integers(1, 4)))
        x, y = rng.uniform(-30, 220, 2)
        pen.text(
            (x, y),
            "\n".join(lines),
            grey,
            ImageFont.load_default(int(size)),
            stroke_width=int(size * rng.uniform(0, 0.06)),
        )
        if rng.random() < 0.2:
            pen.circle((x + size, y + size), size * rng.uniform(0.6, 1.6), outline=grey, width=int(size / 8) + 1)
    return scene(np.asarray(picture.filter(ImageFilter.GaussianBlur(rng.uniform(0.3, 1.5)))))


def make_trainer(options):
    rng = np.random.default_rng(0)
    fairface, muct, london = labelled_sets(options, 68)
    reference, scenes = reference_shape(london.points), faceless(options.data)
    faces = list(fairface_scenes(fairface, reference, scenes, rng))
    studio = [*whole_scenes(muct, rng.permutation(len(muct.paths))[:1200], reference, (40, 80), rng)]
    studio += whole_scenes(london, np.tile(np.arange(len(london.paths)), 2), reference, (40, 80), rng)
    close = [*whole_scenes(fairface, rng.permutation(len(fairface.paths))[:2500], reference, (90, 170), rng)]
    others = [*background_scenes(options.data), *(writing(scenes, rng) for _ in range(250))]
    others += close + studio[::4] + faces[::60] + [turned(each, rng.choice([1, 2, 2, 3])) for each in faces[::16]]
    return WindowTrainer(faces + studio + [cut(each, rng) for each in faces[::14]], others, rng, TILT, symmetric=True)


def main():
    from skaam._locate.detection import FACE_DETECTOR
    from skaam._stored import save_arrays

    parser = parser_for(__doc__)
    parser.add_argument("--state", type=Path, default=Path("build/detector.pickle"))
    options = parser.parse_args()
    stages = pickle.loads(options.state.read_bytes()) if options.state.exists() else []
    options.state.parent.mkdir(parents=True, exist_ok=True)
    trainer = make_trainer(options)
    for plan in PLANS[len(stages) :]:
        stages.append(trainer.learn_stage(stages, plan))
        options.state.write_bytes(pickle.dumps(stages))
    save_arrays(stages, FACE_DETECTOR)


if __name__ == "__main__":
    main()
