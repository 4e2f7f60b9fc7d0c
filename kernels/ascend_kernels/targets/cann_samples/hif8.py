"""The two HiFloat8 programs: one scale for the tensor (1 where the problem has none), or one for each column."""

from typing import Any

from ascend_kernels.config import Config
from ascend_kernels.emit.tile_grid import last_round_tiles
from ascend_kernels.kernel import LADDER
from ascend_kernels.problem import Problem
from ascend_kernels.rule import rule
from ascend_kernels.targets.cann_samples import hif8_tiler
from ascend_kernels.targets.cann_samples.small_mmad import small_mmad
from ascend_kernels.targets.cann_samples.structs import HIF8_STRUCT, MERGE_FIELDS, Sample
from ascend_kernels.targets.shared import SCALES, Accepts, nested_chunks, only, whole_blocks
from hwmodel.support.compiled import Ints, Record, ceil_div

NO_SCALE, PER_CHANNEL, PER_TENSOR = range(3)


@rule("HiFloat8 chunks", "with four slots A and B share one chunk length, not {k_l1_a} and {k_l1_b}")
def four_slots_share_chunks(p: Problem, c: Record) -> tuple[Ints, Ints]:
    return (c.buffer_depth == 4) & (c.k_l1_a != c.k_l1_b), 0


@rule("HiFloat8 split", "the scheduler would apply this {tail_m} x {tail_n} split twice on {cores} cores")
def split_once(p: Problem, c: Record) -> tuple[Ints, Ints]:
    pieces = c.tail_m * c.tail_n
    return (pieces > 1) & (pieces <= c.cores // last_round_tiles(p, c) // pieces), 0


def steps(config: Config) -> dict[str, int]:
    """Gives the struct's count of steps in a chunk of A and of B."""
    return {f"stepK{name}": ceil_div(config[f"k_l1_{name}"], config["base_k"]) for name in "ab"}


def _tiling_data(p: Problem, config: Config) -> dict[str, Any]:
    per_channel = p.scale == "channel"
    return HIF8_STRUCT.fill(
        p,
        config,
        **steps(config),
        x1QuantMode=NO_SCALE if per_channel else PER_TENSOR,
        x2QuantMode=PER_CHANNEL if per_channel else PER_TENSOR,
    )


SWAT = Sample(
    "swat",
    "cann-samples",
    tunes={
        **dict.fromkeys(("base_m", "base_n", "base_k", "k_l1_a", "k_l1_b"), LADDER),
        "buffer_depth": (2, 4),
        "l0c_buffers": (1, 2),
        **dict.fromkeys(("cores", "tail_m", "tail_n", *MERGE_FIELDS.values()), LADDER),
    },
    fixed=dict.fromkeys(("unit_flag", "bank_split", "merge_k_major"), True),
    own_rules=(
        only("buffer_depth", 2, 4),
        only("l0c_buffers", 1, 2),
        *whole_blocks("R2 K alignment", "base_k", "k_l1_a", "k_l1_b"),
        nested_chunks("HiFloat8 chunks"),
        four_slots_share_chunks,
        split_once,
    ),
    hazards=(small_mmad,),
    refusal=Accepts({"hif8": ["bf16"]}, ["950"], SCALES),
    vendor_tiling=hif8_tiler.swat,
    struct=HIF8_STRUCT,
    tiling_data=_tiling_data,
    executable=lambda p: "quant_matmul_hifp8_tc" if p.scale == "channel" else "quant_matmul_hifp8_tt",
)
KERNELS = (SWAT,)
