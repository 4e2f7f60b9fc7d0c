"""Works out one task. The result, a *piece* of the table, is plain data that can be saved as JSON."""

from copy import deepcopy
from dataclasses import replace
from itertools import groupby
from math import ceil, isfinite, log2
from typing import Any

import numpy as np
import pandas as pd

from ascend_kernels.config import FIELDS
from autotune.evaluators import MEASURED, MODEL, ModelEvaluator, Proposal
from autotune.result import SearchResult
from autotune.sweep.cells import Chooser, cell_ends
from autotune.sweep.defaults import Defaults
from autotune.sweep.entries import EntryData, Pin, entries_of
from autotune.sweep.measurements import decided
from autotune.sweep.rows import ROW, Family, identities, moved
from autotune.sweep.spans import joined
from autotune.sweep.tasks import Task
from autotune.sweep.variations import Pool
from autotune.tuner import Search
from hwmodel.errors import NoConfigError

Piece = dict[str, Any]
_SEARCHES_PER_DOUBLING = 2
_SMALL_M = 32  # below this, doubling m changes little
_FURTHER_SEARCHES = 4  # at m for which the pool has nothing
_AUDITS = 2
_CANDIDATES_PER_SEARCH = 8


class PieceMaker:
    def __init__(self, task: Task):
        self._task = task
        search = Search(task.problem, task.options)
        self._family, self._free = Family(search, task.builds), Family(search)
        self._defaults = Defaults(self._free, task.low, task.high)
        self.results: dict[int, SearchResult] = {}
        self._screened: dict[int, np.ndarray] = {}
        self._pins: dict[int, Pin] = {}

    def make(self) -> Piece:
        """Its keys are those below. `curve` holds m, the table's and the default's predicted time, at the cells' ends."""
        task, audits = self._task, []
        is_range = task.low < task.high or bool(task.builds)
        for m in sorted({*task.listed, *(self._anchors() if is_range else ())}):
            self._search(m, is_range)
        for m, rows in groupby(sorted(task.measured, key=lambda each: each.m), lambda each: each.m):
            is_measured = m in self._pins and self._pins[m].source == MEASURED
            if not is_measured and (pin := decided(self._family, list(rows))):
                self._pins[m] = pin
        cells, chooser = self._cells() if is_range else (None, None)
        runs = [(m, m, pin.proposal, pin.source) for m, pin in self._pins.items()]
        runs += self._runs(cells) if cells is not None else []
        entries = [entry for *span, what, source in runs for entry in entries_of(task.problem, what, source, *span)]
        entries.sort(key=lambda entry: entry["m_min"])
        if not entries:
            raise NoConfigError("no config is legal" + " among those that max_kernels leaves" * bool(task.builds))
        ends = [entry[end] for entry in entries for end in ("m_min", "m_max")]
        inner = [*cells["low"], *cells["row"]["m"]] if cells is not None else []
        rows = self._table_rows(entries, np.unique([*ends, *inner]))
        curve = {
            m: [_time(us), _time(default)]
            for m, us, default in zip(rows["m"].tolist(), rows["time_us"], self._defaults.times(rows["m"]), strict=True)
        }
        for entry in entries:
            pin = self._pins.get(entry["m_min"])
            times = [[pin.time_us, pin.default_us] if pin else curve[entry[end]] for end in ("m_min", "m_max")]
            entry["time_us"], entry["default_us"] = (list(map(_time, each)) for each in zip(*times, strict=True))
        if chooser and task.low < task.high:
            audits = self._audits(entries, chooser)
        return {
            "entries": entries,
            "curve": [[m, *times] for m, times in curve.items()],
            "gaps": _gaps(entries, task.low, task.high),
            "hazards": sorted(
                {
                    f"{self._free.kernels[k].hazards[bit].name}"
                    for k, bits in set(zip(rows["kernel"].tolist(), self._free.hazards(rows).tolist(), strict=True))
                    for bit in range(bits.bit_length())
                    if bits >> bit & 1
                }
            ),
            "searches": [
                _searched(m, result, self._screened.get(m), self._free) for m, result in sorted(self.results.items())
            ],
            "audits": audits,
            "notes": list(dict.fromkeys(note for result in self.results.values() for note in result.notes)),
        }

    def _anchors(self) -> list[int]:
        """The m that get a full search: cells' ends, evenly spaced in log m."""
        task = self._task
        ends = cell_ends(task.low, task.high)
        low, high = (log2(m + _SMALL_M) for m in (task.low, task.high))
        count = ceil((high - low) * _SEARCHES_PER_DOUBLING)
        wanted = [2 ** (high - (high - low) * step / count) - _SMALL_M for step in range(count)] or [task.high]
        return [*(int(ends[abs(ends - m).argmin()]) for m in wanted), *[1] * (task.low == 1)]

    def _search(self, m: int, pooled: bool) -> None:
        task = self._task
        if task.builds:
            self._screened[m] = np.concatenate([self._narrowed(m, build) for build in task.builds])
            self._screened[m].sort(order="time_us", kind="stable")
            return
        search = self._fresh_search(m)
        try:
            result = self.results[m] = search.run()
        except NoConfigError:
            if task.low == task.high or m in task.listed or (task.measures and "space" in vars(search)):
                raise
            self._screened[m] = np.zeros(0, ROW)
            return
        best = result.recommended
        if m in task.listed or task.measures:
            proposal = Proposal(self._family.kernel(best.kernel), best.config)
            self._pins[m] = Pin(proposal, best.source, best.time_us, result.default and result.default.time_us)
        if pooled or "screened" in vars(search):
            self._screened[m] = self._rows_of(search)

    def _fresh_search(self, m: int, **changes: Any) -> Search:
        options = self._task.options  # a sampler object has a state, which must not pass from search to search
        return Search(self._family.at(m), replace(options, sampler=deepcopy(options.sampler), **changes))

    def _narrowed(self, m: int, build: dict[str, Any]) -> np.ndarray:
        if not any(kernel.name == build["kernel"] for kernel in self._family.settings.kernels):
            return np.zeros(0, ROW)
        try:
            rows = self._rows_of(self._fresh_search(m, space={**(self._task.options.space or {}), **build}))
        except NoConfigError:
            return np.zeros(0, ROW)
        return rows[self._family.usable(rows)]

    def _rows_of(self, search: Search) -> np.ndarray:
        screened, rows = search.screened, np.zeros(len(search.screened), ROW)
        kernels = np.array([self._family.kernels.index(kernel) for kernel in search.settings.kernels])
        rows["m"], rows["time_us"] = search.problem.m, screened["time_us"]
        rows["kernel"], rows["config"] = kernels[screened["candidate"]["kernel"]], screened["candidate"]["config"]
        return rows[self._family.search.allow_nz | (rows["config"]["layout"] == FIELDS["layout"].encode("nd"))]

    def _cells(self) -> tuple[np.ndarray, Chooser]:
        task = self._task
        defaults = Defaults(self._family, task.low, task.high) if task.builds else self._defaults
        for _ in range(_FURTHER_SEARCHES):
            ends = cell_ends(task.low, task.high, self._pins)
            pool = Pool(self._family, defaults, [self._screened[m] for m in sorted(self._screened)])
            chooser = Chooser(self._family, defaults, pool.contenders)
            cells = chooser.cells(np.array([task.low, *ends[:-1] + 1]), ends)
            covered = [{"m_min": int(each["low"]), "m_max": int(each["row"]["m"])} for each in cells]
            untried = [high for _, high in _gaps(covered, task.low, task.high) if high not in self._screened]
            if not untried:
                break
            self._search(m := untried[len(untried) // 2], pooled=True)
            if not len(self._screened[m]):
                break
        return cells[~np.isin(cells["low"], list(self._pins))], chooser

    def _runs(self, cells: np.ndarray) -> list[tuple[int, int, Proposal, str]]:
        """Neighbouring cells with one config."""
        rows, keys = cells["row"], identities(moved(cells["row"], 0))
        breaks = np.flatnonzero((keys[1:] != keys[:-1]) | (cells["low"][1:] != rows["m"][:-1] + 1)) + 1
        runs = np.split(cells, breaks) if len(cells) else []
        return [(int(r["low"][0]), int(r["row"]["m"][-1]), self._family.proposal(r["row"][0]), MODEL) for r in runs]

    def _table_rows(self, entries: list[EntryData], ms: np.ndarray) -> np.ndarray:
        """What the entries give at these m, timed."""
        family = self._family
        rows = family.rows(0, [Proposal(family.kernel(each["kernel"]), each["config"]) for each in entries])
        return family.timed(moved(rows[np.searchsorted([each["m_max"] for each in entries], ms)], ms))

    def _audits(self, entries: list[EntryData], chooser: Chooser) -> list[dict[str, Any]]:
        """The table's loss against fresh searches under the model, at random m that took no part in making it."""
        task, audits = self._task, []
        covered = (m for each in entries for m in range(each["m_min"], each["m_max"] + 1))
        unseen = [m for m in covered if m not in self._screened and m not in self._pins]
        random = np.random.default_rng([task.options.seed, task.problem.k, task.problem.n, task.low])
        ms = np.sort(random.choice(unseen, min(_AUDITS, len(unseen)), replace=False)).astype(int)
        for row in self._table_rows(entries, ms):
            search = self._fresh_search(m := int(row["m"]), storage=None)
            search.evaluator = ModelEvaluator()
            fresh = search.run()
            near = chooser.known[chooser.known["m"] >= m]
            near = moved(near[near["m"] == near["m"].min(initial=task.high)], m)
            near = near[self._family.usable(near)]
            # What it would have lost without margins: it knew these configs, and held them back.
            known_us = self._family.timed(near[self._defaults.admitted(near)])["time_us"].min(initial=row["time_us"])
            audits.append(
                {
                    "m": m,
                    "loss": max(0.0, row["time_us"] / fresh.recommended.time_us - 1),
                    "loss_beyond_margin": max(0.0, known_us / fresh.recommended.time_us - 1),
                    "over_default": fresh.default and row["time_us"] / fresh.default.time_us - 1,
                }
            )
        return audits


def _time(time_us: float | None) -> float | None:
    return round(float(time_us), 4) if time_us is not None and isfinite(time_us) else None


def _gaps(entries: list[EntryData], low: int, high: int) -> list[tuple[int, int]]:
    edges = [
        low - 1,
        *(m for span in joined((each["m_min"], each["m_max"]) for each in entries) for m in span),
        high + 1,
    ]
    return [
        (before + 1, after - 1) for before, after in zip(edges[::2], edges[1::2], strict=True) if after > before + 1
    ]


def _searched(m: int, result: SearchResult, screened: np.ndarray | None, family: Family) -> dict[str, Any]:
    board: pd.DataFrame = result.leaderboard
    sound = board[(board["reason"] == "") & board["allowed"] & board["admitted"]]
    top = sound[["kernel", *result.recommended.config]].head(_CANDIDATES_PER_SEARCH).to_dict("records")
    kernel_us = dict(sound.groupby("kernel")["time_us"].min().items())
    for kernel, own in family.by_kernel(screened) if screened is not None and result.best.source == MODEL else ():
        kernel_us.setdefault(kernel.name, float(screened["time_us"][own[0]]))  # type: ignore[index]
    return {
        "m": m,
        "leaderboard": board,
        "source": result.best.source,
        "best_us": _time(result.best.time_us),
        "default_kernel": result.default and result.default.kernel,
        "kernel_us": kernel_us,
        "candidates": [{"kernel": each.pop("kernel"), "config": each} for each in top],
    }
