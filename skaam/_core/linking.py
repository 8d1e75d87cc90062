"""Compile each kernel's machine code once.

Left alone, numba optimises and emits every function by itself, and then again inside each of its callers, to any
depth. Here a helper is optimised only inside the kernels that use it, and one kernel calls another by name.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from typing import Any

from llvmlite import binding
from numba.core.codegen import JITCodeLibrary
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys

_SYMBOL_PREFIX = "skaam:"
_WRAPPER_PREFIX, _ENVIRONMENT_PREFIX = "_ZN7cpython", "_ZN08NumbaEnv"  # how numba's names for them start


def symbol_of(function: Any) -> str:
    """Name a kernel for the linker. numba's own names hold a counter, which differs between processes."""
    return f"{_SYMBOL_PREFIX}{function.__module__}.{function.__qualname__}"


def called_symbols(compiled: Any) -> list[str]:
    """List the kernels that must be exported before this code can be loaded."""
    names = (function.name for function in compiled.library._final_module.functions)
    return [name for name in names if name.startswith(_SYMBOL_PREFIX)]


def export(compiled: Any, symbol: str) -> None:
    """Make other kernels call this code by `symbol`, where they would each hold a copy of it."""
    binding.add_symbol(symbol, compiled.library.get_pointer_to_function(compiled.fndesc.mangled_name))
    declaration = copy(compiled.fndesc)
    declaration.mangled_name = symbol
    cpu_target.target_context.remove_user_function(compiled.entry_point)
    cpu_target.target_context.insert_user_function(compiled.entry_point, declaration)


class _Library(JITCodeLibrary):
    """numba runs LLVM's whole pipeline on each function, and twice more on the module. Here it runs once."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _tidy(self) -> None:
        """Inline the helpers, and drop the reference counting around them, which would hinder the other passes."""
        passes = binding.create_new_module_pass_manager()
        passes.add_always_inliner_pass()
        passes.add_sroa_pass()
        passes.add_simplify_cfg_pass()
        passes.add_instruction_combine_pass()
        passes.add_simplify_cfg_pass()
        passes.add_refprune_pass()
        passes.add_dead_code_elimination_pass()
        passes.add_global_dead_code_eliminate_pass()  # an unused address of another kernel would forbid caching
        passes.run(self._final_module, self._codegen._pass_builder())

    def _optimize_final_module(self) -> None:
        self._tidy()
        passes, builder = self._codegen._module_pass_manager()
        passes.run(self._final_module, builder)


class _HelperLibrary(_Library):
    """A function that a kernel uses. Unless Python can call it too, it needs no machine code of its own."""

    def _has_wrapper(self) -> bool:
        return any(function.name.startswith(_WRAPPER_PREFIX) for function in self._final_module.functions)

    def _optimize_final_module(self) -> None:
        if self._has_wrapper():
            super()._optimize_final_module()
        else:
            self._tidy()

    def _finalize_final_module(self) -> None:
        if self._has_wrapper():
            super()._finalize_final_module()
            return
        # numba stores a pointer in each function's environment variable, so that one must exist.
        variables = self.create_ir_module("environments")
        for name in (variable.name for variable in self._final_module.global_variables):
            if name.startswith(_ENVIRONMENT_PREFIX):
                cpu_target.target_context.declare_env_global(variables, name)
        self._codegen._add_module(binding.parse_assembly(str(variables)))
        self._finalize_dynamic_globals()
        self._finalized = True


class _EntryLibrary(_Library):
    """The conversion of Python's arguments and of the result. It has no loops, so light optimisation is enough."""

    def _optimize_final_module(self) -> None:
        self._tidy()


@contextmanager
def emitting_only(function: Any, is_entry: bool) -> Iterator[None]:
    """While `function` compiles, make no machine code for its helpers. The caller holds numba's compiler lock."""
    codegen, own = cpu_target.target_context.codegen(), _EntryLibrary if is_entry else _Library
    rtsys.initialize(cpu_target.target_context)  # compiles numba's runtime, which does need machine code
    before = codegen.create_library
    codegen.create_library = lambda name: (own if name == function.__qualname__ else _HelperLibrary)(codegen, name)
    try:
        yield
    finally:
        codegen.create_library = before
