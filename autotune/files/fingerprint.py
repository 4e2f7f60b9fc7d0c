"""What a stored result depends on, so that it is used again only while all of that is unchanged.

A part that does not apply is left out of an identity, so that adding a kind of part renames no other study.
"""

import hashlib
import inspect
import json
import os
import pickle
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from glob import escape, glob
from pathlib import Path
from types import CodeType
from typing import Any

_SOURCES = (".py", ".sh", ".c", ".cc", ".cpp", ".cxx", ".cce", ".asc", ".h", ".hh", ".hpp", ".cmake", ".mk")
_SETTINGS = (".json", ".yaml", ".yml", ".toml", ".ini", ".cfg", ".conf")
BINARIES = (".so", ".o", ".a")
_SHELL_TOOLS = ("sh", "bash", "env", "echo", "printf", "cat", "time", "timeout", "taskset", "numactl", "sudo")
_OUTPUT_NAME = re.compile(r"^-o$|^>|(?<![a-z])(out|output|log|result|report|save|dump)s?(?![a-z])", re.IGNORECASE)
_BETWEEN_NAMES = re.compile(r"""[\s=,:;&|<>@'"()]+|^-[IL]""")
_PLACEHOLDER = re.compile(r"\{\w+\}")
_TOOLKIT_VARIABLES = (
    *("ASCEND_HOME_PATH", "ASCEND_TOOLKIT_HOME", "ASCEND_OPP_PATH", "ASCEND_CUSTOM_OPP_PATH"),
    *("LD_LIBRARY_PATH", "LD_PRELOAD"),
)
_VERSION_FILES = ("version.cfg", "version.info", "*/version.info")
_WRITES = r"(\[[^]]*\])*\s*(\.(append|extend|insert|add|update|setdefault|pop|clear)\(|\+=)|(\[[^]]*\])+\s*=(?!=)"
_DEPTH = 4  # of objects within objects
_MAX_TABLE_SIZE = 4096  # a larger matrix is taken for an operand, whose values are often random


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def toolkit_identity() -> dict[str, Any]:
    """Says which CANN and which libraries the environment selects. It is empty where it selects none."""
    found: dict[str, Any] = {}
    for name in _TOOLKIT_VARIABLES:
        # `latest` is a link that an upgrade moves, and sourcing set_env.sh twice repeats its folders.
        paths = dict.fromkeys(Path(each).resolve() for each in os.environ.get(name, "").split(os.pathsep) if each)
        if paths:
            files = [file for path in paths for pattern in _VERSION_FILES for file in sorted(path.glob(pattern))]
            found[name] = [*map(str, paths), *(file_digest(file) for file in [*paths, *files] if _is_readable(file))]
    return {"toolkit": found} if found else {}


def files_named(words: Sequence[str]) -> list[Path]:
    """Finds the programs, sources and settings that a command line names. Logs and other outputs are left out."""
    found: list[Path] = []
    for before, word in zip(["", *words], words, strict=False):
        is_output = bool(_OUTPUT_NAME.search(word) or (before.startswith("-") and _OUTPUT_NAME.search(before)))
        for name in names_in(word):
            if is_output and name.endswith(_SETTINGS):
                continue
            if before == "-m" and all(map(str.isidentifier, name.split("."))):  # python -m package.module
                module = Path(*name.split("."))
                found += [Path(f"{module}.py"), *sorted(module.rglob("*.py"))]
            elif _PLACEHOLDER.search(name) and {"/", "."} & set(name):
                found += map(Path, sorted(glob(_PLACEHOLDER.sub("*", escape(name)))))  # noqa: PTH207
            else:
                on_path = None if name in _SHELL_TOOLS or os.sep in name else shutil.which(name)
                found += [Path(name), *([Path(on_path)] if on_path else ())]
    return list(filter(_is_input, found))


def names_in(word: str) -> list[str]:
    """Gives the word, and its parts that may name a file, as in `--source=kernel.cpp` or the line of `sh -c`."""
    names = (word, word.partition("=")[2], *_BETWEEN_NAMES.split(word))
    return [name for name in dict.fromkeys(names) if name and "\0" not in name and not name.startswith("{build}")]


def sources_in(folders: Iterable[str]) -> list[Path]:
    """Lists the source files that lie directly in those of the names that are folders."""
    paths = (Path(each) for folder in folders for each in sorted(glob(f"{escape(folder)}/*")))  # noqa: PTH207
    return [path for path in paths if _is_source(path) and _is_readable(path)]


def _is_source(path: Path) -> bool:
    return path.suffix in _SOURCES or path.name in ("Makefile", "CMakeLists.txt")


def _is_readable(path: Path) -> bool:
    return os.access(path, os.R_OK) and path.is_file()


def _is_input(path: Path) -> bool:
    return _is_readable(path) and (_is_source(path) or path.suffix in _SETTINGS + BINARIES or os.access(path, os.X_OK))


def definition_of(given: Any) -> list[Any]:
    """Gives an object's identity, and a digest of the file that defines it, which holds its helpers too."""
    path = getattr(inspect.getmodule(given), "__file__", None)
    return [identity_of(given), file_digest(Path(path)) if path and _is_readable(Path(path)) else None]


