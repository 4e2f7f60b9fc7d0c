"""The lap against the clock: CPU time until a tuner has timed a config within 1% of the best, under the model.

- A shape is raced unless one of the vendor's tilings is that close already.
- Every tuner's clock stops at its first such config; ours at the end of the batch that holds it. We also give the time
  of our whole screening, since no user knows when to stop.
- Our clock includes building and pruning the whole space. The rivals are given their grid, ready pruned, and their
  clock includes only reading it in. They call our fastest prediction of one config.
- A rival stops after MOST_SECONDS. The score is our mean over the lowest mean of a rival.
- The genetic strategies also run on a grid of up to WIDE_GRID configs, to show what the thinning is worth to them.
"""

import sys
import time
from collections.abc import Iterator
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from ascend_kernels.batch import Batch
from ascend_kernels.timing.predict import predict
from autotune.samplers.screening import screen
from benchmarks.race.goal import best_config, starting_configs
from benchmarks.race.grid import Grid, grid_of
from benchmarks.race.rivals import RIVALS, Heat, rivals_named
from benchmarks.race.scores import OURS, Cost, Costs, compared
from benchmarks.race.shapes import REPORTED_SEED, draw_shapes, search_of
from benchmarks.timing import Row

WITHIN = 1.01
MOST_SECONDS = 3.0
ENTRANTS = rivals_named("random", "genetic", "annealing")  # the others were far slower on the practice shapes
WIDE_GRID, WIDE_ENTRANTS = 400_000, rivals_named("genetic")


def run(seed: int = REPORTED_SEED, count: int = 27) -> Iterator[Row]:
    with threadpool_limits(1):
        runs = [race(shape, seed + index) for index, shape in enumerate(draw_shapes(seed, count))]
    raced = [each for each in runs if each]
    yield from compared(f"time to within 1%, on {len(raced)} of {count} shapes", "s", "0.05", raced, ENTRANTS)


def race(shape: dict[str, Any], seed: int) -> Costs:
    job = search_of(shape)
    best, defaults = best_config(job, lambda batch: batch.timed().time_us), starting_configs(job)
    goal_us = WITHIN * best.time_us[0]
    if (defaults.timed().time_us <= goal_us).any():
        return {}
    costs, grid = _our_costs(shape, goal_us), grid_of(job, defaults, best)
    costs |= {name: _rival_cost(name, grid, goal_us, seed) for name in ENTRANTS}
    wide = grid_of(job, defaults, best, WIDE_GRID)
    costs |= {f"{name}, on the wide grid": _rival_cost(name, wide, goal_us, seed) for name in WIDE_ENTRANTS}
    print(f"{job.problem}: {job.space.legal:,} legal configs, {len(grid.rows):,} for the rivals", file=sys.stderr)
    return costs


def _rival_cost(name: str, grid: Grid, goal_us: float, seed: int) -> Cost:
    def objective(row: int) -> tuple[float, float]:
        return (float(predict(grid.batch.problem, grid.batch.configs[row : row + 1])["time_us"][0]),) * 2

    return Heat(grid, objective, goal_us, MOST_SECONDS).run(RIVALS[name], seed).seconds


def _our_costs(shape: dict[str, Any], goal_us: float) -> dict[str, Cost]:
    started, arrivals = time.process_time(), []
    job = search_of(shape)

    def judge(batch: Batch) -> np.ndarray:  # the screening shows it each batch that it has timed
        seconds, handicapped_us = time.process_time() - started, job.policy.handicapped_us(batch)
        if (np.isfinite(handicapped_us) & (batch.time_us <= goal_us)).any():
            arrivals.append(seconds)
        return handicapped_us

    screen(job.space, judge, job.first_batch(), job.policy.time_to_beat_us(np.array([job.problem.m]))[0])
    whole = Cost(time.process_time() - started, bool(arrivals))
    return {OURS: Cost(arrivals[0], True) if arrivals else whole, f"{OURS}, to the end of its screening": whole}
