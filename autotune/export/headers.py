"""C++ headers that fill a tiling struct at run time."""

from typing import Any

from ascend_kernels.problem import Problem
from ascend_kernels.targets.cann_samples.dense import streamk_workspace_bytes
from autotune.export.intervals import Interval, hazards_of, intervals_of
from autotune.export.parts import one_for_each_shape, require_one
from autotune.export.render import render
from autotune.export.result import Export, Request
from hwmodel.support.errors import InputError

# The fields of cann-samples' structs that hold the problem, and the arguments of Lookup that they must equal.
_SIZE_FIELDS = {"groupNum": "groups", "m": "m", "k": "k", "n": "n", "kSize": "k", "nSize": "n"}
_LONGEST_UNCHECKED_ROW = 65535  # values of an ND operand on the 910B


def cann_samples(request: Request) -> Export:
    intervals = _intervals(request)
    problem = intervals[0].problem
    per_channel = {each.problem.scale == "channel" for each in intervals}
    if len(per_channel) > 1:
        raise InputError("a header serves the per-tensor or the per-channel program, not both; sweep them apart")
    parts = []  # the grouped programs have a struct, and so a namespace, of their own
    for grouped in (False, True):
        if own := [each for each in intervals if ("groupNum" in each.tiling) == grouped]:
            programs = {each.kernel.name: each.kernel.executable(problem) for each in own if each.kernel.executable}
            parts.append(_rows(own, grouped) | {"programs": programs})
    text = render(
        "cann_samples.h",
        problem=problem,
        per_channel=per_channel.pop(),
        workspace=streamk_workspace_bytes(problem),
        parts=parts,
        sizes=_SIZE_FIELDS,
    )
    executables = ", ".join(name for part in parts for name in part["programs"].values())
    return Export({request.out: text}, [f"edit {executables} as the header's first lines show"], hazards_of(intervals))


def ascendc(request: Request) -> Export:
    intervals = _intervals(request)
    long_rows = dict.fromkeys(str(each.group) for each in intervals if _needs_intrinsics_check(each))
    summary = [
        "for cube-only kernels (ASCENDC_CUBE_ONLY): launch usedCoreNum blocks, read after SetTiling",
        *(f"set intrinsicsCheck in the kernel's MatmulConfig for {shape}" for shape in long_rows),
    ]
    text = render("ascendc.h", problem=intervals[0].problem, long_rows=long_rows, **_rows(intervals))
    return Export({request.out: text}, summary, hazards_of(intervals))


def _intervals(request: Request) -> list[Interval]:
    require_one(request.table, "dtype", "chip")
    return intervals_of(one_for_each_shape(request.table), request.targets)


def _rows(intervals: list[Interval], grouped: bool = False) -> dict[str, Any]:
    first = intervals[0]
    fields = list(first.kernel.tiling_data(first.problem, first.config))
    for each in intervals:
        if each.tiling.keys() != set(fields):
            raise InputError(f"a header fills one struct, and {each} needs another than {first} so sweep them apart")
    rows = [(each, [_cell(each, name) for name in fields]) for each in intervals]
    return {"fields": fields, "rows": rows, "grouped": grouped}


def _cell(interval: Interval, name: str) -> str:
    return "kM" if name in interval.entry["m_fields"] else str(int(interval.tiling[name]))


def _needs_intrinsics_check(interval: Interval) -> bool:
    p: Problem = interval.problem
    row_a = interval.m_max if p.trans_a else p.k
    row_b = 0 if interval.config["layout"] == "nz" else p.k if p.trans_b else p.n
    return p.chip.family == "910b" and max(row_a, row_b) > _LONGEST_UNCHECKED_ROW
