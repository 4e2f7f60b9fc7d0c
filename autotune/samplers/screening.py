"""Screening: finds a space's fastest configs under the model by timing a few thousand of them.

The roofline ranks every tile by its best schedule. The timer then takes the promising tiles with a likely buffering,
and varies schedule and buffering in turn for ever fewer leaders. A *method* is a kernel with its algorithm, resident
operand and layout; each keeps some leaders of its own, since the roofline compares methods poorly.

The tuned numbers here were set with `benchmarks/screening.py`, as the least effort that stays within 1% of brute force.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from math import ceil, prod
from typing import NamedTuple

import numpy as np

from ascend_kernels.batch import Batch
from ascend_kernels.config import fields_with
from ascend_kernels.field import Role
from ascend_kernels.labels import first_of_each, labels_of, rank_within
from ascend_kernels.problem import Problem
from ascend_kernels.routing import draw_count
from ascend_kernels.timing.roofline import physical_limits, roofline
from autotune.samplers.traits import SIZE_FIELDS, alignment, is_power_of_two
from autotune.space.space import Rows, Space
from hwmodel.timing.transfers import LINE_BYTES

# Where a config lies in the space: its number, and within its kernel's part its bundle, body and schedule.
PLACE = np.dtype([(name, np.int64) for name in ("number", "part", "bundle", "body", "schedule", "method")])
# Gives, for timed rows, the default's time at which each would be recommended: infinite for one that is barred.
Judge = Callable[[Batch], np.ndarray]
TILE_FIELDS, METHOD_FIELDS = fields_with(Role.TILE), fields_with(Role.METHOD)


class _Round(NamedTuple):
    leaders: int  # tiles
    slack: float  # the share by which a leader may be behind the fastest
    schedules: int  # that each leader tries
    bodies: int


_ROUNDS = (_Round(56, 0.25, 6, 8), _Round(12, 0.06, 24, 32), _Round(3, 0.02, 256, 128), _Round(2, 0.01, 256, 256))
_FEW_CONFIGS = 4000  # a space this small is timed whole
_LEAST_TILES_PER_METHOD, _MOST_TILES_PER_METHOD = 8, 100  # in the opening
_NEAR_BOUND = 0.35  # a tile whose roofline is this far behind the best one's is still opened
# Where the best time is over this many times a tile's roofline, as with unaligned rows, many more tiles are opened.
_MISLEADING, _MISLED_BREADTH = 2.0, 8
_AMPLE_HEADROOM = 0.05  # closer than this to the floor, many tiles tie and few need a look
_LEAST_SHARE_OF_LEADERS = 0.05  # however close to the floor
# Beside the fastest tiles, a round takes these shares of its count for other leaders.
_RECOMMENDABLE_SHARE, _HOPELESS_SHARE, _METHOD_SHARE, _SEED_SHARE = 1 / 2, 1 / 8, 1 / 20, 1 / 20
_WIDE_ROUND = 8  # with more leaders than this, even a method that lags far behind keeps one
_FEW_TILES, _SPARE_DOUBT = 64, 0.25  # a user's short list of tiles leaves time to doubt the roofline
_LEADERS_PER_DOUBT = 8  # a doubt of one in this many doubles the leaders
# A grouped config has more tasks, and is timed for each draw. These keep its search within four ungrouped ones.
_GROUPED_SHARE, _SHARE_OF_ONE_DRAW, _LEAST_BODIES = 1 / 2, 1.0, 4
_USUAL_SIDES = range(32)  # as many values as an unset tile side has
# Short runs are cheap to time and the roofline ranks them poorly; large products are the reverse.
_SHORT_RUN_US, _SHORT_RUN_BREADTH = 15, 3.0
LARGE_OUTPUT, _LARGE_OUTPUT_BREADTH = 2**25, 0.4  # elements
# How much engineers like a doubling of each size, and one more of each buffer. It decides which bodies come first.
_LIKING_OF_DOUBLING = {"base_k": 0.6, "scale_k_l1": 0.4, "chunk": -0.2, "whole_line": 0.7}
_LIKING_OF_ONE_MORE = {"l0c_buffers": 0.6, "buffer_depth": 0.1, "l0_buffers": 1.0, "unit_flag": 1.0}
_DISLIKE_OF_ODD_SIZE = 100  # more than all likings together
_CACHED_ROWS = 16384  # columns of this length stay in the processor's cache


@dataclass(frozen=True)
class Screened:
    """Configs of a space that were timed."""

    batch: Batch
    places: np.ndarray  # PLACE records
    handicapped_us: np.ndarray  # what the judge gave

    def __len__(self) -> int:
        return len(self.places)

    def __getitem__(self, rows: np.ndarray) -> "Screened":
        return Screened(self.batch[rows], self.places[rows], self.handicapped_us[rows])

    def join(self, *others: "Screened") -> "Screened":
        parts = (self, *others)
        return Screened(
            Batch.join(*(each.batch for each in parts)),
            np.concatenate([each.places.view(np.int64) for each in parts]).view(PLACE),
            np.concatenate([each.handicapped_us for each in parts]),
        )

    @property
    def tile_labels(self) -> np.ndarray:
        return labels_of(self.places["part"], self.places["bundle"])


def screen(
    space: Space, judge: Judge, seeds: Batch, default_us: float = np.inf, jobs: int = 1, doubt: float = 0.0
) -> Screened:
    """Gives the configs that it timed, fastest first. It always looks at the tiles of `seeds`.

    `doubt` is the share by which the model may misjudge a tile: tiles that far behind are refined too.
    """

    def judged(found: Iterable[Screened]) -> Screened:
        joined = Screened.join(*found)
        return replace(joined, handicapped_us=judge(joined.batch)) if len(joined) else joined

    parts = [_PartScreening(space, index, jobs) for index, part in enumerate(space.parts) if part.legal]
    effort = affordable_share(space.problem)
    if space.legal <= _FEW_CONFIGS * effort:
        return _fastest_first(judged(each.everything() for each in parts))
    if prod(len(space.settings.codes.get(side, _USUAL_SIDES)) for side in ("base_m", "base_n")) <= _FEW_TILES:
        doubt = max(doubt, _SPARE_DOUBT)
    best_bound = min(each.tile_bounds.min() for each in parts)
    breadth, floor_us = _breadth(space.problem) * effort, _floor_us(space.problem) * (1 - doubt)
    near_us, most = (1 + _NEAR_BOUND * breadth) * best_bound, _MOST_TILES_PER_METHOD * breadth
    timed = judged(each.open(near_us, most, seeds) for each in parts)
    doubtful_us = (timed.batch.time_us.min() - space.problem.chip.timing["launch_us"]) / _MISLEADING
    if doubtful_us > best_bound:
        timed = timed.join(judged(each.open(doubtful_us, most * _MISLED_BREADTH, seeds) for each in parts))
    for leaders, slack, schedules, bodies in _ROUNDS:
        count = leaders * breadth * (1 + _LEADERS_PER_DOUBT * doubt)
        bodies = max(ceil(bodies * effort), _LEAST_BODIES)
        for vary, variants in ((_PartScreening.vary_schedule, schedules), (_PartScreening.vary_body, bodies)):
            chosen = timed.places[_leaders(timed, count, slack + doubt, seeds, floor_us, default_us)]
            own = ((each, chosen[chosen["part"] == each.index]) for each in parts)
            timed = timed.join(judged(vary(each, places, variants) for each, places in own if len(places)))
    return _fastest_first(timed)


def every_tile(space: Space) -> Batch:
    """Times a few likely configs of each tile that a kernel has, however slow the roofline finds it."""
    parts = (_PartScreening(space, index, 1) for index, part in enumerate(space.parts) if part.legal)
    return Batch.join(*(each.every_tile() for each in parts))


def affordable_share(problem: Problem) -> float:
    """Gives the share of the usual number of configs that a search can afford to time."""
    return 1.0 if problem.groups == 1 else min(_GROUPED_SHARE, _SHARE_OF_ONE_DRAW / draw_count(problem))


def _floor_us(problem: Problem) -> float:
    """Gives a time that no config beats."""
    limits, timing = physical_limits(problem), problem.chip.timing
    return timing["launch_us"] + max(limits["cube"], limits["hbm"] / timing["hbm_share"])


def _breadth(problem: Problem) -> float:
    """Gives the factor on the usual effort."""
    if _floor_us(problem) < _SHORT_RUN_US:
        return _SHORT_RUN_BREADTH
    return 1.0 if problem.batch * problem.m * problem.n <= LARGE_OUTPUT else _LARGE_OUTPUT_BREADTH


def _fastest_first(timed: Screened) -> Screened:
    by_number = np.argsort(timed.places["number"])  # so that the order of timing breaks no tie
    return timed[by_number[timed.batch[by_number].fastest_first()]]


def _leaders(
    timed: Screened, count: float, slack: float, seeds: Batch, floor_us: float, default_us: float
) -> np.ndarray:
    """Gives the best row of each leading tile: overall, as a recommendation, by method, and of the seeds' tiles."""
    tiles, times, handicapped = timed.tile_labels, timed.batch.time_us, timed.handicapped_us

    def best_of_each_tile(scores: np.ndarray, limit: float) -> np.ndarray:
        rows = np.flatnonzero(scores < limit)
        rows = rows[np.argsort(scores[rows], kind="stable")]
        return rows[rank_within(tiles[rows]) == 0]

    def leading(scores: np.ndarray, most: float) -> np.ndarray:
        rows = best_of_each_tile(scores, scores.min() * (1 + slack))
        headroom = times[rows].min(initial=np.inf) / floor_us - 1
        return rows[: ceil(most * min(max(headroom / _AMPLE_HEADROOM, _LEAST_SHARE_OF_LEADERS), 1))]

    fastest = best_of_each_tile(times, np.inf)
    is_close = times[fastest] < times.min() * (1 + 2 * slack)
    per_method = np.where(is_close, count * _METHOD_SHARE, 1 if count > _WIDE_ROUND else 0)
    may_be_recommended = handicapped.min() < default_us * (1 + slack)
    chosen = (
        leading(times, count),
        leading(np.where(handicapped < default_us, times, np.inf), count * _RECOMMENDABLE_SHARE),
        leading(handicapped, count * (_RECOMMENDABLE_SHARE if may_be_recommended else _HOPELESS_SHARE)),
        fastest[rank_within(timed.places["method"][fastest]) < per_method],
        fastest[_has_tile(timed.batch, seeds)[fastest]][: ceil(count * _SEED_SHARE)],
    )
    return np.unique(np.concatenate(chosen))


