"""The table, packed so that the page can answer a lookup at any m. assets/config.js unpacks it."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from autotune.report.folder import Layer, Row, clipped, sentence
from autotune.report.layers import FIGURES, ends_of
from autotune.table import Table
from autotune.tuning.text import describe_value, shown_fields, source_label

_ENTRY_FIGURES = (*FIGURES, "profiled_us")


class _Records:
    """Keeps each distinct record once, as its changes from the first that had the same keys."""

    def __init__(self) -> None:
        self.packed: list[list[Any]] = []  # the place of that first record or None, and the changes
        self.distinct: list[Row] = []
        self._places: dict[str, int] = {}
        self._firsts: dict[tuple[str, ...], int] = {}

    def place(self, record: Row) -> int:
        place = self._places.setdefault(repr([*record.values(), *record]), len(self.packed))
        if place == len(self.packed):
            self.distinct.append(record)
            first = self._firsts.setdefault(tuple(record), place)
            changes = {name: value for name, value in record.items() if value != self.distinct[first][name]}
            self.packed.append([None, record] if first == place else [first, changes])
        return place

    def as_text(self) -> list[list[Any]]:
        """Gives `packed` with each value as text, since JavaScript would round a 64-bit number."""
        return [[first, {name: describe_value(v) for name, v in changes.items()}] for first, changes in self.packed]


def packed_lookups(table: Table, layers: Sequence[Layer], most_bytes: int) -> dict[str, Any]:
    """Packs each layer for which there is still room. The others get None."""
    packed: list[Row | None] = []
    for layer in layers:
        own = _packed(layer) if most_bytes > 0 else None
        size = len(json.dumps(own, separators=(",", ":")).replace("<", r"\u003c"))
        packed.append(own if size <= most_bytes else None)
        most_bytes -= size if size <= most_bytes else 0
    several_targets = len({group.target for group in table.groups}) > 1
    calls = [_arguments(table, layer, several_targets) for layer in layers]
    return {"figures": _ENTRY_FIGURES, "layers": packed, "arguments": calls}


def _packed(layer: Layer) -> Row:
    group, configs, tilings, facts = layer.group, _Records(), _Records(), _Records()
    entries = [
        [
            *(entry["m_min"], entry["m_max"], facts.place(_facts(entry)), configs.place(entry["config"])),
            tilings.place(entry["tiling_data"] | dict.fromkeys(entry["m_fields"], 0)),
            *(ends_of(entry, name) for name in _ENTRY_FIGURES),
        ]
        for entry in group.entries
    ]
    shown = {name: None for config in configs.distinct for name in shown_fields(config)}
    defaults = [
        [each["m_min"], each["m_max"], clipped(each["kernel"]), configs.place(each["config"])]
        for each in group.data.get("defaults", ())
    ]
    return {
        "entries": entries,
        "defaults": defaults if "defaults" in group.data else None,
        **{"facts": facts.packed, "configs": configs.as_text(), "tilings": tilings.as_text()},
        "shown": list(shown),
        "remarks": {m: list(map(sentence, sentences)) for m, sentences in layer.remarks.items()},
    }


def _facts(entry: Mapping[str, Any]) -> Row:
    return {
        "kernel": clipped(entry["kernel"]),
        "source": source_label(entry["source"]),
        **{name: entry.get(name) for name in ("target", "m_fields", "workspace_bytes", "gain_over", "checked")},
        **{name: list(map(sentence, entry.get(name, ()))) for name in ("hazards", "uncalibrated")},
    }


def _arguments(table: Table, layer: Layer, several_targets: bool) -> str:
    """Gives the arguments, but for m, with which `lookup` finds this layer."""
    group = layer.group
    names = ["k", "n", "dtype", *["chip"] * (len(table.data["chips"]) > 1), *group.unusual]
    options = {name: group.problem[name] for name in names} | ({"target": group.target} if several_targets else {})
    return sentence(", ".join(f"{name}={value!r}" for name, value in options.items()))
