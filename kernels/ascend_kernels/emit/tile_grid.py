"""How the output is cut into tiles, last-round pieces and K slices, and the rules that keep those cuts whole."""

import numpy as np

from ascend_kernels.config import (
    BLOCKS,
    EVEN,
    FULL_A,
    FULL_B,
    NO_FULL_LOAD,
    NZ,
    RUNS,
    SPLIT_K,
    STREAM_K,
    adds_slices,
    tile_m,
    tile_n,
)
from ascend_kernels.emit.memory_map import k_granule
from ascend_kernels.emit.tile_order import deals_in_turn
from ascend_kernels.field import order_kind, order_numbers
from ascend_kernels.problem import Problem
from ascend_kernels.problem_record import shape_of
from ascend_kernels.rule import Rule, at_least, multiple_of, rule
from hwmodel.formats import FRACTAL
from hwmodel.support.compiled import Ints, Record, ceil_div, compiled, round_up

EVEN_COLUMN_UNIT = 32  # the columns of `even_cols` are dealt in multiples of this


@compiled
def tile_count(shape: Record, c: Record) -> Ints:
    """`shape` may be a Problem too. It must have one group."""
    return shape.batch * ceil_div(shape.m, tile_m(c)) * ceil_div(shape.n, tile_n(c))


@compiled
def last_round_tiles(shape: Record, c: Record) -> Ints:
    """From 1 to the number of cores."""
    return (tile_count(shape, c) - 1) % c.cores + 1


@compiled
def merged_tiles(c: Record, merge: Ints, k_major: int) -> Ints:
    """How many tiles an edge merge resizes; 1 where the kernel ignores it."""
    return merge - (1 - k_major) * c.merge_k_major * (merge - 1)


@compiled
def last_tile_size(size: Ints, base: Ints, merged: Ints, merged_size: Ints) -> Ints:
    return size - (ceil_div(size, base) - merged) * base - (merged - 1) * merged_size


@compiled
def piece_granule(shape: Record, k_major: int, blocked: Ints) -> Ints:
    """The multiple of rows on which a tile or a piece must start: an NZ block, or a whole byte."""
    plain = 2 if shape.b_bits < 8 and not k_major else 1
    return plain + blocked * ((FRACTAL if k_major else shape.c0) - plain)


@compiled
def slice_length(shape: Record, c: Record) -> Ints:
    """K per slice of an even cut. Slices start anywhere, unless scales, nibbles or NZ blocks forbid it."""
    aligned = (c.layout == NZ) | (shape.mx == 1) | (shape.b_bits < 8)
    return round_up(ceil_div(shape.k, c.k_splits), 1 + aligned * (k_granule(shape) - 1))


@compiled
def even_run(count: int, parts: int, part: int) -> tuple[int, int]:
    """Gives the start and end of one of `parts` contiguous runs. The first ones are longer by one."""
    length, longer = count // parts, count % parts
    start = part * length + min(part, longer)
    return start, start + length + (part < longer)


@compiled
def run_holding(count: int, parts: int, item: int) -> int:
    """Gives the part whose `even_run` holds the item."""
    length, longer = count // parts, count % parts
    return item // (length + 1) if item < longer * (length + 1) else (item - longer) // length


@compiled
def strip_count(size: Ints, tile: Ints, strip: Ints) -> Ints:
    """Counts the strips of an axis that is cut into tiles, and each tile into strips."""
    return size // tile * ceil_div(tile, strip) + ceil_div(size % tile, strip)


@compiled
def kept_operand(shape: Record, c: Record, a_covers_k: Ints, b_covers_k: Ints) -> Ints:
    """Gives, as a code of `full_load`, the operand that is not loaded again while a core stays on its strip.

    A core walks down its block, and so stays on a strip of B, unless the block is one tile high.
    """
    is_flat = (ceil_div(shape.m, tile_m(c)) <= order_numbers(c.order)[0]) * 1
    kept = is_flat * a_covers_k * FULL_A + (1 - is_flat) * b_covers_k * FULL_B
    return c.full_load + (c.full_load == NO_FULL_LOAD) * c.keeps_all_k * (order_kind(c.order) == BLOCKS) * kept


def cuts_k(c: Record) -> Ints:
    return np.logical_or(c.algorithm == SPLIT_K, c.algorithm == STREAM_K)


def reorders_sums(c: Record) -> Ints:
    """Whether sums along K are taken in another order than from first to last."""
    return cuts_k(c) | adds_slices(c) | (c.shuffle_k == 1)


