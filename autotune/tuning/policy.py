"""The recommendation: which configs may replace the default, and in what order.

A search, a range of m and a file of measurements all decide by `Policy.ranking`.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntFlag

import numpy as np

from ascend_kernels.batch import Batch
from ascend_kernels.config import BODY_FIELDS, NZ
from ascend_kernels.labels import places_by
from ascend_kernels.numerics.spot_check import spot_check
from ascend_kernels.rule import Hazard
from autotune.accuracy import uncertainty
from autotune.tuning.defaults import Defaults

_LIKENESS = (*BODY_FIELDS, "order", "k_splits")


class Objection(IntFlag):
    """Why a config is recommended only if nothing else is left. A higher one weighs more."""

    WORSE_HAZARD = 1  # a common hazard, which the default lacks or has less severely
    GRAVE_HAZARD = 2  # one that is avoided even if the default has it
    UNWANTED_NZ = 4


@dataclass(frozen=True)
class Policy:
    defaults: Defaults
    min_gain: float
    measured: bool = False  # whether the times of the rows, and of the default, come from a device

    @property
    def _hazards(self) -> dict[str, Hazard]:
        return {each.name: each for kernel in self.defaults.settings.offered for each in kernel.hazards}

    def objections(self, batch: Batch) -> np.ndarray:
        """Gives each row's Objections."""
        found = np.zeros(len(batch), np.int64)
        if not self.defaults.settings.allow_nz and len(rows := np.flatnonzero(batch.configs["layout"] == NZ)):
            if self.defaults.is_users:
                rows = rows[~self.defaults.is_default(batch[rows])]
            found[rows] |= Objection.UNWANTED_NZ
        for name, has_it in batch.hazards.items():
            if severity := self._hazards[name].severity:
                rows = np.flatnonzero(has_it)
                shared = rows[self.defaults.hazards(batch.m[rows]).get(name, slice(0))]
                no_worse = severity(batch[shared].columns) <= severity(self.defaults.at(batch.m[shared]).columns)
                found[np.setdiff1d(rows, shared[no_worse], assume_unique=True)] |= Objection.WORSE_HAZARD
            else:
                found[has_it] |= Objection.GRAVE_HAZARD
        return found

    def admitted(self, batch: Batch) -> np.ndarray:
        """Marks the rows against which there is no objection."""
        return self.objections(batch) == 0

    def time_to_beat_us(self, m: np.ndarray) -> np.ndarray:
        """Gives the default's time at each m. It is infinite where there is none, or where it has a grave hazard."""
        times = self.defaults.times_us(m)
        for name, has_it in self.defaults.hazards(m).items():
            times = times if self._hazards[name].severity else np.where(has_it, np.inf, times)
        return times

    def gains(self, batch: Batch) -> np.ndarray:
        """Gives the share of the default's time that each row saves, or NaN where there is no default."""
        default_us = self.defaults.times_us(batch.m)
        return np.where(np.isfinite(default_us), 1 - batch.time_us / default_us, np.nan)

    def margins(self, batch: Batch) -> np.ndarray:
        """Gives the gain that each row must show: `min_gain`, or more where the model is in doubt."""
        margins = np.full(len(batch), self.min_gain)
        for rows in () if self.measured else places_by(batch.m):
            if np.isfinite((default := self.defaults.at(batch.m[rows[:1]])).time_us[0]):
                believed = uncertainty.margins(default.problem_of(0), default.proposal(0).config, batch.configs[rows])
                margins[rows] = np.maximum(self.min_gain, believed * min(1.0, self.min_gain / uncertainty.MIN_GAIN))
        return margins

    def handicapped_us(self, batch: Batch) -> np.ndarray:
        """Gives the default's time at which each row would just clear its margin; infinite if it is not admitted."""
        with np.errstate(divide="ignore"):
            return np.where(self.admitted(batch), batch.time_us / (1 - self.margins(batch)).clip(0), np.inf)

    def clears_margin(self, batch: Batch) -> np.ndarray:
        """Marks the rows whose gain is enough to replace the default. With no default, that is all of them."""
        gains = self.gains(batch)
        hopeful = np.flatnonzero((gains >= self.min_gain) & (gains > 0))
        clears = np.isnan(gains)
        clears[hopeful] = gains[hopeful] >= self.margins(batch[hopeful])
        return clears

    def replaces_default(self, batch: Batch) -> np.ndarray:
        """Marks the rows that may be recommended in place of the default."""
        replaces = self.clears_margin(batch) | np.isinf(self.time_to_beat_us(batch.m))
        replaces[replaces] = self.admitted(batch[replaces])
        return replaces

    def is_like_default(self, batch: Batch) -> np.ndarray:
        """Marks the rows with the default's tile, buffering and order, which differ only in evening out the work.

        A table may keep such a config for further m without a margin, since it risks next to nothing.
        """
        defaults = self.defaults.at(batch.m)
        return (batch.field_labels(_LIKENESS) == defaults.field_labels(_LIKENESS)) & np.isfinite(defaults.time_us)

    def ranking(self, batch: Batch, is_default: np.ndarray | None = None) -> np.ndarray:
        """Orders timed rows by m, and within one m with the recommendation first.

        Objections count first. Then come the rows that clear their margin, the default, and the rest, each by time.
        `is_default` is for rows that may differ from the default in extra parameters, which a batch does not hold.
        """
        order = batch.fastest_first()
        is_default = self.defaults.is_default(batch) if is_default is None else is_default
        keys = (~is_default, ~self.clears_margin(batch), self.objections(batch), batch.m)
        return order[np.lexsort([key[order] for key in keys])]

    def checked_ranking(self, batch: Batch, is_default: np.ndarray | None = None) -> Iterator[tuple[int, str]]:
        """Yields the rows of one m in the order of `ranking`, each with its `fault`, up to the first that has none."""
        for row in self.ranking(batch, is_default).tolist():
            yield row, (found := fault(batch, row))
            if not found:
                return


def fault(batch: Batch, row: int) -> str:
    """Says why a config must not be handed out, by its rules and by executing one tile of each kind; else ""."""
    problem, (kernel, config) = batch.problem_of(row), batch.proposal(row)
    if broken := kernel.broken_rules(problem, config):
        return broken[0]
    verdict = spot_check(problem, config)
    return "" if verdict.passed else verdict.message
