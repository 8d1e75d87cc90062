"""Each command: options in, one call to the library, and its result out. Each imports only what it needs."""

import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .._analysis.workers import Workers, open_workers
from .._files import whole_file
from .arguments import DONE, FAILED, PARTLY_DONE
from .console import fault_summary, note

if TYPE_CHECKING:
    from .._analysis.prediction import Row
    from .._evaluation.data import Fault

_LOADER_OPTIONS = ("labels", "subject_pattern", "include_contempt", "include_neutral", "n_frames")


def demo(options: Namespace) -> int:
    from .._demo import run_demo

    run_demo(Path(), lambda line: print(line, flush=True), options.jobs)
    return DONE


def evaluate(options: Namespace) -> int:
    from .._evaluation import data, evaluation

    if options.report:
        data.check_result_path(options.report, options.data, options.labels)
    dataset = _load(options)
    rows = [*product(options.fitter or [None], options.features or [None])]
    rows += evaluation.PAPER_ROWS * options.paper
    with _workers(options) as workers:
        result = evaluation.evaluate(
            dataset, workers, rows, n_folds=options.folds, tune=options.tune, shuffle_labels=options.shuffle_labels
        )
    print(result)
    if options.report:
        from .._evaluation.report import render_report

        page = render_report(result, options.data.resolve().name, {"layout": dataset.layout} | _settings(options))
        with whole_file(options.report) as file:
            file.write(page)
        _step(options, f"Wrote {options.report}")
    return _summarise(result.faults)


def train(options: Namespace) -> int:
    from .._evaluation import data, training

    data.check_result_path(options.out, options.data, options.labels)
    dataset = _load(options)
    with _workers(options) as workers:
        result = training.train(dataset, workers, options.fitter, options.features)
    result.save(options.out)
    print(f"Wrote {options.out}: {result}")
    return _summarise(result.faults)


def predict(options: Namespace) -> int:
    from .._analysis import prediction, tables
    from .._analysis.inputs import check_table_path, list_inputs
    from .._pretrained import load_pretrained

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

    with fault_summary("No result") as faults, _workers(options, shows_rows=not options.out) as workers:
        rows = counted(prediction.predict(reader, inputs, workers))
        if options.out:
            with whole_file(options.out) as file:
                file.writelines(tables.lines(options.out.suffix[1:].lower(), rows, reader, options.out.parent))
            _step(options, f"Wrote {options.out}: {n_faces:,} face{'s' * (n_faces != 1)}")
        else:
            for line in tables.lines(options.format or "table", rows, reader):
                print(line, end="", flush=True)
    return DONE if not faults.count else PARTLY_DONE if n_faces else FAILED


def _workers(options: Namespace, shows_rows: bool = False) -> AbstractContextManager[Workers]:
    """Rows on a terminal are their own progress, and a bar would garble them."""
    silent = options.quiet or (shows_rows and sys.stdout.isatty())
    return open_workers(options.jobs, False if silent else None, options.scheduler)


def _load(options: Namespace) -> Any:
    from .._evaluation.data import select_classes
    from ..datasets import load_dataset

    given = {name: getattr(options, name) for name in _LOADER_OPTIONS if getattr(options, name) is not None}
    dataset = load_dataset(options.data.absolute() if options.scheduler else options.data, **given)
    dataset = select_classes(dataset, options.classes) if options.classes else dataset
    _step(options, f"Loaded {len(dataset.data):,} faces from {options.data} (layout: {dataset.layout})")
    return dataset


def _settings(options: Namespace) -> dict[str, Any]:
    """Give the options that bear on an evaluation's result."""
    others = ("command", "data", "jobs", "quiet", "scheduler", "report")
    kept = {name: value for name, value in vars(options).items() if name not in others and value is not None}
    return {name: ", ".join(value) if isinstance(value, list) else value for name, value in kept.items()}


def _step(options: Namespace, text: str) -> None:
    if not options.quiet:
        note(text)


def _summarise(faults: Iterable["Fault"]) -> int:
    with fault_summary("Set aside") as summary:
        for fault in faults:
            summary.add(fault.name, fault.cause)
    return PARTLY_DONE if summary.count else DONE