def _has_tile(batch: Batch, seeds: Batch) -> np.ndarray:
    return np.isin(batch.field_labels(TILE_FIELDS), seeds.field_labels(TILE_FIELDS))


def _method_labels(batch: Batch) -> np.ndarray:
    return labels_of(batch.field_labels(METHOD_FIELDS), batch.kernel_index)


class _PartScreening:
    """The screening of one kernel's part of the space."""

    def __init__(self, space: Space, index: int, jobs: int):
        self.index, self.part, self.first = index, space.parts[index], space.firsts[index]
        self.problem, self.jobs = space.problem, jobs
        self.seen = np.zeros(0, np.int64)
        schedules = self.part.schedules
        self.bundles = np.flatnonzero(self.part.sizes)
        self.bounds = np.concatenate([self._bounds(rows) for rows in _blocks(len(schedules.bundle))])
        self.tile_bounds = np.minimum.reduceat(self.bounds, schedules.starts[self.bundles])

    def _bounds(self, schedules: np.ndarray) -> np.ndarray:
        any_body = self.part.bodies.starts[self.part.schedules.bundle[schedules]]
        bounds = roofline(self.problem, self.part.columns(any_body, schedules)).rounded_us
        return np.broadcast_to(bounds, len(schedules))

    def everything(self) -> Screened:
        return self._time(*self.part.split(np.arange(self.part.legal)))

    def open(self, near_us: float, most_per_method: float, seeds: Batch) -> Screened:
        """Times the promising tiles, each with its most promising schedule and its likeliest body."""
        order = np.argsort(self.tile_bounds, kind="stable")
        bundles = self.bundles[order]
        tiles = self.part.batch(self.problem, self.part.bodies.starts[bundles], self.part.schedules.starts[bundles])
        rank = rank_within(_method_labels(tiles))
        is_near = self.tile_bounds[order] < near_us
        is_promising = (rank < _LEAST_TILES_PER_METHOD) | (is_near & (rank < most_per_method))
        bundles = bundles[is_promising | _has_tile(tiles, seeds)]
        schedules, _ = _best_rows(self.part.schedules, bundles, self.bounds.__getitem__, 1)
        bodies, owner = _best_rows(self.part.bodies, bundles, self._dislike, 1)
        return self._time(bodies, schedules[owner])

    def every_tile(self) -> Batch:
        """Times each tile's most promising schedule with its likeliest body, and with the likeliest of round sizes."""

        def round_first(bodies: np.ndarray) -> np.ndarray:
            sizes = self.part.bodies.at(bodies)
            odd = sum(~is_power_of_two(sizes[name]) for name in SIZE_FIELDS if name in sizes)
            return self._dislike(bodies) + _DISLIKE_OF_ODD_SIZE * odd

        bundles = self.bundles[np.argsort(self.tile_bounds, kind="stable")]
        tiles = self.part.batch(self.problem, self.part.bodies.starts[bundles], self.part.schedules.starts[bundles])
        bundles = bundles[first_of_each(tiles.field_labels((*TILE_FIELDS, "layout")))]
        schedules, _ = _best_rows(self.part.schedules, bundles, self.bounds.__getitem__, 1)
        bodies = [_best_rows(self.part.bodies, bundles, score, 1)[0] for score in (self._dislike, round_first)]
        return self._time(np.concatenate(bodies), np.tile(schedules, len(bodies))).batch

    def vary_schedule(self, leaders: np.ndarray, count: int) -> Screened:
        schedules, owner = _best_rows(self.part.schedules, leaders["bundle"], self.bounds.__getitem__, count)
        return self._time(leaders["body"][owner], schedules)

    def vary_body(self, leaders: np.ndarray, count: int) -> Screened:
        bodies, owner = _best_rows(self.part.bodies, leaders["bundle"], self._dislike, count)
        return self._time(bodies, leaders["schedule"][owner])

    def _dislike(self, bodies: np.ndarray) -> np.ndarray:
        """Scores bodies low for what engineers try first: long steps, chunks of whole lines, and more buffers."""
        any_schedule = self.part.schedules.starts[self.part.bodies.bundle[bodies]]
        c, element_bytes = self.part.columns(bodies, any_schedule), self.problem.format.bits / 8
        sizes = [("base_k", c.base_k), ("scale_k_l1", c.scale_k_l1 + 1)]
        for chunk in (c.k_l1_a, c.k_l1_b):
            aligned_bytes = np.minimum(alignment(chunk) * element_bytes, LINE_BYTES)
            whole_rows = chunk >= self.problem.k  # they waste nothing
            sizes += [("chunk", chunk), ("whole_line", np.where(whole_rows, LINE_BYTES, aligned_bytes))]
        liking = sum(_LIKING_OF_DOUBLING[name] * np.log2(size) for name, size in sizes)
        liking = liking + sum(weight * getattr(c, name) for name, weight in _LIKING_OF_ONE_MORE.items())
        return np.broadcast_to(-liking, len(bodies))

    def _time(self, bodies: np.ndarray, schedules: np.ndarray) -> Screened:
        """Times those of these configs that it has not timed before."""
        numbers, rows = np.unique(self.part.numbers(bodies, schedules), return_index=True)
        is_new = ~np.isin(numbers, self.seen, assume_unique=True)
        numbers, bodies, schedules = numbers[is_new], bodies[rows[is_new]], schedules[rows[is_new]]
        self.seen = np.concatenate([self.seen, numbers])
        batch, places = self.part.batch(self.problem, bodies, schedules).timed(self.jobs), np.empty(len(numbers), PLACE)
        places["number"], places["part"], places["method"] = self.first + numbers, self.index, _method_labels(batch)
        places["bundle"], places["body"], places["schedule"] = self.part.bodies.bundle[bodies], bodies, schedules
        return Screened(batch, places, batch.time_us)


def _blocks(count: int) -> Iterator[np.ndarray]:
    return (np.arange(start, min(start + _CACHED_ROWS, count)) for start in range(0, count, _CACHED_ROWS))


def _best_rows(
    table: Rows, bundles: np.ndarray, score: Callable[[np.ndarray], np.ndarray], count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Gives the `count` lowest-scoring rows of each bundle, and for each the place of its bundle in `bundles`."""
    rows, owner = table.of_bundles(bundles)
    order = np.lexsort((score(rows), owner))
    best = order[rank_within(owner[order]) < count]
    return rows[best], owner[best]
