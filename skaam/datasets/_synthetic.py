"""Seeded synthetic faces: who they are, what they express and how they are posed."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation
from sklearn.utils import Bunch, check_random_state

from .._faces import Box, Face
from ._bunch import as_bunch
from ._portrait import Looks, draw_looks, paint

Floats = NDArray[np.float64]


class _Build(NamedTuple):
    """A person's proportions. Lengths are in half-widths of an average head, from between the eyes, y down."""

    width: float = 1.0
    chin: float = 1.42
    jaw_taper: float = 0.85
    eye_offset: float = 0.44
    eye_width: float = 0.18
    eye_height: float = 0.07
    brow_height: float = 0.26
    brow_arch: float = 0.08
    nose_length: float = 0.56
    nose_width: float = 0.19
    mouth_level: float = 0.86
    mouth_width: float = 0.36
    lip: float = 0.09


class _Action(NamedTuple):
    """Muscle movements, each about 1 at its strongest."""

    inner_brow: float = 0.0
    outer_brow: float = 0.0
    knit: float = 0.0
    eyes_open: float = 0.0
    sneer: float = 0.0
    smile: float = 0.0
    stretch: float = 0.0
    jaw_drop: float = 0.0
    press: float = 0.0
    smirk: float = 0.0


_BUILD_SPREAD = _Build(0.05, 0.05, 0.09, 0.025, 0.012, 0.008, 0.02, 0.02, 0.03, 0.02, 0.02, 0.025, 0.012)
_EXPRESSIONS = {
    "anger": _Action(inner_brow=-0.9, outer_brow=-0.2, knit=1, eyes_open=-0.5, stretch=-0.5, press=1),
    "contempt": _Action(smile=0.15, press=0.5, smirk=1),
    "disgust": _Action(inner_brow=-0.7, outer_brow=-0.5, knit=0.5, eyes_open=-0.9, sneer=1, smile=-0.2),
    "fear": _Action(inner_brow=0.8, outer_brow=0.3, knit=0.6, eyes_open=0.7, smile=-0.3, stretch=0.8, jaw_drop=0.4),
    "happiness": _Action(eyes_open=-0.4, sneer=0.2, smile=1, stretch=1, jaw_drop=0.35),
    "sadness": _Action(inner_brow=0.7, outer_brow=-0.4, knit=0.5, eyes_open=-0.3, smile=-0.8),
    "surprise": _Action(inner_brow=1, outer_brow=1, eyes_open=1, stretch=-0.5, jaw_drop=1),
}
_POSE_SPREAD = (4.0, 7.0, 6.0)  # degrees of nod, turn and tilt
_SIZES = range(32, 2049)


def make_faces(
    n_subjects: int = 10, *, image_size: int = 160, random_state: int | np.random.RandomState | None = 0
) -> Bunch:
    """Draw synthetic people, each in the seven CK+ expressions, with the 68 iBUG points.

    Pose, light, background and noise vary. The faces serve demos and tests, and are no evidence of accuracy.

    Parameters
    ----------
    n_subjects : int, default=10
        How many people. Asking for more leaves the first ones as they were.
    image_size : int, default=160
        The side of the square RGB images, from 32 to 2,048 pixels.
    random_state : int, RandomState or None, default=0
        The seed.

    Returns
    -------
    Bunch
        `data` holds `7 * n_subjects` faces, person by person. Each has an array image, landmarks, a square box with
        a detector's noise, a subject and a neutral face. `labels` holds the classes by name, and `target` as indices
        of `target_names`; `groups` is the subject.

    See Also
    --------
    load_folder : Load real images.

    Examples
    --------
    >>> from skaam.datasets import make_faces
    >>> faces = make_faces(2)
    >>> len(faces.data), faces.data[0].landmarks.shape, str(faces.labels[4])
    (14, (68, 2), 'happiness')
    """
    if n_subjects < 1:
        raise ValueError(f"n_subjects must be at least 1, but is {n_subjects}.")
    if image_size not in _SIZES:
        raise ValueError(f"image_size must be a whole number from {_SIZES[0]} to {_SIZES[-1]}, but is {image_size}.")
    seeds = check_random_state(random_state).randint(2**31 - 1, size=n_subjects)
    data = []
    for subject, seed in enumerate(seeds):
        rng = np.random.default_rng(seed)
        build = _Build(*rng.normal(_Build(), _BUILD_SPREAD))
        looks = draw_looks(rng)
        neutral = Face(*_photograph(build, looks, _Action(), image_size, rng), subject)
        for action in _EXPRESSIONS.values():
            data.append(Face(*_photograph(build, looks, action, image_size, rng), subject, neutral))
    return as_bunch(data, list(_EXPRESSIONS) * n_subjects, list(_EXPRESSIONS))


