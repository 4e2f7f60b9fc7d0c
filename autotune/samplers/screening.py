"""Screening: finds a space's fastest configs under the model by timing a few thousand of them.

The roofline ranks every tile by its best schedule. The timer then takes the promising tiles with a likely buffering,
and varies schedule and buffering in turn for ever fewer leaders.
"""

from collections.abc import Callable, Iterator
from math import ceil, prod
from typing import NamedTuple

import numpy as np

from ascend_kernels.kernel import Kernel
from ascend_kernels.problem import Problem
from ascend_kernels.timing.predict import predict
from ascend_kernels.timing.roofline import physical_limits, roofline
from autotune.space.space import CANDIDATE, Rows, Space
from hwmodel.timing.transfers import LINE_BYTES

SCREENED = np.dtype(
    [
        *((name, np.int64) for name in ("number", "niche", "group", "body", "schedule")),
        ("time_us", np.float64),
        ("handicapped_us", np.float64),  # the default's time at which it would clear its margin; infinite if barred
        ("candidate", CANDIDATE),
    ]
)
Judge = Callable[[Kernel, np.ndarray, np.ndarray], np.ndarray]  # configs and their times -> their handicapped times


class _Round(NamedTuple):
    leaders: int  # tiles
    slack: float  # how far behind the fastest a leader may be
    schedules: int  # that each leader tries
    bodies: int


_ROUNDS = (_Round(128, 0.25, 6, 8), _Round(24, 0.06, 24, 32), _Round(4, 0.02, 256, 256), _Round(2, 0.01, 256, 256))
_TILES_PER_NICHE = (8, 200)  # at least, and at most
_NEAR_BOUND = 0.35
_AMPLE_HEADROOM = 0.05  # closer than this to the floor, many tiles tie and few need a look
_FEW_CONFIGS = 4000  # are all timed
_FEW_TILES, _SPARE_DOUBT = 64, 0.25  # a user's short list of tiles leaves time to doubt the roofline
_USUAL_SIDES = range(32)  # as many values as an unset tile side has
_SHORT_RUN_US = 15
LARGE_OUTPUT = 2**25  # elements


def screen(
    space: Space, judge: Judge, seeds: np.ndarray, default_us: float = np.inf, jobs: int = 1, doubt: float = 0.0
) -> np.ndarray:
    """SCREENED records, fastest first. The tiles of `seeds`, which are CONFIG records, are always looked at.

    `doubt` is the share by which the model may misjudge a tile: tiles that far behind are refined too.
    """
    kernels = [_KernelScreening(space, index, judge, jobs) for index, part in enumerate(space.parts) if part.legal]
    if space.legal <= _FEW_CONFIGS:
        timed = np.concatenate([each.everything() for each in kernels])
        return timed[_fastest_first(timed)]
    if prod(len(space.settings.codes.get(side, _USUAL_SIDES)) for side in ("base_m", "base_n")) <= _FEW_TILES:
        doubt = max(doubt, _SPARE_DOUBT)
    best_bound = min(each.tile_bounds.min() for each in kernels)
    breadth, floor_us = _breadth(space.problem), _floor_us(space.problem) * (1 - doubt)
    timed = np.concatenate([each.open(best_bound, seeds, breadth) for each in kernels])
    for leaders, slack, schedules, bodies in _ROUNDS:
        for vary, count in ((_KernelScreening.vary_schedule, schedules), (_KernelScreening.vary_body, bodies)):
            chosen = _leaders(timed, leaders * breadth * (1 + 8 * doubt), slack + doubt, seeds, floor_us, default_us)
            own = ((each, chosen[chosen["candidate"]["kernel"] == each.index]) for each in kernels)
            timed = np.concatenate([timed, *(vary(each, rows, count) for each, rows in own if len(rows))])
    return timed[_fastest_first(timed)]


def _floor_us(problem: Problem) -> float:
    """No config is faster."""
    limits, timing = physical_limits(problem), problem.chip.timing
    return timing["launch_us"] + max(limits["cube"], limits["hbm"] / timing["hbm_share"])


def _breadth(problem: Problem) -> float:
    """Short runs are cheap to time and the roofline ranks them poorly; large products are the reverse."""
    if _floor_us(problem) < _SHORT_RUN_US:
        return 2.0
    return 1.0 if problem.batch * problem.m * problem.n <= LARGE_OUTPUT else 0.4


