"""What a change would save on the user's chip, if that is more than the model's error."""

from typing import NamedTuple

from ascend_kernels.batch import Batch
from autotune.accuracy.uncertainty import MIN_GAIN, gain_ranges, time_ranges

LEAST_SAVING_US = 1.0  # launches of one kernel differ by about this much


class Saving(NamedTuple):
    """Of one call."""

    likely_us: float
    low_us: float  # the low end of its range


def saving_over_profile(after: Batch, profiled_us: float) -> Saving | None:
    """Compares one timed row with a kernel that we cannot model. The row's whole range must lie below its time."""
    high_us = float(time_ranges(after).high_us[0])
    return _if_sure(Saving(profiled_us - float(after.time_us[0]), profiled_us - high_us), profiled_us)


def saving_over_model(after: Batch, before: Batch, profiled_us: float | None = None, runs: float = 1) -> Saving | None:
    """Compares two timed rows, whose shared errors cancel. `after` has to run `runs` times for each of `before`.

    A profile of `before` can only lower the saving: time that the model does not explain is not known to go away.
    """
    before_us, after_us = float(before.time_us[0]), runs * float(after.time_us[0])
    low_gain = 1 - runs * (1 - float(gain_ranges(after, before).low[0]))
    if low_gain <= 0 or after_us >= before_us:
        return None
    likely_us = min(before_us, profiled_us or before_us) - after_us
    sure_share = min(1.0, low_gain / (1 - after_us / before_us))
    return _if_sure(Saving(likely_us, sure_share * likely_us), profiled_us or before_us)


def _if_sure(saving: Saving, whole_us: float) -> Saving | None:
    return saving if saving.low_us > 0 and saving.likely_us >= max(LEAST_SAVING_US, MIN_GAIN * whole_us) else None
