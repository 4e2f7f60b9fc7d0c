"""Users' own samplers, rules and evaluators, named as `module:name`."""

import pkgutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from hwmodel.support.errors import InputError


@contextmanager
def importing_from(folder: Path) -> Iterator[None]:
    if str(folder) in sys.path:  # adding and removing it would move it behind the others
        yield
        return
    sys.path.append(str(folder))
    try:
        yield
    finally:
        sys.path.remove(str(folder))


def resolve(given: Any, kind: str) -> Any:
    """The object that `module:name` names, also in the working folder. Anything but text is returned as it is."""
    if not isinstance(given, str):
        return given
    if ":" not in given:
        raise InputError(f"name a {kind} as module:name, not {given!r}")
    try:
        with importing_from(Path.cwd()):
            return pkgutil.resolve_name(given)
    except Exception as error:
        raise InputError(f"cannot load the {kind} {given}: {error}") from error
