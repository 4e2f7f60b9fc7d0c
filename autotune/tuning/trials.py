"""The one ask-and-tell loop that runs all trials."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import optuna
from optuna.distributions import BaseDistribution, IntDistribution
from optuna.samplers import BaseSampler
from optuna.trial import TrialState

from ascend_kernels.kernel import Proposal
from autotune.evaluators.base import Evaluator, Outcome
from autotune.samplers.axes import Axes
from autotune.samplers.base import NUMBER, NumberSampler
from autotune.space.space import Space


@dataclass(frozen=True)
class Trial:
    proposal: Proposal
    outcome: Outcome
    number: int  # in the study


class Trials(NamedTuple):
    finished: dict[tuple[Any, ...], Trial]  # by their proposal's key
    distinct: int  # configs tried, beside the defaults
    study: optuna.Study
    remarks: Sequence[str] = ()


@contextmanager
def quiet_optuna() -> Iterator[None]:
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(verbosity)


class TrialLoop:
    """Each trial's user attributes hold its `kernel`, `config` and `outcome`, and its `config_number` in the space."""

    def __init__(self, space: Space, sampler: BaseSampler, evaluator: Evaluator, storage: Any = None):
        self._space, self._evaluator = space, evaluator
        self.tried: set[int] = set()
        self.finished: dict[tuple[Any, ...], Trial] = {}
        self._axes = None if isinstance(sampler, NumberSampler) else Axes(space)
        self._distributions: dict[str, BaseDistribution] = (
            self._axes.distributions if self._axes else {NUMBER: IntDistribution(0, space.legal - 1)}
        )
        if isinstance(sampler, NumberSampler):
            sampler.tried = self.tried
        with quiet_optuna():
            self.study = optuna.create_study(sampler=sampler, storage=storage, direction="minimize")

    def run(self, defaults: Sequence[Proposal], budget: int) -> int:
        """Evaluates the defaults, and then `budget` distinct configs of the space. Gives how many those were."""
        with quiet_optuna():
            self._evaluate([self._ask_for(proposal) for proposal in defaults], defaults)
            while (count := min(self._evaluator.batch, budget - len(self.tried))) > 0:
                self._evaluate(*self._ask_batch(count))
        return len(self.tried)

    def _ask_batch(self, count: int) -> tuple[Sequence[optuna.Trial], list[Proposal]]:
        asked, numbers = zip(*(self._ask() for _ in range(count)), strict=True)
        return asked, [Proposal(*self._space.describe(each)) for each in self._space.at(np.array(numbers))]

    def _ask_for(self, proposal: Proposal) -> optuna.Trial:
        if self._axes is None:
            return self.study.ask()
        self.study.enqueue_trial(self._axes.nearest_point(proposal))
        return self.study.ask(self._distributions)

    def _ask(self) -> tuple[optuna.Trial, int]:
        trial = self.study.ask(self._distributions)
        point = trial.params
        number = self._axes.snap(point, self.tried) if self._axes else point[NUMBER]
        self.tried.add(number)
        trial.set_user_attr(NUMBER, number)
        return trial, number

    def _evaluate(self, asked: Sequence[optuna.Trial], proposals: Sequence[Proposal]) -> None:
        fresh = []
        for trial, proposal in zip(asked, proposals, strict=True):
            if proposal.key in self.finished:  # a default that lies in the space
                self._tell(trial, proposal, self.finished[proposal.key].outcome)
            else:
                fresh.append((trial, proposal))
        for index, outcome in (
            self._evaluator.evaluate(self._space.problem, [each for _, each in fresh]) if fresh else ()
        ):
            self._tell(*fresh[index], outcome)

    def _tell(self, trial: optuna.Trial, proposal: Proposal, outcome: Outcome) -> None:
        self.finished.setdefault(proposal.key, Trial(proposal, outcome, trial.number))
        trial.set_user_attr("kernel", proposal.kernel.name)
        trial.set_user_attr("config", proposal.config)
        trial.set_user_attr("outcome", vars(outcome))
        self.study.tell(trial, outcome.time_us, TrialState.FAIL if outcome.time_us is None else TrialState.COMPLETE)
