"""Plays one core's instructions on its in-order pipes. Times are cycles."""

import numpy as np

from hwmodel.formats import BLOCK_BYTES, FRACTAL, MX_GROUP, MX_PAIR
from hwmodel.instructions import (
    ACCUMULATE,
    ALL_PARTS,
    APPEND,
    COPY,
    CUBE,
    FILL,
    FIRST,
    FIXPIPE,
    IN_UB,
    L0C_SLOTS,
    LOAD,
    MMAD,
    MTE1,
    MTE2,
    NEW_CALL,
    NO_SLOT,
    PIPE_NAMES,
    REDUCE,
    REPACK,
    RESULT_SLOTS,
    SCALE_A,
    SCALE_B,
    SHARED_BANK,
    SLOTS,
    TO_WORKSPACE,
    UNIT_FLAG,
    VECTOR,
    VECTOR_A,
    VECTOR_CORES,
    WIDEN,
    WRITE_OUT,
    A,
    B,
    C,
)
from hwmodel.support.compiled import Record, ceil_div, compiled, fields, round_up
from hwmodel.timing.transfers import waste_cycles
from hwmodel.timing.vector import vector_cycles

PIPES = len(PIPE_NAMES)
# After each pipe's busy time, a tally holds the time that the cube is at work, and that it waits for operands.
MULTIPLYING, LOAD_WAIT, TALLIES = range(PIPES, PIPES + 3)
FRACTAL_BYTES = FRACTAL * BLOCK_BYTES
STEP_HISTORY = 16
_STEPS_AFTER_CALL = 4  # still to be multiplied as a library call returns; 3 to 5 suit MatMulV3's split-K timings

# What the instructions compute on.
OPERATION = np.dtype(
    [
        *fields(np.int64, "bits c0 mx"),  # of both operands in L1 and L0
        ("cycles_per_mac", np.float64),
        ("step_cycles", np.float64),  # the least time in which the kernel's scalar code issues a K step
        ("widen_pass_bytes", np.float64),  # for each element of B; see `vector_cycles`
        *fields(np.float64, "finish_bytes_in finish_pass_bytes finish_bytes_out"),  # for each element of C
        ("finish_overlaps", np.int64),  # whether one tile's load, arithmetic and store overlap another's
    ]
)

CORE = np.dtype(
    [
        ("pipe", np.float64, PIPES),  # when each pipe can start its next instruction
        ("ready", np.float64, SLOTS),
        ("free", np.float64, SLOTS),
        ("tally", np.float64, TALLIES),
        ("step_starts", np.float64, STEP_HISTORY),
        ("steps", np.int64),
        ("fed", np.int64),  # whether the vector cores feed the cube, and so are a part of the K loop
        *fields(np.float64, "loaded summed"),  # when the latest load and the latest MMAD delivered
        ("called", np.float64),  # when the latest library call was set up
    ]
)


@compiled
def reset(core: Record) -> None:
    for pipe in range(PIPES):
        core.pipe[pipe] = 0.0
    for slot in range(SLOTS):
        core.ready[slot] = core.free[slot] = 0.0
    for tally in range(TALLIES):
        core.tally[tally] = 0.0
    for step in range(STEP_HISTORY):
        core.step_starts[step] = -np.inf
    core.steps = core.fed = 0
    core.loaded = core.summed = core.called = 0.0


@compiled
def play(chip: Record, operation: Record, regions: np.ndarray, core: Record, stream: np.ndarray, count: int) -> None:
    for index in range(count):
        instruction = stream[index]
        if instruction.op == COPY:
            _copy(chip, operation, regions[instruction.operand], core, instruction)
        elif instruction.op == MMAD:
            _mmad(chip, operation, core, instruction)
        elif instruction.op == LOAD or instruction.op == FILL:
            _load(chip, operation, regions[instruction.operand], core, instruction)
        elif instruction.op == WRITE_OUT:
            _write_out(chip, regions[C], core, instruction)
        elif instruction.op == WIDEN:
            _widen(chip, operation, regions[B], core, instruction)
        elif instruction.op == REDUCE:
            _reduce(chip, regions[C], core, instruction)
        elif instruction.op == REPACK:
            _repack(chip, regions[instruction.operand], core, instruction)
        else:
            _epilogue(chip, operation, core, instruction)


