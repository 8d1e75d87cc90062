"""Alter labelled faces so that they show what the sets lack: wide mouths, winks, hard light, obstacles and tight crops.

Shapes have MUCT's 76 points. Lengths are in face sizes, and grey levels run from 0 to 1.
"""

import numpy as np
import photos
from PIL import Image, ImageFilter
from scipy.interpolate import CubicSpline
from scipy.ndimage import gaussian_filter

from skaam._core.geometry.procrustes import apply_pose, find_pose, undo_pose
from skaam._core.image.warp import lay_mesh, triangulate, warp_image

FACE, SIDE = 124, 224  # pixels of the face, and of its picture

JAW = np.arange(15)
BROWS, INNER_BROWS = np.arange(15, 27), [17, 18, 19, 23, 24, 25]
EYES = ([27, 68, 28, 69, 29, 70, 30, 71, 31], [32, 72, 33, 73, 34, 74, 35, 75, 36])
MOUTH, OPENING = np.arange(48, 67), [48, 65, 64, 63, 54, 62, 61, 60]
UPPER_LIP, LOWER_LIP = [49, 50, 51, 52, 53, 63, 64, 65], np.arange(55, 63)
NOSE_HEIGHTS = {37: 0.01, 45: 0.01, 38: 0.03, 44: 0.03, 39: 0.03, 43: 0.03, 40: 0.04, 42: 0.04, 41: 0.07, 67: 0.14}
NOSE_HEIGHTS |= {46: 0.06, 47: 0.06}
_ANGLES = np.linspace(0, 2 * np.pi, 12, endpoint=False)
RING = np.c_[np.cos(_ANGLES), np.sin(_ANGLES)]


def reshaped(image, shape, reference, rng, *, turning):
    """Warp a face to another expression, and perhaps another head pose. Give the picture and its points."""
    pose = find_pose(reference, shape)
    drop = rng.uniform(0.02, 0.24) * (rng.random() < 0.4)
    moved = express(undo_pose(shape, *pose), drop, rng)
    centre, border = complex(SIDE, SIDE) / 2, np.r_[0.95 * RING, 1.6 * RING]
    points = apply_pose(turn(moved, rng) if turning else moved, FACE, centre)
    vertices = np.r_[points, apply_pose(border, FACE, centre)]
    mesh = lay_mesh(vertices, triangulate(vertices), SIDE, SIDE)
    pixels = warp_image(image, np.r_[shape, apply_pose(border, *pose)], mesh) / 255
    return paint_opening(pixels, points, drop, rng) if drop else pixels, points


def out_of_the_studio(pixels, points, scenes, rng):
    """Give a calm studio face the variety that everyday photos have."""
    for change, chance in ((sharpen, 0.25), (add_beard, 0.08), (add_hair, 0.2), (relight, 0.6)):
        pixels = change(pixels, points, rng) if rng.random() < chance else pixels
    if rng.random() < 0.6:
        pixels = blend(pixels, photos.patch_of(scenes, SIDE, rng) / 255, surroundings(points, rng))
    return pixels


def hindered(pixels, points, scenes, rng):
    """Add what makes a face hard to fit, and give 8-bit pixels."""
    for change, chance in ((add_sunglasses, 0.02), (add_hair, 0.05), (relight, 0.15)):
        pixels = change(pixels, points, rng) if rng.random() < chance else pixels
    if rng.random() < 0.2:
        pixels = blend(pixels, photos.patch_of(scenes, SIDE, rng) / 255, obstacle(points, rng))
    return degrade(pixels, rng)


def framed(pixels, points, rng):
    """Crop some faces tightly, cut some at one edge, and shrink some. Give the pixels and how points map to them."""
    low, high, draw = points.min(axis=0), points.max(axis=0), rng.random()
    corners, zoom = np.array([0.0, 0, SIDE, SIDE]), 1.0
    if draw < 0.12:
        middle, half = (
            (low + high) / 2 + FACE * rng.normal((0, -0.03), 0.04),
            (high - low).max() / 2 * rng.uniform(0.8, 1.15),
        )
        corners, zoom = np.clip(np.r_[middle - half, middle + half], 0, SIDE), rng.choice([48, 48, 64, 96]) / (2 * half)
    elif draw < 0.17:
        side = rng.integers(4)
        corners[side] = np.clip(np.r_[low, high][side] + FACE * rng.uniform(0, 0.3) * (1 if side < 2 else -1), 0, SIDE)
    elif draw < 0.25:
        zoom = rng.uniform(0.25, 0.6)
    size = np.round((corners[2:] - corners[:2]) * zoom).astype(int)
    picture = Image.fromarray(pixels).resize(size.tolist(), Image.Resampling.BILINEAR, corners.tolist())
    return np.asarray(picture), lambda shape: (shape + 0.5 - corners[:2]) * size / (corners[2:] - corners[:2]) - 0.5


