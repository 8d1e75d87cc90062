"""The benchmarks' fixed splits and starting boxes."""

import argparse
import csv
import os
from dataclasses import replace
from pathlib import Path

import numpy as np

from skaam import Face
from skaam.datasets import load_folder, load_imm, load_muct

CASES = ("lfpw", "imm", "wings", "muct")


def add_folder_options(parser: argparse.ArgumentParser) -> None:
    """Add the options that say where the data and the installed peers are."""
    data = os.environ.get("SKAAM_DATA")
    parser.add_argument("--data", type=Path, default=data, required=not data, help="default: $SKAAM_DATA")
    parser.add_argument(
        "--environments", type=Path, default=Path(__file__).parent / ".peers", help="where the peers are installed"
    )


def load_case(data_folder: str | Path, name: str) -> tuple[list[Face], list[Face]]:
    """Give a set's training and test faces, as paths with the boxes of its `boxes.csv`.

    Faces with hidden points are left out, since the peers need every point.
    """
    folder = Path(data_folder).resolve() / name
    if name == "lfpw":
        faces = load_folder(folder / "trainset").data + load_folder(folder / "testset").data
    else:
        faces = {"imm": load_imm, "muct": load_muct, "wings": load_folder}[name](folder).data
    by_path = {Path(face.image): face for face in faces}
    splits = {"train": [], "test": []}
    with (folder / "boxes.csv").open(newline="") as file:
        for row in csv.DictReader(file):
            face = by_path[folder / row["image"]]
            if not np.isnan(face.landmarks).any():
                box = [float(row[corner]) for corner in ("x0", "y0", "x1", "y1")]
                splits[row["split"]].append(replace(face, box=box, neutral=None))
    return splits["train"], splits["test"]