@compiled
def launch_us(chip: Record, cores: int) -> float:
    """The part of a task's time in which no instruction of ours runs."""
    return chip.launch_us + chip.core_launch_us * cores


@compiled
def overlap_lost(chip: Record, cycles: float, tally: np.ndarray, depth: int) -> float:
    """The cycles that a core loses because load times scatter, beyond the `cycles` that even loads would take.

    That matters only where loads and MMADs both nearly fill the run, and less with more L1 slots.
    """
    both_busy = min(1.0, tally[MTE2] * tally[MULTIPLYING] / max(1.0, cycles) ** 2)
    return chip.overlap_loss * cycles * both_busy**3 / max(1, depth - 1)


@compiled
def finish_time(core: Record) -> float:
    return max(core.summed, core.pipe[FIXPIPE], core.free[RESULT_SLOTS], core.free[RESULT_SLOTS + 1])


@compiled
def let_write_out_run(core: Record, cycles: float) -> None:
    """For a reader that skips `cycles` of the K loop: the write-out would have gone on meanwhile."""
    core.pipe[FIXPIPE] -= cycles
    if not core.fed:
        core.pipe[VECTOR] -= cycles
    for slot in range(L0C_SLOTS, SLOTS):
        core.free[slot] -= cycles


@compiled
def call_stance(core: Record) -> tuple[float, float]:
    """Gives how far behind the cube lie the events that the next library calls wait for, if there are calls."""
    if core.called == 0.0:
        return 0.0, 0.0
    steps = 0.0
    for back in range(1, _STEPS_AFTER_CALL + 1):
        steps += core.pipe[CUBE] - max(core.called, core.step_starts[(core.steps - back) % STEP_HISTORY])
    return core.pipe[CUBE] - core.called, steps


@compiled
def _occupy(core: Record, pipe: int, instruction: Record, start: float, end: float) -> None:
    instruction.start = start
    instruction.end = core.pipe[pipe] = end
    core.tally[pipe] += end - start


@compiled
def _load(chip: Record, operation: Record, region: Record, core: Record, load: Record) -> None:
    start = core.pipe[MTE2]
    if not load.flags & APPEND:
        start = max(start, core.free[load.writes])
    if load.flags & NEW_CALL:
        returned = core.step_starts[(core.steps - _STEPS_AFTER_CALL) % STEP_HISTORY]
        core.called = max(core.called, returned) + chip.call_cycles
        start = max(start, core.called)
    queued_steps = int(chip.queue_steps) + load.lead
    if queued_steps < STEP_HISTORY:  # the scalar unit issues in order, and stalls while the cube's queue is full
        start = max(start, core.step_starts[(core.steps - 1 - queued_steps) % STEP_HISTORY])

    held_bytes = load.rows * load.length * operation.bits / 8
    if load.op == FILL:
        _occupy(core, MTE2, load, start, start + chip.copy_cycles + held_bytes / chip.l0a_rate)
        return
    if load.reads == NO_SLOT:
        end = start + _read_cycles(chip, region, load, 1)
    else:
        start = max(start, core.ready[load.reads])
        rate = VECTOR_CORES * chip.ub_link_rate if load.flags & IN_UB else chip.hit_rate
        end = start + chip.load_cycles + held_bytes / rate
        core.free[load.reads] = end + chip.handover_cycles
    _occupy(core, MTE2, load, start, end)
    if load.flags & IN_UB:  # it does not leave the core, and has no latency to speak of
        core.tally[MTE2] -= max(0.0, min(end, core.loaded) - start)  # counted already, as the last load's latency
        core.ready[load.writes] = max(end, core.loaded) + chip.flag_cycles
        return
    core.tally[MTE2] += chip.load_latency - max(0.0, core.loaded - start)  # latency that no transfer overlaps
    core.loaded = end + chip.load_latency
    core.ready[load.writes] = core.loaded + chip.flag_cycles


