"""Compiled kernels with one signature each, read from their annotations."""

from collections.abc import Callable
from contextlib import suppress
from functools import update_wrapper
from typing import Annotated, Any, TypeAlias, TypeVar, cast, get_type_hints

import numba
import numpy as np
from numba import types
from numba.core.compiler_lock import global_compiler_lock
from numpy.typing import NDArray

from .kernel_cache import KernelCache
from .linking import emitting_only, export, symbol_of

_F = TypeVar("_F", bound=Callable[..., Any])

Floats: TypeAlias = NDArray[np.float64]
Singles: TypeAlias = NDArray[np.float32]
Ints: TypeAlias = NDArray[np.int64]


def reads(dtype: Any, ndim: int) -> types.Array:
    """The type of a C-ordered array that a kernel only reads. Writable and memory-mapped arrays both fit it."""
    return types.Array(numba.from_dtype(np.dtype(dtype)), ndim, "C", readonly=True)


def writes(dtype: Any, ndim: int) -> types.Array:
    """The type of a C-ordered array that a kernel fills."""
    return reads(dtype, ndim).copy(readonly=False)


Floats1: TypeAlias = Annotated[Floats, reads(np.float64, 1)]
Floats2: TypeAlias = Annotated[Floats, reads(np.float64, 2)]
Floats3: TypeAlias = Annotated[Floats, reads(np.float64, 3)]
Singles1: TypeAlias = Annotated[Singles, reads(np.float32, 1)]
Singles2: TypeAlias = Annotated[Singles, reads(np.float32, 2)]
Singles3: TypeAlias = Annotated[Singles, reads(np.float32, 3)]
Complexes2: TypeAlias = Annotated[NDArray[np.complex128], reads(np.complex128, 2)]
Ints1: TypeAlias = Annotated[Ints, reads(np.int64, 1)]
Ints2: TypeAlias = Annotated[Ints, reads(np.int64, 2)]
Grey: TypeAlias = Annotated[NDArray[np.uint8], reads(np.uint8, 2)]
OutFloats1: TypeAlias = Annotated[Floats, writes(np.float64, 1)]
OutFloats2: TypeAlias = Annotated[Floats, writes(np.float64, 2)]
OutFloats3: TypeAlias = Annotated[Floats, writes(np.float64, 3)]
OutSingles1: TypeAlias = Annotated[Singles, writes(np.float32, 1)]
OutSingles2: TypeAlias = Annotated[Singles, writes(np.float32, 2)]
OutSingles3: TypeAlias = Annotated[Singles, writes(np.float32, 3)]

_SCALARS = {bool: types.boolean, int: types.int64, float: types.float64, complex: types.complex128}

# Sums may be reordered, but NaN keeps its meaning: it marks missing points, and bounds checks rely on it.
_OPTIONS = {"error_model": "numpy", "fastmath": {"reassoc", "contract", "arcp", "nsz"}}
_NO_WRAPPERS = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
_KERNELS: dict[str, "_Kernel"] = {}


class _Kernel:
    """A body, which other kernels call, and an entry from Python. Each is compiled when it is first needed."""

    def __init__(self, function: Callable[..., Any], nogil: bool) -> None:
        update_wrapper(self, function)
        self._function, self._nogil = function, nogil
        self._body: Any = None
        self._entry: Any = None
        _KERNELS[symbol_of(function)] = self

    def _parameters(self) -> dict[str, types.Type]:
        hints = get_type_hints(self._function, include_extras=True)
        hints.pop("return", None)
        return {name: _SCALARS.get(hint) or hint.__metadata__[0] for name, hint in hints.items()}

    def _compile(self, function: Callable[..., Any], **options: bool) -> Any:
        dispatcher = numba.njit(**_OPTIONS, **options)(function)
        with suppress(RuntimeError):  # nowhere to write: a read-only install and no home folder
            dispatcher._cache = KernelCache(self._function, options, lambda symbol: _KERNELS[symbol].body())
        with emitting_only(function, is_entry=function is not self._function):
            dispatcher.compile(tuple(self._parameters().values()))
        dispatcher.disable_compile()
        return dispatcher

    def body(self) -> Any:
        with global_compiler_lock:
            if self._body is None:
                body = self._compile(self._function, **_NO_WRAPPERS)
                export(body.overloads[body.signatures[0]], symbol_of(self._function))
                self._body = body
        return self._body

    def entry(self) -> Any:
        with global_compiler_lock:
            if self._entry is None:
                name, arguments = f"{self._function.__name__}_entry", ", ".join(self._parameters())
                names: dict[str, Any] = {"__name__": self._function.__module__, "_kernel": self}
                exec(f"def {name}({arguments}): return _kernel({arguments})", names)  # numba is slow to pass *args
                self.body()
                self._entry = self._compile(names[name], nogil=self._nogil, no_cfunc_wrapper=True)
        return self._entry

    @property
    def _numba_type_(self) -> types.Type:
        """Let other kernels call this one."""
        return numba.typeof(self.body())

    def __call__(self, *args: Any) -> Any:
        return (self._entry or self.entry())(*args)

    def __reduce__(self) -> str:
        return self._function.__name__


def kernel(function: _F) -> _F:
    """Compile `function` on first use and cache it. It takes positional arguments, and runs without the GIL."""
    return cast(_F, _Kernel(function, nogil=True))


def brief_kernel(function: _F) -> _F:
    """Make a `kernel` that keeps the GIL: for a few microseconds' work, getting it back would take longer."""
    return cast(_F, _Kernel(function, nogil=False))


def inlined(function: _F) -> _F:
    """Mark a small function that only kernels call, with whatever types they have."""
    return cast(_F, numba.njit(forceinline=True, **_NO_WRAPPERS, **_OPTIONS)(function))
