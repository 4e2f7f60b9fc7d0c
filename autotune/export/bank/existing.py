"""The banks that a user already has: in the folder that is written, and where CANN looks without TUNE_BANK_PATH."""

import json
import os
import struct
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ascend_kernels.targets.cann.bank import VARIABLE, Key, key_id
from hwmodel.support.errors import InputError
from hwmodel.support.files import read_text

_REQUIRED = ("id", "info_dict", "knowledge", "op", "version")


class Line(NamedTuple):
    text: str
    key: Key
    id: int | None  # as the loader works it out; None for a key of a form that we do not know


def read_bank(path: Path) -> list[Line]:
    """Gives a bank file's lines, if there is such a file. Blank ones are dropped, since they stall CANN's loader."""
    if not path.exists():
        return []
    texts = enumerate(read_text(path).split("\n"), 1)
    return [_line(text, f"{path}, line {number}") for number, text in texts if text.strip()]


def hidden_banks(out: Path) -> list[Path]:
    """Finds the banks that CANN reads now, or would by default, and will not once the variable names `out`."""
    if cache := os.environ.get("ASCEND_CACHE_PATH"):
        roots = [Path(cache, "aoe_data")]
    else:
        roots = [Path.home() / "Ascend" / release / "data/aoe/custom/op" for release in ("cann", "latest")]
    if current := os.environ.get(VARIABLE):
        roots.insert(0, Path(current))
    others = dict.fromkeys(root.resolve() for root in roots if root.resolve() != out.resolve())
    return [root for root in others if any(root.glob("*/unified_bank/*.json"))]


def _line(text: str, place: str) -> Line:
    try:
        entry = json.loads(text, parse_float=_whole_if_it_is)
        if entry.keys() >= set(_REQUIRED):
            with suppress(KeyError):
                return Line(text, entry["info_dict"], key_id(entry["info_dict"]))
            return Line(text, entry["info_dict"], None)
    except (ValueError, RecursionError, AttributeError, TypeError, OverflowError, struct.error):
        pass  # not JSON, not an object, or a key whose fields are not numbers
    raise InputError(
        f"{place}: not a bank entry, which is one line of JSON with {', '.join(_REQUIRED)}, and numbers in its key. "
        "Such a line can hang CANN's loader; mend or remove it, or choose another folder"
    )


def _whole_if_it_is(text: str) -> float:
    return int(number) if (number := float(text)).is_integer() else number
