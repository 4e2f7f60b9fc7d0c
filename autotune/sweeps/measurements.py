"""Measured rows with a known tiling decide the table's entry at the m that ran."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from statistics import median
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ascend_kernels.config import Config, decode
from ascend_kernels.kernel import Proposal
from ascend_kernels.numerics.spot_check import spot_check
from ascend_kernels.problem import SIZES
from autotune.evaluators.base import Outcome
from autotune.files.configs_csv import cells_of, kernel_times, read_candidates
from autotune.sweeps.entries import Pin
from autotune.sweeps.ranges.rows import Family
from autotune.table.sources import MEASURED
from autotune.tuning.leaderboard import make_leaderboard, recommend
from autotune.tuning.policy import Policy
from autotune.tuning.search import Search
from autotune.tuning.trials import Trial
from hwmodel.support.errors import InputError

if TYPE_CHECKING:
    from autotune.sweeps.tasks import Task


class Measured(NamedTuple):
    m: int
    kernel: str
    config: Config
    time_us: float
    clock_mhz: float


def with_measurements(tasks: Sequence["Task"], path: Path) -> tuple[list["Task"], str]:
    """The tasks, each with its own rows of the file, and a note on how many of them serve."""
    rows: dict[tuple[Any, ...], list[tuple[int, Measured]]] = {}
    legal: set[int] = set()
    socs = dict.fromkeys(task.problem.chip.name for task in tasks)
    for target, chip in dict.fromkeys((task.options.target, task.problem.chip) for task in tasks):
        candidates = read_candidates(path, target, required=("kernel_us",), chip=chip)
        frame = candidates.frame
        times = kernel_times(frame, path).to_numpy()
        if len(socs) > 1 and len(unnamed := frame.index[(cells_of(frame, "chip") == "") & ~np.isnan(times)]):
            raise InputError(f"{path}, line {unnamed[0]}: name the chip that ran it; the sweep has {', '.join(socs)}")
        for group in (each.legal() for each in candidates.groups):
            for place, row in enumerate(group.rows.tolist()):
                p = group.problem.with_sizes(**{name: int(getattr(group.problem, name)[place]) for name in SIZES})
                if not np.isnan(times[row]):
                    legal.add(row)
                    found = Measured(p.m, group.kernel.name, decode(group.configs[place]), times[row], p.chip.clock_mhz)
                    rows.setdefault((target, chip, *_identity(p)), []).append((row, found))
    used, given = set(), []
    for task in tasks:
        own = rows.get((task.options.target, task.problem.chip, *_identity(task.problem)), [])
        own = [(row, each) for row, each in own if task.low <= each.m <= task.high]
        used |= {row for row, _ in own}
        given.append(replace(task, measured=tuple(each for _, each in own)))
    unused = {
        "have no measured time, or no legal tiling of the target": len(times) - len(legal),
        "are for a shape, dtype, chip or l2 that is not in the sweep": len(legal) - len(used),
    }
    reasons = "".join(f"; {count} {why}" for why, count in unused.items() if count)
    return (
        given,
        f"{len(used)} of the {len(times)} rows of {path.name} are measurements of the sweep's shapes{reasons}.",
    )


def _identity(problem: Any) -> tuple[Any, ...]:
    """A calibrated chip file is still the SoC that ran."""
    return tuple((problem.to_dict() | {"m": 0, "chip": problem.chip.name}).values())


def decided(family: Family, rows: Sequence[Measured]) -> Pin | None:
    """The recommendation among the measurements of one m; None if the settings or hazards rule them all out."""
    search = Search(family.at(rows[0].m), family.search.options)
    clock = Counter(each.clock_mhz for each in rows).most_common(1)[0][0]  # times at two clocks do not compare
    runs: dict[Any, tuple[Proposal, list[float]]] = {}
    for each in rows:
        if each.clock_mhz == clock and any(kernel.name == each.kernel for kernel in family.kernels):
            proposal = Proposal(family.kernel(each.kernel), each.config | family.settings.extras[0])
            runs.setdefault(proposal.key, (proposal, []))[1].append(float(each.time_us))
    trials = [Trial(proposal, Outcome(median(times)), number) for number, (proposal, times) in enumerate(runs.values())]
    if not trials:
        return None
    contenders = {each.key for each in search.contenders}
    defaults = [each for each in trials if each.proposal.key in contenders]
    default = min(defaults, key=lambda each: each.outcome.time_us or 0.0, default=None)
    reference = default.proposal if default else search.predicted_default[0].reference
    policy = Policy(search.problem, reference, search.options.min_gain, search.allow_nz, measured=True)
    usable = family.usable(family.rows(rows[0].m, [each.proposal for each in trials]))
    excluded = {each.proposal.key for each, ok in zip(trials, usable, strict=True) if not ok}
    board = make_leaderboard(trials, policy, source=MEASURED, vendor=(), excluded=excluded, default=default)
    board["allowed"] &= board["admitted"]
    while (row := recommend(board)) is not None:
        proposal, time_us = trials[row].proposal, float(board["time_us"][row])
        if spot_check(search.problem, proposal.config).passed:
            return Pin(proposal, MEASURED, time_us, default.outcome.time_us if default else None)
        board.loc[row, "reason"] = "failed verification"
    return None
