"""Launches of one problem and config, as one row of the measurement CSV."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import median
from typing import Any

import pandas as pd

from ascend_kernels.config import FIELDS
from ascend_kernels.problem import PROBLEM_FIELDS, Problem
from autotune.profiles.msprof import CLOCK_TOLERANCE, Launch

_TIMES = {"kernel_us": "duration_us"} | {name: name for name in ("mac_us", "mte1_us", "mte2_us", "fixpipe_us")}
_RESULTS = (*_TIMES, "calls", "name", "assumed", "source")
_ALWAYS = ("m", "k", "n", "batch", "dtype", "out_dtype", "trans_a", "trans_b", "chip", "l2", *_RESULTS)
_COLUMNS = (*PROBLEM_FIELDS, "clock_mhz", "target", "kernel", *FIELDS, *_RESULTS)


@dataclass
class Measurement:
    problem: Problem
    config: Mapping[str, Any]  # as much of it as is known
    assumed: set[str] = field(default_factory=set)
    launches: list[Launch] = field(default_factory=list)
    clocks_mhz: list[float] = field(default_factory=list)
    sources: set[str] = field(default_factory=set)

    def cells(self) -> dict[str, Any]:
        """Medians, since a kernel's first launch is often far slower than the rest."""
        cells = self.problem.to_dict() | dict(self.config)
        for column, name in _TIMES.items():
            if times := [time for launch in self.launches if (time := getattr(launch, name)) is not None]:
                cells[column] = round(median(times), 4)
        if self.clocks_mhz and abs(median(self.clocks_mhz) / self.problem.chip.clock_mhz - 1) > CLOCK_TOLERANCE:
            cells["clock_mhz"] = round(median(self.clocks_mhz))
        return {name: int(value) if isinstance(value, bool) else value for name, value in cells.items()} | {
            "calls": len(self.launches),
            "name": self.launches[0].name,
            "assumed": ";".join(name for name in _COLUMNS if name in self.assumed),
            "source": ";".join(sorted(self.sources)),
        }


def to_frame(measurements: Sequence[Measurement]) -> pd.DataFrame:
    """Optional problem columns appear only where some row uses them."""
    rows = [measurement.cells() for measurement in measurements]
    unused = {name: (0, "none") if name in PROBLEM_FIELDS else () for name in _COLUMNS}
    used = {name for row in rows for name, value in row.items() if value not in unused[name]}
    if all(row["dtype_b"] == row["dtype"] for row in rows):
        used.discard("dtype_b")
    return pd.DataFrame(rows, columns=[name for name in _COLUMNS if name in used or name in _ALWAYS], dtype=object)
