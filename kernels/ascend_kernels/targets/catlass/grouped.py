"""CATLASS's grouped kernels that split M. No rule here reads m, so a tiling is legal for any rows in any groups."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ascend_kernels.config import FIELDS, Config, l0b_slots
from ascend_kernels.field import UNVARIED, Value
from ascend_kernels.kernel import LADDER, Kernel, Lacks, Refusal
from ascend_kernels.problem import Problem
from ascend_kernels.rule import hazard, rule
from ascend_kernels.targets.catlass import tla
from ascend_kernels.targets.catlass.common import SWIZZLES, catlass_kernel, example_tiling, template
from ascend_kernels.targets.catlass.quantised import in_example, per_token_epilogue_fits
from ascend_kernels.targets.shared import Accepts, grouped_refusal
from hwmodel.support.compiled import Ints, Record

_FLOATS = dict.fromkeys(("fp16", "bf16", "fp32"))
_MX = dict.fromkeys(("mxfp8", "mxfp4"))
_EXAMPLE_SIDE = 256  # of example 74's tile and chunk
_DOWN, _ACROSS = "swizzle_m:3", "swizzle_n:3"
# With few rows in a group, a wider band changes nothing.
_ORDERS: dict[str, tuple[Value, ...]] = {"order": SWIZZLES[:2]}
_ASYNC_TUNES: dict[str, tuple[Value, ...]] = {
    **_ORDERS,
    "layout": ("nd", "nz"),
    "shuffle_k": (True, False),
    "buffer_depth": (2,),
    **dict.fromkeys(("l0_buffers", "l0_buffers_b", "l0c_buffers"), UNVARIED),
}


@rule("CATLASS stages", "A and B have {value} L0 stages together, and this policy has events for {limit}")
def l0_stages(p: Problem, c: Record) -> tuple[Ints, Ints]:
    return c.l0_buffers + l0b_slots(c), tla.EVENTS


@rule("CATLASS UB", "base_n or k_l1_a is {value}, and the weights are unpacked in blocks of at most {limit}")
def unpacking_fits(p: Problem, c: Record) -> tuple[Ints, Ints]:
    return np.maximum(c.base_n, c.k_l1_a), _EXAMPLE_SIDE


@hazard(
    "H8 last group",
    "the ASWT scheduler computes parts of a small last group twice, and writes past the rows of C if it is empty",
    severity=lambda c: 0 * c.base_m,
)
def faulty_last_split(p: Problem, c: Record) -> tuple[Ints, Ints]:
    return p.groups, 1


def _async_policy(name: str) -> Callable[[Problem, Config], str]:
    def policy(p: Problem, c: Config) -> str:
        stages = c["buffer_depth"], c["l0_buffers"], c["l0_buffers_b"] or c["l0_buffers"], c["l0c_buffers"]
        return template(name, 1, *stages, c["unit_flag"], c["shuffle_k"])

    return policy


def _a2_example(p: Problem) -> Config:
    """Example 02 puts the long side of its tile along M where k is above n. The short side gets four stages in L0."""
    config = example_tiling(p) | {"shuffle_k": True}
    if p.k > p.n:
        return config | {"base_m": 256, "base_n": 128, "l0_buffers_b": 4, "order": _DOWN}
    return config | {"l0_buffers": 4, "l0_buffers_b": 2, "order": _ACROSS}


def _a2_per_token(number: int, out_dtype: str, policy: str, changes: Config, *, l2_bypass: str) -> Kernel:
    accepts = grouped_refusal(Accepts({"int8": [out_dtype]}, ["910b"], ["token scale"]))
    kernel = catlass_kernel(
        "grouped_per_token",
        policy=_async_policy(policy),
        matmul=lambda p: None,
        refusal=lambda p: accepts(p) or _without_token_scale(p),
        tunes=_ASYNC_TUNES,
        fixed={"preload": True, "l2_bypass": l2_bypass},
        rules=[*_ASYNC_RULES, per_token_epilogue_fits],
        baseline=lambda p: example_tiling(p) | {"shuffle_k": True, "order": _DOWN} | changes,
    )
    return in_example(number, kernel, sets_policy=True)


def _without_token_scale(p: Problem) -> Refusal:
    return None if p.scale == "token" else "it has per-token scales, and no form without them"


def _mxa8w4_refusal(p: Problem) -> Refusal:
    lacking = Accepts({"mxfp8": ["fp16", "bf16"]}, ["950"], ["groups", "mxfp4 weights"])(p)
    return lacking or (None if p.widens_b else Lacks((f"{p.dtype_b} weights",)))


def _long_chunks(p: Problem) -> Config:
    """Examples 60 and 47 have four steps in a chunk."""
    config = example_tiling(p)
    return config | {"k_l1_a": 4 * config["base_k"]}


_ASYNC_RULES = (tla.l1_stages, l0_stages, tla.unit_flag_has_one_tile, tla.preload_has_a_stage)
_PER_TOKEN_950 = catlass_kernel(
    "grouped_per_token",
    policy=tla.PINGPONG,
    scheduler=tla.aswt_scheduler,
    matmul=lambda p: None,
    refusal=lambda p: (
        Accepts({"int8": ["fp16", "bf16"]}, ["950"], ["groups", "token scale"])(p) or _without_token_scale(p)
    ),
    tunes=tla.USUAL,
    rules=tla.RULES,
    baseline=_long_chunks,
)
_MXA8W4 = catlass_kernel(
    "grouped_a8w4",
    policy=lambda p, c: "",
    matmul=lambda p: None,
    refusal=_mxa8w4_refusal,
    tunes=_ORDERS,
    fixed={
        "layout": "nz",
        "heights": lambda p, c: FIELDS["heights"].encode("even_16" if p.groups > 1 else "base"),
        "l2_bypass": "b",
    },
    rules=[unpacking_fits],
    baseline=lambda p: {"base_m": 256, "base_n": 256, "base_k": 128, "k_l1_a": 256, "order": _DOWN},
)

KERNELS = (
    catlass_kernel(
        "grouped_matmul",
        policy=_async_policy("MmadAtlasA2PreloadAsync"),
        matmul=lambda p: "GroupedMatmulSliceM",
        refusal=grouped_refusal(Accepts(_FLOATS, ["910b"])),
        tunes=_ASYNC_TUNES | {"unit_flag": (True,)},
        fixed={"preload": True, "l2_bypass": "b"},
        rules=_ASYNC_RULES,
        baseline=_a2_example,
    ),
    _a2_per_token(10, "bf16", "MmadAtlasA2PreloadAsyncWithCallback", {}, l2_bypass="b"),
    _a2_per_token(
        7, "fp16", "MmadAtlasA2PreloadAsync", {"base_k": 64, "k_l1_a": 256, "l0_buffers_b": 4}, l2_bypass="none"
    ),
    catlass_kernel(
        "grouped_matmul",
        policy=tla.PINGPONG,
        matmul=lambda p: "GroupedMatmulSliceMTla",
        refusal=grouped_refusal(Accepts(_FLOATS, ["950"])),
        tunes=tla.USUAL | _ORDERS | {"buffer_depth": (2, 3), "layout": ("nd", "nz")},
        fixed={"l2_bypass": "b"},
        rules=tla.RULES,
        baseline=lambda p: _long_chunks(p) | {"order": _DOWN if p.m // p.groups >= p.n else _ACROSS},
    ),
    catlass_kernel(
        "grouped_mx_matmul",
        policy=tla.MX_POLICY,
        matmul=lambda p: "GroupedMxMatmulSliceMTla",
        refusal=grouped_refusal(Accepts(_MX, ["950"])),
        tunes=tla.USUAL | _ORDERS | {"buffer_depth": (2, 3), "scale_k_l1": LADDER},
        fixed={"l2_bypass": "b"},
        rules=tla.MX_RULES,
        baseline=lambda p: example_tiling(p) | {"order": _DOWN if p.m // p.groups > p.n else _ACROSS},
    ),
    in_example(47, replace(_PER_TOKEN_950, hazards=(faulty_last_split,)), sets_policy=True),
    in_example(74, _MXA8W4, sets_policy=False),
)
