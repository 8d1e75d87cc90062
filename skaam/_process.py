"""Settings of the whole process, which hold while any thread needs them and are then put back."""

import ctypes
import os
import platform
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from glibc's malloc.h
_SMALLEST_MMAP_THRESHOLD, _LARGEST_MMAP_THRESHOLD = 2**17, 2**25  # bytes; glibc moves between them when left alone


class _Shared:
    """The first thread to enter makes a setting, and the last one to leave undoes it."""

    def __init__(self, setting: Callable[[], AbstractContextManager[object]]) -> None:
        self._setting, self._lock, self._users, self._undo = setting, threading.Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._undo.enter_context(self._setting())
            self._users += 1

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._undo.close()


@cache
def _blas_libraries() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def _raised_malloc_thresholds() -> Iterator[None]:
    trim = os.environ.get("MALLOC_TRIM_THRESHOLD_", "")
    if not trim.isdigit() or int(trim) >= _LARGEST_MMAP_THRESHOLD or platform.libc_ver()[0] != "glibc":
        yield
        return
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(_M_MMAP_THRESHOLD, _LARGEST_MMAP_THRESHOLD)
    mallopt(_M_TRIM_THRESHOLD, 2 * _LARGEST_MMAP_THRESHOLD)
    try:
        yield
    finally:
        mallopt(_M_MMAP_THRESHOLD, int(os.environ.get("MALLOC_MMAP_THRESHOLD_", _SMALLEST_MMAP_THRESHOLD)))
        mallopt(_M_TRIM_THRESHOLD, int(trim))


_ONE_BLAS_THREAD = _Shared(lambda: _blas_libraries().limit(limits=1))
_REUSED_MEMORY = _Shared(_raised_malloc_thresholds)


def single_threaded_blas() -> AbstractContextManager[None]:
    """Keep BLAS from multiplying the workers' threads, and its rounding from depending on their number."""
    return _ONE_BLAS_THREAD


def keep_freed_memory() -> None:
    """For a program, not a library: let one fold's tables serve the next, where they would each cost page faults."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, _LARGEST_MMAP_THRESHOLD)
        mallopt(_M_TRIM_THRESHOLD, 8 * _LARGEST_MMAP_THRESHOLD)


def reusing_memory() -> AbstractContextManager[None]:
    """Let one photo's memory serve the next.

    Dask makes its workers hand freed memory back to the system at once. Every page of every decoded photo then
    costs a page fault.
    """
    return _REUSED_MEMORY
