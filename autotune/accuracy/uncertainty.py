"""How far a prediction can be trusted: the range of a time, the range of a gain, and what no measurement backs.

All take a batch of legal rows, and cost one prediction for each row. `exposure` says where the ranges come from.
"""

from typing import NamedTuple

import numpy as np

from ascend_kernels.batch import Batch
from autotune.accuracy.error_model import ErrorModel, errors_of
from autotune.accuracy.exposure import CAUSES, Exposure, exposure_of
from autotune.accuracy.marks import marks_of
from hwmodel.chips.chip import Chip, family_files

MIN_GAIN = 0.03
# Large errors are more common than a normal curve allows, so errors follow Student's t. Nine in ten lie within REACH.
DEGREES_OF_FREEDOM, REACH = 4, 2.132
_LIKELY_GAIN, _LARGE_GAIN = 0.05, 0.10  # what a config must probably gain, and may gain, to be worth device time
_ASSUMED_ERROR = 0.2  # of a constant that is our judgement: a standard deviation, in natural logarithms


class TimeRanges(NamedTuple):
    """Nine in ten measured times should lie between `low_us` and `high_us`."""

    time_us: np.ndarray
    low_us: np.ndarray
    high_us: np.ndarray


class GainRanges(NamedTuple):
    """Gains are shares of the baseline's time. Nine in ten measured ones should lie between `low` and `high`."""

    gain: np.ndarray  # as predicted
    likely: np.ndarray  # a measured gain is as likely to be below this as above
    low: np.ndarray
    high: np.ndarray
    margin: np.ndarray  # the predicted gain at which `low` would be zero

    def sure(self, min_gain: float = MIN_GAIN) -> np.ndarray:
        """Marks the rows that may be recommended. The higher its `low`, the surer a row is."""
        return (self.low > 0) & (self.gain >= min_gain)

    def worth_measuring(self, min_gain: float = MIN_GAIN) -> np.ndarray:
        """Marks the rows that are not sure, but probably gain and may well gain much."""
        return (self.low <= 0) & (self.likely >= max(min_gain, _LIKELY_GAIN)) & (self.high >= _LARGE_GAIN)


def time_ranges(batch: Batch) -> TimeRanges:
    errors = errors_of(batch.problem.chip)
    return time_ranges_of(exposure_of(batch, errors), errors)


def gain_ranges(batch: Batch, baseline: Batch) -> GainRanges:
    """Compares each row with its row of `baseline`, or with its only row. The two may have different kernels."""
    errors = errors_of(batch.problem.chip)
    return gain_ranges_of(exposure_of(batch, errors), exposure_of(baseline, errors), errors)


def uncalibrated_marks(batch: Batch) -> list[list[str]]:
    """Lists what no measurement backs in each row, such as "dtype int8". This predicts nothing."""
    return marks_of(batch, errors_of(batch.problem.chip).measured)


def error_covariance(batch: Batch, others: Batch) -> tuple[np.ndarray, np.ndarray]:
    """Gives, in log times, the variance of each row's error and its covariance with each of the others'.

    Both batches must be of one problem.
    """
    errors = errors_of(batch.problem.chip)
    own, other = exposure_of(batch, errors), exposure_of(others, errors)
    unit_variances = sizes_of(errors) ** 2 * DEGREES_OF_FREEDOM / (DEGREES_OF_FREEDOM - 2)
    between = [own.covariances(other[row : row + 1]) @ unit_variances for row in range(len(others))]
    return own.variances() @ unit_variances, np.reshape(between, (len(others), len(batch))).T


def likely_chips(chip: Chip, count: int) -> list[Chip]:
    """Gives the chip as it might really be, in opposite pairs.

    Fitted constants are drawn from the calibration's posterior, and those that are our judgement from around it.
    """
    draws, entries = errors_of(chip).draws, family_files()[chip.family]["constants"]
    assumed = [name for name in chip.timing if name not in draws and entries[name]["source"] == "assumed"]
    factors = np.exp(np.random.default_rng(0).normal(0, _ASSUMED_ERROR, (count, len(assumed))))
    chips = []
    for place in range(count):
        pair, sign = place // 2, (-1) ** place
        constants = {name: chip.timing[name] * f**sign for name, f in zip(assumed, factors[pair], strict=True)}
        for name, moves in draws.items():
            value = chip.timing[name]
            constants[name] = max(value + sign * moves[pair % len(moves)], value / 4)  # no rate may reach zero
        chips.append(chip.with_constants(constants))
    return chips


def sizes_of(errors: ErrorModel) -> np.ndarray:
    return np.array([errors.sizes.get(name, cause.prior) for name, cause in CAUSES.items()])


def time_ranges_of(exposure: Exposure, errors: ErrorModel) -> TimeRanges:
    sizes, time_us = sizes_of(errors), exposure.time_us
    centre = errors.bias + errors.lean * exposure.leanings() @ sizes
    reach = REACH * np.sqrt(exposure.variances() @ sizes**2)
    # Where a user's own rows run faster than the cube can, their clock is not the one that we assume.
    least_us = 0.0 if errors.bias < 0 else exposure.least_us
    low_us, high_us = np.maximum(time_us * np.exp(centre - reach), least_us), time_us * np.exp(centre + reach)
    return TimeRanges(time_us, np.minimum(low_us, time_us), np.maximum(high_us, time_us))


def gain_ranges_of(exposure: Exposure, baseline: Exposure, errors: ErrorModel) -> GainRanges:
    sizes, ratio = sizes_of(errors), exposure.time_us / baseline.time_us
    centre = errors.lean * exposure.leanings_against(baseline) @ sizes
    reach = REACH * np.sqrt(exposure.variances_against(baseline) @ sizes**2)
    return GainRanges(
        gain=1 - ratio,
        likely=1 - ratio * np.exp(centre),
        low=1 - ratio * np.exp(centre + reach),
        high=1 - ratio * np.exp(np.minimum(0.0, centre - reach)),
        margin=1 - np.exp(-centre - reach),
    )
