"""table.json: its format, and the checks that keep a damaged one from being misread."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from autotune.table.lookup import Table
from hwmodel.support.errors import InputError
from hwmodel.support.files import read_json

FORMAT_VERSION = 1

_TABLE = {
    **{"complete": bool, "model_fingerprint": str, "job_fingerprint": str, "loss": dict},
    **{"dtypes": list, "chips": list, "spellings": dict, "groups": list},
}
_GROUP = {
    **{"names": list, "problem": dict, "unusual": list, "soc": str, "cores": int, "target": str},
    **{"altered": dict, "candidates": list, "entries": list},
}
_PROBLEM = {"k": int, "n": int, "dtype": str, "chip": str}
_ENTRY = {
    **{"m_min": int, "m_max": int, "kernel": str, "config": dict, "tiling_data": dict, "m_fields": list},
    **{"source": str, "workspace_bytes": int, "time_us": list, "default_us": list},
}


def load_table(path: Path | str) -> Table:
    """The table in a table.json, or in a sweep's folder."""
    path = Path(path) / "table.json" if Path(path).is_dir() else path
    data = read_json(path)
    if not isinstance(data, dict) or "format_version" not in data:
        raise InputError(f"{path}: not a table of autotune; give it the table.json that a sweep writes")
    if data["format_version"] != FORMAT_VERSION or type(data["format_version"]) is not int:
        raise InputError(
            f"{path}: its format version is {json.dumps(data['format_version'])[:20]}, and this autotune reads "
            f"version {FORMAT_VERSION}; run the sweep again, or upgrade"
        )
    try:
        _check(data)
    except InputError as error:
        raise InputError(f"{path}: damaged: {error}") from None
    return Table(data)


def table_text(data: Mapping[str, Any]) -> str:
    """JSON with a line for each entry. No newline follows the last bracket, so a file cut at any byte is refused."""

    def text(value: Any, indent: str, opened: bool) -> str:
        inner = indent + " "
        if opened and isinstance(value, Mapping):
            items = [f"{json.dumps(key)}: {text(item, inner, key in _OPENED)}" for key, item in value.items()]
            return f"{{\n{inner}" + f",\n{inner}".join(items) + f"\n{indent}}}"
        if opened and value:
            items = [text(item, inner, "entries" in item) for item in value]
            return f"[\n{inner}" + f",\n{inner}".join(items) + f"\n{indent}]"
        return json.dumps(value, separators=(",", ":"), allow_nan=False)

    return text(data, "", True)


_OPENED = ("groups", "candidates", "entries")


def _check(data: dict[str, Any]) -> None:
    _require(data, _TABLE, "the table")
    _require(data["spellings"], dict.fromkeys(("dtype", "chip", *data["spellings"]), dict), "spellings")
    _require_texts(data["dtypes"] + data["chips"], "dtypes and chips")
    options = data["spellings"].keys() - {"target"}
    for number, group in enumerate(data["groups"]):
        place = f"groups[{number}]"
        _require(group, _GROUP, place)
        _require(group["problem"], _PROBLEM, f"{place}.problem")
        _require_texts(group["names"] + group["unusual"], place)
        if missing := options.union(group["unusual"]) - group["problem"].keys():
            raise InputError(f"{place}.problem has no {min(missing)}")
        for name, value in group["problem"].items():
            if name not in (*options, "k", "n") or not isinstance(value, int | str) or "\0" in str(value):
                raise InputError(f"{place}.problem.{name[:40]} is not an option with a plain value")
        covered = 0
        for row, entry in enumerate(group["entries"]):
            _require(entry, _ENTRY, f"{place}.entries[{row}]")
            _require_texts(entry["m_fields"], f"{place}.entries[{row}].m_fields")
            if not covered < entry["m_min"] <= entry["m_max"]:
                raise InputError(f"the interval of {place}.entries[{row}] is empty, or out of order")
            covered = entry["m_max"]


def _require(mapping: Any, kinds: Mapping[str, type], place: str) -> None:
    for key, kind in kinds.items():
        if type(mapping) is not dict or type(mapping.get(key)) is not kind:
            raise InputError(f"{place} needs {key}, of type {kind.__name__}")


def _require_texts(values: list[Any], place: str) -> None:
    if not all(type(value) is str for value in values):
        raise InputError(f"{place}: a name is not text")
