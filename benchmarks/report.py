"""What the benchmarks share: one thread, timing and tables."""

import time

ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS"), "1")


def seconds(function, repeats=3):
    """Give the shortest of a few runs, which is the one least disturbed."""
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        function()
        times.append(time.perf_counter() - began)
    return min(times)


def print_table(header, rows):
    """Print Markdown, with numbers to three figures."""
    rows = list(rows)
    for row in [header, ["---"] * len(header), *rows] if rows else []:
        print("|", " | ".join(map(_cell, row)), "|")
    print(flush=True)


def _cell(value):
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 100 else f"{value:#.3g}"
    return "" if value is None else str(value)
