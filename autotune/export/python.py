"""The table's own lookup, as a module that needs only the standard library."""

from autotune.export.result import Export, Request, hazard_lines
from autotune.table import Group, Table, python_module
from hwmodel.support.errors import InputError


def lookup_module(request: Request) -> Export:
    groups, summary = [], []
    for group in request.table.groups:
        try:
            groups.append(_with_hazards(group))
        except InputError as error:  # a lookup needs neither the chip nor the kernel, so it is still written
            groups.append(group)
            summary.append(f"the hazards of {group} are unknown: {error}")
    table = Table(request.table.data | {"groups": [group.data for group in groups]})
    hazards = hazard_lines((group, entry) for group in groups for entry in group.entries)
    return Export({request.out: python_module(table)}, summary, hazards)


def _with_hazards(group: Group) -> Group:
    if all("hazards" in entry for entry in group.entries):
        return group
    from autotune.export.intervals import intervals_in  # it loads the kernels, which only an older table needs

    return Group(group.data | {"entries": [each.entry for each in intervals_in(group)]})
