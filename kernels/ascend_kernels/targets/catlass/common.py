"""What CATLASS's kernels share: tile rules, swizzles, the examples' tiles, and the names of their C++ types."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ascend_kernels.config import FIELDS, SWIZZLE_M, SWIZZLE_N, Config
from ascend_kernels.field import Value, order_kind, order_numbers
from ascend_kernels.kernel import LADDER, Kernel, Refusal
from ascend_kernels.problem import Problem
from ascend_kernels.problem_record import shape_of
from ascend_kernels.rule import Rule, rule
from ascend_kernels.targets.shared import whole_blocks
from hwmodel.formats import FRACTAL, MX_GROUP
from hwmodel.support.compiled import Ints, Record, ceil_div

SWIZZLES = tuple(f"swizzle_{axis}:{band}" for band in (3, 4, 8) for axis in "mn")
HALF_L1 = 262144


@rule("CATLASS swizzle", "order is {order}, and this kernel has only swizzle_m:S and swizzle_n:S")
def is_swizzle(p: Problem, c: Record) -> tuple[Ints, Ints]:
    return (order_kind(c.order) != SWIZZLE_M) & (order_kind(c.order) != SWIZZLE_N), 0


@rule("CATLASS alignment", "a {base_m} x {base_n} tile must be in multiples of 32 bytes on Atlas A2")
def a2_tile_aligned(p: Problem, c: Record) -> tuple[Ints, Ints]:
    if not on_a2(p) or p.format.c0 <= FRACTAL:
        return 0, 0
    return c.base_m % p.format.c0 + c.base_n % p.format.c0, 0


@rule("CATLASS unit flag", "the unit flag does not go with int8 inputs on Atlas A2")
def no_integer_unit_flag(p: Problem, c: Record) -> tuple[Ints, Ints]:
    return on_a2(p) and p.format.integer and c.unit_flag, 0


def on_a2(p: Problem) -> bool:
    return p.chip.family == "910b"


def operand_bytes(p: Problem, rows: Ints, length: Ints) -> Ints:
    return rows * length * p.format.bits // 8


def column_bytes(p: Problem, base_n: Ints) -> Ints:
    """A tile's bias and channel scales."""
    shape = shape_of(p)
    return base_n * (shape.bias_bytes + shape.channel_scale_bytes)


def staged_bytes(p: Problem, base_m: Ints, base_n: Ints, k_l1: Ints, scale_k_l1: Ints, stages: Ints) -> Ints:
    """L1 as CATLASS counts it: every stage has its own MX scales."""
    rows = stages * (base_m + base_n)
    return operand_bytes(p, rows, k_l1) + rows * (scale_k_l1 // MX_GROUP) + column_bytes(p, base_n)


def example_tiling(p: Problem) -> Config:
    """The examples' tile. Their K shrinks where a bias or reserved bytes leave L1 too small."""
    base_m, base_n, base_k = 128 if on_a2(p) else 256, 256, 1024 // p.format.bits
    k_l1 = base_k * (4 if on_a2(p) or p.format.bits == 32 else 2)
    scale_factor = 16 * p.format.mx
    while k_l1 > base_k and staged_bytes(p, base_m, base_n, k_l1, scale_factor * k_l1, 2) > p.room("l1"):
        k_l1, scale_factor = (k_l1, scale_factor // 2) if scale_factor > 1 else (k_l1 // 2, scale_factor)
    return {
        "base_m": base_m,
        "base_n": base_n,
        "base_k": base_k,
        "k_l1_a": k_l1,
        "scale_k_l1": scale_factor * k_l1,
        "unit_flag": not (on_a2(p) and p.format.integer),
    }


def swizzled_example(p: Problem) -> Config:
    return example_tiling(p) | {"order": "swizzle_m:3" if p.m > p.n else "swizzle_n:3"}


def last_round_example(p: Problem) -> Config | None:
    """None where there is no partial last round to cut."""
    config = swizzled_example(p)
    return config if ceil_div(p.m, config["base_m"]) * ceil_div(p.n, config["base_n"]) % p.chip.cores else None


def full_load_example(p: Problem) -> Config | None:
    """None where A's strip takes more than half of L1. The 950's example has shorter K steps than its others."""
    config = example_tiling(p)
    if not on_a2(p):
        config |= {"base_k": 512 // p.format.bits, "k_l1_a": 2048 // p.format.bits}
    return config if operand_bytes(p, config["base_m"], p.k) <= HALF_L1 else None


def swizzle(name: str) -> Callable[[Config], str]:
    """The C++ type of a scheduler that follows the config's swizzle."""

    def scheduler(config: Config) -> str:
        order = FIELDS["order"].encode(config["order"])
        return f"Gemm::Block::{name}<{order_numbers(order)[0]}, {int(order_kind(order) == SWIZZLE_N)}>"

    return scheduler


IDENTITY = swizzle("GemmIdentityBlockSwizzle")


def full_load_scheduler(config: Config) -> str:
    return "Gemm::Block::GemmIdentityBlockSwizzleL1FullLoad<1, 0>"


def template(name: str, *arguments: Value) -> str:
    return f"{name}<{', '.join(str(each).lower() if isinstance(each, bool) else str(each) for each in arguments)}>"


def catlass_kernel(
    name: str,
    *,
    policy: Callable[[Problem, Config], str],
    matmul: Callable[[Problem], str | None],
    refusal: Callable[[Problem], Refusal],
    scheduler: Callable[[Config], str] = IDENTITY,
    tunes: Mapping[str, Sequence[Value] | None],
    fixed: Mapping[str, Any] | None = None,
    rules: Sequence[Rule] = (),
    baseline: Callable[[Problem], Config | None] = swizzled_example,
) -> Kernel:
    """`policy`, `scheduler` and `matmul` give C++ names. `matmul` gives None where users bring their own kernel."""

    def tiling_data(p: Problem, config: Config) -> dict[str, Any]:
        tile, kernel = [config["base_m"], config["base_n"]], matmul(p)
        return {
            "ArchTag": "Arch::AtlasA2" if on_a2(p) else "Arch::Ascend950",
            "DispatchPolicy": f"Gemm::{policy(p, config)}",
            "L1TileShape": [*tile, config["k_l1_a"]],
            "L0TileShape": [*tile, config["base_k"]],
            "BlockScheduler": scheduler(config),
        } | ({"MatmulKernel": f"Gemm::Kernel::{kernel}"} if kernel else {})

    return Kernel(
        name,
        "catlass",
        tunes=dict.fromkeys(("base_m", "base_n", "base_k", "k_l1_a"), LADDER) | dict(tunes),
        fixed={"split_flags": True, **(fixed or {})},
        own_rules=(
            a2_tile_aligned,
            *whole_blocks("CATLASS alignment", "base_k", "k_l1_a"),
            no_integer_unit_flag,
            *([is_swizzle] if "order" in tunes else []),
            *rules,
        ),
        refusal=refusal,
        vendor_tiling=baseline,
        tiling_data=tiling_data,
    )
