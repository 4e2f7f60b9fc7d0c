"""Steps that the vendor's host tilers share. Like the tilers, they assume the memory sizes of the Ascend 950."""

from math import isqrt

from ascend_kernels.config import Config
from ascend_kernels.emit.tile_order import SWAT_WINDOW
from ascend_kernels.problem import Problem
from ascend_kernels.targets.shared import tile_granules
from hwmodel.formats import FRACTAL
from hwmodel.support.compiled import ceil_div, round_up

TILE = 256  # the side of the largest square that L0C holds
L0_HALF_BYTES = 32768
BANK_BYTES = 262144
LINE_BYTES = 128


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


def starting_tile(p: Problem) -> tuple[int, int]:
    """Gives the largest square that L0C holds, clipped to the problem."""
    granule_m, granule_n = tile_granules(p)
    return round_up(min(p.m, TILE), granule_m), round_up(min(p.n, TILE), granule_n)


def spread_in_lines(
    p: Problem, k_granule: int, *, tie_holds_m: bool, twice_is_wide: bool
) -> tuple[int, int, int] | None:
    """Spreads a tile, in whole cache lines along a contiguous side, and fills L0 with K. None keeps the tile."""
    line, usual = values_in(p, LINE_BYTES), p.trans_b and not p.trans_a
    granules = line if p.trans_a else FRACTAL, FRACTAL if p.trans_b else line
    rows, cols = ceil_div(p.m, granules[0]), ceil_div(p.n, granules[1])
    if not usual and rows * cols < p.chip.cores:
        return None
    hold_m = rows < cols or (rows == cols and tie_holds_m)
    base_m, base_n = spread(p, granules, hold_m=hold_m, twice_is_wide=twice_is_wide)
    base_k = min(round_up(p.k, k_granule), round_down(values_in(p, L0_HALF_BYTES) // max(base_m, base_n), k_granule))
    return (base_m, base_n, 2048 if base_k == 4096 else base_k) if base_k else None


def last_round_grid(p: Problem, base_m: int, base_n: int, cap_m: int, cap_n: int) -> tuple[int, int]:
    """Gives the split of the last round's tiles along M and N. It favours the longer side of the last tile."""
    count = tiles(p, base_m, base_n)
    if (p.m - 1) % base_m >= (p.n - 1) % base_n:
        return split_grid(count, p.chip.cores, cap_m, cap_n)
    tail_n, tail_m = split_grid(count, p.chip.cores, cap_n, cap_m)
    return tail_m, tail_n


def window_merge(p: Problem, axis: str, base: int) -> Config:
    """Gives the edge merge, among those that cover whole scheduler windows, that saves most rows over its windows."""
    size = getattr(p, axis)
    count = ceil_div(size, base)
    options = [
        (max(1, merged // SWAT_WINDOW) * (base - merged_size), merged, merged_size)
        for merged, merged_size in merge_options(size, base).items()
        if merged >= min(count, SWAT_WINDOW) and merged % SWAT_WINDOW == count % SWAT_WINDOW
    ]
    if not options or p.k % values_in(p, LINE_BYTES):
        return {}
    _, merged, merged_size = max(options)
    return {f"merge_{axis}": merged, f"merge_{axis}_size": merged_size}
