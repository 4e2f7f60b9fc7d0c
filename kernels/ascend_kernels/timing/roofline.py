"""The roofline: each pipe's time if it never waited. Works on one config or on NumPy columns of them."""

from functools import reduce
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np

from ascend_kernels.config import (
    CORE_SPLIT_K,
    FULL_A,
    FULL_B,
    HOLDS_A,
    RUNS,
    SPLIT_K,
    STREAM_K,
    adds_slices,
    l1_m,
    l1_n,
    steps_m,
    steps_n,
    tile_m,
    tile_n,
)
from ascend_kernels.emit.memory_map import SUM_BYTES
from ascend_kernels.emit.tile_grid import kept_operand, merged_tiles, strip_count, tile_count
from ascend_kernels.problem import Problem
from ascend_kernels.problem_record import shape_of
from ascend_kernels.routing import mean_tile_rows
from hwmodel.chips.chip import Chip
from hwmodel.formats import FRACTAL, MX_GROUP, Format
from hwmodel.instructions import VECTOR_CORES
from hwmodel.support.compiled import Ints, Record, ceil_div
from hwmodel.timing.transfers import l2_bytes_per_cycle


class Roofline(NamedTuple):
    """Microseconds on the busiest core, for each of PIPE_NAMES."""

    mac: Ints
    mte1: Ints
    mte2: Ints
    fixpipe: Ints
    vector: Ints

    @property
    def time_us(self) -> Ints:
        return reduce(np.maximum, self)

    @property
    def rounded_us(self) -> Ints:
        """The maximum with its corners rounded, so that the second busiest pipe breaks ties in a ranking."""
        return sum(np.square(np.square(np.square(pipe))) for pipe in self) ** 0.125


def physical_limits(problem: Problem) -> dict[str, Ints]:
    """Microseconds that no tiling can beat: all cubes at their peak, and each input read once from HBM."""
    shape, chip = shape_of(problem), problem.chip
    a_bytes, b_bytes = _element_bytes(problem.format), _element_bytes(problem.format_b)
    b_count = mean_tile_rows(problem, problem.m) if problem.groups > 1 else shape.b_batches  # empty groups read no B
    input_bytes = (shape.a_batches * shape.m * a_bytes + b_count * shape.n * b_bytes) * shape.k
    macs = 1.0 * shape.batch * shape.m * shape.k * shape.n
    uncached = np.maximum(0.0, input_bytes - shape.warm * chip.l2_bytes)
    return {
        "cube": macs / (shape.macs_per_cycle * chip.cores * chip.clock_mhz),
        "hbm": uncached / (chip.hbm_tb_s * 1e6),
    }


def highest_limit(problem: Problem) -> tuple[str, float]:
    """Which physical limit is the higher, cube or hbm, and its microseconds."""
    return max(((name, float(us)) for name, us in physical_limits(problem).items()), key=lambda each: each[1])


def _element_bytes(format: Format) -> float:
    return format.bits / 8 + format.mx / MX_GROUP


def _l2_rate(chip: Chip) -> float:
    return l2_bytes_per_cycle(SimpleNamespace(cores=chip.cores, clock_mhz=chip.clock_mhz, **chip.timing))


def _padded(size: Ints) -> Ints:
    return np.ceil(size / FRACTAL) * FRACTAL


def roofline(problem: Problem, c: Record) -> Roofline:
    """Reads only the tile and its schedule, and the length of a slice where slices are added up."""
    usual, sliced = _tiles_roofline(problem, c), adds_slices(c)
    if not np.any(sliced):
        return usual
    pairs = zip(_slices_roofline(problem, c), usual, strict=True)
    return Roofline(*(np.where(sliced, own, other) for own, other in pairs))


def _slices_roofline(problem: Problem, c: Record) -> Roofline:
    """The busiest core gets its number of average tiles, or of slices."""
    shape, chip, rates = shape_of(problem), problem.chip, problem.chip.timing
    m, n, slices, holds_a = shape.m, shape.n, ceil_div(shape.k, c.k_l1_a), c.held == HOLDS_A
    dealt: Ints = np.where(c.algorithm == CORE_SPLIT_K, tile_count(shape, c), slices)
    own_slices: Ints = np.where(c.algorithm == CORE_SPLIT_K, slices, ceil_div(slices, c.cores))
    us_per_cycle = shape.batch * ceil_div(dealt, c.cores) / (dealt * chip.clock_mhz)  # of one matrix's work
    row_bytes, area = shape.k * _element_bytes(problem.format), _padded(m) * _padded(n)
    loaded_rows = m * strip_count(n, tile_n(c), np.where(holds_a, tile_n(c), l1_n(c)))
    loaded_cols = n * strip_count(m, tile_m(c), np.where(holds_a, l1_m(c), tile_m(c)))
    load_rate = np.minimum(rates["hit_rate"], _l2_rate(chip) / np.minimum(dealt, c.cores))
    copying = m * strip_count(n, tile_n(c), c.base_n) / rates["l0a_rate"]
    copying = copying + n * strip_count(m, tile_m(c), c.base_m) / rates["l0b_rate"]
    cycles_per_sum = SUM_BYTES * (1 / rates["store_rate"] + (own_slices - 1) / rates["accumulate_rate"]) / own_slices
    loading = (loaded_rows + loaded_cols) * row_bytes / load_rate * us_per_cycle
    return Roofline(
        mac=area * shape.k / shape.macs_per_cycle * us_per_cycle,
        mte1=copying * row_bytes * us_per_cycle,
        mte2=np.maximum(loading, physical_limits(problem)["hbm"]),
        fixpipe=area * slices * cycles_per_sum * us_per_cycle,
        vector=area * slices / own_slices * SUM_BYTES / (rates["reduce_rate"] * c.cores * chip.clock_mhz) * shape.batch,
    )


