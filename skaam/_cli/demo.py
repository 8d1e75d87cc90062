"""`skaam demo`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from .options import DONE, add_running_options

SUMMARY = "tune a pipeline on drawn faces, run the ready models, and write skaam-demo.png"


def add_options(command: ArgumentParser) -> None:
    add_running_options(command, cluster=False)


def run(options: Namespace) -> int:
    from .._demo import run_demo

    run_demo(Path(), lambda line: print(line, flush=True), options.jobs)
    return DONE