def _photograph(
    build: _Build, looks: Looks, action: _Action, size: int, rng: np.random.Generator
) -> tuple[NDArray[np.uint8], Floats, Box]:
    # Faint and mixed expressions keep the classes from being trivially separable.
    performed = _Action(*rng.normal(np.multiply(action, rng.uniform(0.5, 1.15)), 0.17))
    head = _head(build, performed)
    angles = np.clip(rng.normal(size=3), -2, 2) * _POSE_SPREAD
    turned = Rotation.from_euler("xyz", angles, degrees=True).apply(head - (0, 0.4, 0))[:, :2]
    points = size * (turned * rng.uniform(0.23, 0.28) + (0.5, 0.53) + rng.uniform(-0.04, 0.04, 2))
    low, high = points.min(axis=0), points.max(axis=0)
    side = (high - low).max()
    centre = (low + high) / 2 + rng.normal(0, 0.04 * side, 2)
    half = side * rng.normal(1, 0.06) / 2
    return paint(points, looks, size, rng), points, (*(centre - half), *(centre + half))


def _head(build: _Build, action: _Action) -> Floats:
    """Return the 68 points in 3-D, with z towards the camera."""
    drop = 0.28 * max(action.jaw_drop, 0)
    angle = np.linspace(0, np.pi, 17)
    across = -np.sign(np.cos(angle)) * np.abs(np.cos(angle)) ** build.jaw_taper
    down = np.sin(angle)
    jaw = _points(build.width * across, build.chin * down + 0.7 * drop * down**3, 0.55 * down**2 - 0.25)

    outward = np.linspace(1, 0, 5)
    lift = 0.09 * (action.outer_brow * outward + action.inner_brow * (1 - outward))
    brow = _points(
        -(build.eye_offset + 0.6 * (outward - 0.5)) + 0.05 * action.knit * (1 - outward),
        -(build.brow_height + build.brow_arch * np.sin(np.pi * outward) - 0.04 * outward + lift),
        0.45 - 0.25 * outward**2,
    )

    length = build.nose_length - 0.04 * action.sneer
    along, sideways = np.linspace(0, 1, 4), np.linspace(-1, 1, 5)
    bridge = _points(0 * along, (length - 0.13) * along, 0.45 + 0.3 * along)
    nostrils = _points(build.nose_width * sideways, length - 0.05 * np.abs(sideways), 0.58 - 0.12 * sideways**2)

    lids = build.eye_height * (1 + 0.5 * action.eyes_open) * np.array([0, -1, -1, 0, 0.75, 0.75])
    eye = _points(build.eye_width * np.array([-1, -0.36, 0.36, 1, 0.36, -0.36]) - build.eye_offset, lids, 0.32)

    mirror = np.array([-1, 1, 1])
    other_brow, other_eye = brow[::-1] * mirror, eye[[3, 2, 1, 0, 5, 4]] * mirror
    return np.vstack([jaw, brow, other_brow, bridge, nostrils, eye, other_eye, _mouth(build, action, drop)])


def _mouth(build: _Build, action: _Action, drop: float) -> Floats:
    across = np.array(
        [-1, -0.64, -0.26, 0, 0.26, 0.64, 1, 0.66, 0.3, 0, -0.3, -0.66, -0.86, -0.3, 0, 0.3, 0.86, 0.3, 0, -0.3]
    )
    flesh = np.array([0, -0.65, -1, -0.8, -1, -0.65, 0, 0.85, 1.2, 1.25, 1.2, 0.85, 0, 0, 0, 0, 0, 0.05, 0.05, 0.05])
    upper, lower = np.isin(np.arange(20), [1, 2, 3, 4, 5, 13, 14, 15]), flesh > 0
    middle = np.sqrt(1 - across**2)
    y = build.mouth_level + build.lip * (1 - 0.4 * action.press) * flesh
    y += drop * np.where(lower, middle, np.where(upper, 0, 0.3)) - 0.07 * max(action.sneer, 0) * middle * upper
    y -= (0.1 * action.smile + 0.09 * action.smirk * (across > 0)) * across**2
    x = across * (build.mouth_width + 0.08 * action.stretch + 0.04 * action.smirk * (across > 0))
    return _points(x, y, 0.5 - 0.17 * across**2)


def _points(x: Floats, y: Floats, z: Floats | float) -> Floats:
    return np.column_stack(np.broadcast_arrays(x, y, z))
