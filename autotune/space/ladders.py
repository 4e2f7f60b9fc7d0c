"""The values that a search tries on each numeric axis, given the axes before it.

A ladder has a fixed number of rungs, each a number or a column over the configs so far. With it comes a mask of the
rungs worth trying; the others repeat another rung's work, and are counted as redundant.
"""

from collections.abc import Callable, Sequence

import numpy as np

from ascend_kernels.columns import Columns
from ascend_kernels.config import (
    EVEN,
    EVEN_16_HEIGHTS,
    FIELDS,
    FULL_A,
    FULL_B,
    RUNS,
    SPLIT_K,
    STREAM_K,
    adds_slices,
    l1_m,
    steps_m,
    steps_n,
    tile_m,
    tile_n,
)
from ascend_kernels.emit.memory_map import SUM_BYTES, k_granule, row_granule
from ascend_kernels.emit.tile_grid import cuts_k, last_round_tiles, tile_count
from ascend_kernels.emit.tile_order import SWAT_WINDOW
from ascend_kernels.problem import Problem
from ascend_kernels.problem_record import shape_of
from hwmodel.formats import FRACTAL, MX_PAIR
from hwmodel.support.compiled import Ints, ceil_div, round_up

Ladder = tuple[np.ndarray, Ints]  # values and mask, with the rungs along the first axis

GRANULES_PER_STEP = (1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 24, 32, 64)
MMADS_PER_L1_SIDE = (1, 2, 4)
_ROUND_SIDE = 64  # steps on every tile would crowd the screening with near twins, and hide better tiles
STEPS_PER_CHUNK = (1, 2, 3, 4, 8)
CHUNKS_PER_WINDOW = (1, 2, 3, 4, 8, 16, 32)
TAIL_PIECES = (1, 2, 3, 4, 5, 6, 8, 16)
K_SPLITS = (2, 3, 4, 8, 16)
L2_BLOCK_TILES = (4, 8, 16)


def _rungs(*values: Ints) -> np.ndarray:
    return np.stack(np.broadcast_arrays(*map(np.atleast_1d, values)))


def _distinct(*values: Ints) -> Ladder:
    rungs = _rungs(*values)
    return rungs, _rungs(*((rung != rungs[:index]).all(axis=0) for index, rung in enumerate(rungs)))


def _up_to_k(p: Problem, unit: Ints, factors: Sequence[int]) -> Ladder:
    """Multiples of `unit`, up to the first that covers K, and a whole fractal as some targets demand."""
    return _rungs(*factors) * unit, _rungs(0, *factors[:-1]) * unit < max(p.k, FRACTAL)


