"""The final comparison: the leaders and the default are measured again, in turn.

The fastest of many noisy trials is partly the luckiest, so no gain is taken from the trials. A heat among the leaders
picks one finalist. It then runs against the default, and only those last runs give its gain.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import geometric_mean
from typing import NamedTuple

from .rounds import interleaved

MOST_LEADERS = 5
_LEAST_RUNS_EACH = 2
# Eight runs a side find a 10% gain under 5% noise 97 times in 100. The heat gets only what that leaves.
_AMPLE_FINAL_RUNS = 16
_HEAT_SHARE = 0.5  # at most
_MOST_RUNS = 120


class Run(NamedTuple):
    time_us: float | None
    reason: str = ""  # why there is no time


@dataclass
class Comparison:
    """Both are by the number of the trial."""

    final_us: dict[int, list[float]] = field(default_factory=dict)
    failures: dict[int, str] = field(default_factory=dict)


def compare(
    baselines: Sequence[int], leaders: Mapping[int, float], budget: int, run: Callable[[int, bool], Run]
) -> Comparison:
    """Spends at most `budget` runs. `leaders` gives the time that each is believed to take, the likeliest first.

    `run(number, is_final)` runs a config once.
    """
    result, left = Comparison(), min(budget, _MOST_RUNS)
    least = _LEAST_RUNS_EACH * (len(baselines) + 1)

    def rounds(numbers: Sequence[int], count: int, is_final: bool) -> dict[int, list[float]]:
        """A leader that fails is out. That ends a final, but not a heat."""
        nonlocal left
        times: dict[int, list[float]] = {number: [] for number in numbers}
        for number in interleaved(numbers, count):
            if number in times and times.keys() - set(baselines):
                outcome, left = run(number, is_final), left - 1
                if outcome.time_us:
                    times[number].append(outcome.time_us)
                elif number in leaders:
                    result.failures[number] = outcome.reason
                    del times[number]
        return times

    order = list(leaders)
    spare = int(min(left - _AMPLE_FINAL_RUNS, left * _HEAT_SHARE))
    if len(in_heat := order[: max(spare, 0) // _LEAST_RUNS_EACH]) > 1:
        heat = rounds(in_heat, spare - spare % len(in_heat), False)
        order = (
            sorted(heat, key=lambda number: geometric_mean([*heat[number], leaders[number]])) + order[len(in_heat) :]
        )
    for finalist in order:
        if left >= least and (not result.final_us or result.final_us.keys() <= set(baselines)):
            result.final_us = rounds([*baselines, finalist], left, True)
    return result
