"""The full searches of one task."""

from copy import deepcopy
from dataclasses import replace
from math import ceil, log2
from typing import Any

import numpy as np
import pandas as pd

from ascend_kernels.config import NZ, Config
from ascend_kernels.kernel import Proposal
from autotune.samplers.named import GUIDED
from autotune.sweeps.entries import Pin, rounded
from autotune.sweeps.ranges.intervals import cell_ends
from autotune.sweeps.ranges.rows import ROW, Family
from autotune.sweeps.tasks import Task
from autotune.table.sources import MODEL
from autotune.tuning.result import SearchResult
from autotune.tuning.search import Search
from hwmodel.support.errors import NoConfigError

_SEARCHES_PER_DOUBLING = 1.5
_SMALL_M = 32  # below this, doubling m changes little
_CANDIDATES_PER_SEARCH = 8


def anchors(low: int, high: int) -> list[int]:
    """The m of a range that get a full search: ends of cells, evenly spaced in log m."""
    ends, (first, last) = cell_ends(low, high), (log2(m + _SMALL_M) for m in (low, high))
    count = max(1, ceil((last - first) * _SEARCHES_PER_DOUBLING))
    wanted = [2 ** (last - (last - first) * step / count) - _SMALL_M for step in range(count)]
    return [*(int(ends[abs(ends - m).argmin()]) for m in wanted), *[1] * (low == 1)]


def fresh_search(task: Task, m: int, **changes: Any) -> Search:
    """A sampler object has a state, which must not pass from one search to the next."""
    options = replace(task.options, sampler=deepcopy(task.options.sampler), **changes)
    return Search(task.problem.with_sizes(m=m), options)


class Searches:
    def __init__(self, task: Task, family: Family):
        self._task, self._family = task, family
        self.results: dict[int, SearchResult] = {}
        self.screened: dict[int, np.ndarray] = {}  # rows, fastest first; none where nothing is legal
        self.pins: dict[int, Pin] = {}
        self.why_empty = "no config is legal" + " among those that max_kernels leaves" * bool(task.builds)

    def run(self, m: int) -> None:
        task = self._task
        if task.builds:
            rows = np.concatenate([self._screened_within(m, build) for build in task.builds])
            self.screened[m] = rows[np.argsort(rows["time_us"], kind="stable")]
            return
        search = fresh_search(task, m)
        try:
            search.space  # noqa: B018
        except NoConfigError as error:
            if m in task.listed:
                raise
            self.screened[m], self.why_empty = np.zeros(0, ROW), str(error)
            return
        result = self.results[m] = search.run()
        if m in task.listed or task.measures:
            pick, default_us = result.recommended, result.default.time_us if result.default else None
            proposal = Proposal(self._family.kernel(pick.kernel), pick.config)
            self.pins[m] = Pin(proposal, pick.source, pick.time_us, default_us)
        if task.low < task.high or (not task.measures and task.options.sampler == GUIDED):
            self.screened[m] = self._rows_of(search)

    def _screened_within(self, m: int, build: Config) -> np.ndarray:
        if not any(kernel.name == build["kernel"] for kernel in self._family.settings.kernels):
            return np.zeros(0, ROW)
        try:
            rows = self._rows_of(fresh_search(self._task, m, space={**(self._task.options.space or {}), **build}))
        except NoConfigError:
            return np.zeros(0, ROW)
        return rows[self._family.usable(rows)]

    def _rows_of(self, search: Search) -> np.ndarray:
        screened, rows = search.screened, np.zeros(len(search.screened), ROW)
        kernels = np.array([self._family.kernels.index(kernel) for kernel in search.settings.kernels])
        rows["m"], rows["time_us"] = search.problem.m, screened["time_us"]
        rows["kernel"], rows["config"] = kernels[screened["candidate"]["kernel"]], screened["candidate"]["config"]
        return rows[self._family.search.allow_nz | (rows["config"]["layout"] != NZ)]

    def record(self, m: int) -> dict[str, Any]:
        """What a piece keeps of one search."""
        result = self.results[m]
        board = result.leaderboard
        sound = board[(board["reason"] == "") & board["allowed"] & board["admitted"]]
        configs = sound[["kernel", *result.recommended.config]]
        kernel_us = dict(sound.groupby("kernel")["time_us"].min().items())
        if m in self.screened and result.best.source == MODEL:
            for kernel, own in self._family.by_kernel(self.screened[m]):
                kernel_us.setdefault(kernel.name, float(self.screened[m]["time_us"][own[0]]))
        return {
            "m": m,
            "leaderboard": board,
            "source": result.best.source,
            "best_us": rounded(result.best.time_us),
            "default_kernel": result.default and result.default.kernel,
            "kernel_us": kernel_us,  # each kernel's best time
            "candidates": _candidates(configs.head(_CANDIDATES_PER_SEARCH)),
            "kernel_leaders": _candidates(configs.groupby("kernel").head(_CANDIDATES_PER_SEARCH)),
        }


def _candidates(configs: pd.DataFrame) -> list[dict[str, Any]]:
    return [{"kernel": each.pop("kernel"), "config": each} for each in configs.to_dict("records")]
