"""Checks the data of a JSON or YAML file against a TypedDict. It is light, since a table lookup comes through here.

A schema is made of TypedDicts, `list[...]`, `dict[str, ...]`, unions, `Annotated[..., Limit(...)]`, Any, None, bool,
int, float and str. An int passes for a float. The branches of a union must be of different kinds.
"""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, NamedTuple, NotRequired, Union, get_args, get_origin, is_typeddict

from hwmodel.support.errors import InputError, unknown

_WORDS: dict[type, str] = {
    dict: "keys and values",
    list: "a list",
    str: "text",
    bool: "true or false",
    int: "a whole number",
    float: "a number",
}
_TYPES: dict[Any, list[type]] = {Any: [object], float: [float, int], None: [NoneType]}  # where not just itself

_Check = Callable[[Any], None]
_Checks = dict[type, _Check | None]  # by the type of a value that may pass, what is left to check


class Limit(NamedTuple):
    """A further condition on a value of the right type."""

    wanted: str  # completes "should be"
    holds: Callable[[Any], bool]


class _MisfitError(Exception):
    def __init__(self, cause: str, place: str = ""):
        self.cause, self.place = cause, place


def validated(schema: Any, data: Any, path: Path | str, *, allow_unknown_keys: bool = False) -> Any:
    """Gives `data` back if it fits the schema, and otherwise names the key that does not."""
    try:
        _check(_checks(schema, allow_unknown_keys), data, "")
    except _MisfitError as misfit:
        raise InputError(": ".join(filter(None, (str(path), misfit.place.removeprefix("."), misfit.cause)))) from None
    return data


def _check(checks: _Checks, value: Any, key: Any) -> None:
    try:
        if type(value) not in checks and object not in checks:
            kinds = [kind for kind in checks if kind is not NoneType and not (kind is int and float in checks)]
            raise _should_be(" or ".join(_WORDS[kind] for kind in kinds), value)
        if rest := checks.get(type(value)):
            rest(value)
    except _MisfitError as misfit:
        misfit.place = (f"[{key}]" if type(key) is int else f".{str(key)[:60]}" if key else "") + misfit.place
        raise


def _should_be(wanted: str, value: Any) -> _MisfitError:
    return _MisfitError(f"should be {wanted}; found {'nothing' if value is None else repr(value)[:60]}")


@cache
def _checks(schema: Any, is_open: bool) -> _Checks:
    origin, parts = get_origin(schema), get_args(schema)
    if is_typeddict(schema):
        return {dict: _keys_check(schema, is_open)}
    if origin in (Union, UnionType, NotRequired):
        return {kind: rest for part in parts for kind, rest in _checks(part, is_open).items()}
    if origin is Annotated:
        return {kind: _limit_check(rest, parts[1]) for kind, rest in _checks(parts[0], is_open).items()}
    if origin in (list, dict):
        return {origin: None if parts[-1] is Any else _items_check(_checks(parts[-1], is_open))}
    return dict.fromkeys(_TYPES.get(schema, [schema]))


def _keys_check(schema: Any, is_open: bool) -> _Check:
    fields = {key: _checks(kind, is_open) for key, kind in schema.__annotations__.items()}

    def check(mapping: dict[Any, Any]) -> None:
        for key, value in mapping.items():
            if checks := fields.get(key):
                if checks.get(type(value), True):  # most values need only their type, and a table has many
                    _check(checks, value, key)
            elif not is_open:
                raise _MisfitError(str(unknown("key", key, fields)))
        if missing := schema.__required_keys__ - mapping.keys():
            raise _MisfitError("is missing", f".{min(missing)}")

    return check


def _items_check(checks: _Checks) -> _Check:
    def check(items: Any) -> None:
        for key, value in items.items() if type(items) is dict else enumerate(items):
            if checks.get(type(value), True):
                _check(checks, value, key)

    return check


def _limit_check(first: _Check | None, limit: Limit) -> _Check:
    def check(value: Any) -> None:
        if first:
            first(value)
        if not limit.holds(value):
            raise _should_be(limit.wanted, value)

    return check
