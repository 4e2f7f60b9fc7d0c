"""The part of a table that is exported, checked again against the rules, since anyone can edit a table."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ascend_kernels.config import FIELDS, Config, to_records
from ascend_kernels.kernel import Kernel
from ascend_kernels.problem import Problem, make_problem
from ascend_kernels.problem_types import dtype_name, scheme_or_dtype
from ascend_kernels.targets import TARGETS, find_kernel
from autotune.table import Group, Table
from hwmodel.chips.chip import load_chip
from hwmodel.chips.chip_file import altered_capacities
from hwmodel.support.errors import InputError
from hwmodel.support.parsing import one_of


@dataclass(frozen=True)
class Interval:
    """One entry of a table."""

    group: Group
    problem: Problem  # at m_min
    m_max: int
    kernel: Kernel
    config: Config
    tiling: dict[str, Any]
    m_fields: list[str]  # those of `tiling` that hold m

    def __str__(self) -> str:
        return f"the entry for m {self.problem.m} to {self.m_max}, {self.group},"


def part_of(table: Table, dtype: str | None, chip: str | None, target: str | None) -> Table:
    groups = [group for group in table.groups if group.entries]
    if dtype:
        groups = [group for group in groups if scheme_or_dtype(group.problem) == dtype_name(dtype)]
    if chip:
        spec = load_chip(chip).spec
        groups = [group for group in groups if group.problem["chip"] == spec] or [
            group for group in groups if group.soc == spec and not group.data["altered"]
        ]
    if target:
        groups = [group for group in groups if group.target == one_of("target", target, TARGETS)]
    if not groups:
        asked = " ".join(filter(None, (dtype, chip, target)))
        raise InputError(f"the table has no entries for {asked}" if asked else "the table has no entries")
    kept = {
        "dtypes": sorted({scheme_or_dtype(group.problem) for group in groups}),
        "chips": [name for name in table.data["chips"] if any(name in (g.soc, g.problem["chip"]) for g in groups)],
        "groups": [group.data for group in groups],
    }
    return Table(table.data | kept)


def require_one(table: Table, *options: str) -> None:
    for option in options:
        if len(values := sorted({str(group.problem[option]) for group in table.groups})) > 1:
            raise InputError(f"this format serves one {option}; pick one with --{option}: {', '.join(values)}")


def one_for_each_shape(table: Table) -> list[Group]:
    """For formats that find an entry by its sizes and transposes alone. As in a lookup, cold L2 goes before warm."""
    shapes: dict[tuple[Any, ...], list[Group]] = {}
    for group in table.groups:
        shapes.setdefault(tuple(group.problem.get(name) for name in ("k", "n", "trans_a", "trans_b")), []).append(group)
    chosen = [[group for group in alike if "l2" not in group.unusual] or alike for alike in shapes.values()]
    for first, *others in chosen:
        if others:
            raise InputError(
                f"a header cannot tell {first} for {first.target} from {others[0]} for {others[0].target}; "
                "pick one with --target, or sweep them apart"
            )
    return [alike[0] for alike in chosen]


def intervals_of(groups: list[Group], target: str) -> list[Interval]:
    """Every entry, if all are legal programs of this target."""
    return [interval for group in groups for interval in _checked(group, target)]


def problem_of(group: Group) -> Problem:
    """At its highest m. A chip file is read again, and must still describe the chip that was tuned for."""
    problem = make_problem(**group.problem | {"m": group.entries[-1]["m_max"]})
    chip = problem.chip
    if (chip.name, chip.cores, altered_capacities(chip)) != (group.soc, group.cores, group.data["altered"]):
        raise InputError(f"{chip.spec} is no longer the chip that the table was tuned for; run the sweep again")
    return problem


def _checked(group: Group, target: str) -> list[Interval]:
    problem = problem_of(group)
    kernels = {name: find_kernel(problem, name, group.target) for name in {entry["kernel"] for entry in group.entries}}
    intervals = [
        Interval(
            group,
            problem.with_sizes(m=entry["m_min"]),
            entry["m_max"],
            kernels[entry["kernel"]],
            _whole(problem, kernels[entry["kernel"]], entry),
            entry["tiling_data"],
            entry["m_fields"],
        )
        for entry in group.entries
    ]
    for each in intervals:
        if each.kernel.target != target:
            raise InputError(
                f"{each} runs {each.kernel.name} of target {each.kernel.target}, which {target} does not have; "
                f"sweep with target {target}, or pick such entries with --target"
            )
    for kernel in kernels.values():
        _require_legal(kernel, [each for each in intervals if each.kernel is kernel])
    for each in intervals:
        holds_m = all(each.tiling.get(name) == each.problem.m for name in each.m_fields)
        if not holds_m or each.tiling != each.kernel.tiling_data(each.problem, each.config):
            raise InputError(f"{each} has tiling_data that its config does not give; run the sweep again")
    return intervals


def _whole(problem: Problem, kernel: Kernel, entry: dict[str, Any]) -> Config:
    """Gives the entry's config, with any field that was added since the table was written."""
    stored = entry["config"]
    return stored if stored.keys() >= FIELDS.keys() else kernel.complete(problem.with_sizes(m=entry["m_min"]), stored)


def _require_legal(kernel: Kernel, intervals: list[Interval]) -> None:
    """At both ends of each interval."""
    problem = intervals[0].problem
    ends = np.array([(each.problem.m, each.m_max) for each in intervals]).ravel()
    records = to_records(*(each.config for each in intervals)).repeat(2)
    for place in np.flatnonzero(~kernel.legal(problem.with_sizes(m=ends), records)):
        interval = intervals[place // 2]
        reason = kernel.broken_rules(problem.with_sizes(m=int(ends[place])), interval.config)[0]
        raise InputError(f"{interval} is illegal: {reason}")
