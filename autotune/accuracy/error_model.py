"""What a calibration has learnt about its own errors. Shipped families and users' chips store the same things."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from hwmodel.chips.chip import Chip

SHIPPED_ERRORS = Path(__file__).parent / "data" / "errors.json"

Table = Mapping[str, list[float]]  # columns of equal length, by name


@dataclass(frozen=True, eq=False)
class ErrorModel:
    """Errors are natural logarithms of measured over predicted time."""

    sizes: Mapping[str, float]  # of each of `exposure.CAUSES`
    lean: float  # by how much of their size the causes in `exposure.LEANING` make a config slower than predicted
    bias: float  # the error that all predictions share
    landmarks: Table  # the measured configs, by their `likeness.COORDINATES`
    draws: Table  # from the posterior of the fitted constants, as differences from the chip's values
    measured: frozenset[str]  # the marks that measurements have cleared

    def to_data(self) -> dict[str, Any]:
        """Gives what a chip file stores under `errors`."""
        return {name: getattr(self, name) for name in ("sizes", "lean", "bias", "landmarks", "draws")}


@cache
def shipped_errors(family: str) -> ErrorModel:
    """A family without measurements errs as the least accurate one does, and is far from all that was measured."""
    families = json.loads(SHIPPED_ERRORS.read_bytes())
    if family in families:
        return ErrorModel(**families[family] | {"measured": frozenset(families[family]["measured"])})
    worst = max(map(shipped_errors, families), key=lambda each: sum(each.sizes.values()))
    return replace(worst, landmarks={}, draws={}, measured=frozenset())


@cache
def errors_of(chip: Chip) -> ErrorModel:
    """Gives the family's error model, with whatever the user's own calibration has changed or added."""
    shipped = shipped_errors(chip.family)
    measured = shipped.measured | set(chip.measured)
    if not (own := chip.errors):
        return replace(shipped, measured=measured) if chip.measured else shipped
    return ErrorModel(
        sizes={name: own["sizes"].get(name, size) for name, size in shipped.sizes.items()},
        lean=own["lean"],
        bias=own["bias"],
        landmarks=joined(shipped.landmarks, own["landmarks"]),
        draws={name: column for name, column in own["draws"].items() if name in chip.timing} or shipped.draws,
        measured=measured,
    )


def joined(first: Table, second: Table) -> Table:
    """Appends one table to another. A table with other columns, as another release may have stored, is left out."""
    if first.keys() != second.keys():
        return first or second
    return {name: [*first[name], *second[name]] for name in first}
