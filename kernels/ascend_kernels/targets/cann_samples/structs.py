"""The programs' tiling structs: their fields in memory order, and their bytes."""

import struct
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

from ascend_kernels.config import Config, field_name
from ascend_kernels.kernel import Kernel
from ascend_kernels.problem import Problem
from hwmodel.support.errors import InputError

MERGE_FIELDS = {name: field_name(name) for name in ("mBaseTailSplitCnt", "nBaseTailSplitCnt", "mTailMain", "nTailMain")}
_TILE_NAMES = {"mL1": "base_m", "nL1": "base_n"}  # in these programs, the L1 tile is the MMAD tile
_our_name = cache(field_name)


@dataclass(frozen=True)
class TilingStruct:
    name: str
    layout: str  # for the struct module
    fields: tuple[str, ...]

    def fill(self, problem: Problem, config: Config, **computed: int) -> dict[str, Any]:
        """Every field's value. `computed` gives those that are not a size or a config field under another name."""
        given = {"m": problem.m, "n": problem.n, "k": problem.k} | computed
        return {
            name: given[name] if name in given else config[_TILE_NAMES.get(name) or _our_name(name)]
            for name in self.fields
        }


MX_STRUCT = TilingStruct(
    "QuantMatmulMxTilingData",
    "<14I3B5x",
    (
        *("m", "n", "k", "baseM", "baseN", "baseK", "scaleKL1", "mTailTile", "nTailTile", *MERGE_FIELDS),
        *("usedCoreNum", "stepK", "nBufferNum", "dbL0c"),
    ),
)
DENSE_STRUCT = TilingStruct(
    "MatmulTilingData",
    "<17I?2Bx",
    (
        *("usedCoreNum", "m", "n", "k", "mL1", "nL1", "kL1", "baseM", "baseN", "baseK", "skSingleCoreK"),
        *("mTailCnt", "nTailCnt", *MERGE_FIELDS, "isHf32", "l1BufferNum", "l0cDB"),
    ),
)
HIF8_STRUCT = TilingStruct(
    "QuantMatmulHifp8TilingData",
    "<21I4x",
    (
        *("m", "n", "k", "usedCoreNum", "baseM", "baseN", "baseK", "stepKa", "stepKb", "kAL1", "kBL1"),
        *("nBufferNum", "dbL0c", "mTailTile", "nTailTile", *MERGE_FIELDS, "x1QuantMode", "x2QuantMode"),
    ),
)
GROUPED_MX_STRUCT = TilingStruct(
    "QuantGroupedMatmulMxTilingData",
    "<12IB3x",
    (
        *("groupNum", "m", "n", "k", "baseM", "baseN", "baseK", "kAL1", "kBL1"),
        *("scaleKAL1", "scaleKBL1", "usedCoreNum", "dbL0C"),
    ),
)
GROUPED_HIF8_STRUCT = TilingStruct(
    "QuantGroupedMatmulHif8TilingData",
    "<16I",
    (
        *("groupNum", "m", "n", "k", "usedCoreNum", "baseM", "baseN", "baseK", "stepKa", "stepKb", "kAL1", "kBL1"),
        *("nBufferNum", "dbL0C", "x1QuantMode", "x2QuantMode"),
    ),
)
MXA8W4_STRUCT = TilingStruct(
    "WeightQuantGroupedMatmulTilingData",
    "<2I2QB3xIQ5H6x",
    (
        *("groupNum", "coreNum", "kSize", "nSize", "cubeNumBlocksN", "mainBlockSize", "mainBlockCount"),
        *("firstTailBlockSize", "secondTailBlockSize", "firstTailBlockCount", "secondTailBlockCount", "baseM"),
    ),
)


@dataclass(frozen=True, eq=False, kw_only=True)
class Sample(Kernel):
    """A program of cann-samples."""

    struct: TilingStruct


def packed_tiling(kernel: Kernel, tiling_data: Mapping[str, Any]) -> bytes:
    """Gives the kernel's struct as it lies in the launcher's memory."""
    if not isinstance(kernel, Sample):
        raise InputError(f"{kernel.name} of target {kernel.target} takes no cann-samples tiling struct")
    return struct.pack(kernel.struct.layout, *(tiling_data[name] for name in kernel.struct.fields))
