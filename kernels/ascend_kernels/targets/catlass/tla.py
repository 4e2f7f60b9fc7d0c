"""CATLASS's policies that take the chip and their stage counts as parameters. They are all that the 950 has."""

from collections.abc import Callable, Mapping
from typing import Any

from ascend_kernels.config import FULL_A, Config
from ascend_kernels.field import Value
from ascend_kernels.kernel import LADDER, Kernel, Refusal
from ascend_kernels.problem import Problem
from ascend_kernels.rule import at_least, multiple_of, rule
from ascend_kernels.targets.catlass import schedulers
from ascend_kernels.targets.catlass.common import (
    HALF_L1,
    SWIZZLES,
    catlass_kernel,
    column_bytes,
    example_tiling,
    full_load_example,
    full_load_scheduler,
    last_round_example,
    on_a2,
    operand_bytes,
    staged_bytes,
    swizzle,
    template,
)
from ascend_kernels.targets.shared import BIASES, SCALES, Accepts, without_transposed_a
from hwmodel.formats import FRACTAL
from hwmodel.support.compiled import Ints, Record

EVENTS = 8  # between two pipes; each stage takes one

_FLOATS = dict.fromkeys(("fp16", "bf16", "fp32", "tf32", "fp8", "fp8_e5m2"))
_TYPES = _FLOATS | {"int8": None}
_FEATURES = ("mixed formats", *BIASES)
_PLAIN = Accepts(_TYPES, ["950"], _FEATURES)
_SLICED = Accepts(_FLOATS, ["950"], ["mixed formats"])
_MX = Accepts(dict.fromkeys(("mxfp8", "mxfp8_e5m2", "mxfp4")), ["950"], _FEATURES)
USUAL: dict[str, tuple[Value, ...]] = {
    "buffer_depth": (2,),
    "l0_buffers": (2,),
    "l0c_buffers": (1,),
    "unit_flag": (True,),
}
_STAGED = USUAL | {"buffer_depth": (2, 3), "l0c_buffers": (1, 2), "unit_flag": (True, False)}
_ND = {"layout": ("nd",)}
_TWO_SWIZZLES = {"order": SWIZZLES[:2]}


@rule("CATLASS stages", "A and B have {value} L1 stages together, and this policy has events for {limit}")
def l1_stages(p: Problem, c: Record) -> tuple[Ints, Ints]:
    stages_a = c.buffer_depth - (c.full_load == FULL_A) * (c.buffer_depth - 1)
    return stages_a + c.buffer_depth, EVENTS - (2 if p.scale == "channel" else p.bias)


@rule("CATLASS stages", "A and B have {value} L0 stages together, and this policy has events for {limit}")
def l0_stages(p: Problem, c: Record) -> tuple[Ints, Ints]:
    return 2 * c.l0_buffers, EVENTS - p.bias


@rule("CATLASS unit flag", "the unit flag needs one L0C buffer, not {value}")
def unit_flag_has_one_tile(p: Problem, c: Record) -> tuple[Ints, Ints]:
    return c.unit_flag * c.l0c_buffers, 1


@rule("CATLASS full load", "B's stages and the bias need {value} bytes, and they have half of L1, {limit}")
def bias_fits_half(p: Problem, c: Record) -> tuple[Ints, Ints]:
    return p.bias and c.buffer_depth * operand_bytes(p, c.base_n, c.k_l1_a) + column_bytes(p, c.base_n), HALF_L1


@rule("CATLASS scales", "scale_k_l1 is {value}, not a whole number of L1 chunks of {limit}", multiple_of)
def whole_scale_factor(p: Problem, c: Record) -> tuple[Ints, Ints]:
    return c.scale_k_l1, c.k_l1_a


@rule("CATLASS L1", "{buffer_depth} whole stages need {value} bytes, and L1 has {limit}")
def stages_fit(p: Problem, c: Record) -> tuple[Ints, Ints]:
    return staged_bytes(p, c.base_m, c.base_n, c.k_l1_a, c.scale_k_l1, c.buffer_depth), p.room("l1")


@rule("CATLASS stages", "preloading needs at least {limit} L1 stages, not {value}", at_least)
def preload_has_a_stage(p: Problem, c: Record) -> tuple[Ints, Ints]:
    return c.buffer_depth, 2


RULES = (l1_stages, l0_stages, unit_flag_has_one_tile)
MX_RULES = (*RULES, whole_scale_factor, stages_fit)


def _stages(c: Config) -> tuple[int, ...]:
    """In L1A, L1B, L0A and L0B."""
    return 1 if c["full_load"] == "a" else c["buffer_depth"], c["buffer_depth"], c["l0_buffers"], c["l0_buffers"]


def _policy(name: str) -> Callable[[Problem, Config], str]:
    def policy(p: Problem, c: Config) -> str:
        third = c["scale_k_l1"] // c["k_l1_a"] if p.format.mx else p.dtype == "tf32"
        return template(name, "ArchTag", c["unit_flag"], third, c["l0c_buffers"], False, *_stages(c))

    return policy


def _preload_policy(p: Problem, c: Config) -> str:
    flags = c["unit_flag"], c["shuffle_k"], p.dtype == "tf32"
    return template("MmadPreloadAsyncWithCallback", "ArchTag", 1, *_stages(c), c["l0c_buffers"], *flags)


def aswt_scheduler(config: Config) -> str:
    return "Gemm::Block::BlockSchedulerAswt<L1TileShape, L0TileShape>"


def _pingpong_refusal(p: Problem) -> Refusal:
    """On Atlas A2 the older policy of this name serves all but HF32, and no policy of this file takes a bias."""
    return Accepts({"tf32": None})(p) if on_a2(p) else _PLAIN(p)