def state_of(given: Any) -> str | None:
    """Gives a digest of all that an object holds, down to the seed of a random generator, if it can be pickled."""
    with suppress(pickle.PicklingError, TypeError, AttributeError):
        return digest(pickle.dumps(given).hex())
    return None


def identity_of(given: Any, depth: int = _DEPTH) -> Any:
    """Gives an object's own `identity`, or else its code and its settings, in a form that JSON takes."""
    if isinstance(given, str | Path):
        is_file = "\0" not in str(given) and not _OUTPUT_NAME.search(Path(given).name) and _is_input(Path(given))
        return [repr(given), file_digest(Path(given))] if is_file else repr(given)
    if isinstance(given, int | float | bytes | range | None):
        return repr(given)
    if isinstance(given, list | set | frozenset | Mapping):
        items = given.items() if isinstance(given, Mapping) else given
        parts = [digest(identity_of(each, depth - 1)) for each in items] if depth > -_DEPTH else []
        return digest(parts if isinstance(given, list) else sorted(parts))
    if hasattr(given, "__array__") and not isinstance(given, type):
        is_operand = len(shape := tuple(getattr(given, "shape", ()))) > 1 and len(given) * shape[1] > _MAX_TABLE_SIZE
        return [repr(shape), str(getattr(given, "dtype", "")), None if is_operand else _values_of(given)]
    if (own := getattr(given, "identity", None)) is not None and not callable(own) and not isinstance(given, type):
        return own
    return code_and_settings(given, depth)


def _values_of(array: Any) -> str | None:
    return digest(repr(array.tolist())) if hasattr(array, "tolist") else state_of(array)


def code_and_settings(given: Any, depth: int = _DEPTH) -> dict[str, Any]:
    """Describes an object by its source and what it holds. What its own code writes to is a log or a cache."""
    code = given if inspect.isroutine(given) or isinstance(given, type) else type(given)
    is_tuple = isinstance(given, tuple)
    held = _held(given) if depth > 0 or (is_tuple and depth > -_DEPTH) else {}
    parts = {str(name): identity_of(value, depth - 1) for name, value in held.items()}
    return {"name": code.__qualname__, "code": digest(_source(code)), "holds": parts}


def _held(given: Any) -> dict[Any, Any]:
    if isinstance(given, tuple):
        return dict(enumerate(given))
    if isinstance(given, partial):
        arguments = _without_logs(given.func, dict(zip(_parameters(given.func), given.args, strict=False)))
        keywords = _without_logs(given.func, given.keywords)
        return {"function": given.func, "arguments": (*arguments.values(), *given.args[len(arguments) :]), **keywords}
    if inspect.ismethod(given):
        return {"self": given.__self__, **_globals_read(given.__func__)}
    if inspect.isfunction(given):
        positional = given.__code__.co_varnames[: given.__code__.co_argcount]
        defaults = dict(zip(reversed(positional), reversed(given.__defaults__ or ()), strict=False))
        named = {**(given.__kwdefaults__ or {}), **inspect.getclosurevars(given).nonlocals}
        kept = tuple(reversed(_without_logs(given, defaults).values())) or None
        return {"defaults": kept, **_without_logs(given, named), **_globals_read(given)}
    if inspect.ismodule(given) or isinstance(given, type):
        return {}
    slots = {name: getattr(given, name, None) for name in getattr(given, "__slots__", ())}
    return _without_logs(type(given), {**slots, **getattr(given, "__dict__", {})})


def _parameters(function: Any) -> list[str]:
    with suppress(ValueError):  # some built-in functions have no signature
        return list(inspect.signature(function).parameters)
    return []


def _globals_read(function: Any) -> dict[str, Any]:
    """Gives the constants and the helper functions of its own module that a function uses."""
    scope, text = getattr(function, "__globals__", {}), _text(function)
    names = (name for code in _with_nested(function.__code__) for name in code.co_names) if scope else ()
    read = {
        name: scope[name]
        for name in names
        if name in scope and not re.search(rf"\bglobal\b.*\b{name}\b", text)
        if isinstance(scope[name], str | int | float | tuple | list | set | frozenset | dict | Path | partial)
        or getattr(scope[name], "__globals__", None) is scope
    }
    return {f"global {name}": value for name, value in _without_logs(function, read).items()}


def _without_logs(code: Any, held: Mapping[str, Any]) -> dict[str, Any]:
    """Replaces each list, set or dict that the code writes to by None."""
    containers = [name for name, value in held.items() if isinstance(value, list | set | dict)]
    text = _text(code) if containers else ""
    return {**held, **{name: None for name in containers if re.search(rf"\b{re.escape(name)}({_WRITES})", text)}}


def _text(code: Any) -> str:
    with suppress(OSError, TypeError):  # built in, or typed at a prompt
        return inspect.getsource(code)
    return ""


def _source(code: Any) -> str:
    if code.__name__ != "<lambda>" and (text := _text(code)):  # a lambda's is the whole line, with any other on it
        return text
    if not hasattr(code, "__code__"):
        return repr(None)
    return "".join(
        repr((each.co_code, each.co_names, [constant for constant in each.co_consts if not inspect.iscode(constant)]))
        for each in _with_nested(code.__code__)
    )


def _with_nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in filter(inspect.iscode, code.co_consts):
        yield from _with_nested(constant)
