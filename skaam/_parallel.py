"""joblib over faces, with progress, and with results that do not depend on the number of workers."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

from joblib import Parallel, delayed, effective_n_jobs
from joblib.parallel import get_active_backend
from threadpoolctl import ThreadpoolController
from tqdm import tqdm

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

_MAX_BATCH = 64
_SECONDS_BEFORE_PROGRESS = 2


def map_faces(
    function: Callable[[_Item], _Result],
    items: Sequence[_Item],
    *,
    n_jobs: int | None,
    verbose: bool | None = None,
    label: str = "",
    shared_memory: bool = False,
) -> list[_Result]:
    """Apply `function` to each item, in order, on threads or on the joblib backend that the user has set.

    `shared_memory` insists on threads, for work on arrays that are too large to send.
    `verbose=None` shows progress when the work is long and stderr is a terminal.
    """
    if len(items) < 2:
        return [function(item) for item in items]
    backend = get_active_backend()[0]
    client = None if shared_memory else getattr(backend, "client", None)
    if backend.nesting_level and client is None:  # in a grid's worker, keep to the share of cores that joblib gave it
        share = os.environ.get("OMP_NUM_THREADS", "")
        n_jobs = min(effective_n_jobs(n_jobs), max(int(share), 1)) if share.isdigit() else n_jobs
    size = min(_MAX_BATCH, -(-len(items) // (8 * effective_n_jobs(n_jobs))))
    batches = (items[start : start + size] for start in range(0, len(items), size))
    sharing = {"require": "sharedmem"} if shared_memory else {"prefer": "threads"}
    task = function if client is None else ship(client, function)
    parallel = Parallel(n_jobs=n_jobs, return_as="generator", **sharing)
    results: list[_Result] = []
    with progress(len(items), verbose, label) as bar:
        for batch in parallel(delayed(_apply)(task, batch) for batch in batches):
            results += batch
            bar.update(len(batch))
    return results


def _apply(function: Callable[[_Item], _Result], batch: Iterable[_Item]) -> list[_Result]:
    return [function(item) for item in batch]


def ship(client: Any, function: Callable[..., Any]) -> Any:
    """Put a function, with the model that it holds, on a Dask cluster, and give the future that stands for it.

    As a task's result it goes to each worker once. Unlike scattered data, it outlives any one worker.
    """
    from distributed.protocol import pickle

    return client.submit(pickle.loads, pickle.dumps(function), pure=False)


def progress(total: int | None, verbose: bool | None, label: str) -> tqdm:
    """Make a progress bar on stderr."""
    if verbose is None:
        return tqdm(total=total, desc=label, leave=False, disable=None, delay=_SECONDS_BEFORE_PROGRESS)
    return tqdm(total=total, desc=label, leave=False, disable=not verbose)


class _BlasLimit:
    """The limit belongs to the process, so the first thread in sets it and the last one out lifts it."""

    lock = threading.Lock()
    users = 0
    limiter: Any = None


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Keep BLAS from multiplying joblib's threads, and its rounding from depending on their number."""
    with _BlasLimit.lock:
        if not _BlasLimit.users:
            _BlasLimit.limiter = _thread_pools().limit(limits=1, user_api="blas")
        _BlasLimit.users += 1
    try:
        yield
    finally:
        with _BlasLimit.lock:
            _BlasLimit.users -= 1
            if not _BlasLimit.users:
                _BlasLimit.limiter.restore_original_limits()
