"""Repacking: before any cube starts, the vector cores copy an ND operand to the workspace as NZ.

A cube loads rows of an awkward pitch slowly, and loads them many times. The copy meets them only once.
Each operand is cut into pieces that fit UB, which go to the cores in turn.
"""

from ascend_kernels.config import NZ
from hwmodel.formats import BLOCK_BYTES, FRACTAL
from hwmodel.instructions import NO_SLOT, REPACK, A
from hwmodel.support.compiled import Ints, Record, ceil_div, compiled, round_up

# Our choice: each of two vector cores holds half a piece as ND and as NZ, twice over, in two thirds of a 910B's UB.
_PIECE_BYTES = 65536
_LONGEST_ROW_BYTES = _PIECE_BYTES // (2 * FRACTAL)


@compiled
def is_repacked(c: Record, operand: int) -> Ints:
    return c.repack_a if operand == A else c.repack_b


@compiled
def is_blocked(c: Record, operand: int) -> bool:
    """Tells whether the cube finds the operand as NZ."""
    return is_repacked(c, operand) == 1 or (operand != A and c.layout == NZ)


@compiled
def stored_axes(shape: Record, operand: int) -> tuple[int, int, int]:
    """Gives an operand's matrices, the rows of one as it lies in memory, and the values in a row."""
    if operand == A:
        return (shape.a_batches, shape.m, shape.k) if shape.a_k_major else (shape.a_batches, shape.k, shape.m)
    return (shape.b_batches, shape.n, shape.k) if shape.b_k_major else (shape.b_batches, shape.k, shape.n)


@compiled
def repacked_bytes(shape: Record, c: Record, operand: int) -> int:
    """Gives the size of the operand's copy, or 0."""
    matrices, outer, inner = stored_axes(shape, operand)
    return is_repacked(c, operand) * matrices * round_up(outer, FRACTAL) * ceil_div(inner, shape.c0) * BLOCK_BYTES


@compiled
def piece_axes(shape: Record, operand: int) -> tuple[int, int]:
    """Gives the rows of a whole piece, and the values in each."""
    inner = stored_axes(shape, operand)[2]
    strips = ceil_div(inner, shape.c0)
    piece_strips = ceil_div(strips, ceil_div(strips * BLOCK_BYTES, _LONGEST_ROW_BYTES))
    return _PIECE_BYTES // (piece_strips * BLOCK_BYTES) // FRACTAL * FRACTAL, piece_strips * shape.c0


@compiled
def repack_pieces(shape: Record, c: Record, operand: int) -> int:
    matrices, outer, inner = stored_axes(shape, operand)
    rows, length = piece_axes(shape, operand)
    return is_repacked(c, operand) * matrices * ceil_div(outer, rows) * ceil_div(inner, length)


@compiled
def emit_repack(shape: Record, operand: int, piece: int, repack: Record) -> None:
    """Fills in the instruction for one of `repack_pieces`."""
    _, outer, inner = stored_axes(shape, operand)
    rows, length = piece_axes(shape, operand)
    repack.batch, position = divmod(piece, ceil_div(outer, rows) * ceil_div(inner, length))
    top, left = position % ceil_div(outer, rows) * rows, position // ceil_div(outer, rows) * length
    rows, length = min(rows, outer - top), min(length, inner - left)
    if shape.a_k_major if operand == A else shape.b_k_major:
        repack.row, repack.rows, repack.k, repack.length = top, rows, left, length
    else:
        repack.row, repack.rows, repack.k, repack.length = left, length, top, rows
    repack.op, repack.operand, repack.flags = REPACK, operand, 0
    repack.reads = repack.reads_scales = repack.writes = NO_SLOT
