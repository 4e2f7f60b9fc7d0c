"""The one loop that runs all trials, under the model and on a device."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ascend_kernels.kernel import Proposal
from ascend_kernels.problem import Problem
from autotune.evaluators.base import Evaluator, Outcome
from autotune.samplers.base import Sampler
from autotune.space.numbering import number_of
from autotune.space.space import Space

Key = tuple[Any, ...]  # of a proposal
_GOLDEN_STRIDE = 2_654_435_761  # steps of this length scatter over a space of any size


@dataclass(frozen=True)
class Trial:
    proposal: Proposal
    outcome: Outcome
    number: int  # in the study


class Logbook:
    """The trials of one evaluator for one problem, in memory. A Journal is one that others may write to as well."""

    def __init__(self, problem: Problem, evaluator: Evaluator):
        self.problem, self.evaluator = problem, evaluator
        self.finished: dict[Key, Trial] = {}
        self.running: dict[Key, tuple[Proposal, int]] = {}  # elsewhere, with the number of the trial that claims it
        self.stored: set[Key] = set()  # those that an earlier run had finished

    def settle(self, proposals: Sequence[Proposal]) -> None:
        """Returns when all of them are finished, whoever ran them."""
        while waiting := [each for each in proposals if each.key not in self.finished]:
            self.run([each for each in waiting if each.key not in self.running][: self.evaluator.batch])

    def run(self, proposals: Sequence[Proposal]) -> None:
        for place, outcome in self.evaluator.evaluate(self.problem, proposals):
            self.finished[proposals[place].key] = Trial(proposals[place], outcome, len(self.finished))


class TrialLoop:
    """Lets a sampler spend a budget of distinct configs. The defaults, which the logbook has finished, are free.

    Trials of this space that the logbook holds count towards the budget, and so do those that others are running.
    """

    def __init__(self, space: Space, sampler: Sampler, logbook: Logbook, defaults: Sequence[Proposal]):
        self._space, self._sampler, self._logbook = space, sampler, logbook
        self._defaults = {each.key for each in defaults}
        self._numbers: dict[Key, int | None] = {}  # None for a config that the space lacks
        self.finished: dict[Key, Trial] = {}  # the defaults, and the trials of this space

    def run(self, budget: int) -> int:
        """Gives how many configs of the space were tried, which is `budget` unless the logbook held more."""
        logbook = self._logbook
        while True:
            self._catch_up()
            running = {n for proposal, _ in logbook.running.values() if (n := self._number(proposal)) is not None}
            taken = running | {n for key in self.finished if (n := self._numbers[key]) is not None}
            spent = len(taken - {self._numbers.get(key) for key in self._defaults})
            if (count := min(logbook.evaluator.batch, budget - spent, self._space.legal - len(taken))) > 0:
                logbook.run(self._ask(count, taken))
            elif running:
                logbook.run(())
            else:
                return max(spent, min(budget, len(taken)))

    def _ask(self, count: int, taken: set[int]) -> list[Proposal]:
        numbers = []
        for _ in range(count):
            number = self._sampler.propose(taken)
            numbers.append(self._any_other(taken) if number is None else number)
            taken.add(numbers[-1])
        proposals = self._space.proposals(np.array(numbers))
        self._numbers |= {proposal.key: number for proposal, number in zip(proposals, numbers, strict=True)}
        return proposals

    def _any_other(self, taken: set[int]) -> int:
        legal = self._space.legal
        onwards = ((len(taken) * _GOLDEN_STRIDE + step) % legal for step in range(legal))
        return next(number for number in onwards if number not in taken)

    def _catch_up(self) -> None:
        """Tells the sampler of every trial that has finished."""
        for key, trial in self._logbook.finished.items():
            if key not in self.finished and (self._number(trial.proposal) is not None or key in self._defaults):
                self.finished[key] = trial
                self._sampler.learn(trial.proposal, trial.outcome.time_us)

    def _number(self, proposal: Proposal) -> int | None:
        if proposal.key not in self._numbers:
            self._numbers[proposal.key] = number_of(self._space, proposal)
        return self._numbers[proposal.key]
