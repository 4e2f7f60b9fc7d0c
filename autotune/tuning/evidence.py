"""Which measured configs have shown their gain in repeated runs. A search and a file of measurements both ask this."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ascend_kernels.batch import Batch
from autotune.tuning.policy import Policy
from autotune.tuning.repeats import Runs, measured_gain_ranges

SHOWN, IN_DOUBT, NOT_COMPARED = range(3)


class Evidence(NamedTuple):
    """Columns over the configs of one m."""

    low: np.ndarray  # the range of the gain over the default; NaN where the runs give none
    high: np.ndarray
    standing: np.ndarray  # SHOWN for the fallback too, and for all if there are no repeated runs to go by

    def checked_ranking(
        self, policy: Policy, batch: Batch, rows: np.ndarray, is_fallback: np.ndarray
    ) -> Iterator[tuple[int, str]]:
        """As `Policy.checked_ranking` of these rows, but one of a lower standing comes only if all the others fail."""
        for standing in np.unique(self.standing[rows]):
            own = rows[self.standing[rows] == standing]
            for place, fault in policy.checked_ranking(batch[own], is_fallback[own]):
                yield int(own[place]), fault
                if not fault:
                    return


def weigh(
    policy: Policy, runs: Sequence[Runs], is_default: np.ndarray, is_fallback: np.ndarray, untuned: Runs = ()
) -> Evidence:
    """Judges each config's runs. Where no row is the default, `untuned` holds the runs of the operator's own tiling."""
    has_runs = np.array([len(own) > 0 for own in runs], bool)
    rivals = int((has_runs & ~is_default & ~is_fallback).sum())

    def ranges_over(is_baseline: np.ndarray) -> list[np.ndarray]:
        baseline = int(np.argmax([*is_baseline, True]))
        return [end[:-1] for end in measured_gain_ranges([*runs, untuned], baseline, rivals)]

    (low, high), (over_fallback, _) = ranges_over(is_default), ranges_over(is_fallback)
    if np.isnan(over_fallback).all() and not (is_fallback & has_runs).any():
        return Evidence(low, high, np.full(len(runs), SHOWN))
    is_unsafe = np.isinf(policy.time_to_beat_us(np.array([policy.defaults.problem.m]))[0])
    is_shown = is_fallback | (has_runs & (~(over_fallback <= 0) | is_unsafe))
    return Evidence(low, high, np.select([is_shown, has_runs], [SHOWN, IN_DOUBT], NOT_COMPARED))
