"""The one main loop: a task's K range as spans, L1 chunks and MMAD steps, emitted as instructions.

A span is one MX scale window, or else the longer of the two L1 chunks. Where an L1 tile has several MMAD tiles, one
span covers the task's K and takes them one after another. A task of `slice_order` has one span for each L1 tile.
"""

import numpy as np

from ascend_kernels.config import CORE_SPLIT_K, FULL_A, FULL_B, HOLDS_A, steps_m, steps_n
from ascend_kernels.emit.memory_map import SUM_BYTES, block_pitch, scale_bytes, scale_slots, workspace_tile_bytes
from ascend_kernels.emit.schedule import WHOLE
from ascend_kernels.emit.slice_order import sum_place
from ascend_kernels.emit.slots import next_turn, slot_address
from ascend_kernels.emit.vector_work import result_slot, use_stages, widen_before_load
from hwmodel.formats import BLOCK_BYTES, FRACTAL, MX_PAIR
from hwmodel.instructions import (
    ACCUMULATE,
    ADD_BIAS,
    APPEND,
    BIAS,
    CHANNEL_SCALE,
    COLUMN_SLOTS,
    COPY,
    EPILOGUE,
    FILL,
    FIRST,
    L0_SLOTS,
    L0C_SLOTS,
    LOAD,
    MMAD,
    NEW_CALL,
    NO_SLOT,
    REDUCE,
    RESIDENT_SLOT,
    SCALE_A,
    SCALE_SLOTS,
    TO_WORKSPACE,
    UNIT_FLAG,
    VECTOR_A,
    WRITE_OUT,
    B,
    C,
)
from hwmodel.support.compiled import Record, ceil_div, compiled, round_up


@compiled
def span_count(buffers: Record, task: Record) -> int:
    if buffers.adds_slices:
        return ceil_div(task.rows, buffers.a.l1_rows) * ceil_div(task.cols, buffers.b.l1_rows)
    return ceil_div(task.k_end - task.k_start, buffers.span)


@compiled
def first_span(c: Record, task: Record, spans: int) -> int:
    """With shuffled K, cores start at different spans and wrap round."""
    return task.core % spans if c.shuffle_k else 0


@compiled
def span_capacity(shape: Record, c: Record, buffers: Record) -> int:
    """The most instructions that one span emits."""
    long, short = min(max(c.k_l1_a, c.k_l1_b), shape.k), min(c.k_l1_a, c.k_l1_b, shape.k)
    chunks = ceil_div(min(buffers.span, shape.k), long) * ceil_div(long, short)
    return steps_m(c) * steps_n(c) * (16 + chunks * (5 + 6 * ceil_div(short, c.base_k)))


@compiled
def emit_span(shape: Record, c: Record, buffers: Record, task: Record, index: int, stream: np.ndarray) -> None:
    """Appends the task's `index`-th span, with a tile's opening before its first and its write-out in its last."""
    a, b, first = buffers.a, buffers.b, buffers.count
    start, opens, closes = task.k_start, True, True
    if not buffers.adds_slices:
        spans = span_count(buffers, task)
        start += (index + first_span(c, task, spans)) % spans * buffers.span
        opens, closes = index == 0, index == spans - 1
    if opens:
        a.batch, a.row, a.rows = task.batch % shape.a_batches, task.row, task.rows
        b.batch, b.row, b.rows = task.batch % shape.b_batches, task.col, task.cols
        buffers.replaces_resident = True
    stays = not (task.loads_resident or c.full_load)
    a.in_l1, b.in_l1 = stays and task.kept == FULL_A, stays and task.kept == FULL_B
    if buffers.adds_slices:
        held, streamed = (a, b) if c.held == HOLDS_A else (b, a)
        held.in_l1 = index > 0
        streamed.row += index * streamed.l1_rows
        streamed.rows = min(streamed.l1_rows, streamed.rows - index * streamed.l1_rows)

    a.offset = 0
    while a.offset < a.rows:
        a.mmad_rows, b.offset = min(c.base_m, a.rows - a.offset), 0
        while b.offset < b.rows:
            b.mmad_rows = min(c.base_n, b.rows - b.offset)
            _emit_mmad_tile(shape, c, buffers, task, start, opens, closes, stream)
            a.in_l1, b.in_l1 = a.chunk >= task.k_end - task.k_start, b.chunk >= task.k_end - task.k_start
            b.offset += c.base_n
        a.offset += c.base_m
    if buffers.adds_slices and index == 0:
        stream[first].flags |= NEW_CALL


