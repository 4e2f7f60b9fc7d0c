"""What an evaluator's times depend on, so that stored times are used again only by the same evaluator."""

import hashlib
import inspect
import json
import os
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

_SOURCE_SUFFIXES = (".py", ".sh", ".c", ".cc", ".cpp", ".cce", ".asc", ".h", ".hpp")
_DEPTH = 4


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def is_program(path: Path) -> bool:
    """Other files that a command names may be logs, which change with every run."""
    is_readable = os.access(path, os.R_OK) and path.is_file()
    return is_readable and (path.suffix in _SOURCE_SUFFIXES or os.access(path, os.X_OK))


def identity_of(given: Any, depth: int = _DEPTH) -> Any:
    """An object's own `identity`, or else its code and the constants that it holds, in a form that JSON takes.

    What is in its lists and dicts is left out, as that is where evaluators keep logs and caches.
    """
    if isinstance(given, str | int | float | Path | None):
        return repr(given)
    if (own := getattr(given, "identity", None)) is not None:
        return own
    code = given if inspect.isroutine(given) else type(given)
    held: dict[Any, Any]
    if isinstance(given, tuple):
        held = dict(enumerate(given))
    elif isinstance(given, partial):
        held = {"function": given.func, "arguments": given.args, **given.keywords}
    elif inspect.ismethod(given):
        held = {"self": given.__self__}
    elif inspect.isfunction(given):
        used = inspect.getclosurevars(given)
        held = {"defaults": given.__defaults__, **(given.__kwdefaults__ or {}), **used.nonlocals}
    else:
        held = getattr(given, "__dict__", {}) if not inspect.ismodule(given) else {}
    parts = {str(name): identity_of(value, depth - 1) for name, value in held.items()} if depth else {}
    return {"name": code.__qualname__, "code": digest(_source(code)), "holds": parts}


def _source(code: Any) -> str:
    if code.__name__ != "<lambda>":  # whose source is the whole line, with any other lambda on it
        with suppress(OSError, TypeError):  # built in, or typed at a prompt
            return inspect.getsource(code)
    compiled = getattr(code, "__code__", None)
    constants = [each for each in compiled.co_consts if not inspect.iscode(each)] if compiled else []
    return repr(compiled and (compiled.co_code, compiled.co_names, constants))
