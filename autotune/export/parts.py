"""Picks the groups of a table that go into one export.

Every command imports this at its start, so chips and types are imported only where they are used.
"""

from collections.abc import Sequence
from os.path import realpath
from typing import Any

from autotune.table import Group, Table
from hwmodel.support.errors import InputError
from hwmodel.support.parsing import squash


def part_of(table: Table, dtype: str | None, chip: str | None, target: str | None) -> Table:
    """Keeps the groups that have entries and match what is given."""
    from ascend_kernels.problem_types import dtype_name, scheme_or_dtype

    groups = [group for group in table.groups if group.entries]
    if dtype:
        groups = [group for group in groups if scheme_or_dtype(group.problem) == dtype_name(dtype)] or [
            group for group in groups if group.problem["dtype"] == dtype_name(dtype)
        ]
    if chip:
        groups = _on_chip(groups, chip)
    if target:
        groups = [group for group in groups if squash(group.target) == squash(target)]
    if not groups:
        asked = " ".join(filter(None, (dtype, chip, target)))
        raise InputError(f"the table has no entries for {asked}" if asked else "the table has no entries")
    return _with_groups(table, groups)


def swept_for(table: Table, targets: Sequence[str]) -> Table:
    """Keeps the groups that may hold kernels of these targets. Where none does, the exporter is left to say why."""
    groups = [group for group in table.groups if group.target in (*targets, "any")]
    return _with_groups(table, groups) if targets and groups else table


def require_one(table: Table, *options: str) -> None:
    from ascend_kernels.problem_types import scheme_or_dtype

    for option in options:
        problems = (group.problem | {"dtype": scheme_or_dtype(group.problem)} for group in table.groups)
        if len(values := sorted({str(problem[option]) for problem in problems})) > 1:
            raise InputError(f"this format serves one {option}; pick one with --{option}: {', '.join(values)}")


def one_for_each_shape(table: Table) -> list[Group]:
    """For formats that find an entry by its sizes and transposes alone. As in a lookup, cold L2 goes before warm."""
    shapes: dict[tuple[Any, ...], list[Group]] = {}
    for group in table.groups:
        shape = (
            group.problem.get("groups", 1),
            *(group.problem.get(name) for name in ("k", "n", "trans_a", "trans_b")),
        )
        shapes.setdefault(shape, []).append(group)
    chosen = [[group for group in alike if "l2" not in group.unusual] or alike for alike in shapes.values()]
    for first, *others in chosen:
        if others:
            raise InputError(
                f"a header cannot tell {first} for {first.target} from {others[0]} for {others[0].target}; "
                "pick one with --target, or sweep them apart"
            )
    return [alike[0] for alike in chosen]


def _on_chip(groups: list[Group], chip: str) -> list[Group]:
    """A chip file is known by the path that it had, whether or not it is still there."""
    from hwmodel.chips.loading import load_chip

    if by_path := [group for group in groups if group.problem["chip"] == realpath(chip)]:
        return by_path
    spec = load_chip(chip).spec
    return [group for group in groups if group.problem["chip"] == spec] or [
        group for group in groups if group.soc == spec and not group.data["altered"]
    ]


def _with_groups(table: Table, groups: list[Group]) -> Table:
    from ascend_kernels.problem_types import scheme_or_dtype

    kept = {
        "dtypes": sorted({scheme_or_dtype(group.problem) for group in groups}),
        "chips": [name for name in table.data["chips"] if any(name in (g.soc, g.problem["chip"]) for g in groups)],
        "groups": [group.data for group in groups],
    }
    return Table(table.data | kept)
