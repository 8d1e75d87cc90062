"""Turn the teacher's labels, as scripts/label_faces.py saves them, into the columns of the actions model."""

import numpy as np

from skaam._features.actions import NAMES

BOTH_SIDES = {
    "smile": "MOUTH_SMILE",
    "outer_brow_raise": "BROW_OUTER_UP",
    "brow_lower": "BROW_DOWN",
    "upper_lid_raise": "EYE_WIDE",
    "lid_tighten": "EYE_SQUINT",
    "lip_corner_depress": "MOUTH_FROWN",
    "lip_stretch": "MOUTH_STRETCH",
    "lips_part": "MOUTH_LOWER_DOWN",
}
SINGLE = {
    "inner_brow_raise": "BROW_INNER_UP",
    "chin_raise": "MOUTH_SHRUG_LOWER",
    "jaw_open": "JAW_OPEN",
    "blink_left": "EYE_BLINK_LEFT",
    "blink_right": "EYE_BLINK_RIGHT",
}


def teacher_actions(labels):
    """Give `(n, 18)`. The teacher's x points to the picture's right, its y up and its z at the camera."""
    scores, turns = dict(zip(labels["score_names"], labels["scores"].T, strict=True)), labels["turns"]

    def both(name):
        return (scores[f"{name}_LEFT"] + scores[f"{name}_RIGHT"]) / 2

    columns = {name: both(own) for name, own in BOTH_SIDES.items()} | {
        name: scores[own] for name, own in SINGLE.items()
    }
    columns["yaw"] = np.degrees(np.arcsin(-turns[:, 2, 0]))
    columns["pitch"] = -np.degrees(np.arctan2(turns[:, 2, 1], turns[:, 2, 2]))
    columns["roll"] = -np.degrees(np.arctan2(turns[:, 1, 0], turns[:, 0, 0]))
    rightwards = scores["EYE_LOOK_OUT_LEFT"] + scores["EYE_LOOK_IN_RIGHT"]
    columns["gaze_x"] = (rightwards - scores["EYE_LOOK_IN_LEFT"] - scores["EYE_LOOK_OUT_RIGHT"]) / 2
    columns["gaze_y"] = both("EYE_LOOK_UP") - both("EYE_LOOK_DOWN")
    return np.column_stack([columns[name] for name in NAMES]).astype(float)
