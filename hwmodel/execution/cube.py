"""The cube unit: multiplies what L0A and L0B hold and adds it into L0C."""

import numpy as np

from hwmodel.chips.chip import Chip
from hwmodel.codecs import decode_bytes, decode_scales, round_tf32, value_range
from hwmodel.execution.buffers import Buffer, Owner
from hwmodel.execution.global_memory import GlobalMemory
from hwmodel.formats import BLOCK_BYTES, FRACTAL, MX_GROUP, MX_PAIR, Format
from hwmodel.instructions import ADD_BIAS, FIRST, UNIT_FLAG, VECTOR_A, C
from hwmodel.support.compiled import Record, ceil_div, round_up

SCALE_RATIO = 16  # of L0 data addresses to their scales' addresses
BLOCK = np.dtype(f"V{BLOCK_BYTES}")
_MAX_QUEUED_K = 2048


class OperandBuffer:
    """L0A or L0B, with its scale buffer."""

    def __init__(self, name: str, size: int, format: Format, rounding: str):
        self._data, self._scales = Buffer(name, size), Buffer(f"{name}'s scales", size // SCALE_RATIO)
        self._format, self._rounding = format, rounding
        self._queued: list[np.ndarray] = []
        self._queued_scales: list[np.ndarray] = []

    def strips(self, address: int, held_rows: int, length: int, owner: Owner | None = None) -> np.ndarray:
        """[length / C0][held_rows * 32]"""
        pitch = held_rows * BLOCK_BYTES
        return self._data.strips(address, ceil_div(length, self._format.c0), pitch, pitch, owner)

    def scales(self, address: int, rows: int, length: int, owner: Owner | None = None) -> np.ndarray:
        """[rows / 16][length / 64 * 32]"""
        pitch = ceil_div(length, MX_PAIR) * BLOCK_BYTES
        return self._scales.strips(address // SCALE_RATIO, ceil_div(rows, FRACTAL), pitch, pitch, owner)

    def queue(self, address: int, held_rows: int, length: int) -> None:
        self._queued.append(self.strips(address, held_rows, length).copy())
        if self._format.mx:
            self._queued_scales.append(self.scales(address, held_rows, length).copy())

    def queued_values(self, rows: int, length: int) -> np.ndarray:
        """Empties the queue into [rows][length] values."""
        blocks = np.concatenate(self._queued).view(BLOCK).T[:rows]
        values = decode_bytes(np.ascontiguousarray(blocks).view(np.uint8), self._format.name)
        if self._format.mx:
            pairs = np.concatenate(self._queued_scales, axis=1).view(np.uint16)
            by_row = pairs.reshape(len(pairs), -1, FRACTAL).swapaxes(1, 2).reshape(len(pairs) * FRACTAL, -1)[:rows]
            values *= decode_scales(np.ascontiguousarray(by_row).view(np.uint8)).repeat(MX_GROUP, axis=1)
        if self._rounding != "none":
            values = round_tf32(values, self._rounding)
        self._queued, self._queued_scales = [], []
        return values[:, :length]


class Cube:
    """Each MMAD takes its operands' bytes at once, but successive ones on the same sums are multiplied together.

    That is several times faster in BLAS, and the order of summation inside the hardware is not published anyway.
    """

    def __init__(self, chip: Chip, memory: GlobalMemory):
        self.l0a = OperandBuffer("L0A", chip.l0a_bytes, memory.a.format, memory.rounding)
        self.l0b = OperandBuffer("L0B", chip.l0b_bytes, memory.b.format, memory.rounding)
        self.bias_table = Buffer("the bias table", chip.bias_table_bytes)
        self._l0c = Buffer("L0C", chip.l0c_bytes)
        self._format, self._sum_type = memory.a.format, memory.sum_type
        self._tile = (0, 0, 0)  # address, rows and columns of the queued MMADs
        self._length = 0

    def mmad(self, i: Record) -> None:
        tile = (i.l0c, i.rows, i.cols)
        if tile != self._tile or i.flags & FIRST or self._length % self._format.c0 or self._length >= _MAX_QUEUED_K:
            self._multiply_queued()
        # The unit flag interlocks block by block, so under it slots may share bytes.
        sums = self._fractals(*tile, owner=None if i.flags & UNIT_FLAG else (C, i.writes))
        if i.flags & FIRST and i.flags & ADD_BIAS:
            bias = self.bias_table.run(4 * i.col, 4 * FRACTAL * len(sums))
            sums[:] = bias.view(self._sum_type).reshape(-1, 1, FRACTAL)
        elif i.flags & FIRST:
            sums[:] = 0
        length = round_up(i.length, MX_PAIR) if self._format.mx else i.length
        self.l0a.queue(i.l0a, 1 if i.flags & VECTOR_A else round_up(i.rows, FRACTAL), length)
        self.l0b.queue(i.l0b, round_up(i.cols, FRACTAL), length)
        self._tile, self._length = tile, self._length + length

    def sums(self, address: int, rows: int, cols: int) -> np.ndarray:
        """[rows][cols] of L0C."""
        self._multiply_queued()
        return self._fractals(address, rows, cols).swapaxes(0, 1).reshape(rows, -1)[:, :cols]

    def _fractals(self, address: int, rows: int, cols: int, owner: Owner | None = None) -> np.ndarray:
        """[cols / 16][rows][16]"""
        pitch = 4 * FRACTAL * round_up(rows, FRACTAL)
        strips = self._l0c.strips(address, ceil_div(cols, FRACTAL), pitch, pitch, owner)
        return strips.view(self._sum_type).reshape(len(strips), -1, FRACTAL)[:, :rows]

    def _multiply_queued(self) -> None:
        if not self._length:
            return
        _, rows, cols = self._tile
        a = self.l0a.queued_values(rows, self._length)
        b = self.l0b.queued_values(round_up(cols, FRACTAL), self._length)
        self._length = 0
        sums = self._fractals(*self._tile).swapaxes(0, 1)
        if self._format.integer:  # exact in float64, which BLAS has
            sums[:] = np.clip(sums + (a.astype(np.float64) @ b.T).reshape(sums.shape), *value_range("int32"))
        else:
            sums += (a @ b.T).reshape(sums.shape)
