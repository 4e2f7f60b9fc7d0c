"""Compiles entry points, with the marked functions that they call, and caches the machine code."""

import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

from hwmodel.support.digests import source_digest
from hwmodel.support.garbage import collection_paused
from hwmodel.support.lowering import EntryCompiler


@cache
def _announce() -> None:
    print("autotune: compiling the hardware model; this happens once", file=sys.stderr, flush=True)


class _Compiler(EntryCompiler):
    """numba makes one of these only when the cache does not have the code."""

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        _announce()
        with collection_paused():
            return super().compile_extra(function)


class _Cache(FunctionCache):
    def load_overload(self, signature: Any, context: Any) -> Any:
        """Loads machine code without first importing all that numba can compile, which takes twice as long."""
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


def entry_point(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compiles `function` at its first call."""
    # numba notices changes in the function's own file only, but it names its cache files after the function.
    function.__qualname__ += f"_{source_digest('hwmodel')}_{source_digest(function.__module__.partition('.')[0])}"
    dispatcher = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True, pipeline_class=_Compiler)(function)
    with suppress(RuntimeError):  # neither the package's folder nor the user's cache is writable
        dispatcher._cache = _Cache(function)
    return dispatcher
