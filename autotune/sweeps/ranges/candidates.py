"""Carries configs that full searches found at a few m over to many other m.

A tile's buffering suits any m, while its tail split, edge merge and cores suit only a few. So the pooled tiles get
their schedules from the search's own ladders again, the roofline ranks them, and the timer takes the leaders.
"""

from collections.abc import Sequence

import numpy as np

from ascend_kernels.columns import Columns
from ascend_kernels.config import BODY_FIELDS, FIELDS
from ascend_kernels.emit.memory_map import row_granule
from ascend_kernels.emit.tile_grid import cuts_k
from ascend_kernels.kernel import LADDER, Kernel
from ascend_kernels.problem_record import shape_of
from ascend_kernels.timing.roofline import physical_limits, roofline
from autotune.samplers.screening import LARGE_OUTPUT, rank_within
from autotune.space.ladders import LADDERS
from autotune.space.space import SCHEDULE_AXES
from autotune.sweeps.ranges.defaults import Defaults
from autotune.sweeps.ranges.rows import ROW, Family, crossed, distinct, identities, moved
from hwmodel.support.compiled import Ints, ceil_div, round_up

_MERGES = ("merge_m", "merge_m_size", "merge_n", "merge_n_size")
_PLAIN_SCHEDULE = ("cores", *_MERGES)  # left at their neutral values while tiles are ranked
_BUFFERING = tuple(name for name in BODY_FIELDS if name not in ("base_m", "base_n"))
_HABITS = ("order", "shuffle_k", "preload")
_TILES_TIMED = 24
_ROUNDS = ((4, 10, 8), (1, 32, 32))  # leaders at each m, and the schedules and bufferings that each tries
_LEADERS_PER_SEARCH = 6
_M_AT_ONCE = 64


