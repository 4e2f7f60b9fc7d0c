"""CANN's production operators on the 910B and A3, which PyTorch calls and a tuning bank can retile."""

from ascend_kernels.kernel import Refusal, Target, TilingRows
from ascend_kernels.problem import Problem
from ascend_kernels.targets.cann.bank import MATMUL, QUANT_MATMUL, operator_of, sizes_sharing_key
from ascend_kernels.targets.cann.knowledge import KNOWLEDGE_FIELDS
from ascend_kernels.targets.cann.matmul_v3 import BASE
from ascend_kernels.targets.cann.paths import default_tiling
from ascend_kernels.targets.cann.quant_matmul import QUANT
from ascend_kernels.targets.cann.reach import NARROWEST, probably_runs_matmul_v2, probably_skips_quant_bank
from ascend_kernels.targets.cann.rows import read_tilings
from ascend_kernels.targets.cann.split_k import CORE_SPLIT_K, SPLIT_K


def _refusal(p: Problem) -> Refusal:
    if p.chip.family == "910b":
        return None
    return f"on the {p.chip.family} CANN's matmul operators read no tuning bank, so only a rebuild changes their tiling"


def _unknown_default(p: Problem) -> str | None:
    if operator_of(p) == QUANT_MATMUL:
        return f"{QUANT_MATMUL} has a closed tiler"
    path = default_tiling(p)
    return f"{MATMUL} {path}" if isinstance(path, str) else None


def _caveats(p: Problem) -> list[str]:
    caveats = []
    weights = f"k={p.k} n={p.n}"  # a sweep shows each caveat once, so it names no single m
    if probably_runs_matmul_v2(p):
        when = "" if probably_runs_matmul_v2(p.with_sizes(m=NARROWEST)) else f" with m under {NARROWEST}"
        caveats.append(
            f"PyTorch probably sends {weights}{when} to MatMulV2, where a bank does nothing; a profile tells."
        )
    if probably_skips_quant_bank(p):
        when = "at small m" if p.m <= 256 else "at m over 256"
        caveats.append(f"{QUANT_MATMUL} probably tiles {weights} {when} without reading its bank.")
    if operator_of(p) == MATMUL and not BASE.retilable(p):
        shared = sizes_sharing_key(p, "k")
        caveats.append(
            f"A bank cannot hold a {BASE.name} config for k {p.k}: its key also serves k from {shared[0]} to "
            f"{shared[-1]}, which would get wrong sums."
        )
    return caveats


TARGET = Target(
    "cann",
    (BASE, CORE_SPLIT_K, SPLIT_K, QUANT),
    tiled_at_run_time=True,
    default_is="CANN's production operator",
    by_default=False,
    refusal=_refusal,
    unknown_default=_unknown_default,
    caveats=_caveats,
    tiling_rows=TilingRows("tilingEnable", KNOWLEDGE_FIELDS, read_tilings),
)
