"""The tiling that MatMulV3 gives its base kernel on the 910B and A3 when no bank has the shape.

The figures here are the operator's own, from hicann/ops-nn@e5c3fa9. `paths.py` says when this tiling runs.
"""

from typing import NamedTuple

from ascend_kernels.problem import Problem
from ascend_kernels.targets.cann.repacking import ALIGNED_ROW_BYTES, a_rows, b_rows, element_bytes, repacks_a, repacks_b
from hwmodel.formats import FORMATS, FRACTAL
from hwmodel.support.compiled import ceil_div, round_up

BIAS_L1_BYTES = 1024
WIDEST_WITH_BIAS = 256
_USUAL_AREA, _USUAL_STEP_BYTES = 128 * 256, 128
_L2_SHARE = 100 / 192


class Tile(NamedTuple):
    m: int
    n: int
    k: int


class Tiling(NamedTuple):
    tile: Tile
    steps: tuple[int, int]  # MMADs for each L1 load of A and of B
    block: tuple[int, int] | None  # rows and columns of tiles in an L2 block; None where one block holds them all
    block_fits: bool  # False where no block suited L2, so that the tiler fell back on a small one


def base_tiling(p: Problem, nz: bool = False) -> Tiling | None:
    """Works out the operator's tiling, or gives None for the small shapes that it cuts by rules that we lack.

    `nz` says that the weights have the NZ layout.
    """
    tile = _small_tile(p, nz) if _is_small(p, nz) else _usual_tile(p, nz)
    if tile is None:
        return None
    steps = _steps(p, tile)
    tile = _balanced(p, tile)
    block, block_fits = None, True
    if _footprint(p, p.m, p.n) > _l2_room(p):
        block = _fitting_block(p, tile)
        block_fits = block is not None
        block = block or (min(4, ceil_div(p.m, tile.m)), min(max(p.chip.cores // 4, 1), ceil_div(p.n, tile.n)))
    if _prefers_short_loads(p, tile, nz):
        steps = (4 if steps[0] == 8 else steps[0], 4 if steps[1] == 8 else steps[1])
    if p.bias:
        tile = tile._replace(n=min(tile.n, WIDEST_WITH_BIAS))
    return Tiling(tile, steps, block, block_fits)


def _is_small(p: Problem, nz: bool) -> bool:
    """Says whether the usual tile would leave cores idle, or overhang the output."""
    tile = _usual_tile(p, nz)
    return min(p.m, p.n) < 256 or (round_up(p.m, 128) // tile.m) * (round_up(p.n, 256) // tile.n) < p.chip.cores


def _usual_tile(p: Problem, nz: bool) -> Tile:
    if p.trans_a == p.trans_b or nz:
        tall = p.trans_a and p.trans_b
    elif min(p.m, p.n) < 128 * p.chip.cores:
        tall = p.m > p.n
    else:
        tall = ceil_div(p.m, 256) * p.n + ceil_div(p.n, 128) * p.m < ceil_div(p.m, 128) * p.n + ceil_div(p.n, 256) * p.m
    return Tile(*((256, 128) if tall else (128, 256)), _USUAL_STEP_BYTES // element_bytes(p))


def _small_tile(p: Problem, nz: bool) -> Tile | None:
    """Takes the candidate whose busiest core loads least."""
    cores, width = p.chip.cores, element_bytes(p)
    if any(length * width % ALIGNED_ROW_BYTES for _, length in (a_rows(p), b_rows(p))):
        return None

    def spread(size: int, other_tiles: int, most: int) -> int:
        return min(most, round_up(max(size // max(cores // other_tiles, 1), 1), FRACTAL))

    def linear_layer(m: int, n: int, step_bytes: int) -> Tile:
        rows, cols = ceil_div(p.m, m), ceil_div(p.n, n)
        m, n = (m, spread(p.n, rows, n)) if rows < cols else (spread(p.m, cols, m), n)
        return Tile(min(m, round_up(p.m, FRACTAL)), min(n, round_up(p.n, FRACTAL)), step_bytes // width)

    def untransposed(m: int, n: int, step_bytes: int) -> Tile:
        return Tile(spread(p.m, ceil_div(p.n, n), m), n, step_bytes // width)

    def loading(tile: Tile) -> int:
        return (tile.m + tile.n) * ceil_div(ceil_div(p.m, tile.m) * ceil_div(p.n, tile.n), cores)

    if p.trans_a:
        tile = _usual_tile(p, nz)
        if p.trans_b:
            tile = tile._replace(n=spread(p.n, ceil_div(p.m, tile.m), 256))
        if tile.m * tile.n > _USUAL_AREA:
            return None
    elif p.trans_b:
        tile = min((linear_layer(*each) for each in ((64, 64, 512), (128, 128, 256), (128, 256, 128))), key=loading)
    else:
        tile = min((untransposed(*each) for each in ((128, 256, 128), (128, 128, 256), (64, 512, 64))), key=loading)
    if 128 < p.m < 256 and tile.n > 128:
        return tile._replace(n=128)
    return tile._replace(m=128) if 128 < p.n < 256 and tile.m > 128 else tile


def _steps(p: Problem, tile: Tile) -> tuple[int, int]:
    """Gives each operand half of L1, in two slots whose lengths nest."""
    step_bytes = tile.k * element_bytes(p)
    depth_a, depth_b = (p.chip.l1_bytes // 2 // (side * step_bytes) for side in (tile.m, tile.n))
    if p.bias and (tile.m * depth_a + tile.n * depth_b) * step_bytes > p.chip.l1_bytes - BIAS_L1_BYTES:
        depth_a, depth_b = (depth_a // 2, depth_b) if tile.m <= tile.n else (depth_a, depth_b // 2)

    def aligned(steps: int) -> int:
        unit = 512 if steps * step_bytes > 512 else 256
        if steps * tile.k < p.k and steps * step_bytes > unit and unit % step_bytes == 0:
            return steps - steps % (unit // step_bytes)
        return max(steps, 1)

    a, b = aligned(depth_a // 2), aligned(depth_b // 2)
    return (a - a % b, b) if a >= b else (a, b - b % a)


def _is_usual(p: Problem, tile: Tile) -> bool:
    return tile.m * tile.n == _USUAL_AREA and tile.k * element_bytes(p) == _USUAL_STEP_BYTES


def _balanced(p: Problem, tile: Tile) -> Tile:
    """Lowers the tile so that 24 cores get equal shares."""
    if p.chip.cores != 24 or p.trans_a or not _is_usual(p, tile):
        return tile
    rows, cols = ceil_div(p.m, tile.m), ceil_div(p.n, tile.n)
    if rows * cols < 96:
        rows = round_up(rows * cols, 24) // cols
    elif not 128 < p.m <= 672:
        return tile
    return tile._replace(m=round_up(ceil_div(p.m, rows), FRACTAL))


def _l2_room(p: Problem) -> float:
    return p.chip.l2_bytes * _L2_SHARE


def _footprint(p: Problem, m: int, n: int) -> int:
    return (m + n) * p.k * element_bytes(p) + m * n * FORMATS[p.out_dtype].bits // 8


def _fitting_block(p: Problem, tile: Tile) -> tuple[int, int] | None:
    """Finds a block that fits L2, and whose last row and column still have tiles enough for the cores."""
    cores, n_is_outer = p.chip.cores, tile.n >= tile.m
    outer_limit = inner_limit = 5 if cores == 20 else 6
    if p.trans_a if n_is_outer else not p.trans_b:
        inner_limit = 4 if cores == 20 else 3

    def cuts(size: int, side: int, limit: int) -> list[tuple[int, int]]:
        """Lists lengths of a block, each with how many cores share one tile row or column of the last block."""
        found = []
        for tiles in range(cores, max(cores // limit, 1) - 1, -1):
            length = round_up(ceil_div(size, max(size // (side * tiles), 1)), side)
            last_tiles = ceil_div((size - 1) % length + 1, side)
            if last_tiles * limit >= cores:
                found.append((length, ceil_div(cores, last_tiles)))
        return found

    cuts_m = cuts(p.m, tile.m, inner_limit if n_is_outer else outer_limit)
    cuts_n = cuts(p.n, tile.n, outer_limit if n_is_outer else inner_limit)
    pairs = [(m, n) for n in cuts_n for m in cuts_m] if n_is_outer else [(m, n) for m in cuts_m for n in cuts_n]
    best, least_m, least_n, room = None, cores, cores, _l2_room(p)
    for (m, sharing_m), (n, sharing_n) in pairs:
        if sharing_m <= least_m and sharing_n <= least_n and _footprint(p, m, n) <= room:
            best, least_m, least_n = (m // tile.m, n // tile.n), sharing_m, sharing_n
    return best


def _prefers_short_loads(p: Problem, tile: Tile, nz: bool) -> bool:
    m, k, n = p.m, p.k, p.n
    if p.chip.cores != 24 or p.format.bits != 16 or not _is_usual(p, tile):
        return False
    if m * n <= 786432 or m % 16384 == 0 or n % 16384 == 0 or repacks_a(p) or (repacks_b(p) and not nz):
        return False
    if m % 256 == k % 256 == n % 256 == 0 and min(m, n) >= 768 and k.bit_count() > 1:
        return True
    listed = (10368 <= m <= 18000 and 1280 <= k <= 5120) or (1280 <= m <= 5120 and 13788 <= k <= 19304)
    return listed and 1280 <= n <= 5120
