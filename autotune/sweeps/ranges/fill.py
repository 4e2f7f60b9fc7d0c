"""Works out one task. The result, a *piece* of the table, is plain data that can be saved as JSON."""

from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import Any

import numpy as np

from ascend_kernels.kernel import Proposal
from autotune.evaluators.model import ModelEvaluator
from autotune.sweeps.entries import EntryData, entries_of, rounded
from autotune.sweeps.measurements import decided
from autotune.sweeps.ranges.candidates import Pool
from autotune.sweeps.ranges.defaults import Defaults
from autotune.sweeps.ranges.intervals import CELL, Chooser, cell_ends
from autotune.sweeps.ranges.rows import ROW, Family, identities, moved
from autotune.sweeps.ranges.searches import Searches, anchors, fresh_search
from autotune.sweeps.spans import Span, joined
from autotune.sweeps.tasks import Task
from autotune.table.sources import MEASURED, MODEL
from autotune.tuning.search import Search
from hwmodel.support.errors import NoConfigError

Piece = dict[str, Any]
Done = Sequence[tuple[Task, Piece]]
Outcomes = Sequence[tuple[Task, Piece | str]]  # a text says why the task failed
_FURTHER_SEARCHES = 4  # at m for which the pool has nothing
_AUDITS = 2


def curve_of(piece: Piece) -> np.ndarray:
    """Three rows: the m at the cells' ends, the table's predicted time there, and the default's or NaN."""
    return np.array(piece["curve"], float).T


