"""Hazard H3. The toolkit asks for a barrier between small MMADs into one L0C tile, and these programs have none."""

from itertools import product
from typing import NamedTuple

import numpy as np

from ascend_kernels.config import NZ, STREAM_K
from ascend_kernels.emit.memory_map import cuts_k_tail
from ascend_kernels.emit.tile_grid import (
    last_round_tiles,
    last_tile_size,
    merged_tiles,
    piece_granule,
    slice_length,
    tile_count,
)
from ascend_kernels.emit.tile_order import tile_number
from ascend_kernels.problem import Problem
from ascend_kernels.problem_record import shape_of
from ascend_kernels.rule import at_least, hazard
from hwmodel.formats import FRACTAL
from hwmodel.support.compiled import Ints, Record, ceil_div, round_up

SAFE_FRACTALS = 10


class Band(NamedTuple):
    """Neighbouring tiles of one size along an axis."""

    first: Ints
    last: Ints
    whole: Ints  # fractals across the narrowest MMAD of one of them
    piece: Ints  # the same, if the last-round split cuts it


@hazard(
    "H3 small MMAD",
    "sums build up in an MMAD of only {value} 16 x 16 blocks, and below {limit} the toolkit asks for a barrier",
    at_least,
    severity=lambda c: -c.base_k,  # shorter MMADs follow each other more closely
)
def small_mmad(p: Problem, c: Record) -> tuple[Ints, Ints]:
    count, last_round = tile_count(p, c), last_round_tiles(p, c)
    (rows, tail_m), (cols, tail_n) = _bands(p, c, "m"), _bands(p, c, "n")
    split = (tail_m * tail_n > 1) & (last_round * tail_m * tail_n <= c.cores)
    smallest: Ints = SAFE_FRACTALS
    for row, col in product(rows, cols):
        fractals = row.whole * col.whole
        if np.any(split & (row.piece * col.piece < smallest)):  # spares most batches the order of the tiles
            is_cut = split & (_latest_turn(p, c, row, col) >= count - last_round)
            fractals = np.where(is_cut, row.piece * col.piece, fractals)
        smallest = np.minimum(smallest, fractals)
    all_sliced = (c.algorithm == STREAM_K) & (count < c.cores)
    longest = np.where(all_sliced, slice_length(shape_of(p), c), p.k)
    return np.where(longest > c.base_k, smallest, SAFE_FRACTALS), SAFE_FRACTALS


def _bands(p: Problem, c: Record, axis: str) -> tuple[list[Band], Ints]:
    """An axis's regular, merged and last tiles, and the pieces that the split asks for on it."""
    shape, k_major = shape_of(p), int(not p.trans_a if axis == "m" else p.trans_b)
    size, base, merged_size = getattr(p, axis), getattr(c, f"base_{axis}"), getattr(c, f"merge_{axis}_size")
    merged, end = merged_tiles(c, getattr(c, f"merge_{axis}"), k_major), ceil_div(size, base) - 1
    last_size, pieces = last_tile_size(size, base, merged, merged_size), getattr(c, f"tail_{axis}")
    pieces = np.where(c.tail_fit, ceil_div(last_size, ceil_div(last_size, pieces)), pieces)
    granule = piece_granule(shape, k_major, axis == "n" and c.layout == NZ)
    halved = axis == "n" and cuts_k_tail(shape, c)

    def fractals(width: Ints) -> Ints:
        if np.any(halved):
            second_part = width - round_up(ceil_div(width, 2), shape.c0)
            width = np.where(halved & (second_part > 0), second_part, width)
        return ceil_div(width, FRACTAL)

    def band(first: Ints, last: Ints, width: Ints) -> Band:
        empty = last < first  # the last tile stands in for it
        first, last, width = np.where(empty, end, first), np.where(empty, end, last), np.where(empty, last_size, width)
        pitch = np.minimum(round_up(ceil_div(width, pieces), granule), width)
        return Band(first, last, fractals(width), np.minimum(fractals(pitch), fractals((width - 1) % pitch + 1)))

    bands = [band(0, end - merged, base), band(end, end, last_size)]
    if np.any(merged > 1):
        bands.append(band(end - merged + 1, end - 1, merged_size))
    return bands, pieces


def _latest_turn(p: Problem, c: Record, row: Band, col: Band) -> Ints:
    """The highest sequence number among the tiles where two bands cross, in an order whose inner axis is M."""
    rows, cols = ceil_div(p.m, c.base_m), ceil_div(p.n, c.base_n)
    return np.maximum(*(tile_number(c.order, rows, cols, row.last, end) for end in (col.first, col.last)))
