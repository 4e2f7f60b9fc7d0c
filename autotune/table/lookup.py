"""Looks up tuned matmul configs: `lookup(m=300, k=4096, n=6144)` has .kernel, .config, .tiling_data, .hazards."""

# This file is also the code of best_configs.py, so it imports only what Python loads in no time.
from __future__ import annotations

from bisect import bisect_right

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

_RAISE: Any = object()
_TO_BE_NAMED = ("dtype", "chip")  # where a table mixes them
_UNGROUPED = {"groups": 1, "routing": "none", "group_rows": "none"}  # which a table of release 0.1.0 leaves out
_SEPARATORS = str.maketrans("", "", " _.-")
_MOST_REMEMBERED = 4096
_MOST_LISTED = 12


class MissError(LookupError):
    """The table has no entry. `other_options` lists the options that would have found one for the same m, k and n."""

    def __init__(self, message: str, other_options: Iterable[dict[str, Any]] = ()):
        super().__init__(message)
        self.other_options = list(other_options)


def _figure(name: str) -> Any:
    """An attribute that gives a row's figure at the entry's m. Between the interval's ends it is interpolated."""

    def at_m(entry: Entry) -> float | None:
        ends = entry._row.get(name)
        if type(ends) is not list:
            return ends
        if entry._m in (entry.m_min, entry.m_max):
            return ends[entry._m != entry.m_min]
        share = (entry._m - entry.m_min) / (entry.m_max - entry.m_min)
        return None if None in ends else round(ends[0] + share * (ends[1] - ends[0]), 5)

    return property(at_m)


