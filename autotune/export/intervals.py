"""A table's entries with their problems and kernels, checked again against the rules, since anyone can edit a table."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ascend_kernels.config import FIELDS, Config, to_records
from ascend_kernels.kernel import Kernel
from ascend_kernels.problem import Problem, make_problem
from ascend_kernels.targets import kernels_named
from autotune.export.hazards import hazards_between
from autotune.export.result import hazard_lines
from autotune.table import Group
from hwmodel.chips.chip import Chip, shipped_chips
from hwmodel.chips.chip_file import altered_capacities, chip_from_data
from hwmodel.chips.loading import load_chip
from hwmodel.support.errors import InputError


@dataclass(frozen=True)
class Interval:
    """One entry of a table."""

    group: Group
    entry: Mapping[str, Any]  # as stored, with its times and their source; `hazards` is worked out anew
    problem: Problem  # at m_min
    kernel: Kernel
    config: Config  # whole

    @property
    def m_max(self) -> int:
        return self.entry["m_max"]

    @property
    def tiling(self) -> dict[str, Any]:
        """The tiling data at m_min."""
        return self.entry["tiling_data"]

    def __str__(self) -> str:
        return f"the entry for m {self.problem.m} to {self.m_max}, {self.group},"


def intervals_of(groups: Iterable[Group], targets: Sequence[str]) -> list[Interval]:
    """Gives every entry, if all are legal programs of these targets."""
    intervals = [each for group in groups for each in intervals_in(group, targets)]
    for each in intervals:
        _require_own_tiling(each)
    return intervals


def intervals_in(group: Group, targets: Sequence[str] = ()) -> list[Interval]:
    """Gives a group's entries with their hazards, if all are legal. With `targets`, no other's kernel may be there."""
    problem, intervals = problem_of(group), []
    for name in dict.fromkeys(entry["kernel"] for entry in group.entries):
        kernel = kernel_of(group, problem, name, targets)
        own = [_interval(group, entry, problem, kernel) for entry in group.entries if entry["kernel"] == name]
        if targets and kernel.target not in targets:
            wanted = " or ".join(targets)
            raise InputError(
                f"{own[0]} runs {kernel.name} of target {kernel.target}, which {wanted} does not have; "
                f"sweep with target {wanted}, or pick such entries with --target"
            )
        _require_legal(kernel, own)
        configs, ends = [each.config for each in own], [(each.problem.m, each.m_max) for each in own]
        for each, hazards in zip(own, hazards_between(problem, kernel, configs, ends), strict=True):
            intervals.append(replace(each, entry={**each.entry, "hazards": list(hazards.values())}))
    return sorted(intervals, key=lambda each: each.m_max)


def hazards_of(intervals: Iterable[Interval]) -> list[str]:
    """Gives the `hazards` of an Export that holds these intervals."""
    return hazard_lines((each.group, each.entry) for each in intervals)


def problem_of(group: Group) -> Problem:
    """Gives a group's problem at its highest m."""
    return make_problem(**group.problem | {"m": group.entries[-1]["m_max"], "chip": _chip_of(group)})


def kernel_of(group: Group, problem: Problem, name: str, targets: Sequence[str]) -> Kernel:
    """Finds a kernel in the group's target. Under `any`, one of `targets` goes before others of the same name."""
    return min(kernels_named(problem, name, group.target), key=lambda kernel: kernel.target not in targets)


def whole_config(problem: Problem, kernel: Kernel, stored: Config) -> Config:
    """Gives a stored config with any field that was added since the table was written."""
    return stored if stored.keys() >= FIELDS.keys() else kernel.complete(problem, stored)


def _interval(group: Group, entry: Mapping[str, Any], problem: Problem, kernel: Kernel) -> Interval:
    at_m = problem.with_sizes(m=entry["m_min"])
    return Interval(group, entry, at_m, kernel, whole_config(at_m, kernel, entry["config"]))


def _chip_of(group: Group) -> Chip:
    """Gives the chip that was tuned for. Only a table of 0.1.0 for an unlisted SoC needs its chip file."""
    spec, hardware = group.problem["chip"], group.data.get("hardware")
    if hardware is None and spec != group.soc and group.soc in shipped_chips():
        hardware = {"base": group.soc, "constants": group.data["altered"]}
    chip = load_chip(spec) if hardware is None else replace(chip_from_data(hardware, f"the chip of {group}"), file=spec)
    if (chip.name, chip.cores, altered_capacities(chip)) != (group.soc, group.cores, group.data["altered"]):
        raise InputError(f"{spec} is no longer the chip that the table was tuned for; run the sweep again")
    return chip


def _require_legal(kernel: Kernel, intervals: list[Interval]) -> None:
    """Checks both ends of each interval."""
    problem = intervals[0].problem
    ends = np.array([(each.problem.m, each.m_max) for each in intervals]).ravel()
    records = to_records(*(each.config for each in intervals)).repeat(2)
    for place in np.flatnonzero(~kernel.legal(problem.with_sizes(m=ends), records)):
        interval = intervals[place // 2]
        reason = kernel.broken_rules(problem.with_sizes(m=int(ends[place])), interval.config)[0]
        raise InputError(f"{interval} is illegal: {reason}")


def _require_own_tiling(each: Interval) -> None:
    holds_m = all(each.tiling.get(name) == each.problem.m for name in each.entry["m_fields"])
    unread = {name: each.tiling[name] for name in each.kernel.unread_fields if type(each.tiling.get(name)) is int}
    if not holds_m or each.tiling != each.kernel.tiling_data(each.problem, each.config) | unread:
        raise InputError(f"{each} has tiling_data that its config does not give; run the sweep again")