def express(shape, drop, rng):
    """Move the points as muscles do: the jaw by `drop`, and the lips, brows and lids at random."""
    shape = shape.copy()

    def sometimes(low, high, chance=0.4):
        return rng.uniform(low, high) * (rng.random() < chance)

    across = (shape[MOUTH, 0] - shape[[48, 54], 0].mean()) / (np.ptp(shape[MOUTH, 0]) / 2)
    smile = sometimes(-0.6, 1, 0.55)
    shape[MOUTH, 0] += across * (0.04 * smile + sometimes(-0.035, 0.025))
    shape[MOUTH, 1] -= 0.045 * smile * across**2 + sometimes(-0.018, 0.018, 0.2) * across
    shape[LOWER_LIP, 1] += drop * (1 - 0.6 * across[LOWER_LIP - 48] ** 2)
    shape[[48, 54, 66], 1] += drop * np.array([*[0.35 - 0.3 * max(smile, 0)] * 2, 0.5])
    shape[JAW, 1] += 0.75 * drop * np.sin(np.pi * JAW / 14) ** 3
    shape[UPPER_LIP, 1] -= sometimes(0, 0.025, 0.25)
    shape[BROWS, 1] -= sometimes(-0.02, 0.06, 0.5)
    shape[INNER_BROWS, 1] -= sometimes(-0.02, 0.02)
    openings = np.full(2, 1 + sometimes(-0.95, 0.6))
    if rng.random() < 0.3:  # a wink
        openings[rng.integers(2)] = rng.uniform(0.03, 0.3)
    for eye, opening in zip(EYES, openings, strict=True):
        corners, lower = shape[[eye[0], eye[4]]], shape[eye[6], 1]
        along = (shape[eye, 0] - corners[0, 0]) / (corners[1, 0] - corners[0, 0])
        sag = 0.6 * (lower - corners[:, 1].mean()) * 4 * along * (1 - along)  # lids meet just above the lower one
        line = corners[0, 1] + along * (corners[1, 1] - corners[0, 1]) + sag
        shape[eye, 1] = line + (shape[eye, 1] - line) * opening
    return shape


def turn(shape, rng):
    """Turn and nod a head whose depth is guessed from its outline, and vary its proportions."""
    left, right = shape[JAW, 0].min(), shape[JAW, 0].max()
    depth = 0.36 * np.sqrt(np.clip(1 - (2 * (shape[:, 0] - left) / (right - left) - 1) ** 2, 0, 1))
    depth[JAW] = 0.3 * np.sin(np.pi * JAW / 14) ** 4
    depth[list(NOSE_HEIGHTS)] += list(NOSE_HEIGHTS.values())
    angles = np.clip(rng.normal(0, (0.25, 0.16)), -0.55, 0.55)
    turned = shape * np.cos(angles) * rng.lognormal(0, 0.04, 2) + np.outer(depth - 0.2, np.sin(angles))
    inner = turned[15:, 0]  # a cheek hides the far jaw, and never the far eye
    turned[:3, 0], turned[12:15, 0] = np.minimum(turned[:3, 0], inner.min()), np.maximum(turned[12:15, 0], inner.max())
    return turned


def mask(outline, blur=1.0, smooth=False):
    if smooth:
        closed = np.r_[outline, outline[:1]]
        outline = CubicSpline(range(len(closed)), closed, bc_type="periodic")(np.arange(0, len(outline), 0.25))
    return photos.polygon(outline, SIDE, blur)


def blend(pixels, other, share):
    return pixels + (other - pixels) * share


def clouds(cells, rng):
    return photos.clouds(cells, SIDE, rng)


def paint_opening(pixels, points, drop, rng):
    """Darken the mouth's inside, and show teeth along either lip, or a tongue."""
    outline = points[OPENING]
    inside = mask(outline)
    painted = rng.uniform(0.02, 0.2) + 0.03 * clouds(24, rng)
    for direction, chance, tallest in ((1, 0.8, 0.065), (-1, 0.45, 0.035)):
        if rng.random() < chance:
            height = min(rng.uniform(0.015, tallest), drop + 0.01) * FACE
            teeth = pixels[mask(points[[37, 45, 43, 39]]) > 0.5].mean() * rng.uniform(0.8, 1.5)
            teeth = teeth + 0.04 * clouds((4, 80), rng)
            painted = blend(painted, teeth, 1 - mask(outline + np.array([0, direction * height])))
    return blend(pixels, painted, inside)


