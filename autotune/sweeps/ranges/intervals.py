"""Chooses a config for every m of a range.

Tile counts and edge merges change only every 16 rows, so the range is cut into *cells* of that size, each decided at
its highest m. A cell whose choice does not hold for all of its m is cut in two and decided again.
"""

from collections.abc import Callable, Collection

import numpy as np

from ascend_kernels.config import BODY_FIELDS
from ascend_kernels.numerics.spot_check import spot_check
from autotune.samplers.screening import rank_within
from autotune.sweeps.ranges.defaults import Defaults
from autotune.sweeps.ranges.rows import ROW, Family, crossed, identities, moved
from hwmodel.formats import FRACTAL

CELL = np.dtype([("low", np.int64), ("row", ROW)])  # its row's m is its highest
Contenders = Callable[[np.ndarray], np.ndarray]  # rising m -> timed rows that are usable there

_MOST_OVER_DEFAULT = 1.01
_RIVALS = 4
_MOST_OVER_RIVAL = 1.04
_MOST_OVER_HIGHEST = 1.02
_CARRIED_LOSS = 1.005  # a config goes on into the next cell if it is no slower than this against that cell's own
_CELLS_AHEAD = 16


def cell_ends(low: int, high: int, alone: Collection[int] = ()) -> np.ndarray:
    """The highest m of each cell. Each m of `alone` has a cell to itself."""
    ends = [1, 2, 4, 8, *range(low + -low % FRACTAL, high, FRACTAL), high, *alone, *(m - 1 for m in alone)]
    return np.array(sorted({m for m in ends if low <= m <= high}))


