"""Measured rows with a known tiling decide the table's entry at the m that ran."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from ascend_kernels.batch import Batch
from ascend_kernels.config import decode
from ascend_kernels.kernel import Proposal
from ascend_kernels.problem import SIZES
from autotune.accuracy.uncertainty import time_ranges
from autotune.files.configs_csv import cells_of, kernel_times, read_candidates
from autotune.space.settings import Settings
from autotune.sweeps.entries import Pin
from autotune.sweeps.tasks import Measured, Task
from autotune.table.sources import MEASURED, MODEL
from autotune.tuning.policy import Policy
from autotune.tuning.search import Search
from hwmodel.support.errors import InputError


def with_measurements(tasks: Sequence[Task], path: Path) -> tuple[list[Task], str]:
    """Gives the tasks, each with its own rows of the file, and a note on how many rows belong to the sweep."""
    rows: dict[tuple[Any, ...], list[tuple[int, Measured]]] = {}
    legal: set[int] = set()
    socs = dict.fromkeys(task.problem.chip.name for task in tasks)
    for target, chip in dict.fromkeys((task.options.target, task.problem.chip) for task in tasks):
        candidates = read_candidates(path, target, required=("kernel_us",), chip=chip)
        frame = candidates.frame
        times = kernel_times(frame, path).to_numpy()
        if len(socs) > 1 and len(unnamed := frame.index[(cells_of(frame, "chip") == "") & ~np.isnan(times)]):
            raise InputError(f"{path}, line {unnamed[0]}: name the chip that ran it; the sweep has {', '.join(socs)}")
        failed = ((cells_of(frame, "source") == MEASURED) & (cells_of(frame, "reason") != "")).to_numpy()
        checked = (cells_of(frame, "checked").str.lower() == "true").to_numpy()
        for group in (each.legal() for each in candidates.groups):
            for place, row in enumerate(group.rows.tolist()):
                p = group.problem.with_sizes(**{name: int(getattr(group.problem, name)[place]) for name in SIZES})
                if failed[row] or not np.isnan(times[row]):
                    legal.add(row)
                    what = group.kernel.target, group.kernel.name, decode(group.configs[place])
                    time_us = None if failed[row] else float(times[row])
                    found = Measured(p.m, *what, time_us, p.chip.clock_mhz, bool(checked[row]))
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


def measured_batch(search: Search, rows: Sequence[Measured]) -> tuple[Batch, np.ndarray]:
    """Gives each config of one m with the median of its times, or NaN if it ever failed, and where it was checked."""
    clock = Counter(each.clock_mhz for each in rows).most_common(1)[0][0]  # times at two clocks do not compare
    kernels = {(kernel.target, kernel.name): kernel for kernel in search.settings.offered}
    runs: dict[Any, tuple[Proposal, list[Measured]]] = {}
    for each in rows:
        if (kernel := kernels.get((each.target, each.kernel))) and (each.clock_mhz == clock or each.time_us is None):
            proposal = Proposal(kernel, each.config)
            runs.setdefault(proposal.key, (proposal, []))[1].append(each)
    batch = Batch.of(search.problem, [proposal for proposal, _ in runs.values()], search.settings.offered)
    all_times = ([each.time_us for each in own] for _, own in runs.values())
    times = [np.nan if None in own else median(filter(None, own)) for own in all_times]
    return batch.with_times(np.array(times, float)), np.array([any(e.checked for e in own) for _, own in runs.values()])


def decide(search: Search, settings: Settings, measured: Batch, checked: np.ndarray) -> tuple[Pin | None, str]:
    """Gives the entry that one m's measurements call for, if any, and why it is not one of them, if it is not.

    `settings` are the search's own, with what max_kernels leaves.
    """
    m, defaults = np.array([search.problem.m]), search.defaults
    ran = ~np.isnan(measured.time_us)
    contending = ran & np.isin(measured.config_labels, defaults.contenders(m).config_labels)
    predicted = defaults.fallbacks(m)
    default_us = float(measured.time_us[contending].min()) if contending.any() else None
    default = measured[contending].proposal(int(measured.time_us[contending].argmin())) if default_us else None
    # Where the default was not measured, a measurement must beat all that it is likely to take.
    least_us = time_ranges(predicted).low_us[0] if np.isfinite(predicted.time_us[0]) else np.inf
    policy = Policy(defaults.measured(measured[contending], least_us), search.options.min_gain, measured=True)

    is_built = np.all([ran, *(allows(measured) for allows in settings.filters)], axis=0)
    eligible = (contending | search.settings.usable(measured)) & ran & policy.admitted(measured)
    rows = np.flatnonzero(eligible & is_built)
    rows = rows if default_us else rows[policy.replaces_default(measured[rows])]
    for place, fault in policy.checked_ranking(measured[rows]):
        if not fault:
            kernel, config = measured.proposal(row := rows[place])
            proposal = Proposal(kernel, config | settings.extras[0])
            was_faster = (eligible & ~is_built & (measured.time_us < measured.time_us[row])).any()
            pin = Pin(proposal, MEASURED, float(measured.time_us[row]), default_us, bool(checked[row]), default=default)
            return pin, "max_kernels leaves no build for the fastest" * bool(was_faster)
    if not eligible.any():
        return None, "they failed, or the settings or hazards rule them out"
    if not (eligible & is_built).any():
        return None, "max_kernels leaves no build for them"
    why = "the default was not measured, and none is clearly under its predicted range"
    # Where the model would have recommended one of them, the device has spoken against its advice.
    if search.policy.replaces_default(measured[eligible].timed()).any() and settings.usable(predicted)[0]:
        return Pin(predicted.proposal(0), MODEL, float(predicted.time_us[0]), float(predicted.time_us[0])), why
    return None, why
