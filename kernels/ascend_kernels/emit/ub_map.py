"""Where vector work lies in each vector core's UB. As in the memory map, the sizes serve records and columns alike.

    two stages that widen B, then one or two that finish the sums

The two vector cores take half the rows each. A stage that the cube's own buffers read or write holds that whole half.
Work that goes through the workspace passes through its stages in blocks.
"""

import numpy as np

from ascend_kernels.config import l1_n
from ascend_kernels.problem_record import ADD
from hwmodel.formats import BLOCK_BYTES
from hwmodel.instructions import STAGES, VECTOR_CORES
from hwmodel.support.compiled import Ints, Record, ceil_div, compiled, round_up

BLOCK_ELEMENTS = 32 * 256  # as in CATLASS's per-token dequantisation
_WORD_BYTES = 4  # of a sum, a scale, or a value being worked on


@compiled
def _block_rows(rows: Ints, width: Ints, whole: int) -> Ints:
    half = ceil_div(rows, VECTOR_CORES)
    return whole * half + (1 - whole) * np.minimum(half, np.maximum(1, BLOCK_ELEMENTS // width))


@compiled
def widening_stage(shape: Record, c: Record) -> tuple[Ints, Ints]:
    """Gives the rows of one block, as B lies in memory, and the bytes that hold it narrow and wide."""
    outer, inner = (l1_n(c), c.k_l1_b) if shape.b_k_major else (c.k_l1_b, l1_n(c))
    inner = round_up(inner, shape.c0)
    rows = _block_rows(outer, inner, shape.ub_linked)
    narrow = round_up(rows * inner * shape.b_bits // 8, BLOCK_BYTES)
    return rows, shape.widens * (narrow + rows * inner * shape.bits // 8)


@compiled
def finishing_stage(shape: Record, c: Record) -> tuple[Ints, Ints]:
    """Gives the rows of one block of sums, and the bytes that hold it with its scales and its result."""
    out_bytes = shape.out_bits // 8
    if shape.sums_to_ub:  # they are converted in place
        element_bytes = _WORD_BYTES
    elif shape.epilogue == ADD:
        element_bytes = 3 * out_bytes
    else:
        element_bytes = 2 * _WORD_BYTES + out_bytes
    rows = _block_rows(c.base_m, c.base_n, 1 if shape.sums_to_ub or shape.epilogue else 0)
    scales = shape.dequantises * (2 * _WORD_BYTES * c.base_n + round_up(_WORD_BYTES * rows, BLOCK_BYTES))
    return rows, shape.finishes * (rows * c.base_n * element_bytes + scales)


@compiled
def finishing_start(shape: Record, c: Record) -> Ints:
    return STAGES * widening_stage(shape, c)[1]


@compiled
def finishing_stages(shape: Record, c: Record) -> Ints:
    """Gives one stage for an epilogue and two for blocks. Sums that come straight from L0C get two if two fit."""
    two_fit = finishing_start(shape, c) + STAGES * finishing_stage(shape, c)[1] <= shape.ub_bytes
    return 1 + shape.sums_to_ub * two_fit + (1 - shape.sums_to_ub) * (shape.epilogue == 0)


def ub_bytes(shape: Record, c: Record) -> Ints:
    """Gives the first address behind the map."""
    if not (shape.widens or shape.finishes):
        return 0 * c.base_m
    return finishing_start(shape, c) + finishing_stages(shape, c) * finishing_stage(shape, c)[1]


@compiled
def staging_bytes(shape: Record, c: Record) -> Ints:
    """Gives the workspace through which one core's widened chunks of B pass."""
    return shape.widens * (1 - shape.ub_linked) * STAGES * l1_n(c) * c.k_l1_b * shape.bits // 8
