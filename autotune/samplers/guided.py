"""The default sampler: proposes from the screening's ranking."""

import numpy as np
from optuna import Study

from autotune.samplers.base import NumberSampler
from autotune.samplers.screening import rank_within

_PER_TILE = 3  # so that a leaderboard shows more than one tile's variants


class GuidedSampler(NumberSampler):
    def __init__(self, screened: np.ndarray, default_us: float):
        """`screened` holds SCREENED records, fastest first."""
        kernels, times = screened["candidate"]["kernel"], screened["time_us"]
        same_time = rank_within(kernels << 32 | times.astype(np.float32).view(np.int32)) > 0
        crowded = rank_within(screened["niche"] << 32 | screened["group"]) >= _PER_TILE
        precedence = 2 + crowded + 2 * same_time
        precedence[rank_within(kernels) == 0] = 1
        precedence[0] = precedence[np.argmax(screened["handicapped_us"] < default_us)] = 0
        self._queue = iter(screened["number"][np.argsort(precedence, kind="stable")].tolist())

    def propose(self, study: Study, tried: set[int]) -> int | None:
        return next((number for number in self._queue if number not in tried), None)