@compiled
def _read_cycles(chip: Record, region: Record, load: Record, readers: int) -> float:
    """Gives the time of a read from global memory, whose rows are shared out among `readers` cores."""
    if load.operand == SCALE_A or load.operand == SCALE_B:
        along_k, row_bits = ceil_div(load.length, MX_PAIR), 16
    else:
        along_k, row_bits = load.length, region.bits
    size = load.rows * along_k * row_bits / 8
    rows, row_length = (load.rows, along_k) if region.k_major else (along_k, load.rows)
    alone = size * region.cycles_per_byte + rows * waste_cycles(region, ceil_div(row_length * row_bits, 8))
    return max(chip.load_cycles + alone / readers, size * region.floor_per_byte, region.least_cycles)


@compiled
def _copy(chip: Record, operation: Record, region: Record, core: Record, copy: Record) -> None:
    start = max(core.pipe[MTE1], core.ready[copy.reads], core.ready[copy.reads_scales], core.free[copy.writes])
    if copy.operand == A or copy.operand == B:
        rows = round_up(copy.rows, FRACTAL)
        row_bytes = round_up(copy.length * operation.bits, 8 * BLOCK_BYTES) // 8
        size = round_up(row_bytes, FRACTAL_BYTES) if copy.flags & VECTOR_A else rows * row_bytes
        if copy.operand == A:
            cycles = size / chip.l0a_rate
        else:
            slow = not region.k_major and operation.bits < 16
            cycles = size / (chip.l0b_transposing_rate if slow else chip.l0b_rate)
        if operation.mx:
            cycles += rows * copy.length / (MX_GROUP * chip.scale_rate)
        if copy.flags & SHARED_BANK:
            cycles *= chip.bank_conflict
    else:
        cycles = copy.rows * region.bits / (8 * chip.scale_rate)
    end = start + cycles + chip.copy_cycles
    _occupy(core, MTE1, copy, start, end)
    core.ready[copy.writes] = core.free[copy.reads] = core.free[copy.reads_scales] = end + chip.flag_cycles
    if start < core.pipe[CUBE]:  # the cube is reading the other half of L0, and has to change over
        core.ready[copy.writes] += chip.l0_swap_cycles


@compiled
def _mmad(chip: Record, operation: Record, core: Record, mmad: Record) -> None:
    idle_from = core.pipe[CUBE]
    issued = core.step_starts[(core.steps - 1) % STEP_HISTORY] + operation.step_cycles
    if mmad.flags & FIRST:  # the scalar unit has found the next tile and its addresses
        issued += chip.tile_cycles
    fed = max(idle_from, core.ready[mmad.reads], issued)
    length = (mmad.length + operation.c0 - 1) & -operation.c0
    cycles = round_up(mmad.rows, FRACTAL) * round_up(mmad.cols, FRACTAL) * length * operation.cycles_per_mac
    start = fed
    if mmad.flags & FIRST:  # under the unit flag it follows the write-out block by block, and may end as that ends
        start = max(fed, core.free[mmad.writes] - (cycles if mmad.flags & UNIT_FLAG else 0.0))
    end = start + cycles
    _occupy(core, CUBE, mmad, start, end)
    core.tally[CUBE] += chip.mmad_latency - max(0.0, core.summed - start)
    core.tally[MULTIPLYING] += cycles
    core.tally[LOAD_WAIT] += fed - idle_from
    core.step_starts[core.steps % STEP_HISTORY] = start
    core.steps += 1
    core.summed = end + chip.mmad_latency
    core.free[mmad.reads] = core.summed + chip.flag_cycles
    core.ready[mmad.writes] = start + chip.mmad_latency if mmad.flags & UNIT_FLAG else core.free[mmad.reads]


