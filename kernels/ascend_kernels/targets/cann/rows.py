"""Reads tilings that are given in MatMulV3's knowledge fields, as in a bank or in others' measurements.

The rules here are about those fields. What passes them is a config, which its kernel's rules then judge.
"""

from collections.abc import Mapping

import numpy as np

from ascend_kernels.columns import Columns
from ascend_kernels.config import FIELDS, HOLDS_A, HOLDS_B
from ascend_kernels.kernel import Kernel, ReadTilings
from ascend_kernels.problem import Problem
from ascend_kernels.rule import Rule, equal, rule
from ascend_kernels.targets.cann.knowledge import BLOCK_ORDERS, SHUFFLED, TILING_ENABLE
from ascend_kernels.targets.cann.matmul_v3 import BASE
from ascend_kernels.targets.cann.split_k import CORE_SPLIT_K, SPLIT_K
from hwmodel.formats import FRACTAL
from hwmodel.support.compiled import Ints, Record, ceil_div, round_up

_BASE_CODES = (0, 1, SHUFFLED)  # the operator reads 1 as 0
_NOT_MODELLED = "not modelled"


@rule(
    _NOT_MODELLED, "tilingEnable {value} is none of the base kernel (0, 10000) and the split-K kernels 2 and 3", equal
)
def kernel_is_modelled(p: Problem, row: Record) -> tuple[Ints, Ints]:
    return row.tilingEnable, np.where(np.isin(row.tilingEnable, _BASE_CODES), row.tilingEnable, 0)


@rule("MatMulV3 K", "singleCoreK is {value}, and the base kernel sums just that much of k {limit}", equal)
def sums_all_of_k(p: Problem, row: Record) -> tuple[Ints, Ints]:
    return row.singleCoreK, p.k


@rule("MatMulV3 split-K", "singleCoreK is {value}, and a slice is one L1 load, of {limit}", equal)
def slice_is_one_load(p: Problem, row: Record) -> tuple[Ints, Ints]:
    return row.singleCoreK, row.stepKa * row.baseK


@rule("MatMulV3 order", "l2IterateOrder is {value}, above {limit}")
def order_exists(p: Problem, row: Record) -> tuple[Ints, Ints]:
    return row.l2IterateOrder, len(BLOCK_ORDERS) - 1


def _depth_rule(depth: str, side: str, steps: str) -> Rule:
    return Rule(
        "MatMulV3 depth",
        f"{depth} is {{value}}, and must be {side} x {steps} = {{limit}}, or twice that",
        lambda p, row: (getattr(row, depth), getattr(row, side) * getattr(row, steps)),
        lambda value, one_slot: (value > 0) & ((value == one_slot) | (value == 2 * one_slot)),
    )


def _slots_rule(name: str) -> Rule:
    message = name + " is {value}, outside 1 to {limit}"
    return Rule("CANN slots", message, lambda p, row: (getattr(row, name), 2), _from_one_to)


def _from_one_to(value: Ints, limit: Ints) -> Ints:
    return (value >= 1) & (value <= limit)


def _tiles(p: Problem, row: Record, axis: str) -> Ints:
    return ceil_div(getattr(p, axis.lower()), getattr(row, f"singleCore{axis}"))


def _block(p: Problem, row: Record, axis: str) -> Ints:
    """Gives the tiles along one side of an L2 block."""
    tiles, count = _tiles(p, row, axis), getattr(row, f"l2{axis}TileCnt")
    is_given = (row.l2MTileBlock > 0) & (row.l2NTileBlock > 0) & (count > 1)
    return np.where(is_given, getattr(row, f"l2{axis}TileBlock"), ceil_div(tiles, count))


def _axis_rules(axis: str) -> list[Rule]:
    single, base, count = f"singleCore{axis}", f"base{axis}", f"l2{axis}TileCnt"

    def pitch_is_ragged(p: Problem, row: Record) -> tuple[Ints, Ints]:
        pitch = getattr(row, single)
        return (pitch % FRACTAL != 0) & (pitch < getattr(row, base)) & (_tiles(p, row, axis) > 1), 0

    def blocks(p: Problem, row: Record) -> tuple[Ints, Ints]:
        return getattr(row, count), ceil_div(_tiles(p, row, axis), _block(p, row, axis))

    return [
        Rule(
            "MatMulV3 one tile",
            f"{single} is {{value}}, outside 1 to {base} {{limit}}: the base kernel computes one tile of each task",
            lambda p, row: (getattr(row, single), getattr(row, base)),
            _from_one_to,
        ),
        Rule("MatMulV3 blocks", count + " is {value}, outside 1 to the {limit} that have tiles", blocks, _from_one_to),
        Rule(
            _NOT_MODELLED, count + " is {value}, not {limit}, so the last block is larger than the rest", blocks, equal
        ),
        Rule(_NOT_MODELLED, f"{single} {{{single}}} starts tiles between multiples of 16", pitch_is_ragged),
    ]


