"""What each difference from the default gains.

The default is changed into the other config a few fields at a time, through legal configs only, so the gains add up.
Each step is the smallest that gains. Fields go together where none is legal alone, or where they pay only together.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, groupby, pairwise
from typing import NamedTuple

import numpy as np

from ascend_kernels.config import FIELDS, decode, encode, to_records
from ascend_kernels.field import Value
from ascend_kernels.kernel import Proposal
from ascend_kernels.problem import Problem
from ascend_kernels.timing.predict import predict

_KERNEL = "kernel"
_LARGEST_GROUP = 4
_NOISE = 5e-4  # a smaller share of the time is no gain


@dataclass(frozen=True)
class Difference:
    changes: dict[str, list[Value]]  # each field's value before and after
    gain_us: float
    gain: float  # as a share of the default's time


class _Step(NamedTuple):
    proposal: Proposal
    time_us: float


def differences(problem: Problem, default: Proposal, goal: Proposal) -> list[Difference]:
    default_us, goal_us = predict(problem, to_records(default.config, goal.config))["time_us"].tolist()
    path = [_Step(default, default_us)]
    while left := [name for name in _changes(path[-1].proposal, goal) if name == _KERNEL or name in goal.kernel.tunes]:
        path.append(_next_step(problem, path[-1], goal, left) or _Step(goal, goal_us))
        if len(path) > 2 and np.ptp([step.time_us for step in path[-3:]]) < _NOISE * default_us:
            del path[-2]  # changes that do nothing share one line
    gains_us = -np.diff([step.time_us for step in path])
    return [
        Difference(_changes(before.proposal, after.proposal), gain_us, gain_us / default_us)
        for (before, after), gain_us in zip(pairwise(path), gains_us.tolist(), strict=True)
    ]


def _changes(before: Proposal, after: Proposal) -> dict[str, list[Value]]:
    kernel: dict[str, list[Value]] = {_KERNEL: [before.kernel.name, after.kernel.name]}
    fields = {name: [before.config[name], after.config[name]] for name in FIELDS}
    changed = {name: values for name, values in fields.items() if values[0] != values[1]}
    return changed if before.kernel is after.kernel else kernel | changed


def _next_step(problem: Problem, here: _Step, goal: Proposal, left: Sequence[str]) -> _Step | None:
    # A merge's count and its size are one setting.
    units = [tuple(same) for _, same in groupby(left, lambda name: name.removesuffix("_size"))]
    smallest = None
    for size in range(1, _LARGEST_GROUP + 1):
        groups = [sum(chosen, ()) for chosen in combinations(units, size)]
        same_kernel = [group for group in groups if set(group) <= here.proposal.kernel.tunes.keys()]
        other_kernel = [group for group in groups if _KERNEL in group]
        steps = [_fastest(problem, here.proposal, goal, each) for each in (same_kernel, other_kernel) if each]
        step = min(filter(None, steps), key=lambda each: each.time_us, default=None)
        if step and step.time_us < here.time_us * (1 - _NOISE):
            return step
        smallest = smallest or step
    return smallest


def _fastest(problem: Problem, here: Proposal, goal: Proposal, groups: Sequence[tuple[str, ...]]) -> _Step | None:
    """The best legal one of these changes, which all lead to one kernel. What that kernel derives follows along."""
    kernel = goal.kernel if _KERNEL in groups[0] else here.kernel
    old, new = encode(here.config), encode(goal.config)
    codes = {name: np.array([(new if name in group else old)[name] for group in groups]) for name in kernel.tunes}
    configs = kernel.records(problem, codes, len(groups))
    legal = np.flatnonzero(kernel.legal(problem, configs))
    if not len(legal):
        return None
    times = predict(problem, configs[legal])["time_us"]
    best = legal[times.argmin()]
    return _Step(Proposal(kernel, decode(configs[best])), float(times.min()))
