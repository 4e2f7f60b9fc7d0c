"""What an audit found, as data."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from ascend_kernels.problem import Problem
from ascend_kernels.targets import ANY
from autotune.explanation.bottleneck import Bottleneck
from autotune.explanation.hints import Hint

BANK, KERNEL = "bank", "kernel"  # the kinds of action beside the hints


@dataclass(frozen=True)
class Profiled:
    """One problem as the profile has it."""

    problem: Problem  # on the chip at the profile's clock
    nz: bool  # whether B has the NZ layout
    op: str
    calls: int
    profiled_us: float  # the median call
    assumed: tuple[str, ...] = ()  # what the profile does not record

    @property
    def total_us(self) -> float:
        """The time of all calls, if none were slower than the median for being the first."""
        return self.calls * self.profiled_us


@dataclass(frozen=True)
class Row(Profiled):
    """Times are those of one call. Headroom, and the actions' savings, are those of all calls."""

    limit: str = ""  # which physical limit is the higher: cube or hbm
    limit_us: float = 0.0
    best_us: float | None = None  # None where no config is legal
    range_us: list[float] | None = None
    target: str | None = None  # of the kernel that takes `best_us`
    kernel: str | None = None
    config: dict[str, Any] | None = None  # its tuned fields
    bottleneck: Bottleneck | None = None  # of that kernel
    uncalibrated: list[str] = field(default_factory=list)
    headroom_us: float = 0.0
    headroom_low_us: float = 0.0  # the low end of its range
    actions: list[Hint] = field(default_factory=list)  # the least work first
    tune_for: str | None = None  # the target of the first action that is a sweep
    notes: list[str] = field(default_factory=list)

    @property
    def has_kernel(self) -> bool:
        """Whether a kernel that we know could run it. If not, `best_us` is only what the chip could do."""
        return self.target not in (None, ANY.name)

    @property
    def saves_us(self) -> float:
        """What the best one of the actions saves."""
        return max((action.saves_us for action in self.actions), default=0.0)

    def to_dict(self) -> dict[str, Any]:
        chip = self.problem.chip
        return vars(self) | {
            "problem": self.problem.to_dict() | {"soc": chip.name, "clock_mhz": chip.clock_mhz},
            "bottleneck": self.bottleneck and asdict(self.bottleneck),
            "actions": [asdict(action) for action in self.actions],
        }


@dataclass(frozen=True, repr=False)
class Findings:
    rows: list[Row]  # the largest headroom first
    profiled_us: float  # all launches of the rows
    device_us: float  # all launches in the profile, matmuls or not
    unread_us: float  # matmuls that could not be audited
    notes: list[str]
    written: tuple[Path, ...] = ()

    @property
    def headroom_us(self) -> float:
        return sum(row.headroom_us for row in self.rows)

    @property
    def headroom_low_us(self) -> float:
        return sum(row.headroom_low_us for row in self.rows)

    @property
    def unexplained_us(self) -> float:
        """The headroom of rows that may have none: the tiling that we believe ran is as fast as our best."""
        return sum(row.headroom_us for row in self.rows if not row.headroom_low_us)

    @property
    def saves_us(self) -> float:
        """What the best action of each row saves, changes to the problems included."""
        return sum(row.saves_us for row in self.rows)

    @property
    def frame(self) -> pd.DataFrame:
        """A line for each row. `actions` lists their kinds."""
        return pd.DataFrame([_cells(row) for row in self.rows])

    def to_dict(self) -> dict[str, Any]:
        totals = (
            "device_us",
            "profiled_us",
            "unread_us",
            "headroom_us",
            "headroom_low_us",
            "unexplained_us",
            "saves_us",
        )
        return {name: getattr(self, name) for name in totals} | {
            "headroom_share": self.headroom_us / self.device_us,
            "rows": [row.to_dict() for row in self.rows],
            "notes": self.notes,
            "written": list(map(str, self.written)),
        }


def _cells(row: Row) -> dict[str, Any]:
    problem, (low_us, high_us) = row.problem, row.range_us or (None, None)
    return {
        **{name: getattr(problem, name) for name in ("m", "k", "n", "batch", "groups", "trans_a", "trans_b", "bias")},
        **{"dtype": problem.dtype_label, "soc": problem.chip.name},
        **{name: getattr(row, name) for name in ("op", "calls", "profiled_us", "limit_us", "best_us")},
        **{"low_us": low_us, "high_us": high_us},
        **{name: getattr(row, name) for name in ("headroom_us", "headroom_low_us", "saves_us", "target", "kernel")},
        "bottleneck": row.bottleneck and row.bottleneck.kind,
        "actions": " ".join(action.kind for action in row.actions),
    }
