"""The predicted time of one config."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Unpack

from ascend_kernels.batch import Batch
from ascend_kernels.config import Config, field_name
from ascend_kernels.filling import fill_in, same_cells
from ascend_kernels.problem import make_problem
from ascend_kernels.targets import kernels_meant
from autotune.accuracy.uncertainty import time_ranges, uncalibrated_marks
from autotune.keywords import ProblemKeywords, with_listed_keywords
from autotune.table.sources import MODEL
from autotune.tuning.text import describe_config, describe_time, warnings, wrapped
from hwmodel.instructions import PIPE_NAMES
from hwmodel.support.errors import InputError

_TILE = ("base_m", "base_n", "base_k")


@dataclass(frozen=True, repr=False)
class Prediction:
    """What the model says of one legal config. All but the time is worked out when it is first read."""

    kernel: str
    target: str
    config: Config  # whole, with the fields that were filled in
    time_us: float
    _batch: Batch = field(compare=False)
    source: str = MODEL

    @cached_property
    def range_us(self) -> list[float]:
        """Where nine in ten measured times should lie."""
        _, low_us, high_us = time_ranges(self._batch)
        return [float(low_us[0]), float(high_us[0])]

    @cached_property
    def pipes_us(self) -> dict[str, float]:
        return {pipe: float(self._batch.predictions()[f"{pipe}_us"][0]) for pipe in PIPE_NAMES}

    @cached_property
    def uncalibrated(self) -> list[str]:
        """What about it no measurement backs."""
        return uncalibrated_marks(self._batch)[0]

    @cached_property
    def hazards(self) -> list[str]:
        return [self._batch.describe_hazard(name, 0) for name in self._batch.hazards]

    def __repr__(self) -> str:
        details = (describe_config(self.config), *warnings(self))
        return "\n".join([wrapped(describe_time(self)), *(wrapped(detail, "  ") for detail in details)])


@with_listed_keywords
def predict(
    *, m: int, k: int, n: int, config: Mapping[str, Any], target: str | None = None, **problem: Unpack[ProblemKeywords]
) -> Prediction:
    """Predicts the time of one config, as `score` does for a row. An illegal config raises InputError with its rule.

    `config` needs base_m, base_n and base_k, and may name its `kernel`.

    >>> prediction = predict(m=512, k=4096, n=4096, config={"base_m": 128, "base_n": 256, "base_k": 128})
    >>> prediction.range_us[0] < prediction.time_us < prediction.range_us[1]
    True
    """
    checked = make_problem(m=m, k=k, n=n, **problem)
    if not isinstance(config, Mapping):
        raise InputError(f"config must map fields to values, not {config!r}")
    given = {field_name(name): value for name, value in config.items()}
    if missing := [name for name in _TILE if name not in given]:
        raise InputError(f"the config has no {', '.join(missing)}")
    batch = fill_in(checked, kernels_meant(checked, given.get("kernel"), target), same_cells(given, 1), 1).batch
    if not batch.legal()[0]:
        raise InputError(f"the config is not legal for {checked}: {batch.reasons()[0]}")
    batch, (kernel, whole) = batch.timed(), batch.proposal(0)
    return Prediction(kernel.name, kernel.target, whole, float(batch.time_us[0]), batch)
