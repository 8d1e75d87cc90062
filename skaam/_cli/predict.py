"""`skaam predict`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from .options import DONE, FAILED, PARTLY_DONE, RUNS_CODE, add_running_options, ending, step, workers_for

if TYPE_CHECKING:
    from .._analysis.prediction import Row

SUMMARY = "give each face's box, points, confidence and class probabilities"


def add_options(command: ArgumentParser) -> None:
    option = command.add_argument
    option("inputs", nargs="+", metavar="PHOTO|FOLDER|VIDEO", help="folders are searched to any depth")
    option("-m", "--model", type=Path, help=f"a saved pipeline or fitter (default: the smile model). {RUNS_CODE}")
    output = command.add_mutually_exclusive_group().add_argument
    output("-o", "--out", type=ending(".csv", ".jsonl"), metavar="FILE", help="write a .csv or .jsonl file")
    output("--format", choices=("table", "csv", "jsonl"), help="what to print instead (default: table)")
    option("--draw", type=Path, metavar="DIR", help="write each photo or frame, marked, as DIR/NAME.skaam.jpg")
    option("--largest", action="store_true", help="read only the largest face of a photo, which is much faster")
    add_running_options(command)


def run(options: Namespace) -> int:
    from .._analysis import prediction, tables
    from .._analysis.inputs import check_table_path, list_inputs
    from .._files import whole_file
    from .._pretrained import load_pretrained
    from .console import fault_summary

    sources = [*options.inputs, *filter(None, [options.model])]
    if options.out:
        check_table_path(options.out, sources)
    inputs = list_inputs(options.inputs, options.draw)
    model = prediction.load_model(options.model) if options.model else load_pretrained("smile")
    reader, n_faces = prediction.Reader(model, largest_only=options.largest), 0

    def counted(rows: Iterable["Row"]) -> Iterator["Row"]:
        nonlocal n_faces
        for row in rows:
            n_faces += not row.error
            if row.error and row.frame is None:  # a face may come and go in a video
                faults.add(row.image, row.error)
            yield row

    with fault_summary("No result") as faults, workers_for(options, shows_rows=not options.out) as workers:
        rows = counted(prediction.predict(reader, inputs, workers))
        if options.out:
            with whole_file(options.out) as file:
                file.writelines(tables.lines(options.out.suffix[1:].lower(), rows, reader, options.out.parent))
            step(options, f"Wrote {options.out}: {n_faces:,} face{'s' * (n_faces != 1)}")
        else:
            for line in tables.lines(options.format or "table", rows, reader):
                print(line, end="", flush=True)
    return DONE if not faults.count else PARTLY_DONE if n_faces else FAILED