class Entry:
    """The config for one m. Its dicts and lists are the caller's own. A figure that the table lacks is None."""

    __slots__ = ("_m", "_row", "config", "kernel", "m_max", "m_min", "source", "tiling_data", "workspace_bytes")

    time_us = _figure("time_us")  # predicted, unless `source` is "measured"
    low_us = _figure("low_us")  # the range of time_us
    high_us = _figure("high_us")
    default_us = _figure("default_us")  # of what `gain_over` names
    gain_low = _figure("gain_low")  # the range of `gain`
    gain_high = _figure("gain_high")
    profiled_us = _figure("profiled_us")  # of one call in the user's profile

    def __init__(self, row: dict[str, Any], m: int):
        self._row, self._m = row, m
        self.kernel: str = row["kernel"]
        self.config: dict[str, Any] = row["config"].copy()
        self.tiling_data: dict[str, Any] = row["tiling_data"].copy()
        self.source: str = row["source"]  # "model" or "measured"
        self.workspace_bytes: int = row["workspace_bytes"]
        self.m_min: int = row["m_min"]
        self.m_max: int = row["m_max"]
        for name in row["m_fields"]:
            self.tiling_data[name] = m

    @property
    def gain(self) -> float | None:
        """The share of `default_us` that the config saves."""
        return round(1 - self.time_us / self.default_us, 5) if self.default_us else None

    @property
    def gain_over(self) -> str | None:
        return self._row.get("gain_over")

    @property
    def hazards(self) -> list[str]:
        """A sentence for each way in which the config may go wrong on a device."""
        return list(self._row.get("hazards", ()))

    @property
    def uncalibrated(self) -> list[str]:
        """The traits of the problem and config that no measurement backs."""
        return list(self._row.get("uncalibrated", ()))

    @property
    def checked(self) -> bool | None:
        """Whether the config's output on a device was compared with a reference."""
        return self._row.get("checked")

    @property
    def target(self) -> str | None:
        """The target whose kernel it is."""
        return self._row.get("target")

    def to_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in dir(Entry) if name[0] != "_" and name != "to_dict"}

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
        if options and options.get("group_rows") is not None:
            options["group_rows"] = _counts_text(options["group_rows"])
        key = (k, n, *options.items()) if options else (k, n)
        starts, rows, lists = self._found.get(key) or self._find(key, options)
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
            raise self._miss(m, _whole(k), _whole(n), _named(options), rows)
        return default

    def _find(self, key: tuple[Any, ...], options: dict[str, Any]) -> tuple[Any, ...]:
        """Where a group's intervals start, its entries, and its tiling fields that are lists."""
        group = self._group(_whole(key[0]), _whole(key[1]), _named(options))
        rows = group.entries if group else []
        lists = {name for row in rows for name, value in row["tiling_data"].items() if type(value) is list}
        if len(self._found) >= _MOST_REMEMBERED:
            self._found.clear()
        found = self._found[key] = [row["m_min"] for row in rows], rows, tuple(lists)
        return found

    def _miss(self, m: int, k: int, n: int, named: dict[str, Any], rows: list[dict[str, Any]]) -> MissError:
        """Says what the table does cover, and first of all which options would find this shape."""
        near = self._of_size(k, n)
        others = [
            self._differences(group, named)
            for group in near
            if any(row["m_min"] <= m <= row["m_max"] for row in group.entries)
        ]
        others = sorted(filter(None, others), key=len)
        hint = f"it has this shape only with {_listed(map(_words, others), ' or with ')}; " if others else ""
        covered = f"m {_listed(_spans(rows))} for that" if rows else _listed(near or self.groups) or "nothing"
        state = "" if self.complete else "is incomplete and "
        asked = _words({"m": m, "k": k, "n": n} | named)
        return MissError(f"the table has no entry for {asked}; {hint}it {state}covers {covered}", others)

    def _of_size(self, k: int, n: int) -> list[Group]:
        return [group for group in self.groups if (group.problem["k"], group.problem["n"]) == (k, n)]

    def _group(self, k: int, n: int, named: dict[str, Any]) -> Group | None:
        spellings = self.data["spellings"]
        for name in named:
            if name not in spellings and name not in _UNGROUPED:
                raise TypeError(f"lookup has no option {name!r}; choose from {', '.join(spellings)}")
        for name in _TO_BE_NAMED:
            if name not in named and len(self.data[f"{name}s"]) > 1:
                raise LookupError(f"the table mixes {name}s, so name one: {name}={' or '.join(self.data[f'{name}s'])}")
        groups = [group for group in self._of_size(k, n) if not self._differences(group, named)]
        groups = [each for each in groups if "l2" not in each.unusual] or groups
        groups = [each for each in groups if each.problem["chip"] == each.soc] or groups
        if len(groups) > 1:
            choices = _listed(f"{each} for target {each.target}" for each in groups)
            raise LookupError(f"name the target or the chip file, since the table has {choices}")
        return groups[0] if groups else None

    def _differences(self, group: Group, named: dict[str, Any]) -> dict[str, Any]:
        """The group's values of the options in which it is not what the lookup names, or leaves at the usual."""
        spellings = self.data["spellings"]
        dtypes = [named["dtype"]] if "dtype" in named else self.data["dtypes"]
        scheme = spellings["dtype"].get(_squash(dtypes[0])) if dtypes else None
        if isinstance(scheme, dict):  # a dtype such as w8a8 stands for several options
            named = scheme | named | {"dtype": scheme["dtype"]}
        own = _UNGROUPED | group.problem | {"target": group.target}

        def matches(name: str, value: Any) -> bool:
            if name in _UNGROUPED:  # with one group, every routing is the same
                return str(own[name]) == str(value).lower() or (name == "routing" and own["groups"] == 1)
            meant = spellings[name].get(_squash(value).removeprefix("ascend" if name == "chip" else ""))
            if name == "chip":  # a SoC's name also finds a chip file that has its cores and buffers
                chip = _chip_spec(value)
                return chip == own[name] or ((meant or chip) == group.soc and not group.data["altered"])
            return own[name] == meant if meant is not None else _squash(own[name]) == _squash(value)

        different = [name for name, value in named.items() if not matches(name, value)]
        unnamed = [name for name in group.unusual if name not in named and name != "l2"]
        return {name: own[name] for name in different + unnamed}


def _named(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _counts_text(counts: Any) -> str:
    """Gives `group_rows` as the table holds it, from a list or from text with commas."""
    return " ".join(counts.replace(",", " ").split() if isinstance(counts, str) else map(str, counts))


def _words(options: dict[str, Any]) -> str:
    return " ".join(f"{name}={value}" for name, value in options.items())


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


def _listed(items: Iterable[Any], separator: str = ", ") -> str:
    texts = [str(item) for item in items]
    more = f" and {len(texts) - _MOST_LISTED} more" if len(texts) > _MOST_LISTED else ""
    return separator.join(texts[:_MOST_LISTED]) + more