@compiled
def _emit_mmad_tile(
    shape: Record, c: Record, buffers: Record, task: Record, start: int, opens: bool, closes: bool, stream: np.ndarray
) -> None:
    """Appends one MMAD tile's part of the span that starts at K `start`."""
    a, b, end = buffers.a, buffers.b, min(start + buffers.span, task.k_end)
    if opens and _adds_bias(shape, task):
        _fetch_columns(shape, c, buffers, BIAS, stream)
    if closes and shape.channel_scale_bytes:
        _fetch_columns(shape, c, buffers, CHANNEL_SCALE, stream)
    if shape.mx and a.offset == b.offset == 0:
        _load_scales(shape, c, buffers, task, start, opens, stream)

    long, short = max(a.chunk, b.chunk), min(a.chunk, b.chunk)
    outer = k = start
    while k < end:  # the operand with the shorter chunk streams through the other's
        outer_end = min(outer + long, end)
        chunk_end = min(k + short, outer_end)
        for operand in (a, b):
            if (k == outer or operand.chunk == short) and not operand.in_l1:
                length = (chunk_end if operand.chunk == short else outer_end) - k
                _load_chunk(shape, c, buffers, task, operand, k, length, stream)
        _multiply_chunk(
            shape, c, buffers, task, k, chunk_end - k, opens and k == start, closes and chunk_end == end, stream
        )
        k = chunk_end
        if k == outer_end:
            outer = k
    if closes:
        buffers.l0c_turn = next_turn(buffers.l0c_turn, buffers.l0c_slots)
        buffers.tile_turn = 1 - buffers.tile_turn


@compiled
def _append(buffers: Record, stream: np.ndarray, op: int, operand: int, flags: int, reads: int, writes: int) -> Record:
    instruction = stream[buffers.count]
    buffers.count += 1
    instruction.op, instruction.operand, instruction.flags = op, operand, flags
    instruction.reads, instruction.reads_scales, instruction.writes = reads, NO_SLOT, writes
    instruction.lead = 0
    return instruction


@compiled
def _adds_bias(shape: Record, task: Record) -> bool:
    return shape.bias_bytes > 0 and task.k_start == 0


@compiled
def _fetch_columns(shape: Record, c: Record, buffers: Record, operand: int, stream: np.ndarray) -> None:
    """The tile's bias or channel scales, through L1 to their own small buffer."""
    slot = COLUMN_SLOTS + operand - BIAS
    address = slot_address(buffers.columns, buffers.tile_turn) + (operand - BIAS) * c.base_n * shape.bias_bytes
    load = _append(buffers, stream, LOAD, operand, 0, NO_SLOT, slot)
    copy = _append(buffers, stream, COPY, operand, 0, slot, L0_SLOTS + buffers.l0_turn)
    for instruction in (load, copy):
        instruction.row, instruction.rows = buffers.b.row + buffers.b.offset, buffers.b.mmad_rows
        instruction.batch, instruction.length, instruction.address = buffers.b.batch, 1, address


@compiled
def _start_load(
    c: Record, buffers: Record, operand: Record, op: int, name: int, slot: int, stream: np.ndarray
) -> Record:
    flags = operand.load_flags
    if operand.resident:
        flags |= 0 if buffers.replaces_resident else APPEND
        buffers.replaces_resident = False
    load = _append(buffers, stream, op, name, flags, NO_SLOT, slot)
    load.batch, load.row, load.rows = operand.batch, operand.row, operand.rows
    if c.preload:
        load.lead = ceil_div(min(c.k_l1_a, c.k_l1_b), c.base_k)
    return load


