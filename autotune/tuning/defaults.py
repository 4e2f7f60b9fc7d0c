"""The config to beat at each m: the fastest of the vendor's own tilings, or the user's baseline.

Where that *default* has a grave hazard, gains are still stated over it, but the fastest vendor tiling without one takes
its place as the *fallback*: what is recommended unless another config is surely faster. Elsewhere the two are the same.
"""

from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from functools import lru_cache
from typing import Any

import numpy as np

from ascend_kernels.batch import NO_KERNEL, Batch
from ascend_kernels.config import CONFIG, NZ, Config, encode, field_name
from ascend_kernels.filling import fill_in, same_cells
from ascend_kernels.kernel import Kernel
from ascend_kernels.labels import first_of_each, labels_of
from ascend_kernels.problem import SIZES, Problem
from ascend_kernels.targets import TARGETS, kernels_named
from autotune.space.settings import KERNEL, Settings


class Defaults:
    """Each m is worked out when it is first needed."""

    def __init__(self, problem: Problem, target: str, settings: Settings, baseline: Mapping[str, Any] | None = None):
        self.problem, self.settings, self.is_users = problem, settings, bool(baseline)
        given = dict(baseline or {})
        self.extras = {name: given.pop(name, first) for name, first in settings.extras[0].items()}
        self._baseline: Config = {field_name(name): value for name, value in given.items()}
        self._baseline_kernels = (
            kernels_named(problem, self._baseline[KERNEL], target) if KERNEL in self._baseline else settings.offered
        )
        self._nothing = self._known = Batch.of(problem, [], settings.offered).at(np.zeros(0, int))
        self._displaced = self._nothing  # the defaults that are not the fallback
        self._tilings, self._contenders = map(lru_cache(1), (self._work_out_tilings, self._work_out_contenders))

    def at(self, m: np.ndarray) -> Batch:
        """Gives the default at each of these m, as `fallbacks` does."""
        rows = self._rows(m)
        for place, displaced_m in enumerate(self._displaced.m):
            rows[m == displaced_m] = len(self._known) + place
        return self._known.join(self._displaced)[rows]

    def describe(self, kernel: Kernel) -> str:
        """Says what a gain is over, where the default has this kernel."""
        return "your baseline" if self.is_users else TARGETS[kernel.target].default_is

    def fallbacks(self, m: np.ndarray) -> Batch:
        """Gives the fallback at each of these m, timed.

        Where there is none, the time is infinite, and the config is a vendor's tiling that the settings bar, or blank.
        """
        rows = self._rows(m)
        return self._known[rows]

    def fallback_us(self, m: np.ndarray) -> np.ndarray:
        rows = self._rows(m)
        return self._known.time_us[rows]

    def hazards(self, m: np.ndarray) -> dict[str, np.ndarray]:
        """For each hazard of a fallback, by name: at which of these m the fallback has it."""
        rows = self._rows(m)
        return {name: mask[rows] for name, mask in self._known.hazards.items()}

    def is_fallback(self, batch: Batch) -> np.ndarray:
        rows = self._rows(batch.m)
        return (self._known.config_labels[rows] == batch.config_labels) & np.isfinite(self._known.time_us[rows])

    def measured(self, contenders: Batch, otherwise_us: float = np.inf) -> "Defaults":
        """Gives the defaults at the problem's own m by the measured times of contenders.

        If there are none, the predicted fallback stays, and its time is `otherwise_us`.
        """
        replaced, m = copy(self), np.array([self.problem.m])
        replaced._known = replaced._displaced = self._nothing
        replaced._add(contenders, self.fallbacks(m).with_times(np.array([otherwise_us])))
        return replaced

    def vendor_tilings(self, ms: np.ndarray) -> Batch:
        """Gives each kernel's own tiling at each of these m, where it has one that is legal."""
        return self._tilings(tuple(ms.tolist()))

    def baselines(self, ms: np.ndarray) -> Batch:
        """Gives the user's baseline at each of these m. It may be illegal."""
        cells = same_cells(self._baseline, len(ms))
        filled = fill_in(self.problem.with_sizes(m=ms), self._baseline_kernels, cells, len(ms)).batch
        return filled.among(self.settings.offered)

    def contenders(self, ms: np.ndarray) -> Batch:
        """Gives the configs of which, at each m, the fastest is the default."""
        return self._contenders(tuple(ms.tolist()))

    def _work_out_contenders(self, listed: tuple[int, ...]) -> Batch:
        ms = np.array(listed, int)
        if self.is_users:
            baselines = self.baselines(ms)
            return baselines[np.all([baselines.legal(), *(each(baselines) for each in self.settings.filters)], axis=0)]
        tilings = self._in_wanted_layout(self.vendor_tilings(ms))
        return tilings[self.settings.usable(tilings)]

    def _in_wanted_layout(self, batch: Batch) -> Batch:
        return batch if self.settings.allow_nz else batch[batch.configs["layout"] != NZ]

    def _rows(self, m: np.ndarray) -> np.ndarray:
        """Finds these m among the known fallbacks, which are in order of m, after adding those that are missing."""
        known_m = self._known.m
        rows = np.searchsorted(known_m, m)
        if len(new := np.unique(m[np.append(known_m, 0)[rows] != m])):
            contenders, tilings = self.contenders(new), self._in_wanted_layout(self.vendor_tilings(new))
            barred = tilings[~np.isin(tilings.m, contenders.m)].timed()
            barred = barred[np.argsort(barred.time_us, kind="stable")].with_times(np.full(len(barred), np.inf))
            self._add(contenders.timed(), barred.join(self._absent(new)))
            return np.searchsorted(self._known.m, m)
        return rows

    def _add(self, contenders: Batch, stand_ins: Batch) -> None:
        """Takes the best contender at each of its m, and the first stand-in at each m that has none."""
        contenders = contenders[np.argsort(contenders.time_us, kind="stable")]
        safe_first = np.argsort(contenders.has_grave_hazard(), kind="stable")
        fallbacks = safe_first[first_of_each(contenders.m[safe_first])]
        self._displaced = self._displaced.join(contenders[np.setdiff1d(first_of_each(contenders.m), fallbacks)])
        known = self._known.join(contenders[fallbacks], stand_ins[~np.isin(stand_ins.m, contenders.m)])
        firsts = first_of_each(known.m)
        self._known = known[firsts[np.argsort(known.m[firsts])]]

    def _absent(self, ms: np.ndarray) -> Batch:
        return _blanks(self.problem.with_sizes(m=ms), self.settings, len(ms))

    def _work_out_tilings(self, ms: tuple[int, ...]) -> Batch:
        return _vendor_tilings(self._absent(np.array(ms, int)), self.settings)[0]


