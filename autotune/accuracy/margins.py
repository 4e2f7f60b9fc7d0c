"""The margins and the family-wide range that `uncertainty` replaces. They go once nothing calls them."""

import json
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from ascend_kernels.columns import Columns
from ascend_kernels.config import Config, to_records
from ascend_kernels.emit.tile_grid import cuts_k
from ascend_kernels.problem import Problem
from ascend_kernels.timing.roofline import physical_limits

MIN_GAIN = 0.03
FIGURES = Path(__file__).parent / "data" / "trust.json"
_REPEAT_US = 0.3  # short measurements of one config differ by this much

# The ways in which configs can leave the default, each with a margin of its own.
DEPARTURES: dict[str, Callable[[Columns, Columns], np.ndarray]] = {
    "tile": lambda c, base: (c.base_m != base.base_m) | (c.base_n != base.base_n),
    "shorter_step": lambda c, base: c.base_k < base.base_k,
    "more_buffers": lambda c, base: (
        (c.buffer_depth > np.maximum(base.buffer_depth, 2))
        | (c.l0_buffers > np.maximum(base.l0_buffers, 2))
        | (c.l0c_buffers > base.l0c_buffers)
    ),
    "fewer_cores": lambda c, base: c.cores < base.cores,
    "algorithm": lambda c, base: (c.algorithm != base.algorithm) | (c.full_load != base.full_load),
    "order": lambda c, base: c.order != base.order,
    "shuffle_k": lambda c, base: c.shuffle_k > base.shuffle_k,
    "cut_k": lambda c, base: cuts_k(c) > cuts_k(base),
}


@cache
def _figures(family: str) -> dict[str, Any]:
    """A family without measurements gets the widest error range, with that family's margins."""
    families = json.loads(FIGURES.read_bytes())
    return families.get(family) or max(families.values(), key=lambda each: np.ptp(each["error_range"])) | {
        "measured": []
    }


def margins(problem: Problem, default: Config, configs: np.ndarray) -> np.ndarray:
    """For each CONFIG record, the predicted gain over `default` that we believe, at least MIN_GAIN."""
    least_us = problem.chip.timing["launch_us"] + max(physical_limits(problem).values())
    margin = np.full(len(configs), max(MIN_GAIN, _REPEAT_US / max(least_us, 10 * _REPEAT_US)))
    c, base = Columns.of(problem, configs), Columns.of(problem, to_records(default))
    for name, wider in _figures(problem.chip.family)["margins"].items():
        margin = np.maximum(margin, wider * DEPARTURES[name](c, base))
    return margin


def error_range(problem: Problem, config: Config) -> tuple[float, float]:
    """Factors on a predicted time between which nine in ten of the family's held-out measurements fell."""
    low, high = _figures(problem.chip.family)["error_range"]
    return low, high


def uncalibrated(problem: Problem, config: Config) -> list[str]:
    """What about this prediction no measurement backs, such as "dtype int8"."""
    measured = {*_figures(problem.chip.family)["measured"], *problem.chip.measured}
    return [trait for trait in traits(problem, config["algorithm"]) if trait not in measured]


def traits(problem: Problem, algorithm: str) -> list[str]:
    """What a measurement must share with a prediction to back it."""
    named = [f"chip {problem.chip.name}", f"dtype {problem.dtype}", f"algorithm {algorithm}", f"l2 {problem.l2}"]
    return named + ["trans_a"] * problem.trans_a
