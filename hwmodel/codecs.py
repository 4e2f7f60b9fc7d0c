"""Numbers to bit patterns and back. A *code* is one value's bits in an unsigned integer, a byte for 4-bit formats."""

from functools import cache

import ml_dtypes
import numpy as np
from numpy.typing import ArrayLike

from hwmodel.formats import FORMATS

E8M0_BIAS = 127
_DROPPED_BITS = 13  # TF32 and write-out scales keep 1 + 8 + 10 bits of an fp32
_KEPT_BITS = np.uint32(0xFFFFE000)

ELEMENT_TYPES = {
    "e4m3": np.dtype(ml_dtypes.float8_e4m3fn),
    "e5m2": np.dtype(ml_dtypes.float8_e5m2),
    "e2m1": np.dtype(ml_dtypes.float4_e2m1fn),
    "bf16": np.dtype(ml_dtypes.bfloat16),
    "fp16": np.dtype(np.float16),
    "fp32": np.dtype(np.float32),
    "int4": np.dtype(ml_dtypes.int4),
    "int8": np.dtype(np.int8),
    "int32": np.dtype(np.int32),
}

# HiFloat8, after its sign: a prefix that says how many exponent bits follow. The rest is mantissa.
_HIF8_EXPONENT_BITS = {"11": 4, "10": 3, "01": 2, "001": 1, "0001": 0}
_HIF8_INFINITY, _HIF8_NAN = 0x6F, 0x80


def code_type(name: str) -> np.dtype:
    return np.dtype(f"u{max(1, FORMATS[name].bits // 8)}")


@cache
def value_range(name: str) -> tuple[float, float]:
    """The lowest and highest finite value."""
    element = FORMATS[name].element
    if element == "hif8":
        return -32768.0, 32768.0
    limits = (ml_dtypes.iinfo if FORMATS[name].integer else ml_dtypes.finfo)(ELEMENT_TYPES[element])
    return float(limits.min), float(limits.max)


def encode(values: ArrayLike, name: str) -> np.ndarray:
    """The nearest codes, with ties to even (HiFloat8: away from zero). Values beyond the range saturate."""
    element = FORMATS[name].element
    clipped = np.clip(np.asarray(values, np.float64 if element == "int32" else None), *value_range(name))
    if element == "hif8":
        return _encode_hif8(clipped)
    if FORMATS[name].integer:
        clipped = np.rint(np.nan_to_num(clipped)).astype(np.int32)
    return clipped.astype(ELEMENT_TYPES[element], copy=False).view(code_type(name))


def decode(codes: np.ndarray, name: str) -> np.ndarray:
    """Exact values: float32, or int32 for int32."""
    element = FORMATS[name].element
    if FORMATS[name].bits <= 8:
        return _values(name).take(codes, mode="wrap")
    values = codes.view(ELEMENT_TYPES[element])
    return values if element == "int32" else values.astype(np.float32)


def rounded(values: ArrayLike, name: str) -> np.ndarray:
    """The nearest values that a format holds."""
    return decode(encode(values, name), name)


def decode_bytes(data: np.ndarray, name: str) -> np.ndarray:
    """`decode` of values as they lie in memory, an even number of bytes along a contiguous last axis."""
    if FORMATS[name].bits > 8:
        return decode(data.view(code_type(name)), name)
    return _value_pairs(name).take(data.view(np.uint16 if FORMATS[name].bits == 8 else np.uint8)).view(np.float32)


def decode_scales(codes: np.ndarray) -> np.ndarray:
    """E8M0 block scales as float32."""
    return _scale_values().take(codes)


def to_bytes(codes: np.ndarray, name: str) -> np.ndarray:
    """Codes as they lie in memory. 4-bit neighbours along the last axis share a byte, the even one below."""
    if FORMATS[name].bits < 8:
        return np.ascontiguousarray(codes[..., 0::2] | codes[..., 1::2] << 4)
    return np.ascontiguousarray(codes).view(np.uint8)


def from_bytes(data: np.ndarray, name: str) -> np.ndarray:
    if FORMATS[name].bits < 8:
        return np.stack([data & 15, data >> 4], axis=-1).reshape(*data.shape[:-1], -1)
    return data.view(code_type(name))


def round_tf32(values: np.ndarray, rounding: str) -> np.ndarray:
    """float32 values at ten mantissa bits, with ties to `even` or `away` from zero."""
    bits = values.view(np.uint32)
    half = np.uint32(1 << _DROPPED_BITS - 1)
    increment = half if rounding == "away" else half - 1 + (bits >> _DROPPED_BITS & 1)
    return np.where(np.isnan(values), values, ((bits + increment) & _KEPT_BITS).view(np.float32))


def truncate_scale(scales: ArrayLike) -> np.ndarray:
    """Write-out scales as the hardware applies them."""
    return (np.asarray(scales, np.float32).view(np.uint32) & _KEPT_BITS).view(np.float32)


@cache
def _values(name: str) -> np.ndarray:
    """The value of every code of a format of at most 8 bits."""
    if FORMATS[name].element == "hif8":
        magnitudes = [_hif8_magnitude(code) for code in range(128)]
        return np.array([*magnitudes, np.nan, *(-each for each in magnitudes[1:])], np.float32)
    codes = np.arange(2 ** FORMATS[name].bits, dtype=np.uint8)
    return codes.view(ELEMENT_TYPES[FORMATS[name].element]).astype(np.float32)


@cache
def _value_pairs(name: str) -> np.ndarray:
    """Two neighbours in each entry, which halves the look-ups."""
    first, second = np.meshgrid(_values(name), _values(name))
    return np.stack([first, second], axis=-1).view(np.uint64).ravel()


@cache
def _scale_values() -> np.ndarray:
    return np.arange(256, dtype=np.uint8).view(ml_dtypes.float8_e8m0fnu).astype(np.float32)


def _hif8_magnitude(code: int) -> float:
    if code == _HIF8_INFINITY:
        return np.inf
    bits = f"{code:07b}"
    for prefix, width in _HIF8_EXPONENT_BITS.items():
        if bits.startswith(prefix):
            field, mantissa = bits[len(prefix) :][:width], bits[len(prefix) + width :]
            exponent = int("1" + field[1:], 2) * (-1) ** int(field[0]) if width else 0  # a sign, then a hidden one
            return (1 + int(mantissa, 2) / 2 ** len(mantissa)) * 2.0**exponent
    return 2.0 ** (code - 23) if code else 0.0


def _encode_hif8(values: np.ndarray) -> np.ndarray:
    ascending = np.argsort(_values("hif8")[:128])[:-1].astype(np.uint8)  # without infinity
    magnitudes = _values("hif8")[ascending]
    codes = ascending[np.searchsorted((magnitudes[:-1] + magnitudes[1:]) / 2, np.abs(values), side="right")]
    signed = np.where((values < 0) & (codes != 0), codes | 0x80, codes)  # there is no negative zero
    return np.where(np.isnan(values), np.uint8(_HIF8_NAN), signed)
