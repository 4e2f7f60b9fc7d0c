"""A sweep's shapes from a CSV file: the user's own list, another tuner's, or one that `import` wrote."""

from contextlib import suppress
from pathlib import Path

import pandas as pd

from autotune.files.configs_csv import SPELLINGS
from autotune.files.csv import numbers
from autotune.files.problem_columns import read_problems
from autotune.profiles.clock import at_clock
from autotune.sweeps.scope import PROBLEM_OPTIONS
from hwmodel.chips.chip import listed_chip
from hwmodel.support.errors import InputError

_SPELLINGS = SPELLINGS | {"layer": "name", "count": "calls", "assumed": "assumed", "op": "op"}
_USED = ("name", "m", "k", "n", "calls", "profiled_us", "op", "target", *PROBLEM_OPTIONS)
_WRITTEN_BY_IMPORT = {"kernel_us", "calls", "assumed"}


def read_shape_list(source: Path | pd.DataFrame, label: str, limit: int) -> tuple[dict[int, dict[str, str]], list[str]]:
    """Gives each line's shape as the keys of a sweep file, and notes on how the file was read."""
    frame, notes = read_problems(source, spellings=_SPELLINGS)
    if not 0 < len(frame) <= limit:
        raise InputError(f"{label}: has {len(frame):,} shapes, and needs between 1 and the limit of {limit:,}")
    if strange := [name for name in frame if name not in _SPELLINGS.values()]:
        notes.append(f"Columns of {Path(label).name} that the sweep does not know and ignores: {', '.join(strange)}.")
    if "profiled_us" not in frame and set(frame) >= _WRITTEN_BY_IMPORT:
        frame = frame.rename(columns={"kernel_us": "profiled_us"})
    if {"profiled_us", "chip", "clock_mhz"} <= set(frame):
        frame = frame.assign(chip=_chips_at_their_clock(frame, label))
    is_of_weights = "profiled_us" in frame or "base_m" not in frame  # and not one field of a config that was tried
    used = frame.columns.intersection([*_USED, *["layout"] * is_of_weights])
    rows = {
        line: {name: cell for name, cell in zip(used, cells, strict=True) if cell}
        for line, *cells in frame[used].itertuples()
    }
    return rows, notes


def _chips_at_their_clock(frame: pd.DataFrame, label: str) -> pd.Series:
    """Puts each listed chip at the lowest clock that its rows show, so that predictions compare with the profile."""
    lowest_mhz = numbers(frame, "clock_mhz", label).groupby(frame["chip"]).min().dropna()
    specs = {}
    for name, clock_mhz in lowest_mhz.items():
        with suppress(InputError):  # a file stays as it is, and a wrong name is reported with its line
            specs[name] = at_clock(listed_chip(name), clock_mhz).spec
    return frame["chip"].replace(specs)
