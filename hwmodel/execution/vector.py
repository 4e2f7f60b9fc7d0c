"""A cube core's two vector cores. Each takes half the rows of an instruction, and passes them through its own UB."""

from collections.abc import Iterator
from functools import cache
from math import prod

import numpy as np
from numpy.typing import DTypeLike

from hwmodel import instructions as isa
from hwmodel.codecs import code_type, decode, encode, from_bytes, to_bytes
from hwmodel.execution.buffers import Buffer, Fault, Owner
from hwmodel.execution.global_memory import GlobalMemory, within
from hwmodel.formats import BLOCK_BYTES, FORMATS
from hwmodel.support.compiled import Record, ceil_div, round_up

_GELU_SLOPE, _GELU_CUBIC = 1.5957691216, 0.044715  # its tanh form, written as a sigmoid


class Stage:
    """One stage of a UB, handed out piece by piece from its start."""

    def __init__(self, ub: Buffer, address: int, owner: Owner):
        self._ub, self._address, self._owner = ub, address, owner

    def take(self, shape: tuple[int, ...], kind: DTypeLike) -> np.ndarray:
        size = prod(shape) * np.dtype(kind).itemsize
        piece = self._ub.run(self._address, size, self._owner)
        self._address += round_up(size, BLOCK_BYTES)
        return piece.view(kind).reshape(shape)

    def hold(self, values: np.ndarray) -> np.ndarray:
        piece = self.take(values.shape, values.dtype)
        piece[:] = values
        return piece


class VectorCores:
    def __init__(self, ub_bytes: int, memory: GlobalMemory):
        self._memory = memory
        self._ubs = [Buffer("UB", ub_bytes) for _ in range(isa.VECTOR_CORES)]
        self._staged: dict[int, np.ndarray] = {}  # widened chunks in the workspace, by slot

    def blocks(self, i: Record, rows: int, turn: int) -> Iterator[tuple[slice, Stage]]:
        """Gives the rows of each block with its stage. Under IN_UB each core has one block, in stage `turn`."""
        half = ceil_div(rows, isa.VECTOR_CORES)
        if i.flags & isa.IN_UB and half > i.block_rows:
            raise Fault(f"{half} rows do not fit a stage of {i.block_rows} in UB")
        for ub, start in zip(self._ubs, range(0, rows, half), strict=False):
            end = min(start + half, rows)
            for index, first in enumerate(range(start, end, i.block_rows)):
                stage = turn if i.flags & isa.IN_UB else index % isa.STAGES
                own = slice(first, min(first + i.block_rows, end))
                yield own, Stage(ub, i.ub + stage * i.ub_pitch, (i.operand, stage))

    def widen(self, i: Record) -> None:
        b = self._memory.b
        narrow = b.packed_rows(i.batch, i.row, i.rows, i.k, i.length)
        values = narrow.shape[1] * 8 // b.stored.bits
        staged = np.empty((len(narrow), values * b.format.bits // 8), np.uint8)
        scales = self._weight_scales(i, staged.shape[0] if b.k_major else values)
        for rows, stage in self.blocks(i, len(narrow), i.writes - isa.STAGED_SLOTS):
            codes = from_bytes(stage.hold(narrow[rows]), b.stored.name)
            if scales is None:
                wide = _widened_codes(b.stored.name, b.format.name).take(codes)
            else:
                wide = encode(
                    decode(codes, b.stored.name) * (scales[rows, None] if b.k_major else scales), b.format.name
                )
            staged[rows] = stage.hold(to_bytes(wide, b.format.name))
        self._staged[i.writes] = staged

    def widened(self, i: Record) -> np.ndarray:
        """Gives the block in the staged slot that a load reads, as [outer][inner bytes]."""
        if i.reads not in self._staged:
            raise Fault(f"nothing was widened into slot {i.reads}")
        if not i.flags & isa.IN_UB:
            return self._staged.pop(i.reads)
        outer, width = self._staged.pop(i.reads).shape
        narrow_width = width * self._memory.b.stored.bits // self._memory.b.format.bits
        halves = []
        for rows, stage in self.blocks(i, outer, i.reads - isa.STAGED_SLOTS):
            stage.take((rows.stop - rows.start, narrow_width), np.uint8)
            halves.append(stage.take((rows.stop - rows.start, width), np.uint8))
        return np.concatenate(halves)

    def receive(self, i: Record, sums: np.ndarray) -> None:
        """Takes a write-out's sums straight into UB."""
        for rows, stage in self.blocks(i, i.rows, i.writes - isa.RESULT_SLOTS):
            stage.hold(sums[rows])

    def finish(self, i: Record, write_out_scale: np.ndarray | None) -> np.ndarray:
        """Runs an EPILOGUE, and gives the codes to store."""
        memory = self._memory
        output = np.empty((i.rows, i.cols), code_type(memory.out_dtype))
        sums = None if i.flags & isa.IN_UB else memory.workspace_tile(i.address, i.rows, i.cols)
        for rows, stage in self.blocks(i, i.rows, i.reads - isa.RESULT_SLOTS):
            x = stage.take(output[rows].shape, memory.sum_type) if sums is None else stage.hold(sums[rows])
            if memory.vector_scale is not None:
                x = self._dequantised(i, rows, stage, x, memory.vector_scale)
            if memory.relu:
                x = np.maximum(x, 0)
            if write_out_scale is not None:
                x = x.astype(np.float32) * write_out_scale
            if memory.addend is not None:  # the result takes the addend's place
                addend = stage.hold(memory.tile_of(memory.addend, i)[rows])
                output[rows] = encode(x + decode(addend, memory.out_dtype), memory.out_dtype)
            elif sums is None:  # or the place of the sums
                output[rows] = encode(x, memory.out_dtype)
            else:
                output[rows] = stage.hold(encode(stage.hold(_activation(memory.epilogue, x)), memory.out_dtype))
        return output

    def _dequantised(self, i: Record, rows: slice, stage: Stage, sums: np.ndarray, scale: np.ndarray) -> np.ndarray:
        memory = self._memory
        x = sums.astype(np.float32) * stage.hold(self._columns(scale, i, i.col, i.cols))
        if memory.token_scales is not None:
            spans = (i.batch % len(memory.token_scales), 1), (i.row, i.rows)
            x *= stage.hold(within(memory.token_scales, "the token scales", *spans)[0, rows])[:, None]
        if memory.vector_bias is not None:
            x += stage.hold(decode(self._columns(memory.vector_bias, i, i.col, i.cols), memory.bias_dtype))
        return x

    def _weight_scales(self, i: Record, padded_cols: int) -> np.ndarray | None:
        if self._memory.weight_scale is None:
            return None
        return np.pad(self._columns(self._memory.weight_scale, i, i.row, i.rows), (0, padded_cols - i.rows))

    def _columns(self, values: np.ndarray, i: Record, col: int, cols: int) -> np.ndarray:
        return within(self._memory.of_group(values, i), "the columns' scales or bias", (col, cols))


def _activation(name: str, x: np.ndarray) -> np.ndarray:
    x = x.astype(np.float32, copy=False)
    if name == "none":
        return x
    gate = x if name == "silu" else _GELU_SLOPE * (x + _GELU_CUBIC * x * x * x)
    return x / (1 + np.exp(-gate))


@cache
def _widened_codes(narrow: str, wide: str) -> np.ndarray:
    return encode(decode(np.arange(2 ** FORMATS[narrow].bits, dtype=np.uint8), narrow), wide)