def _fastest_first(timed: np.ndarray) -> np.ndarray:
    """Ties go to all cores, the plain algorithm, no split, no merge, fewer buffers and the lower tile."""
    c = timed["candidate"]["config"]
    plainness = c["tail_m"] * c["tail_n"] + c["merge_m"] + c["merge_n"] + c["buffer_depth"] + c["l0c_buffers"]
    return np.lexsort(
        (timed["number"], c["base_m"], plainness, c["algorithm"], -c["cores"], timed["time_us"].astype(np.float32))
    )


def rank_within(labels: np.ndarray) -> np.ndarray:
    """For each item, how many earlier ones have its label."""
    order = np.argsort(labels, kind="stable")
    ranks = np.empty(len(labels), np.int64)
    ranks[order] = np.arange(len(labels)) - np.searchsorted(labels[order], labels[order])
    return ranks


def _leaders(
    timed: np.ndarray, count: float, slack: float, seeds: np.ndarray, floor_us: float, default_us: float
) -> np.ndarray:
    """The best config of each leading tile: overall, as a recommendation, by niche, and of the seeds' tiles."""
    tiles, times, handicapped = timed["niche"] << 32 | timed["group"], timed["time_us"], timed["handicapped_us"]

    def best_of_each_tile(scores: np.ndarray, limit: float) -> np.ndarray:
        rows = np.flatnonzero(scores < limit)
        rows = rows[np.argsort(scores[rows], kind="stable")]
        return rows[rank_within(tiles[rows]) == 0]

    def leading(scores: np.ndarray, most: float) -> np.ndarray:
        rows = best_of_each_tile(scores, scores.min() * (1 + slack))
        headroom = times[rows].min(initial=np.inf) / floor_us - 1
        return rows[: ceil(most * np.clip(headroom / _AMPLE_HEADROOM, 0.05, 1))]

    fastest = best_of_each_tile(times, np.inf)
    is_close = times[fastest] < times.min() * (1 + 2 * slack)
    seeded = fastest[_has_tile(timed["candidate"]["config"][fastest], seeds)]
    chosen = (
        leading(times, count),
        leading(np.where(handicapped < default_us, times, np.inf), count / 2),
        leading(handicapped, count / (2 if handicapped.min() < default_us * (1 + slack) else 8)),
        fastest[rank_within(timed["niche"][fastest]) < np.where(is_close, count / 20, count > 8)],
        seeded[: ceil(count / 20)],
    )
    return timed[np.unique(np.concatenate(chosen))]


