"""best_configs.py: the lookup's own source, followed by a table."""

import json
from pathlib import Path
from typing import Any

from autotune.table.lookup import Table

_SCALARS = ("m_min", "m_max", "kernel", "source", "workspace_bytes", "m_fields")
_LEFT_OUT = ("candidates", "entries", "loss")

# Python compiles the file at every import where it cannot cache it. Text costs it far less than literals do.
_TAIL = '''

class _PackedGroup(Group):
    """Its entries are JSON rows, read when they are first needed."""

    @property
    def entries(self) -> list[dict[str, Any]]:
        if "entries" not in self.data:
            import json

            names = self.data["field_names"]
            self.data["entries"] = [
                dict(
                    zip({scalars!r}, scalars),
                    config=dict(zip(names[kind][0], config)),
                    tiling_data=dict(zip(names[kind][1], tiling_data)),
                )
                for *scalars, kind, config, tiling_data in json.loads(self.data["rows"])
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
    header = (f"        {key!a}: {value!a}," for key, value in table.data.items() if key not in ("groups", "loss"))
    groups = (f"            {_packed(group.data)}," for group in table.groups)
    tail = _TAIL.format(scalars=_SCALARS, header="\n".join(header), groups="\n".join(groups))
    return Path(__file__).with_name("lookup.py").read_text(encoding="utf-8") + tail


def _packed(group: dict[str, Any]) -> str:
    kinds: dict[tuple[tuple[str, ...], ...], int] = {}
    rows = []
    for entry in group["entries"]:
        config, tiling_data = entry["config"], entry["tiling_data"]
        kind = kinds.setdefault((tuple(config), tuple(tiling_data)), len(kinds))
        rows.append([*(entry[name] for name in _SCALARS), kind, [*config.values()], [*tiling_data.values()]])
    kept = {key: value for key, value in group.items() if key not in _LEFT_OUT}
    return ascii(kept | {"field_names": list(kinds), "rows": json.dumps(rows, separators=(",", ":"))})
