"""Times the vector work on the far side of a barrier: repacking before the cubes start, and the reduction after.

The pieces of that work go to the cores in turn, so the first core has the most, and only its share is played.
"""

from ascend_kernels.emit.memory_map import SUM_BYTES
from ascend_kernels.emit.reduction import barrier_count, emit_reduction, reduction_pieces
from ascend_kernels.emit.repack import emit_repack, piece_axes, repack_pieces, repacked_bytes, stored_axes
from ascend_kernels.timing.core_walk import Launch, Memory
from ascend_kernels.timing.l2_traffic import LAST
from hwmodel.instructions import VECTOR, A, B
from hwmodel.support.compiled import Record, ceil_div, compiled
from hwmodel.timing.pipes import play, reset
from hwmodel.timing.transfers import count_requests, describe_region, miss_rate, price_reads, shared_cycles

_PLAYED_PIECES = 64  # of one core; where it has more, these are spread evenly over them and stand for the rest


@compiled
def repack_cycles(launch: Launch, memory: Memory) -> float:
    """Gives the time until the cubes may start. Overwrites the last phase's regions, so it follows the cores' walks."""
    chip, shape, c, traffic = launch.chip, launch.shape, launch.c, launch.traffic
    if not (c.repack_a or c.repack_b):
        return 0.0
    evicted = miss_rate(chip, traffic.footprint)
    missed = evicted if shape.warm else 1.0
    cycles = chip.barrier_us * chip.clock_mhz
    for operand, k_major in ((A, shape.a_k_major), (B, shape.b_k_major)):
        own = ceil_div(repack_pieces(shape, c, operand), c.cores)
        if not own:
            continue
        region, inner = memory.regions[LAST, operand], stored_axes(shape, operand)[2]
        row_bytes = ceil_div(min(piece_axes(shape, operand)[1], inner) * shape.bits, 8)
        describe_region(region, shape.bits, k_major, False, inner * shape.bits // 8)
        count_requests(chip, region, row_bytes, own)
        price_reads(chip, region, row_bytes, missed)
        core, played = memory.cores[-1], own if launch.detail.exact else min(own, _PLAYED_PIECES)
        reset(core)
        for index in range(played):
            emit_repack(shape, operand, (2 * index + 1) * own // (2 * played) * c.cores, memory.stream[0])
            play(chip, launch.operation, memory.regions[LAST], core, memory.stream, 1)
        size = repacked_bytes(shape, c, operand)
        shared = shared_cycles(chip, size * (missed + evicted), size * (1.0 + chip.l2_write_cost))
        cycles += max(core.pipe[VECTOR] * own / played, shared)
        traffic.hbm_bytes += size * (missed + evicted)
        traffic.l2_bytes += 2 * size
    return cycles


@compiled
def reduced_at(launch: Launch, memory: Memory, task: Record, slices_done: float) -> float:
    """Gives the cycle at which the last partial sums have been added up, or 0 if there are none.

    One panel is added up while the next is computed, so the slower of the two sets the pace.
    """
    barriers = barrier_count(launch.c, launch.schedule)
    if not barriers:
        return 0.0
    last = _reduction_cycles(launch, memory, task, barriers - 1)
    if barriers == 1:
        return slices_done + last
    others = (barriers - 1) * _reduction_cycles(launch, memory, task, 0)
    return max(slices_done, slices_done / barriers + others) + last


@compiled
def _reduction_cycles(launch: Launch, memory: Memory, task: Record, barrier: int) -> float:
    chip, shape, c, schedule = launch.chip, launch.shape, launch.c, launch.schedule
    pieces = reduction_pieces(shape, c, schedule, barrier, task)
    own = ceil_div(pieces, c.cores)
    core, reduce = memory.cores[-1], memory.stream[0]
    played = own if launch.detail.exact else min(own, _PLAYED_PIECES)
    reset(core)
    read = 0.0
    for index in range(played):
        if emit_reduction(shape, c, schedule, barrier, (2 * index + 1) * own // (2 * played) * c.cores, task, reduce):
            play(chip, launch.operation, memory.regions[LAST], core, memory.stream, 1)
            read += SUM_BYTES * reduce.length * reduce.rows * reduce.cols * pieces / played
    shared = shared_cycles(chip, read * launch.traffic.missed_sums, read)
    fixed_us = chip.barrier_us if c.light_reduction else chip.reduce_us
    return fixed_us * chip.clock_mhz + max(core.pipe[VECTOR] * own / played, shared)
