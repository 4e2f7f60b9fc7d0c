"""Chips: capacities, timing constants and supported types, read from the data files in `chips/`."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from hwmodel.support.errors import InputError, unknown
from hwmodel.support.parsing import squash

CHIP_FOLDER = Path(__file__).parent


@dataclass(frozen=True)
class InputType:
    """What the cube does with one format of A."""

    macs_per_cycle: int
    pairs_with: list[str]
    outputs: list[str]  # the usual one first, here and below
    scaled_outputs: list[str]
    biases: list[str]
    widens: list[str] = field(default_factory=list)  # narrower formats of B, which the vector cores turn into A's
    dequantised_outputs: list[str] = field(default_factory=list)  # where the vector cores apply the scales


@dataclass(frozen=True)
class Chip:
    name: str  # the SoC
    family: str
    cores: int
    clock_mhz: float
    hbm_tb_s: float
    l2_bytes: int
    l1_bytes: int
    l0a_bytes: int
    l0b_bytes: int
    l0c_bytes: int
    ub_bytes: int
    bias_table_bytes: int
    fixpipe_buffer_bytes: int
    timing: Mapping[str, float]  # the timer's constants
    types: Mapping[str, InputType]
    ub_linked: bool  # whether L0C writes to UB, and UB to L1. If not, vector work goes through global memory
    file: str = ""  # the user's file, if it came from one
    inline: str = ""  # the user's mapping as JSON, if it came from one
    measured: tuple[str, ...] = ()  # what the user's calibration covered, such as "dtype int8"
    errors: Mapping[str, Any] | None = None  # what that calibration learnt about its errors, as the file stores it

    def __hash__(self) -> int:
        return hash((self.name, self.file, self.inline))

    @property
    def spec(self) -> str:
        """What to give `--chip` to get this chip again."""
        return self.file or self.inline or self.name

    def with_constants(self, constants: Mapping[str, float]) -> "Chip":
        """This chip with other values for some capacities or timing constants."""
        for name in constants:
            if name not in CAPACITIES and name not in self.timing:
                raise unknown("chip constant", name, [*CAPACITIES, *self.timing])
        capacities: dict[str, Any] = {
            name: kind(constants[name]) for name, kind in CAPACITIES.items() if name in constants
        }
        timing = {name: float(constants.get(name, value)) for name, value in self.timing.items()}
        return replace(self, timing=timing, **capacities)


CAPACITIES: dict[str, Any] = {each.name: each.type for each in fields(Chip) if each.type in (int, float)}


@cache
def family_files() -> dict[str, Any]:
    """The shipped data files by family. Each constant there has a value, a unit and a source."""
    files = [yaml.load(path.read_bytes(), yaml.CSafeLoader) for path in sorted(CHIP_FOLDER.glob("*.yaml"))]
    return {file["family"]: file for file in files}


@cache
def shipped_chips() -> dict[str, Chip]:
    chips = {}
    for family, file in family_files().items():
        constants = {name: entry["value"] for name, entry in file["constants"].items()}
        timing = {name: float(value) for name, value in constants.items() if name not in CAPACITIES}
        shared = {name: value for name, value in constants.items() if name in CAPACITIES}
        shared["ub_linked"] = file["ub_linked"]
        types = {name: InputType(**entry) for name, entry in file["types"].items()}
        for part in file["parts"]:
            own = {name: value for name, value in part.items() if name != "socs"}
            for soc in part["socs"]:
                chips[soc] = Chip(name=soc, family=family, timing=timing, types=types, **(shared | own))
    return chips


def short_names() -> dict[str, str]:
    return {name: soc for file in family_files().values() for name, soc in file["short_names"].items()}


@cache
def _chips_by_spelling() -> dict[str, Chip]:
    socs = {soc: soc for soc in shipped_chips()} | short_names()
    return {squash(name).removeprefix("ascend"): shipped_chips()[soc] for name, soc in socs.items()}


def listed_chip(spec: object) -> Chip:
    """Gives a chip by its short name or its SoC's name."""
    try:
        return _chips_by_spelling()[squash(spec).removeprefix("ascend")]
    except KeyError:
        error = unknown("chip", spec, short_names())
        raise InputError(f"{error}, a SoC that `autotune chips` lists, or a .yaml or .ini file") from None
