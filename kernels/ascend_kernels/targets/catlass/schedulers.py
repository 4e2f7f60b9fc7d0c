"""What CATLASS's schedulers work out for themselves at run time, as derivations of config fields."""

import numpy as np

from ascend_kernels.emit.tile_grid import last_round_tiles, tile_count
from ascend_kernels.problem import Problem
from hwmodel.support.compiled import Ints, Record, ceil_div


def a2_split_factor(p: Problem, c: Record) -> Ints:
    tiles = tile_count(p, c)
    cap = np.select([p.k <= 1024, p.k <= 2048, p.k <= 4096], [2, 4, 8], 16)
    # With idle cores, the factor grows until the slices take fewer rounds than there are slices of a tile.
    saves_a_round = np.where(tiles < c.cores, ceil_div(c.cores, np.maximum(c.cores - tiles, 1)), 1)
    factor = np.minimum(np.minimum(np.maximum(c.cores // tiles, saves_a_round), cap), ceil_div(p.k, c.k_l1_a))
    return np.maximum(factor, np.select([p.k > 32768, p.k > 8192], [4, 2], 1))


def split_factor(p: Problem, c: Record) -> Ints:
    factor = c.cores // tile_count(p, c)
    return np.minimum(np.where(factor > 0, factor, 2), ceil_div(p.k, c.k_l1_a))


def tail_split_factor(p: Problem, c: Record) -> Ints:
    return np.minimum(c.cores // last_round_tiles(p, c), ceil_div(p.k, c.k_l1_a))


def aswt_grid(p: Problem, c: Record) -> tuple[Ints, Ints]:
    """The last-round split, which MxMatmulTla applies to MXFP8 only. The longer side gives way until the grid fits."""
    if p.format.bits < 8:
        return 1, 1
    share = c.cores // last_round_tiles(p, c)
    side = np.sqrt(share).astype(np.int64)
    height, width = (p.m - 1) % c.base_m + 1, (p.n - 1) % c.base_n + 1
    rows = np.minimum(height, np.where(width <= side, share // width, side))
    cols = np.minimum(width, np.where(height <= side, share // rows, np.minimum(side + 1, share // rows)))
    return rows, cols