def _tile_side(p: Problem, size: int, k_major: bool, l0_bytes: int) -> Ladder:
    shape = shape_of(p)
    granule = row_granule(shape, k_major)
    longest = min(l0_bytes * 8 // (k_granule(shape) * shape.bits), p.chip.l0c_bytes // (SUM_BYTES * FRACTAL), 4095)
    covering = round_up(size, max(granule, shape.c0))  # some targets align every side to 32 bytes
    return np.arange(granule, max(min(covering, longest), granule) + 1, granule)[:, None], True


def _fewest_l0_buffers(c: Columns) -> int:
    return max(int(np.min(getattr(c, "l0_buffers", 1))), 1)  # some targets derive it from the tile


def base_m(p: Problem, c: Columns) -> Ladder:
    return _tile_side(p, p.m, not p.trans_a, p.chip.l0a_bytes // _fewest_l0_buffers(c))


def base_n(p: Problem, c: Columns) -> Ladder:
    return _tile_side(p, p.n, p.trans_b, p.chip.l0b_bytes // _fewest_l0_buffers(c))


def core_m(p: Problem, c: Columns) -> Ladder:
    """The heights, in whole MMADs, at which the rows are shared out among one core, two, and so on."""
    heights = (round_up(ceil_div(p.m, parts), c.base_m) for parts in range(1, p.chip.cores + 1))
    rungs = _rungs(*(np.maximum(height, l1_m(c)) for height in heights))
    return rungs, np.diff(rungs, axis=0, prepend=0) != 0


def _l1_steps(p: Problem, c: Columns, size: int, base: Ints) -> Ladder:
    """Several MMAD tiles need all of K in L1 twice over, and are worth trying only where L0C allows no larger one."""
    steps = _rungs(*MMADS_PER_L1_SIDE)
    fits = 2 * steps * base * p.k * p.format.bits // 8 < p.room("l1")
    fills_l0c = 4 * SUM_BYTES * c.base_m * c.base_n > p.room("l0c")  # two buffers could not hold twice the tile
    is_round = (c.base_m | c.base_n) % _ROUND_SIDE == 0
    return steps, (steps == 1) | (fits & fills_l0c & is_round & (steps <= ceil_div(size, base)))


def step_m(p: Problem, c: Columns) -> Ladder:
    return _l1_steps(p, c, p.m, c.base_m)


def step_n(p: Problem, c: Columns) -> Ladder:
    return _l1_steps(p, c, p.n, c.base_n)


def _all_k_under_steps(p: Problem, c: Columns, steps: Ints, ladder: Ladder) -> Ladder:
    """Where an L1 tile has several MMAD tiles, the only chunk is the one that covers K."""
    whole = (steps > 1) & np.logical_not(adds_slices(c)) if np.any(steps > 1) else False
    if not np.any(whole):
        return ladder
    rungs, useful = ladder
    is_first = np.arange(len(rungs))[:, None] == 0
    return np.where(whole, round_up(p.k, c.base_k), rungs), np.where(whole, is_first, useful)


def base_k(p: Problem, c: Columns) -> Ladder:
    return _up_to_k(p, k_granule(shape_of(p)), GRANULES_PER_STEP)


def k_l1_a(p: Problem, c: Columns) -> Ladder:
    return _all_k_under_steps(p, c, steps_m(c), _up_to_k(p, c.base_k, STEPS_PER_CHUNK))


def k_l1_b(p: Problem, c: Columns) -> Ladder:
    """A's chunk, half of it, or twice or four times as much."""
    halves = c.k_l1_a % (2 * c.base_k) == 0
    rungs = _rungs(c.k_l1_a, c.k_l1_a // 2, 2 * c.k_l1_a, 4 * c.k_l1_a)
    return _all_k_under_steps(p, c, steps_n(c), (rungs, _rungs(True, halves, c.k_l1_a < p.k, 2 * c.k_l1_a < p.k)))


def scale_k_l1(p: Problem, c: Columns) -> Ladder:
    if not p.format.mx:
        return _rungs(0), True
    chunk = np.maximum(c.k_l1_a, c.k_l1_b)
    rungs, useful = _up_to_k(p, chunk, CHUNKS_PER_WINDOW)
    return np.minimum(rungs, round_up(round_up(p.k, chunk), MX_PAIR)), useful


def order(p: Problem, c: Columns) -> Ladder:
    """Grids of blocks: for each height as many columns as there are cores for, less those that would stay empty."""
    heights = np.arange(1, p.chip.cores + 1)
    codes = np.array([[FIELDS["order"].encode(f"blocks:{h}x{w}") for w in heights] for h in heights])
    tiles_m, tiles_n = ceil_div(p.m, tile_m(c)), ceil_div(p.n, tile_n(c))
    heights = heights[:, None]
    widths = ceil_div(tiles_n, ceil_div(tiles_n, p.chip.cores // heights))
    return codes[heights - 1, widths - 1], ceil_div(tiles_m, ceil_div(tiles_m, heights)) == heights


def cores(p: Problem, c: Columns) -> Ladder:
    """All; the fewest that need no more rounds, or one more; and the most among which rows of tiles divide evenly."""
    if p.groups > 1:  # the host does not know the number of tiles
        return _rungs(p.chip.cores), True
    most, tiles = p.chip.cores, tile_count(p, c)
    rounds = ceil_div(tiles, most)
    tiles_m, tiles_n = ceil_div(p.m, tile_m(c)), ceil_div(p.n, tile_n(c))
    strips = np.where(c.full_load == FULL_A, tiles_m, np.where(c.full_load == FULL_B, tiles_n, SWAT_WINDOW))
    fewer = ceil_div(tiles, rounds), ceil_div(tiles, rounds + 1)
    shares_rounds = (rounds > 1) & ~cuts_k(c)
    fewest = [np.where(shares_rounds, np.minimum(round_up(fewer[0], strips), most), most)]
    fewest += [np.where(shares_rounds & (c.full_load == 0), count, most) for count in fewer]
    return _distinct(most, np.where(strips <= most, most - most % strips, most), *fewest)


def k_splits(p: Problem, c: Columns) -> Ladder:
    """As many slices as fill the idle cores, half or twice that, and a few round numbers."""
    sliced = cuts_k(c) & (c.k_cut != RUNS)
    if not np.any(sliced):
        return _rungs(1), True
    idle = c.cores // np.where(c.algorithm == STREAM_K, last_round_tiles(p, c), tile_count(p, c))
    most = np.where(c.k_cut == EVEN, ceil_div(p.k, FRACTAL), p.k)
    counts = (idle, idle // 2, *(np.where(c.algorithm == SPLIT_K, count, 2) for count in (2 * idle, *K_SPLITS)))
    return _distinct(*(np.where(sliced, np.maximum(np.minimum(count, most), 2), 1) for count in counts))


def _most_pieces(p: Problem, c: Columns, size: int, base: Ints) -> Ints:
    spare = np.minimum(c.cores // last_round_tiles(p, c), ceil_div(np.minimum(base, size), FRACTAL))
    return np.where(cuts_k(c) | (p.groups > 1), 1, spare)


def tail_m(p: Problem, c: Columns) -> Ladder:
    return _rungs(*TAIL_PIECES), _rungs(*TAIL_PIECES) <= _most_pieces(p, c, p.m, tile_m(c))


def tail_n(p: Problem, c: Columns) -> Ladder:
    """No cut, as many pieces as there are cores for, and the power of two below that."""
    most = np.minimum(_most_pieces(p, c, p.n, tile_n(c)), c.cores // (last_round_tiles(p, c) * c.tail_m))
    most = np.maximum(most, 1)
    return _distinct(np.where(c.tail_m > 2, most, 1), most, 2 ** np.log2(np.maximum(most - 1, 1)).astype(int))


def _shortfall(size: int, base: Ints) -> Ints:
    return -size % base


def _merge(p: Problem, c: Columns, size: int, base: Ints, k_major: bool) -> Ladder:
    """Off, as many tiles as can share the shortfall, and as many as fill whole SWAT windows (or else two)."""
    tiles, active = ceil_div(size, base), ((c.merge_k_major == 0) | k_major) & ~cuts_k(c) & (p.groups == 1)
    most = np.where(active, np.maximum(np.minimum(tiles, _shortfall(size, base) // FRACTAL), 1), 1)
    windows = most - (most - tiles) % SWAT_WINDOW
    return _distinct(1, most, np.where((windows > 1) & (windows < most), windows, np.minimum(most, 2)))


def _merge_size(size: int, base: Ints, merged: Ints) -> Ladder:
    return _rungs(np.where(merged > 1, base - _shortfall(size, base) // merged // FRACTAL * FRACTAL, 0)), True


def _l2_block(p: Problem, tiles: Ints) -> Ladder:
    """The whole axis and, where the matrices together may not stay in L2, a few shorter runs of tiles."""
    size = (p.m * p.k + p.k * p.n + p.m * p.n) * p.format.bits / 8
    outgrows_l2 = size > p.chip.timing["l2_share"] * p.chip.l2_bytes / 2
    return _rungs(0, *L2_BLOCK_TILES), _rungs(True, *((side < tiles) & outgrows_l2 for side in L2_BLOCK_TILES))


def _with_groups(p: Problem, code: int) -> Ladder:
    """The neutral value and, for a problem with groups, one more."""
    return _rungs(0, code) if p.groups > 1 else _rungs(0), True


LADDERS: dict[str, Callable[[Problem, Columns], Ladder]] = {
    **{
        ladder.__name__: ladder
        for ladder in (base_m, base_n, base_k, k_l1_a, k_l1_b, scale_k_l1, order, cores, k_splits, tail_m, tail_n)
    },
    "core_m": core_m,
    "block_m": lambda p, c: _l2_block(p, ceil_div(p.m, tile_m(c))),
    "block_n": lambda p, c: _l2_block(p, ceil_div(p.n, tile_n(c))),
    "heights": lambda p, c: _with_groups(p, EVEN_16_HEIGHTS),
    "split_last_group": lambda p, c: _with_groups(p, True),
    "step_m": step_m,
    "step_n": step_n,
    "merge_m": lambda p, c: _merge(p, c, p.m, tile_m(c), not p.trans_a),
    "merge_n": lambda p, c: _merge(p, c, p.n, tile_n(c), p.trans_b),
    "merge_m_size": lambda p, c: _merge_size(p.m, tile_m(c), c.merge_m),
    "merge_n_size": lambda p, c: _merge_size(p.n, tile_n(c), c.merge_n),
}
