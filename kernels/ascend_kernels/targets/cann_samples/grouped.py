"""The grouped programs, which split M. No rule here reads m, so a tiling is legal for any rows in any groups."""

from dataclasses import replace
from typing import Any

import numpy as np

from ascend_kernels.config import Config
from ascend_kernels.field import UNVARIED
from ascend_kernels.kernel import LADDER
from ascend_kernels.problem import Problem
from ascend_kernels.rule import at_least, hazard, multiple_of, rule
from ascend_kernels.targets.cann_samples import grouped_tiler, hif8, mx
from ascend_kernels.targets.cann_samples.structs import GROUPED_HIF8_STRUCT, GROUPED_MX_STRUCT, Sample
from ascend_kernels.targets.shared import SCALES, Accepts, grouped_refusal, nested_chunks, only, whole_blocks
from hwmodel.formats import FRACTAL
from hwmodel.support.compiled import Ints, Record

_SECOND_ACCUMULATOR = 8192  # sums before it, in the MX programs
_PER_TENSOR, _PER_CHANNEL = 1, 2  # the ungrouped HiFloat8 program has these the other way round


@rule("G1 chunks", "the shorter L1 chunk is {value}, not a whole number of steps of base_k {limit}", multiple_of)
def whole_steps_in_chunk(p: Problem, c: Record) -> tuple[Ints, Ints]:
    shorter = np.minimum(c.k_l1_a, c.k_l1_b)
    return shorter, np.where(shorter >= p.k, 1, c.base_k)


@rule("G2 scale window", "scale_k_l1 is {value}, not a multiple of the longer L1 chunk, {limit}", multiple_of)
def whole_chunks_in_window(p: Problem, c: Record) -> tuple[Ints, Ints]:
    return c.scale_k_l1, np.where(c.scale_k_l1 >= p.k, 1, np.maximum(c.k_l1_a, c.k_l1_b))


@hazard(
    "H3 small MMAD",
    "a group of few rows may build up sums in under ten 16 x 16 blocks, for which the toolkit asks for a barrier",
    at_least,
    severity=lambda c: -c.base_k,
)
def small_group(p: Problem, c: Record) -> tuple[Ints, Ints]:
    return c.base_k, p.k  # the last group's split can make small pieces of any tile


@hazard(
    "H6 L0C overlap",
    "the second L0C buffer seems to start after {limit} sums, and a tile has {value}",
    severity=lambda c: 0 * c.base_m,
)
def accumulators_overlap(p: Problem, c: Record) -> tuple[Ints, Ints]:
    return (c.l0c_buffers == 2) * c.base_m * c.base_n, _SECOND_ACCUMULATOR


@hazard(
    "H7 moving slots",
    "L1 is laid out anew for each group's tile height, so a load may hit a slot that is still being read",
    severity=lambda c: 0 * c.base_m,
)
def slots_move(p: Problem, c: Record) -> tuple[Ints, Ints]:
    return c.base_m, FRACTAL


def _mx_data(p: Problem, config: Config) -> dict[str, Any]:
    window = config["scale_k_l1"]
    return GROUPED_MX_STRUCT.fill(p, config, groupNum=p.groups, scaleKAL1=window, scaleKBL1=window)


def _hif8_data(p: Problem, config: Config) -> dict[str, Any]:
    per_channel = p.scale == "channel"
    modes = {
        "x1QuantMode": 0 if per_channel else _PER_TENSOR,
        "x2QuantMode": _PER_CHANNEL if per_channel else _PER_TENSOR,
    }
    return GROUPED_HIF8_STRUCT.fill(p, config, groupNum=p.groups, **hif8.steps(config), **modes)


_TUNES = {
    **dict.fromkeys(("base_m", "base_n", "base_k", "k_l1_a", "k_l1_b"), LADDER),
    "l0c_buffers": (1, 2),
    "cores": UNVARIED,  # no count suits every split of the rows better than all
}
_FIXED: Config = {"unit_flag": True, "bank_split": True, "heights": "even_16", "split_last_group": True}
_RULES = (only("l0c_buffers", 1, 2), whole_steps_in_chunk, nested_chunks("G1 chunks", unless_all_of_k=True))

SPLIT_M = Sample(
    "split_m",
    "cann-samples",
    tunes=_TUNES | {"scale_k_l1": LADDER},
    fixed=_FIXED | {"l2_hint": True},
    own_rules=(*_RULES, whole_chunks_in_window),
    hazards=(small_group, accumulators_overlap),
    refusal=grouped_refusal(Accepts({"mxfp8": ["bf16"], "mxfp4": ["bf16"]}, ["950"])),
    vendor_tiling=grouped_tiler.mx,
    struct=GROUPED_MX_STRUCT,
    tiling_data=_mx_data,
    executable=lambda p: f"quant_grouped_matmul_{p.dtype}_split_m",
)
THREE_BUFFERS = replace(
    SPLIT_M,
    name="split_m_3buffer",
    fixed={**SPLIT_M.fixed, "buffer_depth": 3},
    refusal=grouped_refusal(Accepts({"mxfp8": ["bf16"]}, ["950"])),
    vendor_tiling=grouped_tiler.mx_3buffer,
    executable=lambda p: "quant_grouped_matmul_mxfp8_split_m_3buffer",
)
WEIGHT_NZ = replace(
    SPLIT_M,
    name="split_m_weight_nz",
    fixed={**SPLIT_M.fixed, "layout": "nz"},
    hazards=(mx.stale_strip, mx.overlapping_fill, *SPLIT_M.hazards),
    executable=lambda p: f"quant_grouped_matmul_{p.dtype}_split_m_weight_nz",
)
HIF8 = Sample(
    "split_m",
    "cann-samples",
    tunes=_TUNES | {"buffer_depth": (2, 4)},
    fixed=_FIXED,
    own_rules=(
        only("buffer_depth", 2, 4),
        *whole_blocks("R2 K alignment", "base_k", "k_l1_a", "k_l1_b"),
        *_RULES,
        hif8.four_slots_share_chunks,
    ),
    hazards=(small_group, slots_move),
    refusal=grouped_refusal(Accepts({"hif8": ["bf16"]}, ["950"], SCALES)),
    vendor_tiling=grouped_tiler.hif8,
    struct=GROUPED_HIF8_STRUCT,
    tiling_data=_hif8_data,
    executable=lambda p: f"quant_grouped_matmul_hif8_split_m_{'tc' if p.scale == 'channel' else 'tt'}",
)
KERNELS = (SPLIT_M, THREE_BUFFERS, WEIGHT_NZ, HIF8)
