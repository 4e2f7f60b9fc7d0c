"""The keywords that the Python functions share, as editors and mypy see them. docs/search.md explains each."""

from collections.abc import Callable, Mapping, Sequence
from inspect import Parameter, signature
from os import PathLike
from typing import Any, TypedDict, TypeVar, get_args, get_type_hints

from hwmodel.support.errors import unknown

FilePath = str | PathLike[str]
Function = TypeVar("Function", bound=Callable[..., Any])


class ProblemKeywords(TypedDict, total=False):
    """All that describes a problem beside m, k and n."""

    batch: int
    dtype: str
    dtype_b: str
    out_dtype: str
    trans_a: bool
    trans_b: bool
    chip: FilePath | Mapping[str, Any]
    l2: str
    bias: bool
    bias_dtype: str
    relu: bool
    scale: str
    epilogue: str
    broadcast: str
    rounding: str
    reserve: str | Sequence[str] | Mapping[str, int | str]
    groups: int
    routing: str
    group_rows: str | Sequence[int]


class SpaceKeywords(TypedDict, total=False):
    """The options that narrow the space."""

    target: str | None
    space: Mapping[str, Any] | None
    rules: Sequence[Any]
    deterministic: bool
    allow_nz: bool


class OptionKeywords(SpaceKeywords, total=False):
    """How a search is run."""

    sampler: Any
    trials: int | None
    seed: int
    evaluator: Any
    launchers: FilePath | None
    command: str | Sequence[str] | None
    build_command: str | Sequence[str] | None
    repeats: int | None
    timeout: float | None
    devices: str | Sequence[int] | None
    storage: Any
    min_gain: float | str
    baseline: Mapping[str, Any] | None


class SearchKeywords(ProblemKeywords, OptionKeywords, total=False):
    jobs: int


class ShortlistKeywords(ProblemKeywords, SpaceKeywords, total=False):
    """A problem, with the options that narrow its space."""


def with_listed_keywords(function: Function) -> Function:
    """Lists the keys of a function's `**keywords: Unpack[...]` in its signature, for `help` and for notebooks."""
    own = signature(function)
    *named, rest = own.parameters.values()
    (keywords,) = get_args(rest.annotation)
    listed = [
        Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=kind)
        for name, kind in get_type_hints(keywords).items()
    ]
    function.__signature__ = own.replace(parameters=[*named, *listed])  # type: ignore[attr-defined]
    return function


def refuse_others(given: Mapping[str, Any], known: Sequence[str]) -> None:
    for name in given.keys() - set(known):
        raise unknown("option", name, known)
