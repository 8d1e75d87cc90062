"""The one way to run in parallel: in order, in constant memory, and with results that do not depend on the workers.

Work runs on threads, unless the user has chosen a backend with `joblib.parallel_config`. joblib's own generators
run ahead of their consumer without limit, so threads and Dask are given their batches here.
"""

import os
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, TypeAlias, TypeVar

from joblib import Parallel, delayed, parallel_config, wrap_non_picklable_objects
from joblib.parallel import get_active_backend
from tqdm import tqdm

from . import __version__
from ._process import reusing_memory
from ._process import single_threaded_blas as single_threaded_blas

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_Task: TypeAlias = Callable[[Any], Any]
_Done: TypeAlias = tuple[list[Any], float]  # a batch's results, and the seconds that they took

_THREAD_BATCH_SECONDS = 0.02  # handing a batch to a thread takes about 0.1 ms
_PROCESS_BATCH_SECONDS = 0.5  # handing one to a Dask worker takes about 20 ms
_COUNTED_BATCH_SECONDS = 2.0  # for processes if the number of items is known, since the last batches can then shrink
_MAX_BATCH = 512
_LAST_BATCHES = 16  # the batches at the end are up to this many times smaller
_BATCHES_A_WORKER = 4  # are in hand at a time, so that one slow batch leaves no worker idle
_SECONDS_BEFORE_PROGRESS = 2
_CONNECTION_SECONDS = 10


@dataclass(frozen=True)
class Workers:
    """How many workers to use, and whether to show progress.

    `n_jobs=None` follows `joblib.parallel_config`. `verbose=None` shows progress when the work is long and stderr
    is a terminal. `shared_memory` insists on threads, for work on arrays that are too large to send.
    """

    n_jobs: int | None = None
    verbose: bool | None = None
    shared_memory: bool = False

    @property
    def client(self) -> Any:
        """The Dask client that gets the work, if there is one."""
        return getattr(self._backend(), "client", None)

    @property
    def count(self) -> int:
        """The number of items that can run at once."""
        backend, n_jobs = self._backend(), self.n_jobs
        if n_jobs is None and not backend.nesting_level:
            n_jobs = get_active_backend(prefer=None, require=None)[1]
        count = backend.effective_n_jobs(backend.default_n_jobs if n_jobs is None else n_jobs)
        share = os.environ.get("OMP_NUM_THREADS", "")  # in a grid's worker, the cores that joblib gave it
        if backend.nesting_level and _uses_threads(backend) and share.isdigit():
            count = min(count, int(share))
        return max(count, 1)

    def map(
        self, function: Callable[[_Item], _Result], items: Iterable[_Item], label: str = "", total: int | None = None
    ) -> Iterator[_Result]:
        """Yield each item's result, in order. Only a few batches are taken ahead of the one that is awaited."""
        total = len(items) if isinstance(items, Sized) else total
        backend, count = self._backend(), self.count
        with progress(total, self.verbose, label) as bar:
            if count == 1 and self.client is None:
                for item in items:
                    with single_threaded_blas():
                        result = function(item)
                    yield result
                    bar.update()
                return
            seconds = _PROCESS_BATCH_SECONDS if total is None else _COUNTED_BATCH_SECONDS
            seconds = _THREAD_BATCH_SECONDS if _uses_threads(backend) else seconds
            batches = _Batches(iter(items), total, count, seconds)
            run = _on_threads if _uses_threads(backend) else _on_joblib if self.client is None else _on_dask
            for results, seconds in run(function, batches, backend):
                batches.learn(len(results), seconds)
                yield from results
                bar.update(len(results))

    @contextmanager
    def in_step(self) -> Iterator[Callable[[_Task, Sequence[Any]], list[Any]]]:
        """Give a `map` for a few jobs of a millisecond each, which run side by side on threads, again and again.

        The calling thread does the first job itself, since waking a thread takes a good part of that time.
        """
        count = replace(self, shared_memory=True).count

        def side_by_side(function: _Task, items: Sequence[Any]) -> list[Any]:
            if count == 1:
                return [function(item) for item in items]
            others = [pool.submit(function, item) for item in items[1:]]
            return [function(items[0]), *(other.result() for other in others)]

        with ThreadPoolExecutor(max(count - 1, 1)) as pool, single_threaded_blas():
            yield side_by_side

    @contextmanager
    def in_background(self, job: Callable[[], _Result]) -> Iterator[Future[_Result]]:
        """Run a job on a further thread, and wait for it at the end of the block. One worker runs it first."""
        if replace(self, shared_memory=True).count == 1:
            done: Future[_Result] = Future()
            done.set_result(job())
            yield done
            return
        with ThreadPoolExecutor(1) as pool:
            yield pool.submit(job)

    def counted(self, items: Sequence[_Item], label: str) -> Iterator[_Item]:
        """Show the progress of a loop that runs here."""
        with progress(len(items), self.verbose, label) as bar:
            for item in items:
                yield item
                bar.update()

    def _backend(self) -> Any:
        return get_active_backend(prefer="threads", **({"require": "sharedmem"} if self.shared_memory else {}))[0]


