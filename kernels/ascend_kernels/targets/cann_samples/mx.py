"""The MXFP8 and MXFP4 programs."""

from dataclasses import replace
from typing import Any

import numpy as np

from ascend_kernels.config import FULL_A, Config
from ascend_kernels.kernel import LADDER, Kernel
from ascend_kernels.problem import Problem
from ascend_kernels.rule import hazard, multiple_of, rule
from ascend_kernels.targets.cann_samples import mx_tiler
from ascend_kernels.targets.cann_samples.small_mmad import small_mmad
from ascend_kernels.targets.cann_samples.structs import MERGE_FIELDS, MX_STRUCT, Sample
from ascend_kernels.targets.shared import Accepts, only, whole_steps
from hwmodel.formats import MX_GROUP, MX_PAIR
from hwmodel.support.compiled import Ints, Record, ceil_div

MAX_STEP_K = 255


@rule("R1 range", "k_l1_a {k_l1_a} is {value} steps of base_k {base_k}, and the 8 bits of stepK hold {limit}")
def step_k_fits(p: Problem, c: Record) -> tuple[Ints, Ints]:
    return c.k_l1_a // c.base_k, MAX_STEP_K


@rule("R12 fixed rows", "each core must keep one tile row, and {value} cores do not share {limit} evenly", multiple_of)
def cores_keep_their_row(p: Problem, c: Record) -> tuple[Ints, Ints]:
    return c.cores, ceil_div(p.m, c.base_m)


@hazard("H1 stale NZ strip", "at k {k} the last 32 K positions of B in L1 are never written, and may hold a NaN")
def stale_strip(p: Problem, c: Record) -> tuple[Ints, Ints]:
    return (p.format.bits == 8 and p.trans_b) & ((p.k - 1) % MX_PAIR < MX_GROUP), 0


@hazard("H2 NZ fill", "with B not transposed, the zero fill and the load overlap in L1 with no barrier between them")
def overlapping_fill(p: Problem, c: Record) -> tuple[Ints, Ints]:
    return int(not p.trans_b), 0


@hazard(
    "H4 fill overrun", "at k {k} the zero fill of a transposed A runs past tiles of {value} rows, more than {limit}"
)
def fill_overrun(p: Problem, c: Record) -> tuple[Ints, Ints]:
    strip = p.format.c0
    if p.format.bits != 4 or not p.trans_a:
        return 0, strip
    # With two slots, a short overrun ends in the B slot, which is loaded next.
    hits_live_data = (c.buffer_depth > 2) | (c.full_load == FULL_A) | (c.base_m > c.base_n + strip)
    return (hits_live_data & (p.k % MX_PAIR != 0)) * np.minimum(c.base_m, p.m), strip


def _tiling_data(p: Problem, config: Config) -> dict[str, Any]:
    return MX_STRUCT.fill(p, config, stepK=config["k_l1_a"] // config["base_k"])


SWAT = Sample(
    "swat",
    "cann-samples",
    tunes={
        **dict.fromkeys(("base_m", "base_n", "base_k", "k_l1_a", "scale_k_l1"), LADDER),
        "l0c_buffers": (1, 2),
        **dict.fromkeys(("cores", "tail_m", "tail_n", *MERGE_FIELDS.values()), LADDER),
    },
    fixed=dict.fromkeys(("unit_flag", "bank_split", "merge_k_major", "l2_hint"), True),
    own_rules=(only("l0c_buffers", 1, 2), whole_steps("k_l1_a", "R1 range"), step_k_fits),
    hazards=(small_mmad, fill_overrun),
    refusal=Accepts({"mxfp8": ["bf16"], "mxfp4": ["bf16"]}, ["950"]),
    vendor_tiling=mx_tiler.swat,
    struct=MX_STRUCT,
    tiling_data=_tiling_data,
    executable=lambda p: f"quant_matmul_{p.dtype}_swat",
)


def _variant(name: str, fixed: Config, **changes: Any) -> Kernel:
    def executable(p: Problem) -> str:
        return f"quant_matmul_{p.dtype}_{name}"

    return replace(SWAT, name=name, fixed={**SWAT.fixed, **fixed}, executable=executable, **changes)


KERNELS = (
    SWAT,
    _variant("swat_4_buffer", {"buffer_depth": 4}, vendor_tiling=mx_tiler.swat_4_buffer),
    _variant(
        "a_full_load",
        {"order": "column", "full_load": "a"},
        tunes={**SWAT.tunes, "tail_m": (1,)},
        own_rules=(*SWAT.own_rules, only("tail_m", 1, rule="R12 fixed rows"), cores_keep_their_row),
        vendor_tiling=mx_tiler.a_full_load,
    ),
    _variant("k_tail_stepwise_copyout", {"algorithm": "k_tail"}, refusal=Accepts({"mxfp8": ["bf16"]}, ["950"])),
    _variant("swat_weight_nz", {"layout": "nz"}, hazards=(stale_strip, overlapping_fill, *SWAT.hazards)),
)
