"""C++ headers that fill a tiling struct at run time."""

from typing import Any

from ascend_kernels.targets.cann_samples.dense import streamk_workspace_bytes
from autotune.export.intervals import Interval, intervals_of
from autotune.export.parts import one_for_each_shape, require_one
from autotune.export.render import render
from autotune.export.result import Export, Request
from hwmodel.support.errors import InputError


def cann_samples(request: Request) -> Export:
    values = _rows(request)
    per_channel = {each.problem.scale == "channel" for each in values["intervals"]}
    if len(per_channel) > 1:
        raise InputError("a header serves the per-tensor or the per-channel program, not both; sweep them apart")
    workspace = streamk_workspace_bytes(values["problem"])
    return Export({request.out: render("cann_samples.h", per_channel=per_channel.pop(), workspace=workspace, **values)})


def ascendc(request: Request) -> Export:
    return Export({request.out: render("ascendc.h", **_rows(request))})


def _rows(request: Request) -> dict[str, Any]:
    require_one(request.table, "dtype", "chip")
    intervals = intervals_of(one_for_each_shape(request.table), request.targets)
    fields = list(intervals[0].kernel.tiling_data(intervals[0].problem, intervals[0].config))
    for each in intervals:
        if each.tiling.keys() != set(fields):
            raise InputError(
                f"a header fills one struct, and {each} needs another than {intervals[0]} so sweep them apart"
            )
    rows = [(each, [_cell(each, name) for name in fields]) for each in intervals]
    return {"intervals": intervals, "problem": intervals[0].problem, "fields": fields, "rows": rows}


def _cell(interval: Interval, name: str) -> str:
    return "kM" if name in interval.entry["m_fields"] else str(int(interval.tiling[name]))
