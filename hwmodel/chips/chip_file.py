"""Users' own chips: our YAML chip file, and CANN platform files."""

import sys
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any, NotRequired, TypedDict

import yaml

from hwmodel.chips.chip import CAPACITIES, Chip, family_files, listed_chip, shipped_chips
from hwmodel.chips.errors_section import ErrorsSection, checked_errors, errors_lines
from hwmodel.chips.outdated import COPIED, RETIRED, find_outdated
from hwmodel.chips.platform_file import read_platform_file
from hwmodel.support.errors import InputError, unknown
from hwmodel.support.files import MIB, write_atomically
from hwmodel.support.parsing import number, squash
from hwmodel.support.schema import validated
from hwmodel.support.yaml_files import parse_yaml, read_yaml

FORMAT = 1
MAX_NAME_LENGTH = 80
_PART_UNITS = {"cores": "cores", "clock_mhz": "MHz", "hbm_tb_s": "TB/s", "l2_bytes": "B"}
_PART_RANGES = {"cores": (1, 256), "clock_mhz": (100, 10_000), "hbm_tb_s": (0.001, 100), "l2_bytes": (1024, 2**34)}
_BUFFER_RANGE = (1024, 64 * MIB)
_SMALLEST_DIVISOR = 0.001
_LARGEST_TIMING = 100_000


_Word = str | float  # YAML makes a number of a name such as 950, and text of a number in quotes


class _Constant(TypedDict):
    value: _Word
    unit: NotRequired[_Word | None]
    source: NotRequired[_Word | None]


class _ChipFile(TypedDict):
    format: NotRequired[_Word]
    base: _Word
    name: NotRequired[_Word | None]
    measured: NotRequired[list[_Word]]
    constants: NotRequired[dict[str, float | str | _Constant] | None]
    errors: NotRequired[ErrorsSection]


def read_chip_file(path: Path | str) -> Chip:
    try:
        status = Path(path).stat()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    return _read(Path(path), Path(path).resolve(), (status.st_mtime_ns, status.st_size, status.st_ino))


@lru_cache(maxsize=64)
def _read(path: Path, resolved: Path, version: tuple[int, ...]) -> Chip:
    """`version` is there for the cache: every row of a CSV may name the same file."""
    if path.suffix.lower() == ".ini":
        chip = _checked(*read_platform_file(path), path)
    else:
        chip = chip_from_data(read_yaml(path), path)
    return replace(chip, file=str(resolved))


def chip_from_data(data: Any, path: Path | str) -> Chip:
    """Makes a chip from the contents of a chip file. `path` names them in errors."""
    if isinstance(data, dict) and str(data.get("format", FORMAT)) != str(FORMAT):
        raise InputError(f"{path}: format {data['format']!r} is unknown; this version reads format {FORMAT}")
    file: _ChipFile = validated(_ChipFile, data, path)
    try:
        if Path(str(file["base"])).suffix:
            raise InputError(f"should name a chip that `autotune chips` lists, not {file['base']!r}")
        base = listed_chip(file["base"])
    except InputError as error:
        raise InputError(f"{path}: base: {error}") from None
    units, values, sources = _units(base), {}, {}
    for name, given in (file.get("constants") or {}).items():
        constant: _Constant = given if isinstance(given, dict) else {"value": given}
        if name not in units and name not in RETIRED:
            raise InputError(f"{path}: constants: {unknown('constant', name, units)}")
        if name in units and (unit := constant.get("unit")) and squash(unit) != squash(units[name]):
            raise InputError(f"{path}: constants.{name}: the unit must be {units[name]!r}, not {unit!r}")
        values[name], sources[name] = number(f"{path}: {name}", constant["value"]), str(constant.get("source"))
    measured = tuple(map(str, file.get("measured", ())))
    errors = checked_errors(file["errors"], path) if "errors" in file else None
    outdated = find_outdated(base, values, sources, claims_rows=bool(measured) and not errors)
    chip = replace(
        base, name=str(file.get("name") or base.name), measured=() if outdated.measured else measured, errors=errors
    )
    chip = _checked(chip, {name: value for name, value in values.items() if name not in outdated}, path)
    for note in outdated.notes():
        print(f"autotune: {path}: {note}", file=sys.stderr)
    return chip


