"""The kinds of config field. A field knows its role, its range, its neutral value and what a search tries."""

import re
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from enum import Enum, auto
from typing import Any

from hwmodel.support.compiled import Ints, Record, compiled
from hwmodel.support.errors import unknown
from hwmodel.support.parsing import flag, one_of, squash, whole_number

Value = int | bool | str
Derivation = Callable[[Any, Record], Ints]  # gives a field's codes from the problem and the other fields

LADDER = None  # as the values to search: the search space works them out from the problem
UNVARIED = ()  # as the values to search: any value may be set, but a search tries only the neutral one
_ORDER_BASE = 1024  # an order's code holds its kind and two numbers, each of at most 999, as digits of this base


class Role(Enum):
    QUIRK = auto()  # a detail of one vendor's program, which output leaves out
    METHOD = auto()  # how the product is computed
    TILE = auto()  # the size of a core's piece of the output
    BUFFERING = auto()  # how a tile's operands pass through L1 and L0
    ORDER = auto()  # which core takes which tile, in a way that suits any m
    BALANCE = auto()  # evens out the cores' work, and so suits only one number of tiles


@dataclass(frozen=True)
class Field:
    """Users see a field's values. Rules and compiled code see each value as an integer *code*."""

    name: str
    role: Role
    _: KW_ONLY
    neutral: int | Derivation | None = 0  # the code at which it has no effect; None if it must be given
    searched: Sequence[Value] | None = UNVARIED  # where a kernel tunes it and lists no values of its own
    vendor_names: Sequence[str] = ()

    def encode(self, value: object) -> int:
        raise NotImplementedError

    def decode(self, code: int) -> Value:
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True)
class Number(Field):
    low: int = 1
    high: int = 2**24
    high_on_chip: Callable[[Any], int] | None = None  # a lower limit than `high` that the problem's chip sets

    def encode(self, value: object) -> int:
        return whole_number(self.name, value)

    def decode(self, code: int) -> Value:
        return code


@dataclass(frozen=True)
class Flag(Field):
    def encode(self, value: object) -> int:
        return int(flag(self.name, value))

    def decode(self, code: int) -> Value:
        return bool(code)


@dataclass(frozen=True)
class Choice(Field):
    choices: tuple[str, ...]

    def encode(self, value: object) -> int:
        return self.choices.index(one_of(self.name, value, self.choices))

    def decode(self, code: int) -> Value:
        return self.choices[code]


@dataclass(frozen=True)
class Order(Field):
    patterns: tuple[str, ...]  # one for each kind; S, or P and Q, stand for its numbers

    def encode(self, value: object) -> int:
        for kind, pattern in enumerate(self.patterns):
            expression = re.sub("[SPQ]", r"([1-9][0-9]{0,2})", pattern.replace("_", ""))
            if match := re.fullmatch(expression, squash(value)):
                return kind + sum(int(number) * _ORDER_BASE**place for place, number in enumerate(match.groups(), 1))
        raise unknown(self.name, value, self.patterns)

    def decode(self, code: int) -> Value:
        first, second = map(str, order_numbers(code))
        return self.patterns[order_kind(code)].replace("S", first).replace("P", first).replace("Q", second)


@compiled
def order_kind(order: Ints) -> Ints:
    return order % _ORDER_BASE


def order_code(kind: int, first: Ints, second: Ints) -> Ints:
    """Undoes `order_kind` and `order_numbers`."""
    return kind + first * _ORDER_BASE + second * _ORDER_BASE**2


@compiled
def order_numbers(order: Ints) -> tuple[Ints, Ints]:
    """Gives S of a swizzle, or P and Q of blocks."""
    return order // _ORDER_BASE % _ORDER_BASE, order // _ORDER_BASE**2
