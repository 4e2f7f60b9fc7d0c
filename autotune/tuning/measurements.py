"""A file of the user's measurements: its rows by problem, and the config that the rows of one problem call for."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import inf, isclose
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ascend_kernels.batch import Batch
from ascend_kernels.config import Config, decode
from ascend_kernels.kernel import Proposal
from ascend_kernels.problem import SIZES, Problem
from autotune.accuracy.uncertainty import time_ranges
from autotune.evaluators.base import Outcome
from autotune.files.configs_csv import cells_of, kernel_times, read_candidates
from autotune.table.sources import MEASURED
from autotune.tuning.conclusion import batch_of
from autotune.tuning.evidence import SHOWN, weigh
from autotune.tuning.leaderboard import FINAL_RUNS, SEPARATOR
from autotune.tuning.policy import Policy
from autotune.tuning.trials import Trial
from hwmodel.chips.chip import Chip
from hwmodel.support.errors import InputError

UNTUNED_COLUMN = "untuned"  # true in a row without a tiling, whose time is that of the operator's own
_ROUNDING = 0.01  # of times in a file that a spreadsheet has saved


class Measured(NamedTuple):
    """One row of the file."""

    m: int
    target: str
    kernel: str
    config: Config | None  # None where the operator chose its own tiling
    time_us: float | None  # None if it failed on the device
    clock_mhz: float
    checked: bool
    final_us: tuple[float, ...] = ()  # its runs in a final comparison
    reason: str = ""


class MeasurementsFile:
    """The rows that failed or have a time, and whose tiling is legal for the target."""

    def __init__(self, path: Path, target: str | None, chip: Chip):
        candidates = read_candidates(path, target, required=("kernel_us",), chip=chip)
        frame = candidates.frame
        times, reasons = kernel_times(frame, path).to_numpy(), cells_of(frame, "reason").to_numpy()
        failed = (cells_of(frame, "source").str.lower() == MEASURED).to_numpy() & (reasons != "")
        checked, untuned = (_is_true(cells_of(frame, name)) for name in ("checked", UNTUNED_COLUMN))
        final_cells = cells_of(frame, FINAL_RUNS).to_numpy()
        self.row_count = len(frame)
        self.lines_without_chip = frame.index[(cells_of(frame, "chip") == "") & ~np.isnan(times)]
        self.usable: set[int] = set()
        self._rows: dict[tuple[Any, ...], dict[int, Measured]] = {}
        for group in candidates.groups:
            for place, row in enumerate(group.rows.tolist()):
                if (untuned[row] or not group.reasons[place]) and (failed[row] or not np.isnan(times[row])):
                    p = group.problem.with_sizes(**{name: int(getattr(group.problem, name)[place]) for name in SIZES})
                    what = (
                        group.kernel.target,
                        group.kernel.name,
                        None if untuned[row] else decode(group.configs[place]),
                    )
                    time_us = None if failed[row] else float(times[row])
                    final_us = _final_runs(final_cells[row], time_us, f"{path}, line {frame.index[row]}")
                    found = Measured(p.m, *what, time_us, p.chip.clock_mhz, bool(checked[row]), final_us, reasons[row])
                    self._rows.setdefault(_identity(p), {})[row] = found
                    self.usable.add(row)

    def of(self, problem: Problem, lowest_m: int) -> dict[int, Measured]:
        """Gives the problem's rows from this m up to its own, by their place in the file."""
        own = self._rows.get(_identity(problem), {})
        return {row: each for row, each in own.items() if lowest_m <= each.m <= problem.m}


def _is_true(cells: pd.Series) -> np.ndarray:
    return (cells.str.lower() == "true").to_numpy()


def _final_runs(cell: str, time_us: float | None, place: str) -> tuple[float, ...]:
    """Runs whose median is no longer the row's time are out of date, since somebody has measured it again."""
    try:
        runs = tuple(float(each.replace(",", ".")) for each in cell.split(SEPARATOR.strip()) if each.strip())
    except ValueError:
        runs = (inf,)
    if not all(0 < each < inf for each in runs):
        raise InputError(f"{place}: {FINAL_RUNS} must list times such as 41.2; 41.9, not {cell[:40]!r}")
    return runs if runs and time_us and isclose(median(runs), time_us, rel_tol=_ROUNDING) else ()


def _identity(problem: Problem) -> tuple[Any, ...]:
    """A calibrated chip file is still the SoC that ran."""
    return tuple((problem.to_dict() | {"m": 0, "chip": problem.chip.name}).values())


