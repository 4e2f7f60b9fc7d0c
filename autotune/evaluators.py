"""An evaluator gives each config a time, or a reason why it has none."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np

from ascend_kernels.config import Config, to_records
from ascend_kernels.kernel import Kernel
from ascend_kernels.predict import PIPE_COLUMNS, predict
from ascend_kernels.problem import Problem
from autotune.plugins import resolve
from hwmodel.errors import InputError

MODEL, MEASURED = "model", "measured"


class Proposal(NamedTuple):
    kernel: Kernel
    config: Config

    @property
    def key(self) -> tuple[Any, ...]:
        return (self.kernel.name, *sorted(self.config.items()))


@dataclass(frozen=True)
class Outcome:
    time_us: float | None = None
    reason: str = ""  # why there is no time
    pipes_us: Mapping[str, float] = field(default_factory=dict)
    notes: Mapping[str, Any] = field(default_factory=dict)  # further leaderboard columns


@runtime_checkable
class Evaluator(Protocol):
    source: str  # MODEL or MEASURED
    batch: int  # trials that it takes at once

    def evaluate(self, problem: Problem, proposals: Sequence[Proposal]) -> Iterator[tuple[int, Outcome]]:
        """Each proposal's index and outcome, as soon as it is known."""
        ...


def predict_in_threads(problem: Problem, configs: np.ndarray, jobs: int) -> np.ndarray:
    if jobs == 1 or len(configs) < 2:
        return predict(problem, configs)
    from joblib import Parallel, delayed, effective_n_jobs

    shares = np.array_split(configs, min(effective_n_jobs(jobs), len(configs)))
    return np.concatenate(Parallel(jobs, backend="threading")(delayed(predict)(problem, share) for share in shares))


@dataclass(frozen=True)
class ModelEvaluator:
    jobs: int = 1
    source: str = MODEL
    batch: int = 16  # whatever the number of jobs, so that a seed gives one leaderboard

    def evaluate(self, problem: Problem, proposals: Sequence[Proposal]) -> Iterator[tuple[int, Outcome]]:
        predictions = predict_in_threads(problem, to_records(*(each.config for each in proposals)), self.jobs)
        for index, prediction in enumerate(predictions):
            pipes = {pipe: float(prediction[f"{pipe}_us"]) for pipe in PIPE_COLUMNS}
            yield index, Outcome(float(prediction["time_us"]), pipes_us=pipes)


@dataclass(frozen=True)
class FunctionEvaluator:
    """The user's `function(problem, config)` gives microseconds. The config has the kernel's name under "kernel"."""

    function: Callable[[Problem, Config], Any]
    source: str = MEASURED
    batch: int = 1

    def evaluate(self, problem: Problem, proposals: Sequence[Proposal]) -> Iterator[tuple[int, Outcome]]:
        for index, (kernel, config) in enumerate(proposals):
            try:
                time_us = float(self.function(problem, {"kernel": kernel.name} | config))
            except Exception as error:
                yield index, Outcome(reason=f"{type(error).__name__}: {error}")
                continue
            is_time = math.isfinite(time_us) and time_us > 0
            yield index, Outcome(time_us) if is_time else Outcome(reason=f"the evaluator returned {time_us}")


def make_evaluator(given: Any, jobs: int = 1) -> Evaluator:
    if given == MODEL:
        return ModelEvaluator(jobs)
    given = resolve(given, "evaluator")
    if isinstance(given, Evaluator):
        return given
    if not callable(given):
        raise InputError(f"an evaluator is a function of problem and config, not {given!r}")
    return FunctionEvaluator(given)
