"""Looks up tuned matmul configs: `lookup(m=300, k=4096, n=6144)` has .kernel, .config and .tiling_data."""

# This file is also the code of best_configs.py, so it imports only what Python loads in no time.
from __future__ import annotations

from bisect import bisect_right

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

_RAISE: Any = object()
_TO_BE_NAMED = ("dtype", "chip")  # where a table mixes them
_SEPARATORS = str.maketrans("", "", " _.-")
_MOST_REMEMBERED = 4096
_MOST_LISTED = 12


class Entry:
    """The config for one m. Its dicts are the caller's own."""

    __slots__ = ("config", "kernel", "m_max", "m_min", "source", "tiling_data", "workspace_bytes")

    def __init__(self, row: dict[str, Any], m: int):
        self.kernel: str = row["kernel"]
        self.config: dict[str, Any] = row["config"].copy()
        self.tiling_data: dict[str, Any] = row["tiling_data"].copy()
        self.source: str = row["source"]  # "model" or "measured"
        self.workspace_bytes: int = row["workspace_bytes"]
        self.m_min: int = row["m_min"]
        self.m_max: int = row["m_max"]
        for name in row["m_fields"]:
            self.tiling_data[name] = m

    def to_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__slots__}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Entry) and self.to_dict() == other.to_dict()

    def __repr__(self) -> str:
        return f"Entry({self.to_dict()})"


class Group:
    """The entries of one problem, in rising order of m."""

    def __init__(self, data: dict[str, Any]):
        self.data = data
        self.names: list[str] = data["names"]
        self.problem: dict[str, Any] = data["problem"]  # every problem option but m
        self.unusual: list[str] = data["unusual"]  # the options that are not at their default
        self.soc: str = data["soc"]
        self.cores: int = data["cores"]
        self.target: str = data["target"]

    @property
    def entries(self) -> list[dict[str, Any]]:
        return self.data["entries"]

    def __str__(self) -> str:
        p = self.problem
        unusual = "".join(f" {name}={p[name]}" for name in self.unusual)
        return f"k={p['k']} n={p['n']} {p['dtype']}{unusual} on {p['chip']}"


class Table:
    def __init__(self, data: dict[str, Any], group_type: type[Group] = Group):
        self.data = data
        self.complete: bool = data["complete"]
        self.groups = [group_type(each) for each in data["groups"]]
        self._found: dict[tuple[Any, ...], Any] = {}

    def lookup(self, *, m: int, k: int, n: int, default: Any = _RAISE, **options: Any) -> Any:
        """The Entry for C[m,n] = A[m,k] x B[k,n]; `default`, or a LookupError, where the table has none.

        `options` are the problem's: dtype, chip, trans_a, trans_b, bias and so on. One that is left out has its
        usual value; dtype and chip may be left out where the table has only one.
        """
        key = (k, n, *options.items()) if options else (k, n)
        starts, rows, lists, miss = self._found.get(key) or self._find(key, options)
        if type(m) is not int:
            m = _whole(m)
        place = bisect_right(starts, m)
        if place and m <= rows[place - 1]["m_max"]:
            entry = Entry(rows[place - 1], m)
            for name in lists:
                if type(entry.tiling_data.get(name)) is list:
                    entry.tiling_data[name] = entry.tiling_data[name].copy()
            return entry
        if default is _RAISE:
            raise LookupError(f"the table has no entry for m={m} {miss}")
        return default

    def _find(self, key: tuple[Any, ...], options: dict[str, Any]) -> tuple[Any, ...]:
        """Where a group's intervals start, its entries, its tiling fields that are lists, and what to say on a miss."""
        named = {name: value for name, value in options.items() if value is not None}
        group = self._group(_whole(key[0]), _whole(key[1]), named)
        rows = group.entries if group else []
        lists = {name for row in rows for name, value in row["tiling_data"].items() if type(value) is list}
        near = [each for each in self.groups if (each.problem["k"], each.problem["n"]) == key[:2]]
        covered = f"m {_listed(_spans(rows))} for that" if rows else _listed(near or self.groups) or "nothing"
        asked = "".join(f" {name}={value}" for name, value in named.items())
        miss = f"k={key[0]} n={key[1]}{asked}; it {'' if self.complete else 'is incomplete and '}covers {covered}"
        if len(self._found) >= _MOST_REMEMBERED:
            self._found.clear()
        found = self._found[key] = [row["m_min"] for row in rows], rows, tuple(lists), miss
        return found

    def _group(self, k: int, n: int, named: dict[str, Any]) -> Group | None:
        spellings = self.data["spellings"]
        for name in named:
            if name not in spellings:
                raise TypeError(f"lookup has no option {name!r}; choose from {', '.join(spellings)}")
        for name in _TO_BE_NAMED:
            if name not in named and len(self.data[f"{name}s"]) > 1:
                raise LookupError(f"the table mixes {name}s, so name one: {name}={' or '.join(self.data[f'{name}s'])}")
        dtypes = [named["dtype"]] if "dtype" in named else self.data["dtypes"]
        scheme = spellings["dtype"].get(_squash(dtypes[0])) if dtypes else None
        if isinstance(scheme, dict):  # a dtype such as w8a8 stands for several options
            named = scheme | named | {"dtype": scheme["dtype"]}
        chip = _chip_spec(named.get("chip", ""))

        def matches(group: Group, name: str, value: Any) -> bool:
            own = group.target if name == "target" else group.problem[name]
            meant = spellings[name].get(_squash(value).removeprefix("ascend" if name == "chip" else ""))
            if name == "chip":  # a SoC's name also finds a chip file that has its cores and buffers
                return chip == own or ((meant or chip) == group.soc and not group.data["altered"])
            return own == meant if meant is not None else _squash(own) == _squash(value)

        groups = [
            group
            for group in self.groups
            if (group.problem["k"], group.problem["n"]) == (k, n)
            and all(name in named or name == "l2" for name in group.unusual)
            and all(matches(group, name, value) for name, value in named.items())
        ]
        groups = [each for each in groups if "l2" not in each.unusual] or groups
        groups = [each for each in groups if each.problem["chip"] == each.soc] or groups
        if len(groups) > 1:
            choices = _listed(f"{each} for target {each.target}" for each in groups)
            raise LookupError(f"name the target or the chip file, since the table has {choices}")
        return groups[0] if groups else None


def _squash(value: Any) -> str:
    return str(value).translate(_SEPARATORS).lower()


def _chip_spec(chip: Any) -> str:
    """A table knows a chip file by its whole path."""
    if not str(chip).lower().endswith((".yaml", ".yml", ".ini")):
        return str(chip)
    from os.path import realpath

    return realpath(chip)


def _whole(size: Any) -> int:
    if int(size) != size:
        raise TypeError(f"a size must be a whole number, not {size!r}")
    return int(size)


def _spans(rows: list[dict[str, Any]]) -> list[str]:
    spans: list[list[int]] = []
    for row in rows:
        if spans and spans[-1][1] + 1 == row["m_min"]:
            spans[-1][1] = row["m_max"]
        else:
            spans.append([row["m_min"], row["m_max"]])
    return [str(low) if low == high else f"{low} to {high}" for low, high in spans]


def _listed(items: Iterable[Any]) -> str:
    texts = [str(item) for item in items]
    more = f" and {len(texts) - _MOST_LISTED} more" if len(texts) > _MOST_LISTED else ""
    return ", ".join(texts[:_MOST_LISTED]) + more