@compiled
def _load_scales(
    shape: Record, c: Record, buffers: Record, task: Record, k: int, opens: bool, stream: np.ndarray
) -> None:
    turn = buffers.scale_turn
    buffers.scale_turn = next_turn(turn, scale_slots(c))
    for operand in (buffers.b, buffers.a) if buffers.a.resident else (buffers.a, buffers.b):
        if operand.resident:
            operand.scale_k, operand.scale_slot, operand.scale_address = 0, RESIDENT_SLOT, operand.scales.even
            window = length = shape.k
        else:
            operand.scale_k, operand.scale_slot = k, SCALE_SLOTS + turn
            operand.scale_address = slot_address(operand.scales, turn)
            window, length = c.scale_k_l1, min(c.scale_k_l1, task.k_end - k)
        operand.scale_pitch = FRACTAL * scale_bytes(window)
        if not operand.resident or (opens and task.loads_resident):
            load = _start_load(c, buffers, operand, LOAD, SCALE_A + operand.name, operand.scale_slot, stream)
            load.k, load.length = operand.scale_k, length
            load.scale_address, load.scale_pitch = operand.scale_address, operand.scale_pitch


@compiled
def _address(shape: Record, operand: Record, row: int, k: int) -> int:
    """Of a value in the operand's present block. `row` counts from the block's first."""
    across, along = (k - operand.k, row) if operand.k_major else (row, k - operand.k)
    return operand.address + across * shape.bits // (8 * BLOCK_BYTES) * operand.pitch + along * BLOCK_BYTES


@compiled
def _load_chunk(
    shape: Record, c: Record, buffers: Record, task: Record, operand: Record, k: int, length: int, stream: np.ndarray
) -> None:
    if operand.resident:
        operand.k, operand.slot, operand.address = 0, RESIDENT_SLOT, operand.data.even
        operand.pitch = block_pitch(shape, operand.k_major, operand.rows, shape.k)
        if not task.loads_resident:
            return
    else:
        operand.k, operand.slot = k, operand.first_slot + operand.turn
        operand.address = slot_address(operand.data, operand.turn)
        operand.turn = next_turn(operand.turn, operand.depth)
        operand.pitch = block_pitch(shape, operand.k_major, operand.rows, length)
        if operand.flags & VECTOR_A:
            operand.pitch = BLOCK_BYTES
    if shape.mx and length % MX_PAIR and not (operand.blocked and operand.k_major):  # MMADs read whole scale pairs
        loaded = round_up(length, shape.c0) if operand.k_major else length
        if loaded % MX_PAIR:
            _transfer(shape, c, buffers, operand, FILL, k + loaded, round_up(length, MX_PAIR) - loaded, stream)
    _transfer(shape, c, buffers, operand, LOAD, k, length, stream)


@compiled
def _transfer(
    shape: Record, c: Record, buffers: Record, operand: Record, op: int, k: int, length: int, stream: np.ndarray
) -> None:
    load = _start_load(c, buffers, operand, op, operand.name, operand.slot, stream)
    load.k, load.length, load.address, load.pitch = k, length, _address(shape, operand, 0, k), operand.pitch
    if shape.widens and op == LOAD and operand.name == B:
        widen_before_load(buffers.vector, stream, buffers.count - 1)
        buffers.count += 1


