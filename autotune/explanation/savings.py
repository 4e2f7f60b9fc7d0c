"""What a change would save on the user's chip, if that is more than the model's error."""

from typing import NamedTuple

import numpy as np

from ascend_kernels.batch import Batch
from ascend_kernels.problem import Problem
from ascend_kernels.timing.roofline import highest_limit
from autotune.accuracy.uncertainty import MIN_GAIN, TimeRanges, gain_ranges, time_ranges

LEAST_SAVING_US = 1.0  # launches of one kernel differ by about this much
# By family: about the least by which published library calls of up to 100 us exceed their physical limit.
_LEAST_OVERHEAD_US = {"910b": 6.5, "950": 5.5}


class Saving(NamedTuple):
    """Of one call."""

    likely_us: float
    low_us: float  # the low end of its range


def fastest_seen_us(problem: Problem) -> float:
    """Gives the time below which nothing is promised, since no library has been seen to come closer to the limit."""
    return highest_limit(problem)[1] + _LEAST_OVERHEAD_US[problem.chip.family]


def promised_times(row: Batch) -> TimeRanges:
    """Gives the time of one row with its range, raised to `fastest_seen_us` where the model is more hopeful."""
    times, floor_us = time_ranges(row), fastest_seen_us(row.problem_of(0))
    return times._replace(time_us=np.maximum(times.time_us, floor_us), high_us=np.maximum(times.high_us, floor_us))


def saving_over_profile(after: Batch, profiled_us: float) -> Saving | None:
    """Compares one timed row with a kernel that we cannot model. The row's whole range must lie below its time."""
    times = promised_times(after)
    return _if_sure(Saving(profiled_us - float(times.time_us[0]), profiled_us - float(times.high_us[0])), profiled_us)


def saving_over_model(after: Batch, before: Batch, profiled_us: float | None = None, runs: float = 1) -> Saving | None:
    """Compares two timed rows, whose shared errors cancel. `after` has to run `runs` times for each of `before`.

    A profile of `before` can only lower the saving: time that the model does not explain is not known to go away.
    """
    before_us, after_us = float(before.time_us[0]), runs * float(after.time_us[0])
    low_gain = 1 - runs * (1 - float(gain_ranges(after, before).low[0]))
    if low_gain <= 0 or after_us >= before_us:
        return None
    likely_us = min(before_us, profiled_us or before_us) - max(after_us, runs * fastest_seen_us(after.problem_of(0)))
    sure_share = min(1.0, low_gain / (1 - after_us / before_us))
    return _if_sure(Saving(likely_us, sure_share * likely_us), profiled_us or before_us)


def _if_sure(saving: Saving, whole_us: float) -> Saving | None:
    return saving if saving.low_us > 0 and saving.likely_us >= max(LEAST_SAVING_US, MIN_GAIN * whole_us) else None
