"""Rebuild skaam/_pretrained/smile.npz, in about four minutes. Run it again when the ready landmark model changes.

The training faces are saved in --state, where `train_actions.py` finds them too. Delete that file for a new fitter.
"""

import numpy as np
from expression_faces import MOUTH, load_samples
from scipy.ndimage import map_coordinates
from scipy.special import expit

from skaam import Face, FaceViews, load_pretrained
from skaam._pretrained import FOLDER
from skaam._stored import coarsened, save_arrays
from skaam.classification import NetworkClassifier

VIEWS = {"n_fine": 36, "n_coarse": 10, "resolution": 72}
NETWORK = {"n_units": 16, "n_joint_units": 48, "n_epochs": 2.5, "n_networks": 1}
THRESHOLD = 0.15  # of the teacher's score, in a face with calm brows and a closed jaw
SOFTNESS = 0.06  # of that threshold, in square roots of the score
SCOWL_WEIGHT = 0.6  # lowered brows or a dropped jaw raise the threshold, since the teacher takes a shout for a smile
DOUBT = 0.01  # of every label
LONDON_WEIGHT, MASKED_WEIGHT = 3.0, 2.0
N_GRIMACES = 6000


def grimace(face, rng):
    """Turn a mouth upside down, and open it wider. A smile then bares its teeth with the corners down."""
    pixels, mouth = face.image.copy(), face.landmarks[MOUTH] @ [1, 1j]
    centre, across = mouth.mean(), (mouth[6] - mouth[0]) / 2
    reach, stretch = int(2.5 * abs(across)), rng.uniform(1, 1.6)
    window = tuple(slice(max(int(at) - reach, 0), int(at) + reach) for at in (centre.imag, centre.real))
    ys, xs = (grid[window] for grid in np.indices(pixels.shape))
    own = (xs + 1j * ys - centre) / across  # in half widths of the mouth
    height = np.abs(((mouth - centre) / across).imag).max() + 0.2
    down = own.imag / stretch - height * (stretch - 1) / stretch / 2  # the upper lip stays under the nose
    source = centre + (own.real - 1j * down) * across
    share = np.clip((1 - np.hypot(own.real / 1.35, down / (1.1 * height))) / 0.25, 0, 1)
    turned = map_coordinates(face.image, [source.imag, source.real], float, order=1, mode="nearest")
    pixels[window] = np.rint(pixels[window] * (1 - share) + turned * share)
    return Face(pixels, box=(*face.landmarks.min(axis=0), *face.landmarks.max(axis=0)))


def grimaces(samples, shares):
    """Make faces that show teeth and do not smile. FairFace has few, so a model would take any teeth for a smile."""
    rng, smiling = np.random.default_rng(0), np.flatnonzero(shares > 0.9)
    faces = [grimace(samples[row].face, rng) for row in rng.choice(smiling, N_GRIMACES, replace=False)]
    return load_pretrained("landmarks").transform(faces)


def smiling_shares(samples, fairface, london):
    """Give the probability that each sample is to get, and its weight. A hidden mouth gets one half."""
    scores = dict(zip(fairface.labels["score_names"], fairface.labels["scores"].T, strict=True))
    strength = np.sqrt((scores["MOUTH_SMILE_LEFT"] + scores["MOUTH_SMILE_RIGHT"]) / 2)
    scowl = (scores["BROW_DOWN_LEFT"] + scores["BROW_DOWN_RIGHT"]) / 2 + scores["JAW_OPEN"]
    by_source = {
        "fairface": expit((strength - THRESHOLD**0.5 - SCOWL_WEIGHT * scowl) / SOFTNESS),
        "london": [path.parent.name == "smiling_front" for path in london.paths],
    }
    shares = np.array([0.5 if sample.kind == "masked" else by_source[sample.source][sample.row] for sample in samples])
    weights = [MASKED_WEIGHT if s.kind == "masked" else LONDON_WEIGHT if s.source == "london" else 1.0 for s in samples]
    return DOUBT + (1 - 2 * DOUBT) * shares, np.array(weights)


def described(faces):
    """Give the step that describes one view, and a row for each face and then for its mirror image."""
    some = faces[:: len(faces) // 3000 + 1]
    rows = FaceViews(**VIEWS).fit(some).transform(faces).reshape(2 * len(faces), -1)
    return FaceViews(**VIEWS, mirror=False).fit(some), rows


def train(rows, shares, weights):
    """Learn probabilities, which `fit` does not take. They need no temperature, as the network cannot memorise them."""
    classifier, nothing = NetworkClassifier(**NETWORK), np.empty(0, int)
    targets = np.c_[1 - shares, shares].repeat(2, axis=0)[:, None]
    classifier._learn(rows, targets, weights.repeat(2)[:, None], [nothing], np.random.default_rng(0))
    classifier.classes_, classifier.multilabel_ = np.array(["neutral", "smiling"]), False
    classifier.n_features_in_, classifier.temperature_ = rows.shape[1], 1.0
    return classifier


def main():
    samples, fairface, london = load_samples(__doc__)
    shares, weights = smiling_shares(samples, fairface, london)
    features, rows = described([sample.face for sample in samples] + grimaces(samples, shares))
    classifier = train(rows, np.r_[shares, np.full(N_GRIMACES, DOUBT)], np.r_[weights, np.ones(N_GRIMACES)])
    save_arrays(coarsened({"features": features, "classifier": classifier}), FOLDER / "smile.npz")
    print(f"Wrote {FOLDER / 'smile.npz'}, from {len(rows):,} views")


if __name__ == "__main__":
    main()
