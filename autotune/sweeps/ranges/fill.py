"""Works out one assignment. The result, a *section* of the table, is plain data that can be saved as JSON."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np

from ascend_kernels.batch import NO_KERNEL, Batch
from ascend_kernels.kernel import Proposal
from autotune.accuracy.uncertainty import time_ranges, uncalibrated_marks
from autotune.evaluators.model import ModelEvaluator
from autotune.export.hazards import hazards_between
from autotune.space.settings import Settings
from autotune.sweeps.assignments import Assignment
from autotune.sweeps.entries import FIGURES, EntryData, Pin, entries_of, rounded
from autotune.sweeps.m_ranges import MRange, joined
from autotune.sweeps.measurements import measured_pin
from autotune.sweeps.ranges.candidates import Pool
from autotune.sweeps.ranges.default_intervals import default_intervals
from autotune.sweeps.ranges.filters import DeviceRecord, is_built
from autotune.sweeps.ranges.intervals import Cells, Chooser, cell_ends
from autotune.sweeps.ranges.searches import Searches, anchors, fresh_search
from autotune.table.sources import MEASURED, MODEL
from autotune.tuning.defaults import Defaults
from autotune.tuning.measurements import MeasuredConfigs
from autotune.tuning.policy import Policy
from autotune.tuning.search import Search
from hwmodel.support.errors import NoConfigError

Section = dict[str, Any]
Done = Sequence[tuple[Assignment, Section]]
Outcomes = Sequence[tuple[Assignment, Section | str]]  # a text says why the assignment failed
_FURTHER_SEARCHES = 4  # at m for which the pool has nothing
_LOSS_SAMPLES = 1


def curve_of(section: Section) -> np.ndarray:
    """Gives three rows: the m at the cells' ends, the table's predicted time there, and the default's or NaN."""
    return np.array(section["curve"], float).T[:3]


def figures_at(section: Section, m: int) -> dict[str, float]:
    """Gives the predicted FIGURES at one m, or NaN. Inside a cell, they lie between those at its ends."""
    ms, *columns = np.array(section["curve"], float).T
    values = (column[ms == m][0] if m in ms else np.interp(m, ms, column) for column in columns)
    return dict(zip(FIGURES, map(float, values), strict=True))