def _merge_rules(axis: str) -> list[Rule]:
    side = tile_m if axis == "m" else tile_n

    def parts(p: Problem, c: Record) -> tuple[Ints, Ints, Ints, Ints]:
        k_major = int(not p.trans_a if axis == "m" else p.trans_b)
        merged = merged_tiles(c, getattr(c, f"merge_{axis}"), k_major)
        return getattr(p, axis), side(c), merged, getattr(c, f"merge_{axis}_size")

    def count(p: Problem, c: Record) -> tuple[Ints, Ints]:
        size, base, merged, _ = parts(p, c)
        return merged, ceil_div(size, base)

    def resized(p: Problem, c: Record) -> tuple[Ints, Ints]:
        _, base, merged, merged_size = parts(p, c)
        return np.where(merged > 1, merged_size, base), base

    def leftover(p: Problem, c: Record) -> tuple[Ints, Ints]:
        return last_tile_size(*parts(p, c)), side(c)

    def start(p: Problem, c: Record) -> tuple[Ints, Ints]:
        k_major, blocked = (int(not p.trans_a), 0) if axis == "m" else (int(p.trans_b), c.layout == NZ)
        return resized(p, c)[0], piece_granule(shape_of(p), k_major, blocked)

    def within(value: Ints, limit: Ints) -> Ints:
        return (value >= 1) & (value <= limit)

    name, merge = "R10 edge merge", f"merge_{axis}"
    return [
        Rule(name, merge + " resizes {value} tiles, and the axis has {limit}", count),
        Rule(name, merge + "_size is {value}, outside 1 to {limit}", resized, within),
        Rule(name, merge + " leaves a last tile of {value}, outside 1 to {limit}", leftover, within),
        Rule("R11 merged block", merge + "_size {value} must be a multiple of {limit} here", start, multiple_of),
    ]


@rule("blocks", "order {order} needs {value} cores, and {limit} are launched")
def blocks_have_cores(p: Problem, c: Record) -> tuple[Ints, Ints]:
    rows, cols = order_numbers(c.order)
    return rows * cols, c.cores


@rule("K cut", "{algorithm} cannot follow order {order}, which has no rounds")
def k_cut_has_rounds(p: Problem, c: Record) -> tuple[Ints, Ints]:
    return cuts_k(c) & np.logical_not(deals_in_turn(c.order)), 0


@rule("K cut", "{algorithm} adds plain sums, so it takes no ReLU, scale, epilogue or full load")
def k_cut_is_plain(p: Problem, c: Record) -> tuple[Ints, Ints]:
    return cuts_k(c) & (
        (p.relu or (p.scale != "none" and not p.weight_only) or p.epilogue != "none") | (c.full_load != 0)
    ), 0


@rule("K cut", "k_cut {k_cut} does not go with algorithm {algorithm}")
def k_cut_matches(p: Problem, c: Record) -> tuple[Ints, Ints]:
    return c.k_cut, np.where(c.algorithm == STREAM_K, RUNS, np.where(c.algorithm == SPLIT_K, RUNS - 1, EVEN))


@rule("K slices", "k_splits is {value}, and {algorithm} with k_cut {k_cut} allows {limit} here")
def slices_exist(p: Problem, c: Record) -> tuple[Ints, Ints]:
    if not np.any(cuts_k(c)):
        return c.k_splits, 1
    most = np.where(c.k_cut == EVEN, p.k, ceil_div(p.k, np.maximum(c.k_l1_a, c.k_l1_b)))
    return c.k_splits, np.where(cuts_k(c) & (c.k_cut != RUNS), most, 1)


@rule("stream-K", "stream-K needs a partial last round, and {cores} cores share the tiles evenly", at_least)
def stream_k_has_tiles(p: Problem, c: Record) -> tuple[Ints, Ints]:
    return np.where(c.algorithm == STREAM_K, tile_count(p, c) % c.cores, 1), 1


@rule("stream-K", "the slices of the last round need {value} cores, and {limit} are launched")
def stream_k_has_cores(p: Problem, c: Record) -> tuple[Ints, Ints]:
    slices = np.where(c.k_cut == EVEN, ceil_div(p.k, slice_length(shape_of(p), c)), c.k_splits)
    return (c.algorithm == STREAM_K) * last_round_tiles(p, c) * slices, c.cores


@rule("tail split", "a {tail_m} x {tail_n} tail split does not go with algorithm {algorithm} and order {order}")
def tail_split_has_round(p: Problem, c: Record) -> tuple[Ints, Ints]:
    return (c.tail_m * c.tail_n > 1) & (cuts_k(c) | np.logical_not(deals_in_turn(c.order))), 0


@rule("L2 blocks", "order {order} gives each core a block of its own, so it takes no block_m or block_n")
def l2_blocks_are_shared(p: Problem, c: Record) -> tuple[Ints, Ints]:
    return (order_kind(c.order) == BLOCKS) & (c.block_m + c.block_n > 0), 0


@rule(
    "even columns",
    "main_cols {main_cols} and even_cols {even_cols} must cut n, with no merge, into tiles of 32 to base_n columns",
)
def even_columns_cover_n(p: Problem, c: Record) -> tuple[Ints, Ints]:
    if not np.any(c.even_cols):
        return c.main_cols, 0
    units, odd = np.divmod(p.n - c.main_cols * tile_n(c), EVEN_COLUMN_UNIT)
    fit = (units >= c.even_cols) & (ceil_div(units, c.even_cols) * EVEN_COLUMN_UNIT <= tile_n(c))
    aligned = (odd == 0) & (EVEN_COLUMN_UNIT % piece_granule(shape_of(p), p.trans_b, c.layout == NZ) == 0)
    return np.where(c.even_cols > 0, ~(fit & aligned & (c.merge_n == 1)), c.main_cols), 0


GRID_RULES = (
    k_cut_matches,
    k_cut_has_rounds,
    blocks_have_cores,
    l2_blocks_are_shared,
    stream_k_has_tiles,
    slices_exist,
    stream_k_has_cores,
    tail_split_has_round,
    *_merge_rules("m"),
    *_merge_rules("n"),
    even_columns_cover_n,
)
