"""`skaam predict`."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

from .options import (
    DONE,
    FAILED,
    PARTLY_DONE,
    RUNS_CODE,
    add_force_option,
    add_running_options,
    ending,
    step,
    workers_for,
)

if TYPE_CHECKING:
    from .._analysis.rows import Columns, Row
    from .console import FaultList

SUMMARY = "give each face's box, points, confidence and class probabilities"

TABLE_SUFFIXES, LANDMARK_SUFFIXES = (".csv", ".jsonl"), (".tps", ".xml", ".json")


def add_options(command: ArgumentParser) -> None:
    option = command.add_argument
    option("inputs", nargs="*", metavar="PHOTO|FOLDER|VIDEO", help="folders are searched to any depth")
    option("-m", "--model", type=Path, help=f"a saved pipeline or fitter (default: the smile model). {RUNS_CODE}")
    option("--points", type=int, choices=(68, 76), help="give the points of the ready model that has this many")
    option("--actions", action="store_true", help="add head pose, facial actions, blinks and gaze")
    where = command.add_argument_group("which faces (default: all)").add_mutually_exclusive_group().add_argument
    where("--largest", action="store_true", help="only the largest face of a photo, and one person of a video")
    where("--cropped", action="store_true", help="each image is one face, and always gets a result")
    where("--boxes", type=Path, metavar="FILE", help="those in this file's boxes; the photos need not be named again")
    results = command.add_argument_group("results")
    output = results.add_mutually_exclusive_group().add_argument
    output(
        "-o",
        "--out",
        type=ending(*TABLE_SUFFIXES, *LANDMARK_SUFFIXES),
        metavar="FILE",
        help="write a .csv or .jsonl table, or the points alone as .tps, dlib's .xml or COCO's .json",
    )
    output("--format", choices=("table", "csv", "jsonl"), help="what to print instead (default: table)")
    add_force_option(results)
    option = results.add_argument
    option("--draw", type=Path, metavar="DIR", help="write marked copies, as DIR/NAME.skaam.jpg or .skaam.mp4")
    option("--numbers", action="store_true", help="number the points in the drawings")
    add_running_options(command)
    command.set_defaults(usage_error=command.error)


def run(options: Namespace) -> int:
    if not options.inputs and not options.boxes:
        options.usage_error("the following arguments are required: PHOTO|FOLDER|VIDEO")
    if options.numbers and not options.draw:
        options.usage_error("--numbers needs --draw")

    from .first_run import load_first_kernel

    load_first_kernel()

    from .._analysis import inputs, prediction
    from .._analysis.drawing import Drawer
    from .._analysis.pristine import is_pristine_table
    from .._analysis.reader import Reader, load_model
    from .console import fault_summary
    from .outputs import guarded

    out, names = options.out, options.inputs
    if out:
        inputs.check_table_path(out, [*names, *filter(None, [options.model, options.boxes])])
    with guarded(out, options.force, is_pristine_table) if out else nullcontext():
        if options.boxes:
            from ..io import read_boxes

            boxed = read_boxes(options.boxes)
            sources, names = inputs.in_boxes(names, boxed, options.boxes), names or [face.image for face in boxed]
        else:
            sources = inputs.list_inputs(names)
        if out and out.suffix.lower() in LANDMARK_SUFFIXES:
            sources = inputs.without_videos(
                sources, f"it is a video, and only {' and '.join(TABLE_SUFFIXES)} hold frames"
            )
        settings = {name: getattr(options, name) for name in ("largest", "cropped", "points", "actions")}
        # The ready model's printed table shows no uncertainty, which takes a tenth of the time to compile and to run.
        uncertainty = bool(options.model or out or options.draw or options.format not in (None, "table"))
        reader = Reader(load_model(options.model) if options.model else None, uncertainty=uncertainty, **settings)
        drawer = Drawer(options.draw, names, reader.locator.scheme, options.numbers) if options.draw else None
        with fault_summary("No result") as faults, workers_for(options, shows_rows=not out) as workers:
            rows = _Tally(prediction.predict(reader, sources, workers, drawer), faults, each_face=bool(options.boxes))
            _write(options, rows, reader.columns) if out else _print(options.format or "table", rows, reader.columns)
    return DONE if not faults.count else PARTLY_DONE if rows.n_faces else FAILED


class _Tally:
    """Passes rows on, counts the faces and lists the files with no result."""

    def __init__(self, rows: Iterable["Row"], faults: "FaultList", each_face: bool) -> None:
        self._rows, self._faults, self._each_face, self.n_faces = rows, faults, each_face, 0

    def __iter__(self) -> Iterator["Row"]:
        for row in self._rows:
            self.n_faces += not row.error
            # A face may come and go in a video, and a photo has a result if its first face has one.
            if row.error and row.frame is None and (self._each_face or not row.face):
                self._faults.add(str(row.image), row.error)
            yield row


class _NothingToWriteError(Exception):
    """Leaves the earlier file as it is."""


def _write(options: Namespace, rows: _Tally, columns: "Columns") -> None:
    from .._analysis import tables
    from .._files import whole_file
    from .outputs import has_content

    out, suffix = options.out, options.out.suffix.lower()
    try:
        if suffix in TABLE_SUFFIXES:
            with whole_file(out) as file:
                file.writelines(tables.lines(suffix[1:], rows, columns, out.parent))
                if not rows.n_faces and has_content(out):
                    raise _NothingToWriteError
        else:
            from ..io import write_landmarks

            faces = [row.as_face() for row in rows if row.points is not None]
            if not faces or (not rows.n_faces and has_content(out)):
                raise _NothingToWriteError
            write_landmarks(out, faces)
    except _NothingToWriteError:
        step(options, f"Did not write {out}, as no file gave a result.")
    else:
        step(options, f"Wrote {out}: {rows.n_faces:,} face{'s' * (rows.n_faces != 1)}")


def _print(kind: str, rows: Iterable["Row"], columns: "Columns") -> None:
    from .._analysis import tables

    # A file is UTF-8, whatever code page Windows gives a redirected stdout.
    binary = getattr(sys.stdout, "buffer", None) if kind != "table" else None
    for line in tables.lines(kind, rows, columns):
        binary.write(line.encode()) if binary else sys.stdout.write(line)
        sys.stdout.flush()
