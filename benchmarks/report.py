"""What the benchmarks share: one thread, timing and tables."""

import math
import time
from statistics import median

from skaam import clear_cache

ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS"), "1")


def seconds(function, repeats=3):
    """Give the shortest of a few runs, which is the one least disturbed. None gains from skaam's cache."""
    times = []
    for _ in range(repeats):
        clear_cache()
        began = time.perf_counter()
        function()
        times.append(time.perf_counter() - began)
    return min(times)


def race(first, second, rounds):
    """Run two functions in turn. Give the median of the first's times over the second's, and the first's median time.

    The machine's speed drifts, and neighbouring runs share most of that drift.
    """
    times = [(seconds(first, 1), seconds(second, 1)) for _ in range(rounds)]
    return median(one / other for one, other in times), median(one for one, _ in times)


def print_table(header, rows):
    """Print Markdown, with numbers to three figures."""
    for number, row in enumerate(rows):
        for line in (row,) if number else (header, ["---"] * len(header), row):
            print("|", " | ".join(map(_cell, line)), "|", flush=True)
    print(flush=True)


def _cell(value):
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 100 else f"{value:#.3g}"
    return "" if value is None else str(value)


def judged(what, figure, low=-math.inf, high=math.inf, unit=""):
    """Make a table row of a figure beside its target."""
    target = f"≥ {low}" if high == math.inf else f"≤ {high}" if low == -math.inf else f"{low} to {high}"
    return what, target + unit, float(figure), "met" if low <= figure <= high else "MISSED"