def _has_tile(configs: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    return np.isin(configs["base_m"] << 16 | configs["base_n"], seeds["base_m"] << 16 | seeds["base_n"])


class _KernelScreening:
    def __init__(self, space: Space, index: int, judge: Judge, jobs: int):
        self.index, self.part, self.first = index, space.parts[index], space.firsts[index]
        self.problem, self.judge, self.jobs = space.problem, judge, jobs
        self.seen: set[int] = set()
        schedules = self.part.schedules
        self.groups = np.flatnonzero(self.part.sizes)
        self.bounds = np.concatenate([self._bounds(rows) for rows in _blocks(len(schedules.group))])
        self.tile_bounds = np.minimum.reduceat(self.bounds, schedules.starts[self.groups])

    def _bounds(self, schedules: np.ndarray) -> np.ndarray:
        any_body = self.part.bodies.starts[self.part.schedules.group[schedules]]
        bounds = roofline(self.problem, self.part.columns(any_body, schedules)).rounded_us
        return np.broadcast_to(bounds, len(schedules))

    def everything(self) -> np.ndarray:
        return self._time(*self.part.split(np.arange(self.part.legal)))

    def open(self, best_bound: float, seeds: np.ndarray, breadth: float) -> np.ndarray:
        """The promising tiles, each with its most promising schedule and its likeliest body."""
        order = np.argsort(self.tile_bounds, kind="stable")
        groups = self.groups[order]
        tiles = self.part.candidates(self.index, self.part.bodies.starts[groups], self.part.schedules.starts[groups])[
            "config"
        ]
        rank, (least, most) = rank_within(self._niches(tiles)), _TILES_PER_NICHE
        is_near = self.tile_bounds[order] < (1 + _NEAR_BOUND * breadth) * best_bound
        groups = groups[(rank < least) | (is_near & (rank < most * breadth)) | _has_tile(tiles, seeds)]
        schedules, _ = _best_rows(self.part.schedules, groups, self.bounds.__getitem__, 1)
        bodies, owner = _best_rows(self.part.bodies, groups, self._oddness, 1)
        return self._time(bodies, schedules[owner])

    def vary_schedule(self, leaders: np.ndarray, count: int) -> np.ndarray:
        schedules, owner = _best_rows(self.part.schedules, leaders["group"], self.bounds.__getitem__, count)
        return self._time(leaders["body"][owner], schedules)

    def vary_body(self, leaders: np.ndarray, count: int) -> np.ndarray:
        bodies, owner = _best_rows(self.part.bodies, leaders["group"], self._oddness, count)
        return self._time(bodies, leaders["schedule"][owner])

    def _oddness(self, bodies: np.ndarray) -> np.ndarray:
        """Low for what engineers try first: long steps, chunks of whole lines, long scale windows, more buffers."""
        any_schedule = self.part.schedules.starts[self.part.bodies.group[bodies]]
        c, element_bytes = self.part.columns(bodies, any_schedule), self.problem.format.bits / 8
        oddness = np.zeros(len(bodies)) - 0.6 * np.log2(c.base_k) - 0.4 * np.log2(c.scale_k_l1 + 1)
        for chunk in (c.k_l1_a, c.k_l1_b):
            row_bytes = np.minimum((chunk & -chunk) * element_bytes, LINE_BYTES)
            row_bytes = np.where(chunk >= self.problem.k, LINE_BYTES, row_bytes)  # whole rows waste nothing
            oddness += 0.2 * np.log2(chunk) - 0.7 * np.log2(row_bytes)
        return oddness - 0.6 * c.l0c_buffers - 0.1 * c.buffer_depth - c.l0_buffers - c.unit_flag

    def _niches(self, configs: np.ndarray) -> np.ndarray:
        """Configs that work in the same way."""
        return ((self.index * 8 + configs["algorithm"]) * 4 + configs["full_load"]) * 2 + configs["layout"]

    def _time(self, bodies: np.ndarray, schedules: np.ndarray) -> np.ndarray:
        numbers, places = np.unique(self.part.numbers(bodies, schedules), return_index=True)
        is_new = np.array([number not in self.seen for number in numbers.tolist()], bool)
        self.seen.update(numbers.tolist())
        timed = np.empty(is_new.sum(), SCREENED)
        if len(timed):
            timed["number"] = self.first + numbers[is_new]
            timed["body"], timed["schedule"] = bodies[places[is_new]], schedules[places[is_new]]
            timed["group"] = self.part.bodies.group[timed["body"]]
            timed["candidate"] = self.part.candidates(self.index, timed["body"], timed["schedule"])
            configs = np.ascontiguousarray(timed["candidate"]["config"])
            timed["niche"] = self._niches(configs)
            timed["time_us"] = predict_in_threads(self.problem, configs, self.jobs)["time_us"]
            timed["handicapped_us"] = self.judge(self.part.kernel, configs, timed["time_us"])
        return timed


def _blocks(count: int, size: int = 16384) -> Iterator[np.ndarray]:
    """Row numbers in blocks that stay in the processor's cache."""
    return (np.arange(start, min(start + size, count)) for start in range(0, count, size))


def _best_rows(
    table: Rows, groups: np.ndarray, score: Callable[[np.ndarray], np.ndarray], count: int
) -> tuple[np.ndarray, np.ndarray]:
    """The `count` lowest-scoring rows of each group, and for each the place of its group in `groups`."""
    rows, owner = table.of_groups(groups)
    order = np.lexsort((score(rows), owner))
    best = order[rank_within(owner[order]) < count]
    return rows[best], owner[best]


def predict_in_threads(problem: Problem, configs: np.ndarray, jobs: int) -> np.ndarray:
    if jobs == 1 or len(configs) < 2:
        return predict(problem, configs)
    from joblib import Parallel, delayed, effective_n_jobs

    shares = np.array_split(configs, min(effective_n_jobs(jobs), len(configs)))
    return np.concatenate(Parallel(jobs, backend="threading")(delayed(predict)(problem, share) for share in shares))
