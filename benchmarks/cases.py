"""The benchmarks' fixed splits and starting boxes.

`python -m benchmarks.cases SET…` draws the boxes again, for a copy of a set whose images are cropped otherwise.
"""

import argparse
import csv
import os
from dataclasses import replace
from pathlib import Path

import numpy as np

from skaam import Face
from skaam.datasets import load_folder, load_imm, load_muct

CASES = ("lfpw", "imm", "wings", "muct", "skulls", "mice")
SPLITS = Path(__file__).parent / "splits"  # also of helen and afw, which have only test faces
CORNERS = ("x0", "y0", "x1", "y1")
DRIVERS = Path(__file__).parent / "drivers"


def add_folder_options(parser: argparse.ArgumentParser) -> None:
    """Add the options that say where the data and the installed peers are."""
    data = os.environ.get("SKAAM_DATA")
    parser.add_argument("--data", type=Path, default=data, required=not data, help="default: $SKAAM_DATA")
    parser.add_argument(
        "--environments", type=Path, default=Path(__file__).parent / ".peers", help="where the peers are installed"
    )


def load_case(data_folder: str | Path, name: str) -> tuple[list[Face], list[Face]]:
    """Give a set's training and test faces, as paths with the boxes of its table in `splits`.

    Faces with hidden points are left out, since the peers need every point.
    """
    splits = {"train": [], "test": []}
    for row, face in _rows(data_folder, name):
        if not np.isnan(face.landmarks).any():
            box = np.array([row[corner] for corner in CORNERS], dtype=float)
            centre = face.landmarks.mean(axis=0)
            if (centre < box[:2]).any() or (centre > box[2:]).any():
                raise ValueError(f"The box of {face.image} misses its points. See benchmarks/README.md.")
            splits[row["split"]].append(replace(face, box=box, neutral=None))
    return splits["train"], splits["test"]


def _rows(data_folder: str | Path, name: str) -> list[tuple[dict[str, str], Face]]:
    """Pair the rows of a set's table with its faces, whatever the images' suffix."""
    folder = Path(data_folder).resolve() / name
    faces = {"imm": load_imm, "muct": load_muct}.get(name, load_folder)(folder).data
    by_path = {Path(face.image).with_suffix(""): face for face in faces}
    with (SPLITS / f"{name}.csv").open(newline="") as file:
        return [(row, by_path[(folder / row["image"]).with_suffix("")]) for row in csv.DictReader(file)]


def redraw_boxes(data_folder: str | Path, name: str) -> None:
    """Replace a table's boxes by the squares around the points, with noise like a detector's."""
    rows, rng = _rows(data_folder, name), np.random.default_rng(0)
    for row, face in rows:
        low, high = np.nanmin(face.landmarks, axis=0), np.nanmax(face.landmarks, axis=0)
        side = (high - low).max()
        centre, half = (low + high) / 2 + rng.normal(0, 0.04 * side, 2), side * rng.normal(1, 0.06) / 2
        row.update(zip(CORNERS, np.round([*(centre - half), *(centre + half)], 2), strict=True))
    with (SPLITS / f"{name}.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0][0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(row for row, _ in rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    add_folder_options(parser)
    parser.add_argument("sets", nargs="+", choices=["lfpw", "helen", "afw"])
    options = parser.parse_args()
    for name in options.sets:
        redraw_boxes(options.data, name)
