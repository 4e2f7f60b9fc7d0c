"""The recommendation: which configs may replace the default, and in what order.

A search, a range of m and a file of measurements all decide by `Policy.ranking`. A predicted gain *clears its margin*
if it reaches `min_gain` and the low end of its range is above zero.
"""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from enum import IntFlag
from functools import cached_property, lru_cache

import numpy as np

from ascend_kernels.batch import Batch
from ascend_kernels.config import BODY_FIELDS, NZ
from ascend_kernels.rule import Hazard
from autotune.accuracy.error_model import errors_of
from autotune.accuracy.exposure import Exposure, exposure_of
from autotune.accuracy.uncertainty import GainRanges, gain_ranges_of
from autotune.tuning.defaults import Defaults

_LIKENESS = (*BODY_FIELDS, "order", "k_splits")


class Objection(IntFlag):
    """Why a config is recommended only if nothing else is left. A higher one weighs more."""

    WORSE_HAZARD = 1  # a common hazard, which the default lacks or has less severely
    GRAVE_HAZARD = 2  # one that is avoided even if the default has it
    UNWANTED_NZ = 4
    NOT_RETILABLE = 8  # the kernel could run it, but cannot be given it for this problem


@dataclass(frozen=True)
class Policy:
    defaults: Defaults
    min_gain: float
    measured: bool = False  # whether the times of the rows, and of the default, come from a device
    checks_output: bool = False  # whether a row that a device has timed also gave the right output there

    @property
    def _hazards(self) -> dict[str, Hazard]:
        return {each.name: each for kernel in self.defaults.settings.offered for each in kernel.hazards}

    def objections(self, batch: Batch) -> np.ndarray:
        """Gives each row's Objections."""
        found = np.zeros(len(batch), np.int64)
        if not self.defaults.settings.allow_nz and len(rows := np.flatnonzero(batch.configs["layout"] == NZ)):
            if self.defaults.is_users:
                rows = rows[~self.defaults.is_fallback(batch[rows])]
            found[rows] |= Objection.UNWANTED_NZ
        if fixed := [
            index for index, kernel in enumerate(batch.kernels) if not kernel.retilable(self.defaults.problem)
        ]:
            found[np.isin(batch.kernel_index, fixed) & ~self.defaults.is_fallback(batch)] |= Objection.NOT_RETILABLE
        for name, has_it in batch.hazards.items():
            if self.measured and self.checks_output and self._hazards[name].cleared_by_check:
                continue
            if severity := self._hazards[name].severity:
                rows = np.flatnonzero(has_it)
                shared = rows[self.defaults.hazards(batch.m[rows]).get(name, slice(0))]
                no_worse = severity(batch[shared].columns) <= severity(self.defaults.fallbacks(batch.m[shared]).columns)
                found[np.setdiff1d(rows, shared[no_worse], assume_unique=True)] |= Objection.WORSE_HAZARD
            else:
                found[has_it] |= Objection.GRAVE_HAZARD
        return found

    def admitted(self, batch: Batch) -> np.ndarray:
        """Marks the rows against which there is no objection."""
        return self.objections(batch) == 0

    def time_to_beat_us(self, m: np.ndarray) -> np.ndarray:
        """Gives the fallback's time at each m. It is infinite where there is none, or where it has a grave hazard."""
        times = self.defaults.fallback_us(m)
        for name, has_it in self.defaults.hazards(m).items():
            times = times if self._hazards[name].severity else np.where(has_it, np.inf, times)
        return times

    def gains(self, batch: Batch) -> GainRanges:
        """Compares each timed row with the default at its m. All is NaN where there is no default."""
        return self._gains_over(self.defaults.at, batch)

    def margins(self, batch: Batch) -> np.ndarray:
        """Gives the gain over the default that each row must show: `min_gain`, or more where the model is in doubt."""
        margins = np.fmax(self.min_gain, self._gains_over(self.defaults.fallbacks, batch).margin)
        with np.errstate(invalid="ignore"):
            handicaps = self.defaults.fallback_us(batch.m) / self.defaults.at(batch.m).time_us
        return np.where(handicaps > 1, 1 - (1 - margins) * handicaps, margins)

    def _gains_over(self, baselines_at: Callable[[np.ndarray], Batch], batch: Batch) -> GainRanges:
        ms, place_of_m = np.unique(batch.m, return_inverse=True)
        return _baselines(baselines_at, tuple(ms.tolist())).gains(place_of_m, batch, measured=self.measured)

    def assured_us(self, batch: Batch) -> np.ndarray:
        """Gives each row's time by the low end of its gain, or infinity if it does not clear its margin.

        A measured time is trusted whole. Where there is no default, every row clears.
        """
        fallback_us = self.defaults.fallback_us(batch.m)
        gains = 1 - batch.time_us / fallback_us
        assured_us = np.where((gains >= self.min_gain) & (gains > 0), batch.time_us, np.inf)
        if len(rows := np.flatnonzero(np.isfinite(assured_us) & np.isfinite(fallback_us))) and not self.measured:
            ranges = self._gains_over(self.defaults.fallbacks, batch[rows])
            assured_us[rows] = np.where(ranges.sure(self.min_gain), fallback_us[rows] * (1 - ranges.low), np.inf)
        return assured_us

    def handicapped_us(self, batch: Batch) -> np.ndarray:
        """Gives the fallback's time at which each row would just clear its margin; infinite if it is not admitted.

        It guides the screening, so it spares the range of rows that gain less than `min_gain` in any case.
        """
        handicapped_us = np.where(self.admitted(batch), batch.time_us / (1 - self.min_gain), np.inf)
        if len(rows := np.flatnonzero(handicapped_us < self.defaults.fallback_us(batch.m))):
            margins = self._gains_over(self.defaults.fallbacks, batch[rows]).margin
            handicapped_us[rows] = batch.time_us[rows] / (1 - np.fmax(self.min_gain, margins))
        return handicapped_us

    def replacing_us(self, batch: Batch) -> np.ndarray:
        """As `assured_us`, but finite for just those rows that may be recommended in place of the fallback."""
        times_us = self.assured_us(batch)
        is_unsafe = np.isinf(self.time_to_beat_us(batch.m)) & np.isfinite(self.defaults.fallback_us(batch.m))
        times_us[is_unsafe] = batch.time_us[is_unsafe]
        rows = np.flatnonzero(np.isfinite(times_us))
        tolerated = np.where(is_unsafe[rows], Objection.WORSE_HAZARD, 0)
        times_us[rows[self.objections(batch[rows]) > tolerated]] = np.inf
        return times_us

    def replaces_default(self, batch: Batch) -> np.ndarray:
        return np.isfinite(self.replacing_us(batch))

    def is_like_default(self, batch: Batch) -> np.ndarray:
        """Marks the rows with the fallback's tile, buffering and order, which differ only in evening out the work.

        A table may keep such a config for further m without a margin, since it risks next to nothing.
        """
        fallbacks = self.defaults.fallbacks(batch.m)
        return (batch.field_labels(_LIKENESS) == fallbacks.field_labels(_LIKENESS)) & np.isfinite(fallbacks.time_us)

    def ranking(self, batch: Batch, is_fallback: np.ndarray | None = None) -> np.ndarray:
        """Orders timed rows by m, and within one m with the recommendation first.

        Objections count first. Then come the rows that clear their margin, the surest first; the fallback; and the
        rest by time. `is_fallback` is for rows that may differ in extra parameters, which a batch does not hold.
        """
        order = batch.fastest_first()
        is_fallback = self.defaults.is_fallback(batch) if is_fallback is None else is_fallback
        keys = (~is_fallback, self.assured_us(batch).astype(np.float32), self.objections(batch), batch.m)
        return order[np.lexsort([key[order] for key in keys])]

    def checked_ranking(self, batch: Batch, is_fallback: np.ndarray | None = None) -> Iterator[tuple[int, str]]:
        """Yields the rows of one m in the order of `ranking`, each with its `fault`, up to the first that has none."""
        for row in self.ranking(batch, is_fallback).tolist():
            yield row, (found := fault(batch, row))
            if not found:
                return


