"""Turns floating-point arrays into MX or int8 values with their scales."""

from dataclasses import dataclass
from math import floor, log2

import numpy as np
from numpy.typing import ArrayLike

from hwmodel.codecs import E8M0_BIAS, ELEMENT_TYPES, encode, value_range
from hwmodel.formats import FORMATS, MX_GROUP, format_name
from hwmodel.support.errors import InputError


@dataclass(frozen=True)
class Quantized:
    values: np.ndarray  # in the shape of the original
    scales: np.ndarray  # float32; along `axis`, one for every 32 values (MX) or one for all (int8)
    dtype: str
    axis: int  # K, counted from the end

    def dequantize(self) -> np.ndarray:
        """The float32 values that a matmul sees."""
        scales = self.scales
        if FORMATS[self.dtype].mx:
            scales = scales.take(np.arange(self.values.shape[self.axis]) // MX_GROUP, self.axis)
        return self.values.astype(np.float32) * scales


def quantize_mx(
    x: ArrayLike, dtype: str = "mxfp8", *, axis: int = -1, round_up: bool = False, block: tuple[int, int] | None = None
) -> Quantized:
    """Gives every 32 values along `axis`, which is K, one power of two as their scale.

    The OCP rule rounds that scale down and may clip a block's largest value; with `round_up` nothing clips.
    With `block`, such as (128, 128) along K and across it, a whole block shares its scale, as in block-scaled FP8.

    >>> quantize_mx(np.ones((4, 64)), "mxfp4").scales.shape
    (4, 2)
    """
    dtype = format_name(dtype)
    if not FORMATS[dtype].mx:
        raise InputError(f"quantize_mx takes {', '.join(n for n, each in FORMATS.items() if each.mx)}, not {dtype}")
    values, axis = _checked(x, axis)
    length, highest = values.shape[axis], value_range(dtype)[1]
    largest = np.maximum.reduceat(np.abs(values), np.arange(0, length, MX_GROUP), axis)
    if block is not None:
        largest = _block_maxima(largest, axis, block)
    exponents = np.frexp(largest)[1] - 1 - floor(log2(highest))
    if round_up:
        exponents += np.ldexp(largest, -exponents) > highest
    exponents = np.where(largest > 0, np.maximum(exponents, -E8M0_BIAS), -E8M0_BIAS)
    codes = encode(np.ldexp(values, -exponents.take(np.arange(length) // MX_GROUP, axis)), dtype)
    return Quantized(codes.view(ELEMENT_TYPES[FORMATS[dtype].element]), np.ldexp(np.float32(1), exponents), dtype, axis)


def quantize_int8(x: ArrayLike, *, axis: int = -1) -> Quantized:
    """Gives each channel, that is each run along `axis`, the scale that takes its largest value to 127.

    >>> quantize_int8([[0.25, -1.0]]).values.tolist()
    [[32, -127]]
    """
    return quantize_channels(x, "int8", axis)


def quantize_channels(x: ArrayLike, dtype: str, axis: int) -> Quantized:
    values, axis = _checked(x, axis)
    scales = np.abs(values).max(axis, keepdims=True) / np.float32(value_range(dtype)[1])
    scales[scales == 0] = 1
    return Quantized(encode(values / scales, dtype).view(ELEMENT_TYPES[dtype]), scales, dtype, axis)


def _block_maxima(largest: np.ndarray, axis: int, block: tuple[int, int]) -> np.ndarray:
    """Gives each MX group the largest value of the block that it lies in."""
    if len(block) != 2 or min(block) < 1 or block[0] % MX_GROUP or largest.ndim < 2 or axis < -2:
        raise InputError(f"block is a multiple of {MX_GROUP} along K and a size across it, in a matrix; not {block}")
    for along, size in ((axis, block[0] // MX_GROUP), (-3 - axis, block[1])):
        places = np.arange(largest.shape[along])
        largest = np.maximum.reduceat(largest, places[::size], along).take(places // size, along)
    return largest


def real_array(x: ArrayLike, name: str) -> np.ndarray:
    try:
        array = np.asarray(x)
    except (ValueError, TypeError) as error:
        raise InputError(f"{name} is not an array: {error}") from None
    if not np.can_cast(array.dtype, np.float64):
        raise InputError(f"{name} must hold real numbers, not {array.dtype}")
    return array


def _checked(x: ArrayLike, axis: int) -> tuple[np.ndarray, int]:
    with np.errstate(over="ignore"):
        values = real_array(x, "the array").astype(np.float32)
    if not -values.ndim <= axis < values.ndim or not values.size:
        raise InputError(f"an array of shape {values.shape} has no values along axis {axis}")
    if not np.isfinite(values).all():
        raise InputError("only values that are finite in float32 can be quantised")
    return values, axis % values.ndim - values.ndim
