"""Compiles entry points, with the marked functions that they call, and caches the machine code."""

import hashlib
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache, wraps
from pathlib import Path
from typing import Any

import numba
from numba.core import event
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import register_jitable

from hwmodel.compiled import MARKED


@cache
def _source_digest(*packages: str) -> str:
    """Changes with any module of these packages that holds compiled code, or constants for it."""
    digest = hashlib.sha256()
    for package in packages:
        for path in sorted(Path(sys.modules[package].__path__[0]).glob("*.py")):
            source = path.read_bytes()
            if b"hwmodel.compiled" in source or path.stem in ("compiled", "formats", "instructions", "shape"):
                digest.update(source)
    return digest.hexdigest()[:16]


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
    function.__qualname__ += "_" + _source_digest("hwmodel", function.__module__.partition(".")[0])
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
                register_jitable(_nrt=False, error_model="numpy", no_cfunc_wrapper=True)(MARKED.pop())
            return dispatcher(*arguments)

    return call