class PieceMaker:
    def __init__(self, task: Task):
        search = Search(task.problem, task.options)
        self._task, self._family = task, Family(search, task.builds)
        self._defaults = Defaults(Family(search), task.low, task.high)  # whatever max_kernels leaves
        self._contenders = np.zeros(0, ROW)
        self.searches = Searches(task, self._family)

    def make(self) -> Piece:
        task, searches = self._task, self.searches
        fills = task.low < task.high or bool(task.builds)
        for m in sorted({*task.listed, *(anchors(task.low, task.high) if fills else ())}):
            searches.run(m)
        self._pin_measurements()
        cells = self._cells() if fills else np.zeros(0, CELL)
        entries = self._entries(cells)
        ends = [entry[end] for entry in entries for end in ("m_min", "m_max")]
        rows = self._table_rows(entries, np.unique([*ends, *cells["low"], *cells["row"]["m"]]))
        curve = self._curve(rows)
        for entry in entries:
            pin = searches.pins.get(entry["m_min"])
            times = [[pin.time_us, pin.default_us] if pin else curve[entry[end]] for end in ("m_min", "m_max")]
            entry["time_us"], entry["default_us"] = (list(map(rounded, each)) for each in zip(*times, strict=True))
        return {
            "entries": entries,
            "curve": [[m, *times] for m, times in curve.items()],
            "gaps": self._gaps((each["m_min"], each["m_max"]) for each in entries),
            "hazards": self._family.hazard_names(rows),
            "searches": [searches.record(m) for m in sorted(searches.results)],
            "audits": [self._audit(row) for row in self._table_rows(entries, self._unseen(entries))],
            "notes": list(dict.fromkeys(note for result in searches.results.values() for note in result.notes)),
        }

    def _pin_measurements(self) -> None:
        """What the sweep itself measured stands."""
        pins = self.searches.pins
        for m, rows in groupby(sorted(self._task.measured, key=lambda each: each.m), lambda each: each.m):
            if not (m in pins and pins[m].source == MEASURED) and (pin := decided(self._family, list(rows))):
                pins[m] = pin

    def _cells(self) -> np.ndarray:
        task, family, screened = self._task, self._family, self.searches.screened
        defaults = Defaults(family, task.low, task.high) if task.builds else self._defaults
        for _ in range(_FURTHER_SEARCHES):
            ends = cell_ends(task.low, task.high, self.searches.pins)
            pool = Pool(family, defaults, [screened[m] for m in sorted(screened)])
            chooser = Chooser(family, defaults, pool.contenders)
            cells, self._contenders = chooser.cells(np.array([task.low, *ends[:-1] + 1]), ends), chooser.known
            gaps = self._gaps(zip(cells["low"].tolist(), cells["row"]["m"].tolist(), strict=True))
            if not (untried := [high for _, high in gaps if high not in screened]):
                break
            self.searches.run(m := untried[len(untried) // 2])
            if not len(screened[m]):
                break
        return cells[~np.isin(cells["low"], list(self.searches.pins))]

    def _gaps(self, covered: Iterable[Span]) -> list[Span]:
        edges = [self._task.low - 1, *(m for span in joined(covered) for m in span), self._task.high + 1]
        between = zip(edges[::2], edges[1::2], strict=True)
        return [(before + 1, after - 1) for before, after in between if after > before + 1]

    def _entries(self, cells: np.ndarray) -> list[EntryData]:
        runs = [(pin.proposal, pin.source, m, m) for m, pin in self.searches.pins.items()]
        configs = identities(moved(cells["row"], 0))
        breaks = np.flatnonzero((configs[1:] != configs[:-1]) | (cells["low"][1:] != cells["row"]["m"][:-1] + 1)) + 1
        for run in np.split(cells, breaks) if len(cells) else ():
            runs.append((self._family.proposal(run["row"][0]), MODEL, int(run["low"][0]), int(run["row"]["m"][-1])))
        if not runs:
            raise NoConfigError(self.searches.why_empty)
        entries = (entry for run in runs for entry in entries_of(self._task.problem, *run))
        return sorted(entries, key=lambda entry: entry["m_min"])

    def _table_rows(self, entries: list[EntryData], ms: np.ndarray) -> np.ndarray:
        """What the entries give at these m, timed."""
        family = self._family
        rows = family.rows(0, [Proposal(family.kernel(each["kernel"]), each["config"]) for each in entries])
        return family.timed(moved(rows[np.searchsorted([each["m_max"] for each in entries], ms)], ms))

    def _curve(self, rows: np.ndarray) -> dict[int, list[Any]]:
        """The table's and the default's predicted time at each m."""
        times = zip(rows["m"].tolist(), rows["time_us"], self._defaults.times(rows["m"]), strict=True)
        return {m: [rounded(time_us), rounded(default_us)] for m, time_us, default_us in times}

    def _unseen(self, entries: list[EntryData]) -> np.ndarray:
        """Random m at which no search took part in making the table."""
        task, seen = self._task, {*self.searches.screened, *self.searches.pins}
        unseen = [m for each in entries for m in range(each["m_min"], each["m_max"] + 1) if m not in seen]
        random = np.random.default_rng([task.options.seed, task.problem.k, task.problem.n, task.low])
        return np.sort(random.choice(np.array(unseen, int), min(_AUDITS, len(unseen)), replace=False))

    def _audit(self, row: np.void) -> dict[str, Any]:
        """The table's loss against a fresh search under the model."""
        m, time_us = int(row["m"]), float(row["time_us"])
        search = fresh_search(self._task, m, storage=None)
        search.evaluator = ModelEvaluator()
        fresh = search.run()
        # Without margins, the table would have held the fastest config that it knew for this cell.
        known = self._contenders[self._contenders["m"] >= m]
        known = moved(known[known["m"] == known["m"].min(initial=self._task.high)], m)
        known = known[self._family.usable(known)]
        known_us = self._family.timed(known[self._defaults.admitted(known)])["time_us"].min(initial=time_us)
        return {
            "m": m,
            "loss": max(0.0, time_us / fresh.recommended.time_us - 1),
            "loss_beyond_margin": max(0.0, known_us / fresh.recommended.time_us - 1),
            "over_default": time_us / fresh.default.time_us - 1 if fresh.default else 0.0,
        }