def _tiles_roofline(problem: Problem, c: Record) -> Roofline:
    """The busiest core gets the largest tile, then average ones."""
    shape, chip, rates = shape_of(problem), problem.chip, problem.chip.timing
    tiles_m, tiles_n = ceil_div(shape.m, tile_m(c)), ceil_div(shape.n, tile_n(c))
    merged_m, merged_n = merged_tiles(c, c.merge_m, shape.a_k_major), merged_tiles(c, c.merge_n, shape.b_k_major)
    rows = np.where((merged_m > 1) & (merged_m == tiles_m), c.merge_m_size, np.minimum(tile_m(c), shape.m))
    cols = np.where((merged_n > 1) & (merged_n == tiles_n), c.merge_n_size, np.minimum(tile_n(c), shape.n))
    mean_rows, mean_cols = _padded(shape.m) / tiles_m, _padded(shape.n) / tiles_n
    if problem.groups > 1:
        tiles_m = mean_tile_rows(problem, tile_m(c))
        rows = mean_rows = FRACTAL * mean_tile_rows(problem, FRACTAL) / tiles_m

    slices = np.where(c.algorithm == SPLIT_K, c.k_splits, 1)
    tasks = shape.batch * tiles_m * tiles_n * slices
    full_rounds = (tasks - 1) // c.cores
    last_tiles = tasks - full_rounds * c.cores
    last_share = np.where(c.algorithm == STREAM_K, np.where(c.k_cut == RUNS, last_tiles / c.cores, 1 / c.k_splits), 1)
    splits = last_tiles * c.tail_m * c.tail_n <= c.cores
    last_rows = np.where(full_rounds, mean_rows, rows) / np.where(splits, c.tail_m, 1)
    last_cols = np.where(full_rounds, mean_cols, cols) / np.where(splits, c.tail_n, 1)

    first = np.minimum(full_rounds, 1)
    middle = full_rounds - first
    area = first * _padded(rows) * _padded(cols) + middle * mean_rows * mean_cols
    area = area + last_share * _padded(last_rows) * _padded(last_cols)
    all_rows = first * rows + middle * mean_rows + last_share * last_rows
    all_cols = first * cols + middle * mean_cols + last_share * last_cols
    kept = c.full_load
    if np.any(c.keeps_all_k):  # with the longest chunks that L1 could hold twice
        most_rows = problem.room("l1") / (2 * shape.k * _element_bytes(problem.format))
        kept = kept_operand(shape, c, tile_m(c) < most_rows, tile_n(c) < most_rows)
    loaded_rows = np.where(kept == FULL_A, rows, all_rows)
    loaded_cols = np.where(kept == FULL_B, cols, all_cols)

    # Each MMAD tile copies its own operands to L0.
    copies_a, copies_b = steps_n(c), steps_m(c)
    length = shape.k / slices
    row_bytes = length * _element_bytes(problem.format) / chip.clock_mhz
    readers = np.minimum(tasks * c.tail_m * c.tail_n * c.k_splits, c.cores)
    load_rate = np.minimum(rates["hit_rate"], _l2_rate(chip) / readers)
    link_rate = VECTOR_CORES * rates["ub_link_rate"]
    b_rate = link_rate if shape.widens and shape.ub_linked else load_rate
    sum_bytes = SUM_BYTES if shape.finishes else shape.out_bits / 8
    pass_bytes = loaded_cols * length * shape.widen_pass_bytes + area * shape.finish_pass_bytes
    return Roofline(
        mac=area * (length / (shape.macs_per_cycle * chip.clock_mhz)),
        mte1=(all_rows * (copies_a / rates["l0a_rate"]) + all_cols * (copies_b / rates["l0b_rate"])) * row_bytes,
        mte2=np.maximum((loaded_rows / load_rate + loaded_cols / b_rate) * row_bytes, physical_limits(problem)["hbm"]),
        fixpipe=area * (sum_bytes / ((link_rate if shape.sums_to_ub else rates["store_rate"]) * chip.clock_mhz)),
        vector=pass_bytes / (VECTOR_CORES * rates["vector_pass_rate"] * chip.clock_mhz),
    )
