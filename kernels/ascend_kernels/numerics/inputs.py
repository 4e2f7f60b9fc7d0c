"""The inputs of one product, and test data that cannot overflow its output."""

from dataclasses import dataclass
from functools import cache
from math import ceil, log2, prod, sqrt

import numpy as np

from ascend_kernels.problem import Problem
from hwmodel.codecs import E8M0_BIAS, decode, encode, value_range
from hwmodel.formats import FORMATS, MX_PAIR
from hwmodel.support.compiled import ceil_div

_POOL = 2**16  # data is drawn from a pool of codes, which is far faster than encoding each value
_DRAWN_AT_ONCE = 2**18
_SCALE_EXPONENTS = (0, 1, 1, 2, 2, 2, 2)  # uniform in [1, 8), rounded down to a power of two
_MAX_HALVINGS = 6  # keep 1 a normal number in every 8-bit format


@dataclass(frozen=True)
class Inputs:
    """Codes in one plain order, whatever the layout in memory. A broadcast operand has one batch.

    With groups, B has a batch for each, and their biases and scales follow each other.
    """

    a: np.ndarray  # [batch][m][k]
    b: np.ndarray  # [batch][n][k]
    scale_a: np.ndarray | None = None  # [batch][m][k / 32, in whole pairs]
    scale_b: np.ndarray | None = None
    bias: np.ndarray | None = None  # [n]
    scale: np.ndarray | None = None  # float32 values: [1] or [n]
    addend: np.ndarray | None = None  # [batch][m][n] in the output's format
    token_scale: np.ndarray | None = None  # [batch][m] float32 values


def make_inputs(problem: Problem, data: str, seed: int) -> Inputs:
    """`data` is `vendor` (its ranges), `signed` (with zeros) or `whole` (small, so that every sum is exact)."""
    p, random = problem, np.random.default_rng(seed)
    halvings, spacing = _shrinking(p, data)
    own_halvings = (0, 0) if p.format.mx else (2 * halvings, 0) if p.weight_only else (halvings, halvings)
    pools = [_pool(name, data, times) for name, times in zip((p.dtype, p.dtype_b), own_halvings, strict=True)]
    shapes = [
        (1 if p.broadcast == side else count, rows)
        for side, count, rows in (("a", p.batch, p.m), ("b", p.batch * p.groups, p.n))
    ]
    a, b = (_draw(random, pool, (*shape, p.k)) for pool, shape in zip(pools, shapes, strict=True))
    if spacing > 1:
        for row in range(min(spacing, p.m)):
            kept = a[:, row::spacing, row::spacing].copy()
            a[:, row::spacing] = 0
            a[:, row::spacing, row::spacing] = kept
    scale_a = scale_b = bias = scale = addend = None
    if p.format.mx:
        groups = 2 * ceil_div(p.k, MX_PAIR)
        scale_a, scale_b = (_draw(random, _scale_pool(halvings), (*shape, groups)) for shape in shapes)
    peak = _peak_sum(p, data) / 4**halvings / spacing
    low = 0 if data == "vendor" else -1
    if p.bias:
        bias = encode(random.uniform(low, 1, p.groups * p.n) * min(peak / 8, 1000), p.bias_dtype)
    if p.scale != "none":
        scale = _scales(p, peak, random)
    if p.epilogue == "add":
        addend = _draw(random, encode(random.uniform(low, 1, 256) * 8, p.out_dtype), (p.batch, p.m, p.n))
    token_scale = random.uniform(0.25, 1, shapes[0]).astype(np.float32) if p.scale == "token" else None
    return Inputs(a, b, scale_a, scale_b, bias, scale, addend, token_scale)


def _draw(random: np.random.Generator, pool: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The pool has 2^8 or 2^16 entries."""
    codes = np.empty(prod(shape), pool.dtype)
    index_type = np.min_scalar_type(len(pool) - 1)
    for start in range(0, codes.size, _DRAWN_AT_ONCE):
        part = codes[start : start + _DRAWN_AT_ONCE]
        bits = np.asarray(random.bit_generator.random_raw(ceil_div(part.size * index_type.itemsize, 8)))
        pool.take(bits.view(index_type)[: part.size], out=part, mode="wrap")
    return codes.reshape(shape)


@cache
def _pool(name: str, data: str, halvings: int) -> np.ndarray:
    random, format = np.random.default_rng(0), FORMATS[name]
    values: np.ndarray
    if data == "whole":
        values = np.resize([-4.0, -3, -2, -1, 1, 2, 3, 4], 256)
    elif format.integer:
        low, high = (-5, 5) if data == "vendor" else value_range(name)
        values = random.integers(int(low), int(high) + 1, _POOL)
    elif data == "signed":
        values = random.uniform(-8, 8, _POOL)
    elif name == "hif8":
        values = decode(random.integers(8, 30, _POOL, np.uint8), name)
    else:
        values = random.uniform(*((0, 1) if format.bits == 32 else (1, 8)), _POOL)
    if data == "signed":
        values[::8] = 0
    return encode(values / 2**halvings, name)


@cache
def _scale_pool(halvings: int) -> np.ndarray:
    return (np.resize(_SCALE_EXPONENTS, 256) + E8M0_BIAS - halvings).astype(np.uint8)


@cache
def _moments(name: str, data: str) -> tuple[float, float, float]:
    """The size of the mean, the root mean square and the largest size, at the largest MX scale."""
    values = decode(_pool(name, data, 0), name).astype(float) * 2 ** (FORMATS[name].mx * max(_SCALE_EXPONENTS))
    return abs(values.mean()), sqrt(np.mean(values**2)), np.abs(values).max()


def _peak_sum(p: Problem, data: str) -> float:
    """Eight standard deviations above the mean of a sum."""
    mean, spread, largest = np.multiply(_moments(p.dtype, data), _moments(p.dtype_b, data))
    return min(p.k * mean + 8 * sqrt(p.k) * spread, p.k * largest)


def _shrinking(p: Problem, data: str) -> tuple[int, int]:
    """How often to halve both operands and, where that is not enough, the spacing of A's non-zero values."""
    limited = "int32" if p.format.integer else "fp32" if p.scale != "none" and not p.weight_only else p.out_dtype
    largest_sum = p.k * _moments(p.dtype, data)[2] * _moments(p.dtype_b, data)[2]
    excess = largest_sum / (value_range(limited)[1] / 2)  # the rest is for the bias and the addend
    if excess <= 1:
        return 0, 1
    halvings = ceil(log2(excess) / 2)
    if not p.format.mx:
        halvings = 0 if p.format.integer else min(halvings, _MAX_HALVINGS)
    return halvings, ceil(excess / 4**halvings)


def _scales(p: Problem, peak: float, random: np.random.Generator) -> np.ndarray:
    count = p.groups * (1 if p.scale == "tensor" else p.n)
    if p.weight_only:
        return random.uniform(0.25, 1, count).astype(np.float32)
    if p.out_dtype == "bf16":  # nothing overflows, so these are the vendor's ranges
        low, high = (1, 10) if p.scale == "tensor" else (0.01, 2)
        return random.uniform(low, high, count).astype(np.float32)
    return (random.uniform(0.4, 0.85, count) * value_range(p.out_dtype)[1] / peak).astype(np.float32)
