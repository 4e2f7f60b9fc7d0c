"""Sets of m, as the ranges (lowest, highest) that users list. A single m is a range of one."""

from collections.abc import Iterable, Mapping
from typing import Any

from ascend_kernels.problem import MAX_SIZE
from hwmodel.support.errors import InputError, unknown
from hwmodel.support.parsing import whole_number

MRange = tuple[int, int]
MAX_RANGE = 131_072  # values of m in one range
MAX_LISTED = 10_000
_KEYS = ("from", "to", "step")


def parse_m_ranges(given: Any) -> tuple[MRange, ...]:
    """From a number, {from, to, step}, a Python range, or a list of these."""
    m_ranges: set[MRange] = set()
    for item in given if isinstance(given, list | tuple) else [given]:
        values = _range(item)
        is_range = values.step == 1
        if len(values) > (MAX_RANGE if is_range else MAX_LISTED - len(m_ranges)):
            raise InputError(f"over the limit of {MAX_RANGE:,} values of m in a range, or {MAX_LISTED:,} listed ones")
        m_ranges.update([(values[0], values[-1])] if is_range else ((m, m) for m in values))
    if not 0 < len(m_ranges) <= MAX_LISTED:
        raise InputError(f"needs between 1 and {MAX_LISTED:,} values or ranges")
    return tuple(sorted(m_ranges))


def _range(item: Any) -> range:
    if isinstance(item, range):
        item = {"from": item.start, "to": item.stop - 1, "step": item.step}
    if not isinstance(item, Mapping):
        if isinstance(item, str) and any(mark in item.strip()[1:] for mark in ("-", "..", ":")):
            raise InputError(f"write a range as {{from: 1, to: 8192}}, not {item[:40]!r}")
        item = dict.fromkeys(("from", "to"), whole_number("m", item))
    for key in item.keys() - set(_KEYS):
        raise unknown("key", key, _KEYS)
    if "to" not in item:
        raise InputError("a range needs `to`")
    low, high, step = (whole_number(key, item.get(key, 1)) for key in _KEYS)
    if not 1 <= low <= MAX_SIZE or not 1 <= high <= MAX_SIZE:
        raise InputError(f"m must be between 1 and {MAX_SIZE}, not {low if low < 1 else high}")
    if high < low or step < 1:
        raise InputError(f"from {low} to {high} in steps of {step} holds no m")
    return range(low, high + 1, step)


def joined(m_ranges: Iterable[MRange]) -> list[MRange]:
    """Ranges that overlap or touch, as one."""
    merged: list[MRange] = []
    for low, high in sorted(m_ranges):
        if merged and low <= merged[-1][1] + 1:
            merged[-1] = merged[-1][0], max(merged[-1][1], high)
        else:
            merged.append((low, high))
    return merged


def holds(m_ranges: Iterable[MRange], m: int) -> bool:
    return any(low <= m <= high for low, high in m_ranges)


def nearest_below(m_ranges: Iterable[MRange], m: int) -> int:
    """The highest value up to m, or else the lowest of all."""
    m_ranges = list(m_ranges)
    return max((min(high, m) for low, high in m_ranges if low <= m), default=min(m_ranges)[0])


def describe(low: int, high: int) -> str:
    return str(low) if low == high else f"{low} to {high}"
