"""PyPTO's `matmul` and `scaled_mm`. It takes only tile shapes, and is assumed to double-buffer what fits twice.

It accepts an L1 tile that is larger than the L0 tile along M or N. Release 0.2.0 compiles that to the very same
program, so such a config is timed as if the two were equal, and a search leaves step_m and step_n alone.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from ascend_kernels.config import Config
from ascend_kernels.emit.memory_map import SUM_BYTES, l0_operand_bytes, slot_bytes
from ascend_kernels.field import UNVARIED
from ascend_kernels.kernel import LADDER, Kernel, Refusal, Target
from ascend_kernels.problem import Problem
from ascend_kernels.problem_record import shape_of
from ascend_kernels.rule import rule
from ascend_kernels.targets.shared import BIASES, SCALES, Accepts, nested_chunks, unpadded_nz, whole_blocks, whole_steps
from hwmodel.formats import FORMATS
from hwmodel.support.compiled import Ints, Record, ceil_div

MAX_INNER_AXIS = 65535
MAX_OUTER_AXIS = 2**31 - 1
_INPUTS = [name for name in FORMATS if name not in ("int4", "int32")]
_FEATURES = ("mixed formats", "batch", "rounding away")


@rule("PyPTO axes", "m is {value}, and this axis of A holds at most {limit}")
def rows_fit(p: Problem, c: Record) -> tuple[Ints, Ints]:
    return p.m, MAX_INNER_AXIS if p.trans_a else MAX_OUTER_AXIS


@rule("PyPTO L1", "L1 tiles of {step_m} x {step_n} L0 tiles need {value} bytes, and L1 has {limit}")
def l1_tiles_fit(p: Problem, c: Record) -> tuple[Ints, Ints]:
    values = c.step_m * c.base_m * c.k_l1_a + c.step_n * c.base_n * c.k_l1_b
    return values * p.format.bits // 8, p.room("l1")


def _refusal(p: Problem) -> Refusal:
    inner = max(0 if p.trans_a else p.k, p.k if p.trans_b else p.n)
    if inner > MAX_INNER_AXIS or max(p.k, p.n) > MAX_OUTER_AXIS:
        return f"it takes inner axes up to {MAX_INNER_AXIS} and outer ones up to {MAX_OUTER_AXIS}"
    if p.dtype == "tf32" and p.chip.family != "950":
        return f"it has no tf32 on {p.chip.name}"
    if p.dtype == "hif8" and p.scale != "none" and p.out_dtype != "int8":
        return f"it has no {p.out_dtype} output with a scale"
    return Accepts(dict.fromkeys(_INPUTS), features=(*_FEATURES, *BIASES, *SCALES, "relu"))(p)


def _l1_slots(p: Problem, c: Record) -> Ints:
    *staged, columns = slot_bytes(shape_of(p), c)
    return 1 + (2 * sum(staged) + columns <= p.room("l1"))


def _l0_slots(p: Problem, c: Record) -> Ints:
    a, b = l0_operand_bytes(p, c, c.base_m), l0_operand_bytes(p, c, c.base_n)
    return 1 + np.logical_and(2 * a <= p.room("l0a"), 2 * b <= p.room("l0b"))


def _baseline(p: Problem) -> Config:
    base_k = 1024 // p.format.bits
    return {"base_m": 128, "base_n": 256, "base_k": base_k, "k_l1_a": 4 * base_k}


def _tiling_data(p: Problem, config: Config) -> dict[str, Any]:
    """The arguments of `set_cube_tile_shapes`."""
    k = [config["base_k"], *dict.fromkeys((config["k_l1_a"], config["k_l1_b"]))]
    split = config["algorithm"] == "split_k"
    m, n = ([config[f"base_{axis}"], config[f"step_{axis}"] * config[f"base_{axis}"]] for axis in "mn")
    return {"m": m, "k": k, "n": n, "enable_split_k": split}


_TILES = dict.fromkeys(("base_m", "base_n", "base_k", "k_l1_a"), LADDER)
_STEPS = dict.fromkeys(("step_m", "step_n"), UNVARIED)
MATMUL = Kernel(
    "pypto_matmul",
    "pypto",
    tunes={**_TILES, **_STEPS, "k_l1_b": LADDER, "layout": ("nd", "nz")},
    fixed={
        "order": "row",
        "split_flags": True,
        "ignores_steps": lambda p, c: (c.step_m * c.step_n > 1) * 1,
        "buffer_depth": _l1_slots,
        "l0_buffers": _l0_slots,
        "l0c_buffers": lambda p, c: 1 + (2 * SUM_BYTES * c.base_m * c.base_n <= p.room("l0c")),
    },
    own_rules=(
        rows_fit,
        *whole_blocks("PyPTO alignment", "base_m", "base_n", "base_k"),
        whole_steps("k_l1_a", "PyPTO steps"),
        whole_steps("k_l1_b", "PyPTO steps"),
        nested_chunks("PyPTO steps", unless_all_of_k=True),
        l1_tiles_fit,
        unpadded_nz("PyPTO axes"),
    ),
    refusal=_refusal,
    vendor_tiling=_baseline,
    baseline_note="the first fp16 tile of PyPTO's performance guide, with K scaled to this width of input",
    tiling_data=_tiling_data,
)
SPLIT_K = replace(
    MATMUL,
    name="pypto_split_k",
    tunes={**_TILES, **_STEPS, "layout": ("nd", "nz")},
    fixed={**MATMUL.fixed, "algorithm": "split_k", "k_cut": "chunks", "k_splits": lambda p, c: ceil_div(p.k, c.k_l1_a)},
    refusal=lambda p: _refusal(p) or Accepts(dict.fromkeys(_INPUTS, ("fp32", "int32")), features=_FEATURES)(p),
    vendor_tiling=lambda p: None,
    baseline_note="",
)
TARGET = Target("pypto", (MATMUL, SPLIT_K), default_is="the tile in PyPTO's guide")