@compiled
def _write_out(chip: Record, region: Record, core: Record, store: Record) -> None:
    start = max(core.pipe[FIXPIPE], core.ready[store.reads])
    if store.writes != NO_SLOT:
        start = max(start, core.free[store.writes])
    if store.flags & IN_UB:
        row_cycles = 4.0 * store.cols / (VECTOR_CORES * chip.ub_link_rate)
    elif store.flags & ACCUMULATE:
        row_cycles = 4.0 * store.cols * max(region.cycles_per_byte, 1.0 / chip.accumulate_rate)
    elif store.flags & TO_WORKSPACE:
        row_cycles = 4.0 * store.cols * region.cycles_per_byte
    else:
        row_bytes = ceil_div(store.cols * region.bits, 8)
        row_cycles = row_bytes * region.cycles_per_byte + waste_cycles(region, row_bytes)
    end = max(start + store.rows * row_cycles, core.summed) + chip.store_cycles
    _occupy(core, FIXPIPE, store, start, end)
    core.free[store.reads] = end if store.flags & UNIT_FLAG else end + chip.flag_cycles
    if store.writes != NO_SLOT:
        core.ready[store.writes] = end + chip.handover_cycles


@compiled
def _last_block(instruction: Record, rows: int) -> float:
    """Gives the share of a vector instruction's rows that its last block has."""
    return min(1.0, VECTOR_CORES * instruction.block_rows / rows)


@compiled
def _widen(chip: Record, operation: Record, region: Record, core: Record, widen: Record) -> None:
    elements, in_ub = widen.rows * widen.length, widen.flags & IN_UB
    reading = _read_cycles(chip, region, widen, VECTOR_CORES)
    stored = 0.0 if in_ub else elements * operation.bits / 8
    working, rest = vector_cycles(chip, 0.0, elements * operation.widen_pass_bytes, stored)
    last_block = _last_block(widen, widen.rows if region.k_major else widen.length)
    # Narrow values have room of their own, so the first block is read while the slot is still in use.
    first_read = chip.load_latency + last_block * min(reading, working)
    start = max(core.pipe[VECTOR], core.free[widen.writes] - first_read)
    end = start + max(reading, working)
    _occupy(core, VECTOR, widen, start, end)
    core.ready[widen.writes] = end + first_read + last_block * rest + chip.handover_cycles
    core.fed = True


@compiled
def _epilogue(chip: Record, operation: Record, core: Record, epilogue: Record) -> None:
    start, elements = max(core.pipe[VECTOR], core.ready[epilogue.reads]), epilogue.rows * epilogue.cols
    busy, rest = vector_cycles(chip, operation.finish_bytes_in, operation.finish_pass_bytes, operation.finish_bytes_out)
    stored = start + chip.load_latency + elements * (busy + _last_block(epilogue, epilogue.rows) * rest)
    _occupy(core, VECTOR, epilogue, start, start + elements * busy if operation.finish_overlaps else stored)
    core.free[epilogue.reads] = stored + chip.handover_cycles


@compiled
def _reduce(chip: Record, output: Record, core: Record, reduce: Record) -> None:
    start, elements = max(core.pipe[VECTOR], core.ready[reduce.reads]), reduce.rows * reduce.cols
    sum_bytes = 4.0 * elements * reduce.length
    if reduce.flags & ALL_PARTS:  # load, arithmetic and store do not overlap
        end = start + chip.load_latency + sum(vector_cycles(chip, sum_bytes, sum_bytes, elements * output.bits / 8))
    else:
        end = start + reduce.length * chip.reduce_part_cycles + sum_bytes / chip.reduce_rate
    _occupy(core, VECTOR, reduce, start, end)
    if reduce.reads != NO_SLOT:
        core.free[reduce.reads] = end + chip.flag_cycles


@compiled
def _repack(chip: Record, region: Record, core: Record, repack: Record) -> None:
    rearranging = repack.rows * repack.length * region.bits / (8 * VECTOR_CORES * chip.repack_rate)
    start = core.pipe[VECTOR]
    _occupy(core, VECTOR, repack, start, start + _read_cycles(chip, region, repack, VECTOR_CORES) + rearranging)
