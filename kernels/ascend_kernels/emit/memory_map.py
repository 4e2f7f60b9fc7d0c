"""Where each slot lies in L1 and L0, and the rules that keep the slots inside those buffers.

The sizes have no branches, so the same functions serve the emitter's records and the rules' columns.

    packed:      A slots, B slots, scale slots, column slots, resident operand, its scales
    bank split:  the even slots of each kind and the resident operand; then, from the second bank, the odd slots
"""

import numpy as np

from ascend_kernels.config import FULL_A, FULL_B, GEMV, K_TAIL, NO_FULL_LOAD, depth_b, l0b_slots, l1_m, l1_n, steps_m
from ascend_kernels.emit.ub_map import ub_bytes
from ascend_kernels.problem import Problem
from ascend_kernels.problem_record import shape_of
from ascend_kernels.rule import rule
from hwmodel.formats import BLOCK_BYTES, FRACTAL, MX_PAIR
from hwmodel.support.compiled import Ints, Record, ceil_div, compiled, round_up

SUM_BYTES = 4
L0_ALIGNMENT = 512


@compiled
def scale_bytes(length: Ints) -> Ints:
    """Bytes of MX scales in one row of `length` values."""
    return 2 * ceil_div(length, MX_PAIR)


@compiled
def k_granule(shape: Record) -> int:
    """The multiple of K in which L1 and L0 hold data."""
    if shape.mx:
        return MX_PAIR
    return shape.c0 if shape.a_k_major and shape.b_k_major else max(FRACTAL, shape.c0)


@compiled
def held_rows_a(c: Record) -> Ints:
    """GEMV packs its one row densely."""
    return c.base_m - (c.algorithm == GEMV) * (c.base_m - 1)


@compiled
def slot_bytes(shape: Record, c: Record) -> tuple[Ints, Ints, Ints, Ints, Ints]:
    """One slot each of A, B, A's scales, B's scales, and a tile's bias and channel scales."""
    streams_a, streams_b = c.full_load != FULL_A, c.full_load != FULL_B
    window = scale_bytes(c.scale_k_l1) if shape.mx else 0
    return (
        streams_a * steps_m(c) * held_rows_a(c) * c.k_l1_a * shape.bits // 8,
        streams_b * l1_n(c) * c.k_l1_b * shape.bits // 8,
        streams_a * l1_m(c) * window,
        streams_b * l1_n(c) * window,
        c.base_n * (shape.bias_bytes + shape.channel_scale_bytes),
    )


