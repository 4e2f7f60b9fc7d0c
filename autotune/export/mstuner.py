"""A search space for mstuner_catlass that holds only our top candidates."""

from typing import Any

from ascend_kernels.config import Config
from ascend_kernels.problem import Problem
from ascend_kernels.targets import find_kernel
from ascend_kernels.targets.catlass.common import on_a2
from ascend_kernels.targets.shared import needs
from autotune.export.catlass import layouts
from autotune.export.intervals import problem_of, whole_config
from autotune.export.parts import require_one
from autotune.export.render import render
from autotune.export.result import Export, Request
from hwmodel.support.errors import InputError

_DTYPES = ("fp16", "bf16", "fp32", "int8")
_BUILT_IN = {"buffer_depth": 2, "l0_buffers": 2, "l0c_buffers": 1, "unit_flag": True}  # in its kernel templates


def search_space(request: Request) -> Export:
    require_one(request.table, "chip")
    operations: list[dict[str, Any]] = []
    left_out: dict[str, None] = {}
    for group in request.table.groups:
        problem = problem_of(group)
        for candidate in (*group.entries, *group.data["candidates"]):
            if not isinstance(candidate, dict) or not isinstance(candidate.get("config"), dict):
                raise InputError(f"a candidate for {group} has no config; run the sweep again")
            if reason := _refusal(problem, str(candidate.get("kernel")), candidate["config"]):
                left_out[reason] = None
            elif (operation := _operation(problem, candidate["config"])) not in operations:
                operations.append(operation)
    if not operations:
        raise InputError(f"mstuner can build none of the table's candidates: {next(iter(left_out))}")
    kernel_type, arch = ("00_basic_matmul", "A2") if on_a2(problem) else ("43_ascend950_basic_matmul", "ASCEND_950")
    return Export(
        {
            request.out: render(
                "mstuner.py", kernel_type=kernel_type, arch=arch, operations=operations, left_out=left_out
            )
        }
    )


def _refusal(problem: Problem, name: str, config: Config) -> str | None:
    if problem.groups > 1:
        return "this format is for its basic matmul, which has no groups; use format catlass"
    if problem.dtype not in _DTYPES or needs(problem):
        return f"it has no {next(iter(needs(problem)), problem.dtype)} kernel"
    if name != "pingpong":
        return f"it builds only CATLASS's pingpong kernel, not {name}; sweep with target catlass and kernel pingpong"
    kernel = find_kernel(problem, name, "catlass")
    config = whole_config(problem, kernel, config)
    if broken := kernel.broken_rules(problem, config):
        return broken[0]
    for field, value in _BUILT_IN.items():
        if config[field] != value:
            return f"its kernels have {field} {value}, not {config[field]}"
    return None


def _operation(problem: Problem, config: Config) -> dict[str, Any]:
    kernel = find_kernel(problem, "pingpong", "catlass")
    config = whole_config(problem, kernel, config)
    tiling = kernel.tiling_data(problem, config)
    layout_a, layout_b = layouts(problem.trans_a, problem.trans_b, config["layout"])
    return {
        "l1": [int(size) for size in tiling["L1TileShape"]],
        "l0": [int(size) for size in tiling["L0TileShape"]],
        "operands": {
            "a": (problem.dtype, layout_a),
            "b": (problem.dtype_b, layout_b),
            "c": (problem.out_dtype, "RowMajor"),
        },
        "swizzle": tiling["BlockScheduler"],
    }
