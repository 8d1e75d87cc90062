"""Draw the manual's pictures into docs/gallery, by running the examples on the Face Research Lab London Set.

Usage: python scripts/draw_pictures.py LONDON_FOLDER [EXAMPLE…]
"""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image

ROOT = Path(__file__).parents[1]
PICTURES = {  # by example; photos become JPEG files, and line drawings stay PNG
    "ready_models": ["ready_models.jpg"],
    "shape_model": ["shape_modes.png", "deformation_grid.png"],
    "appearance_model": ["appearance_modes.jpg", "aam_search.jpg"],
    "daam_tracking": ["response_maps.jpg", "landmark_weights.jpg"],
    "time_line": ["time_line.jpg"],
    "expressions": ["reliance.png"],
}

london, *examples = sys.argv[1:]
for example in examples or PICTURES:
    with TemporaryDirectory() as folder:
        subprocess.run(
            [sys.executable, ROOT / f"examples/{example}.py", Path(london).resolve()], cwd=folder, check=True
        )
        for name in PICTURES[example]:
            picture = Image.open(Path(folder, name).with_suffix(".png")).convert("RGB")
            if name.endswith(".png"):
                picture = picture.quantize(64, Image.Quantize.FASTOCTREE)
            picture.save(ROOT / "docs/gallery" / name, optimize=True, quality=85, subsampling=0)
