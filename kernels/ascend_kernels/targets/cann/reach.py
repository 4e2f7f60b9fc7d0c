"""Whether a bank entry is likely to be used. Closed code decides that, so only a profile or a measurement settles it.

MatMulV3's regions come from 122 shapes that chiangyueh/profiling timed on a 910B3 under CANN 8.1, each with many
entries. QuantBatchMatmulV3's come from the source of the tiler that goes before its bank. Sizes may be columns.
"""

import numpy as np

from ascend_kernels.problem import Problem
from hwmodel.support.compiled import Ints

_LONG_K = 15360  # from here a bank had an effect on 13 of 16 shapes, however narrow
_SHORTEST_K, NARROWEST = 3072, 1152  # below that k: on all 36 shapes that reach both, and on 5 of the other 70


def probably_runs_matmul_v2(p: Problem) -> Ints:
    """Says whether PyTorch probably sends a floating-point shape to MatMulV2, which reads no bank that we write."""
    has_choice = not p.format.integer and not (p.format.bits == 16 and p.out_dtype == "fp32")
    return has_choice & (p.k < _LONG_K) & ((p.k < _SHORTEST_K) | (np.minimum(p.m, p.n) < NARROWEST))


def probably_skips_quant_bank(p: Problem) -> Ints:
    """Says whether QuantBatchMatmulV3 probably tiles an int8 shape without asking its bank."""
    shorter, longer = np.minimum(p.m, p.n), np.maximum(p.m, p.n)
    large = (shorter > 256) & (p.k > 3584) & ((shorter > 512) | (longer > 1024))
    long_decode = (p.m <= 16) & (p.k >= 13000) & (p.k <= 18944) & (p.n >= 1500)
    return p.format.integer & ((p.chip.cores not in (20, 24)) | large | long_decode)
