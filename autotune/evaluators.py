"""An evaluator gives each config a time, or a reason why it has none."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from statistics import median
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np

from ascend_kernels.config import Config, to_records
from ascend_kernels.kernel import Kernel
from ascend_kernels.predict import PIPE_COLUMNS, predict
from ascend_kernels.problem import Problem
from autotune.options import SearchOptions
from autotune.plugins import resolve
from hwmodel.errors import InputError, unknown

MODEL, MEASURED = "model", "measured"
MSPROF, COMMAND = "msprof", "command"
_OPTIONS = {  # of each named evaluator, with the one that it needs first
    MODEL: (),
    MSPROF: ("launchers", "repeats", "timeout", "devices"),
    COMMAND: ("command", "build_command", "repeats", "timeout", "devices"),
}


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
    @property
    def source(self) -> str:
        """MODEL or MEASURED."""

    @property
    def batch(self) -> int:
        """Trials that it takes at once."""

    def evaluate(self, problem: Problem, proposals: Sequence[Proposal]) -> Iterator[tuple[int, Outcome]]:
        """Each proposal's index and outcome, as soon as it is known."""
        ...


class TrialError(Exception):
    """A run gave no time. The message is recorded as the trial's reason."""


def timed(time_us: float) -> Outcome:
    if not (math.isfinite(time_us) and time_us > 0):
        raise TrialError(f"the evaluator returned {time_us}")
    return Outcome(time_us)


def median_outcome(run: Callable[[], Outcome], repeats: int) -> Outcome:
    """The median time, with the middle run's other figures. One failed run fails the trial."""
    try:
        runs = sorted((run() for _ in range(repeats)), key=lambda each: each.time_us or 0.0)
    except TrialError as error:
        return Outcome(reason=str(error))
    return replace(runs[repeats // 2], time_us=median(each.time_us or 0.0 for each in runs))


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
    repeats: int = 1
    source: str = MEASURED
    batch: int = 1

    @property
    def identity(self) -> Any:
        from autotune.measure.identity import identity_of

        return {"function": identity_of(self.function), "repeats": self.repeats}

    def evaluate(self, problem: Problem, proposals: Sequence[Proposal]) -> Iterator[tuple[int, Outcome]]:
        for index, proposal in enumerate(proposals):
            yield index, median_outcome(partial(self._call, problem, proposal), self.repeats)

    def _call(self, problem: Problem, proposal: Proposal) -> Outcome:
        try:
            time_us = float(self.function(problem, {"kernel": proposal.kernel.name} | proposal.config))
        except Exception as error:
            raise TrialError(f"{type(error).__name__}: {error}") from error
        return timed(time_us)


def make_evaluator(options: SearchOptions) -> Evaluator:
    given = options.evaluator
    if not isinstance(given, str) or ":" in given:
        given = resolve(given, "evaluator")
        if not isinstance(given, Evaluator) and not callable(given):
            raise InputError(f"an evaluator is a function of problem and config, not {given!r}")
        _refuse_others(options, "of your own", () if isinstance(given, Evaluator) else ("repeats",))
        return given if isinstance(given, Evaluator) else FunctionEvaluator(given, options.repeats or 1)
    if given not in _OPTIONS:
        raise unknown("evaluator", given, (*_OPTIONS, "MODULE:NAME"))
    _refuse_others(options, given, _OPTIONS[given])
    if given == MODEL:
        return ModelEvaluator(options.jobs)
    if not getattr(options, _OPTIONS[given][0]):
        raise InputError(f"the evaluator {given} needs --{_OPTIONS[given][0]}")
    from autotune.measure import command, msprof

    return msprof.MsprofEvaluator(options) if given == MSPROF else command.CommandEvaluator(options)


def _refuse_others(options: SearchOptions, evaluator: str, its_own: Sequence[str]) -> None:
    for name in (*_OPTIONS[MSPROF], *_OPTIONS[COMMAND]):
        if name not in its_own and getattr(options, name) is not None:
            takers = " or ".join(each for each, names in _OPTIONS.items() if name in names)
            raise InputError(f"{name} does nothing with the evaluator {evaluator}; it is for --evaluator {takers}")
