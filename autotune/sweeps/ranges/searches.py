"""The full searches of one assignment."""

from copy import deepcopy
from dataclasses import replace
from math import ceil, log2
from typing import Any

import numpy as np
import pandas as pd

from ascend_kernels.batch import Batch
from ascend_kernels.config import NZ, Config
from ascend_kernels.kernel import Proposal
from autotune.samplers.named import GUIDED
from autotune.space.settings import Settings
from autotune.sweeps.assignments import Assignment
from autotune.sweeps.entries import Pin, rounded
from autotune.sweeps.ranges.filters import DeviceRecord
from autotune.sweeps.ranges.intervals import cell_ends
from autotune.table.sources import MODEL
from autotune.tuning.leaderboard import sound_rows
from autotune.tuning.result import SearchResult
from autotune.tuning.search import Search
from hwmodel.support.errors import NoConfigError

_SEARCHES_PER_DOUBLING = 1.0  # set with benchmarks/table.py
_SMALL_M = 32  # below this, doubling m changes little
_CANDIDATES_PER_SEARCH = 8


def anchors(low: int, high: int) -> list[int]:
    """Gives the m of a range that get a full search: ends of cells, evenly spaced in log m."""
    ends, (first, last) = cell_ends(low, high), (log2(m + _SMALL_M) for m in (low, high))
    count = max(1, ceil((last - first) * _SEARCHES_PER_DOUBLING))
    wanted = [2 ** (last - (last - first) * step / count) - _SMALL_M for step in range(count)]
    return [*(int(ends[abs(ends - m).argmin()]) for m in wanted), *[1] * (low == 1)]


def fresh_search(assignment: Assignment, m: int, **changes: Any) -> Search:
    """Makes a search with a copy of the sampler, whose state must not pass from one search to the next."""
    options = replace(assignment.options, sampler=deepcopy(assignment.options.sampler))
    return Search(assignment.problem.with_sizes(m=m), replace(options, **changes))


class Searches:
    def __init__(self, assignment: Assignment, settings: Settings, device: DeviceRecord):
        """It tells `device` how the trials of a measuring assignment fared."""
        self._assignment, self._settings, self._device = assignment, settings, device
        self._nothing = Batch.of(assignment.problem, [], settings.offered)
        self.results: dict[int, SearchResult] = {}
        self.screened: dict[int, Batch] = {}  # fastest first; empty where nothing is legal
        self.pins: dict[int, Pin] = {}
        self.why_empty = "no config is legal" + " among those that max_kernels leaves" * bool(assignment.builds)

    def run(self, m: int) -> None:
        assignment = self._assignment
        if assignment.builds:
            rows = self._nothing.join(*(self._screened_within(m, build) for build in assignment.builds))
            self.screened[m] = rows[np.argsort(rows.time_us, kind="stable")]
            return
        search = fresh_search(assignment, m)
        try:
            search.require_space()
        except NoConfigError as error:
            if m in assignment.listed:
                raise
            self.screened[m], self.why_empty = self._nothing, str(error)
            return
        result = self.results[m] = search.run()
        if m in assignment.listed or assignment.measures:
            self.pins[m] = Pin.of(result, self._settings)
        if assignment.measures:
            self._device.add(self._trials_of(result))
        if (
            assignment.low < assignment.high
            or assignment.measured
            or (not assignment.measures and assignment.options.sampler == GUIDED)
        ):
            self.screened[m] = self._screened_by(search)

    def _trials_of(self, result: SearchResult) -> Batch:
        board = result.leaderboard
        proposals = [Proposal(self._settings.kernel(r["target"], r["kernel"]), r) for r in board.to_dict("records")]
        times = board["time_us"].where(board["reason"] == "").to_numpy()
        return Batch.of(result.problem, proposals, self._settings.offered).with_times(times)

    def _screened_within(self, m: int, build: Config) -> Batch:
        if not any(kernel.name == build["kernel"] for kernel in self._settings.kernels):
            return self._nothing
        try:
            rows = self._screened_by(
                fresh_search(self._assignment, m, space={**(self._assignment.options.space or {}), **build})
            )
        except NoConfigError:
            return self._nothing
        return rows[self._settings.usable(rows)]

    def _screened_by(self, search: Search) -> Batch:
        rows = search.screened.batch
        return rows if self._settings.allow_nz else rows[rows.configs["layout"] != NZ]

    def record(self, m: int) -> dict[str, Any]:
        """Gives what a section keeps of one search."""
        result = self.results[m]
        sound = sound_rows(result.leaderboard)
        sound = sound[sound["admitted"]]
        configs = sound[["kernel", *result.recommended.config]]
        board = result.leaderboard
        cautious = pd.Series(cautious_us(*(board[name].to_numpy() for name in ("time_us", "gain", "gain_low"))))
        slowdowns = dict(
            (cautious[sound.index] / cautious[board["recommended"]].iloc[0]).groupby(sound["kernel"]).min()
        )
        if m in self.screened and result.best.source == MODEL:
            for kernel, _, own in self.screened[m].by_kernel():
                slowdowns.setdefault(kernel.name, own.time_us[0] / result.best.time_us)
        return {
            "m": m,
            "leaderboard": result.leaderboard,
            "source": result.best.source,
            "best_us": rounded(result.best.time_us),
            "default_kernel": result.default and result.default.kernel,
            "worth_measuring": (unsure := result.worth_measuring) and rounded(unsure.time_us),
            "slowdowns": {name: float(each) for name, each in slowdowns.items()},  # of each kernel's best config
            "candidates": _candidates(configs.head(_CANDIDATES_PER_SEARCH)),
            "kernel_leaders": _candidates(configs.groupby("kernel").head(_CANDIDATES_PER_SEARCH)),
        }


def cautious_us(time_us: np.ndarray, gain: np.ndarray, gain_low: np.ndarray) -> np.ndarray:
    """Gives the times that configs would take if they gained only the low end of their range, where they have one."""
    return np.where(np.isnan(gain_low), time_us, time_us * (1 - gain_low) / (1 - gain))


def _candidates(configs: pd.DataFrame) -> list[dict[str, Any]]:
    return [{"kernel": each.pop("kernel"), "config": each} for each in configs.to_dict("records")]
