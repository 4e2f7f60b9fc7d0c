"""The one loop that runs all trials, under the model and on a device."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ascend_kernels.kernel import Proposal
from ascend_kernels.problem import Problem
from autotune.evaluators.base import Evaluator, Outcome
from autotune.samplers.base import Sampler
from autotune.space.numbering import number_alike, number_of
from autotune.space.space import Space

Key = Hashable  # what an evaluator can tell of a proposal
_GOLDEN_STRIDE = 2_654_435_761  # steps of this length scatter over a space of any size


@dataclass(frozen=True)
class Trial:
    proposal: Proposal
    outcome: Outcome
    number: int  # in the study
    final_us: tuple[float, ...] = ()  # its runs in the final comparison, whose median is then its time


class Logbook:
    """The trials of one evaluator for one problem, in memory. A Journal is one that others may write to as well."""

    def __init__(self, problem: Problem, evaluator: Evaluator):
        self.problem, self.evaluator = problem, evaluator
        self.finished: dict[Key, Trial] = {}
        self.running: dict[Key, tuple[Proposal, int]] = {}  # elsewhere, with the number of the trial that claims it
        self.stored: set[Key] = set()  # those that an earlier run had finished

    def key(self, proposal: Proposal) -> Key:
        return self.evaluator.run_key(self.problem, proposal)

    def trial_of(self, proposal: Proposal) -> Trial:
        """Gives a finished trial under this config, though it may have run under another with the same key."""
        return replace(self.finished[self.key(proposal)], proposal=proposal)

    def settle(self, proposals: Sequence[Proposal]) -> None:
        """Returns when all of them are finished, whoever ran them."""
        keyed = {self.key(each): each for each in proposals}
        while waiting := [key for key in keyed if key not in self.finished]:
            self.run([keyed[key] for key in waiting if key not in self.running][: self.evaluator.batch])

    def run(self, proposals: Sequence[Proposal]) -> None:
        for place, outcome in self.evaluator.evaluate(self.problem, proposals):
            self.finished[self.key(proposals[place])] = Trial(proposals[place], outcome, len(self.finished))


class TrialLoop:
    """Lets a sampler spend a budget of configs that the evaluator tells apart. The defaults, which ran first, are free.

    Trials of this space that the logbook holds count towards the budget, and so do those that others are running.
    """

    def __init__(self, space: Space, sampler: Sampler, logbook: Logbook, defaults: Sequence[Proposal]):
        self._space, self._sampler, self._logbook = space, sampler, logbook
        self._defaults = {logbook.key(each): each for each in defaults}
        self._numbers: dict[Key, int | None] = {}  # None for a config that the space lacks
        self._proposals: dict[Key, Proposal] = {}  # the configs that have those numbers
        self._twins: set[int] = set()  # numbers whose key another has
        self.finished: dict[Key, Trial] = {}  # the defaults, and the trials of this space

    def run(self, budget: int) -> int:
        """Gives how many configs of the space were tried, which is `budget` unless the logbook held more."""
        logbook = self._logbook
        while True:
            self._catch_up()
            running = {n for key, (each, _) in logbook.running.items() if (n := self._number(key, each)) is not None}
            taken = running | {n for key in self.finished if (n := self._numbers[key]) is not None}
            spent = len(taken - {self._numbers.get(key) for key in self._defaults})
            untried = self._space.legal - len(taken | self._twins)
            if (count := min(logbook.evaluator.batch, budget - spent, untried)) > 0:
                if proposals := self._ask(count, taken):
                    logbook.run(proposals)
            elif running:
                logbook.run(())
            else:
                return max(spent, min(budget, len(taken)))

    def _ask(self, count: int, taken: set[int]) -> list[Proposal]:
        """Gives up to `count` configs, leaving out those that turn out to be the twins of others."""
        numbers, barred, asked = [], taken | self._twins, []
        for _ in range(count):
            number = self._sampler.propose(barred)
            numbers.append(self._any_other(barred) if number is None else number)
            barred.add(numbers[-1])
        for proposal, number in zip(self._space.proposals(np.array(numbers)), numbers, strict=True):
            key = self._logbook.key(proposal)
            if key in self.finished or self._numbers.get(key) in taken:
                self._twins.add(number)
            else:
                self._numbers[key], self._proposals[key] = number, proposal
                taken.add(number)
                asked += [proposal] * (key not in self._logbook.finished)
        return asked

    def _any_other(self, taken: set[int]) -> int:
        legal = self._space.legal
        onwards = ((len(taken) * _GOLDEN_STRIDE + step) % legal for step in range(legal))
        return next(number for number in onwards if number not in taken)

    def _catch_up(self) -> None:
        """Tells the sampler of every trial that has finished."""
        for key, trial in self._logbook.finished.items():
            if key not in self.finished and (self._number(key, trial.proposal) is not None or key in self._defaults):
                self.finished[key] = replace(trial, proposal=self._defaults.get(key) or self._proposals[key])
                self._sampler.learn(self._proposals.get(key) or self._defaults[key], trial.outcome.time_us)

    def _number(self, key: Key, proposal: Proposal) -> int | None:
        if key not in self._numbers:
            number, received = number_of(self._space, proposal), self._logbook.evaluator.receives
            if number is None and received is not None:
                number = number_alike(self._space, proposal, received)
                proposal = proposal if number is None else self._space.proposals(np.array([number]))[0]
            self._numbers[key] = number
            self._proposals |= {} if number is None else {key: proposal}
        return self._numbers[key]
