"""Compiles entry points, with the marked functions that they call, and caches the machine code."""

import sys
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from typing import Any

import numba
from numba.core import event
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import register_jitable

from hwmodel.support.compiled import INLINED, MARKED
from hwmodel.support.digests import source_digest


class _CompileNotice(event.Listener):
    shown = False

    def on_start(self, _: event.Event) -> None:
        if not _CompileNotice.shown:
            _CompileNotice.shown = True
            print("autotune: compiling the hardware model; this happens once", file=sys.stderr, flush=True)

    def on_end(self, _: event.Event) -> None:
        pass


def entry_point(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compiles `function` at its first call."""
    # numba notices changes in the function's own file only, but it names its cache files after the function.
    function.__qualname__ += f"_{source_digest('hwmodel')}_{source_digest(function.__module__.partition('.')[0])}"
    dispatcher = numba.njit(nogil=True, error_model="numpy")(function)
    with suppress(RuntimeError):  # neither the package's folder nor the user's cache is writable
        dispatcher.enable_caching()

    @wraps(function)
    def call(*arguments: Any) -> Any:
        if dispatcher.overloads:
            return dispatcher(*arguments)
        with global_compiler_lock, event.install_listener("numba:compile", _CompileNotice()):
            while MARKED:
                # Marked functions allocate nothing, and reference counting would cost more than their work.
                marked = MARKED.pop()
                options = {"_nrt": False, "no_cfunc_wrapper": True, "forceinline": marked in INLINED}
                register_jitable(error_model="numpy", **options)(marked)
            return dispatcher(*arguments)

    return call
