"""What a CANN platform .ini says about a chip."""

import configparser
from dataclasses import replace
from pathlib import Path

from hwmodel.chips.chip import Chip, shipped_chips
from hwmodel.support.errors import InputError
from hwmodel.support.files import MIB, read_text
from hwmodel.support.parsing import whole_number

MAX_INI_BYTES = 4 * MIB
_FAMILIES = {"3510": "950", "AIC-C-310": "950", "2201": "910b", "AIC-C-220": "910b"}  # by NpuArch or AIC_version
_KEYS = {
    "cores": ("SoCInfo", "cube_core_cnt"),
    "l2_bytes": ("SoCInfo", "l2_size"),
    "clock_mhz": ("AICoreSpec", "cube_freq"),
    "l1_bytes": ("AICoreSpec", "l1_size"),
    "l0a_bytes": ("AICoreSpec", "l0_a_size"),
    "l0b_bytes": ("AICoreSpec", "l0_b_size"),
    "l0c_bytes": ("AICoreSpec", "l0_c_size"),
    "ub_bytes": ("AICoreSpec", "ub_size"),
    "bias_table_bytes": ("AICoreSpec", "bt_size"),
    "fixpipe_buffer_bytes": ("AICoreSpec", "fb0_size"),
}
_NOT_IN_EVERY_FILE = ("bias_table_bytes", "fixpipe_buffer_bytes")
_HIGHEST_950PR_DDR_RATE = 31


def read_platform_file(path: Path) -> tuple[Chip, dict[str, float]]:
    """A shipped chip of the same family under the file's name, and the capacities that the file gives it.

    The file's memory rates are nominal and several are far from what is measured, so the family's constants stand.
    """
    text = read_text(path, MAX_INI_BYTES)
    ini = configparser.ConfigParser(interpolation=None, inline_comment_prefixes=("#",))
    try:
        ini.read_string("\n".join(line.strip() for line in text.split("\n")), path.name)  # an indent continues nothing
        return _describe(ini)
    except (configparser.Error, InputError) as error:
        raise InputError(f"{path}: {' '.join(str(error).split())[:300]}") from None


def _describe(ini: configparser.ConfigParser) -> tuple[Chip, dict[str, float]]:
    name = _text(ini, "version", "SoC_version")
    architecture = ini.get("version", "NpuArch", fallback="") or _text(ini, "version", "AIC_version")
    if architecture not in _FAMILIES:
        raise InputError(f"{name} has architecture {architecture}; only the 950, 910B1 to B4 and 910_93 are modelled")
    capacities: dict[str, float] = {
        constant: _number(ini, *place)
        for constant, place in _KEYS.items()
        if constant not in _NOT_IN_EVERY_FILE or ini.has_option(*place)
    }
    if not ini.has_section("AICoreMemoryRates"):  # it follows the capacities, so the last of them is whole
        raise InputError("no [AICoreMemoryRates]; is the file cut off?")
    family = {soc: chip for soc, chip in shipped_chips().items() if chip.family == _FAMILIES[architecture]}
    if name in family:
        return family[name], capacities
    relative = next(iter(family.values()))
    return replace(relative, name=name), capacities | {"hbm_tb_s": _hbm_tb_s(ini, name, relative.family)}


def _hbm_tb_s(ini: configparser.ConfigParser, name: str, family: str) -> float:
    """For a SoC that we do not list, by the reasoning that gave the listed ones theirs."""
    if family == "910b":  # ddr_rate is 32 on all of them; cards of 32 GiB have half the bandwidth
        half = ini.get("SoCInfo", "memory_size", fallback="") and _number(ini, "SoCInfo", "memory_size") <= 2**35
        return 0.8 if half else 1.6
    rate = _number(ini, "AICoreMemoryRates", "ddr_rate")
    if "DT" in name or rate > _HIGHEST_950PR_DDR_RATE:
        return round(3.5 * rate / 80, 2)
    return round(rate * 32 * 1650e-6, 2)  # whatever the part's own cores and clock


def _text(ini: configparser.ConfigParser, section: str, key: str) -> str:
    if value := ini.get(section, key, fallback=""):
        return value
    raise InputError(f"no {key} in [{section}]; is it a whole CANN platform file?")


def _number(ini: configparser.ConfigParser, section: str, key: str) -> int:
    return whole_number(key, _text(ini, section, key))
