"""The grouped program for MXFP8 activations and MXFP4 weights. It takes a tile height, cores and column widths."""

from typing import Any

import numpy as np

from ascend_kernels.config import BASE_HEIGHTS, EVEN_HEIGHTS, Config
from ascend_kernels.emit.tile_grid import EVEN_COLUMN_UNIT
from ascend_kernels.field import UNVARIED
from ascend_kernels.kernel import LADDER, Lacks, Refusal
from ascend_kernels.problem import Problem
from ascend_kernels.rule import multiple_of, rule
from ascend_kernels.targets.cann_samples import grouped_tiler
from ascend_kernels.targets.cann_samples.structs import MXA8W4_STRUCT, Sample
from ascend_kernels.targets.cann_samples.tiler_steps import TILE
from ascend_kernels.targets.shared import Accepts
from hwmodel.formats import MX_PAIR
from hwmodel.support.compiled import Ints, Record, ceil_div

_ACCEPTS = Accepts({"mxfp8": ["bf16"]}, ["950"], ["groups", "mxfp4 weights"])  # one group is an ordinary layer


@rule("MXA8W4 tile", "a side of the tile is {value}, and the fixed slots hold {limit}")
def tile_fits(p: Problem, c: Record) -> tuple[Ints, Ints]:
    return np.maximum(c.base_m, c.base_n), TILE


@rule("MXA8W4 tile", "base_n is {value}, not a multiple of {limit}", multiple_of)
def width_aligned(p: Problem, c: Record) -> tuple[Ints, Ints]:
    return c.base_n, EVEN_COLUMN_UNIT


def _refusal(p: Problem) -> Refusal:
    if lacking := _ACCEPTS(p):
        return lacking
    if p.dtype_b != "mxfp4":
        return Lacks((f"{p.dtype_b} weights",))
    if not p.trans_b:
        return Lacks(("B that is not transposed",))
    aligned = p.k % MX_PAIR == p.n % EVEN_COLUMN_UNIT == 0
    return None if aligned else f"it needs k in multiples of {MX_PAIR} and n in multiples of {EVEN_COLUMN_UNIT}"


def _tiling_data(p: Problem, config: Config) -> dict[str, Any]:
    width, main, evened, cores = (config[name] for name in ("base_n", "main_cols", "even_cols", "cores"))
    if not evened and p.n % (width * cores) == 0:  # the vendor calls whole rounds of equal blocks main blocks
        main = p.n // width
    rest = p.n - main * width
    if evened:
        units, wider = divmod(rest // EVEN_COLUMN_UNIT, evened)
        tails = (units * EVEN_COLUMN_UNIT, evened - wider), ((units + 1) * EVEN_COLUMN_UNIT, wider)
    else:
        tails = (width if rest else 0, ceil_div(rest, width)), (0, 0)
    return MXA8W4_STRUCT.fill(
        p,
        config,
        groupNum=p.groups,
        coreNum=cores,
        kSize=p.k,
        nSize=p.n,
        cubeNumBlocksN=min(evened or cores, cores),
        mainBlockSize=width if main else TILE,
        mainBlockCount=main,
        **dict(zip(("firstTailBlockSize", "firstTailBlockCount"), tails[0], strict=True)),
        **dict(zip(("secondTailBlockSize", "secondTailBlockCount"), tails[1], strict=True)),
    )


KERNELS = (
    Sample(
        "split_m",
        "cann-samples",
        tunes={"base_m": LADDER, "base_n": LADDER, **dict.fromkeys(("cores", "main_cols", "even_cols"), UNVARIED)},
        # The kernel lengthens its steps and A's chunks for a low tile, by the tile's true height. We keep those of the
        # highest tile throughout, so that a lower base_m is not credited with what the default gets as well.
        fixed={
            **{"base_k": 128, "k_l1_a": 512, "k_l1_b": lambda p, c: np.where(c.base_n <= 128, 512, 256)},
            **{"scale_k_l1": 4096, "unit_flag": True, "bank_split": True, "split_flags": True},
            **{"layout": "nz", "order": "row", "heights": lambda p, c: EVEN_HEIGHTS if p.groups > 1 else BASE_HEIGHTS},
        },
        own_rules=(tile_fits, width_aligned),
        refusal=_refusal,
        vendor_tiling=grouped_tiler.mxa8w4,
        struct=MXA8W4_STRUCT,
        tiling_data=_tiling_data,
        executable=lambda p: "weight_quant_grouped_matmul_mxfp8fp4",
    ),
)
