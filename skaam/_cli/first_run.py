"""Shorten a command's first run, most of which goes to compiling. Run as a module, this is the second compiler."""

import atexit
import gc
import os
import subprocess
import sys
from typing import Any, cast

from joblib import cpu_count
from numba.core import event

_GC_THRESHOLD = 1_000_000  # numba's objects live until a kernel is done, so searching them for garbage finds little


class FirstRun(event.Listener):
    """Acts only when numba compiles. With `shares_work`, a second process then fills the cache on another core."""

    def __init__(self, shares_work: bool) -> None:
        self._shares_work, self._depth, self._threshold = shares_work, 0, gc.get_threshold()

    def on_start(self, event: Any) -> None:
        if not self._depth:
            self._threshold = gc.get_threshold()
            gc.set_threshold(_GC_THRESHOLD)
        self._depth += 1
        if self._shares_work:
            self._shares_work = False
            if cpu_count() > 1:
                _start_second_compiler()

    def on_end(self, event: Any) -> None:
        self._depth -= 1
        if not self._depth:
            gc.set_threshold(*self._threshold)


def load_first_kernel() -> None:
    """Call this before the long imports, so that on a first run the second compiler works during them."""
    from .._core.image.sampling import build_pyramid

    cast(Any, build_pyramid).body()


def _start_second_compiler() -> None:
    """Nothing waits for it: the command compiles whatever the cache still lacks when it gets there."""
    environment, silent = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}, subprocess.DEVNULL
    command = [sys.executable, "-P", "-m", __name__]  # -P, so that no module is taken from the folder of photos
    try:
        process = subprocess.Popen(command, env=environment, stdin=silent, stdout=silent, stderr=silent)
    except OSError:
        return
    atexit.register(process.wait)
    atexit.register(process.kill)


def _compile_the_search() -> None:
    """Compile the kernels that the command will need last, while it compiles the detector's networks."""
    from .._core.geometry.procrustes import apply_pose, find_pose, take_points, undo_pose
    from .._core.image.gradients import describe_points, describe_upright, orientation_maps
    from .._core.learning.network import apply_network, apply_to_each, write_compact
    from .._core.search.windows import cut_out, distinct

    bodies: list[Any] = [undo_pose, orientation_maps, describe_points, apply_network, find_pose, describe_upright]
    bodies += [take_points, write_compact, cut_out]
    entries: list[Any] = [distinct, apply_pose, apply_network, apply_to_each, find_pose]
    for kernel in bodies:
        kernel.body()
    for kernel in entries:
        kernel.entry()


if __name__ == "__main__":
    gc.disable()
    _compile_the_search()
