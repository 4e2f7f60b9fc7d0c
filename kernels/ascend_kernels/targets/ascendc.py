"""Ascend C's Matmul API with the MDL template. Each core owns one block of the output, and walks it along M first."""

from dataclasses import replace
from typing import Any

import numpy as np

from ascend_kernels.config import BLOCKS, FIELDS, Config
from ascend_kernels.emit.memory_map import k_granule, l1_end
from ascend_kernels.field import UNVARIED, order_kind, order_numbers
from ascend_kernels.kernel import LADDER, Kernel, Target
from ascend_kernels.problem import Problem
from ascend_kernels.problem_record import shape_of
from ascend_kernels.rule import Rule, multiple_of, rule
from ascend_kernels.targets.shared import (
    BIASES,
    SCALES,
    Accepts,
    block,
    nested_chunks,
    only,
    tile_granules,
    unpadded_nz,
    whole_steps,
    without_transposed_a,
)
from hwmodel.formats import FORMATS, FRACTAL
from hwmodel.support.compiled import Ints, Record, ceil_div, round_up

MAX_INT = 2**31 - 1
MAX_SCALE_FACTOR = 127
MESSAGE_BYTES = 256  # at the end of L1 on the 910B, for messages between the cube and vector cores


@rule("Ascend C sizes", "a size is {value}, and the int fields of TCubeTiling hold {limit}")
def sizes_fit(p: Problem, c: Record) -> tuple[Ints, Ints]:
    return np.maximum(np.maximum(p.m, p.k), p.n), MAX_INT


@rule("Ascend C order", "order is {order}, and TCubeTiling has only blocks:PxQ")
def in_blocks(p: Problem, c: Record) -> tuple[Ints, Ints]:
    return order_kind(c.order) != BLOCKS, 0


@rule("Ascend C tile", "base_m is {value}, and m {m} rounds up to {limit}")
def tile_within_m(p: Problem, c: Record) -> tuple[Ints, Ints]:
    return c.base_m, round_up(p.m, tile_granules(p)[0])


@rule("Ascend C tile", "base_n is {value}, and n {n} rounds up to {limit}")
def tile_within_n(p: Problem, c: Record) -> tuple[Ints, Ints]:
    return c.base_n, round_up(p.n, block(p))


def _steps_within(axis: str) -> Rule:
    return Rule(
        "Ascend C tile",
        f"step_{axis} is {{value}}, and {axis} {{{axis}}} makes {{limit}} tiles of base_{axis}",
        lambda p, c: (getattr(c, f"step_{axis}"), ceil_div(getattr(p, axis), getattr(c, f"base_{axis}"))),
    )


@rule("Ascend C tile", "base_k is {value}, not a multiple of {limit}", multiple_of)
def step_aligned(p: Problem, c: Record) -> tuple[Ints, Ints]:
    return c.base_k, k_granule(shape_of(p))


@rule("Ascend C steps", "one operand takes {value} L1 loads, not a multiple of the other's {limit}", multiple_of)
def loads_nest(p: Problem, c: Record) -> tuple[Ints, Ints]:
    return ceil_div(p.k, np.minimum(c.k_l1_a, c.k_l1_b)), ceil_div(p.k, np.maximum(c.k_l1_a, c.k_l1_b))


def l1_room(p: Problem) -> int:
    """Gives the bytes of L1 that the Matmul API may use."""
    return p.room("l1") - MESSAGE_BYTES * (p.chip.family == "910b")


@rule("Ascend C L1", "the L1 map ends at byte {value}, and the Matmul API has {limit}")
def leaves_messages_free(p: Problem, c: Record) -> tuple[Ints, Ints]:
    return p.chip.family == "910b" and l1_end(p, c), l1_room(p)


@rule("Ascend C L1", "TCubeTiling counts 16 rows of A, which makes {value} bytes, and L1 has {limit}")
def padded_vector_fits(p: Problem, c: Record) -> tuple[Ints, Ints]:
    return l1_end(p, c) + c.buffer_depth * (FRACTAL - 1) * c.k_l1_a * p.format.bits // 8, l1_room(p)


def _scale_factor(name: str) -> Rule:
    return Rule(
        "Ascend C scales",
        f"scale_k_l1 is {{value}}, not 1 to {MAX_SCALE_FACTOR} times {name} {{limit}}",
        lambda p, c: (c.scale_k_l1, getattr(c, name)),
        lambda window, chunk: (window % chunk == 0) & (window <= MAX_SCALE_FACTOR * chunk),
    )


