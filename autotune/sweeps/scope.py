"""Options at one level of a sweep file, over those of the levels above. Each remembers where it was set."""

import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from itertools import chain, product
from math import prod
from pathlib import Path
from typing import Any

from ascend_kernels.config import FIELD_SPELLINGS
from ascend_kernels.problem import PROBLEM_FIELDS, Problem, make_problem
from autotune.options import SEARCH_OPTIONS, SearchOptions
from autotune.samplers.named import choose_sampler
from autotune.tuning.search import Search
from hwmodel.chips.loading import CHIP_FILES
from hwmodel.support.errors import InputError, unknown
from hwmodel.support.parsing import squash

PROBLEM_OPTIONS = tuple(name for name in PROBLEM_FIELDS if name not in ("m", "k", "n"))
MAX_VARIANTS = 1024


class PlacedError(InputError):
    """Its message names the key already."""


@contextmanager
def blaming(place: str) -> Iterator[None]:
    try:
        yield
    except PlacedError:
        raise
    except InputError as error:
        raise PlacedError(f"{place}: {error}" if place else str(error)) from None


def inside(place: str, key: str) -> str:
    """`place` is a path of keys, or ends in the line of a CSV file."""
    separator = ", column " if place[-1:].isdigit() else "."
    return f"{place}{separator}{key}" if place else key


def keyed(data: Any, known: Collection[str], place: str) -> dict[str, Any]:
    """A mapping under our spelling of its keys, without those that are empty."""
    with blaming(place):
        if not isinstance(data, Mapping):
            raise InputError(f"should hold keys and values; found {'nothing' if data is None else repr(data)[:60]}")
        spellings, values = {squash(name): name for name in known}, {}
        for key, value in data.items():
            if squash(key) not in spellings:
                raise unknown("key", key, known)
            if spellings[squash(key)] in values:
                raise InputError(f"the key {spellings[squash(key)]!r} is repeated as {key!r}")
            values[spellings[squash(key)]] = value
    return {name: value for name, value in values.items() if value is not None}


def path_in(folder: Path, given: Any) -> Path:
    if not isinstance(given, str | Path) or "\0" in str(given):
        raise InputError(f"should be a path; found {repr(given)[:60]}")
    return (folder / given).resolve()


@dataclass(frozen=True)
class Scope:
    folder: Path
    values: Mapping[str, Any] = field(default_factory=dict)
    places: Mapping[str, str] = field(default_factory=dict)
    variant: tuple[Any, ...] = ()

    def entered(self, data: Any, own_keys: Collection[str], place: str) -> tuple[dict[str, Any], list["Scope"]]:
        """The level's own keys, and a scope for each combination of the problem options that it lists."""
        given = keyed(data, (*own_keys, *PROBLEM_OPTIONS, "search", *SEARCH_OPTIONS), place)
        own = {name: given.pop(name) for name in own_keys if name in given}
        search = keyed(given.pop("search", {}), SEARCH_OPTIONS, inside(place, "search"))
        for name in search.keys() & given.keys():
            raise PlacedError(f"{inside(place, name)}: it is set in search as well")
        places = {name: inside(place, name) for name in given} | {n: inside(place, f"search.{n}") for n in search}
        given |= search
        if "space" in given:
            given["space"] = {**self.values.get("space", {}), **_parameters(given["space"], places["space"])}
        lists = {n: v for n, v in given.items() if n in PROBLEM_OPTIONS and _lists_alternatives(n, v)}
        if not 0 < prod(map(len, lists.values())) <= MAX_VARIANTS:
            raise PlacedError(f"{inside(place, ', '.join(lists))}: needs between 1 and {MAX_VARIANTS} combinations")
        scopes = []
        for chosen in product(*lists.values()):
            values = {n: self._located(n, v) for n, v in (given | dict(zip(lists, chosen, strict=True))).items()}
            variant = (*self.variant, *map(str, chosen))
            scopes.append(Scope(self.folder, {**self.values, **values}, {**self.places, **places}, variant))
        return own, scopes

    def _located(self, name: str, value: Any) -> Any:
        """Paths are relative to the sweep file."""
        is_path = isinstance(value, str | Path) and (
            name == "launchers"
            or (name == "storage" and "://" not in str(value))
            or (name == "chip" and Path(value).suffix.lower() in CHIP_FILES)
        )
        return str(path_in(self.folder, value)) if is_path else value

    def accepts(self, sizes: Mapping[str, Any]) -> bool:
        return not _error({**self.values, **sizes})

    def problem(self, sizes: Mapping[str, Any], place: str) -> Problem:
        """Gives the problem, whether or not the search options suit it."""
        with suppress(InputError):
            return _problem({**self.values, **sizes})
        return self.checked(sizes, place)[0]  # which finds the key to blame

    def checked(self, sizes: Mapping[str, Any], place: str) -> tuple[Problem, SearchOptions]:
        """The problem and search options. An error is blamed on the key without which it goes away."""
        try:
            return _build({**self.values, **sizes})
        except InputError as error:
            message = str(error)
        left = {
            name: _error({key: value for key, value in self.values.items() if key != name} | dict(sizes))
            for name in self.values
        }
        culprits = [name for name, other in left.items() if other != message]
        if not culprits:
            raise PlacedError(f"{place}: {message}")
        name = min(culprits, key=lambda name: (bool(left[name]), name not in message, -len(name)))
        elsewhere = "" if self.places[name].startswith(place) else f" (for {place})"
        raise PlacedError(f"{self.places[name]}: {message}{elsewhere}")


def _lists_alternatives(option: str, value: Any) -> bool:
    """A list does, but for reserves of different buffers, which hold together: `[l1=64K, ub=1K]`."""
    if not isinstance(value, list | tuple):
        return False
    if option == "reserve":
        buffers = [re.findall(r"(\w+)\s*=", str(each).lower()) for each in value]
        return not all(buffers) or len(set(chain(*buffers))) < sum(map(len, buffers))
    return option != "group_rows" or all(isinstance(each, list | tuple) for each in value)


def _error(values: Mapping[str, Any]) -> str:
    try:
        _build(values)
    except InputError as error:
        return str(error)
    return ""


def _parameters(space: Any, place: str) -> dict[str, Any]:
    if not isinstance(space, Mapping):
        raise PlacedError(f"{place}: should map parameter names to values")
    named = {FIELD_SPELLINGS.get(squash(name), str(name)): values for name, values in space.items()}
    if len(named) < len(space):
        raise PlacedError(f"{place}: a parameter is there twice, under two spellings")
    return named


def _problem(values: Mapping[str, Any]) -> Problem:
    return make_problem(**{name: value for name, value in values.items() if name in PROBLEM_FIELDS})


def _build(values: Mapping[str, Any]) -> tuple[Problem, SearchOptions]:
    problem = _problem(values)
    options = SearchOptions(**{name: value for name, value in values.items() if name in SEARCH_OPTIONS})
    search = Search(problem, options)
    choose_sampler(options.sampler, options.seed)
    if options.baseline:
        search.contenders()  # refuses an illegal baseline
    return problem, replace(options, target=search.target)
