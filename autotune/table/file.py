"""table.json: reading it, and its text."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from autotune.table.lookup import Table
from autotune.table.schema import FORMAT_VERSION, checked_table
from hwmodel.support.errors import InputError
from hwmodel.support.files import read_json

_OPENED = ("groups", "candidates", "defaults", "remarks", "entries")  # lists with a line for each item


def load_table(path: Path | str) -> Table:
    """Reads the table in a table.json, or in a sweep's folder.

    >>> _ = autotune.sweep(shapes=[[64, 512, 512]], out="tuned")
    >>> load_table("tuned").lookup(m=64, k=512, n=512).tiling_data["m"]
    64
    """
    path = Path(path) / "table.json" if Path(path).is_dir() else path
    data = read_json(path)
    if not isinstance(data, dict) or "format_version" not in data:
        raise InputError(f"{path}: not a table of autotune; give it the table.json that a sweep writes")
    if data["format_version"] != FORMAT_VERSION or type(data["format_version"]) is not int:
        raise InputError(
            f"{path}: its format version is {json.dumps(data['format_version'])[:20]}, and this autotune reads "
            f"version {FORMAT_VERSION}; run the sweep again, or upgrade"
        )
    return Table(checked_table(data, f"{path}: damaged"))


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

    whole = text(data, "", True)
    checked_table(json.loads(whole), "the new table.json")  # never write what could not be read back
    return whole