def _baseline(p: Problem) -> Config:
    """The recommended tile, four steps to a chunk, on the grid with the least work a core, then the least loading."""
    granule_m, granule_n = tile_granules(p)
    base_m, base_n = min(128, round_up(p.m, granule_m)), min(256, round_up(p.n, granule_n))
    base_k, rows, cols = 1024 // p.format.bits, ceil_div(p.m, base_m), ceil_div(p.n, base_n)

    def cost(grid: tuple[int, int]) -> tuple[int, int]:
        height, width = ceil_div(rows, grid[0]), ceil_div(cols, grid[1])
        return height * width, height * base_m + width * base_n

    cores = p.chip.cores
    grid = min(((count, min(cols, cores // count)) for count in range(1, min(rows, cores) + 1)), key=cost)
    order = "blocks:{}x{}".format(*grid)
    return {"base_m": base_m, "base_n": base_n, "base_k": base_k, "k_l1_a": 4 * base_k, "order": order}


def block_grid(config: Config) -> tuple[int, int]:
    return order_numbers(FIELDS["order"].encode(config["order"]))


def _tiling_data(p: Problem, config: Config) -> dict[str, Any]:
    step_m, step_n = config["step_m"], config["step_n"]
    l1_tile = step_m * config["base_m"], step_n * config["base_n"]
    single_m, single_n = (
        min(size, round_up(ceil_div(size, parts), side))
        for size, parts, side in zip((p.m, p.n), block_grid(config), l1_tile, strict=True)
    )
    chunk_a, chunk_b, window = config["k_l1_a"], config["k_l1_b"], config["scale_k_l1"]
    step_a, step_b = chunk_a // config["base_k"], chunk_b // config["base_k"]
    slots_a, slots_b = config["buffer_depth"], config["buffer_depth_b"] or config["buffer_depth"]
    return {
        "usedCoreNum": ceil_div(p.m, single_m) * ceil_div(p.n, single_n),
        **{"M": p.m, "N": p.n, "Ka": p.k, "Kb": p.k},
        **{"singleCoreM": single_m, "singleCoreN": single_n, "singleCoreK": p.k},
        **{"baseM": config["base_m"], "baseN": config["base_n"], "baseK": config["base_k"]},
        **{"stepM": step_m, "stepN": step_n, "stepKa": step_a, "stepKb": step_b},
        **{"depthA1": step_m * step_a * slots_a, "depthB1": step_n * step_b * slots_b},
        **{"dbL0A": config["l0_buffers"], "dbL0B": config["l0_buffers"], "dbL0C": config["l0c_buffers"]},
        **{"isBias": int(p.bias), "iterateOrder": 0},
        **({"mxTypePara": window // chunk_a | window // chunk_b << 8 | 1 << 16 | 1 << 24} if p.format.mx else {}),
    }


MATMUL = Kernel(
    "ascendc_matmul",
    "ascendc",
    tunes={
        **dict.fromkeys(("order", "base_m", "base_n", "base_k", "k_l1_a", "k_l1_b", "scale_k_l1"), LADDER),
        **dict.fromkeys(("step_m", "step_n"), LADDER),
        "buffer_depth_b": UNVARIED,
        "buffer_depth": (2,),
        "l0_buffers": (2,),
        "l0c_buffers": (1, 2),
        "layout": ("nd", "nz"),
    },
    fixed={"split_flags": True, "keeps_all_k": True, "cores": lambda p, c: np.multiply(*order_numbers(c.order))},
    own_rules=(
        sizes_fit,
        in_blocks,
        tile_within_m,
        tile_within_n,
        _steps_within("m"),
        _steps_within("n"),
        step_aligned,
        *(only(name, 1, 2) for name in ("buffer_depth", "l0_buffers", "l0c_buffers")),
        only("buffer_depth_b", 0, 1, 2),
        whole_steps("k_l1_a", "Ascend C steps"),
        whole_steps("k_l1_b", "Ascend C steps"),
        nested_chunks("Ascend C steps"),
        loads_nest,
        leaves_messages_free,
        _scale_factor("k_l1_a"),
        _scale_factor("k_l1_b"),
        unpadded_nz("Ascend C sizes"),
    ),
    refusal=Accepts(dict.fromkeys(FORMATS), features=("mixed formats", *BIASES, *SCALES)),
    vendor_tiling=_baseline,
    baseline_note="Ascend C's recommended 128 x 256 tile on an even grid of cores, not the output of GetTiling",
    tiling_data=_tiling_data,
)
GEMV = replace(
    MATMUL,
    name="ascendc_gemv",
    tunes={**MATMUL.tunes, "base_m": (FRACTAL,)},
    fixed={**MATMUL.fixed, "algorithm": "gemv"},
    own_rules=(*MATMUL.own_rules, padded_vector_fits),
    refusal=without_transposed_a(MATMUL.refusal),
    vendor_tiling=lambda p: _baseline(p) if p.m == 1 else None,
)
TARGET = Target("ascendc", (MATMUL, GEMV), default_is="Ascend C's recommended tile")
