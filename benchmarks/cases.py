"""The best config that is known in a space, against which tuners are judged."""

from collections.abc import Callable

import numpy as np

from ascend_kernels.batch import Batch
from ascend_kernels.labels import first_of_each, labels_of
from autotune.space.space import Space
from autotune.tuning.search import Search

TimesOf = Callable[[Batch], np.ndarray]

_RANDOM_CONFIGS = 4000
_POLISHED_TILES = 24


def best_known(space: Space, times_of: TimesOf, starts: np.ndarray) -> float:
    """Gives the least time that a long search finds.

    It times the configs numbered `starts` and a random sample. Then, for each leading tile, it tries all its
    bufferings and all its schedules in turn.
    """
    numbers = np.union1d(starts, np.random.default_rng(0).integers(space.legal, size=_RANDOM_CONFIGS))
    batch = space.batch(numbers)
    order = np.argsort(times_of(batch), kind="stable")
    tiles = labels_of(batch.kernel_index, batch.field_labels(("base_m", "base_n")))
    best = np.inf
    for number in numbers[order[first_of_each(tiles[order])][:_POLISHED_TILES]]:
        index = int(np.searchsorted(space.firsts, number, side="right")) - 1
        part = space.parts[index]
        place = list(part.split(np.array([number - space.firsts[index]])))
        for side in (0, 1, 0):
            place[side], _ = (part.bodies, part.schedules)[side].of_bundles(part.bodies.bundle[place[0]])
            times = times_of(part.batch(space.problem, *np.broadcast_arrays(*place)))
            place[side] = place[side][[times.argmin()]]
            best = min(best, float(times.min()))
    return best


def best_admitted(job: Search, times_of: TimesOf, starts: np.ndarray) -> float:
    """As `best_known`, among the configs that the search may recommend, and starting from its screening too."""

    def admitted_times(batch: Batch) -> np.ndarray:
        return np.where(job.policy.admitted(batch), times_of(batch), np.inf)

    return best_known(job.space, admitted_times, np.union1d(job.screened.places["number"], starts))
