"""CATLASS's `MmadAtlasA2*` policies, for the 910B and 910_93. All have two stages in L1, L0A and L0B."""

import numpy as np

from ascend_kernels.config import Config
from ascend_kernels.kernel import Refusal
from ascend_kernels.problem import Problem
from ascend_kernels.rule import rule
from ascend_kernels.targets.catlass.common import (
    HALF_L1,
    SWIZZLES,
    catlass_kernel,
    full_load_example,
    full_load_scheduler,
    last_round_example,
    operand_bytes,
    swizzle,
    template,
)
from ascend_kernels.targets.catlass.schedulers import a2_split_factor
from ascend_kernels.targets.shared import Accepts, block
from hwmodel.support.compiled import Ints, Record, round_up

_FLOATS = dict.fromkeys(("fp16", "bf16", "fp32"))
_TYPES = _FLOATS | {"int8": None}
_EXTRAS = ("fp32 bias", "fp16 bias", "int32 bias", "relu", "add epilogue", "gelu epilogue", "silu epilogue")
_FLAG = {"unit_flag": (True, False), "layout": ("nd",)}
_BOTH_LAYOUTS = _FLAG | {"layout": ("nd", "nz")}
_SHUFFLED = {"order": SWIZZLES[:4], "shuffle_k": (False, True)}


@rule("CATLASS full load", "A's strip or B's two stages need {value} bytes, and each has half of L1, {limit}")
def halves_fit(p: Problem, c: Record) -> tuple[Ints, Ints]:
    strip = operand_bytes(p, c.base_m, round_up(p.k, block(p)))
    return np.maximum(strip, 2 * operand_bytes(p, c.base_n, c.k_l1_a)), HALF_L1


def _pingpong_refusal(p: Problem) -> Refusal:
    combined = p.bias + p.relu + (p.epilogue != "none") > 1
    return Accepts(_TYPES, ["910b"], _EXTRAS)(p) or (
        "it has a bias, ReLU or an epilogue, but no two of them together" if combined else None
    )


def _pingpong_matmul(p: Problem) -> str | None:
    if p.epilogue != "none":
        return None
    return "MatmulBias" if p.bias else "BasicMatmul"


def _pingpong_policy(p: Problem, c: Config) -> str:
    return template("MmadAtlasA2PingpongBias" if p.bias else "MmadAtlasA2Pingpong", c["unit_flag"])


KERNELS = (
    catlass_kernel(
        "pingpong",
        policy=_pingpong_policy,
        matmul=_pingpong_matmul,
        refusal=_pingpong_refusal,
        tunes=_BOTH_LAYOUTS | {"order": SWIZZLES},
    ),
    catlass_kernel(
        "preload",
        policy=lambda p, c: template("MmadAtlasA2Preload", c["unit_flag"], c["shuffle_k"]),
        matmul=lambda p: "BasicMatmulPreload",
        refusal=Accepts(_TYPES, ["910b"], ["relu"]),
        tunes=_BOTH_LAYOUTS | _SHUFFLED,
        fixed={"preload": True},
    ),
    catlass_kernel(
        "full_load_a",
        policy=lambda p, c: template("MmadAtlasA2FullLoadA", c["unit_flag"]),
        scheduler=full_load_scheduler,
        matmul=lambda p: "MatmulFullLoadA",
        refusal=Accepts(_TYPES, ["910b"]),
        tunes=_FLAG,
        fixed={"full_load": "a", "order": "row_runs"},
        rules=[halves_fit],
        baseline=full_load_example,
    ),
    catlass_kernel(
        "splitk_matmul",
        policy=_pingpong_policy,
        scheduler=swizzle("SplitkGemmIdentityBlockSwizzle"),
        matmul=lambda p: "SplitkMatmul",
        refusal=Accepts(_FLOATS, ["910b"]),
        tunes=_FLAG | {"order": SWIZZLES[:2]},
        fixed={"algorithm": "split_k", "light_reduction": True, "k_cut": "chunks", "k_splits": a2_split_factor},
    ),
    catlass_kernel(
        "streamk_matmul",
        policy=lambda p, c: template("MmadAtlasA2Streamk", c["unit_flag"], c["shuffle_k"]),
        scheduler=swizzle("StreamkGemmIdentityBlockSwizzle"),
        matmul=lambda p: "StreamkMatmul",
        refusal=Accepts(_FLOATS, ["910b"]),
        tunes=_FLAG | _SHUFFLED,
        fixed={"algorithm": "stream_k", "light_reduction": True, "k_cut": "runs"},
        baseline=last_round_example,
    ),
)