class SectionMaker:
    def __init__(self, assignment: Assignment):
        self._assignment, self._search, self._device = (
            assignment,
            Search(assignment.problem, assignment.options),
            DeviceRecord(),
        )
        filters: list[Callable[[Batch], np.ndarray]] = (
            [partial(is_built, assignment.builds)] if assignment.builds else []
        )
        if assignment.measures or assignment.measured:
            filters.append(self._device.allows)
        self._settings: Settings = replace(self._search.settings, filters=filters)
        self._policy = self._search.policy
        self._known = Batch.of(assignment.problem, [], self._settings.offered)  # all candidates of the range
        self.searches = Searches(assignment, self._settings, self._device)

    def make(self) -> Section:
        assignment, searches = self._assignment, self.searches
        fills = assignment.low < assignment.high or bool(assignment.builds)
        for m in sorted({*assignment.listed, *(anchors(assignment.low, assignment.high) if fills else ())}):
            searches.run(m)
        notes = self._pin_measurements()
        fills = fills or assignment.low not in searches.pins
        cells = self._fill() if fills else Cells(np.zeros(0, int), self._known)
        entries = self._entries(cells)
        ends = [entry[end] for entry in entries for end in ("m_min", "m_max")]
        rows = self._table_at(entries, np.unique([*ends, *cells.lows, *cells.highs])).timed()
        curve = self._curve(rows)
        self._add_figures(entries, curve, rows)
        hazards = self._add_hazards(entries)
        return {
            "entries": entries,
            "curve": [list(point) for point in zip(rows.m.tolist(), *curve.values(), strict=True)],
            "defaults": default_intervals(self._search.defaults, rows.m, searches.pins),
            "remarks": self._remarks(),
            "gaps": self._gaps((each["m_min"], each["m_max"]) for each in entries),
            "hazards": hazards,
            "searches": [searches.record(m) for m in sorted(searches.results)],
            "audits": [self._loss_at(m, entries) for m in self._unseen(entries).tolist()],
            "notes": list(dict.fromkeys([*notes, *(n for result in searches.results.values() for n in result.notes)])),
        }

    def _remarks(self) -> list[dict[str, Any]]:
        """Gives what a search would have printed about its choice, for each m whose entry is that choice."""
        results, pins = self.searches.results, self.searches.pins
        chosen = (m for m in sorted(results.keys() & pins.keys()) if pins[m] == Pin.of(results[m], self._settings))
        return [{"m": m, "sentences": results[m].remarks()} for m in chosen]

    def _pin_measurements(self) -> list[str]:
        """Lets the user's file of measurements decide its m, except where the sweep has measured for itself.

        Gives notes on the measurements that decide nothing.
        """
        assignment, pins = self._assignment, self.searches.pins
        at_each_m, unheeded = [], Counter[str]()
        for m, rows in groupby(sorted(assignment.measured, key=lambda each: each.m), lambda each: each.m):
            policy = Search(assignment.problem.with_sizes(m=m), assignment.options).policy
            at_each_m.append((m, policy, measured := MeasuredConfigs.of(policy, list(rows))))
            self._device.add(measured.batch)
        for m, pin in list(pins.items()):
            pinned = Batch.of(assignment.problem.with_sizes(m=m), [pin.proposal], self._settings.offered)
            if pin.source == MODEL and not self._device.allows(pinned)[0]:
                del pins[m]
        for m, policy, measured in at_each_m:
            if measured.trials and not (m in pins and pins[m].source == MEASURED):
                decided, why_not = measured_pin(policy, self._settings, measured)
                pins |= {m: decided} if decided else {}
                unheeded[why_not] += len(measured.trials)
        return [
            f"{assignment}: {count} measured configs decide no entry, as {why}."
            for why, count in unheeded.items()
            if why
        ]

    def _fill(self) -> Cells:
        """Chooses a config for each m that is not pinned, searching further where the pool has none."""
        assignment, search, screened = self._assignment, self._search, self.searches.screened
        for _ in range(_FURTHER_SEARCHES):
            if self._settings.filters:
                defaults = Defaults(assignment.problem, search.target, self._settings, assignment.options.baseline)
                self._policy = Policy(defaults, assignment.options.min_gain)
            ends = cell_ends(assignment.low, assignment.high, self.searches.pins)
            pooled = [screened[m] for m in sorted(screened)]
            if self._settings.filters:
                pooled = [rows[self._settings.usable(rows)] for rows in pooled]
            chooser = Chooser(self._policy, Pool(self._policy, pooled).candidates)
            cells, self._known = chooser.cells(np.array([assignment.low, *ends[:-1] + 1]), ends), chooser.known
            gaps = self._gaps(zip(cells.lows.tolist(), cells.highs.tolist(), strict=True))
            if not (untried := [high for _, high in gaps if high not in screened]):
                break
            self.searches.run(m := untried[len(untried) // 2])
            if not len(screened[m]):
                break
        return cells[~np.isin(cells.lows, list(self.searches.pins))]

    def _gaps(self, covered: Iterable[MRange]) -> list[MRange]:
        edges = [
            self._assignment.low - 1,
            *(m for m_range in joined(covered) for m in m_range),
            self._assignment.high + 1,
        ]
        between = zip(edges[::2], edges[1::2], strict=True)
        return [(before + 1, after - 1) for before, after in between if after > before + 1]

    def _entries(self, cells: Cells) -> list[EntryData]:
        runs = [(pin.proposal, pin.source, m, m) for m, pin in self.searches.pins.items()]
        configs, highs = cells.rows.config_labels, cells.highs
        breaks = np.flatnonzero((configs[1:] != configs[:-1]) | (cells.lows[1:] != highs[:-1] + 1)) + 1
        for run in np.split(np.arange(len(cells)), breaks) if len(cells) else ():
            runs.append((cells.rows.proposal(run[0]), MODEL, int(cells.lows[run[0]]), int(highs[run[-1]])))
        if not runs:
            raise NoConfigError(self.searches.why_empty)
        entries = (entry for run in runs for entry in entries_of(self._assignment.problem, *run))
        return sorted(entries, key=lambda entry: entry["m_min"])

    def _table_at(self, entries: list[EntryData], ms: np.ndarray) -> Batch:
        """Gives the entries' configs at these m, which they must cover."""
        proposals = [
            Proposal(self._settings.kernel(each["target"], each["kernel"]), each["config"]) for each in entries
        ]
        rows = Batch.of(self._assignment.problem, proposals, self._settings.offered)
        return rows[np.searchsorted([each["m_max"] for each in entries], ms)].at(ms)

    def _curve(self, rows: Batch) -> dict[str, list[float | None]]:
        """Gives the predicted FIGURES of the table's rows. Gains are over the default, whatever max_kernels leaves."""
        times, gains = time_ranges(rows), self._search.policy.gains(rows)
        columns = (rows.time_us, self._search.defaults.at(rows.m).time_us, *times[1:], gains.low, gains.high)
        return {name: list(map(rounded, column)) for name, column in zip(FIGURES, columns, strict=True)}

    def _add_figures(self, entries: list[EntryData], curve: dict[str, list[float | None]], rows: Batch) -> None:
        """Gives each entry its figures at both ends, what its gain is over, and what no measurement backs."""
        defaults, marks = self._search.defaults.at(rows.m), uncalibrated_marks(rows)
        for entry in entries:
            ends = np.searchsorted(rows.m, [entry["m_min"], entry["m_max"]]).tolist()
            if entry["source"] == MEASURED:
                pin = self.searches.pins[entry["m_min"]]
                measured = [pin.time_us, pin.default_us, None, None, *(pin.gain_range or (None, None))]
                entry |= {name: [rounded(value)] * 2 for name, value in zip(FIGURES, measured, strict=True)}
                entry |= {"uncalibrated": [], "checked": pin.checked}
            else:
                entry |= {name: [column[end] for end in ends] for name, column in curve.items()}
                entry |= {"uncalibrated": marks[ends[0]], "checked": False}
            index = defaults.kernel_index[ends[0]]
            kernel = rows.kernels[rows.kernel_index[ends[0]] if index == NO_KERNEL else index]
            entry["gain_over"] = self._search.defaults.describe(kernel) if any(entry["default_us"]) else None

    def _add_hazards(self, entries: list[EntryData]) -> list[str]:
        """Gives each entry the hazards that it has at any of its m, and returns the names of all."""
        names: set[str] = set()
        for kernel in self._settings.offered:
            if own := [each for each in entries if (each["target"], each["kernel"]) == (kernel.target, kernel.name)]:
                configs, ends = [each["config"] for each in own], [(each["m_min"], each["m_max"]) for each in own]
                for entry, found in zip(
                    own, hazards_between(self._assignment.problem, kernel, configs, ends), strict=True
                ):
                    entry["hazards"] = list(found.values())
                    names.update(found)
        return sorted(names)

    def _unseen(self, entries: list[EntryData]) -> np.ndarray:
        """Draws m at which no search took part in making the table."""
        assignment, seen = self._assignment, {*self.searches.screened, *self.searches.pins}
        unseen = [m for each in entries for m in range(each["m_min"], each["m_max"] + 1) if m not in seen]
        random = np.random.default_rng(
            [assignment.options.seed, assignment.problem.k, assignment.problem.n, assignment.low]
        )
        return np.sort(random.choice(np.array(unseen, int), min(_LOSS_SAMPLES, len(unseen)), replace=False))

    def _loss_at(self, m: int, entries: list[EntryData]) -> dict[str, Any]:
        """Compares the table with a fresh search under the model."""
        time_us = float(self._table_at(entries, np.array([m])).timed().time_us[0])
        search = fresh_search(self._assignment, m, storage=None)
        search.evaluator = ModelEvaluator()  # after the assignment's own evaluator has said which kernels it can run
        fresh = search.run()
        # Without margins, the table would have held the fastest config that it knew for this cell.
        above = self._known.m[self._known.m >= m]
        known = self._known[self._known.m == above.min(initial=self._assignment.high)].at(m)
        known = known[self._settings.usable(known)]
        known_us = known[self._policy.admitted(known)].timed().time_us.min(initial=time_us)
        return {
            "m": m,
            "loss": max(0.0, time_us / fresh.recommended.time_us - 1),
            "loss_beyond_margin": max(0.0, known_us / fresh.recommended.time_us - 1),
            "over_default": time_us / fresh.default_us - 1 if fresh.default_us else 0.0,
        }
