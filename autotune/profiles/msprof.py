"""The launches in msprof's op_summary, kernel_details and `msprof op` files, and the chip that their counters show."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, median

from autotune.profiles.table import Row, figure, read_rows
from hwmodel.chips.chip import Chip, short_names
from hwmodel.chips.loading import load_chip
from hwmodel.support.errors import InputError

_PIPES = ("mac_us", "scalar_us", "mte1_us", "mte2_us", "fixpipe_us")
_CORE_TIME_SLACK = 1.5  # a core time beyond this many task durations comes from a broken counter
CLOCK_TOLERANCE = 0.01


@dataclass(frozen=True)
class Launch:
    """One run of a kernel. A figure that the profile lacks is None."""

    name: str
    duration_us: float | None
    mac_us: float | None
    scalar_us: float | None
    mte1_us: float | None
    mte2_us: float | None
    fixpipe_us: float | None
    icache_miss_rate: float | None

    @classmethod
    def of(cls, row: Row) -> "Launch":
        pipes = {name: figure(row, name) for name in _PIPES}
        if has_broken_counter(row) or not any(pipes.values()):  # some versions write zeros for no reading
            pipes = dict.fromkeys(_PIPES)
        duration, miss_rate = figure(row, "duration") or None, figure(row, "icache_miss_rate")
        return cls(name=row.get("name", ""), duration_us=duration, icache_miss_rate=miss_rate, **pipes)


def read_op_summary(path: Path | str) -> list[Launch]:
    """The launches of an op_summary or kernel_details file, in the order in which they started."""
    rows = read_rows(path, required=("name", "duration"))
    if all(figure(row, "start") is not None for row in rows):
        rows.sort(key=lambda row: float(row["start"]))
    return [Launch.of(row) for row in rows]


def has_broken_counter(row: Row) -> bool:
    return (figure(row, "core_time") or 0) > _CORE_TIME_SLACK * (figure(row, "duration") or 0)


def pipe_file_beside(path: Path) -> Path | None:
    """The PipeUtilization file that `msprof op` wrote with this OpBasicInfo file."""
    found = sorted(path.parent.glob("*PipeUtilization*.csv"))
    if len(found) > 1:
        found = [each for each in found if each.name == path.name.replace("OpBasicInfo", "PipeUtilization")]
    return found[0] if found else None


def mean_of_cube_cores(path: Path) -> Row:
    """A PipeUtilization file's times, averaged over the cores as op_summary gives them."""
    cubes = [row for row in read_rows(path, required=("sub_block",)) if row["sub_block"].lower().startswith("cube")]
    readings = {name: [value for row in cubes if (value := figure(row, name)) is not None] for name in _PIPES}
    return {name: str(fmean(values)) for name, values in readings.items() if values}


def clock_mhz(row: Row) -> float | None:
    if stated := figure(row, "frequency"):
        return stated
    cycles, core_time, blocks = (figure(row, name) for name in ("cycles", "core_time", "blocks"))
    return cycles / core_time / blocks if cycles and core_time and blocks and not has_broken_counter(row) else None


def observed_chip(rows: Sequence[Row]) -> tuple[int, int] | None:
    """Cube cores and MHz, as far as these launches' counters show them."""
    timed = [(row, clock) for row in rows if (clock := clock_mhz(row))]
    if not timed:
        return None
    clock = median(clock for _, clock in timed)
    # Utilisation is the share of all the chip's cube cycles, so it gives the cores even when few were launched.
    cores = [
        100 * cycles / clock / duration / share
        for row, _ in timed
        if (share := figure(row, "utilization"))
        and (duration := figure(row, "duration"))
        and (cycles := figure(row, "cycles"))
    ]
    count = median(cores) if cores else max(figure(row, "blocks") or 0 for row, _ in timed)
    return (round(count), round(clock)) if count < 1e4 and clock < 1e5 else None


def likely_chip(observed: tuple[int, int] | None) -> Chip:
    """The one common part with these cores and the highest listed clock that this one reaches."""
    if observed is None:
        raise InputError("it does not say which chip ran it; give --chip")
    cores, clock = observed
    common = {name: load_chip(name) for name in short_names()}
    fitting = {name: chip for name, chip in common.items() if chip.cores == cores}
    fitting = {name: chip for name, chip in fitting.items() if chip.clock_mhz <= clock * (1 + CLOCK_TOLERANCE)}
    highest = max((chip.clock_mhz for chip in fitting.values()), default=0)
    fitting = {name: chip for name, chip in fitting.items() if chip.clock_mhz == highest}
    if len({(chip.l2_bytes, chip.hbm_tb_s) for chip in fitting.values()}) != 1:
        hint = f", as on {' and '.join(fitting)}" if fitting else ""
        raise InputError(f"its counters show {cores} cube cores at {clock} MHz{hint}; give --chip")
    return next(iter(fitting.values()))
