"""The timer's second pass: what loads and stores cost in each phase of a run, from the reads that `l2_reuse` counted.

Cores drift apart, so rounds are priced together in four *phases*: the first round, the rest of the first pass over
cold data, the steady state, and the last round.
"""

import numpy as np

from ascend_kernels.config import FULL_B, SPLIT_K
from ascend_kernels.emit.memory_map import SUM_BYTES, scale_bytes
from ascend_kernels.emit.repack import is_blocked, is_repacked
from ascend_kernels.timing.l2_reuse import History
from hwmodel.formats import BLOCK_BYTES
from hwmodel.instructions import BIAS, CHANNEL_SCALE, SCALE_A, VECTOR_CORES, A, B, C
from hwmodel.support.compiled import Record, ceil_div, compiled, fields, round_up
from hwmodel.timing.transfers import (
    contended,
    count_requests,
    describe_region,
    hbm_load,
    l2_load,
    miss_rate,
    price_reads,
    same_address_cycles_per_byte,
    shared_cycles,
    store_cycles_per_byte,
    waited_share,
)

OPENING, COLD, STEADY, LAST, PHASES = range(5)

# One operand in the phase being priced. The counts are summed over the phase's rounds.
SIDE = np.dtype(
    [
        *fields(np.float64, "read distinct missed"),  # bytes: by all tasks, with each panel once a round, from HBM
        ("panels", np.float64),  # the number of distinct ones
        ("alone", np.float64),  # cycles a byte for one core alone
        ("row_bytes", np.int64),  # of its usual load
    ]
)
TRAFFIC = np.dtype(
    [
        ("a", SIDE),
        ("b", SIDE),
        *fields(np.float64, "rounds stored_bytes"),  # of the phase being priced
        ("footprint", np.float64),  # all the bytes that pass through L2
        *fields(np.float64, "hbm_bytes l2_bytes"),  # of the whole run
        ("cold_rounds", np.int64),
        ("missed_sums", np.float64),  # the share of partial sums that leave L2 before they are added up
        ("widens", np.int64),  # whether the vector cores read B all along, beside the cube's loads
        # Bytes that pass through the workspace between them and the cube: written once and read once, in L2.
        *fields(np.float64, "relayed_per_b_byte relayed_per_c_byte"),
    ]
)


@compiled
def phase_of(schedule: Record, traffic: Record, round_: int) -> int:
    if round_ == schedule.rounds - 1:
        return LAST
    if round_ == 0:
        return OPENING
    return COLD if round_ < traffic.cold_rounds else STEADY


@compiled
def price_phases(
    chip: Record,
    shape: Record,
    c: Record,
    schedule: Record,
    workloads: np.ndarray,
    history: History,
    reuse: Record,
    traffic: Record,
    regions: np.ndarray,
) -> None:
    """Fills in `regions[phase, operand]`, and the totals of `traffic`."""
    traffic.footprint, traffic.cold_rounds = reuse.footprint_bytes, reuse.cold_rounds
    traffic.hbm_bytes = traffic.l2_bytes = traffic.missed_sums = 0.0
    traffic.widens = shape.widens and c.full_load != FULL_B
    traffic.relayed_per_b_byte = shape.widens * (1 - shape.ub_linked) * shape.bits / shape.b_bits
    traffic.relayed_per_c_byte = shape.finishes * (1 - shape.sums_to_ub) * 8 * SUM_BYTES / shape.out_bits
    loads = most_loads = last_loads = most_last_loads = 0.0
    for core in range(c.cores):
        work = workloads[core]
        loads, most_loads = loads + work.loads, max(most_loads, work.loads)
        last_loads, most_last_loads = last_loads + work.last_loads, max(most_last_loads, work.last_loads)

    for phase in range(PHASES):
        describe_regions(shape, c, regions[phase])
        _sum_phase(chip, shape, c, schedule, history.rounds[: reuse.counted], phase, traffic)
        if traffic.rounds:
            for side, operand, axis, size, chunk in (
                (traffic.a, A, schedule.m, shape.m, c.k_l1_a),
                (traffic.b, B, schedule.n, shape.n, c.k_l1_b),
            ):
                region = regions[phase, operand]
                row = min(chunk, shape.k) if region.k_major else min(axis.size, size)
                side.row_bytes = ceil_div(row * region.bits, 8)
                if phase == LAST and axis.pieces > 1 and not region.k_major:  # a piece has shorter rows across K
                    side.row_bytes = round_up(ceil_div(side.row_bytes, axis.pieces), BLOCK_BYTES)
                count_requests(chip, region, side.row_bytes, schedule.rounds)
            # Cores with less to load finish early, and leave the bandwidth to the busiest.
            readers = last_loads / most_last_loads if phase == LAST else loads / most_loads
            _price(chip, c, traffic, readers, regions[phase], phase == OPENING or schedule.rounds == 1)


