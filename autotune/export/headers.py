"""C++ headers that fill a tiling struct at run time."""

from typing import Any

from ascend_kernels.targets.cann_samples.dense import streamk_workspace_bytes
from autotune.export.render import render
from autotune.export.selection import Interval, intervals_of, one_for_each_shape, require_one
from autotune.table import Table
from hwmodel.support.errors import InputError


def cann_samples(table: Table) -> str:
    values = _rows(table, "cann-samples")
    per_channel = {each.problem.scale == "channel" for each in values["intervals"]}
    if len(per_channel) > 1:
        raise InputError("a header serves the per-tensor or the per-channel program, not both; sweep them apart")
    workspace = streamk_workspace_bytes(values["problem"])
    return render("cann_samples.h", per_channel=per_channel.pop(), workspace=workspace, **values)


def ascendc(table: Table) -> str:
    return render("ascendc.h", **_rows(table, "ascendc"))


def _rows(table: Table, target: str) -> dict[str, Any]:
    require_one(table, "dtype", "chip")
    intervals = intervals_of(one_for_each_shape(table), target)
    fields = list(intervals[0].kernel.tiling_data(intervals[0].problem, intervals[0].config))
    rows = [(each, [_cell(each, name) for name in fields]) for each in intervals]
    return {"intervals": intervals, "problem": intervals[0].problem, "fields": fields, "rows": rows}


def _cell(interval: Interval, name: str) -> str:
    return "kM" if name in interval.m_fields else str(int(interval.tiling[name]))
