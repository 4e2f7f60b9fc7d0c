"""The settings of the one parameterised kernel.

Users see a config as a dict of readable values. Rules and compiled code see each value as an integer *code*.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from hwmodel.instructions import MAX_DEPTH, MAX_L0_BUFFERS
from hwmodel.support.compiled import Ints, compiled
from hwmodel.support.errors import InputError, unknown
from hwmodel.support.parsing import flag, one_of, squash, whole_number

Value = int | bool | str
Config = dict[str, Any]

PLAIN, K_TAIL, SPLIT_K, STREAM_K, GEMV = range(5)
NO_FULL_LOAD, FULL_A, FULL_B = range(3)
ND, NZ = range(2)
EVEN, CHUNKS, RUNS = range(3)
SWAT, ROW, COLUMN, ROW_RUNS, SWIZZLE_M, SWIZZLE_N, BLOCKS = range(7)
ORDERS = ("swat", "row", "column", "row_runs", "swizzle_m:S", "swizzle_n:S", "blocks:PxQ")
_ORDER_BASE = 1024  # an order's code holds its kind and two numbers as digits of this base


@compiled
def order_kind(order: Ints) -> Ints:
    return order % _ORDER_BASE


@compiled
def order_numbers(order: Ints) -> tuple[Ints, Ints]:
    """S of a swizzle, or P and Q of blocks."""
    return order // _ORDER_BASE % _ORDER_BASE, order // _ORDER_BASE**2


@dataclass(frozen=True)
class Number:
    name: str
    neutral: int | None  # None: it depends on the problem or on other fields, or must be given
    low: int = 1
    high: int = 2**24

    def encode(self, value: object) -> int:
        return whole_number(self.name, value)

    def decode(self, code: int) -> Value:
        return code


@dataclass(frozen=True)
class Flag:
    name: str
    neutral: int = 0

    def encode(self, value: object) -> int:
        return int(flag(self.name, value))

    def decode(self, code: int) -> Value:
        return bool(code)


@dataclass(frozen=True)
class Choice:
    name: str
    choices: tuple[str, ...]
    neutral: int = 0

    def encode(self, value: object) -> int:
        return self.choices.index(one_of(self.name, value, self.choices))

    def decode(self, code: int) -> Value:
        return self.choices[code]


@dataclass(frozen=True)
class Order:
    name: str = "order"
    neutral: int = SWAT

    def encode(self, value: object) -> int:
        for kind, pattern in enumerate(ORDERS):
            expression = re.sub("[SPQ]", r"([1-9][0-9]{0,2})", pattern.replace("_", ""))
            if match := re.fullmatch(expression, squash(value)):
                return kind + sum(int(number) * _ORDER_BASE**place for place, number in enumerate(match.groups(), 1))
        raise unknown("order", value, ORDERS)

    def decode(self, code: int) -> Value:
        first, second = map(str, order_numbers(code))
        return ORDERS[order_kind(code)].replace("S", first).replace("P", first).replace("Q", second)


FIELDS: dict[str, Number | Flag | Choice | Order] = {
    field.name: field
    for field in (
        Choice("algorithm", ("plain", "k_tail", "split_k", "stream_k", "gemv")),
        Order(),
        Number("base_m", None, high=4095),
        Number("base_n", None, high=4095),
        Number("base_k", None),
        Number("k_l1_a", None),
        Number("k_l1_b", None),
        Number("scale_k_l1", None, low=0),
        Number("buffer_depth", 2, high=MAX_DEPTH),
        Number("l0_buffers", 2, high=MAX_L0_BUFFERS),
        Number("l0c_buffers", 1, high=MAX_L0_BUFFERS),
        Choice("full_load", ("none", "a", "b")),
        Choice("layout", ("nd", "nz")),
        Flag("unit_flag"),
        Flag("bank_split"),
        Flag("shuffle_k"),
        Flag("preload"),
        Choice("k_cut", ("even", "chunks", "runs")),
        Number("cores", None),
        Number("k_splits", 1, high=1024),
        Number("tail_m", 1),
        Number("tail_n", 1),
        Number("merge_m", 1),
        Number("merge_m_size", 0, low=0),
        Number("merge_n", 1),
        Number("merge_n_size", 0, low=0),
        Flag("split_flags"),  # A and B have ready flags of their own even where their chunks are equal
        Flag("tail_fit"),  # the last-round grid shrinks to what the last tile row and column can fill
        Flag("merge_k_major"),  # an edge merge is ignored unless its operand has K contiguous
        Flag("l2_hint"),  # B bypasses L2 where it is read once and its rows are aligned
    )
}
CONFIG = np.dtype([(name, np.int64) for name in FIELDS])

FIELD_SPELLINGS = {squash(name): name for name in ("kernel", *FIELDS)} | {
    squash(vendor_name): name
    for vendor_name, name in {
        "program": "kernel",
        "kL1": "k_l1_a",
        "kAL1": "k_l1_a",
        "kBL1": "k_l1_b",
        "usedCoreNum": "cores",
        "nBufferNum": "buffer_depth",
        "dbL0c": "l0c_buffers",
        "mTailTile": "tail_m",
        "nTailTile": "tail_n",
        "mBaseTailSplitCnt": "merge_m",
        "nBaseTailSplitCnt": "merge_n",
        "mTailMain": "merge_m_size",
        "nTailMain": "merge_n_size",
    }.items()
}


def field_name(spelling: object) -> str:
    """Our name for `kernel` or a config field, from any usual spelling such as `baseM`."""
    try:
        return FIELD_SPELLINGS[squash(spelling)]
    except KeyError:
        raise unknown("parameter", spelling, ("kernel", *FIELDS)) from None


@lru_cache(4096)
def _code(name: str, text: str) -> int:
    return FIELDS[name].encode(text)


def encode(config: Mapping[str, Any]) -> dict[str, int]:
    """The codes of those config fields that the mapping has."""
    return {name: _code(name, str(config[name])) for name in FIELDS if name in config}


def decode(record: np.void) -> Config:
    return {name: field.decode(code) for (name, field), code in zip(FIELDS.items(), record.item(), strict=True)}


def decode_column(name: str, codes: Ints) -> np.ndarray:
    field = FIELDS[name]
    if isinstance(field, Number):
        return np.asarray(codes)
    distinct, places = np.unique(codes, return_inverse=True)
    return np.array([field.decode(int(code)) for code in distinct])[places]


def to_records(*configs: Mapping[str, Any]) -> np.ndarray:
    """Complete configs as an array of CONFIG."""
    try:
        return np.array([tuple(_code(name, str(c[name])) for name in FIELDS) for c in configs], CONFIG)
    except KeyError as missing:
        raise InputError(f"the config has no {missing.args[0]}") from None
