"""Carries configs that full searches found at a few m over to many other m.

A tile's buffering suits any m, while its tail split, edge merge and cores suit only a few. So the pooled tiles get
their schedules from the search's own ladders again, the roofline ranks them, and the timer takes the leaders. Those
then try more schedules, and the bufferings that did best in the searches.

The tuned numbers here were set with `benchmarks/table.py`, as the least effort that keeps a table's loss in bounds.
"""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from ascend_kernels.batch import Batch
from ascend_kernels.columns import Columns
from ascend_kernels.config import fields_with
from ascend_kernels.emit.memory_map import row_granule
from ascend_kernels.emit.tile_grid import cuts_k
from ascend_kernels.field import Role
from ascend_kernels.kernel import LADDER, Kernel
from ascend_kernels.labels import first_of_each, labels_of, rank_within
from ascend_kernels.problem_record import shape_of
from ascend_kernels.timing.roofline import physical_limits, roofline
from autotune.samplers.screening import LARGE_OUTPUT, TILE_FIELDS
from autotune.space.ladders import LADDERS
from autotune.space.space import SCHEDULE_AXES
from autotune.tuning.policy import Policy
from hwmodel.support.compiled import Ints, ceil_div, round_up

# These stay neutral while tiles are ranked.
_FINE_SCHEDULE = ("cores", "merge_m", "merge_m_size", "merge_n", "merge_n_size")
_TILES_RANKED, _TILES_TIMED = 48, 24  # at each m
_ROUNDS = ((4, 10), (1, 32))  # leaders at each m, and the schedules that each tries
_LEADERS_PER_SEARCH, _SCHEDULES_PER_WINNER = 6, 2
_LARGE_OUTPUT_SAVING = 3  # large products are slow to time and the roofline ranks them well, so fewer are timed
_BUFFERING = fields_with(Role.BUFFERING)
_BUFFERINGS_KEPT, _BUFFERINGS_TIMED = 48, 8  # in the pool, and for each leader
_MORE_ROWS = (16, 32, 48, 64, 80)  # than a pooled tile has
_M_AT_ONCE = 64
_LOW_MARGIN = 0.02  # a tile other than the default's is taken to need more than this quantile of the searched margins