def _dequant_refusal(p: Problem) -> Refusal:
    lacking = Accepts(_TYPES, features=("mixed formats", *SCALES, *(() if on_a2(p) else BIASES)))(p)
    return lacking or ("it has a scale, and no form without one" if p.scale == "none" else None)


def _vector_example(p: Problem) -> Config | None:
    base_k = 4096 // p.format.bits
    single = {"buffer_depth": 1, "l0_buffers": 1}
    return single | {"base_m": FRACTAL, "base_n": 128, "base_k": base_k, "k_l1_a": 2 * base_k} if p.m == 1 else None


PINGPONG, MX_POLICY = _policy("MmadPingpong"), _policy("MmadMx")


def _tla_kernel(name: str, *, fixed: Mapping[str, Any] | None = None, **parts: Any) -> Kernel:
    """These kernels keep B out of L2 where there is one row of tiles, and A where there is one column."""
    return catlass_kernel(name, fixed={"l2_bypass": "both", **(fixed or {})}, **parts)


KERNELS = (
    _tla_kernel(
        "pingpong",
        policy=PINGPONG,
        matmul=lambda p: "BasicMatmulTla",
        refusal=_pingpong_refusal,
        tunes=_STAGED | {"layout": ("nd", "nz"), "order": SWIZZLES},
        rules=RULES,
    ),
    _tla_kernel(
        "preload",
        policy=_preload_policy,
        matmul=lambda p: "BasicMatmulTla",
        refusal=Accepts(_TYPES, ["950"], ["mixed formats"]),
        tunes=USUAL | _ND | {"order": SWIZZLES[:4], "shuffle_k": (False, True)},
        fixed={"preload": True},
        rules=(*RULES, preload_has_a_stage),
    ),
    _tla_kernel(
        "full_load_a",
        policy=_policy("MmadAscend950FullLoadA"),
        scheduler=full_load_scheduler,
        matmul=lambda p: "MatmulFullLoadATla",
        refusal=_PLAIN,
        tunes=USUAL | _ND,
        fixed={"full_load": "a", "order": "row_runs"},
        rules=(*RULES, bias_fits_half),
        baseline=full_load_example,
    ),
    _tla_kernel(
        "splitk_matmul",
        policy=PINGPONG,
        scheduler=swizzle("SplitkGemmIdentityBlockSwizzle"),
        matmul=lambda p: "MultiCoreSplitkMatmulTla",
        refusal=_SLICED,
        tunes=USUAL | _ND | _TWO_SWIZZLES,
        fixed={"algorithm": "split_k", "light_reduction": True, "k_cut": "chunks", "k_splits": schedulers.split_factor},
        rules=RULES,
    ),
    _tla_kernel(
        "tail_splitk_matmul",
        policy=PINGPONG,
        scheduler=swizzle("TailSplitkGemmIdentityBlockSwizzle"),
        matmul=lambda p: "TailMultiCoreSplitkMatmulTla",
        refusal=_SLICED,
        tunes=USUAL | _ND | _TWO_SWIZZLES,
        fixed={
            "algorithm": "stream_k",
            "light_reduction": True,
            "k_cut": "chunks",
            "k_splits": schedulers.tail_split_factor,
        },
        rules=RULES,
        baseline=last_round_example,
    ),
    _tla_kernel(
        "streamk_matmul",
        policy=PINGPONG,
        scheduler=swizzle("StreamkGemmIdentityBlockSwizzle"),
        matmul=lambda p: "StreamkMatmulTla",
        refusal=_SLICED,
        tunes=USUAL | _ND | _TWO_SWIZZLES,
        fixed={"algorithm": "stream_k", "light_reduction": True, "k_cut": "runs"},
        rules=RULES,
        baseline=last_round_example,
    ),
    _tla_kernel(
        "vector_matmul",
        policy=PINGPONG,
        scheduler=lambda config: "Gemm::Block::GemmIdentityBlockSwizzle<3, 1>",
        matmul=lambda p: "BasicMatmulTla",
        refusal=without_transposed_a(Accepts(_FLOATS, ["950"])),
        tunes=USUAL | {"base_m": (FRACTAL,), "buffer_depth": (2, 1), "l0_buffers": (2, 1), "unit_flag": (False,)},
        fixed={"algorithm": "gemv", "order": "swizzle_n:3"},
        rules=(*RULES, stages_fit),
        baseline=_vector_example,
    ),
    _tla_kernel(
        "dequant",
        policy=_policy("MmadDequant"),
        matmul=lambda p: None,
        refusal=_dequant_refusal,
        tunes=_STAGED | {"layout": ("nd", "nz"), "order": SWIZZLES},
        rules=RULES,
    ),
    _tla_kernel(
        "mx_matmul",
        policy=MX_POLICY,
        matmul=lambda p: "MxMatmulTla",
        refusal=_MX,
        tunes=_STAGED | {"scale_k_l1": LADDER, "order": SWIZZLES},
        rules=MX_RULES,
    ),
    _tla_kernel(
        "mx_matmul_aswt",
        policy=MX_POLICY,
        scheduler=aswt_scheduler,
        matmul=lambda p: "MxMatmulTla",
        refusal=_MX,
        tunes=_STAGED | {"scale_k_l1": LADDER},
        fixed={
            "tail_fit": True,
            "tail_m": lambda p, c: schedulers.aswt_grid(p, c)[0],
            "tail_n": lambda p, c: schedulers.aswt_grid(p, c)[1],
        },
        rules=MX_RULES,
        baseline=example_tiling,
    ),
)
