"""best_configs.py: the lookup's own source, followed by a table."""

import json
from pathlib import Path
from typing import Any

from autotune.table.lookup import Table

# A row holds these and the values of the config and tiling data. All else repeats, and is kept once as the row's kind.
_VARYING = (
    *("m_min", "m_max", "workspace_bytes", "time_us", "default_us"),
    *("low_us", "high_us", "gain_low", "gain_high", "profiled_us"),
)
_LEFT_OUT = ("candidates", "defaults", "remarks", "entries", "groups", "loss", "notes")

# Python compiles the file at every import where it cannot cache it. Text costs it far less than literals do.
_TAIL = '''

class _PackedGroup(Group):
    """Its entries are JSON rows, read when they are first needed."""

    @property
    def entries(self) -> list[dict[str, Any]]:
        if "entries" not in self.data:
            import json

            kinds = self.data["kinds"]
            self.data["entries"] = [
                dict(
                    zip({varying!r}, varying),
                    **kinds[kind]
                    | {{
                        "config": dict(zip(kinds[kind]["config"], config)),
                        "tiling_data": dict(zip(kinds[kind]["tiling_data"], tiling_data)),
                    }},
                )
                for *varying, kind, config, tiling_data in json.loads(self.data["rows"])
            ]
        return self.data["entries"]


# Written by autotune. Run the sweep again in place of editing it.
TABLE = Table(
    {{
{header}
        "groups": [
{groups}
        ],
    }},
    _PackedGroup,
)
lookup = TABLE.lookup
'''


def python_module(table: Table) -> str:
    """The text of a module with this table's `lookup`, which needs only the standard library."""
    header = (f"        {key!a}: {value!a}," for key, value in table.data.items() if key not in _LEFT_OUT)
    groups = (f"            {_packed(group.data)}," for group in table.groups)
    tail = _TAIL.format(varying=_VARYING, header="\n".join(header), groups="\n".join(groups))
    return Path(__file__).with_name("lookup.py").read_text(encoding="utf-8") + tail


def _packed(group: dict[str, Any]) -> str:
    kinds: dict[str, int] = {}
    rows = []
    for entry in group["entries"]:
        config, tiling_data = entry["config"], entry["tiling_data"]
        shared = {name: value for name, value in entry.items() if name not in _VARYING}
        kind = kinds.setdefault(json.dumps(shared | {"config": [*config], "tiling_data": [*tiling_data]}), len(kinds))
        rows.append([*map(entry.get, _VARYING), kind, [*config.values()], [*tiling_data.values()]])
    kept = {key: value for key, value in group.items() if key not in _LEFT_OUT}
    return ascii(kept | {"kinds": list(map(json.loads, kinds)), "rows": json.dumps(rows, separators=(",", ":"))})