@compiled
def _multiply_chunk(
    shape: Record,
    c: Record,
    buffers: Record,
    task: Record,
    k: int,
    length: int,
    first: bool,
    last: bool,
    stream: np.ndarray,
) -> None:
    end = k + (round_up(length, MX_PAIR) if shape.mx else length)
    a, b = buffers.a, buffers.b
    rows, width = a.mmad_rows, b.mmad_rows
    if buffers.cuts_k_tail and (first or last):  # one half drains while the other computes
        width = min(round_up(ceil_div(width, 2), max(shape.c0, FRACTAL)), width)
    unit_flag = UNIT_FLAG if c.unit_flag else 0
    col = 0
    while col < b.mmad_rows:
        cols = min(width, b.mmad_rows - col)
        l0c_slot = L0C_SLOTS + buffers.l0c_turn + (col > 0)
        l0c = buffers.l0c_turn * buffers.l0c_slot_bytes + SUM_BYTES * col * round_up(rows, FRACTAL)
        flags = unit_flag | (a.flags & VECTOR_A)
        opening = (FIRST | (ADD_BIAS if _adds_bias(shape, task) else 0)) if first else 0
        step = k
        while step < end:
            step_length = min(c.base_k, end - step)
            _copy(shape, buffers, a, a.offset, rows, step, step_length, stream)
            _copy(shape, buffers, b, b.offset + col, cols, step, step_length, stream)
            mmad = _append(buffers, stream, MMAD, C, flags | opening, L0_SLOTS + buffers.l0_turn, l0c_slot)
            mmad.rows, mmad.cols, mmad.length, mmad.col, mmad.k = rows, cols, step_length, col, step
            mmad.l0a, mmad.l0b = buffers.l0_turn * a.l0_slot_bytes, buffers.l0_turn * b.l0_slot_bytes
            mmad.l0c = l0c
            buffers.l0_turn = next_turn(buffers.l0_turn, buffers.l0_slots)
            opening = 0
            step += step_length
        if last:
            _write_out(shape, c, buffers, task, col, cols, l0c, l0c_slot, stream)
        col += cols


@compiled
def _copy(
    shape: Record, buffers: Record, operand: Record, row: int, rows: int, k: int, length: int, stream: np.ndarray
) -> None:
    copy = _append(buffers, stream, COPY, operand.name, operand.flags, operand.slot, L0_SLOTS + buffers.l0_turn)
    copy.rows, copy.length, copy.k = rows, length, k
    copy.address, copy.pitch = _address(shape, operand, row, k), operand.pitch
    copy.l0a = copy.l0b = buffers.l0_turn * operand.l0_slot_bytes
    if shape.mx:
        pairs = (k - operand.scale_k) // MX_PAIR
        copy.scale_address = operand.scale_address + row // FRACTAL * operand.scale_pitch + pairs * BLOCK_BYTES
        copy.scale_pitch, copy.reads_scales = operand.scale_pitch, operand.scale_slot


@compiled
def _write_out(
    shape: Record,
    c: Record,
    buffers: Record,
    task: Record,
    col: int,
    cols: int,
    l0c: int,
    l0c_slot: int,
    stream: np.ndarray,
) -> None:
    converts = c.algorithm == CORE_SPLIT_K and task.k_end == shape.k  # the sums in the workspace are now complete
    result = result_slot(buffers.vector, buffers.tile_turn) if shape.finishes or converts else NO_SLOT
    flags = (UNIT_FLAG if c.unit_flag else 0) | (TO_WORKSPACE if shape.finishes or task.partial != WHOLE else 0)
    store = _append(buffers, stream, WRITE_OUT, C, flags | task.accumulates * ACCUMULATE, l0c_slot, result)
    _aim_at_output(store, buffers, task, col, cols)
    place = 2 * task.core + buffers.tile_turn if shape.finishes else max(task.partial, 0)
    if buffers.adds_slices:
        place = sum_place(shape, c, task, store.row, store.col)
    store.l0c, store.address = l0c, place * workspace_tile_bytes(c) + SUM_BYTES * store.rows * col
    if converts:
        reduce = _append(buffers, stream, REDUCE, C, 0, result, NO_SLOT)
        _aim_at_output(reduce, buffers, task, col, cols)
        reduce.address, reduce.length, reduce.pitch = store.address, 1, 0
    if shape.finishes:
        epilogue = _append(buffers, stream, EPILOGUE, C, 0, result, NO_SLOT)
        _aim_at_output(epilogue, buffers, task, col, cols)
        epilogue.address = store.address
        use_stages(store, buffers.vector.finishing)
        use_stages(epilogue, buffers.vector.finishing)


@compiled
def _aim_at_output(instruction: Record, buffers: Record, task: Record, col: int, cols: int) -> None:
    a, b = buffers.a, buffers.b
    instruction.batch, instruction.row, instruction.col = task.batch, a.row + a.offset, b.row + b.offset + col
    instruction.rows, instruction.cols, instruction.scale_address = a.mmad_rows, cols, col
