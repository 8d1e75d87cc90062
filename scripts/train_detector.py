"""Rebuild the face detector. It takes about 40 minutes on one core, and 4 GB.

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
from skaam._locate.detection import FACE_DETECTOR
from skaam._stored import save_arrays

PLANS = (
    StagePlan(
        trunk=((4, 2, 16), (3, 2, 16), (3, 1, 32)), size=11.0, threshold=-2.0,
        n_rounds=14, n_positives=150_000, n_searches=1500, batch=768, covered=0.1, correction_weight=1.5,
    ),
    StagePlan(
        trunk=((4, 2, 16), (3, 2, 32), (3, 1, 32), (3, 1, 64)), size=17.0, threshold=-3.0,
        n_rounds=14, n_positives=80_000, n_searches=2500, n_hidden=32, batch=384, covered=0.2,
    ),
    StagePlan(
        trunk=((4, 2, 32), (3, 2, 48), (3, 1, 48), (3, 1, 64), (3, 1, 96)), size=23.0, threshold=-2.0,
        n_rounds=24, n_positives=24_000, n_searches=2500, n_hidden=48, rate=0.006, jitter=(0.03, 0.05, 0.06),
    ),
)  # fmt: skip
THRESHOLDS = (-1.7, -2.0, -1.3)  # of the shipped stages, which pass fewer windows on than in training
N_PASSES = 2  # the second goes on from the first one's weights
TILT = 0.2
PROFILE = 0.7  # the sine of the yaw
SIDE, CROP_SIDES = 104, (44, 66)  # of a scene with one face, and of FairFace's crop in it
USUAL_FACE = 0.9, 0.5 + 0.56j  # the size and centre of a face in FairFace's crop, where the teacher has no points
NO_OBJECT = np.empty((0, 2), complex)


def scene(pixels, objects=NO_OBJECT, smallest=14.0, **others):
    pixels = np.ascontiguousarray(np.clip(pixels, 0, 255), np.uint8)
    return Scene(build_pyramid(pixels, 0j, np.inf, 1.0), pixels.shape, objects, (smallest, min(pixels.shape)), **others)


def shrunk(path, points, zoom):
    picture = Image.fromarray(load_grey(path))
    size = round(picture.width * zoom), round(picture.height * zoom)
    return np.asarray(picture.resize(size, Image.Resampling.BICUBIC), np.float32), (points + 0.5) * zoom - 0.5


def degraded(pixels, rng):
    """Vary the sharpness and the exposure. FairFace's crops are darker and softer than most faces in photos."""
    draw = rng.random()
    if draw < 0.4:
        change = (
            ImageFilter.GaussianBlur(rng.uniform(0.5, 2))
            if draw < 0.15
            else ImageFilter.UnsharpMask(rng.uniform(1, 4), 120, 0)
        )
        pixels = np.asarray(Image.fromarray(np.clip(pixels, 0, 255).astype(np.uint8)).filter(change), np.float32)
    if rng.random() < 0.55:
        low, high = np.percentile(pixels[SIDE // 4 : -SIDE // 4 : 2, SIDE // 4 : -SIDE // 4 : 2], [2, 95])
        low *= rng.random()
        pixels = (pixels - low) * (rng.uniform(170, 310) / (high - low + 5))
    return pixels * rng.uniform(0.4, 0.8) + rng.uniform(0, 110) if rng.random() < 0.08 else pixels


def under_a_hat(pixels, window, scenes, rng):
    """Cover the head down to about the brows, and shade the eyes."""
    rows, columns = np.ogrid[:SIDE, :SIDE]
    across, down = (columns - window[1].real) / abs(window[0]), (rows - window[1].imag) / abs(window[0])
    depth = down - rng.uniform(-0.62, -0.36) - rng.normal(0, 0.15) * across - rng.normal(0.2, 0.3) * across**2
    shade = 1 - rng.uniform(0, 0.7) * np.clip(1 - depth / rng.uniform(0.1, 0.5), 0, 1)
    hat = patch_of(scenes, SIDE, rng) * rng.random() ** 2 + rng.uniform(0, 200)
    return np.where((depth < 0) & (np.abs(across) < rng.uniform(0.55, 0.9)), hat, pixels * shade)


def fairface_scenes(fairface, reference, scenes, rng):
    """Compose each face once, and each in profile twice."""
    in_profile = np.flatnonzero(~(np.abs(fairface.labels["turns"][:, 0, 2]) < PROFILE))
    for row in tqdm(rng.permutation(np.r_[: len(fairface.paths), in_profile]), "Composing", disable=None):
        crop, points = shrunk(fairface.paths[row], fairface.points[row], rng.integers(*CROP_SIDES) / 224)
        pixels, corner = blended(crop, points, SIDE, scenes, rng)
        exact = not np.isnan(points).any()
        window = window_around(reference, points) if exact else np.multiply(USUAL_FACE, len(crop))
        window = np.add(window, [0, corner * (1 + 1j)])
        pixels = under_a_hat(pixels, window, scenes, rng) if rng.random() < 0.1 else pixels
        yield scene(degraded(pixels, rng), window[None], exact=exact)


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
    """Give each background as it is, on its side, upside down, and as a negative or overexposed."""
    for image, people in backgrounds(folder):
        across = np.c_[people[:, 0], people[:, 1].imag + 1j * people[:, 1].real]
        yield from (scene(image, unsure=people), scene(image.T, unsure=across))
        if not len(people):
            yield from (scene(image[::-1]), scene(255 - image if image[0, 0] % 2 else 1.7 * image))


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
    studio = [*whole_scenes(muct, rng.permutation(len(muct.paths))[:2000], reference, (40, 80), rng)]
    studio += whole_scenes(london, np.tile(np.arange(len(london.paths)), 3), reference, (40, 80), rng)
    close = [*whole_scenes(fairface, rng.permutation(len(fairface.paths))[:2500], reference, (90, 170), rng)]
    others = [*background_scenes(options.data), *(writing(scenes, rng) for _ in range(250))]
    others += close + studio[::6] + faces[::60] + [turned(each, rng.choice([1, 2, 2, 3])) for each in faces[::24]]
    return WindowTrainer(faces + studio + [cut(each, rng) for each in faces[::14]], others, rng, TILT, symmetric=True)


def main():
    parser = parser_for(__doc__)
    parser.add_argument("--state", type=Path, default=Path("build/detector.pickle"))
    options = parser.parse_args()
    done = pickle.loads(options.state.read_bytes()) if options.state.exists() else []
    options.state.parent.mkdir(parents=True, exist_ok=True)
    trainer, n_stages = make_trainer(options), len(PLANS)
    for number in range(len(done), N_PASSES * n_stages):
        place = number % n_stages
        network = done[number - n_stages]["network"] if number >= n_stages else None
        done.append(trainer.learn_stage(done[number - place :], PLANS[place], network))
        options.state.write_bytes(pickle.dumps(done))
    stages = [stage | {"threshold": least} for stage, least in zip(done[-n_stages:], THRESHOLDS, strict=True)]
    save_arrays(stages, FACE_DETECTOR)


if __name__ == "__main__":
    main()
