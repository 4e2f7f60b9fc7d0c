"""The tilings that the MX programs choose for themselves."""

from ascend_kernels.config import Config
from ascend_kernels.emit.memory_map import scale_bytes
from ascend_kernels.emit.tile_order import SWAT_WINDOW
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
    values_in,
    window_merge,
)
from hwmodel.formats import FRACTAL, MX_GROUP, MX_PAIR
from hwmodel.support.compiled import ceil_div, round_up


def swat(p: Problem) -> Config | None:
    if _splits_a_byte(p):
        return None
    config = _tiles_and_chunks(p)
    base_m, base_n, base_k, k_l1 = (config[name] for name in ("base_m", "base_n", "base_k", "k_l1_a"))
    chunks_that_fit = (BANK_BYTES // (base_m + base_n) - _bytes(p, k_l1)) // scale_bytes(k_l1)
    chunks = min(chunks_that_fit, max(1, p.k // k_l1), 127, 2**20 // (max(base_m, base_n) * base_k))
    return config | {"scale_k_l1": chunks * k_l1}


def swat_4_buffer(p: Problem) -> Config | None:
    """The swat tiling, if four slots of it fit."""
    if (config := swat(p)) is None:
        return None
    row_bytes = 2 * _bytes(p, config["k_l1_a"]) + scale_bytes(config["scale_k_l1"])
    return config if (config["base_m"] + config["base_n"]) * row_bytes < BANK_BYTES else None


def a_full_load(p: Problem) -> Config | None:
    base_m, base_n, base_k = _starting_tile(p)
    cores, rows, count = p.chip.cores, ceil_div(p.m, base_m), tiles(p, base_m, base_n)
    merges = _edge_merges(p, base_m, base_n)
    base_m = merges.get("merge_m_size", base_m)
    fits = base_m * _bytes(p, round_up(p.k, p.format.c0)) <= BANK_BYTES
    if _splits_a_byte(p) or count <= cores or rows > SWAT_WINDOW or cores % rows or not fits:
        return None
    k_l1 = base_k * min(2, ceil_div(p.k, base_k))
    return merges | {
        "base_m": base_m,
        "base_n": base_n,
        "base_k": base_k,
        "k_l1_a": k_l1,
        "scale_k_l1": max(k_l1, min(4096, round_down(p.k, k_l1))),
        "l0c_buffers": l0c_buffers(base_m, base_n),
        "tail_n": min(16, cores // (count % cores or cores)),
    }


def _tiles_and_chunks(p: Problem) -> Config:
    """All of the swat tiling but its scale window."""
    base_m, base_n, base_k = _starting_tile(p)
    if tiles(p, base_m, base_n) < p.chip.cores:
        base_m, base_n, base_k = _spread_tile(p) or (base_m, base_n, base_k)
    tail_m, tail_n = last_round_grid(p, base_m, base_n, base_m // FRACTAL, base_n // FRACTAL)
    four_steps_fit = 4 * (base_m + base_n) * (_bytes(p, base_k) + base_k // MX_GROUP) < BANK_BYTES
    return _edge_merges(p, base_m, base_n) | {
        "base_m": base_m,
        "base_n": base_n,
        "base_k": base_k,
        "k_l1_a": base_k * min(ceil_div(p.k, base_k), 4 if four_steps_fit else 2),
        "l0c_buffers": l0c_buffers(base_m, base_n),
        "cores": tail_m * tail_n if tiles(p, base_m, base_n) == 1 else p.chip.cores,
        "tail_m": tail_m,
        "tail_n": tail_n,
    }


def _bytes(p: Problem, values: int) -> int:
    return values * p.format.bits // 8


def _splits_a_byte(p: Problem) -> bool:
    return p.k * p.format.bits % 8 != 0


def _starting_tile(p: Problem) -> tuple[int, int, int]:
    return *starting_tile(p), round_up(min(p.k, values_in(p, LINE_BYTES)), MX_PAIR)


def _spread_tile(p: Problem) -> tuple[int, int, int] | None:
    k_granule = values_in(p, LINE_BYTES if p.trans_b and not p.trans_a else LINE_BYTES // 2)
    return spread_in_lines(p, k_granule, tie_holds_m=True, twice_is_wide=False)


def _edge_merges(p: Problem, base_m: int, base_n: int) -> Config:
    merge_m = {} if p.trans_a else window_merge(p, "m", base_m)
    return merge_m | (window_merge(p, "n", base_n) if p.trans_b else {})
