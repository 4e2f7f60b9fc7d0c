"""The settings of the one parameterised kernel. Each is declared here once, with all its facts.

Users see a config as a dict of readable values. Rules and compiled code see a CONFIG record of integer codes.
"""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np

from ascend_kernels.field import LADDER, Choice, Field, Flag, Number, Order, Role
from hwmodel.instructions import MAX_DEPTH, MAX_L0_BUFFERS
from hwmodel.support.compiled import Ints, Record, compiled
from hwmodel.support.errors import InputError, unknown
from hwmodel.support.parsing import squash

Config = dict[str, Any]

PLAIN, K_TAIL, SPLIT_K, STREAM_K, GEMV, CORE_SPLIT_K, PANEL_SPLIT_K = range(7)
ALGORITHMS = ("plain", "k_tail", "split_k", "stream_k", "gemv", "core_split_k", "panel_split_k")
HOLDS_A, HOLDS_B = range(2)
NO_FULL_LOAD, FULL_A, FULL_B = range(3)
ND, NZ = range(2)
EVEN, CHUNKS, RUNS = range(3)
SWAT, ROW, COLUMN, ROW_RUNS, SWIZZLE_M, SWIZZLE_N, BLOCKS, DIAGONAL, COLUMN_RUNS = range(9)
ORDERS = ("swat", "row", "column", "row_runs", "swizzle_m:S", "swizzle_n:S", "blocks:PxQ", "diagonal", "column_runs")
BASE_HEIGHTS, EVEN_16_HEIGHTS, EVEN_HEIGHTS = range(3)
NO_BYPASS, BYPASS_B, BYPASS_BOTH = range(3)
MAX_CORE_SIDE = 2**32
MAX_STEPS = 64  # all the instructions of one L1 tile are emitted at once


def _one_chunk_of_scales(p: Any, c: Record) -> Ints:
    return np.maximum(c.k_l1_a, c.k_l1_b) if p.format.mx else 0


def _all_cores(p: Any, c: Record = None) -> int:
    return p.chip.cores


def _balance(name: str, neutral: int, *vendor_names: str, high: int = Number.high) -> Number:
    return Number(
        name, Role.BALANCE, neutral=neutral, low=neutral, high=high, searched=LADDER, vendor_names=vendor_names
    )