def add_beard(pixels, points, rng):
    first = rng.integers(1, 6)
    area = mask(points[[*range(first, 15 - first), 43, 41, 39]], 4) * (1 - mask(points[48:60]))
    return blend(pixels, rng.uniform(0.03, 0.6) * (1 + 0.3 * clouds((70, 140), rng)), area * rng.uniform(0.5, 0.95))


def add_sunglasses(pixels, points, rng):
    radii, grey, cover = FACE * rng.uniform((0.15, 0.09), (0.2, 0.15)), rng.uniform(0, 0.15), rng.uniform(0.6, 1)
    for eye in EYES:
        pixels = blend(pixels, grey, cover * mask(points[eye].mean(axis=0) + radii * (RING + np.array([0, 0.15]))))
    return pixels


def add_hair(pixels, points, rng):
    """Hang a fringe over the forehead, or a curtain beside the face."""
    hair = rng.uniform(0.03, 0.6) * (1 + 0.3 * clouds((6, 110), rng))
    rows, columns = np.ogrid[:SIDE, :SIDE]
    edge = 0.04 * FACE * clouds((3, 40), rng)
    if rng.random() < 0.5:
        depth = (
            points[BROWS, 1].mean() + FACE * rng.uniform(-0.15, 0.05) + rng.normal(0, 0.2) * (columns - SIDE / 2) - rows
        )
    else:
        depth = abs(columns - points[JAW, 0].mean()) - np.ptp(points[JAW, 0]) * rng.uniform(0.42, 0.55)
    return blend(pixels, hair, np.clip((depth + edge) / 3, 0, 1))


def relight(pixels, points, rng):
    light = np.exp(rng.uniform(0, 0.5) * clouds(rng.integers(3, 7), rng))
    if rng.random() < 0.35:  # a lamp to one side: the shadow's edge follows the nose
        rows, columns = np.ogrid[:SIDE, :SIDE]
        nose = np.exp(-(((rows - points[67, 1]) / (0.15 * FACE)) ** 2))
        across = rng.choice([-1, 1]) * (columns - points[[41, 37, 45], 0].mean()) / FACE
        across = across + rng.uniform(-0.25, 0.1) + 0.08 * nose + 0.05 * clouds(9, rng)
        light = light * (1 - rng.uniform(0.5, 0.92) * np.clip(0.5 + across / rng.uniform(0.04, 0.4), 0, 1))
    elif rng.random() < 0.25:
        light = light * (1 - rng.uniform(0.3, 0.75) * np.clip(clouds(5, rng) * rng.uniform(2, 12), 0, 1))
    return pixels * light


def sharpen(pixels, points, rng):
    """Bring out wrinkles and hair, as retouched portraits do."""
    return pixels + rng.uniform(0.5, 3) * (pixels - gaussian_filter(pixels, rng.uniform(1, 5)))


def surroundings(points, rng):
    """Mask all but the head, and in most photos its ears, hair and neck."""
    head = points[JAW] + np.outer((JAW - 7) / 7, [rng.uniform(0, 0.1) * FACE * (rng.random() < 0.4), 0])
    top = points[BROWS, 1].min() - FACE * rng.uniform(0.2, 0.55)
    left, right = head[0, 0], head[-1, 0]
    crown = [[right, (top + head[-1, 1]) / 2], [(left + right) / 2, top], [left, (top + head[0, 1]) / 2]]
    kept = mask(np.r_[head, crown], smooth=True)
    if rng.random() < 0.7:
        kept = np.maximum(kept, mask(np.r_[points[[4, 10]], points[[10, 4]] + [0, FACE * rng.uniform(0.2, 0.8)]]))
    return 1 - kept


def obstacle(points, rng):
    outline = RING[::2] * rng.uniform(0.6, 1.4, (6, 1)) * rng.uniform(0.05, 0.22, 2) * FACE
    return mask(points[rng.integers(len(points))] + rng.normal(0, 0.1 * FACE, 2) + outline, smooth=True)


def degrade(pixels, rng):
    """Vary the exposure, the sharpness and the noise."""
    highlights = np.percentile(pixels[SIDE // 3 : -SIDE // 3 : 4, SIDE // 3 : -SIDE // 3 : 4], 95) + 1e-3
    pixels = np.clip(pixels * float((rng.uniform(0.5, 1.05) / highlights) ** rng.random()), 0, 1)
    if rng.random() < 0.4:
        pixels = pixels ** rng.lognormal(0, 0.3) + rng.exponential(0.012) * rng.standard_normal(
            pixels.shape, np.float32
        )
    picture = Image.fromarray((255 * np.clip(pixels, 0, 1)).astype(np.uint8))
    if rng.random() < 0.08:
        picture = picture.filter(ImageFilter.GaussianBlur(rng.uniform(0.5, 2.2)))
    return np.asarray(picture)
