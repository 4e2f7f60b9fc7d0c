"""The best that one code base can do for a profiled problem."""

import numpy as np

from ascend_kernels.batch import Batch
from ascend_kernels.targets import ANY, TARGETS, cann
from ascend_kernels.targets.cann.reach import probably_skips_quant_bank
from autotune.accuracy.uncertainty import time_ranges
from autotune.auditing.findings import Profiled
from autotune.options import SearchOptions
from autotune.profiles.operators import reads_bank
from autotune.tuning.search import Search
from hwmodel.support.errors import InputError, NoConfigError

_MOST_BEHIND = 1.25  # a config that is slower than the fastest by this factor is not weighed


class Tuned:
    """Raises InputError or NoConfigError if the target cannot run the problem.

    If a vendor's own tiling takes no more than `enough_us`, there is no search.
    """

    def __init__(self, profiled: Profiled, target: str, enough_us: float):
        options = SearchOptions(target=target, space={"layout": "nz"} if profiled.nz else None)
        self.search, self.target, self._enough_us = Search(profiled.problem, options), target, enough_us
        self.best = self._recommended() if target == cann.TARGET.name else self._surest()

    def _recommended(self) -> Batch:
        """Gives the config that a sweep would hand out, since a bank gets no other."""
        rows = self._candidates()
        return rows[self.search.policy.ranking(rows)[:1]]

    def _surest(self) -> Batch:
        """Gives the config whose range ends lowest. The very fastest prediction is often one that is least sure."""
        rows = self._candidates()
        return rows[np.argmin(time_ranges(rows).high_us, keepdims=True)]

    def _candidates(self) -> Batch:
        search = self.search
        rows = search.defaults.contenders(np.array([search.problem.m])).timed()
        if not np.any(rows.time_us[search.policy.admitted(rows)] <= self._enough_us):
            rows = search.screened.batch.join(rows)
        if not len(rows := rows[search.policy.admitted(rows)]):
            raise NoConfigError(f"no config of {self.target} can be recommended")
        return rows[rows.time_us <= _MOST_BEHIND * rows.time_us.min()]


def own_kernel(profiled: Profiled, enough_us: float) -> Tuned | None:
    """Tunes the first code base that can run the problem as it is stored, or else the chip with no known kernel."""
    for target in (*(each for each in TARGETS.values() if each.by_default and each is not ANY), ANY):
        if tuned := _if_possible(profiled, target.name, enough_us):
            return tuned
    return None


def bank_entry(profiled: Profiled, enough_us: float) -> Tuned | None:
    """Tunes the operator that ran, if it would look the problem up in a bank."""
    skips_bank = probably_skips_quant_bank(profiled.problem)
    if skips_bank or not reads_bank(profiled.op, profiled.problem):
        return None
    return _if_possible(profiled, cann.TARGET.name, enough_us)


def _if_possible(profiled: Profiled, target: str, enough_us: float) -> Tuned | None:
    try:
        return Tuned(profiled, target, enough_us)
    except (InputError, NoConfigError):
        return None
