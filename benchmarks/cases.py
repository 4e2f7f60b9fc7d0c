"""Seeded problems for the tuners to meet, and the best config known for each."""

from collections.abc import Callable

import numpy as np

from ascend_kernels.problem import Problem, make_problem
from autotune.options import SearchOptions
from autotune.samplers.pool import admitted
from autotune.samplers.screening import rank_within
from autotune.space.space import Space
from autotune.tuning.search import Search
from benchmarks.simulated_device import SimulatedDevice

_RANDOM_CONFIGS = 4000
_POLISHED_TILES = 24


def draw_problems(seed: int, count: int) -> list[Problem]:
    """Log-uniform sizes, of which one in three is ragged."""
    rng = np.random.default_rng(seed)

    def size(low: int, high: int, multiple: int) -> int:
        value = int(np.exp(rng.uniform(np.log(low), np.log(high))))
        return value if rng.random() < 1 / 3 else max(multiple, value // multiple * multiple)

    dtypes = ("mxfp8", "bf16", "mxfp8")
    return [
        make_problem(m=size(16, 8192, 16), k=size(512, 16384, 256), n=size(512, 16384, 256), dtype=dtypes[index % 3])
        for index in range(count)
    ]


def best_known(space: Space, times_of: Callable[[np.ndarray], np.ndarray], starts: np.ndarray) -> float:
    """The least time of CANDIDATE records: among the configs numbered `starts` and a random sample, and then, for
    each leading tile, among all its bufferings and all its schedules in turn."""
    numbers = np.union1d(starts, np.random.default_rng(0).integers(space.legal, size=_RANDOM_CONFIGS))
    candidates = space.at(numbers)
    order = np.argsort(times_of(candidates), kind="stable")
    tiles = candidates["kernel"] << 32 | candidates["config"]["base_m"] << 16 | candidates["config"]["base_n"]
    best = np.inf
    for row in order[rank_within(tiles[order]) == 0][:_POLISHED_TILES]:
        index = candidates["kernel"][row]
        part = space.parts[index]
        place = list(part.split(numbers[[row]] - space.firsts[index]))
        for side in (0, 1, 0):
            place[side], _ = (part.bodies, part.schedules)[side].of_groups(part.bodies.group[place[0]])
            times = times_of(part.candidates(index, *np.broadcast_arrays(*place)))
            place[side] = place[side][[times.argmin()]]
            best = min(best, float(times.min()))
    return best


def true_best(job: Search, device: SimulatedDevice) -> float:
    """The best admissible time on the device that a search finds which knows its constants and its effect."""
    policy = job.predicted_default[0]

    def true_times(candidates: np.ndarray) -> np.ndarray:
        return np.where(admitted(job.space, policy, candidates), device.true_times(candidates["config"]), np.inf)

    informed = Search(device.problem, SearchOptions(space=job.options.space))
    return best_known(job.space, true_times, np.union1d(job.screened["number"], informed.screened["number"]))