_DECLARED = (
    Choice("algorithm", Role.METHOD, ALGORITHMS, searched=ALGORITHMS[:CORE_SPLIT_K]),
    Order("order", Role.ORDER, ORDERS, searched=("swat", "swizzle_n:4")),
    Number("base_m", Role.TILE, neutral=None, high=4095, searched=LADDER),
    Number("base_n", Role.TILE, neutral=None, high=4095, searched=LADDER),
    Number("step_m", Role.TILE, neutral=1, high=MAX_STEPS),  # MMAD tiles along M in one L1 tile
    Number("step_n", Role.TILE, neutral=1, high=MAX_STEPS),
    Number("core_m", Role.TILE, low=0, high=MAX_CORE_SIDE),  # the rows that a core is dealt; 0 for one L1 tile
    Number("core_n", Role.TILE, low=0, high=MAX_CORE_SIDE),
    Number("base_k", Role.BUFFERING, neutral=None, searched=LADDER),
    Number("k_l1_a", Role.BUFFERING, neutral=lambda p, c: c.base_k, searched=LADDER, vendor_names=("kL1", "kAL1")),
    Number("k_l1_b", Role.BUFFERING, neutral=lambda p, c: c.k_l1_a, vendor_names=("kBL1",)),
    Number(
        "scale_k_l1", Role.BUFFERING, neutral=_one_chunk_of_scales, low=0, searched=LADDER, vendor_names=("scaleKL1",)
    ),
    Number(
        "buffer_depth",
        Role.BUFFERING,
        neutral=2,
        high=MAX_DEPTH,
        searched=(2, 4),
        vendor_names=("nBufferNum", "l1BufferNum"),
    ),
    Number("buffer_depth_b", Role.BUFFERING, low=0, high=MAX_DEPTH),  # B's slots in L1; 0 for buffer_depth
    Number("l0_buffers", Role.BUFFERING, neutral=2, high=MAX_L0_BUFFERS),
    Number("l0_buffers_b", Role.BUFFERING, low=0, high=MAX_L0_BUFFERS),  # slots of L0B; 0 for l0_buffers
    Number(
        "l0c_buffers", Role.BUFFERING, neutral=1, high=MAX_L0_BUFFERS, searched=(1, 2), vendor_names=("dbL0c", "l0cDB")
    ),
    Choice("full_load", Role.METHOD, ("none", "a", "b"), searched=("none", "a", "b")),
    Choice("layout", Role.METHOD, ("nd", "nz"), searched=("nd", "nz")),
    Choice("held", Role.METHOD, ("a", "b")),  # within a slice of core_split_k or panel_split_k, the other streams past
    Flag("repack_a", Role.METHOD),  # the vector cores first copy the operand to an NZ workspace
    Flag("repack_b", Role.METHOD),
    Flag("unit_flag", Role.BUFFERING, searched=(True,)),
    Flag("bank_split", Role.BUFFERING, searched=(True,)),
    Number("block_m", Role.ORDER, low=0),  # rows of tiles in an L2 block; 0 for all of them
    Number("block_n", Role.ORDER, low=0),
    Flag("shuffle_k", Role.ORDER, searched=(False, True)),
    Flag("preload", Role.ORDER, searched=(True,)),
    Choice("k_cut", Role.ORDER, ("even", "chunks", "runs"), searched=("even", "runs")),
    Number(
        "cores",
        Role.BALANCE,
        neutral=_all_cores,
        high_on_chip=_all_cores,
        searched=LADDER,
        vendor_names=("usedCoreNum",),
    ),
    _balance("k_splits", 1, high=1024),
    _balance("tail_m", 1, "mTailTile", "mTailCnt"),
    _balance("tail_n", 1, "nTailTile", "nTailCnt"),
    _balance("merge_m", 1, "mBaseTailSplitCnt"),
    _balance("merge_m_size", 0, "mTailMain"),
    _balance("merge_n", 1, "nBaseTailSplitCnt"),
    _balance("merge_n_size", 0, "nTailMain"),
    # With groups. A group's tiles are base_m high, or share its rows evenly: in multiples of 16, or to the row.
    Choice("heights", Role.ORDER, ("base", "even_16", "even"), searched=LADDER),
    Flag("split_last_group", Role.ORDER, searched=LADDER),  # its tiles of a thin last round are cut for idle cores
    Number("main_cols", Role.ORDER, low=0),  # the tiles of base_n columns ahead of those of `even_cols`
    Number("even_cols", Role.ORDER, low=0),  # the tiles that share the other columns evenly; 0 to cut all at base_n
    Flag("split_flags", Role.QUIRK),  # A and B have ready flags of their own even where their chunks are equal
    Flag("tail_fit", Role.QUIRK),  # the last-round grid shrinks to what the last tile row and column can fill
    Flag("merge_k_major", Role.QUIRK),  # an edge merge is ignored unless its operand has K contiguous
    Flag("one_scale_slot", Role.QUIRK),  # MX scales have one slot in L1, however many the data has
    # Under split_k or stream_k, the cores share each tile's reduction, and fetch all its partial sums at once.
    # Without it, the reduction and the loads of a slice cost what they do in MatMulV3.
    Flag("light_reduction", Role.QUIRK),
    Flag("keeps_all_k", Role.QUIRK),  # under blocks:PxQ, a chunk that covers K stays in L1 for the core's next tile
    Flag("ignores_steps", Role.QUIRK),  # step_m and step_n are accepted, and the program is that of 1 and 1
    Flag("l2_hint", Role.QUIRK),  # B bypasses L2 where it is read once and its rows are aligned
    Choice("l2_bypass", Role.QUIRK, ("none", "b", "both")),  # the same at any alignment, for B or for A too
)
FIELDS: dict[str, Field] = {field.name: field for field in _DECLARED}
CONFIG = np.dtype([(name, np.int64) for name in FIELDS])
FIELD_SPELLINGS = {"kernel": "kernel", "program": "kernel"} | {
    squash(spelling): field.name for field in _DECLARED for spelling in (field.name, *field.vendor_names)
}

