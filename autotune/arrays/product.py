"""Multiplies users' own arrays on the modelled chip, so that they can see what a format does to them."""

from collections.abc import Mapping
from math import prod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ascend_kernels.config import Config, field_name
from ascend_kernels.emit.program import Program
from ascend_kernels.numerics.inputs import Inputs
from ascend_kernels.numerics.launch import launch, require_memory
from ascend_kernels.problem import Problem, make_problem
from ascend_kernels.targets import GENERIC
from autotune.arrays.quantizers import Quantized, quantize_channels, quantize_mx, real_array
from hwmodel.codecs import E8M0_BIAS, ELEMENT_TYPES, encode, value_range
from hwmodel.formats import FORMAT_SPELLINGS, FORMATS
from hwmodel.support.errors import InputError
from hwmodel.support.parsing import squash

Operand = np.ndarray | Quantized
_K_AXIS = {"a": -1, "b": -2}


def matmul(
    a: ArrayLike | Quantized,
    b: ArrayLike | Quantized,
    *,
    dtype: str | None = None,
    dtype_b: str | None = None,
    out_dtype: str | None = None,
    chip: str = "950pr",
    bias: ArrayLike | None = None,
    relu: bool = False,
    scale: ArrayLike | None = None,
    token_scale: ArrayLike | None = None,
    epilogue: str | None = None,
    addend: ArrayLike | None = None,
    rounding: str | None = None,
    config: Mapping[str, Any] | None = None,
) -> np.ndarray:
    """a[..., m, k] times b[..., k, n] through the executor. Leading axes broadcast as in `numpy.matmul`.

    Arrays are rounded or quantised to `dtype`, which by default is their own. `bias` has n values, `scale` one or n,
    `token_scale` m, and `addend` is what the epilogue `add` adds. `config` is a whole config or some of its fields.

    >>> matmul(np.ones((4, 64), np.float16), np.ones((64, 8), np.float16)).shape
    (4, 8)
    """
    a, b = (x if isinstance(x, Quantized) else real_array(x, name) for name, x in (("a", a), ("b", b)))
    shape_a, shape_b = _values(a).shape, _values(b).shape
    leading = _leading_shape(shape_a, shape_b)
    (m, k), n = shape_a[-2:], shape_b[-1]
    dtype_b = dtype_b or (_own_format(b) if dtype is None or isinstance(b, Quantized) else None)
    formats = make_problem(m=m, k=k, n=n, dtype=dtype or _own_format(a), dtype_b=dtype_b, chip=chip)
    a, b = _converted(a, "a", formats), _converted(b, "b", formats)
    if formats.format_b.integer and (formats.widens_b or formats.dequantises):  # the chip applies the operands' scales
        token_scale, a = _scales_apart(a, token_scale, "token_scale")
        scale, b = _scales_apart(b, scale, "scale")
    per_token = token_scale is not None or formats.scale == "token"
    scales = real_array(1 if scale is None else scale, "scale") if per_token or scale is not None else None
    problem = make_problem(
        m=m,
        k=k,
        n=n,
        batch=prod(leading),
        dtype=formats.dtype,
        dtype_b=formats.dtype_b,
        out_dtype=out_dtype,
        chip=chip,
        bias=bias is not None,
        relu=relu,
        scale=_scale_kind(scales, per_token),
        epilogue=epilogue or (None if addend is None else "add"),
        broadcast="a" if prod(shape_a[:-2]) == 1 else "b" if prod(shape_b[:-2]) == 1 else None,
        rounding=rounding,
    )
    if (problem.epilogue == "add") != (addend is not None):
        raise InputError("the epilogue add and an addend go together")
    problem = problem.with_sizes(k=k + k % 2 * (problem.format_b.bits < 8))  # a zero completes the last byte
    config = _legal_config(problem, config or {})
    require_memory(problem, Program(problem, config).workspace_bytes)

    int8_scales = [x.scales for x in (a, b) if isinstance(x, Quantized) and x.dtype == "int8"]
    if int8_scales and (problem.bias or scales is not None or out_dtype):
        raise InputError(
            "quantised int8 gives float32 and takes no bias, scale or out_dtype; use dtype w8a8, or pass integers"
        )
    (codes_a, scale_a), (codes_b, scale_b) = _codes(problem, a, "a", leading), _codes(problem, b, "b", leading)
    if bias is not None:
        bias = _encoded(_broadcast(bias, "bias", (n,)), "bias", problem.bias_dtype)
    if scales is not None:
        scales = np.array(_broadcast(scales, "scale", (1 if problem.scale == "tensor" else n,)), np.float32)
    token_scales = None
    if per_token:
        token_scales = _broadcast(1 if token_scale is None else token_scale, "token_scale", (*leading, m))
        token_scales = np.array(token_scales, np.float32).reshape(-1, m)
    if addend is not None:
        addend = _encoded(_broadcast(addend, "addend", (*leading, m, n)), "addend", problem.out_dtype).reshape(-1, m, n)

    codes = launch(problem, config, Inputs(codes_a, codes_b, scale_a, scale_b, bias, scales, addend, token_scales))
    output = codes.view(ELEMENT_TYPES[problem.out_dtype]).reshape(*leading, m, n)
    for factor in int8_scales:
        output = output.astype(np.float32) * factor
    return output


