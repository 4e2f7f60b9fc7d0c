"""The lap on a simulated device: trials until one is truly within 2% of the best, and the pick after 16 trials.

- A trial is the median of three runs, as it is by default on a real device. The vendor's tilings are free.
- A shape is raced unless one of those is within 2% already. The pick is scored on every shape.
- Every tuner stops after MOST_TRIALS. The score is our mean over the lowest mean of a rival.
- The pick is what a search with the default options recommends. Its score is the mean of best time / its true time.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from statistics import median
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from ascend_kernels.batch import Batch
from ascend_kernels.config import Config, to_records
from ascend_kernels.problem import Problem
from autotune.tuning.leaderboard import FINAL_RUNS
from autotune.tuning.search import Search
from benchmarks.race.goal import best_config, starting_configs
from benchmarks.race.grid import grid_of
from benchmarks.race.rivals import RIVALS, Heat, rivals_named
from benchmarks.race.scores import MODEL_ALONE, OURS, Cost, Costs, OverError, compared, trials_until
from benchmarks.race.shapes import REPORTED_SEED, draw_shapes, search_of
from benchmarks.race.simulated_device import SimulatedDevice
from benchmarks.timing import Row

WITHIN = 1.02
REPEATS = 3
MOST_TRIALS = 150
PICK_TRIALS = 16
ENTRANTS = rivals_named("Bayesian", "TPE", "local search", "population")  # those that led on the practice shapes


class Course:
    """One shape on one device."""

    def __init__(self, shape: dict[str, Any], seed: int):
        self.shape, self.seed, self.job, self.device = shape, seed, search_of(shape), SimulatedDevice(seed)
        self.best, self.defaults = best_config(self.job, self.device.true_times), starting_configs(self.job)
        self.goal_us = WITHIN * self.best.time_us[0]
        self.default_us = self.device.true_times(self.defaults).min() if len(self.defaults) else np.inf

    def race(self) -> Costs:
        screened = self.job.screened.batch
        in_order = screened[self.job.policy.admitted(screened)][:MOST_TRIALS]
        costs = {OURS: self.our_trials(), MODEL_ALONE: trials_until(self.device.true_times(in_order), self.goal_us)}
        grid = grid_of(self.job, self.defaults, self.best)
        for name in ENTRANTS:
            heat = Heat(grid, self._objective(grid.batch), self.goal_us, most_trials=MOST_TRIALS)
            costs[name] = heat.run(RIVALS[name], self.seed).trials
        return costs

    def our_trials(self) -> Cost:
        free, tried = set(self.job.first_batch().config_labels.tolist()), {}

        def note(batch: Batch, true_us: float) -> None:
            if (label := int(batch.config_labels[0])) not in free:
                tried[label] = true_us if self.job.policy.admitted(batch)[0] else np.inf
                if tried[label] <= self.goal_us or len(tried) == MOST_TRIALS:
                    raise OverError

        with suppress(OverError):
            self._search(MOST_TRIALS, note).run()
        return trials_until(np.array(list(tried.values())), self.goal_us)

    def picks(self) -> dict[str, float]:
        """Gives the best time over the true time of some ways to pick."""
        board = self._search(PICK_TRIALS).run().leaderboard
        true_us = np.array([self.device.true_times(self._batch(row))[0] for row in board.to_dict("records")])
        finalist = (board[FINAL_RUNS] != "") & ~board["default"] & ~board["vendor_tiling"]
        times = {
            "the config that is recommended": true_us[board["recommended"]][0],
            "the finalist, recommended or not": true_us[finalist if finalist.any() else board["recommended"]][0],
            "the best that was tried": true_us[board["admitted"] | board["recommended"]].min(),
            "the best of the vendor's tilings": self.default_us,
        }
        best_us = min(self.best.time_us[0], *times.values())
        return {name: best_us / time_us for name, time_us in times.items() if time_us < np.inf}

    def _objective(self, batch: Batch) -> Callable[[int], tuple[float, float]]:
        run = self.device.runs()

        def objective(row: int) -> tuple[float, float]:
            true_us = self.device.true_times(batch[row : row + 1])[0]
            return median(run(true_us) for _ in range(REPEATS)), true_us

        return objective

    def _batch(self, config: Config) -> Batch:
        kernels = self.job.settings.offered
        kernel = next(each for each in kernels if each.name == config["kernel"])
        return Batch.of_kernel(self.job.problem, kernel, to_records(config), kernels)

    def _search(self, trials: int, note: Callable[[Batch, float], None] = lambda *_: None) -> Search:
        run = self.device.runs()

        def measure(problem: Problem, config: Config) -> float:
            true_us = self.device.true_times(batch := self._batch(config))[0]
            note(batch, true_us)
            return run(true_us)

        return search_of(self.shape, evaluator=measure, repeats=REPEATS, trials=trials)


def run(seed: int = REPORTED_SEED, count: int = 27) -> Iterator[Row]:
    raced, picks = [], []
    with threadpool_limits(1):
        for index, shape in enumerate(draw_shapes(seed, count)):
            course = Course(shape, seed * 1000 + index)
            print(course.job.problem, file=sys.stderr)
            picks.append(course.picks())
            if course.default_us > course.goal_us:
                raced.append(course.race())
    yield from compared(
        f"simulated trials to within 2%, on {len(raced)} of {count} shapes", "trials", "0.25", raced, ENTRANTS
    )
    for place, name in enumerate(max(picks, key=len)):
        shares = [each[name] for each in picks if name in each]
        figures = f"{np.mean(shares):.1%} of the best, median {np.median(shares):.1%}, worst {min(shares):.1%}"
        yield f"after {PICK_TRIALS} trials, on {len(shares)} shapes: {name}", figures, "" if place else "99%"