_SLOT_RULES = (
    _depth_rule("depthA1", "stepM", "stepKa"),
    _depth_rule("depthB1", "stepN", "stepKb"),
    _slots_rule("dbL0A"),
    _slots_rule("dbL0B"),
)
_ROW_RULES = {
    BASE: (kernel_is_modelled, *_axis_rules("M"), *_axis_rules("N"), sums_all_of_k, order_exists, *_SLOT_RULES),
    CORE_SPLIT_K: (slice_is_one_load, *_SLOT_RULES),
    SPLIT_K: (slice_is_one_load, *_SLOT_RULES),
}


def read_tilings(p: Problem, fields: Mapping[str, np.ndarray]) -> list[ReadTilings]:
    """Turns columns of knowledge fields into the configs of each kernel that some row names."""
    row = Columns(p, fields)
    chosen = {
        CORE_SPLIT_K: row.tilingEnable == TILING_ENABLE["core_split_k"],
        SPLIT_K: row.tilingEnable == TILING_ENABLE["panel_split_k"],
    }
    chosen[BASE] = ~(chosen[CORE_SPLIT_K] | chosen[SPLIT_K])
    with np.errstate(all="ignore"):  # a row that the rules refuse may divide by zero
        return [
            ReadTilings(kernel, rows, _codes(p, row, kernel), _reasons(p, row, kernel, rows))
            for kernel, rows in chosen.items()
            if rows.any()
        ]


def _reasons(p: Problem, row: Record, kernel: Kernel, chosen: np.ndarray) -> np.ndarray:
    reasons = np.full(len(chosen), "", object)
    for each in _ROW_RULES[kernel]:
        broken = chosen & (reasons == "") & ~each.passes(p, row)
        reasons[broken] = each.describe(p, row, broken)
    return reasons


def _codes(p: Problem, row: Record, kernel: Kernel) -> dict[str, np.ndarray]:
    depth_a, depth_b = row.depthA1 // (row.stepM * row.stepKa), row.depthB1 // (row.stepN * row.stepKb)
    codes = {
        **{"base_m": row.baseM, "base_n": row.baseN, "base_k": row.baseK, "step_m": row.stepM, "step_n": row.stepN},
        **{"k_l1_a": row.stepKa * row.baseK, "k_l1_b": row.stepKb * row.baseK, "cores": row.usedCoreNum},
        **{"buffer_depth": depth_a, "l0_buffers": row.dbL0A, "l0c_buffers": row.dbL0C},
        "buffer_depth_b": depth_b * (depth_b != depth_a),
        "l0_buffers_b": row.dbL0B * (row.dbL0B != row.dbL0A),
    }
    if kernel is BASE:
        return _with_base_schedule(p, row, codes)
    codes |= {"core_m": round_up(row.singleCoreM, FRACTAL), "core_n": round_up(row.singleCoreN, FRACTAL)}
    return codes | {"held": np.where(row.iterateOrder == 1, HOLDS_A, HOLDS_B)} if kernel is SPLIT_K else codes


def _with_base_schedule(p: Problem, row: Record, codes: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    orders = np.array([FIELDS["order"].encode(name) for name in BLOCK_ORDERS])
    codes = codes | {
        "order": orders.take(row.l2IterateOrder, mode="clip"),
        "block_m": _block(p, row, "M") * (row.l2MTileCnt > 1),
        "block_n": _block(p, row, "N") * (row.l2NTileCnt > 1),
        "shuffle_k": (row.tilingEnable == SHUFFLED) * 1,
    }
    # Tiles that lie closer than their size are cut to that pitch, but the buffers must still hold whole ones.
    fits = BASE.legal(p, BASE.records(p, codes, len(row.baseM)))
    return codes | {
        "base_m": np.where(fits, round_up(row.singleCoreM, FRACTAL), row.baseM),
        "base_n": np.where(fits, round_up(row.singleCoreN, FRACTAL), row.baseN),
    }
