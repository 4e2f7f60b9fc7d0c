"""What a launch finds in global memory, and what it leaves there."""

from dataclasses import dataclass, field, replace

import numpy as np

from hwmodel.execution.buffers import Fault
from hwmodel.formats import BLOCK_BYTES, FRACTAL, MX_PAIR, Format
from hwmodel.support.compiled import Record, ceil_div, round_up

JUNK_BYTE = 0x45  # fills the workspace; finite in every format, so that a stray read gives a wrong number


def within(array: np.ndarray, name: str, *spans: tuple[int, int]) -> np.ndarray:
    """A view with a (start, count) along each leading axis, which NumPy alone would silently clip."""
    for (start, count), size in zip(spans, array.shape, strict=False):
        if start < 0 or count < 1 or start + count > size:
            raise Fault(f"{start} to {start + count} is not within an axis of {size} of {name} in global memory")
    return array[tuple(slice(start, start + count) for start, count in spans)]


@dataclass(frozen=True)
class Matrix:
    """The bytes of A or B. The inner axis is K if `k_major`, and else M or N."""

    name: str
    format: Format  # in L1 and L0
    stored: Format  # here; narrower where the vector cores widen it
    k_major: bool
    data: np.ndarray  # ND: [batch][outer][inner bytes]. NZ: [batch][inner / C0][outer rounded up to 16][C0 values]
    scales: np.ndarray | None  # [batch][rows][K / 64][2] if `k_major`, else [batch][K / 64][rows][2]

    def strips(self, batch: int, row: int, rows: int, k: int, length: int) -> np.ndarray:
        """A block as [inner / C0][outer][the bytes of C0 stored values]."""
        (outer, outers), (inner, inners) = ((row, rows), (k, length))[:: 1 if self.k_major else -1]
        c0, bits = self.format.c0, self.stored.bits
        count, strip = ceil_div(inners, c0), c0 * bits // 8
        if self.data.ndim == 4:
            if outer % FRACTAL or inner % c0:
                raise Fault(f"row {row}, k {k} of {self.name} is inside an NZ block")
            return within(self.data, self.name, (batch, 1), (inner // c0, count), (outer, round_up(outers, FRACTAL)))[0]
        if inner * bits % 8:
            raise Fault(f"row {row}, k {k} of {self.name} is inside a byte")
        width = ceil_div(inners * bits, 8)
        block = within(self.data, self.name, (batch, 1), (outer, outers), (inner * bits // 8, width))[0]
        if width % strip:
            block = np.concatenate([block, np.zeros((outers, -width % strip), np.uint8)], axis=1)
        return block.reshape(outers, count, strip).swapaxes(0, 1)

    def packed_rows(self, batch: int, row: int, rows: int, k: int, length: int) -> np.ndarray:
        """The same block as [outer][bytes]."""
        by_row = self.strips(batch, row, rows, k, length).swapaxes(0, 1)
        return by_row.reshape(len(by_row), -1)

    def scale_pairs(self, batch: int, row: int, rows: int, k: int, length: int) -> np.ndarray:
        """A block's scales as [rows][length / 64], a pair in each 16-bit element."""
        if self.scales is None or k % MX_PAIR:
            raise Fault(f"no pair of scales of {self.name} starts at k {k}")
        pairs = self.scales.view(np.uint16)[..., 0]
        spans = (batch, 1), (row, rows), (k // MX_PAIR, ceil_div(length, MX_PAIR))
        return within(pairs if self.k_major else pairs.swapaxes(1, 2), f"the scales of {self.name}", *spans)[0]


@dataclass
class GlobalMemory:
    """With the settings that hold for a whole launch."""

    a: Matrix
    b: Matrix
    rounding: str  # of TF32 inputs, or "none"
    bias: np.ndarray | None  # [n] codes
    bias_dtype: str
    relu: bool
    tensor_scale: np.ndarray | None  # one float32
    channel_scales: np.ndarray | None  # [n] uint64, each with a float32 in its low half
    epilogue: str
    addend: np.ndarray | None  # like `output`
    output: np.ndarray  # [batch][m][n] codes
    out_dtype: str
    workspace: np.ndarray  # bytes
    # What the vector cores apply. The scales are float32.
    weight_scale: np.ndarray | None = None  # [n], as B is widened
    vector_scale: np.ndarray | None = None  # [n]
    token_scales: np.ndarray | None = None  # [batch][m]
    vector_bias: np.ndarray | None = None  # [n] codes, added after the scales
    groups: int = 1  # if more, `batch` is an instruction's group: each has its own B, bias and scales, but not C
    stored: int = 0  # elements written to the output so far
    nz_copies: dict[str, Matrix] = field(default_factory=dict)  # by the operand's name

    @property
    def sum_type(self) -> type:
        return np.int32 if self.a.format.integer else np.float32

    def tile_of(self, array: np.ndarray, i: Record) -> np.ndarray:
        """An instruction's part of the output, or of an array of that shape."""
        return within(array, "C", (i.batch if self.groups == 1 else 0, 1), (i.row, i.rows), (i.col, i.cols))[0]

    def of_group(self, values: np.ndarray, i: Record) -> np.ndarray:
        """Gives an instruction's own bias or scales, where those of all groups follow each other."""
        return within(values.reshape(self.groups, -1), "the groups", (i.batch if self.groups > 1 else 0, 1))[0]

    def nz_copy(self, matrix: Matrix) -> Matrix:
        """Gives the part of the workspace to which an ND operand is repacked. Until then it holds junk."""
        if matrix.data.ndim == 4:
            raise Fault(f"{matrix.name} is NZ already")
        if matrix.name not in self.nz_copies:
            batch, outer, width = matrix.data.shape
            size = batch, ceil_div(width, BLOCK_BYTES), round_up(outer, FRACTAL), BLOCK_BYTES
            self.nz_copies[matrix.name] = replace(matrix, data=np.full(size, JUNK_BYTE, np.uint8))
        return self.nz_copies[matrix.name]

    def workspace_tile(self, address: int, rows: int, cols: int) -> np.ndarray:
        tile = within(self.workspace, "the workspace", (address, 4 * rows * cols))
        return tile.view(self.sum_type).reshape(rows, cols)
