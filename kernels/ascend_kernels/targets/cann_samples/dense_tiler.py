"""The tilings that the dense programs choose for themselves. For int8, we align to 32 where they do not."""

from collections.abc import Iterator
from math import ceil, gcd, sqrt

from ascend_kernels.config import Config
from ascend_kernels.emit.memory_map import k_granule
from ascend_kernels.emit.tile_order import SWAT_WINDOW
from ascend_kernels.problem import Problem
from ascend_kernels.problem_record import shape_of
from ascend_kernels.targets.cann_samples.tiler_steps import (
    BANK_BYTES,
    L0_HALF_BYTES,
    LINE_BYTES,
    TILE,
    even_tile,
    l0c_buffers,
    merge_options,
    round_down,
    split_grid,
    spread,
    tiles,
    values_in,
)
from ascend_kernels.targets.shared import tile_granules
from hwmodel.formats import FRACTAL
from hwmodel.support.compiled import ceil_div, round_up

L0C_SUMS = TILE * TILE
SIDES = range(320, 127, -FRACTAL)  # that rebalancing tries


def swat(p: Problem) -> Config:
    base_m, base_n = _whole_blocks(p, *clipped(p, *swat_tile(p)))
    count, cores, granule = tiles(p, base_m, base_n), p.chip.cores, k_granule(shape_of(p))
    base_k = min(round_up(p.k, granule), _longest_step(p, base_m, base_n, granule))
    tail_m, tail_n = split_grid(count, cores, cores, cores) if count > cores else (1, 1)
    return (_edge_merge(p) if base_m == base_n == TILE and count >= cores else {}) | {
        "base_m": base_m,
        "base_n": base_n,
        "base_k": base_k,
        "k_l1_a": base_k * min(4, values_in(p, BANK_BYTES) // ((base_m + base_n) * base_k)),
        "l0c_buffers": l0c_buffers(base_m, base_n),
        "cores": min(count, cores),
        "tail_m": tail_m,
        "tail_n": tail_n,
    }


def streamk(p: Problem) -> Config | None:
    cores, count, least_k = p.chip.cores, tiles(p, TILE, TILE), values_in(p, 8192)
    if count <= cores // 2 and round_up(p.k, TILE) >= max(least_k, values_in(p, 256 * cores)):
        rows, cols = (
            cores // 2 if parts > cores // 3 else parts for parts in (ceil_div(p.m, TILE), ceil_div(p.n, TILE))
        )
        base_m, base_n, slices = even_tile(p.m, rows, FRACTAL), even_tile(p.n, cols, FRACTAL), cores // (rows * cols)
    elif p.m % TILE == p.n % TILE == 0 and p.k >= least_k and count >= cores and 1 <= count % cores <= cores // 2:
        base_m, base_n, slices = TILE, TILE, cores // (count % cores)
    else:
        return None
    slice_length = ceil_div(p.k, slices)
    granule = FRACTAL if p.trans_a and not p.trans_b else values_in(p, LINE_BYTES)
    base_k = min(slice_length, _longest_step(p, base_m, base_n, granule))
    short = base_m == base_n == TILE and slice_length <= TILE and p.m % FRACTAL == p.n % FRACTAL == p.k % FRACTAL == 0
    return {
        "base_m": base_m,
        "base_n": base_n,
        "base_k": base_k,
        "k_l1_a": base_k * (2 if short else 4),
        "k_splits": slices,
    }


def swat_tile(p: Problem) -> tuple[int, int]:
    """The vendor's baseM and baseN, which may be larger than the problem."""
    start = clipped(p, TILE, TILE)
    count = tiles(p, *start)
    if count < p.chip.cores:
        return spread(p, (FRACTAL, FRACTAL), hold_m=ceil_div(p.m, TILE) <= ceil_div(p.n, TILE), twice_is_wide=True)
    if count < 11 * p.chip.cores and _balance(p, *start) < 0.88:
        return _rebalanced(p, start)
    return start


def clipped(p: Problem, base_m: int, base_n: int) -> tuple[int, int]:
    return min(base_m, round_up(p.m, FRACTAL)), min(base_n, round_up(p.n, FRACTAL))


def _whole_blocks(p: Problem, base_m: int, base_n: int) -> tuple[int, int]:
    """The vendor aligns to 16, which overruns a slot where an int8 operand's blocks of 32 lie along its tile side."""
    granule_m, granule_n = tile_granules(p)
    larger = round_up(base_m, granule_m), round_up(base_n, granule_n)
    return (
        larger if larger[0] * larger[1] <= L0C_SUMS else (round_down(base_m, granule_m), round_down(base_n, granule_n))
    )


def _longest_step(p: Problem, base_m: int, base_n: int, granule: int) -> int:
    return round_down(values_in(p, L0_HALF_BYTES) // max(base_m, base_n), granule)


def _balance(p: Problem, base_m: int, base_n: int) -> float:
    """The mean output area of a core over the vendor's estimate of the busiest core's."""
    cores, count, area = p.chip.cores, tiles(p, base_m, base_n), base_m * base_n
    full = (p.m // base_m) * (p.n // base_n)
    edge = max(base_m * (p.n % base_n), base_n * (p.m % base_m))
    edge_rounds = ceil_div(count, cores) - ceil_div(full, cores)
    sharers = min(cores // (count % cores or cores), gcd(base_m, TILE) * gcd(base_n, TILE) // TILE)
    if edge_rounds:
        busiest = float(ceil_div(full, cores) * area + (edge_rounds - 1) * edge + edge // sharers)
    else:
        busiest = full // cores * area + (area / sharers if full % cores else 0)
    return p.m * p.n / cores / busiest


def _rebalanced(p: Problem, start: tuple[int, int]) -> tuple[int, int]:
    cores, m_is_long = p.chip.cores, p.m > p.n
    short, long = sorted((round_up(p.m, FRACTAL), round_up(p.n, FRACTAL)))
    area = p.m * p.n / cores
    while area > L0C_SUMS:
        area /= 2
    low, high = round_down(int(sqrt(area)), FRACTAL), round_up(ceil(sqrt(area)), FRACTAL)
    granule_n = values_in(p, 128 if not p.trans_b or p.k <= TILE else 64)
    if short <= low:
        granule = FRACTAL if m_is_long else granule_n
        rounds = ceil_div(long, cores * round_down(min(336, L0C_SUMS // short), granule))
        side = even_tile(long, cores * rounds, granule)
        return (side, short) if m_is_long else (short, side)

    def reread_rows(base_m: int, base_n: int) -> int:
        return (ceil_div(p.m, base_m) - 1) * p.n + (ceil_div(p.n, base_n) - 1) * p.m

    short_sides = [side for side in SIDES if side <= low] + [side for side in reversed(SIDES) if high <= side <= short]
    start_balance = _balance(p, *start)
    best, best_balance = (TILE, TILE), 1.02 * start_balance
    for tile in _efficient_tiles(p, short_sides, granule_n):
        balance = _balance(p, *tile)
        if balance - start_balance > reread_rows(*tile) / max(1, reread_rows(*start)) - 0.97:
            if balance > 0.98:
                return tile
            if balance > best_balance:
                best, best_balance = tile, balance
    return best


def _efficient_tiles(p: Problem, short_sides: list[int], granule_n: int) -> Iterator[tuple[int, int]]:
    """Tiles that fit L0C, do enough arithmetic per byte and leave a full K step."""
    for short_side in short_sides:
        for long_side in SIDES:
            base_m, base_n = (long_side, short_side) if p.m > p.n else (short_side, long_side)
            if (
                base_m % values_in(p, 128 if p.trans_a else 64) == base_n % granule_n == 0
                and base_m * base_n <= L0C_SUMS
                and 1 / base_m + 1 / base_n <= 0.012
                and p.k >= _longest_step(p, base_m, base_n, FRACTAL)
            ):
                yield base_m, base_n


def _edge_merge(p: Problem) -> Config:
    """Of 256 x 256 tiles, on one axis. Each option is priced as the sum of its rounds' tile sizes."""
    cores, rest_m, rest_n = p.chip.cores, p.m % TILE, p.n % TILE
    if min(p.m, p.n) <= TILE:
        return {}
    if not p.trans_a and rest_m and (rest_n == 0 or rest_n >= rest_m):
        axis, size, across = "m", p.m, ceil_div(p.n, TILE)
    elif p.trans_b and rest_n:
        axis, size, across = "n", p.n, ceil_div(p.m, TILE)
    else:
        return {}
    count, rest = ceil_div(size, TILE), size % TILE
    rounds = ceil_div(count * across, cores)

    def span(rows: int) -> int:
        return ceil_div(rows * across + across % cores, cores)

    all_full = across % cores == 0 and (count % SWAT_WINDOW == 0 or count == 2)
    full_rounds = rounds if all_full else span(count - 1)
    options = [(full_rounds * TILE + (rounds - full_rounds) * rest, 1, 0)]
    for merged, merged_size in merge_options(size, TILE).items():
        full_rounds = int(merged < count and count * across % cores > 0)
        merged_rounds = min(span(merged - 1), rounds - full_rounds)
        last_size = rest + (merged - 1) * (TILE - merged_size)
        price = full_rounds * TILE + merged_rounds * merged_size + (rounds - full_rounds - merged_rounds) * last_size
        options.append((price, merged, merged_size))
    _, merged, merged_size = min(reversed(options) if axis == "m" else options, key=lambda option: option[0])
    return {f"merge_{axis}": merged, f"merge_{axis}_size": merged_size}
