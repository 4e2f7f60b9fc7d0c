"""Steps that the vendor's host tilers share. Like the tilers, they assume the memory sizes of the Ascend 950."""

from math import isqrt

from ascend_kernels.problem import Problem
from hwmodel.formats import FRACTAL
from hwmodel.support.compiled import ceil_div, round_up

TILE = 256  # the side of the largest square that L0C holds
L0_HALF_BYTES = 32768
BANK_BYTES = 262144
LINE_BYTES = 128
WINDOW_ROWS = 4  # of the SWAT order


def round_down(value: int, multiple: int) -> int:
    return value // multiple * multiple


def values_in(p: Problem, size_bytes: int) -> int:
    return size_bytes * 8 // p.format.bits


def tiles(p: Problem, base_m: int, base_n: int) -> int:
    return ceil_div(p.m, base_m) * ceil_div(p.n, base_n)


def even_tile(size: int, parts: int, granule: int) -> int:
    return round_up(ceil_div(size, parts), granule)


def l0c_buffers(base_m: int, base_n: int) -> int:
    return 2 if 2 * base_m * base_n <= TILE * TILE else 1


def spread(p: Problem, granules: tuple[int, int], *, hold_m: bool, twice_is_wide: bool) -> tuple[int, int]:
    """Smaller tiles, for a problem with fewer tiles than cores. Lopsided ones are then made squarer."""
    sizes, cores = (p.m, p.n), p.chip.cores

    def cut(axis: int, count: int) -> tuple[list[int], list[int]]:
        parts = [count, cores // count] if axis == 0 else [cores // count, count]
        return parts, [even_tile(*each) for each in zip(sizes, parts, granules, strict=True)]

    counts, base = cut(0, ceil_div(p.m, TILE)) if hold_m else cut(1, ceil_div(p.n, TILE))
    for long, slack in ((1, 0 if twice_is_wide else 1), (0, 0)):
        while base[long] >= 2 * base[1 - long] + slack and base[long] > granules[long] and counts[long] < cores // 2:
            _, base = cut(long, 2 * counts[long])
            counts = [ceil_div(*each) for each in zip(sizes, base, strict=True)]
    return base[0], base[1]


def split_grid(tile_count: int, cores: int, favoured_cap: int, other_cap: int) -> tuple[int, int]:
    """A near-square grid of pieces for each tile of a partial last round; the favoured axis first."""
    if tile_count % cores == 0:
        return 1, 1
    share = cores // (tile_count % cores)
    favoured = min(favoured_cap, share // min(other_cap, isqrt(share)))
    return favoured, min(other_cap, share // favoured)


def merge_options(size: int, base: int) -> dict[int, int]:
    """The size of the merged tiles, for each number of them that evens out a thin last tile."""
    shortfall = -size % base
    most = min(ceil_div(size, base), shortfall // FRACTAL)
    return {count: base - round_down(shortfall // count, FRACTAL) for count in range(2, most + 1)}
