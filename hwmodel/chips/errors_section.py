"""The `errors` section of a chip file. `autotune calibrate` writes it, and `autotune.accuracy` says what it means."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypedDict

import yaml

from hwmodel.support.errors import InputError
from hwmodel.support.files import MIB

_LARGEST_ERROR = 50.0  # as a natural logarithm: far beyond any time that a measurement file may hold
_LARGEST_CELL = 1e6
_MOST_ROWS = 1024


class ErrorsSection(TypedDict):
    sizes: dict[str, float]
    lean: float
    bias: float
    landmarks: dict[str, list[float]]
    draws: dict[str, list[float]]


def checked_errors(section: ErrorsSection, path: Path | str) -> ErrorsSection:
    """Refuses numbers that no calibration could have written."""
    sizes = {f"sizes.{name}": size for name, size in section["sizes"].items()}
    for name, value in (sizes | {"lean": section["lean"], "bias": section["bias"]}).items():
        least = -_LARGEST_ERROR if name == "bias" else 0
        if not least <= value <= _LARGEST_ERROR:
            raise InputError(f"{path}: errors.{name} must be from {least:g} to {_LARGEST_ERROR:g}, not {value:g}")
    for name, table in (("landmarks", section["landmarks"]), ("draws", section["draws"])):
        lengths = {len(column) for column in table.values()}
        if len(lengths) > 1 or max(lengths, default=0) > _MOST_ROWS:
            raise InputError(f"{path}: errors.{name}: the lists must be of one length, at most {_MOST_ROWS}")
        if not all(abs(cell) <= _LARGEST_CELL for column in table.values() for cell in column):
            raise InputError(f"{path}: errors.{name}: every value must be a number within {_LARGEST_CELL:g} of 0")
    return section


def errors_lines(errors: Mapping[str, Any]) -> list[str]:
    text = yaml.safe_dump({"errors": dict(errors)}, default_flow_style=None, sort_keys=False, width=MIB)
    return ["# How far predictions for this chip may be off. Written by `autotune calibrate`.", *text.splitlines()]
