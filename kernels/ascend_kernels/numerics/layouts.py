"""Lays inputs out in global memory as the kernels expect them: ND or NZ, transposed or not."""

import numpy as np

from ascend_kernels.numerics.inputs import Inputs
from ascend_kernels.problem import Problem
from hwmodel.codecs import code_type, rounded, to_bytes
from hwmodel.execution.global_memory import JUNK_BYTE, GlobalMemory, Matrix
from hwmodel.formats import FORMATS, FRACTAL, Format

_UNWRITTEN = 0x7FFFFFFF  # its leading bytes are a NaN in each float format, and the largest integer
_SIGNED_OUTPUT = np.uint64(1 << 46)  # in a packed channel scale


def global_memory(problem: Problem, inputs: Inputs, layout: str, workspace_bytes: int) -> GlobalMemory:
    p = problem
    a, b = stored_operands(p, inputs, layout)
    channel_scales = None
    if inputs.scale is not None and p.write_out_scale == "channel":
        channel_scales = inputs.scale.view(np.uint32).astype(np.uint64) | _SIGNED_OUTPUT
    column_scales = None if inputs.scale is None else np.repeat(inputs.scale, p.groups * p.n // inputs.scale.size)
    return GlobalMemory(
        a=a,
        b=b,
        rounding=p.rounding,
        bias=inputs.bias,
        bias_dtype=p.bias_dtype,
        relu=p.relu,
        tensor_scale=inputs.scale if p.write_out_scale == "tensor" else None,
        channel_scales=channel_scales,
        epilogue=p.epilogue,
        addend=inputs.addend,
        output=np.full((p.batch, p.m, p.n), _UNWRITTEN >> 32 - FORMATS[p.out_dtype].bits, code_type(p.out_dtype)),
        out_dtype=p.out_dtype,
        workspace=np.full(workspace_bytes, JUNK_BYTE, np.uint8),
        weight_scale=rounded(column_scales, p.dtype) if p.weight_only and column_scales is not None else None,
        vector_scale=column_scales if p.dequantises else None,
        token_scales=inputs.token_scale,
        groups=p.groups,
        vector_bias=inputs.bias if p.bias_follows_scale else None,
    )


def stored_operands(problem: Problem, inputs: Inputs, layout: str) -> tuple[Matrix, Matrix]:
    return (
        _stored("A", problem.format, problem.format, not problem.trans_a, inputs.a, inputs.scale_a, "nd"),
        _stored(
            "B",
            problem.format if problem.widens_b else problem.format_b,
            problem.format_b,
            problem.trans_b,
            inputs.b,
            inputs.scale_b,
            layout,
        ),
    )


def stored_scales(scales: np.ndarray, k_major: bool) -> np.ndarray:
    pairs = scales.reshape(*scales.shape[:2], -1, 2)
    return np.ascontiguousarray(pairs if k_major else pairs.swapaxes(1, 2))


def _stored(
    name: str, held: Format, stored: Format, k_major: bool, codes: np.ndarray, scales: np.ndarray | None, layout: str
) -> Matrix:
    data = to_bytes(codes if k_major else codes.swapaxes(1, 2), stored.name)
    if layout == "nz":
        strip = held.c0 * stored.bits // 8
        padded = np.pad(data, [(0, 0), (0, -data.shape[1] % FRACTAL), (0, -data.shape[2] % strip)])
        data = np.ascontiguousarray(padded.reshape(*padded.shape[:2], -1, strip).swapaxes(1, 2))
    return Matrix(name, held, stored, k_major, data, None if scales is None else stored_scales(scales, k_major))
