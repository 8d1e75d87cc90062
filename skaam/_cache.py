"""Remember results within a process, so that cross-validation and grids do not repeat their work in every fold.

A key is made of everything that a result depends on: the content of a model or an array, and the state of a file.
Nothing is ever invalidated, so nothing can be left stale. No estimator refers to the cache, so none saves it.
"""

import os
import pickle
import stat
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from types import SimpleNamespace
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_128

from ._images import ImageError, ImageLike, load_grey

_Result = TypeVar("_Result")

PATH_TYPES = (str, os.PathLike)

_ENTRY_BYTES = 1000  # an upper estimate of a key and its bookkeeping
_LARGEST_HASHED_FILE = 64 * 2**20
_SETTLING_NS = 3 * 10**9  # file times can be as coarse as two seconds, so they cannot show a second write this soon
_IS_BYPASSED = ContextVar("is_bypassed", default=False)


class Store:
    """Byte strings by key, within a budget of memory. The least recently used go first."""

    def __init__(self, max_bytes: int) -> None:
        self.max_bytes = max_bytes
        self.reset()

    def reset(self) -> None:
        """Start afresh. Only for a store that no other thread is using."""
        self._lock = threading.Lock()
        self._entries: OrderedDict[Hashable, bytes] = OrderedDict()
        self.n_bytes = 0

    def get(self, key: Hashable) -> bytes | None:
        with self._lock:
            if key in self._entries:
                self._entries.move_to_end(key)
            return self._entries.get(key)

    def put(self, key: Hashable, value: bytes) -> None:
        if len(value) > self.max_bytes // 4:  # one entry must not push out all the others
            return
        with self._lock:
            if key in self._entries:
                self.n_bytes -= len(self._entries.pop(key)) + _ENTRY_BYTES
            self._entries[key] = value
            self.n_bytes += len(value) + _ENTRY_BYTES
            while self.n_bytes > self.max_bytes:
                self.n_bytes -= len(self._entries.popitem(last=False)[1]) + _ENTRY_BYTES

    def clear(self) -> None:
        with self._lock:
            self._entries.clear()
            self.n_bytes = 0


# Each kind has its own budget, so that large and cheap results cannot push out small and costly ones.
SEARCHES, DESCRIPTORS, MODELS, IMAGES = STORES = tuple(Store(megabytes * 2**20) for megabytes in (32, 96, 64, 128))

if hasattr(os, "register_at_fork"):  # another thread may hold a lock at the moment of a fork
    for _store in STORES:
        os.register_at_fork(after_in_child=_store.reset)


def clear_cache() -> None:
    """Forget the searches, descriptors, trained fitters and decoded images that this process remembers.

    Results never depend on the cache. Clear it to free its memory, at most 320 MB, or to time a call that you repeat.

    See Also
    --------
    make_expression_pipeline : The pipeline whose cross-validation gains most from the cache.

    Examples
    --------
    >>> import skaam
    >>> skaam.clear_cache()
    """
    for store in STORES:
        store.clear()


@contextmanager
def bypassed() -> Iterator[None]:
    """Neither look up nor store in this thread, for images that will not come again."""
    token = _IS_BYPASSED.set(True)
    try:
        yield
    finally:
        _IS_BYPASSED.reset(token)


def digest(*things: Any) -> bytes | None:
    """Hash the content of models, arrays and plain values. Give `None` if one of them cannot be pickled."""
    hasher = xxh3_128()
    pickler = pickle.Pickler(
        SimpleNamespace(write=hasher.update), 5, buffer_callback=lambda buffer: hasher.update(buffer.raw())
    )
    pickler.fast = True  # equal values then hash alike, whether or not they are one object
    try:
        pickler.dump(things)
    except (pickle.PicklingError, AttributeError, TypeError, ValueError, RecursionError):
        return None
    return hasher.digest()


def file_stamp(image: ImageLike | None) -> tuple[int, ...] | None:
    """Give a file's size, times of last write and last change, and identity; `None` for anything but a plain file."""
    if not isinstance(image, PATH_TYPES):
        return None
    try:
        status = os.stat(image)  # noqa: PTH116 (a Path costs more than the call)
    except (OSError, ValueError):
        return None
    stamp = status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino, status.st_dev
    return stamp if stat.S_ISREG(status.st_mode) else None


def image_key(image: ImageLike | None) -> Hashable | None:
    """Give a key that changes whenever the image's pixels do, or `None` if there is no cheap one."""
    try:
        if isinstance(image, PATH_TYPES):
            return _file_key(image)
        return digest(np.asarray(image) if isinstance(image, np.ndarray) else load_grey(image))
    except (ImageError, OSError):
        return None


def _file_key(path: str | os.PathLike[str]) -> Hashable | None:
    stamp = file_stamp(path)
    if stamp is None:
        return None
    size, written, changed = stamp[:3]
    # No program can set the time of last change back. Windows does not report that time.
    if os.name != "nt" and max(written, changed) < time.time_ns() - _SETTLING_NS:
        return os.fspath(path), stamp
    return xxh3_128(Path(path).read_bytes()).digest() if size <= _LARGEST_HASHED_FILE else None


def remembered(
    store: Store,
    images: Sequence[ImageLike | None],
    settings: Callable[[], Sequence[Hashable | None]],
    compute: Callable[[Sequence[int]], list[_Result]],
    keep: Callable[[_Result], bool] = lambda _: True,
) -> list[_Result]:
    """Give a result for each image, and call `compute` with the places of only those that are not remembered.

    `settings` gives for each image all else that its result depends on, or `None` if that is not known. `keep` says
    whether a result may be remembered. The caller owns the results, and may change them.
    """
    distinct = {id(image): image for image in images}
    if len(distinct) < 2 or _IS_BYPASSED.get():
        return compute(range(len(images)))  # hashing a model would add much to the time of a single image
    image_keys = {identity: image_key(image) for identity, image in distinct.items()}
    keys = [(image_keys[id(image)], setting) for image, setting in zip(images, settings(), strict=True)]
    stored = [None if None in key else store.get(key) for key in keys]
    results: list[Any] = [entry and pickle.loads(entry) for entry in stored]
    missing = [place for place, entry in enumerate(stored) if entry is None]
    room = store.max_bytes  # storing more than fits would only push out this call's own results
    for place, result in zip(missing, compute(missing) if missing else [], strict=True):
        results[place], key, image = result, keys[place], images[place]
        if room > 0 and None not in key and keep(result) and _is_unchanged(image, key[0]):
            store.put(key, entry := pickle.dumps(result, 5))
            room -= len(entry) + _ENTRY_BYTES
    return results


def _is_unchanged(image: ImageLike | None, key: Hashable) -> bool:
    """Another program may have replaced a file while it was being read."""
    return not isinstance(image, PATH_TYPES) or image_key(image) == key


def remembered_grey(image: ImageLike | None) -> NDArray[np.uint8]:
    """Do as `load_grey`, and keep a file's pixels from its second reading on, so that one pass keeps none."""
    key = image_key(image) if isinstance(image, PATH_TYPES) and not _IS_BYPASSED.get() else None
    entry = None if key is None else IMAGES.get(key)
    if entry:
        return pickle.loads(entry)
    grey = load_grey(image)
    if key is not None and (entry is None or _is_unchanged(image, key)):
        IMAGES.put(key, b"" if entry is None else pickle.dumps(grey, 5))
    return grey
