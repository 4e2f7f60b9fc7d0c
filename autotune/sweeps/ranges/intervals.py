"""Chooses a config for every m of a range.

Tile counts and edge merges change only every 16 rows, so the range is cut into *cells* of that size, each decided at
its highest m. A cell whose choice does not hold for all of its m is cut in two and decided again.

The tuned numbers here were set with `benchmarks/table.py`.
"""

from collections.abc import Callable, Collection, Hashable
from dataclasses import dataclass

import numpy as np

from ascend_kernels.batch import Batch
from ascend_kernels.labels import first_of_each, rank_within
from autotune.tuning.policy import Policy, fault
from hwmodel.formats import FRACTAL

Candidates = Callable[[np.ndarray], Batch]  # rising m -> timed rows that are usable there

# A cell is cut if its config, at the lowest m, takes this many times as long as:
_MOST_OVER_DEFAULT = 1.01
_MOST_OVER_RIVAL = 1.04  # the best of the next fastest rows
_MOST_OVER_HIGHEST = 1.02  # it takes at a round highest m, whose loads are aligned
_RIVALS = 4
_CARRIED_LOSS = 1.005  # a config goes on into the next cell if it is no slower than this against that cell's own
_CELLS_AHEAD = 16


@dataclass(frozen=True)
class Cells:
    lows: np.ndarray
    rows: Batch  # each cell's config, timed at its highest m

    def __len__(self) -> int:
        return len(self.lows)

    def __getitem__(self, places: np.ndarray) -> "Cells":
        return Cells(self.lows[places], self.rows[places])

    @property
    def highs(self) -> np.ndarray:
        return self.rows.m

    def join(self, *others: "Cells") -> "Cells":
        return Cells(np.concatenate([each.lows for each in (self, *others)]), self.rows.join(*(c.rows for c in others)))

    def at_every_m(self) -> tuple[Batch, np.ndarray]:
        """Gives each cell's config at each of its m, and the cell that each row belongs to."""
        owner = np.arange(len(self)).repeat(self.highs - self.lows + 1)
        return self.rows[owner].at(self.lows[owner] + rank_within(owner)), owner


def cell_ends(low: int, high: int, alone: Collection[int] = ()) -> np.ndarray:
    """Gives the highest m of each cell. Each m of `alone` has a cell to itself."""
    ends = [1, 2, 4, 8, *range(low + -low % FRACTAL, high, FRACTAL), high, *alone, *(m - 1 for m in alone)]
    return np.array(sorted({m for m in ends if low <= m <= high}))


