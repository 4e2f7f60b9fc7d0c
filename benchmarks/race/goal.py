"""The best config that is known for a search, which is what every tuner races to."""

from collections.abc import Callable

import numpy as np

from ascend_kernels.batch import Batch
from autotune.tuning.search import Search
from benchmarks.cases import best_admitted


def starting_configs(job: Search) -> Batch:
    """Gives the vendor's tilings, which every tuner gets free, less those that could not be recommended."""
    firsts = job.first_batch().at(job.problem.m).distinct()
    return firsts[job.policy.admitted(firsts)]


def best_config(job: Search, times_of: Callable[[Batch], np.ndarray]) -> Batch:
    """Gives one row with its time: the fastest that a long search finds which knows the true times."""
    leaders = []

    def noted(batch: Batch) -> np.ndarray:
        times = times_of(batch)
        timed = batch.with_times(times)[job.policy.admitted(batch)]
        leaders.append(timed[np.argsort(timed.time_us)[:1]])
        return times

    best_admitted(job, noted, np.zeros(0, int))
    if len(firsts := starting_configs(job)):
        noted(firsts)
    found = Batch.join(*leaders)
    return found[[found.time_us.argmin()]]
