"""Whether a bank entry is likely to be used. Closed code decides that, so only a profile or a measurement settles it.

MatMulV3's regions come from 122 shapes that chiangyueh/profiling timed on a 910B3 under CANN 8.1, each with many
entries. QuantBatchMatmulV3's come from the source of the tiler that goes before its bank.
"""

from ascend_kernels.problem import Problem

_LONG_K = 15360  # from here a bank had an effect on 13 of 16 shapes, however narrow
_SHORTEST_K, _NARROWEST = 3072, 1152  # below that k: on all 36 shapes that reach both, and on 5 of the other 70


def probably_runs_matmul_v2(p: Problem) -> bool:
    """Says whether PyTorch probably sends a floating-point shape to MatMulV2, which reads no bank that we write."""
    if p.format.integer or (p.format.bits == 16 and p.out_dtype == "fp32"):
        return False
    return p.k < _LONG_K and (p.k < _SHORTEST_K or min(p.m, p.n) < _NARROWEST)


def probably_skips_quant_bank(p: Problem) -> bool:
    """Says whether QuantBatchMatmulV3 probably tiles an int8 shape without asking its bank."""
    if not p.format.integer:
        return False
    shorter, longer = sorted((p.m, p.n))
    if p.chip.cores not in (20, 24):
        return True
    if shorter > 256 and p.k > 3584:
        return shorter > 512 or longer > 1024
    return p.m <= 16 and 13000 <= p.k <= 18944 and p.n >= 1500