def _checked(base: Chip, constants: Mapping[str, float], path: Path | str) -> Chip:
    if len(base.name) > MAX_NAME_LENGTH or not base.name.isprintable():
        raise InputError(f"{path}: the chip's name must be one line of at most {MAX_NAME_LENGTH} characters")
    units = _units(base)
    for name, value in constants.items():
        low, high = _allowed_range(name, units[name])
        whole = CAPACITIES.get(name) is int
        if not low <= value <= high or (whole and value % 1):
            kind = "a whole number" if whole else "a number"
            raise InputError(f"{path}: {name} must be {kind} from {low} to {high} ({units[name]}), not {value:.15g}")
    return base.with_constants(constants)


def _units(chip: Chip) -> dict[str, str]:
    return _PART_UNITS | {name: entry["unit"] for name, entry in family_files()[chip.family]["constants"].items()}


def _allowed_range(name: str, unit: str) -> tuple[float, float]:
    if name in CAPACITIES:
        return _PART_RANGES.get(name, _BUFFER_RANGE)
    if unit.endswith("steps"):
        return 1, _LARGEST_TIMING
    rate_or_size = "/" in unit or unit in ("B", "factor", "MHz", "cores") or unit.removeprefix("of ") in CAPACITIES
    return _SMALLEST_DIVISOR if rate_or_size else 0, _LARGEST_TIMING


def altered_capacities(chip: Chip) -> dict[str, int]:
    """The cores and buffer sizes, which decide what is legal, where they are not those of the listed SoC."""
    listed = shipped_chips().get(chip.name, chip)
    names = (name for name in CAPACITIES if name == "cores" or name not in _PART_UNITS)
    return {name: getattr(chip, name) for name in names if getattr(chip, name) != getattr(listed, name)}


def hardware_data(chip: Chip) -> dict[str, Any]:
    """Describes a chip for `chip_from_data`, without its timing constants: enough to tell what is legal on it."""
    base = _base_of(chip)
    changed = {name: getattr(chip, name) for name in CAPACITIES if getattr(chip, name) != getattr(base, name)}
    return {"base": base.name, "name": chip.name, "constants": changed}


def _base_of(chip: Chip) -> Chip:
    family = {soc: each for soc, each in shipped_chips().items() if each.family == chip.family}
    return family.get(chip.name) or next(iter(family.values()))


def write_chip_file(chip: Chip, path: Path | str, sources: Mapping[str, str]) -> None:
    """Writes every constant. `sources` says where the new values came from, by constant."""
    base = _base_of(chip)
    units, shipped = _units(chip), _constants(base)
    lines = [f"format: {FORMAT}", f"name: {_quoted(chip.name)}", "constants:"]
    for name, value in _constants(chip).items():
        source = sources.get(name) or (COPIED if value == shipped[name] else Path(chip.file).name or "user")
        lines.append(f"  {name}: {{value: {value}, unit: {_quoted(units[name])}, source: {_quoted(source)}}}")
    if chip.measured:
        lines.append(f"measured: [{', '.join(map(_quoted, chip.measured))}]")
    lines += errors_lines(chip.errors) if chip.errors else []
    lines += ["# Last and in quotes, so that a file that was cut off is refused.", f"base: {_quoted(base.name)}"]
    text = "\n".join(lines)
    chip_from_data(parse_yaml(text, path), path)  # never write what could not be read back
    write_atomically(path, text)


def _constants(chip: Chip) -> dict[str, float]:
    return {name: getattr(chip, name) for name in CAPACITIES} | dict(chip.timing)


def _quoted(text: str) -> str:
    return yaml.safe_dump(text, default_style='"', allow_unicode=True, width=MIB).strip()
