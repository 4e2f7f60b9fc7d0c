"""Marks the functions that numba compiles, without importing numba.

A marked function stays plain Python. Those without branches therefore serve NumPy columns too, which is how the
rules and the emitter share one memory map. `jit.py` compiles them into its entry points.
"""

from collections.abc import Callable
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])
Record = Any  # one element of a NumPy structured array, or anything else with the same named fields
Ints = Any  # an integer, or a NumPy column of them

MARKED: list[Callable[..., Any]] = []
INLINED: set[Callable[..., Any]] = set()


def compiled(function: Function) -> Function:
    MARKED.append(function)
    return function


def inlined(function: Function) -> Function:
    """As `compiled`, for a function that runs once for each task, where the call would cost as much as the work."""
    INLINED.add(function)
    return compiled(function)


@compiled
def ceil_div(value: Ints, divisor: Ints) -> Ints:
    return (value + divisor - 1) // divisor


@compiled
def round_up(value: Ints, multiple: Ints) -> Ints:
    return ceil_div(value, multiple) * multiple


def fields(kind: Any, names: str) -> list[tuple[str, Any]]:
    """Fields of one kind, for a record's dtype."""
    return [(name, kind) for name in names.split()]