def _values(x: Operand) -> np.ndarray:
    return x.values if isinstance(x, Quantized) else x


def _scales_apart(x: Operand, given: ArrayLike | None, name: str) -> tuple[ArrayLike | None, np.ndarray]:
    """Gives an operand's own scales, or else those that the user gave, and its bare values."""
    if not isinstance(x, Quantized):
        return given, x
    if given is not None:
        raise InputError(f"{name} is taken from the quantised operand; pass integers to give your own")
    if name == "scale" and prod(x.scales.shape[:-2]) > 1:
        raise InputError("quantised weights have one scale for each column, so b must be one matrix")
    return x.scales.squeeze(x.axis), x.values


def _scale_kind(scales: np.ndarray | None, per_token: bool) -> str:
    if scales is None:
        return "none"
    return "token" if per_token else "tensor" if scales.size == 1 else "channel"


def _leading_shape(a: tuple[int, ...], b: tuple[int, ...]) -> tuple[int, ...]:
    mismatch = InputError(f"matmul takes a[..., m, k] and b[..., k, n] of 2 to 4 axes that broadcast, not {a} and {b}")
    if not (2 <= len(a) <= 4 and 2 <= len(b) <= 4) or a[-1] != b[-2]:
        raise mismatch
    try:
        return np.broadcast_shapes(a[:-2], b[:-2])
    except ValueError:
        raise mismatch from None


def _own_format(x: Operand) -> str:
    if isinstance(x, Quantized):
        return x.dtype
    return "int8" if x.dtype.kind in "iub" else FORMAT_SPELLINGS.get(squash(x.dtype.name), "fp32")


def _legal_config(problem: Problem, settings: Mapping[str, Any]) -> Config:
    """Tiles do not change the result beyond the order of its sums, so by default they are not tuned."""
    modest = {"base_m": 128, "base_n": 128, "base_k": 4 * problem.format.c0}
    config = GENERIC.complete(problem, modest | {field_name(name): value for name, value in settings.items()})
    if broken := GENERIC.broken_rules(problem, config):
        raise InputError(f"the config is not legal: {broken[0]}")
    return config


def _converted(x: Operand, name: str, formats: Problem) -> Operand:
    axis, dtype = _K_AXIS[name], formats.dtype if name == "a" else formats.dtype_b
    if isinstance(x, Quantized):
        if (x.dtype, x.axis) != (dtype, axis):
            raise InputError(f"{name} must be quantised to {dtype} along axis {axis}, not to {x.dtype} along {x.axis}")
        return x
    if FORMATS[dtype].mx:
        return quantize_mx(x, dtype, axis=axis)
    by_channel = dtype == "int8" or (dtype == "int4" and formats.widens_b)
    return quantize_channels(x, dtype, axis) if by_channel and _own_format(x) not in ("int8", "int4") else x


def _codes(problem: Problem, x: Operand, name: str, leading: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray | None]:
    """Values and MX scales as [batch][rows][k]."""

    def arranged(array: np.ndarray, length: int) -> np.ndarray:
        array = np.moveaxis(array, _K_AXIS[name], -1)
        if problem.broadcast != name:
            array = np.broadcast_to(array, leading + array.shape[-2:])
        return np.pad(array.reshape(-1, *array.shape[-2:]), [(0, 0), (0, 0), (0, length - array.shape[-1])])

    codes = arranged(_encoded(_values(x), name, problem.dtype if name == "a" else problem.dtype_b), problem.k)
    if not (isinstance(x, Quantized) and problem.format.mx):
        return codes, None
    groups = x.scales.shape[x.axis]
    return codes, arranged((np.frexp(x.scales)[1] - 1 + E8M0_BIAS).astype(np.uint8), groups + groups % 2)


def _broadcast(x: ArrayLike, name: str, shape: tuple[int, ...]) -> np.ndarray:
    array = real_array(x, name)
    try:
        return np.broadcast_to(array, (1,) * (array.ndim - len(shape)) + shape).reshape(shape)
    except ValueError:
        raise InputError(f"{name} has shape {array.shape}, which does not broadcast to {shape}") from None


def _encoded(x: np.ndarray, name: str, dtype: str) -> np.ndarray:
    values = x.astype(np.float64 if x.dtype.itemsize > 2 and x.dtype != np.float32 else np.float32, copy=False)
    low, high = value_range(dtype)
    if FORMATS[dtype].integer and not np.array_equal(values, np.rint(values).clip(low, high)):
        raise InputError(f"{name} must hold whole numbers from {low:.0f} to {high:.0f} to be {dtype}")
    return encode(values, dtype)
