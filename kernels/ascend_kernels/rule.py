"""A rule is written once: it masks a million configs or explains one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import eq as equal
from operator import ge as at_least
from operator import le as at_most
from string import Formatter
from typing import Any

import numpy as np

from ascend_kernels.columns import Columns, Readable
from ascend_kernels.problem import SIZES, Problem
from hwmodel.support.compiled import Ints

__all__ = [
    "LEGAL",
    "Hazard",
    "Rule",
    "at_least",
    "at_most",
    "equal",
    "explain",
    "failing",
    "first_broken",
    "hazard",
    "multiple_of",
    "rule",
]

Check = Callable[[Problem, Any], tuple[Ints, Ints]]
LEGAL = -1


def multiple_of(value: Ints, limit: Ints) -> Ints:
    return value % limit == 0


@dataclass(frozen=True)
class Rule:
    """`check(problem, config)` gives a value and its limit, as numbers or NumPy columns, which `holds` compares.

    The message may use {value}, {limit}, and any size or config field by name.
    """

    name: str
    message: str
    check: Check
    holds: Callable[[Ints, Ints], Ints] = at_most

    def passes(self, problem: Problem, configs: Any) -> np.ndarray:
        with np.errstate(all="ignore"):  # rows that an earlier rule rejects may divide by zero
            return np.asarray(self.holds(*self.check(problem, configs)))

    def describe(self, problem: Problem, configs: Columns, chosen: np.ndarray) -> list[str]:
        """The message for each config at which the mask `chosen` is true."""
        with np.errstate(all="ignore"):
            value, limit = self.check(problem, configs)
        known = {"value": value, "limit": limit} | {name: getattr(problem, name) for name in SIZES}
        columns = {}
        for _, name, _, _ in Formatter().parse(self.message):
            if name:
                column = known[name] if name in known else getattr(Readable(configs), name, "any")
                columns[name] = np.broadcast_to(column, chosen.shape)[chosen].tolist()
        rows = ({name: column[row] for name, column in columns.items()} for row in range(chosen.sum()))
        return [f"{self.name}: {self.message.format_map(row)}" for row in rows]


def rule(name: str, message: str, holds: Callable[[Ints, Ints], Ints] = at_most) -> Callable[[Check], Rule]:
    """Makes a Rule of the function below it."""
    return lambda check: Rule(name, message, check, holds)


@dataclass(frozen=True)
class Hazard(Rule):
    """A suspected fault of a vendor's program. A config that breaks this rule is legal, but may give wrong numbers.

    One without a `severity` is never recommended where a config without it is legal. One with a severity is too
    common to avoid, so it is tolerated where the default has it too and is at least as severe.
    """

    severity: Callable[[Any], Ints] | None = None  # of configs
    cleared_by_check: bool = False  # whether it no longer counts once a device's output has matched a reference


def hazard(
    name: str,
    message: str,
    holds: Callable[[Ints, Ints], Ints] = at_most,
    severity: Callable[[Any], Ints] | None = None,
    cleared_by_check: bool = False,
) -> Callable[[Check], Hazard]:
    """Makes a Hazard of the function below it."""
    return lambda check: Hazard(name, message, check, holds, severity, cleared_by_check)


def failing(rules: Sequence[Rule], problem: Problem, records: np.ndarray) -> list[tuple[int, Ints]]:
    """Gives the index of each rule that some config breaks, with a mask of those that pass it, or False for all."""
    columns = Columns.compact(problem, records)
    with np.errstate(all="ignore"):  # as in `passes`, but once, since it costs more than most rules
        outcomes = [each.holds(*each.check(problem, columns)) for each in rules]
    return [
        (index, passes)
        for index, passes in enumerate(outcomes)
        if not (passes.all() if isinstance(passes, np.ndarray) else passes)
    ]


def first_broken(rules: Sequence[Rule], problem: Problem, records: np.ndarray) -> np.ndarray:
    """For each config, the index of the first rule that it breaks, or LEGAL."""
    first = np.full(np.broadcast_shapes(records.shape, np.shape(problem.m)), LEGAL)
    for index, passes in reversed(failing(rules, problem, records)):
        first = np.where(passes, first, index)
    return first


def explain(rules: Sequence[Rule], problem: Problem, record: np.ndarray) -> list[str]:
    """The message of every rule that one config, an array of length one, breaks."""
    columns = Columns.of(problem, record)
    return [
        rules[index].describe(problem, columns, np.ones(1, bool))[0] for index, _ in failing(rules, problem, record)
    ]