@dataclass(frozen=True)
class MeasuredConfigs:
    """The rows of one m, as one trial for each config. Its time is the median, and it has none if it ever failed."""

    trials: list[Trial]  # `final_us` holds the runs that count for a gain: those of a final comparison, or else all
    batch: Batch
    untuned_us: tuple[float, ...]  # such runs of the operator's own tiling

    @classmethod
    def of(cls, policy: Policy, rows: Sequence[Measured]) -> "MeasuredConfigs":
        offered = policy.defaults.settings.offered
        clock = Counter(each.clock_mhz for each in rows).most_common(1)[0][0]  # times at two clocks do not compare
        rows = [each for each in rows if each.clock_mhz == clock or each.time_us is None]
        has_final = any(each.final_us for each in rows)

        def counted(own: Sequence[Measured]) -> tuple[float, ...]:
            runs = (each.final_us if has_final else [each.time_us] for each in own)
            return tuple(time_us for some in runs for time_us in some if time_us)

        kernels = {(kernel.target, kernel.name): kernel for kernel in offered}
        by_config: dict[Any, tuple[Proposal, list[Measured]]] = {}
        for each in rows:
            if each.config and (kernel := kernels.get((each.target, each.kernel))):
                proposal = Proposal(kernel, each.config)
                by_config.setdefault(proposal.key, (proposal, []))[1].append(each)
        trials = []
        for number, (proposal, own) in enumerate(by_config.values()):
            if failures := [each.reason for each in own if each.time_us is None]:
                trials.append(Trial(proposal, Outcome(reason=failures[0]), number))
            else:
                time_us = median(counted(own) or [each.time_us or inf for each in own])
                outcome = Outcome(time_us, checked=any(each.checked for each in own))
                trials.append(Trial(proposal, outcome, number, counted(own)))
        return cls(trials, batch_of(policy, trials), counted([each for each in rows if not each.config]))

    def contending(self, policy: Policy) -> np.ndarray:
        """Marks the configs of which the fastest is the default: the contenders that ran, in the final if any did."""
        contenders = policy.defaults.contenders(np.array([policy.defaults.problem.m]))
        ran = ~np.isnan(self.batch.time_us) & np.isin(self.batch.config_labels, contenders.config_labels)
        compared = ran & np.array([bool(each.final_us) for each in self.trials], bool)
        return compared if compared.any() else ran


class Decision(NamedTuple):
    trial: Trial | None = None  # the config to use
    why_not: str = ""  # why that is not the fastest, or why there is none
    default: Trial | None = None
    default_us: float | None = None
    gain_range: tuple[float, float] | None = None
    refutes_model: bool = False  # there is none, and one that the model would recommend is among them


def decide(model: Policy, measured: MeasuredConfigs, filters: Sequence[Callable[[Batch], np.ndarray]] = ()) -> Decision:
    """Picks by the measured times. `model` is the search's own policy, and `filters` say what max_kernels leaves."""
    defaults, batch, trials = model.defaults, measured.batch, measured.trials
    ran, contending = ~np.isnan(batch.time_us), measured.contending(model)
    is_default = contending & (np.arange(len(batch)) == np.where(contending, batch.time_us, inf).argmin())
    default = trials[int(is_default.argmax())] if contending.any() else None
    default_us = default.outcome.time_us if default else median(measured.untuned_us or [0]) or None
    # Where the default was not measured, a measurement must beat all that it is likely to take.
    predicted = defaults.fallbacks(np.array([defaults.problem.m]))
    least_us = time_ranges(predicted).low_us[0] if np.isfinite(predicted.time_us[0]) else inf
    policy = Policy(defaults.measured(batch[contending], default_us or least_us), model.min_gain, measured=True)

    is_built = np.all([ran, *(allows(batch) for allows in filters)], axis=0)
    eligible = (contending | defaults.settings.usable(batch)) & ran & policy.admitted(batch)
    is_fallback = contending & policy.defaults.is_fallback(batch)
    runs = [each.final_us if counts else () for each, counts in zip(trials, eligible | is_default, strict=True)]
    evidence = weigh(policy, runs, is_default, is_fallback, measured.untuned_us)
    is_shown = evidence.standing == SHOWN
    rows = np.flatnonzero(eligible & is_built)
    rows = rows if default else rows[policy.replaces_default(batch[rows]) & is_shown[rows]]
    for row, fault in evidence.checked_ranking(policy, batch, rows, is_fallback):
        if not fault:
            was_faster = (eligible & is_shown & ~is_built & (batch.time_us < batch.time_us[row])).any()
            gain_range = None if np.isnan(evidence.low[row]) else (float(evidence.low[row]), float(evidence.high[row]))
            why_not = "max_kernels leaves no build for the fastest" * bool(was_faster)
            return Decision(trials[row], why_not, default, default_us, gain_range)
    if not eligible.any():
        return Decision(why_not="they failed, or the settings or hazards rule them out")
    if not (eligible & is_built).any():
        return Decision(why_not="max_kernels leaves no build for them")
    why_not = "the default was not measured, and none is clearly under its predicted range"
    return Decision(
        why_not="none is clearly faster than the default" if default_us else why_not,
        refutes_model=bool(model.replaces_default(batch[eligible].timed()).any()),
    )
