"""Runs instructions, in program order, on buffers of a chip's real sizes. `instructions.py` says what each one does."""

from collections import namedtuple
from functools import cached_property

import numpy as np

from hwmodel import instructions as isa
from hwmodel.chips.chip import Chip
from hwmodel.codecs import decode, encode, from_bytes, to_bytes, truncate_scale
from hwmodel.execution.buffers import Buffer, Fault, Owner
from hwmodel.execution.cube import BLOCK, Cube
from hwmodel.execution.global_memory import GlobalMemory, Matrix, within
from hwmodel.execution.vector import VectorCores
from hwmodel.formats import BLOCK_BYTES, FORMATS, FRACTAL, MX_PAIR
from hwmodel.support.compiled import Record, ceil_div, round_up

# Its fields are read far faster than those of a NumPy record.
_Instruction = namedtuple("_Instruction", isa.INSTRUCTION.names or ())  # type: ignore[misc]


class Core:
    """One cube core and its two vector cores. Every buffer starts filled with junk."""

    def __init__(self, chip: Chip, memory: GlobalMemory):
        self._chip, self._memory = chip, memory
        self._l1 = Buffer("L1", chip.l1_bytes)
        self._fixpipe_buffer = Buffer("the fixpipe buffer", chip.fixpipe_buffer_bytes)
        self._cube = Cube(chip, memory)

    @cached_property
    def _vector(self) -> VectorCores:
        return VectorCores(self._chip.ub_bytes, self._memory)

    def run(self, stream: np.ndarray) -> None:
        """Raises Fault at the first instruction that a chip could not run safely."""
        handlers = {
            isa.LOAD: self._load,
            isa.FILL: self._fill,
            isa.COPY: self._copy,
            isa.MMAD: self._cube.mmad,
            isa.WRITE_OUT: self._write_out,
            isa.EPILOGUE: self._epilogue,
            isa.REDUCE: self._reduce,
            isa.REPACK: self._repack,
            isa.WIDEN: lambda i: self._vector.widen(i),
        }
        i: Record
        with np.errstate(all="ignore"):  # junk may overflow, and the output will show it
            for i in map(_Instruction._make, stream.tolist()):
                try:
                    handlers[i.op](i)
                except Fault as fault:
                    raise Fault(f"{isa.OP_NAMES[i.op]} of {isa.OPERAND_NAMES[i.operand]}: {fault}") from None

    def _matrix(self, i: Record) -> Matrix:
        return self._memory.a if i.operand in (isa.A, isa.SCALE_A) else self._memory.b

    def _l1_block(self, i: Record, rows: int, length: int, owner: Owner | None = None) -> np.ndarray:
        """[inner / C0][outer * 32]"""
        matrix = self._matrix(i)
        outer, inner = (rows, length) if matrix.k_major else (length, rows)
        return self._l1.strips(i.address, ceil_div(inner, matrix.format.c0), i.pitch, outer * BLOCK_BYTES, owner)

    def _l1_scales(self, i: Record, owner: Owner | None = None) -> np.ndarray:
        """[rows / 16][length / 64 * 32]"""
        width = ceil_div(i.length, MX_PAIR) * BLOCK_BYTES
        return self._l1.strips(i.scale_address, ceil_div(i.rows, FRACTAL), i.scale_pitch, width, owner)

    def _load(self, i: Record) -> None:
        owner = (i.operand, i.writes)
        if i.operand in (isa.A, isa.B):
            if i.reads == isa.NO_SLOT:
                source = self._memory.nz_copy(self._matrix(i)) if i.flags & isa.REPACKED else self._matrix(i)
                block = source.strips(i.batch, i.row, i.rows, i.k, i.length).view(BLOCK)[..., 0]
            else:
                block = self._vector.widened(i).view(BLOCK).T
            count, outer = block.shape
            self._l1.strips(i.address, count, i.pitch, outer * BLOCK_BYTES, owner).view(BLOCK)[:] = block
        elif i.operand in (isa.SCALE_A, isa.SCALE_B):
            pairs = self._matrix(i).scale_pairs(i.batch, i.row, i.rows, i.k, i.length)
            held = self._l1_scales(i, owner).view(np.uint16)
            by_row = held.reshape(len(held), -1, FRACTAL).swapaxes(1, 2)
            whole, rest = divmod(i.rows, FRACTAL)
            by_row[:whole] = pairs[: i.rows - rest].reshape(whole, FRACTAL, pairs.shape[1])
            by_row[whole:, :rest] = pairs[i.rows - rest :]
        else:
            columns = self._memory.bias if i.operand == isa.BIAS else self._memory.channel_scales
            if columns is None:
                raise Fault("the launch has none")
            data = within(self._memory.of_group(columns, i), isa.OPERAND_NAMES[i.operand], (i.row, i.rows)).view(
                np.uint8
            )
            self._l1.run(i.address, data.size, owner)[:] = data

    def _repack(self, i: Record) -> None:
        block = self._matrix(i).strips(i.batch, i.row, i.rows, i.k, i.length)
        copy = self._memory.nz_copy(self._matrix(i)).strips(i.batch, i.row, i.rows, i.k, i.length)
        copy[:, : block.shape[1]], copy[:, block.shape[1] :] = block, 0

    def _fill(self, i: Record) -> None:
        self._l1_block(i, i.rows, i.length, (i.operand, i.writes))[:] = 0

    def _copy(self, i: Record) -> None:
        if i.operand == isa.BIAS:
            name = self._memory.bias_dtype
            codes = from_bytes(self._l1.run(i.address, i.rows * FORMATS[name].bits // 8), name)
            self._cube.bias_table.run(0, 4 * i.rows)[:] = decode(codes, name).view(np.uint8)
        elif i.operand == isa.CHANNEL_SCALE:
            self._fixpipe_buffer.run(0, 8 * i.rows)[:] = self._l1.run(i.address, 8 * i.rows)
        else:
            self._copy_operand(i)

    def _copy_operand(self, i: Record) -> None:
        matrix, owner = self._matrix(i), (i.operand, i.writes)
        l0, address = (self._cube.l0a, i.l0a) if i.operand == isa.A else (self._cube.l0b, i.l0b)
        rows = 1 if i.operand == isa.A and i.flags & isa.VECTOR_A else round_up(i.rows, FRACTAL)
        length = round_up(i.length, matrix.format.c0)
        block = self._l1_block(i, rows, length)
        l0.strips(address, rows, length, owner)[:] = block if matrix.k_major else _transposed(block, matrix, rows)
        if matrix.format.mx:
            l0.scales(address, rows, length, owner)[:] = self._l1_scales(i)

    def _write_out(self, i: Record) -> None:
        sums = self._cube.sums(i.l0c, i.rows, i.cols)
        if i.flags & isa.IN_UB:
            self._vector.receive(i, sums)
        elif i.flags & isa.ACCUMULATE:
            self._memory.workspace_tile(i.address, i.rows, i.cols)[:] += sums
        elif i.flags & isa.TO_WORKSPACE:
            self._memory.workspace_tile(i.address, i.rows, i.cols)[:] = sums
        else:
            self._store(i, encode(self._finished(i, sums), self._memory.out_dtype))

    def _epilogue(self, i: Record) -> None:
        self._store(i, self._vector.finish(i, self._write_out_scale(i)))

    def _reduce(self, i: Record) -> None:
        integer = self._memory.a.format.integer
        total: np.ndarray = np.zeros((i.rows, i.cols), np.int64 if integer else np.float32)
        for part in range(i.length):
            total += self._memory.workspace_tile(i.address + part * i.pitch, i.rows, i.cols)
        self._store(i, encode(total, self._memory.out_dtype))

    def _finished(self, i: Record, sums: np.ndarray) -> np.ndarray:
        if self._memory.relu:
            sums = np.maximum(sums, 0)
        scale = self._write_out_scale(i)
        return sums if scale is None else sums.astype(np.float32) * scale

    def _write_out_scale(self, i: Record) -> np.ndarray | None:
        scale = None if self._memory.tensor_scale is None else self._memory.of_group(self._memory.tensor_scale, i)
        if self._memory.channel_scales is not None:
            scale = self._fixpipe_buffer.run(8 * i.scale_address, 8 * i.cols).view(np.float32)[::2]
        return None if scale is None else truncate_scale(scale)

    def _store(self, i: Record, codes: np.ndarray) -> None:
        self._memory.tile_of(self._memory.output, i)[:] = codes
        self._memory.stored += codes.size


def _transposed(block: np.ndarray, matrix: Matrix, rows: int) -> np.ndarray:
    """[rows / C0][length * 32] bytes as [length / C0][rows * 32]."""
    name, c0 = matrix.format.name, matrix.format.c0
    codes = from_bytes(block, name).reshape(len(block), -1, c0, c0).transpose(1, 0, 3, 2)
    return to_bytes(codes.reshape(len(codes), -1)[:, : rows * c0], name)
