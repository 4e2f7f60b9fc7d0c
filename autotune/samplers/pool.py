"""The configs that are worth device time: those that would lead if the model were wrong in some likely way."""

from collections.abc import Iterator
from copy import copy
from dataclasses import replace

import numpy as np

from ascend_kernels.batch import Batch
from ascend_kernels.labels import first_of_each, labels_of, rank_within
from ascend_kernels.problem import Problem
from autotune.samplers.screening import Judge, Screened, screen
from autotune.space.space import Space

CONSTANT_ERROR = 0.2  # a standard deviation, in natural logarithms
_DOUBT = 0.1
_SCREENINGS = 6  # with other constants
_LEADERS = (200, 30)  # from the screening with our constants, and from each of the others
_PER_TILE = 8  # configs of one tile that go ahead of other tiles' slower ones
_VARIED_TILES = 24
_VARIANTS = 200
_MOST = 4096  # with the extra parameters crossed


def with_other_constants(problem: Problem, count: int) -> list[Problem]:
    """The problem on chips as ours might really be, in opposite pairs."""
    timing = problem.chip.timing
    errors = np.random.default_rng(0).normal(0, CONSTANT_ERROR, (count // 2, len(timing)))
    values = np.exp(np.concatenate([errors, -errors])) * list(timing.values())
    return [replace(problem, chip=problem.chip.with_constants(dict(zip(timing, row, strict=True)))) for row in values]


def make_pool(space: Space, judge: Judge, seeds: Batch) -> Batch:
    """Gives the configs to choose from, without their extra parameters. `seeds` are the defaults."""
    problems = (space.problem, *with_other_constants(space.problem, _SCREENINGS))
    own, *others = (_screened(space, problem, judge, seeds) for problem in problems)
    leaders = [_leaders(own, _LEADERS[0]), *(_leaders(each, _LEADERS[1]) for each in others)]
    variants = Batch.join(*_variants(space, own.places[rank_within(own.tile_labels) == 0][:_VARIED_TILES]))
    variants = variants[np.isfinite(judge(variants))]
    pool = Batch.join(*leaders, variants[np.argsort(variants.time_us, kind="stable")[:_VARIANTS]])
    return pool.distinct()[: _MOST // len(space.settings.extras)]


def _screened(space: Space, problem: Problem, judge: Judge, seeds: Batch) -> Screened:
    """Gives the screened configs that may be recommended or, if there are none, all."""
    elsewhere = copy(space)
    elsewhere.problem = problem
    screened = screen(elsewhere, judge, seeds, doubt=_DOUBT)
    screened = screened[first_of_each(screened.batch.labels)]
    is_admitted = np.isfinite(screened.handicapped_us)
    return screened[is_admitted] if is_admitted.any() else screened


def _leaders(screened: Screened, count: int) -> Batch:
    crowded = rank_within(screened.tile_labels) >= _PER_TILE
    leads_its_method = rank_within(screened.places["method"]) == 0
    return screened.batch[np.argsort(1 + crowded - leads_its_method, kind="stable")[:count]]


def _variants(space: Space, leaders: np.ndarray) -> Iterator[Batch]:
    """Yields each leader's fastest schedule for every core count, with and without a tail split and an edge merge."""
    for leader in leaders:
        part = space.parts[leader["part"]]
        schedules, _ = part.schedules.of_groups(leader["group"][None])
        batch = part.batch(space.problem, np.full(len(schedules), leader["body"]), schedules).distinct().timed()
        batch = batch[np.argsort(batch.time_us, kind="stable")]
        c = batch.configs
        yield batch[
            first_of_each(labels_of(c["cores"], c["tail_m"] * c["tail_n"] > 1, c["merge_m"] * c["merge_n"] > 1))
        ]
