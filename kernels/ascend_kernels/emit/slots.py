"""The addresses of one core's slots, as the memory map lays them out, and what each operand holds in them now."""

import numpy as np

from ascend_kernels.config import FULL_A, FULL_B, GEMV, adds_slices, depth_b, l0b_slots, l1_m, l1_n
from ascend_kernels.emit.memory_map import (
    cuts_k_tail,
    l0_slot_bytes,
    l0c_slots,
    moved_slots,
    moved_slots_b,
    resident_bytes,
    scale_slots,
    set_bytes,
    slot_bytes,
)
from ascend_kernels.emit.repack import is_blocked
from ascend_kernels.emit.vector_work import VECTOR_WORK, plan_vector_work
from hwmodel.instructions import A_SLOTS, B_SLOTS, REPACKED, SHARED_BANK, VECTOR_A, A, B
from hwmodel.support.compiled import Record, compiled, fields

RING = np.dtype(fields(np.int64, "even odd stride"))  # slots 0 and 1, and the distance to slots 2 and 3
OPERAND = np.dtype(
    [
        *fields(
            np.int64, "name flags load_flags k_major blocked resident l1_rows chunk depth first_slot l0_slot_bytes"
        ),
        ("data", RING),
        ("scales", RING),
        *fields(np.int64, "batch row rows"),  # of the present L1 tile
        *fields(np.int64, "offset mmad_rows"),  # of the present MMAD tile within it
        ("in_l1", np.int64),  # whether its chunk is there already, from an earlier MMAD tile
        *fields(np.int64, "k address pitch slot"),  # of the present chunk
        *fields(np.int64, "scale_k scale_address scale_pitch scale_slot"),  # of the present scale window
        ("turn", np.int64),  # the next data slot
    ]
)
BUFFERS = np.dtype(
    [
        ("a", OPERAND),
        ("b", OPERAND),
        ("columns", RING),
        ("vector", VECTOR_WORK),
        *fields(np.int64, "span adds_slices cuts_k_tail l0_slots l0c_slots l0c_slot_bytes"),
        *fields(np.int64, "scale_turn l0_turn l0c_turn tile_turn"),  # the next slots; these run on across tiles
        ("replaces_resident", np.int64),
        ("count", np.int64),  # instructions in the stream
    ]
)


@compiled
def slot_address(ring: Record, slot: int) -> int:
    return (ring.odd if slot % 2 else ring.even) + slot // 2 * ring.stride


@compiled
def next_turn(turn: int, slots: int) -> int:
    return turn + 1 if turn + 1 < slots else 0


@compiled
def plan_buffers(shape: Record, c: Record, buffers: Record) -> None:
    a, b = buffers.a, buffers.b
    a.name, a.k_major, a.chunk, a.resident = A, shape.a_k_major, c.k_l1_a, c.full_load == FULL_A
    b.name, b.k_major, b.chunk, b.resident = B, shape.b_k_major, c.k_l1_b, c.full_load == FULL_B
    a.blocked, b.blocked = is_blocked(c, A), is_blocked(c, B)
    a.l1_rows, b.l1_rows, buffers.adds_slices = l1_m(c), l1_n(c), adds_slices(c)
    a.depth, b.depth = c.buffer_depth, depth_b(c)
    a.first_slot = A_SLOTS
    in_step = a.chunk == b.chunk and a.depth == b.depth and not (buffers.adds_slices or c.keeps_all_k)
    b.first_slot = A_SLOTS if in_step and not c.split_flags else B_SLOTS
    a.l0_slot_bytes = l0_slot_bytes(shape.l0a_bytes, c.l0_buffers)
    b.l0_slot_bytes = l0_slot_bytes(shape.l0b_bytes, l0b_slots(c))
    buffers.l0_slots = min(c.l0_buffers, l0b_slots(c))  # one flag guards a step's two slots, so they turn together
    b.flags = SHARED_BANK if max(a.depth, b.depth) > 1 and not c.bank_split else 0
    a.flags = b.flags | (VECTOR_A if c.algorithm == GEMV else 0)
    a.load_flags, b.load_flags = a.flags & VECTOR_A | c.repack_a * REPACKED, c.repack_b * REPACKED
    chunk = max(a.chunk, b.chunk)
    buffers.span = max(c.scale_k_l1 // chunk, 1) * chunk if shape.mx else chunk
    buffers.cuts_k_tail = cuts_k_tail(shape, c)
    buffers.l0c_slots = l0c_slots(shape, c)
    buffers.l0c_slot_bytes = l0_slot_bytes(shape.l0c_bytes, buffers.l0c_slots)
    _map_l1(shape, c, buffers)
    plan_vector_work(shape, c, buffers.vector)
    restart(buffers)


@compiled
def restart(buffers: Record) -> None:
    buffers.a.turn = buffers.b.turn = buffers.count = 0
    buffers.scale_turn = buffers.l0_turn = buffers.l0c_turn = buffers.tile_turn = 0


@compiled
def _map_l1(shape: Record, c: Record, buffers: Record) -> None:
    a, b, scale_a, scale_b, columns = slot_bytes(shape, c)
    first, second = 0, max(set_bytes(shape, c)[0], shape.l1_bytes // 2)
    moved_scales = moved_slots(c, scale_slots(c))
    first, second = _place(buffers.a.data, a, buffers.a.depth, moved_slots(c, buffers.a.depth), first, second)
    first, second = _place(buffers.b.data, b, buffers.b.depth, moved_slots_b(c), first, second)
    first, second = _place(buffers.a.scales, scale_a, scale_slots(c), moved_scales, first, second)
    first, second = _place(buffers.b.scales, scale_b, scale_slots(c), moved_scales, first, second)
    first, second = _place(buffers.columns, columns, 1 + moved_scales, moved_scales, first, second)
    if c.full_load:
        resident = buffers.a if buffers.a.resident else buffers.b
        resident.data.even, resident.scales.even = first, first + resident_bytes(shape, c)[0]


@compiled
def _place(ring: Record, size: int, slots: int, moved: int, first: int, second: int) -> tuple[int, int]:
    """Puts a ring of slots at the next free addresses of the two sets, and gives the free addresses behind it."""
    ring.even = first
    if 2 * moved > slots:  # slot 2, the last, follows slot 1
        ring.odd, ring.stride = second, second + size - first
    elif moved:
        ring.odd, ring.stride = second, size
    else:
        ring.odd, ring.stride = first + (slots > 1) * size, 2 * size
    return first + (slots - moved) * size, second + moved * size
