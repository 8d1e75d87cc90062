"""Rebuild skaam/_pretrained/smile.npz. Run it again whenever the ready landmark model changes.

Usage: python scripts/train_smile.py [LONDON_FOLDER]

The folder holds `neutral_front` and `smiling_front` of the Face Research Lab London Set.
"""

import os
import sys
from pathlib import Path

from PIL import Image, ImageOps

from skaam import load_pretrained, make_expression_pipeline
from skaam._pretrained import FOLDER, save_smile
from skaam.datasets import list_images

london = Path(sys.argv[1] if len(sys.argv) > 1 else f"{os.environ['SKAAM_DATA']}/london")
photos, labels = [], []
for label in ("neutral", "smiling"):
    for path in list_images(london / f"{label}_front"):  # one person's views stay together, for the calibration
        photo = Image.open(path).convert("L")
        photos += [photo, ImageOps.mirror(photo)]
        labels += [label] * 2

pipeline = make_expression_pipeline(load_pretrained("landmarks", n_jobs=-1)).fit(photos, labels)
save_smile(pipeline, FOLDER / "smile.npz")
print(f"Wrote {FOLDER / 'smile.npz'}, from {len(photos)} views")
