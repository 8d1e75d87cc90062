"""`skaam shapes`."""

from argparse import ArgumentParser, Namespace
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from .data_options import advice_as_options, positive, summarise_faults
from .options import add_force_option, ending, step

SUMMARY = "export aligned coordinates, centroid sizes and principal component scores"


def add_options(command: ArgumentParser) -> None:
    option = command.add_argument
    option("data", type=Path, metavar="FILE|FOLDER", help="a landmark file, such as predict's, or an annotated set")
    option(
        "-o",
        "--out",
        type=ending(".csv", ".tps"),
        action="append",
        default=[],
        metavar="FILE",
        help="a .csv file for everything, or a .tps file for the aligned shapes; may be repeated",
    )
    option("--variance", type=positive, default=1.0, metavar="SHARE", help="that the components keep (default: 1)")
    option("--scale", type=positive, metavar="LENGTH", help="the length of a pixel, for specimens that have none")
    option("--y-up", action="store_true", help="y points up in FILE, a table from a morphometrics tool")
    option(
        "--mirrored",
        choices=("raise", "reflect", "keep"),
        default="raise",
        help="for mirror images of the other specimens: name them and stop (the default), turn them over, or keep them",
    )
    add_force_option(command)
    option("-q", "--quiet", action="store_true", help="show no progress")


@advice_as_options("mirrored")
def run(options: Namespace) -> int:
    from .._analysis.shapes import measure_shapes
    from .._evaluation.data import check_result_paths
    from .._evaluation.faults import list_faults
    from .outputs import guarded

    check_result_paths(options.out, [options.data])
    with ExitStack() as guards:
        for path in options.out:
            guards.enter_context(guarded(path, options.force, lambda _: False))
        faces, labels = _load(options)
        rows = [row for row, face in enumerate(faces) if face.landmarks is not None]
        scaled = [replace(faces[row], scale=faces[row].scale or options.scale) for row in rows]
        table = measure_shapes(scaled, labels and [labels[row] for row in rows], options.variance, options.mirrored)
        print(table)
        for path in options.out:
            table.write(path)
            step(options, f"Wrote {path}")
    without = set(range(len(faces))) - set(rows)
    return summarise_faults(list_faults(faces, dict.fromkeys(without, "it has no landmarks")))


def _load(options: Namespace) -> tuple[list[Any], list[str] | None]:
    from ..datasets import load_dataset
    from ..io import read_landmarks

    if not options.data.is_dir():
        return read_landmarks(options.data, y_up=options.y_up), None
    if options.y_up:
        raise ValueError("--y-up applies to a table of landmarks. Name that file in place of the folder.")
    dataset = load_dataset(options.data)
    return dataset.data, None if dataset.labels is None else dataset.labels.tolist()