class Pool:
    """What the full searches timed."""

    def __init__(self, policy: Policy, screened: Sequence[Batch]):
        """Each batch holds the rows of one m, fastest first, and the m rise."""
        self._policy, self._settings, self._problem = policy, policy.defaults.settings, policy.defaults.problem
        self._nothing = Batch.of(self._problem, [], self._settings.offered)
        judged = ((rows, policy.objections(rows)) for rows in screened if len(rows))
        searched = [rows[objections == objections.min()] for rows, objections in judged]
        self._winners = [self._leaders(rows, policy.replacing_us(rows), _LEADERS_PER_SEARCH) for rows in searched]
        # Each tile keeps the buffering that came closest to its roofline, against what was usual at its m.
        slacks = [rows.time_us / roofline(rows.problem, rows.columns).rounded_us for rows in searched]
        order = np.argsort(np.concatenate([[], *(slack / slack[0] for slack in slacks)]), kind="stable")
        pooled = self._nothing.join(*searched)
        margins = policy.margins(pooled[~self._has_default_tile(pooled)])
        self._margin_of_other_tiles = np.quantile(margins, _LOW_MARGIN) if len(margins) else policy.min_gain
        self._tiles = pooled[order[first_of_each(_tile_labels(pooled)[order])]]
        bufferings = labels_of(pooled.field_labels(_BUFFERING), pooled.kernel_index)
        self._bufferings = pooled[order[first_of_each(bufferings[order])][:_BUFFERINGS_KEPT]]
        self._tiles = self._tiles.join(self._taller(self._tiles))

    def candidates(self, ms: np.ndarray) -> Batch:
        """Gives timed rows that are usable at these m, which rise. The defaults are left out."""
        policy, problem = self._policy, self._problem.with_sizes(m=ms)
        floor_us = reduce(np.maximum, physical_limits(problem).values()) + problem.chip.timing["launch_us"]
        most_gain = 1 - floor_us / policy.time_to_beat_us(ms)
        ms, open_ms = ms[most_gain > policy.min_gain], ms[most_gain > self._margin_of_other_tiles]
        if not len(ms) or not self._winners:
            return self._nothing
        promising = [self._promising_tiles(open_ms[at : at + _M_AT_ONCE]) for at in range(0, len(open_ms), _M_AT_ONCE)]
        nearby = self._nearby_winners(ms)
        rows = self._tried(self._nothing, nearby.join(*promising, self._rescheduled(nearby, _SCHEDULES_PER_WINNER)))
        replacing_us = policy.replacing_us(rows)
        defaults = policy.defaults.fallbacks(ms)
        defaults = defaults[np.isfinite(defaults.time_us)]
        for leaders, schedules in _ROUNDS:
            starts = self._leaders(rows, replacing_us, leaders).join(defaults).distinct()
            rebuffered = self._rebuffered(self._ahead(starts), _BUFFERINGS_TIMED)
            new = self._tried(rows, self._rescheduled(starts, schedules).join(rebuffered))
            rows, replacing_us = rows.join(new), np.concatenate([replacing_us, policy.replacing_us(new)])
            defaults = self._nothing
        return rows

    def _tried(self, known: Batch, rows: Batch) -> Batch:
        """Times the rows that are usable and not yet known, unless even their roofline would not clear a margin."""
        policy, rows = self._policy, rows[~np.isin(rows.labels, known.labels)].distinct()
        with np.errstate(all="ignore"):  # an illegal row may divide by zero
            least_us = roofline(rows.problem, rows.columns).time_us + rows.problem.chip.timing["launch_us"]
        margins = np.where(self._has_default_tile(rows), policy.min_gain, self._margin_of_other_tiles)
        rows = rows[least_us < policy.time_to_beat_us(rows.m) * (1 - margins)]
        return rows[self._settings.usable(rows)].timed()

    def _has_default_tile(self, rows: Batch) -> np.ndarray:
        return rows.field_labels(TILE_FIELDS) == self._policy.defaults.fallbacks(rows.m).field_labels(TILE_FIELDS)

    def _leaders(self, rows: Batch, replacing_us: np.ndarray, count: int) -> Batch:
        """Gives, at each m, the best rows of the fastest tiles, and of the surest that may be recommended."""
        by_time, m, chosen = np.argsort(rows.time_us, kind="stable"), rows.m, []
        tiles = labels_of(_tile_labels(rows), m)
        by_assurance = np.argsort(replacing_us, kind="stable")[: np.isfinite(replacing_us).sum()]
        for own, most in ((by_time, count), (by_assurance, ceil_div(count, 2))):
            own = own[first_of_each(tiles[own])]
            chosen.append(own[rank_within(m[own]) < np.maximum(1, self._affordable(most, m[own]))])
        places = np.concatenate(chosen)
        return rows[places[first_of_each(places)]]

    def _nearby_winners(self, ms: np.ndarray) -> Batch:
        """Gives, at each m, the leaders of the searches just below and above it."""
        edges = [0, *(rows.m[0] for rows in self._winners), np.inf]
        near = (ms[(edges[place] < ms) & (ms < edges[place + 2])] for place in range(len(self._winners)))
        rows = Batch.join(*(winners.at_each(own) for winners, own in zip(self._winners, near, strict=True)))
        return rows.join(self._with_even_rows(rows)).distinct()

    def _with_even_rows(self, rows: Batch) -> Batch:
        """Lowers each tile as far as it can go without needing another row of tiles."""
        if "base_m" in self._settings.codes or self._problem.groups > 1:
            return rows
        height = ceil_div(rows.m, ceil_div(rows.m, rows.configs["base_m"]))
        return rows.with_fields(
            base_m=round_up(height, row_granule(shape_of(self._problem), not self._problem.trans_a))
        )

    def _promising_tiles(self, ms: np.ndarray) -> Batch:
        """Gives, at each m, the pooled tiles with the lowest roofline, each with its best schedule."""
        rows = self._tiles.at_each(ms)
        rows = rows.join(self._with_even_rows(rows))
        rows = self._rescheduled(rows[first_of_each(labels_of(_tile_labels(rows), rows.m))], 1, _FINE_SCHEDULE)
        rows = self._rescheduled(_fastest_at_each_m(rows, _TILES_RANKED), 1)
        rows = rows[self._settings.usable(rows)]
        return _fastest_at_each_m(rows, self._affordable(_TILES_TIMED, rows.m))

    def _affordable(self, count: int, m: np.ndarray) -> np.ndarray:
        is_large = self._problem.batch * self._problem.n * m > LARGE_OUTPUT
        return np.where(is_large, count // _LARGE_OUTPUT_SAVING, count)

    def _ahead(self, rows: Batch) -> Batch:
        """Picks the timed rows that beat the default with another tile."""
        return rows[(rows.time_us < self._policy.time_to_beat_us(rows.m)) & ~self._has_default_tile(rows)]

    def _rebuffered(self, rows: Batch, count: int) -> Batch:
        """Gives each row with the `count` best pooled bufferings that fit it."""
        owner, donor = np.nonzero(rows.kernel_index[:, None] == self._bufferings.kernel_index)
        rows = rows[owner].with_fields(**{name: self._bufferings.configs[name][donor] for name in _BUFFERING})
        fits = np.flatnonzero(rows.legal())
        return rows[fits[rank_within(owner[fits]) < count]]

    def _taller(self, tiles: Batch) -> Batch:
        """Gives taller tiles that are legal and new. A search lists only the heights that suit its own m."""
        if "base_m" in self._settings.codes or self._problem.groups > 1:
            return self._nothing
        tiles = self._rescheduled(tiles.at(self._problem.m), 1, SCHEDULE_AXES)
        rows = Batch.join(*(tiles.with_fields(base_m=tiles.configs["base_m"] + more) for more in _MORE_ROWS))
        rows = rows[~np.isin(_tile_labels(rows), _tile_labels(tiles))]
        rows = rows[first_of_each(_tile_labels(rows))]
        return rows[rows.legal()].join(self._rebuffered(rows[~rows.legal()], 1))

    def _rescheduled(self, rows: Batch, count: int, neutral: Sequence[str] = ()) -> Batch:
        """Gives each row with its `count` most promising schedules at its m. The times are the roofline's bounds."""
        found = []
        for kernel, _, own in rows.by_kernel():
            owner, codes = self._schedules(kernel, own, neutral)
            problem = self._problem.with_sizes(m=own.m[owner])
            with np.errstate(all="ignore"):  # an illegal row may divide by zero
                bounds = roofline(problem, Columns(problem, codes, kernel.derived)).rounded_us
            best = np.lexsort((bounds, owner))
            best = best[rank_within(owner[best]) < count]
            problem = self._problem.with_sizes(m=problem.m[best])  # type: ignore[index]
            configs = kernel.records(problem, {name: column[best] for name, column in codes.items()}, len(best))
            found.append(Batch.of_kernel(problem, kernel, configs, rows.kernels).with_times(bounds[best]))
        return self._nothing.join(*found)

    def _schedules(self, kernel: Kernel, rows: Batch, neutral: Sequence[str]) -> tuple[np.ndarray, dict[str, Ints]]:
        """Crosses each row with the schedule ladders at its m. Gives the row that each result comes from, too."""
        laddered = [name for name in SCHEDULE_AXES if kernel.tunes.get(name, ()) is LADDER and name in LADDERS]
        codes = {name: rows.configs[name] for name in kernel.tunes if name not in laddered}
        owner, m = np.arange(len(rows)), rows.m
        for name in laddered:
            if name in self._settings.codes:
                rungs, useful = np.array(self._settings.codes[name])[:, None], True
            elif name in neutral:
                continue
            else:
                problem = self._problem.with_sizes(m=m[owner])
                with np.errstate(all="ignore"):
                    rungs, useful = LADDERS[name](problem, Columns(problem, codes, kernel.derived))
            rungs = np.broadcast_to(rungs, (len(rungs), len(owner)))
            rung, row = np.nonzero(np.broadcast_to(useful, rungs.shape))
            owner, codes = owner[row], {each: column[row] for each, column in codes.items()} | {name: rungs[rung, row]}
        return owner, codes


def _fastest_at_each_m(rows: Batch, count: Ints) -> Batch:
    order = np.argsort(rows.time_us, kind="stable")
    return rows[order[rank_within(rows.m[order]) < np.broadcast_to(count, len(rows))[order]]]


def _tile_labels(rows: Batch) -> np.ndarray:
    """Labels rows by their tile and by how they share out the work, whatever their kernel."""
    c = rows.columns
    return labels_of(rows.field_labels((*TILE_FIELDS, "k_cut", "full_load", "layout")), cuts_k(c) * c.algorithm)