class Baselines:
    """Timed rows to compare others with."""

    def __init__(self, batch: Batch):
        self._batch, self._exists, self._errors = batch, np.isfinite(batch.time_us), errors_of(batch.problem.chip)

    @cached_property
    def _exposure(self) -> Exposure:
        return exposure_of(self._batch[self._exists], self._errors)

    def gains(self, places: np.ndarray, batch: Batch, *, measured: bool = False) -> GainRanges:
        """Compares each timed row with the baseline at its place. All is NaN where that takes forever.

        Measured gains get no range here.
        """
        exists, errors = self._exists, self._errors
        columns = np.full((len(GainRanges._fields), len(batch)), np.nan)
        if len(rows := np.flatnonzero(exists[places])) and not measured:
            theirs = self._exposure[(np.cumsum(exists) - 1)[places[rows]]]
            columns[:, rows] = gain_ranges_of(exposure_of(batch[rows], errors), theirs, errors)
        baseline_us = np.where(exists, self._batch.time_us, np.nan)[places]
        return GainRanges(*columns)._replace(gain=1 - batch.time_us / baseline_us)


@lru_cache(2)  # a search asks for its default and its fallback a dozen times
def _baselines(baselines_at: Callable[[np.ndarray], Batch], ms: tuple[int, ...]) -> Baselines:
    return Baselines(baselines_at(np.array(ms, int)))


def fault(batch: Batch, row: int, passed_tiles: set[Hashable] | None = None) -> str:
    """Says why a config must not be handed out, by its rules and by executing one tile of each kind; else ""."""
    from ascend_kernels.numerics.spot_check import spot_check  # its ml_dtypes takes half a second to import

    problem, (kernel, config) = batch.problem_of(row), batch.proposal(row)
    if broken := kernel.broken_rules(problem, config):
        return broken[0]
    verdict = spot_check(problem, config, passed_tiles)
    return "" if verdict.passed else verdict.message
