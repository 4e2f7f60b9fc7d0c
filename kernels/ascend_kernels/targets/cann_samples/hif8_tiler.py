"""The tilings that the HiFloat8 programs choose for themselves."""

from ascend_kernels.config import Config
from ascend_kernels.problem import Problem
from ascend_kernels.targets.cann_samples.tiler_steps import (
    BANK_BYTES,
    LINE_BYTES,
    l0c_buffers,
    last_round_grid,
    round_down,
    spread_in_lines,
    starting_tile,
    tiles,
    window_merge,
)
from hwmodel.formats import BLOCK_BYTES
from hwmodel.support.compiled import ceil_div, round_up

_SCALE_BYTES = 16  # of L1 for each column of a tile: two slots of 8


def swat(p: Problem) -> Config:
    cores, tile = p.chip.cores, first_tile(p)
    if tiles(p, *tile[:2]) < cores:
        k_granule = BLOCK_BYTES if p.trans_a and not p.trans_b else LINE_BYTES
        tile = spread_in_lines(p, k_granule, tie_holds_m=p.trans_b, twice_is_wide=True) or tile
    base_m, base_n, _ = tile
    count = tiles(p, base_m, base_n)
    tail_m, tail_n = last_round_grid(p, base_m, base_n, cores, cores)
    # With both operands transposed the vendor fills in a merge, which the kernel ignores.
    merge = window_merge(p, "m", base_m) if p.trans_b or not p.trans_a else {}
    schedule = {"cores": cores if count >= cores else count * tail_m * tail_n, "tail_m": tail_m, "tail_n": tail_n}
    return buffered(p, *tile) | merge | schedule


def first_tile(p: Problem) -> tuple[int, int, int]:
    return *starting_tile(p), round_up(min(p.k, LINE_BYTES), BLOCK_BYTES)


def buffered(p: Problem, base_m: int, base_n: int, base_k: int) -> Config:
    """Gives the tile with its buffers. Each operand gets half of L1 for two slots; four are taken if they fit."""
    room = 2 * BANK_BYTES - (p.scale == "channel") * _SCALE_BYTES * base_n
    steps = [min(ceil_div(p.k, base_k), max(1, room // (4 * side * base_k))) for side in (base_m, base_n)]
    fewer = min(steps)
    four_fit = 4 * (base_m + base_n) * fewer * base_k < room
    steps_a, steps_b = (fewer if four_fit else round_down(each, fewer) for each in steps)
    return {
        "base_m": base_m,
        "base_n": base_n,
        "base_k": base_k,
        "k_l1_a": steps_a * base_k,
        "k_l1_b": steps_b * base_k,
        "buffer_depth": 4 if four_fit else 2,
        "l0c_buffers": l0c_buffers(base_m, base_n),
    }
