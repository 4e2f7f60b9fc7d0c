"""Finds the chip that a user means."""

import json
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from hwmodel.chips.chip import Chip, listed_chip
from hwmodel.chips.chip_file import chip_from_data, read_chip_file
from hwmodel.support.yaml_files import parse_yaml

CHIP_FILES = (".yaml", ".yml", ".ini")


def load_chip(spec: object) -> Chip:
    """Gives a chip by its name, from a chip file or a CANN platform .ini, or from a chip file's contents.

    The contents are a mapping, or the same as JSON text, which is how tables and leaderboards name such a chip.
    """
    if isinstance(spec, Chip):
        return spec
    text = json.dumps(spec, sort_keys=True, default=_plain) if isinstance(spec, Mapping) else str(spec)
    if text.startswith("{"):
        return _inline_chip(text)
    return read_chip_file(Path(text)) if text.lower().endswith(CHIP_FILES) else listed_chip(spec)


def _plain(value: Any) -> Any:
    """Turns what JSON does not know, such as a NumPy number, into what it does."""
    return dict(value) if isinstance(value, Mapping) else value.item() if hasattr(value, "item") else str(value)


@lru_cache(maxsize=64)
def _inline_chip(text: str) -> Chip:
    return replace(chip_from_data(parse_yaml(text, "chip"), "chip"), inline=text)