def default_of_each(rows: Batch, settings: Settings, jobs: int = 1) -> tuple[Batch, np.ndarray]:
    """Gives the default of each distinct shape among rows that differ in any size, and each row's place among them.

    The settings must not narrow the space.
    """
    _, firsts, place = np.unique(labels_of(*map(rows.size, SIZES)), return_index=True, return_inverse=True)
    shapes = _blanks(rows[firsts].problem, settings, len(firsts))
    tilings, shape_of_tiling = _vendor_tilings(shapes, settings)
    wanted = settings.allow_nz | (tilings.configs["layout"] != NZ)
    known = tilings[wanted].timed(jobs).join(shapes)
    owner = np.concatenate([shape_of_tiling[wanted], np.arange(len(shapes))])
    order = np.lexsort((known.time_us, owner))
    return known[order[first_of_each(owner[order])]], place


def _blanks(problem: Problem, settings: Settings, count: int) -> Batch:
    """Makes rows that stand for no default: they have no kernel, and take forever."""
    return Batch(problem, settings.offered, np.full(count, NO_KERNEL), np.zeros(count, CONFIG), np.full(count, np.inf))


def _vendor_tilings(shapes: Batch, settings: Settings) -> tuple[Batch, np.ndarray]:
    """Gives every kernel's own legal tiling for the sizes of each row, and the row that each tiling is for."""
    sizes = zip(*(shapes.size(name).tolist() for name in SIZES), strict=True)
    problems = [shapes.problem.with_sizes(**dict(zip(SIZES, each, strict=True))) for each in sizes]
    batches, owners = [shapes[:0]], [np.zeros(0, int)]
    tilers = [kernel.tiler(nz=settings.codes.get("layout") == [NZ]) for kernel in settings.offered]
    found = [[tiler(problem) for tiler in tilers] for problem in problems]  # in this order, `shape_of` is cached
    for index, kernel in enumerate(settings.offered):
        for owner, codes in _tiling_codes([each[index] for each in found]):
            problem = shapes[owner].problem
            configs = kernel.records(problem, codes, len(owner))
            batches.append(Batch.of_kernel(problem, kernel, configs, settings.offered))
            owners.append(owner)
    tilings = Batch.join(*batches)
    return tilings[tilings.legal()], np.concatenate(owners)[tilings.legal()]


def _tiling_codes(tilings: Sequence[Config | None]) -> Iterator[tuple[np.ndarray, dict[str, np.ndarray]]]:
    """Yields, for each set of fields that a tiler gave, the places of those tilings and a column of each field."""
    users: dict[tuple[tuple[str, Any], ...], list[int]] = {}  # many problems share a tiling, which is encoded once
    for place, tiling in enumerate(tilings):
        if tiling is not None:
            users.setdefault(tuple(tiling.items()), []).append(place)
    by_fields: dict[tuple[str, ...], list[tuple[int, ...]]] = {}
    for items, places in users.items():
        codes = encode(dict(items))
        by_fields.setdefault(tuple(codes), []).extend((place, *codes.values()) for place in places)
    for names, table in by_fields.items():
        owner, *columns = np.array(table).T.copy()
        yield owner, dict(zip(names, columns, strict=True))
