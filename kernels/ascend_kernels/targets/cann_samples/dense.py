"""The bf16, fp32 and int8 programs, which share one kernel, tiler and struct."""

from dataclasses import replace
from typing import Any

import numpy as np

from ascend_kernels.config import Config
from ascend_kernels.emit.tile_grid import last_round_tiles
from ascend_kernels.kernel import LADDER
from ascend_kernels.problem import Problem
from ascend_kernels.rule import hazard, rule
from ascend_kernels.targets.cann_samples import dense_tiler
from ascend_kernels.targets.cann_samples.small_mmad import small_mmad
from ascend_kernels.targets.cann_samples.structs import DENSE_STRUCT, MERGE_FIELDS, Sample
from ascend_kernels.targets.shared import Accepts, only
from hwmodel.support.compiled import Ints, Record, ceil_div

PARTIAL_TILE_BYTES = 262144
SYSTEM_WORKSPACE_BYTES = 20 * 2**20
_PROGRAMS = {"bf16": "matmul_a16w16", "fp32": "matmul_a32w32", "tf32": "matmul_a32w32"}
_FP32_NOTE = "the vendor's tiling with HF32 off; the unedited launcher always switches it on, which is dtype tf32"
_INT8_NOTE = "the vendor's tiler, aligned to 32 where its own multiples of 16 would overrun a slot"


@rule("D7 tail split", "a {tail_m} x {tail_n} split of the last round needs {value} cores, and {limit} are launched")
def split_fits(p: Problem, c: Record) -> tuple[Ints, Ints]:
    pieces = c.tail_m * c.tail_n
    return np.any(pieces > 1) and last_round_tiles(p, c) * pieces, c.cores


@hazard("H5 fp32 cast", "the reduction casts fp32 to fp32 in a mode that is documented to round to whole numbers")
def rounding_cast(p: Problem, c: Record) -> tuple[Ints, Ints]:
    return int(p.out_dtype == "fp32"), 0


def streamk_workspace_bytes(p: Problem) -> int:
    """What the launcher allocates, whatever the tiling."""
    return p.chip.cores * PARTIAL_TILE_BYTES + SYSTEM_WORKSPACE_BYTES


def _swat_data(p: Problem, config: Config) -> dict[str, Any]:
    # The kernel does not read baseM and baseN. They repeat the tile, or the vendor's own before it was clipped.
    tile = config["base_m"], config["base_n"]
    if (tile[0] >= p.m or tile[1] >= p.n) and dense_tiler.clipped(p, *dense_tiler.swat_tile(p)) == tile:
        tile = dense_tiler.swat_tile(p)
    return DENSE_STRUCT.fill(p, config, baseM=tile[0], baseN=tile[1], skSingleCoreK=0, isHf32=int(p.dtype == "tf32"))


def _streamk_data(p: Problem, config: Config) -> dict[str, Any]:
    return DENSE_STRUCT.fill(p, config, skSingleCoreK=ceil_div(p.k, config["k_splits"]), isHf32=int(p.dtype == "tf32"))


_TILES = dict.fromkeys(("base_m", "base_n", "base_k", "k_l1_a", "cores"), LADDER)
_BF16 = Accepts({"bf16": ["bf16"]}, ["950"])
_FP32 = Accepts({"fp32": ["fp32"]}, ["950"])
_TF32 = Accepts({"tf32": ["fp32"]}, ["950"], ["rounding away"])

SWAT = Sample(
    "swat",
    "cann-samples",
    tunes={**_TILES, "l0c_buffers": (1, 2), **dict.fromkeys(("tail_m", "tail_n", *MERGE_FIELDS.values()), LADDER)},
    fixed={"unit_flag": lambda p, c: (c.l0c_buffers == 1) * 1, "tail_fit": True},
    own_rules=(only("l0c_buffers", 1, 2), split_fits),
    hazards=(small_mmad,),
    refusal=_BF16,
    vendor_tiling=dense_tiler.swat,
    struct=DENSE_STRUCT,
    tiling_data=_swat_data,
    unread_fields=("baseM", "baseN"),
    executable=lambda p: "quant_matmul_int8" if p.dtype == "int8" else f"{_PROGRAMS[p.dtype]}_swat",
)
STREAMK = Sample(
    "streamk",
    "cann-samples",
    tunes={**_TILES, "k_splits": LADDER},
    fixed={"algorithm": "stream_k", "light_reduction": True, "unit_flag": True, "split_flags": True},
    hazards=(small_mmad, rounding_cast),
    refusal=_BF16,
    vendor_tiling=dense_tiler.streamk,
    struct=DENSE_STRUCT,
    tiling_data=_streamk_data,
    executable=lambda p: f"{_PROGRAMS[p.dtype]}_streamk",
)
KERNELS = (
    SWAT,
    STREAMK,
    replace(SWAT, refusal=_FP32, baseline_note=_FP32_NOTE),
    replace(STREAMK, refusal=_FP32, baseline_note=_FP32_NOTE),
    # HF32 mode 1 is built in. One page of the toolkit says that it sends ties away from zero, and one towards zero.
    replace(SWAT, refusal=_TF32, rounding="away"),
    replace(STREAMK, refusal=_TF32, rounding="away"),
    replace(SWAT, refusal=Accepts({"int8": ["int32"]}, ["950"]), baseline_note=_INT8_NOTE),
)
