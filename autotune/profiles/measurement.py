"""Launches of one problem and config, as one row of the measurement CSV."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import median
from typing import Any

import pandas as pd

from ascend_kernels.config import FIELDS
from ascend_kernels.problem import PROBLEM_FIELDS, Problem, make_problem
from autotune.profiles.msprof import CLOCK_TOLERANCE, Launch

_TIMES = {"kernel_us": "duration_us"} | {name: name for name in ("mac_us", "mte1_us", "mte2_us", "fixpipe_us")}
_RESULTS = (*_TIMES, "calls", "op", "name", "assumed", "source")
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
    operators: Counter[str] = field(default_factory=Counter)  # launches by op type, where the profile has it

    @property
    def op(self) -> str:
        """The operator that ran most of the launches, such as MatMulV3, or "" if the profile does not say."""
        return max(self.operators, key=self.operators.__getitem__, default="")

    @property
    def calls(self) -> int:
        return len(self.launches)

    @property
    def profiled_us(self) -> float:
        """The median time of one call."""
        return median(launch.duration_us or 0.0 for launch in self.launches)

    @property
    def total_us(self) -> float:
        """The time of all calls together."""
        return sum(launch.duration_us or 0.0 for launch in self.launches)

    @property
    def clock_mhz(self) -> float | None:
        """The clock at which the launches ran, if their counters show it."""
        return median(self.clocks_mhz) if self.clocks_mhz else None

    def cells(self) -> dict[str, Any]:
        """Medians, since a kernel's first launch is often far slower than the rest."""
        cells = self.problem.to_dict() | dict(self.config)
        for column, name in _TIMES.items():
            if times := [time for launch in self.launches if (time := getattr(launch, name)) is not None]:
                cells[column] = round(median(times), 4)
        if self.clock_mhz and abs(self.clock_mhz / self.problem.chip.clock_mhz - 1) > CLOCK_TOLERANCE:
            cells["clock_mhz"] = round(self.clock_mhz)
        return {name: int(value) if isinstance(value, bool) else value for name, value in cells.items()} | {
            "calls": self.calls,
            "op": self.op,
            "name": self.launches[0].name,
            "assumed": ";".join(name for name in _COLUMNS if name in self.assumed),
            "source": ";".join(sorted(self.sources)),
        }


def to_frame(measurements: Sequence[Measurement]) -> pd.DataFrame:
    """Optional problem columns appear only where some row uses them."""
    rows = [measurement.cells() for measurement in measurements]
    usual = make_problem(m=1, k=1, n=1).to_dict()
    used = {name for row in rows for name, value in row.items() if name not in usual or value != usual[name]}
    if all(row["dtype_b"] == row["dtype"] for row in rows):
        used.discard("dtype_b")
    else:
        used.add("dtype_b")
    return pd.DataFrame(rows, columns=[name for name in _COLUMNS if name in used or name in _ALWAYS], dtype=object)
