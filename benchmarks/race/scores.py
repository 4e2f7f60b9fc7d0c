"""What a run costs, and the rows that compare the tuners."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from statistics import fmean, median
from typing import NamedTuple

import numpy as np

from benchmarks.timing import Row

OURS, MODEL_ALONE = "autotune", "the model's order, without learning"


class Cost(NamedTuple):
    """A run that did not reach the goal counts with what it had spent."""

    amount: float
    reached: bool


Costs = Mapping[str, Cost]  # of one run of each tuner, by its name


class OverError(BaseException):
    """Ends a run. No tuner takes it for a failed trial."""


def trials_until(true_us: np.ndarray, goal_us: float) -> Cost:
    near = true_us <= goal_us
    return Cost(int(near.argmax()) + 1, True) if near.any() else Cost(len(near), False)


def compared(title: str, unit: str, target: str, runs: Sequence[Costs], rivals: Collection[str]) -> Iterator[Row]:
    """Gives our mean over that of the rival with the lowest mean, and then each tuner's figures."""
    amounts = {name: [each[name].amount for each in runs] for name in runs[0]}
    rival = min(rivals, key=lambda name: fmean(amounts[name]))
    yield title, f"{fmean(amounts[OURS]) / fmean(amounts[rival]):.3f} of the best rival's ({rival})", target
    for name, own in amounts.items():
        missed = sum(not each[name].reached for each in runs)
        figures = f"mean {fmean(own):.3g} {unit}, median {median(own):.3g}"
        yield f"  {name}", f"{figures}; not there in {missed} of {len(runs)} runs", ""
