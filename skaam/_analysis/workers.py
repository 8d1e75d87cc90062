"""Run a function over a stream of items, in order and in constant memory, on threads or on a Dask cluster."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from joblib import effective_n_jobs

from .._parallel import progress, ship, single_threaded_blas

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

_TASKS_A_THREAD = 8
_CONNECTION_SECONDS = 10


@dataclass(frozen=True)
class Workers:
    """Where work runs, and whether it shows progress."""

    n_jobs: int | None = None
    verbose: bool | None = None
    client: Any = None

    def map(
        self, function: Callable[[_Item], _Result], items: Iterable[_Item], label: str, total: int | None = None
    ) -> Iterator[_Result]:
        """Yield each item's result. Only a few items are taken ahead of the one that is awaited."""
        pending: deque[Any] = deque()
        with self._submitter(function) as (submit, n_threads), progress(total, self.verbose, label) as bar:
            for item in items:
                pending.append(submit(item))
                if len(pending) > _TASKS_A_THREAD * n_threads:
                    yield pending.popleft().result()
                    bar.update()
            while pending:
                yield pending.popleft().result()
                bar.update()

    def counted(self, items: Sequence[_Item], label: str) -> Iterator[_Item]:
        """Show the progress of a loop that runs here."""
        with progress(len(items), self.verbose, label) as bar:
            for item in items:
                yield item
                bar.update()

    @contextmanager
    def _submitter(self, function: Callable[..., Any]) -> Iterator[tuple[Callable[..., Any], int]]:
        if self.client is not None:
            shipped = ship(self.client, function)
            n_threads = max(sum(self.client.nthreads().values()), 1)
            yield lambda item: self.client.submit(partial(_call, item), shipped, pure=False), n_threads
            return
        n_threads = effective_n_jobs(self.n_jobs)
        pool = ThreadPoolExecutor(n_threads)
        try:
            with single_threaded_blas():
                yield partial(pool.submit, function), n_threads
        finally:
            pool.shutdown(cancel_futures=True)


def _call(item: _Item, function: Callable[[_Item], _Result]) -> _Result:
    with single_threaded_blas():
        return function(item)


@contextmanager
def open_workers(n_jobs: int | None, verbose: bool | None, scheduler: str | None) -> Iterator[Workers]:
    """Use this machine's threads, and the cluster of a Dask `scheduler` if its address is given."""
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
            yield Workers(n_jobs, verbose, client)
        except (CancelledError, KilledWorker) as error:
            raise ConnectionError(f"The cluster at {scheduler} gave up: {error}") from error
