"""When MatMulV3 has the vector cores copy an operand to the NZ layout first. The shape decides, and no tiling can.

Sizes may be numbers or NumPy columns.
"""

from ascend_kernels.problem import Problem
from hwmodel.formats import BLOCK_BYTES
from hwmodel.support.compiled import Ints

ALIGNED_ROW_BYTES = 256
LONGEST_ROW = 65535  # elements: a load's source pitch has 16 bits


def element_bytes(p: Problem) -> int:
    return p.format.bits // 8


def a_rows(p: Problem) -> tuple[Ints, Ints]:
    """Gives the number of rows that A has in memory, and their length."""
    return (p.k, p.m) if p.trans_a else (p.m, p.k)


def b_rows(p: Problem) -> tuple[Ints, Ints]:
    """Gives the number of rows that B has in memory, and their length."""
    return (p.n, p.k) if p.trans_b else (p.k, p.n)


def repacks_a(p: Problem) -> Ints:
    return _has_awkward_rows(p, *a_rows(p))


def repacks_b(p: Problem) -> Ints:
    """Holds for ND weights. NZ weights are never repacked."""
    awkward = _has_awkward_rows(p, *b_rows(p))
    if p.format.bits != 16:
        return awkward
    has_24_cores = p.chip.cores == 24
    if not p.trans_b:
        return awkward | ((p.n % 16384 == 0) & (p.k >= 6656) & (p.m >= (4096 if has_24_cores else 4097)))
    return awkward | ((has_24_cores and not p.trans_a) & (p.k == 16384) & (p.m >= 4096) & (p.m <= 4480) & (p.n >= 7168))


def _has_awkward_rows(p: Problem, count: Ints, length: Ints) -> Ints:
    row_bytes = length * element_bytes(p)
    loads_badly = (row_bytes % BLOCK_BYTES != 0) | ((row_bytes > ALIGNED_ROW_BYTES) & (row_bytes != 384))
    short = (row_bytes <= 192) | ((row_bytes <= 384) & (length % 2 == 0)) | ((row_bytes <= 512) & (length % 4 == 0))
    pays = (p.format.bits == 16) | ((p.dtype == "tf32") & (length >= 128)) | ((count > 8192) & (length > 1) & short)
    return loads_badly & ((length > LONGEST_ROW) | ((row_bytes % ALIGNED_ROW_BYTES != 0) & pays))