class Chooser:
    def __init__(self, policy: Policy, candidates: Candidates):
        self._policy, self._defaults, self._candidates = policy, policy.defaults, candidates
        self._usable = policy.defaults.settings.usable
        self._passed: dict[int, bool] = {}  # by config label
        self._passed_tiles: set[Hashable] = set()

    def cells(self, lows: np.ndarray, highs: np.ndarray) -> Cells:
        """Gives cells in rising order, without the m for which nothing is left."""
        self.known = self._candidates(highs)  # all candidates so far
        while True:
            cells = self._carry_on(self._decide(lows, highs))
            # Checking is slow, so it waits until few configs are left. A failure is rare, and starts the choice again.
            labels = cells.rows.config_labels
            for row in first_of_each(labels):
                if labels[row] not in self._passed:
                    self._passed[labels[row]] = not fault(cells.rows, row, self._passed_tiles)
            if all(self._passed[label] for label in labels):
                return cells

    def _decide(self, lows: np.ndarray, highs: np.ndarray) -> Cells:
        found = []
        while len(highs):
            picks = self._recommend(highs, self.known[np.isin(self.known.m, highs)])
            cells = Cells(lows[np.searchsorted(highs, picks.m)], picks)
            lowest_us = self._lowest_us(cells)
            holds = np.isfinite(lowest_us)
            found.append(cells[holds][~self._suits_only_highest(cells[holds], lowest_us[holds])])
            left = ~np.isin(highs, found[-1].highs) & (lows < highs)
            lows, highs = lows[left], highs[left]
            middles = np.where(highs % FRACTAL == 0, highs - 1, (lows + highs) // 2)
            self.known = self.known.join(self._candidates(np.setdiff1d(middles, self.known.m)))
            lows, highs = np.sort(np.append(lows, middles + 1)), np.sort(np.append(middles, highs))
        cells = Cells.join(*found)
        return cells[np.argsort(cells.lows)]

    def _recommend(self, ms: np.ndarray, rows: Batch) -> Batch:
        """Gives the policy's choice at each m, among these rows and the defaults, less those that failed a check."""
        defaults = self._defaults.fallbacks(ms)
        rows = defaults[np.isfinite(defaults.time_us)].join(rows)
        rows = rows[~np.isin(rows.config_labels, [label for label, passed in self._passed.items() if not passed])]
        order = self._policy.ranking(rows)
        return rows[order[first_of_each(rows.m[order])]]

    def _lowest_us(self, cells: Cells) -> np.ndarray:
        """Gives each cell's time at its lowest m, or infinity if its config does not hold.

        It holds if it is usable and no more objectionable at each m, and keeps up with the default.
        """
        rows, owner = cells.at_every_m()
        fine = self._usable(rows)
        fine[fine] = self._policy.objections(rows[fine]) <= self._policy.objections(cells.rows)[owner[fine]]
        holds = np.bincount(owner[~fine], minlength=len(cells)) == 0
        wide = holds & (cells.lows < cells.highs)
        lowest = cells.rows[wide].at(cells.lows[wide]).timed()
        keeps_up = lowest.time_us <= _MOST_OVER_DEFAULT * self._policy.time_to_beat_us(lowest.m)
        times_us = np.where(holds, cells.rows.time_us, np.inf)
        times_us[wide] = np.where(keeps_up, lowest.time_us, np.inf)
        return times_us

    def _suits_only_highest(self, cells: Cells, lowest_us: np.ndarray) -> np.ndarray:
        """Marks the cells whose config is clearly slower at the lowest m than a rival, or than at the highest m."""
        highs = cells.highs
        unsuited = (highs % FRACTAL == 0) & (lowest_us > _MOST_OVER_HIGHEST * cells.rows.time_us)
        rivals = np.flatnonzero(np.isin(self.known.m, highs[cells.lows < highs]))
        rivals = rivals[np.argsort(self.known.time_us[rivals], kind="stable")]
        rows = self.known[rivals[rank_within(self.known.m[rivals]) < _RIVALS]]
        rows = rows.at(cells.lows[np.searchsorted(highs, rows.m)])
        picks = self._recommend(np.unique(rows.m), rows[self._usable(rows)].timed())
        places = np.searchsorted(highs, picks.m)
        unsuited[places] |= lowest_us[places] > _MOST_OVER_RIVAL * picks.time_us
        return unsuited

    def _carry_on(self, cells: Cells) -> Cells:
        """Makes fewer and longer intervals: each config takes over the cells after it while it is all but as good."""
        giver, times, first = np.arange(len(cells)), cells.rows.time_us.copy(), 0
        keeps_default = self._defaults.is_fallback(cells.rows)
        while first < len(cells):
            end = first + 1
            while len(ahead := np.arange(end, min(end + _CELLS_AHEAD, len(cells)))):
                taken_us = self._take_over(cells, first, ahead, keeps_default)
                giver[end : end + len(taken_us)], times[end : end + len(taken_us)] = first, taken_us
                end += len(taken_us)
                if len(taken_us) < len(ahead):
                    break
            first = end
        # All at once, since this is the slow part. A cell in which the carried config does not hold keeps its own.
        changed = np.flatnonzero(cells.rows.config_labels[giver] != cells.rows.config_labels)
        rows = cells.rows[giver[changed]].at(cells.highs[changed]).with_times(times[changed])
        sound = np.isfinite(self._lowest_us(Cells(cells.lows[changed], rows))) & self._policy.admitted(rows)
        sound &= self._policy.replaces_default(rows) | self._policy.is_like_default(rows)
        chosen = np.arange(len(cells))
        chosen[changed[sound]] = len(cells) + np.flatnonzero(sound)
        return Cells(cells.lows, cells.rows.join(rows)[chosen])

    def _take_over(self, cells: Cells, giver: int, ahead: np.ndarray, keeps_default: np.ndarray) -> np.ndarray:
        """Gives one cell's config's times in the cells ahead, for as long as it is legal and as fast as their own."""
        if (cells.rows.config_labels[ahead] == cells.rows.config_labels[giver]).all():
            return cells.rows.time_us[ahead]
        rows = cells.rows[np.full(len(ahead), giver)].at(cells.highs[ahead])
        rows = rows[: _count_leading(rows.legal())].timed()
        own = ahead[: len(rows)]
        is_same_kind = ~keeps_default[own] | self._policy.is_like_default(rows)
        return rows.time_us[: _count_leading((rows.time_us <= _CARRIED_LOSS * cells.rows.time_us[own]) & is_same_kind)]


def _count_leading(mask: np.ndarray) -> int:
    return int(np.logical_and.accumulate(mask).sum())
