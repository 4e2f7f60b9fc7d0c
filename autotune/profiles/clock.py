"""The chip at the clock that a profile shows."""

from autotune.profiles.msprof import CLOCK_TOLERANCE
from hwmodel.chips.chip import Chip
from hwmodel.chips.loading import load_chip

CLOCKS_MHZ = (500, 3000)  # beyond these, a counter is wrong


def at_clock(chip: Chip, clock_mhz: float | None) -> Chip:
    """Gives the chip at this clock. For a listed chip the result's `spec` has the clock too; a file's cannot."""
    is_plausible = clock_mhz is not None and CLOCKS_MHZ[0] <= clock_mhz <= CLOCKS_MHZ[1]
    if not clock_mhz or not is_plausible or abs(clock_mhz / chip.clock_mhz - 1) <= CLOCK_TOLERANCE:
        return chip
    constants = {"clock_mhz": round(clock_mhz)}
    if chip.spec == chip.name:
        return load_chip({"base": chip.name, "constants": constants})
    return chip.with_constants(constants)
