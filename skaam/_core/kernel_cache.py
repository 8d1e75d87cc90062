"""The disk cache of compiled kernels.

numba's own cache watches only the file that defines a kernel. After an upgrade it would serve a kernel that still
holds the old code of its helpers. Here a file's name is a hash of all that went into the kernel, so no file is stale.
"""

import os
import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core.caching import FunctionCache
from numba.core.serialize import dumps

from .linking import called_symbols

_CHECKSUM_BYTES = 32
# The compiler's options and the vector operators reach every kernel unnamed.
_PLUMBING = ("jit.py", "lanes.py", "linking.py")


class KernelCache(FunctionCache):
    """Keep each kernel in one file. A damaged file counts as missing, and a failure to write is no error."""

    def __init__(self, function: Callable[..., Any], options: dict[str, bool], link: Callable[[str], object]) -> None:
        """`link` is given the symbol of each kernel that the cached one calls, and must load it."""
        super().__init__(function)
        self._link = link
        versions = sys.version, numba.__version__, llvmlite.__version__, np.__version__
        self._name_and_key = function.__name__, (fingerprint(function), options, versions, numba.config.BOUNDSCHECK)

    def _path(self, signature: Any, codegen: Any) -> Path:
        name, key = self._name_and_key
        digest = sha256(repr((key, str(signature), codegen.magic_tuple(), str(numba.config.OPT))).encode())
        return Path(self.cache_path, f"{name}-{digest.hexdigest()[:24]}.nbc")

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            content = self._path(signature, context.codegen()).read_bytes()
        except OSError:
            return None
        checksum, payload = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
        if sha256(payload).digest() != checksum:
            return None
        symbols, reduced = pickle.loads(payload)
        for symbol in symbols:
            self._link(symbol)
        return self._impl.rebuild(context, reduced)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if not self._impl.check_cachable(compiled):
            return
        path = self._path(signature, compiled.codegen)
        payload = dumps((called_symbols(compiled), self._impl.reduce(compiled)))
        draft = path.with_suffix(f".{os.getpid()}.part")
        with suppress(OSError):
            try:
                draft.write_bytes(sha256(payload).digest() + payload)
                draft.replace(path)
            finally:
                draft.unlink(missing_ok=True)


@cache
def fingerprint(function: Any) -> str:
    """Hash a function's code, and the functions and constants that it names, to any depth."""
    names = sorted(set(_names_in(function.__code__)))
    named = {name: _describe(function.__globals__[name], names) for name in names if name in function.__globals__}
    own = function.__module__, function.__qualname__, _describe((function.__code__, function.__defaults__), names)
    return sha256(repr((own, named, _plumbing())).encode()).hexdigest()


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)


def _describe(value: Any, names: list[str]) -> Any:
    """Give something whose `repr` is the same in every process, and changes whenever the compiled value would."""
    value = getattr(value, "__wrapped__", value)
    if isinstance(value, FunctionType):
        return fingerprint(value) if _is_ours(value.__module__) else value.__qualname__
    if isinstance(value, ModuleType):
        members = vars(value) if _is_ours(value.__name__) else {}
        return value.__name__, [_describe(members[name], []) for name in names if name in members]
    if isinstance(value, CodeType):
        return value.co_code, value.co_names, _describe(value.co_consts, names)
    if isinstance(value, np.ndarray):
        return value.dtype.str, value.shape, value.tobytes()
    if isinstance(value, (tuple, list)):
        return getattr(value, "_fields", ()), [_describe(item, names) for item in value]
    if isinstance(value, frozenset):
        return sorted(map(repr, value))
    if isinstance(value, type):
        return value.__qualname__, getattr(value, "_fields", ())
    return value if isinstance(value, (int, float, complex, str, bytes, np.generic)) else type(value).__name__


def _is_ours(module: str) -> bool:
    """Other libraries are covered by their versions, and the plumbing by its source."""
    package, _, name = module.rpartition(".")
    is_plumbing = package == __package__ and f"{name}.py" in _PLUMBING
    return not is_plumbing and module.partition(".")[0] not in {"numpy", "numba", "llvmlite", *sys.stdlib_module_names}


@cache
def _plumbing() -> str:
    return sha256(b"".join(Path(__file__).with_name(name).read_bytes() for name in _PLUMBING)).hexdigest()