@compiled
def describe_regions(shape: Record, c: Record, regions: np.ndarray) -> None:
    for operand, size, k_major in ((A, shape.m, shape.a_k_major), (B, shape.n, shape.b_k_major)):
        bits = shape.b_bits if operand == B else shape.bits
        pitch = (shape.k if k_major else size) * bits // 8
        describe_region(regions[operand], bits, k_major, is_blocked(c, operand), pitch)
        describe_region(regions[SCALE_A + operand], 8, k_major, False, scale_bytes(shape.k) if k_major else 2 * size)
    describe_region(regions[BIAS], 8 * shape.bias_bytes, 0, True, 0)
    describe_region(regions[CHANNEL_SCALE], 8 * shape.channel_scale_bytes, 0, True, 0)
    describe_region(regions[C], shape.out_bits, 0, False, shape.n * shape.out_bits // 8)


@compiled
def _sum_phase(
    chip: Record, shape: Record, c: Record, schedule: Record, rounds: np.ndarray, phase: int, traffic: Record
) -> None:
    """Adds up the rounds of one phase. A first read misses, unless the operand was put in L2 and is still there."""
    evicted = miss_rate(chip, traffic.footprint)
    traffic.rounds = traffic.stored_bytes = 0.0
    for side in (traffic.a, traffic.b):
        side.read = side.distinct = side.missed = side.panels = 0.0
    for index in range(len(rounds)):
        each = rounds[index]
        if phase_of(schedule, traffic, each.number) != phase:
            continue
        traffic.rounds += each.weight
        traffic.stored_bytes += each.weight * each.stored_bytes
        for side, reads, operand in ((traffic.a, each.a, A), (traffic.b, each.b, B)):
            cold = evicted if shape.warm or is_repacked(c, operand) else 1.0
            side.read += each.weight * reads.read
            side.distinct += each.weight * reads.distinct
            side.missed += each.weight * (reads.bypassed + reads.missed + cold * reads.fresh)
            side.panels += each.weight * reads.panels


@compiled
def _price(chip: Record, c: Record, traffic: Record, readers: float, regions: np.ndarray, in_step: bool) -> None:
    """Prices a phase: each core's loads alone, then stretched to fit the limits that `readers` cores share."""
    stored = traffic.stored_bytes
    written_back = stored * max(0.0, 1.0 - chip.l2_share * chip.l2_bytes / traffic.footprint)
    traffic.hbm_bytes += written_back
    traffic.l2_bytes += stored
    hbm_bytes, l2_bytes = written_back, stored * chip.l2_write_cost
    alone = same_address = 0.0
    for side, operand in ((traffic.a, A), (traffic.b, B)):
        region, scales, size = regions[operand], regions[SCALE_A + operand], side.read
        distinct = max(side.distinct, 1.0)  # a resident operand may not be read at all
        missed, sharers = side.missed / distinct, max(1.0, side.read / distinct)
        if c.algorithm == SPLIT_K and not c.light_reduction:  # MatMulV3 makes a library call for each chunk
            region.cycles_per_row, region.least_cycles = 0.0, chip.slice_load_cycles
        slow = missed * waited_share(chip, sharers, c.shuffle_k, in_step)
        side.alone = price_reads(chip, region, side.row_bytes, slow)
        price_reads(chip, scales, side.row_bytes, slow)
        scales.cycles_per_sector_waste = 0.0  # measured: rows of 16 bytes of scales cost far less than a sector
        alone += size * side.alone
        if not c.shuffle_k and (c.buffer_depth > 1 or region.cuts_requests):
            # On a 950 with one buffer, a line's queue drains while its readers multiply.
            queue = same_address_cycles_per_byte(chip, region, side.row_bytes, sharers, side.panels / traffic.rounds)
            same_address = max(same_address, size * queue)
        hbm_bytes += side.missed * hbm_load(chip, region, side.row_bytes)
        l2_bytes += size * l2_load(chip, region, side.row_bytes)
        traffic.hbm_bytes += side.missed
        traffic.l2_bytes += size

    b_bytes = max(traffic.b.read, 1.0)
    relayed = b_bytes * traffic.relayed_per_b_byte + stored * traffic.relayed_per_c_byte
    traffic.l2_bytes += 2 * relayed
    shared = shared_cycles(chip, hbm_bytes, l2_bytes + relayed * (1.0 + chip.l2_write_cost)) * readers
    stretch = 1.0 if traffic.widens else max(contended(alone, shared), same_address) / alone
    for side, operand in ((traffic.a, A), (traffic.b, B)):
        regions[operand].floor_per_byte = regions[SCALE_A + operand].floor_per_byte = stretch * side.alone
    if traffic.widens:  # B's reads run beside the cube's loads, so they alone have to wait for the shared limits
        regions[B].floor_per_byte = contended(traffic.b.alone / VECTOR_CORES, max(shared, same_address) / b_bytes)
    regions[BIAS].cycles_per_byte = regions[CHANNEL_SCALE].cycles_per_byte = 1.0 / chip.hit_rate
    regions[C].cycles_per_byte = store_cycles_per_byte(chip, regions[C], readers)
    regions[C].cycles_per_sector_waste = 1.0 / chip.store_rate