# A search space takes its axes in this order, so that rules prune early. A field that is not named here comes last.
_PRUNING_ORDER = (
    *("split_flags", "tail_fit", "merge_k_major", "one_scale_slot", "l2_hint", "l2_bypass", "ignores_steps"),
    *("keeps_all_k", "light_reduction", "algorithm", "layout", "full_load"),
    *("held", "repack_a", "repack_b", "l0_buffers", "l0_buffers_b", "base_m", "base_n", "step_m", "step_n"),
    *("core_m", "core_n", "l0c_buffers", "unit_flag", "base_k", "buffer_depth", "buffer_depth_b", "bank_split"),
    *("k_l1_a", "k_l1_b", "scale_k_l1"),
    *("heights", "split_last_group", "k_cut", "order", "block_m", "block_n", "cores", "k_splits", "tail_m", "tail_n"),
    *("merge_m", "merge_m_size", "merge_n", "merge_n_size", "shuffle_k", "preload"),
)


def fields_with(*roles: Role) -> tuple[str, ...]:
    """Names the fields that have one of these roles, in the order in which a search space takes them."""
    return tuple(name for name in dict.fromkeys((*_PRUNING_ORDER, *FIELDS)) if FIELDS[name].role in roles)


# A *body* is a tile with its buffering, and a *schedule* deals the tiles to the cores.
BODY_FIELDS = fields_with(Role.QUIRK, Role.METHOD, Role.TILE, Role.BUFFERING)
SCHEDULE_FIELDS = fields_with(Role.ORDER, Role.BALANCE)


@compiled
def steps_m(c: Record) -> Ints:
    """Counts the MMAD tiles along M in one L1 tile."""
    return c.step_m - c.ignores_steps * (c.step_m - 1)


@compiled
def steps_n(c: Record) -> Ints:
    return c.step_n - c.ignores_steps * (c.step_n - 1)


@compiled
def l1_m(c: Record) -> Ints:
    """Gives the rows of A in one L1 slot. `base_m` is the height of one MMAD."""
    return steps_m(c) * c.base_m


@compiled
def l1_n(c: Record) -> Ints:
    """Gives the columns of B in one L1 slot. `base_n` is the width of one MMAD."""
    return steps_n(c) * c.base_n


@compiled
def tile_m(c: Record) -> Ints:
    """Gives the height of the tile that a core is dealt."""
    return c.core_m + (c.core_m == 0) * l1_m(c)


@compiled
def tile_n(c: Record) -> Ints:
    """Gives the width of the tile that a core is dealt."""
    return c.core_n + (c.core_n == 0) * l1_n(c)


@compiled
def depth_b(c: Record) -> Ints:
    """Gives B's slots in L1."""
    return c.buffer_depth_b + (c.buffer_depth_b == 0) * c.buffer_depth


@compiled
def l0b_slots(c: Record) -> Ints:
    return c.l0_buffers_b + (c.l0_buffers_b == 0) * c.l0_buffers


@compiled
def adds_slices(c: Record) -> Ints:
    """Tells whether each chunk of K is a slice of its own, whose sums are added to the others' in the workspace."""
    return (c.algorithm == CORE_SPLIT_K) | (c.algorithm == PANEL_SPLIT_K)


def field_name(spelling: object) -> str:
    """Our name for `kernel` or a config field, from any usual spelling such as `baseM`."""
    try:
        return FIELD_SPELLINGS[squash(spelling)]
    except KeyError:
        raise unknown("parameter", spelling, ("kernel", *FIELDS)) from None


@lru_cache(4096)
def _code(name: str, text: str) -> int:
    return FIELDS[name].encode(text)


def encode(config: Mapping[str, Any]) -> dict[str, int]:
    """The codes of those config fields that the mapping has."""
    return {name: _code(name, str(config[name])) for name in FIELDS if name in config}


def decode(record: np.void) -> Config:
    return {name: field.decode(code) for (name, field), code in zip(FIELDS.items(), record.item(), strict=True)}


def decode_column(name: str, codes: Ints) -> np.ndarray:
    field = FIELDS[name]
    if isinstance(field, Number):
        return np.asarray(codes)
    distinct, places = np.unique(codes, return_inverse=True)
    return np.array([field.decode(int(code)) for code in distinct])[places]


def to_records(*configs: Mapping[str, Any]) -> np.ndarray:
    """Complete configs as an array of CONFIG."""
    try:
        return np.array([tuple(_code(name, str(c[name])) for name in FIELDS) for c in configs], CONFIG)
    except KeyError as missing:
        raise InputError(f"the config has no {missing.args[0]}") from None