@compiled
def resident_bytes(shape: Record, c: Record) -> tuple[Ints, Ints]:
    """The operand that stays in L1, and its scales."""
    rows = (c.full_load == FULL_A) * l1_m(c) + (c.full_load == FULL_B) * l1_n(c)
    return rows * (round_up(shape.k, k_granule(shape)) * shape.bits // 8), rows * (shape.mx * scale_bytes(shape.k))


@compiled
def scale_slots(c: Record) -> Ints:
    return 1 + (c.buffer_depth > 1) * (1 - c.one_scale_slot)


@compiled
def moved_slots(c: Record, slots: Ints) -> Ints:
    """Counts the odd slots of a ring, which a bank split moves to the second bank."""
    return c.bank_split * (slots // 2)


@compiled
def moved_slots_b(c: Record) -> Ints:
    """Counts B's slots in the second bank. Of three, the last goes there too, since A's last is in the first."""
    return moved_slots(c, depth_b(c)) + c.bank_split * (depth_b(c) == 3)


@compiled
def set_bytes(shape: Record, c: Record) -> tuple[Ints, Ints]:
    """Bytes from address 0, and bytes of the odd slots that a bank split moves behind them."""
    a, b, scale_a, scale_b, columns = slot_bytes(shape, c)
    resident, resident_scales = resident_bytes(shape, c)
    scales, slots_b, moved_scales = scale_a + scale_b, depth_b(c), moved_slots(c, scale_slots(c))
    moved = moved_slots(c, c.buffer_depth) * a + moved_slots_b(c) * b + moved_scales * scales
    rings = c.buffer_depth * a + slots_b * b + scale_slots(c) * scales
    return rings - moved + columns + resident + resident_scales, moved + moved_scales * columns


@compiled
def l0_slot_bytes(capacity: Ints, buffers: Ints) -> Ints:
    return capacity // buffers // L0_ALIGNMENT * L0_ALIGNMENT


@compiled
def cuts_k_tail(shape: Record, c: Record) -> Ints:
    """k_tail halves N only where L0C has no room for a second tile, and then uses one L0C buffer."""
    return (c.algorithm == K_TAIL) & (2 * SUM_BYTES * c.base_m * c.base_n > shape.l0c_bytes)


@compiled
def l0c_slots(shape: Record, c: Record) -> Ints:
    return c.l0c_buffers - cuts_k_tail(shape, c) * (c.l0c_buffers - 1)


@compiled
def workspace_tile_bytes(c: Record) -> int:
    return SUM_BYTES * c.base_m * c.base_n


@compiled
def row_granule(shape: Record, k_major: int) -> int:
    """The multiple of rows in which L1 holds an operand."""
    return FRACTAL if k_major else max(FRACTAL, shape.c0)


@compiled
def block_pitch(shape: Record, k_major: int, rows: int, length: int) -> int:
    """Bytes between the strips of a block in L1."""
    return BLOCK_BYTES * (round_up(rows, FRACTAL) if k_major else round_up(length, k_granule(shape)))


def l0_operand_bytes(p: Problem, c: Record, rows: Ints) -> Ints:
    return rows * round_up(c.base_k, k_granule(shape_of(p))) * p.format.bits // 8


def l1_end(p: Problem, c: Record) -> Ints:
    """The first address behind the map."""
    first, second = set_bytes(shape_of(p), c)
    return np.where(second > 0, np.maximum(first, p.chip.l1_bytes // 2) + second, first)


def occupancy(p: Problem, c: Record) -> dict[str, tuple[Ints, int]]:
    """Bytes used and bytes available in each buffer."""
    shape = shape_of(p)
    return {
        "l1": (sum(set_bytes(shape, c)), p.room("l1")),
        "l0a": (c.l0_buffers * l0_operand_bytes(p, c, held_rows_a(c)), p.room("l0a")),
        "l0b": (l0b_slots(c) * l0_operand_bytes(p, c, c.base_n), p.room("l0b")),
        "l0c": (l0c_slots(shape, c) * SUM_BYTES * c.base_m * c.base_n, p.room("l0c")),
        "ub": (ub_bytes(shape, c), p.room("ub")),
    }


@rule("R5 L0A", "a {base_m} x {base_k} step of A needs {value} bytes of L0A, and a slot has {limit}")
def l0a_fits(p: Problem, c: Record) -> tuple[Ints, Ints]:
    rows = c.base_m if p.format.mx else held_rows_a(c)  # MX scales stay 16 rows high, at an address tied to the data's
    return l0_operand_bytes(p, c, rows), l0_slot_bytes(p.room("l0a"), c.l0_buffers)


@rule("R5 L0B", "a {base_n} x {base_k} step of B needs {value} bytes of L0B, and a slot has {limit}")
def l0b_fits(p: Problem, c: Record) -> tuple[Ints, Ints]:
    return l0_operand_bytes(p, c, c.base_n), l0_slot_bytes(p.room("l0b"), l0b_slots(c))


@rule("R6 L0C", "a {base_m} x {base_n} tile needs {value} bytes of L0C, and a slot has {limit}")
def l0c_fits(p: Problem, c: Record) -> tuple[Ints, Ints]:
    return SUM_BYTES * c.base_m * c.base_n, l0_slot_bytes(p.room("l0c"), l0c_slots(shape_of(p), c))


@rule("bias table", "the bias of {base_n} columns needs {value} bytes, and the bias table has {limit}")
def bias_fits(p: Problem, c: Record) -> tuple[Ints, Ints]:
    return shape_of(p).bias_bytes and SUM_BYTES * c.base_n, p.chip.bias_table_bytes


@rule("fixpipe buffer", "the scales of {base_n} columns need {value} bytes, and the fixpipe buffer has {limit}")
def channel_scales_fit(p: Problem, c: Record) -> tuple[Ints, Ints]:
    return shape_of(p).channel_scale_bytes * c.base_n, p.chip.fixpipe_buffer_bytes


@rule(
    "UB", "the vector work on a {base_m} x {base_n} tile and its chunks needs {value} bytes of UB, and it has {limit}"
)
def ub_fits(p: Problem, c: Record) -> tuple[Ints, Ints]:
    return ub_bytes(shape_of(p), c), p.room("ub")


@rule("R8 L1 bank", "the slots of one L1 bank need {value} bytes, and a bank has {limit}")
def bank_fits(p: Problem, c: Record) -> tuple[Ints, Ints]:
    confined = (c.bank_split == 1) & (c.buffer_depth + depth_b(c) > 2) & (c.full_load == NO_FULL_LOAD)
    return np.any(confined) and confined * set_bytes(shape_of(p), c)[0], p.chip.l1_bytes // 2


@rule("R9 L1", "the L1 map ends at byte {value}, and L1 has {limit}")
def l1_fits(p: Problem, c: Record) -> tuple[Ints, Ints]:
    return l1_end(p, c), p.room("l1")
