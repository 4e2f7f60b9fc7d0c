"""The timer's first pass under core_split_k and panel_split_k: what loads and write-outs cost.

A *pass* is the time in which each core takes one strip through its slices. Passes are alike, so one set of prices
serves the whole run. The sums that go back and forth to the workspace often outweigh the operands.
"""

import numpy as np

from ascend_kernels.config import CORE_SPLIT_K, HOLDS_A, l1_m, l1_n, tile_m, tile_n
from ascend_kernels.emit.memory_map import SUM_BYTES
from ascend_kernels.emit.repack import is_repacked, repacked_bytes
from ascend_kernels.emit.slice_order import sum_copies
from ascend_kernels.emit.tile_grid import even_run, strip_count
from ascend_kernels.timing.l2_traffic import PHASES, describe_regions
from hwmodel.instructions import BIAS, STAGES, A, B, C
from hwmodel.support.compiled import Record, ceil_div, compiled
from hwmodel.timing.transfers import (
    contended,
    count_requests,
    hbm_load,
    l2_load,
    miss_rate,
    price_reads,
    shared_cycles,
    store_cycles_per_byte,
    waited_share,
)

# Cores that read the same strips drift apart, and so share less than they could. Set on MatMulV3's split-K timings.
_SHARING_POWER = 0.8


@compiled
def price_slices(chip: Record, shape: Record, c: Record, slicing: Record, traffic: Record, regions: np.ndarray) -> None:
    """Fills in `regions[phase, operand]`, and the totals of `traffic`."""
    prices = regions[0]
    describe_regions(shape, c, prices)
    at_work = min(c.cores, slicing.tiles if c.algorithm == CORE_SPLIT_K else slicing.slices)
    # Cores with less to do finish early, and leave the bandwidth to the busiest.
    readers = slicing.tiles * slicing.slices / (slicing.own_tiles * slicing.own_slices)
    outputs, k_bytes = 1.0 * shape.batch * shape.m * shape.n, shape.k * shape.bits / 8
    height = min(tile_m(c), shape.m, l1_m(c) if c.held == HOLDS_A else shape.m)  # of a strip
    width = min(tile_n(c), shape.n, shape.n if c.held == HOLDS_A else l1_n(c))
    strips_down, strips_across = _strips_at_once(c, slicing, at_work)
    loaded_in_a_pass = k_bytes * (strips_down * height + strips_across * width)
    sums_in_a_pass = 1.0 * SUM_BYTES * at_work * height * width
    # A panel's sums wait for the reduction while the next panel's are made.
    waiting_sums = sums_in_a_pass * (c.algorithm != CORE_SPLIT_K and slicing.tiles > 1)
    pass_bytes = loaded_in_a_pass + sums_in_a_pass + waiting_sums
    workspace = SUM_BYTES * outputs if c.algorithm == CORE_SPLIT_K else sums_in_a_pass * min(STAGES, slicing.tiles)
    traffic.footprint = k_bytes * (shape.a_batches * shape.m + shape.b_batches * shape.n) + workspace
    traffic.footprint += outputs * shape.out_bits / 8 + repacked_bytes(shape, c, A) + repacked_bytes(shape, c, B)
    traffic.hbm_bytes = traffic.l2_bytes = 0.0
    traffic.cold_rounds = 0
    evicted = miss_rate(chip, traffic.footprint)

    hbm_bytes = l2_bytes = alone = 0.0  # of the loads; the first two are weighted by how hard they are to fetch
    for side, operand, size, other, batches, at_once in (
        (traffic.a, A, shape.m, shape.n, shape.a_batches, strips_down),
        (traffic.b, B, shape.n, shape.m, shape.b_batches, strips_across),
    ):
        region, is_held = prices[operand], (operand == A) == (c.held == HOLDS_A)
        other_tile, other_l1 = (tile_n(c), l1_n(c)) if operand == A else (tile_m(c), l1_m(c))
        stored = batches * size * k_bytes
        read = shape.batch * size * k_bytes * strip_count(other, other_tile, other_tile if is_held else other_l1)
        distinct = max(stored, read * (at_once / at_work) ** _SHARING_POWER) if c.algorithm == CORE_SPLIT_K else read
        # The streamed operand comes round again in the next pass. Reads of the held one are spread over the run.
        passes = slicing.own_tiles * slicing.strips * stored / distinct if is_held else 1.0
        missed = stored * (evicted if shape.warm or is_repacked(c, operand) else 1.0)
        missed += (distinct - stored) * miss_rate(chip, min(passes * pass_bytes, traffic.footprint))
        rows = min(height, l1_m(c)) if operand == A else min(width, l1_n(c))
        row_bytes = ceil_div((min(c.k_l1_a, shape.k) if region.k_major else rows) * shape.bits, 8)
        count_requests(chip, region, row_bytes, slicing.own_tiles * slicing.strips)
        region.cycles_per_row = 0.0  # measured: these kernels do not pay for a pitch of one block
        region.least_cycles = chip.call_load_cycles
        slow = missed / distinct * waited_share(chip, read / distinct, 0, False)
        side.alone = price_reads(chip, region, row_bytes, slow)
        alone += read * side.alone
        hbm_bytes += missed * hbm_load(chip, region, row_bytes)
        l2_bytes += read * l2_load(chip, region, row_bytes)
        traffic.hbm_bytes += missed
        traffic.l2_bytes += read

    written, fresh = SUM_BYTES * outputs * slicing.slices, SUM_BYTES * outputs * sum_copies(c)
    between_slices = sums_in_a_pass + waiting_sums + loaded_in_a_pass / slicing.own_slices
    traffic.missed_sums = miss_rate(chip, between_slices)
    # Sums that leave L2 are written to HBM, and read back by the next slice or by the vector cores.
    spilled = 2 * written * traffic.missed_sums + outputs * shape.out_bits / 8 * evicted
    traffic.hbm_bytes += spilled
    traffic.l2_bytes += written + fresh
    sum_l2_bytes = written + chip.l2_write_cost * fresh

    # Loads and write-outs come in bursts, so each is priced by its own traffic.
    stretch = contended(alone, shared_cycles(chip, hbm_bytes, l2_bytes) * readers) / alone
    prices[A].floor_per_byte, prices[B].floor_per_byte = stretch * traffic.a.alone, stretch * traffic.b.alone
    prices[BIAS].cycles_per_byte = 1.0 / chip.hit_rate
    prices[C].blocked = True  # the workspace is not laid out as C is
    writing = shared_cycles(chip, spilled / 2, sum_l2_bytes) * readers / written
    prices[C].cycles_per_byte = contended(store_cycles_per_byte(chip, prices[C], readers), writing)
    for phase in range(1, PHASES):
        for operand in range(len(prices)):
            regions[phase, operand] = prices[operand]


@compiled
def _strips_at_once(c: Record, slicing: Record, at_work: int) -> tuple[float, float]:
    """Counts the different rows and columns of tiles on which the cores are at one time, on average."""
    if c.algorithm != CORE_SPLIT_K:
        return 1.0, 1.0
    rows = cols = 0
    for core in range(at_work):
        tile, new_row, new_col = even_run(slicing.tiles, c.cores, core)[0], True, True
        for earlier in range(core):
            other = even_run(slicing.tiles, c.cores, earlier)[0]
            new_col &= other // slicing.tiles_m != tile // slicing.tiles_m
            new_row &= (tile - other) % slicing.tiles_m != 0
        rows, cols = rows + new_row, cols + new_col
    return float(rows), float(cols)