class Chooser:
    def __init__(self, family: Family, defaults: Defaults, contenders: Contenders):
        self._family, self._defaults, self._contenders = family, defaults, contenders
        self._verdicts: dict[int, bool] = {}
        self.known = np.zeros(0, ROW)  # all contenders so far

    def cells(self, lows: np.ndarray, highs: np.ndarray) -> np.ndarray:
        """CELL records in rising order, without the m for which nothing is left."""
        self.known = self._contenders(highs)
        while True:
            cells = self._carried_on(self._decided(lows, highs))
            # Checking is slow, so it waits until few configs are left. A failure is rare, and starts the choice again.
            if all([self._passes_check(row) for row in cells["row"]]):  # noqa: C419
                return cells

    def _decided(self, lows: np.ndarray, highs: np.ndarray) -> np.ndarray:
        found = [np.zeros(0, CELL)]
        while len(highs):
            picks = self._picks(highs, self.known[np.isin(self.known["m"], highs)])
            cells = np.zeros(len(picks), CELL)
            cells["low"], cells["row"] = lows[np.searchsorted(highs, picks["m"])], picks
            cells = cells[self._holds(cells)]
            found.append(cells[~self._suits_only_highest(cells)])
            left = ~np.isin(highs, found[-1]["row"]["m"]) & (lows < highs)
            lows, highs = lows[left], highs[left]
            middles = np.where(highs % FRACTAL == 0, highs - 1, (lows + highs) // 2)
            self.known = np.concatenate([self.known, self._contenders(np.setdiff1d(middles, self.known["m"]))])
            lows, highs = np.sort([*lows, *middles + 1]), np.sort([*middles, *highs])
        cells = np.concatenate(found)
        return cells[np.argsort(cells["low"])]

    def _picks(self, ms: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """At each m the fastest row that clears its margin, else the default, else the fastest that is admitted."""
        rows = np.concatenate([self._defaults.rows(ms), rows])
        rows = rows[~np.isin(identities(moved(rows, 0)), [key for key, ok in self._verdicts.items() if not ok])]
        standing = np.where(self._defaults.clear(rows), 0, np.where(self._defaults.is_default(rows), 1, 2))
        lacking = np.flatnonzero(~np.isin(rows["m"], rows["m"][standing < 2]))
        standing[lacking[~self._defaults.admitted(rows[lacking])]] = 3
        c = rows["config"]
        plainness = c["tail_m"] * c["tail_n"] + c["merge_m"] + c["merge_n"] + c["buffer_depth"] + c["l0c_buffers"]
        order = np.lexsort((plainness, -c["cores"], rows["time_us"].astype(np.float32), standing, rows["m"]))
        return rows[order[rank_within(rows["m"][order]) == 0]]

    def _holds(self, cells: np.ndarray) -> np.ndarray:
        """Where a cell's config is usable and admitted at each m, and keeps up with the default at the lowest."""
        counts = cells["row"]["m"] - cells["low"] + 1
        owner = np.arange(len(cells)).repeat(counts)
        rows = moved(cells["row"][owner], cells["low"][owner] + rank_within(owner))
        fine = self._family.usable(rows)
        bound = fine & self._defaults.admitted(cells["row"])[owner]  # all but a last resort
        fine[bound] = self._defaults.admitted(rows[bound])
        holds = np.bincount(owner[~fine], minlength=len(cells)) == 0
        wide = holds & (counts > 1)
        lowest = self._family.timed(moved(cells["row"][wide], cells["low"][wide]))
        holds[wide] = lowest["time_us"] <= _MOST_OVER_DEFAULT * self._defaults.times(lowest["m"])
        return holds

    def _suits_only_highest(self, cells: np.ndarray) -> np.ndarray:
        """Where the lowest m has a clearly better choice, or is slower than a round highest m with aligned loads."""
        highs, lowest = cells["row"]["m"], self._family.timed(moved(cells["row"], cells["low"]))
        unlike = (highs % FRACTAL == 0) & (lowest["time_us"] > _MOST_OVER_HIGHEST * cells["row"]["time_us"])
        rivals = self.known[np.isin(self.known["m"], highs[cells["low"] < highs])]
        rivals = rivals[np.argsort(rivals["time_us"], kind="stable")]
        rivals = rivals[rank_within(rivals["m"]) < _RIVALS]
        rivals["m"] = cells["low"][np.searchsorted(highs, rivals["m"])]
        picks = self._picks(np.unique(rivals["m"]), self._family.timed(rivals[self._family.usable(rivals)]))
        places = np.searchsorted(highs, picks["m"])
        unlike[places] |= lowest["time_us"][places] > _MOST_OVER_RIVAL * picks["time_us"]
        return unlike

    def _carried_on(self, cells: np.ndarray) -> np.ndarray:
        """Fewer and longer intervals: each config takes over the cells after it while it is all but as good."""
        carried, first = cells.copy(), 0
        while first < len(cells):
            end = first + 1
            while end < len(cells):
                ahead = cells[end : end + _CELLS_AHEAD]
                taken = self._takes_over(cells["row"][first], ahead)
                carried["row"][end : end + len(taken)] = taken
                end += len(taken)
                if len(taken) < len(ahead):
                    break
            first = end
        # All at once, since this is the slow part. A cell in which the carried config does not hold keeps its own.
        changed = np.flatnonzero(identities(carried["row"]) != identities(cells["row"]))
        rows = carried["row"][changed]
        sound = self._holds(carried[changed]) & self._defaults.admitted(rows)
        sound &= self._defaults.clear(rows) | self._is_like_default(rows)
        carried[changed[~sound]] = cells[changed[~sound]]
        return carried

    def _takes_over(self, row: np.void, cells: np.ndarray) -> np.ndarray:
        """The config at the first few cells, for as long as it is legal and about as fast as their own."""
        rows = crossed(np.array([row]), cells["row"]["m"])
        rows = self._family.timed(rows[: _leading(self._family.legal(rows))])
        own = cells["row"][: len(rows)]
        is_same_kind = self._defaults.is_default(own) <= self._is_like_default(rows)
        return rows[: _leading((rows["time_us"] <= _CARRIED_LOSS * own["time_us"]) & is_same_kind)]

    def _is_like_default(self, rows: np.ndarray) -> np.ndarray:
        """Where a row has the default's tile, buffering and order. It needs no margin, for it risks next to nothing."""
        references = self._defaults.references(rows["m"])
        names = [*BODY_FIELDS, "order", "k_splits"]
        return (rows["config"][names] == references["config"][names]) & np.isfinite(references["time_us"])

    def _passes_check(self, row: np.void) -> bool:
        key = int(identities(moved(np.array([row]), 0))[0])
        if key not in self._verdicts:
            self._verdicts[key] = spot_check(self._family.at(row["m"]), self._family.proposal(row).config).passed
        return self._verdicts[key]


def _leading(mask: np.ndarray) -> int:
    return int(np.logical_and.accumulate(mask).sum())
