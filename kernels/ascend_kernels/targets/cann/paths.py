"""Which path MatMulV3 takes when no bank has the shape. We know its tiling only where that is the base kernel's."""

from ascend_kernels.problem import Problem
from ascend_kernels.targets.cann.repacking import element_bytes, repacks_a, repacks_b
from ascend_kernels.targets.cann.tiler import Tiling, base_tiling
from hwmodel.support.compiled import ceil_div

_ALWAYS_SPLIT_K = 27392


def default_tiling(p: Problem, nz: bool = False) -> Tiling | str:
    """Gives the operator's own tiling, or else what the operator does in its place, as the end of a sentence.

    Where the border of a path is not known exactly, it is drawn wide: a wrong default would promise a wrong gain.
    """
    if p.format.bits == 16 and _is_linear_layer(p) and p.m <= 128 and not (nz or p.bias or _repacks(p)):
        return "hands this shape to a closed tiler"
    if _keeps_operand_in_l1(p, nz):
        return "may keep an operand of this shape in L1, with a kernel that we do not model"
    tiling = base_tiling(p, nz)
    if _splits_k(p) or (tiling and not tiling.block_fits and _is_large(p)):
        return "may split K for this shape, with a tiling that we cannot work out"
    return tiling or "tiles a small shape like this one by rules that we do not model"


def _is_linear_layer(p: Problem) -> bool:
    return p.trans_b and not p.trans_a


def _repacks(p: Problem) -> bool:
    return bool(repacks_a(p) or repacks_b(p))


def _keeps_operand_in_l1(p: Problem, nz: bool) -> bool:
    if p.k <= 256 and p.m > 16 * max(p.k, p.n) and p.k * p.n * element_bytes(p) <= p.chip.l1_bytes:
        return True
    if p.format.bits == 16:
        return not nz and p.m <= 256 and min(p.k, p.n) >= 6144
    return _is_linear_layer(p) and p.m <= 16 and p.n <= 16 * p.chip.cores and p.k >= 4096


def _splits_k(p: Problem) -> bool:
    cores = p.chip.cores
    if p.k >= _ALWAYS_SPLIT_K:
        return True
    if not _is_linear_layer(p):
        return p.k >= 384 * cores and ceil_div(p.m, 128) * ceil_div(p.n, 128) < cores / 2
    middling = min(p.m, p.n) >= 1280 and max(p.m, p.n) <= 8192
    return cores == 24 and p.format.bits == 16 and p.k % 16384 == 0 and middling


def _is_large(p: Problem) -> bool:
    """Says whether each core would get 384 x 1024 outputs, from where the compiled tiler was seen to split K."""
    return p.m > 256 and p.n > 512 and p.m * p.n >= 384 * 1024 * p.chip.cores
