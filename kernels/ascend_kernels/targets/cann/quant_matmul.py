"""QuantBatchMatmulV3 for W8A8. The tiler that reads its bank is closed, so these fields are inferred from the entries
that CANN ships, and its default is never known."""

import numpy as np

from ascend_kernels.config import BLOCKS, FIELDS, Config
from ascend_kernels.field import LADDER, UNVARIED, order_code, order_kind, order_numbers
from ascend_kernels.kernel import Kernel
from ascend_kernels.problem import Problem
from ascend_kernels.rule import rule
from ascend_kernels.targets.cann.matmul_v3 import operand_slot_bytes, sizes_fit, two_slots
from ascend_kernels.targets.shared import (
    BIASES,
    SCALES,
    Accepts,
    nested_chunks,
    only,
    whole_blocks,
    whole_steps,
    without_transposed_a,
)
from hwmodel.formats import FRACTAL
from hwmodel.support.compiled import Ints, Record, ceil_div, round_up

_SCALES = (*SCALES, "token scale", *(f"{scale} on the vector cores" for scale in SCALES))
_ACCEPTS = Accepts({"int8": ("fp16", "bf16")}, features=(*BIASES, *_SCALES))
_SCALE_BYTES, _BIAS_BYTES = 8, 4
_ALWAYS_TWO = ("db_l0a", "db_l0b", "db_cub")
_ALWAYS_ONE = (
    *("m_al1", "n_bl1", "k_dim", "db_aub", "db_bub", "n_cub", "m_aub", "k_aub", "k_bub", "n_bub"),
    *("batch_dim", "batch_l0", "batch_aub", "batch_bub", "batch_cub"),
)


@rule("QuantBatchMatmulV3 grid", "order is {order}, and the operator has only blocks:PxQ")
def in_blocks(p: Problem, c: Record) -> tuple[Ints, Ints]:
    return order_kind(c.order) != BLOCKS, 0


@rule("QuantBatchMatmulV3 grid", "order {order} leaves a core without a share of the {m} x {n} output")
def every_core_has_work(p: Problem, c: Record) -> tuple[Ints, Ints]:
    rows, cols = order_numbers(c.order)
    height = round_up(ceil_div(p.m, rows), FRACTAL)
    width = round_up(ceil_div(p.n, cols), FRACTAL if p.trans_b else c.base_n)
    return ((rows - 1) * height >= p.m) | ((cols - 1) * width >= p.n), 0


# The next two hold whatever the problem's scale and bias, since problems with others share its key in the bank.
@rule("QuantBatchMatmulV3 tile", "base_n is {value}, and a write-out has scales and bias for at most {limit} columns")
def columns_fit(p: Problem, c: Record) -> tuple[Ints, Ints]:
    return c.base_n, min(p.chip.fixpipe_buffer_bytes // _SCALE_BYTES, p.chip.bias_table_bytes // _BIAS_BYTES)


@rule("QuantBatchMatmulV3 L1", "the slots, with a scale and a bias for each column, need {value} bytes of {limit}")
def slots_fit(p: Problem, c: Record) -> tuple[Ints, Ints]:
    return operand_slot_bytes(p, c) + c.base_n * (_SCALE_BYTES + _BIAS_BYTES), p.room("l1")


def _even_grid(p: Problem, c: Record) -> Ints:
    """Fills in an order that was left out, as no default is known: cores share the columns first, then the rows."""

    def shares(length: Ints, side: Ints, most: Ints) -> Ints:
        tiles = ceil_div(length, np.maximum(side, 1))
        return ceil_div(tiles, ceil_div(tiles, most))

    cols = shares(p.n, c.base_n, p.chip.cores)
    return order_code(BLOCKS, shares(p.m, c.base_m, p.chip.cores // cols), cols)


def _knowledge(p: Problem, config: Config) -> dict[str, int]:
    rows, cols = order_numbers(FIELDS["order"].encode(config["order"]))
    return {
        **{"m_dim": rows, "n_dim": cols, "m_l0": config["base_m"] // FRACTAL, "n_l0": config["base_n"] // FRACTAL},
        "k_l0": config["base_k"] // p.format.c0,
        "k_al1": config["k_l1_a"] // p.format.c0,
        "k_bl1": config["k_l1_b"] // p.format.c0,
        "db_al1": config["buffer_depth"],
        "db_bl1": config["buffer_depth_b"] or config["buffer_depth"],
        "db_l0c": config["l0c_buffers"],
        **dict.fromkeys(_ALWAYS_TWO, 2),
        **dict.fromkeys(_ALWAYS_ONE, 1),
    }


QUANT = Kernel(
    "quant_batch_matmul_v3",
    "cann",
    tunes={
        **dict.fromkeys(("order", "base_m", "base_n", "base_k", "k_l1_a", "k_l1_b"), LADDER),
        **dict.fromkeys(("layout", "buffer_depth", "buffer_depth_b"), UNVARIED),
        "l0c_buffers": (1, 2),
    },
    fixed={"split_flags": True, "order": _even_grid, "cores": lambda p, c: np.multiply(*order_numbers(c.order))},
    own_rules=(
        sizes_fit,
        columns_fit,
        *whole_blocks("QuantBatchMatmulV3 tile", "base_k"),
        two_slots,
        only("l0c_buffers", 1, 2),
        whole_steps("k_l1_a", "QuantBatchMatmulV3 steps"),
        whole_steps("k_l1_b", "QuantBatchMatmulV3 steps"),
        nested_chunks("QuantBatchMatmulV3 steps"),
        slots_fit,
        in_blocks,
        every_core_has_work,
    ),
    refusal=without_transposed_a(_ACCEPTS),
    tiling_data=_knowledge,
)
