"""How far a prediction can be trusted: its error range, and the gain that it must show to be recommended."""

import numpy as np

from ascend_kernels.columns import Columns
from ascend_kernels.config import Config, to_records
from ascend_kernels.problem import Problem
from ascend_kernels.tile_grid import cuts_k

MIN_GAIN = 0.03


def margins(problem: Problem, default: Config, configs: np.ndarray) -> np.ndarray:
    """For each CONFIG record, the predicted gain over `default` that we believe, at least MIN_GAIN."""
    c, base = Columns.of(problem, configs), Columns.of(problem, to_records(default))
    margin = np.full(len(configs), MIN_GAIN)
    for differs, wider in (
        ((c.base_m != base.base_m) | (c.base_n != base.base_n), 0.05),
        ((c.order != base.order) | (c.shuffle_k != base.shuffle_k), 0.10),
        (cuts_k(c) != cuts_k(base), 0.15),
    ):
        margin = np.maximum(margin, differs * wider)
    return margin


def error_range(problem: Problem, config: Config) -> tuple[float, float]:
    """Factors on a predicted time between which most measured times fell."""
    return 0.9, 1.1


def uncalibrated(problem: Problem, config: Config) -> list[str]:
    """What about this prediction no measurement backs, such as "dtype int8"."""
    return []
