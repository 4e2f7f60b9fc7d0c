"""The product in plain NumPy. It reads the inputs as matrices, and knows no layout, tile or instruction."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise, product
from math import pi, sqrt

import numpy as np

from ascend_kernels.numerics.inputs import Inputs
from ascend_kernels.problem import Problem
from ascend_kernels.routing import drawn_rows
from hwmodel.codecs import decode, decode_scales, round_tf32, rounded, truncate_scale
from hwmodel.formats import MX_GROUP

BLOCK = 2048  # along each axis, so that memory stays small however large the product is
_FP32_ROUNDING = 2.0**-24
_STEEPEST_ACTIVATION = 1.13


@dataclass(frozen=True)
class Expected:
    """One block of the output."""

    problem: Problem
    inputs: Inputs
    batch: int
    rows: slice
    cols: slice
    precision: type
    group: int = 0

    @property
    def place(self) -> tuple[int, slice, slice]:
        return self.batch, self.rows, self.cols

    @cached_property
    def values(self) -> np.ndarray:
        """Before the conversion to the output's format."""
        p, x = self.problem, self._sums
        if p.bias and not p.bias_follows_scale:
            x = x + self._bias
        if p.format.integer and p.scale != "none":
            x = x.astype(np.float32)  # the vendor's steps, to be exact
        if p.dequantises:
            x = x * self._scale * self._token_scale + (self._bias if p.bias_follows_scale else 0)
        if p.relu:
            x = np.maximum(x, 0)
        if p.write_out_scale != "none":
            x = x * self._scale
        if p.epilogue == "add":
            return x + self._addend
        if p.epilogue == "gelu":
            return x / 2 * (1 + np.tanh(sqrt(2 / pi) * (x + 0.044715 * x**3)))
        if p.epilogue == "silu":
            return x / 2 * (1 + np.tanh(x / 2))
        return x

    def slack(self, where: tuple[np.ndarray, ...], *, signed: bool) -> np.ndarray:
        """How far fp32 sums in any order may take these elements from `values`.

        Rounding errors add like a random walk. The worst case, k roundings, would hide real faults at a long K.
        """

        def size(term: np.ndarray | float) -> np.ndarray:
            return np.abs(np.broadcast_to(term, self._sums.shape)[where])

        sums = self._product(absolute=True) if signed else self._sums
        scale = size(self._scale) * size(self._token_scale)
        bias = size(self._bias) * (1 if self.problem.bias_follows_scale else scale)
        terms = size(sums) * scale + bias + size(self._addend)
        return (8 + 4 * sqrt(self.problem.k)) * _FP32_ROUNDING * _STEEPEST_ACTIVATION * terms

    @cached_property
    def _sums(self) -> np.ndarray:
        return self._product(absolute=False)

    @property
    def _bias(self) -> np.ndarray | float:
        return 0.0 if self.inputs.bias is None else decode(self._of_columns(self.inputs.bias), self.problem.bias_dtype)

    @property
    def _scale(self) -> np.ndarray | float:
        """Of the sums. The vector cores keep all its bits, and the write-out does not."""
        if self.inputs.scale is None or self.problem.weight_only:
            return 1.0
        return self._column_scales if self.problem.dequantises else truncate_scale(self._column_scales)

    @property
    def _column_scales(self) -> np.ndarray:
        return self._of_columns(np.asarray(self.inputs.scale))

    def _of_columns(self, values: np.ndarray) -> np.ndarray:
        """Gives the block's part of a bias or of scales, which are one for each column or one for all."""
        return np.broadcast_to(values.reshape(self.problem.groups, -1)[self.group], self.problem.n)[self.cols]

    @property
    def _token_scale(self) -> np.ndarray | float:
        scale = self.inputs.token_scale
        return 1.0 if scale is None else scale[self.batch % len(scale), self.rows, None]

    @property
    def _addend(self) -> np.ndarray | float:
        return 0.0 if self.inputs.addend is None else decode(self.inputs.addend[self.place], self.problem.out_dtype)

    def _product(self, *, absolute: bool) -> np.ndarray:
        def part(k: int) -> np.ndarray:
            a = self._operand(self.inputs.a, self.inputs.scale_a, self.problem.dtype, self.rows, k)
            b = self._operand(self.inputs.b, self.inputs.scale_b, self.problem.dtype_b, self.cols, k)
            if self.problem.weight_only and self.inputs.scale is not None:  # the cube gets weights in A's format
                dtype = self.problem.dtype
                b = rounded(b * rounded(self._column_scales, dtype)[:, None], dtype).astype(self.precision)
            return np.abs(a) @ np.abs(b).T if absolute else a @ b.T

        total = part(0)
        for k in range(BLOCK, self.problem.k, BLOCK):
            total += part(k)
        return total

    def _operand(self, codes: np.ndarray, scales: np.ndarray | None, dtype: str, rows: slice, k: int) -> np.ndarray:
        batch = (self.batch + self.group) % len(codes)
        values = decode(codes[batch, rows, k : k + BLOCK], dtype)
        if scales is not None:
            groups = decode_scales(scales[batch, rows, k // MX_GROUP : (k + BLOCK) // MX_GROUP])
            values *= groups.repeat(MX_GROUP, axis=1)[:, : values.shape[1]]
        if dtype == "tf32":
            values = round_tf32(values, self.problem.rounding)
        return values.astype(self.precision, copy=False)


def expected_blocks(problem: Problem, inputs: Inputs, precision: type) -> Iterator[Expected]:
    """Groups have the rows of the problem's first draw."""
    for group, (start, end) in enumerate(pairwise([0, *accumulate(drawn_rows(problem, problem.m)[0].tolist())])):
        for batch, row, col in product(range(problem.batch), range(start, end, BLOCK), range(0, problem.n, BLOCK)):
            rows, cols = slice(row, min(row + BLOCK, end)), slice(col, col + BLOCK)
            yield Expected(problem, inputs, batch, rows, cols, precision, group)
