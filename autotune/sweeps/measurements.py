"""Measured rows with a known tiling decide the table's entry at the m that ran."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ascend_kernels.kernel import Proposal
from autotune.space.settings import Settings
from autotune.sweeps.assignments import Assignment
from autotune.sweeps.entries import Pin
from autotune.table.sources import MEASURED, MODEL
from autotune.tuning.measurements import MeasuredConfigs, MeasurementsFile, decide
from autotune.tuning.policy import Policy
from hwmodel.support.errors import InputError


def with_measurements(assignments: Sequence[Assignment], path: Path) -> tuple[list[Assignment], str]:
    """Gives the assignments, each with its own rows of the file, and a note on how many rows belong to the sweep."""
    readings = dict.fromkeys((assignment.options.target, assignment.problem.chip) for assignment in assignments)
    files = {(target, chip): MeasurementsFile(path, target, chip) for target, chip in readings}
    socs, any_file = dict.fromkeys(chip.name for _, chip in files), next(iter(files.values()))
    if len(socs) > 1 and len(unnamed := any_file.lines_without_chip):
        raise InputError(f"{path}, line {unnamed[0]}: name the chip that ran it; the sweep has {', '.join(socs)}")
    rows = [
        files[assignment.options.target, assignment.problem.chip].of(assignment.problem, assignment.low)
        for assignment in assignments
    ]
    used, usable = set[int]().union(*rows), set[int]().union(*(each.usable for each in files.values()))
    unused = {
        "have no measured time, or no legal tiling of the target": any_file.row_count - len(usable),
        "are for a shape, dtype, chip or l2 that is not in the sweep": len(usable) - len(used),
    }
    reasons = "".join(f"; {count} {why}" for why, count in unused.items() if count)
    return (
        [replace(assignment, measured=tuple(own.values())) for assignment, own in zip(assignments, rows, strict=True)],
        f"{len(used)} of the {any_file.row_count} rows of {path.name} are measurements of the sweep's shapes{reasons}.",
    )


def measured_pin(model: Policy, settings: Settings, measured: MeasuredConfigs) -> tuple[Pin | None, str]:
    """Gives the entry that one m's measurements call for, if any, and why it is not one of them, if it is not.

    `settings` are the search's own, with what max_kernels leaves.
    """
    decision = decide(model, measured, settings.filters)
    if (trial := decision.trial) and (measured_us := trial.outcome.time_us):
        proposal = Proposal(trial.proposal.kernel, trial.proposal.config | settings.extras[0])
        figures = (measured_us, decision.default_us, trial.outcome.checked, decision.gain_range)
        return Pin(
            proposal, MEASURED, *figures, decision.default.proposal if decision.default else None
        ), decision.why_not
    predicted = model.defaults.fallbacks(np.array([model.defaults.problem.m]))
    if decision.refutes_model and np.isfinite(time_us := float(predicted.time_us[0])) and settings.usable(predicted)[0]:
        return Pin(predicted.proposal(0), MODEL, time_us, time_us), decision.why_not
    return None, decision.why_not
