"""The lap on real measurements: trials until one is within 2% of the fastest of a shape's published timings.

- It takes each shape for which `matmul_v3.csv` has at least LEAST_ROWS timed rows that target cann can run.
  They are from chiangyueh/profiling, which timed MatMulV3 under bank entries on a 910B3.
- Every tuner picks among those rows, and a trial gives the measured time. Nobody is given the default.
- Our timing constants are fitted from their priors on the shipped measurements, without any row of the shape.
- Some rows differ only in fields that the kernel ignores. They stay separate trials: the rivals tell them apart by one
  more parameter, and we try one of them at random, and the others only when no new config is left.
- Each shape is run SEEDS times, with its rows shuffled. The score is our mean over the lowest mean of a rival.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from ascend_kernels.batch import Batch
from ascend_kernels.kernel import Proposal
from ascend_kernels.labels import first_of_each, rank_within
from autotune.accuracy.fit import documented_priors, fit
from autotune.accuracy.held_out import folds_of
from autotune.accuracy.measurements import SHIPPED, Measurements, read_measurements
from autotune.samplers.device import LearningSampler
from benchmarks.race.grid import Grid, parameters_of
from benchmarks.race.rivals import RIVALS, Heat
from benchmarks.race.scores import MODEL_ALONE, OURS, Costs, compared, trials_until
from benchmarks.timing import Row

TIMINGS = Path(__file__).parent / "matmul_v3.csv"
WITHIN = 1.02
LEAST_ROWS = 15
SEEDS = 5


class _ListedPool:
    """Stands in for the device sampler's pool, with a fixed list of configs that are numbered by their place."""

    extras = ({},)

    def __init__(self, batch: Batch):
        self._batch, self._proposals = batch.timed(), batch.proposals()

    def opening(self) -> Batch:
        return self._batch

    def neighbours(self, number: int) -> Batch:
        return self._batch[[number]]

    def number_of(self, proposal: Proposal) -> int:
        return self._proposals.index(proposal)

    def proposals(self, numbers: np.ndarray) -> list[Proposal]:
        return [self._proposals[number] for number in numbers]


def run() -> Iterator[Row]:
    with threadpool_limits(1):
        shapes = list(with_unseen_constants(timed_shapes()))
        runs = [race(rows, seed) for rows in shapes for seed in range(SEEDS)]
    yield from compared(f"replayed trials to within 2%, on {len(shapes)} shapes", "trials", "0.5", runs, RIVALS)


def timed_shapes() -> list[Batch]:
    """Gives each shape's rows with their measured times."""
    timings = read_measurements(TIMINGS).usable
    kernels, shapes = tuple(dict.fromkeys(group.kernel for group in timings.groups)), []
    for group in pd.unique(timings.rows["group"]):
        own = timings.take((timings.rows["group"] == group).to_numpy())
        rows = Batch.join(*(b.among(kernels).with_times(own.measured["time_us"][at]) for at, b in own.batches()))
        shapes.append(replace(rows, problem=rows.problem_of(0)))
    return [rows for rows in shapes if len(rows) >= LEAST_ROWS]


def with_unseen_constants(shapes: Sequence[Batch]) -> Iterator[Batch]:
    """Deals the shapes to a few folds, and gives each fold the constants that are fitted without all its shapes."""
    family = shapes[0].problem.chip.family
    shipped, folds = read_measurements(SHIPPED).usable.by_family()[family], folds_of(np.arange(len(shapes)))
    for fold in np.unique(folds):
        own = [shapes[place] for place in np.flatnonzero(folds == fold)]
        constants = fit(shipped.take(~_has_size_of(shipped, own)), documented_priors(family)).constants
        for rows in own:
            yield replace(rows, problem=replace(rows.problem, chip=rows.problem.chip.with_constants(constants)))


def race(rows: Batch, seed: int) -> Costs:
    rows = rows[np.random.default_rng(seed).permutation(len(rows))]
    real_us, twin = rows.time_us, rank_within(rows.config_labels)
    goal_us = WITHIN * real_us.min()
    orders = {OURS: _our_order(rows, goal_us), MODEL_ALONE: np.lexsort((rows.timed().time_us, twin))}
    costs = {name: trials_until(real_us[order], goal_us) for name, order in orders.items()}
    columns = parameters_of(rows) | {"twin": twin}
    grid = Grid(rows, {name: column for name, column in columns.items() if np.ptp(column)})
    for name, rival in RIVALS.items():
        costs[name] = Heat(grid, lambda row: (real_us[row],) * 2, goal_us).run(rival, seed).trials
    return costs


def _our_order(rows: Batch, goal_us: float) -> np.ndarray:
    """Gives the rows as the sampler tries them until it reaches the goal, and then the others."""
    distinct = first_of_each(rows.config_labels)
    sampler, tried = LearningSampler(_ListedPool(rows[distinct])), []
    while (number := sampler.propose(set(tried))) is not None:
        tried.append(number)
        if (real_us := rows.time_us[distinct[number]]) <= goal_us:
            break
        sampler.learn(rows.proposal(distinct[number]), real_us)
    return np.concatenate([distinct[tried], np.setdiff1d(np.arange(len(rows)), distinct[tried])])


def _has_size_of(measurements: Measurements, shapes: Sequence[Batch]) -> np.ndarray:
    sizes, found = (
        {(each.problem.m, each.problem.k, each.problem.n) for each in shapes},
        np.zeros(len(measurements), bool),
    )
    for places, batch in measurements.batches():
        found[places] = [size in sizes for size in zip(*map(batch.size, "mkn"), strict=True)]
    return found
