"""How much of a blink's depth survives tracking, on clips in which an IMM test person's lids are warped shut.

python -m benchmarks.blinks
"""

import argparse

import numpy as np
from threadpoolctl import threadpool_limits

from skaam import Face, load_pretrained
from skaam._core.geometry.procrustes import apply_pose
from skaam._core.image.warp import lay_mesh, triangulate, warp_image
from skaam._images import load_grey

from .cases import add_folder_options, load_case
from .report import judged, print_table
from .sequences import HEIGHT, N_FRAMES, WIDTH, by_person, swaying_pose, with_noise, with_surroundings
from .tracking import alone, tracked

BLINKS = {"1 frame": [1], "4 frames": [0.5, 1, 0.7, 0.3], "8 frames": [0.25, 0.6, 0.9, 1, 0.8, 0.55, 0.3, 0.1]}
_PERIOD = 15  # frames from one blink to the next
_OPEN_FRAMES = 6  # before each blink
_UPPER_LIDS, _LOWER_LIDS = [14, 15, 16, 22, 23, 24], [20, 19, 18, 28, 27, 26]  # in IMM's points
_CLOSED = 0.9  # of the way to the lower lid


def make_clip(photo, blink, seed=0, n_frames=N_FRAMES):
    """Give a list of `Face` in which a swaying face blinks again and again."""
    rng, image, vertices = np.random.default_rng(seed), load_grey(photo.image), with_surroundings(photo.landmarks)
    triangles, phases, n_points = triangulate(vertices), rng.uniform(0, 2 * np.pi, 4), len(photo.landmarks)
    closures = np.resize(np.r_[[0] * _OPEN_FRAMES, blink, [0] * _PERIOD][:_PERIOD], n_frames)
    clip = []
    for index, closure in enumerate(closures):
        shape = vertices - photo.landmarks.mean(axis=0)
        shape[_UPPER_LIDS] += _CLOSED * closure * (shape[_LOWER_LIDS] - shape[_UPPER_LIDS])
        shape = apply_pose(shape, *swaying_pose(index / N_FRAMES, phases, "motion"))
        frame = warp_image(image, vertices, lay_mesh(shape, triangles, HEIGHT, WIDTH))
        clip.append(Face(with_noise(frame, rng), shape[:n_points]))
    return clip


def depth(points, scheme, blink):
    """Give how far the eyes close, on average, in their own widths."""
    eyes = [np.array(points)[:, part] for part in scheme.parts[:2]]
    spreads = np.array([np.linalg.svd(eye - eye.mean(axis=1, keepdims=True), compute_uv=False) for eye in eyes])
    openness = (spreads[..., 1] / spreads[..., 0]).mean(axis=0).reshape(-1, _PERIOD)
    return (
        openness[:, _OPEN_FRAMES - 3 : _OPEN_FRAMES].mean(axis=1) - openness[:, _OPEN_FRAMES + blink.index(1)]
    ).mean()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add_folder_options(parser)
    people, fitter = by_person(load_case(parser.parse_args().data, "imm")[1])[:4], load_pretrained("landmarks")

    def measure(name, blink):
        clips = [make_clip(photos[0], blink, seed) for seed, photos in enumerate(people)]
        stills, track = (sum(depth(way(fitter, c), fitter.scheme_, blink) for c in clips) for way in (alone, tracked))
        return judged(f"A blink of {name}: its depth in a track over that in stills", track / stills, low=0.95)

    with threadpool_limits(1):
        print_table(["What", "Target", "Figure", ""], (measure(*blink) for blink in BLINKS.items()))


if __name__ == "__main__":
    main()
