"""The errors that users see as one line."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """The input is wrong, and the message says where. Commands exit with status 2."""


class NoConfigError(RuntimeError):
    """Nothing is legal, or nothing passed its check. Commands exit with status 1."""


def unknown(kind: str, name: object, known: Iterable[str]) -> InputError:
    """The error for a name that is not among `known`, with the nearest one that is."""
    names = list(known)
    nearest = get_close_matches(str(name).lower(), names, n=1)
    hint = f"did you mean {nearest[0]!r}? " if nearest else ""
    return InputError(f"unknown {kind} {name!r}; {hint}choose from {', '.join(names)}")