def map_faces(
    function: Callable[[_Item], _Result],
    items: Sequence[_Item],
    *,
    n_jobs: int | None,
    verbose: bool | None = None,
    label: str = "",
    shared_memory: bool = False,
) -> list[_Result]:
    """Give the results of `Workers.map` as a list. A single item costs no set-up."""
    if len(items) < 2:
        return [function(item) for item in items]
    with single_threaded_blas():
        return list(Workers(n_jobs, verbose, shared_memory).map(function, items, label))


@dataclass
class _Batches:
    """Cuts items into batches that take about `seconds` each, and smaller ones at the end, so that all end together."""

    items: Iterator[Any]
    left: int | None
    n_workers: int
    seconds: float
    size: int = 1

    def __iter__(self) -> Iterator[list[Any]]:
        return self

    def __next__(self) -> list[Any]:
        size = self.size if self.left is None else min(self.size, self.left // (2 * self.n_workers))
        batch = list(islice(self.items, max(size, self.size // _LAST_BATCHES, 1)))
        if not batch:
            raise StopIteration
        self.left = self.left and self.left - len(batch)
        return batch

    def learn(self, size: int, seconds: float) -> None:
        self.size = min(int(size * self.seconds / max(seconds, 1e-9)), _MAX_BATCH)

    def in_order(self, submit: Callable[[list[Any]], Any]) -> Iterator[Any]:
        """Keep a few futures a worker in hand."""
        pending = deque(map(submit, islice(self, _BATCHES_A_WORKER * self.n_workers)))
        while pending:
            yield pending.popleft().result()
            pending.extend(map(submit, islice(self, 1)))


def _uses_threads(backend: Any) -> bool:
    return getattr(backend, "uses_threads", False)


def _run(batch: list[Any], function: _Task) -> _Done:
    began = time.perf_counter()
    return [function(item) for item in batch], time.perf_counter() - began


def _run_elsewhere(batch: list[Any], function: _Task, version: str) -> _Done:
    if version != __version__:
        raise ValueError(f"A worker has skaam {__version__}, and this program {version}. Install the same on all.")
    with single_threaded_blas(), reusing_memory():
        return _run(batch, function)


def _on_threads(function: _Task, batches: _Batches, backend: Any) -> Iterator[_Done]:
    pool = ThreadPoolExecutor(batches.n_workers)
    with single_threaded_blas():
        try:
            yield from batches.in_order(lambda batch: pool.submit(_run, batch, function))
        finally:
            pool.shutdown(cancel_futures=True)


def _on_joblib(function: _Task, batches: _Batches, backend: Any) -> Iterator[_Done]:
    """Go round by round, since not every backend can yield results as they come."""
    function = wrap_non_picklable_objects(function, keep_wrapper=False)  # `multiprocessing` cannot send closures
    with Parallel(n_jobs=batches.n_workers, backend=backend, batch_size=1) as parallel:
        while taken := list(islice(batches, _BATCHES_A_WORKER * batches.n_workers)):
            yield from parallel(delayed(_run_elsewhere)(batch, function, __version__) for batch in taken)


def _on_dask(function: _Task, batches: _Batches, backend: Any) -> Iterator[_Done]:
    from distributed.protocol import pickle

    # As a task's result, the model goes to each worker once. Unlike scattered data, it outlives any one worker.
    shipped = backend.client.submit(pickle.loads, pickle.dumps(function), pure=False)

    def submit(batch: list[Any]) -> Any:
        return backend.client.submit(_run_packed, pickle.dumps(batch), shipped, __version__, pure=False)

    with backend.retrieval_context():  # a grid's task gives up its thread while it waits
        yield from map(pickle.loads, batches.in_order(submit))


def _run_packed(batch: bytes, function: _Task, version: str) -> bytes:
    """Take and give bytes, which Dask passes on as they are. It would unpack, search and weigh every object."""
    from distributed.protocol import pickle

    return pickle.dumps(_run_elsewhere(pickle.loads(batch), function, version))


@contextmanager
def open_workers(n_jobs: int | None, verbose: bool | None, scheduler: str | None) -> Iterator[Workers]:
    """Use this machine's threads. With the address of a Dask `scheduler`, make its cluster joblib's backend."""
    if scheduler is None:
        yield Workers(n_jobs, verbose)
        return
    try:
        from distributed import Client, KilledWorker
    except ImportError as error:
        raise ImportError("A scheduler needs Dask. Install it: pip install 'skaam[dask]'") from error
    with Client(scheduler, timeout=_CONNECTION_SECONDS, set_as_default=False) as client:
        try:
            client.wait_for_workers(1, timeout=6 * _CONNECTION_SECONDS)
        except TimeoutError as error:
            raise ValueError(f"The scheduler {scheduler} has no worker. Start one: dask worker {scheduler}") from error
        try:
            with parallel_config(backend="dask", client=client):
                yield Workers(n_jobs, verbose)
        except (CancelledError, KilledWorker) as error:
            raise ConnectionError(f"The cluster at {scheduler} gave up: {error}") from error


def progress(total: int | None, verbose: bool | None, label: str) -> tqdm:
    """Make a progress bar on stderr."""
    if verbose is None:
        return tqdm(total=total, desc=label, leave=False, disable=None, delay=_SECONDS_BEFORE_PROGRESS)
    return tqdm(total=total, desc=label, leave=False, disable=not verbose)