class Pool:
    """What the full searches timed."""

    def __init__(self, family: Family, defaults: Defaults, screened: Sequence[np.ndarray]):
        """Each array holds the rows of one m, fastest first, and the m rise."""
        self._family, self._defaults = family, defaults
        masks = ((rows, defaults.admitted(rows)) for rows in screened if len(rows))
        self._searched = [rows[admitted] if admitted.any() else rows for rows, admitted in masks]
        self._winners = [self._leaders(rows, defaults.clear(rows), _LEADERS_PER_SEARCH) for rows in self._searched]
        self._bodies = np.concatenate([np.zeros(0, ROW), *self._searched])
        slack = [rows["time_us"] / self._bound(rows) for rows in self._searched]
        # Those first that came closest to their roofline, against what was usual at their m.
        self._bodies = self._bodies[np.argsort(np.concatenate([[], *(s / s[0] for s in slack)]), kind="stable")]
        self._bodies = self._bodies[rank_within(_labels(self._bodies, (*BODY_FIELDS, *_HABITS))) == 0]
        self._tiles = self._bodies[rank_within(self._tile_labels(self._bodies)) == 0]

    def contenders(self, ms: np.ndarray) -> np.ndarray:
        """Timed rows that are usable at these m, which rise. The defaults are left out."""
        family, default_us = self._family, self._defaults.times(ms)
        ms = ms[
            np.maximum(*physical_limits(family.at(ms)).values()) < default_us * (1 - family.search.options.min_gain)
        ]
        if not len(ms) or not self._searched:
            return np.zeros(0, ROW)
        blocks = np.array_split(ms, ceil_div(len(ms), _M_AT_ONCE))
        rows = np.concatenate([self._promising_tiles(block) for block in blocks])
        nearby = self._nearby_winners(ms)
        rows = self._tried(np.zeros(0, ROW), np.concatenate([rows, nearby, self._rescheduled(nearby, 2)]))
        clear = self._defaults.clear(rows)
        defaults = self._defaults.rows(ms)
        for leaders, schedules, bufferings in _ROUNDS:
            for vary, count in ((self._rescheduled, schedules), (self._rebuffered, bufferings)):
                starts = distinct(np.concatenate([self._leaders(rows, clear, leaders), defaults]))
                new = self._tried(rows, vary(starts, count))
                rows, clear = np.concatenate([rows, new]), np.concatenate([clear, self._defaults.clear(new)])
            defaults = defaults[:0]
        return rows

    def _tried(self, known: np.ndarray, rows: np.ndarray) -> np.ndarray:
        rows = distinct(rows[~np.isin(identities(rows), identities(known))])
        return self._family.timed(rows[self._family.usable(rows)])

    def _leaders(self, rows: np.ndarray, clear: np.ndarray, count: int) -> np.ndarray:
        """At each m the best rows of the fastest tiles, and of the fastest among those that may be recommended."""
        chosen = []
        for own, most in ((rows, count), (rows[clear], (count + 1) // 2)):
            own = own[np.argsort(own["time_us"], kind="stable")]
            own = own[rank_within(self._tile_labels(own) * 2**33 + own["m"]) == 0]
            chosen.append(own[rank_within(own["m"]) < np.maximum(1, self._share(most, own["m"]))])
        return distinct(np.concatenate(chosen))

    def _nearby_winners(self, ms: np.ndarray) -> np.ndarray:
        """The leaders of the searches just below and above each m."""
        searched = [rows["m"][0] for rows in self._winners]
        edges = [0, *searched, np.inf]
        near = (ms[(edges[place] < ms) & (ms < edges[place + 2])] for place in range(len(searched)))
        rows = np.concatenate([crossed(winners, own) for winners, own in zip(self._winners, near, strict=True)])
        return distinct(np.concatenate([rows, self._evened(rows)]))

    def _evened(self, rows: np.ndarray) -> np.ndarray:
        """With the lowest tile that needs no more rows of tiles."""
        problem, rows = self._family.search.problem, rows.copy()
        if "base_m" not in self._family.settings.codes:
            height = ceil_div(rows["m"], ceil_div(rows["m"], rows["config"]["base_m"]))
            rows["config"]["base_m"] = round_up(height, row_granule(shape_of(problem), not problem.trans_a))
        return rows

    def _promising_tiles(self, ms: np.ndarray) -> np.ndarray:
        rows = crossed(self._tiles, ms)
        rows = np.concatenate([rows, self._evened(rows)])
        rows = rows[rank_within(self._tile_labels(rows) * 2**33 + rows["m"]) == 0]
        rows = self._rescheduled(rows, 1, neutral=_PLAIN_SCHEDULE)
        rows = rows[np.argsort(rows["time_us"], kind="stable")]
        rows = rows[rank_within(rows["m"]) < 2 * _TILES_TIMED]
        rows = self._rescheduled(rows, 1)
        rows = rows[self._family.usable(rows)]
        rows = rows[np.argsort(rows["time_us"], kind="stable")]
        return rows[rank_within(rows["m"]) < self._share(_TILES_TIMED, rows["m"])]

    def _share(self, count: int, m: np.ndarray) -> np.ndarray:
        """Fewer for large products, which are slow to time and which the roofline ranks well."""
        problem = self._family.search.problem
        return np.where(problem.batch * problem.n * m > LARGE_OUTPUT, count // 3, count)

    def _rescheduled(self, rows: np.ndarray, count: int, neutral: Sequence[str] = ()) -> np.ndarray:
        """Each row with its `count` most promising schedules at its m. `time_us` holds the roofline's bound."""
        found = [rows[:0]]
        for kernel, own in self._family.by_kernel(rows):
            m, codes = self._schedules(kernel, rows[own], neutral)
            owner, problem = codes.pop("owner"), self._family.at(m)
            bounds = roofline(problem, Columns(problem, codes, kernel.derived)).rounded_us
            best = np.lexsort((bounds, owner))
            best = best[rank_within(owner[best]) < count]
            bodies = rows["config"][own[owner[best]]]
            chosen = {name: bodies[name] for name in kernel.tunes if name not in SCHEDULE_AXES}
            found.append(self._family.completed(kernel, m[best], chosen | {n: c[best] for n, c in codes.items()}))
            found[-1]["time_us"] = bounds[best]
        return np.concatenate(found)

    def _schedules(
        self, kernel: Kernel, rows: np.ndarray, neutral: Sequence[str]
    ) -> tuple[np.ndarray, dict[str, Ints]]:
        """Each row crossed with the schedule ladders at its m. "owner" says which row a schedule belongs to."""
        settings, m = self._family.settings.codes, rows["m"]
        laddered = [name for name in SCHEDULE_AXES if kernel.tunes.get(name, ()) is LADDER]
        codes = {name: rows["config"][name] for name in kernel.tunes if name not in laddered}
        codes["owner"] = np.arange(len(rows))
        for name in laddered:
            if name in settings:
                rungs, useful = np.array(settings[name])[:, None], True
            elif name in neutral:
                continue
            else:
                with np.errstate(all="ignore"):
                    rungs, useful = LADDERS[name](
                        self._family.at(m), Columns(self._family.at(m), codes, kernel.derived)
                    )
            rungs = np.broadcast_to(rungs, (len(rungs), len(m)))
            rung, row = np.nonzero(np.broadcast_to(useful, rungs.shape))
            m, codes = m[row], {each: column[row] for each, column in codes.items()} | {name: rungs[rung, row]}
        return m, codes

    def _rebuffered(self, rows: np.ndarray, count: int) -> np.ndarray:
        """Each row with the kernel and buffering of `count` pooled configs of its own tile, or of those nearest."""
        found = [rows[:0]]
        labels, donors = self._tile_labels(rows), self._bodies
        donor_niches, bufferings = self._niches(donors), _labels(donors, (*_BUFFERING, *_HABITS))
        sides = np.log2([donors["config"]["base_m"], donors["config"]["base_n"]])
        for label in np.unique(labels):
            own = rows[labels == label]
            tile = np.log2([own["config"]["base_m"][:1], own["config"]["base_n"][:1]])
            # A larger tile's buffering fits too; a smaller one's may not.
            distance = np.where(sides >= tile, sides - tile, 3 * (tile - sides)).sum(axis=0)
            distance += np.arange(len(donors)) / len(donors)
            order = np.argsort(distance, kind="stable")
            order = order[donor_niches[order] == self._niches(own[:1])][: 16 * count]
            chosen = donors[order[rank_within(bufferings[order]) == 0][:count]]
            new = own.repeat(len(chosen))
            new["kernel"] = np.tile(chosen["kernel"], len(own))
            for name in (*_BUFFERING, *_HABITS):
                new["config"][name] = np.tile(chosen["config"][name], len(own))
            found.append(new)
        return np.concatenate(found)

    def _bound(self, rows: np.ndarray) -> np.ndarray:
        problem = self._family.at(rows["m"])
        return roofline(problem, Columns.of(problem, rows["config"])).rounded_us

    def _niches(self, rows: np.ndarray) -> np.ndarray:
        """Configs that share out their work in the same way."""
        c = Columns.of(self._family.search.problem, rows["config"])
        return ((cuts_k(c) * c.algorithm * 4 + c.k_cut) * 4 + c.full_load) * 2 + c.layout

    def _tile_labels(self, rows: np.ndarray) -> np.ndarray:
        return (self._niches(rows) * 256 + rows["config"]["base_m"] // 16) * 4096 + rows["config"]["base_n"]


def _labels(rows: np.ndarray, names: Sequence[str]) -> np.ndarray:
    """Equal for rows of one kernel that agree in these fields."""
    rows = moved(rows, 0)
    for name in FIELDS.keys() - set(names):
        rows["config"][name] = 0
    return identities(rows)
